//! `display pprof`: the command line of pprof and jeprof.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

pub fn run(_name: &str, _: Vec<OsString>) -> Result<ExitCode> {
    bail!("`display pprof` is not built yet")
}
