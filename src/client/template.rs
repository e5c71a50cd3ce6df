//! An adapter's templates and expressions, which may use only the names that the harness defines.

use std::ops::Deref;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::template::{self, Logic, check_variables};

/// clients/README.md says where each one is defined.
pub const VARIABLES: [&str; 20] = [
    "api_host",
    "api_port",
    "api_key",
    "server",
    "backup",
    "tls",
    "config_dir",
    "download_dir",
    "complete_dir",
    "incomplete_dir",
    "cache_bytes",
    "cache_mib",
    "uid",
    "gid",
    "settings",
    "jobs",
    "job",
    "nzb_base64",
    "reply",
    "row",
];

pub type Data = Checked<template::Data>;
pub type Expression = Checked<template::Expression>;

#[derive(Debug)]
pub struct Checked<T>(T);

impl<'de, T: Logic + Deserialize<'de>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let logic = T::deserialize(source)?;
        check_variables(logic.variables(), &VARIABLES).map_err(D::Error::custom)?;
        Ok(Self(logic))
    }
}

impl<T> Deref for Checked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
