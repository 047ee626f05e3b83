//! The metrics, filter properties and views of heap, I/O and lock tracing.

use anyhow::Result;
use erprof_format::{EventKind, Recording};

use crate::load::Dataset;
use crate::load::streams::Meaning;
use crate::text::Command;

/// The commands that show traced events.
pub const COMMANDS: &[Command] = &[];

/// The meaning of a stream of traced events.
pub fn meaning(_kind: &EventKind, _recording: &Recording) -> Meaning {
    Meaning::default()
}

/// The numbers that `FUNCTION("pattern")` stands for in a filter, if there is such a function.
pub fn filter_set(_function: &str, _pattern: &str, _dataset: &Dataset) -> Option<Result<Vec<u64>>> {
    None
}

/// What every report must say about a recording's tracing.
pub fn warnings(_recording: &Recording) -> Vec<String> {
    Vec::new()
}
