//! The files that must be archived with a binary.

use std::fs::File;
use std::path::{Path, PathBuf};

/// A file that holds part of a binary's debug information.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Companion {
    /// Where it is now.
    pub path: PathBuf,
    /// The name under which it is found beside an archived copy of the binary.
    pub archive_name: String,
}

/// The separate debug files of the binary `file`, whose path in the target is `original`.
pub fn companions(_file: &File, _original: &Path) -> Vec<Companion> {
    Vec::new()
}
