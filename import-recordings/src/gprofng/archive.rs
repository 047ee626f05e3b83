//! The copies of binaries that gprofng keeps in `archives/`, each named `BASENAME_HASH`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use rustc_hash::FxHashMap;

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
    /// `folders` holds every image of the experiment, each of which may have a log of what it copied.
    pub fn new(experiment: &Path, folders: &[PathBuf]) -> Result<Self> {
        let mut logged = FxHashMap::default();
        for log in folders.iter().flat_map(|folder| bytes::map(&folder.join("archive.log"))) {
            let log = String::from_utf8_lossy(&log);
            let copies = log
                .lines()
                .filter_map(|line| line.strip_prefix("Copying `")?.strip_suffix('\'')?.split_once("'  to `"));
            logged.extend(copies.map(|(original, copy)| (original.to_owned(), base_name(copy).to_owned())));
        }
        let folder = experiment.join("archives");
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

    pub fn find(&self, Wanted { path, .. }: &Wanted) -> Result<Found> {
        let only = || self.unlogged.get(base_name(path)).filter(|copies| copies.len() == 1)?.first();
        if let Some(Ok(copy)) =
            self.logged.get(path).or_else(only).map(|name| Found::at(&self.folder.join(name)))
        {
            return Ok(copy);
        }
        let found = Found::unless_newer(path.as_ref(), self.recorded);
        let found = found.map_err(|reason| anyhow!("it is not in the archive, and {reason}"))?;
        let doubt = "some binaries are not in the archive, and nothing proves that those at their paths are the recorded builds";
        Ok(Found { doubt: Some(doubt.into()), ..found })
    }
}
