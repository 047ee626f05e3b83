//! Heap, I/O and lock tracing, through a library that is preloaded into the target.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::link::Link;
use crate::procfs::Pid;

#[derive(clap::Args, Debug, Default)]
pub struct TraceOptions {}

impl TraceOptions {
    pub fn is_on(&self) -> bool {
        false
    }

    /// For `-n`, `-v` and the experiment's header.
    pub fn describe(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

pub struct Tracer {}

impl Tracer {
    /// Called before the fork, so it must start no thread.
    pub fn prepare(_options: &TraceOptions, _imports_api: bool) -> Result<Self> {
        Ok(Self {})
    }

    /// What to add to the target's environment.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        Vec::new()
    }

    /// Called before the target's exec.
    pub fn expect(&mut self, _pid: Pid, _program: &Path) {}

    /// Called just after the target's exec.
    pub fn start(&mut self, _link: Link) -> Result<()> {
        Ok(())
    }

    pub fn set_paused(&mut self, _paused: bool) {}

    /// Turns the hooks off, takes in the last events and drops the link. It runs on a thread of its
    /// own, so that the link is still answered. It is also called if `start` never was.
    pub fn finish(self) {}
}
