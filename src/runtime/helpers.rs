//! The host's programs that a bare client runs, such as unrar.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;

use super::describe_program;
use crate::artifact::Program;
use crate::client::ProgramSpec;

/// By the name that the client calls. A missing one matters only to scenarios that use it.
pub fn find_helpers(spec: &ProgramSpec) -> IndexMap<String, Option<PathBuf>> {
    spec.helpers.iter().map(|(name, candidates)| (name.clone(), find_first(candidates))).collect()
}

pub fn find_first(candidates: &[String]) -> Option<PathBuf> {
    candidates.iter().find_map(|candidate| which::which(candidate).ok())
}

pub fn describe_helpers(spec: &ProgramSpec) -> Result<IndexMap<String, Option<Program>>> {
    let describe =
        |(name, path): (String, Option<PathBuf>)| Ok((name, path.as_deref().map(describe_program).transpose()?));
    find_helpers(spec).into_iter().map(describe).collect()
}
