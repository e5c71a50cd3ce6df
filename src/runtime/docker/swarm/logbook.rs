//! Reports as lines of a task's log. Engines split long lines, so a report is packed into short ones.

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

const LINE: usize = 8000;

pub fn pack(data: &impl Serialize) -> Result<Vec<u8>> {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(&serde_json::to_vec(data)?)?;
    Ok(packer.finish()?)
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(serde_json::from_str(&std::io::read_to_string(ZlibDecoder::new(bytes))?)?)
}

/// In a task: tells the controller.
pub fn report(data: &impl Serialize) -> Result<()> {
    write(data, std::io::stdout().lock())
}

/// A full stop ends it.
fn write(data: &impl Serialize, mut out: impl Write) -> Result<()> {
    for line in BASE64_STANDARD.encode(pack(data)?).as_bytes().chunks(LINE).chain([&b"."[..]]) {
        out.write_all(&[line, b"\n"].concat())?;
    }
    Ok(out.flush()?)
}

#[derive(Default)]
pub struct Reader(Vec<u8>);

impl Reader {
    /// Returns the reports that these bytes complete.
    pub fn read<T: DeserializeOwned>(&mut self, bytes: &[u8]) -> Result<Vec<T>> {
        let mut reports = Vec::new();
        for &byte in bytes {
            match byte {
                b'.' => reports.push(unpack(&BASE64_STANDARD.decode(std::mem::take(&mut self.0))?)?),
                b'\n' => {}
                _ => self.0.push(byte),
            }
        }
        Ok(reports)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 30, ..Default::default() })]

        #[test]
        fn reports_come_back_however_the_log_is_cut(
            reports in prop::collection::vec(prop::collection::vec(any::<u32>(), 0..3000), 0..4),
            piece in 1..20_000usize,
        ) {
            let (mut log, mut reader) = (Vec::new(), Reader::default());
            reports.iter().for_each(|report| write(report, &mut log).unwrap());
            let heard: Vec<Vec<u32>> = log.chunks(piece).flat_map(|bytes| reader.read(bytes).unwrap()).collect();
            prop_assert_eq!(heard, reports);
        }
    }
}
