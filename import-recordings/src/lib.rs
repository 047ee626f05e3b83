//! Reads the recordings of GNU gprofng and perf.

mod bytes;
#[cfg(test)]
mod damage;
mod gprofng;
mod objects;
mod perf;

use std::path::Path;

use anyhow::Context;
use erprof_format::Experiment;

pub use gprofng::is_gprofng_experiment;

/// Converts what is at `path`, or gives `None` if it is none of this crate's formats.
pub fn import(path: &Path) -> anyhow::Result<Option<Experiment>> {
    if is_gprofng_experiment(path) {
        gprofng::import(path).map(Some).with_context(|| format!("cannot read gprofng's experiment {path:?}"))
    } else if perf::is_at(path) {
        perf::import(path).map(Some).with_context(|| format!("cannot read perf's recording {path:?}"))
    } else {
        Ok(None)
    }
}
