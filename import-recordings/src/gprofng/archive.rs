//! The copies of binaries that gprofng keeps in `archives/`, each named `BASENAME_HASH`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use rustc_hash::FxHashMap;

use super::is_gprofng_experiment;
use crate::bytes;
use crate::objects::{Found, Wanted};

const HASH_BYTES: usize = "_0123456789A".len();

pub struct Archive {
    folder: PathBuf,
    /// The name of the copy of each path, where a log tells it.
    logged: FxHashMap<String, String>,
    /// The other copies, by the name of their original.
    unlogged: FxHashMap<String, Vec<String>>,
    recorded: SystemTime,
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Archive {
    pub fn new(experiment: &Path) -> Result<Self> {
        // A descendant that is opened alone shares the archive of the experiment around it.
        let around = experiment.join("..");
        let root = if is_gprofng_experiment(&around) { &around } else { experiment };
        // Each image may have a log of what it copied.
        let folders = root.read_dir()?.flatten().map(|entry| entry.path()).chain([root.to_owned()]);
        let mut logged = FxHashMap::default();
        for log in folders.flat_map(|folder| bytes::map(&folder.join("archive.log"))) {
            let log = String::from_utf8_lossy(&log);
            let copies = log
                .lines()
                .filter_map(|line| line.strip_prefix("Copying `")?.strip_suffix('\'')?.split_once("'  to `"));
            logged.extend(copies.map(|(original, copy)| (original.to_owned(), base_name(copy).to_owned())));
        }
        let folder = root.join("archives");
        let mut unlogged: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for name in folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| entry.file_name().into_string())
        {
            if let Some(original) = name.get(..name.len().saturating_sub(HASH_BYTES)) {
                unlogged.entry(original.to_owned()).or_default().push(name.clone());
            }
        }
        for copy in logged.values() {
            let namesakes = copy
                .get(..copy.len().saturating_sub(HASH_BYTES))
                .and_then(|original| unlogged.get_mut(original));
            namesakes.into_iter().for_each(|namesakes| namesakes.retain(|name| name != copy));
        }
        Ok(Self {
            folder,
            logged,
            unlogged,
            recorded: experiment.join("log.xml").metadata().context("log.xml: it is missing")?.modified()?,
        })
    }

    pub fn find(&self, wanted @ Wanted { path, .. }: &Wanted) -> Result<Found> {
        let only = || self.unlogged.get(base_name(path)).filter(|copies| copies.len() == 1)?.first();
        if let Some(Ok(copy)) =
            self.logged.get(path).or_else(only).map(|name| Found::at(&self.folder.join(name)))
        {
            return Ok(copy);
        }
        Found::on_trust(wanted, self.recorded)
            .map_err(|reason| anyhow!("it is not in the archive, and {reason}"))
    }
}
