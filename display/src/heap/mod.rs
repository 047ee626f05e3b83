//! `display heap`: explores heap snapshots.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

pub fn run(_: Vec<OsString>) -> Result<ExitCode> {
    bail!("`display heap` is not built yet")
}
