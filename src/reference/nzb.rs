//! The articles that an NZB lists.

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
struct Nzb {
    file: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    segments: Segments,
}

#[derive(Deserialize)]
struct Segments {
    segment: Vec<Segment>,
}

#[derive(Deserialize)]
pub struct Segment {
    #[serde(rename = "@bytes")]
    pub bytes: u64,
    #[serde(rename = "$text")]
    pub id: String,
}

pub fn segments(nzb: &[u8]) -> Result<Vec<Segment>> {
    let nzb: Nzb = quick_xml::de::from_reader(nzb)?;
    let segments: Vec<_> = nzb.file.into_iter().flat_map(|file| file.segments.segment).collect();
    ensure!(!segments.iter().any(|segment| segment.id.contains(char::is_control)), "a message id has a line break");
    Ok(segments)
}
