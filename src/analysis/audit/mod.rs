//! Checks an artifact against itself, and lists what a reader would hold against it.

mod consistency;
mod fitness;

use crate::artifact::Artifact;

pub struct Audit {
    /// Where the file contradicts itself.
    pub contradictions: Vec<String>,
    /// What stands in the way of publishing it.
    pub obstacles: Vec<String>,
}

pub fn audit(artifact: &Artifact) -> Audit {
    Audit { contradictions: consistency::contradictions(artifact), obstacles: fitness::obstacles(artifact) }
}
