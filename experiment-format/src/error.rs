//! Why an experiment cannot be opened or written.

use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;

/// A failure, worded for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing is at the path.
    #[error("experiment {0:?} does not exist")]
    Missing(PathBuf),
    /// Something else is at the path.
    #[error("{0:?} is not an erprof experiment")]
    Foreign(PathBuf),
    /// A later release wrote it.
    #[error(
        "experiment {0:?} has format version {1}, newer than this erprof reads ({FORMAT_VERSION}); upgrade erprof"
    )]
    Newer(PathBuf, u32),
    /// The name is taken.
    #[error("{0:?} already exists")]
    Exists(PathBuf),
    /// Too little of it is left to report on.
    #[error("{0:?} is damaged: {1}")]
    Damaged(PathBuf, &'static str),
    /// The system refused.
    #[error("{0:?}: {1}")]
    Io(PathBuf, io::Error),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io(path.to_owned(), cause)
    }
}
