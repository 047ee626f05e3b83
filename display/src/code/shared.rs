//! Which files may go, as source, into a report that is passed on. A profile can name any file at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};

const EXTENSIONS: &str = "ada adb ads asm c c++ cc clj cpp cs cu cuh cxx d def f f03 f08 f77 f90 f95 for go groovy h \
    h++ hh hpp hs hxx inc inl ipp java jl js kt l m ml mm nim pas py rb rs s scala swift tcc tpp ts y zig";

/// The files that were let through.
#[derive(Default)]
pub struct SharedSources(Mutex<BTreeSet<PathBuf>>);

impl SharedSources {
    /// Fails unless the file that `path` leads to is named as source code is.
    pub fn admit(&self, path: &Path) -> Result<()> {
        let real = path.canonicalize()?;
        ensure!(
            is_source(&real),
            "{path:?} is left out of this report, since it is not named like source code"
        );
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(real);
        Ok(())
    }

    pub fn into_files(self) -> BTreeSet<PathBuf> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_source(path: &Path) -> bool {
    let is_hidden = path.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && match path.extension() {
            Some(own) => EXTENSIONS.split(' ').any(|known| own.eq_ignore_ascii_case(known)),
            // The headers of C++'s own library.
            None => path.ancestors().any(|folder| folder.ends_with("include/c++")),
        }
}
