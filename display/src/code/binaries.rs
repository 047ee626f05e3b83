//! Finds the very build of each load object that was recorded.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use erprof_format::Identity;
use erprof_symbols::{Binary, Error};

use super::{SearchPath, SharedSources};
use crate::load::{Dataset, Object};

/// An open load object.
pub struct Found {
    pub binary: Binary,
    pub path: PathBuf,
}

/// A dataset's load objects, each opened when it is first needed.
pub struct Binaries {
    pub search: SearchPath,
    /// If sources are read for a report that is passed on, they must pass this.
    pub shared: Option<Mutex<SharedSources>>,
    opened: Vec<OnceLock<Result<Found, String>>>,
}

impl Binaries {
    pub fn new(dataset: &Dataset, search: SearchPath) -> Self {
        Self { search, shared: None, opened: dataset.objects.iter().map(|_| OnceLock::new()).collect() }
    }

    /// An object, or why it cannot be had.
    pub fn get(&self, dataset: &Dataset, object: usize) -> Result<&Found, &str> {
        let opened = self.opened[object].get_or_init(|| self.open(dataset, &dataset.objects[object]));
        opened.as_ref().map_err(String::as_str)
    }

    /// Lets the objects that were not found be sought again, and tells whether there were any.
    pub fn forget_failures(&mut self) -> bool {
        let failures = self.opened.iter_mut().filter(|opened| matches!(opened.get(), Some(Err(_))));
        failures.map(OnceLock::take).count() > 0
    }

    fn open(&self, dataset: &Dataset, Object { record, runs, .. }: &Object) -> Result<Found, String> {
        match record.identity {
            Identity::Unreadable => return Err("it could not be read during the recording".into()),
            Identity::Nominal => return Err("only the names of its functions were recorded".into()),
            Identity::BuildId(_) | Identity::Stamp { .. } => {}
        }
        let original = Path::new(&record.path);
        let open = |path: PathBuf| Binary::open(&path, original).map(|binary| Found { binary, path });
        let is_recorded_build = |Found { binary, .. }: &Found| {
            Identity::of(binary.build_id(), binary.metadata()) == record.identity
        };
        // A copy has a time stamp of its own, so only its size or its build id can vouch for it.
        let is_true_copy = |copy: &Found| match record.identity {
            Identity::Stamp { size, .. } => copy.binary.metadata().len() == size,
            _ => is_recorded_build(copy),
        };
        let copies = runs.iter().map(|&run| dataset.runs[run as usize].archived_object(record));
        let mut archive = "it is not in the archive";
        let is_unaltered = |copy: &PathBuf| {
            let is_altered = erprof_format::is_altered(copy);
            archive = if is_altered { "it is damaged in the archive" } else { archive };
            !is_altered
        };
        if let Some(copy) = copies.filter(is_unaltered).flat_map(open).find(is_true_copy) {
            return Ok(copy);
        }
        let mut reason = "no longer exists".to_owned();
        for path in self.search.candidates(original) {
            let is_original = path == original;
            match open(path) {
                Ok(found) if is_recorded_build(&found) => return Ok(found),
                _ if !is_original => {}
                Ok(_) => reason = "has changed since the recording".into(),
                Err(Error::Io(cause)) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => reason = format!("cannot be read ({cause})"),
            }
        }
        Err(format!("{archive}, and {reason}"))
    }
}
