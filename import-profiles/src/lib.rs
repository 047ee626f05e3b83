//! Reads the profiles of pprof, jeprof and their kin.

mod measure;
pub mod proto;

use std::path::Path;

use erprof_format::Experiment;

/// Converts what is at `path`, or gives `None` if it is none of this crate's formats.
pub fn import(_path: &Path) -> anyhow::Result<Option<Experiment>> {
    Ok(None)
}
