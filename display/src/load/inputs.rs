//! What a path on the command line stands for: an experiment, or a group of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use erprof_format::Experiment;

use crate::text_file::{self, read_text};

const GROUP_EXTENSION: &str = "erg";
const GROUP_HEADING: &str = "#analyzer experiment group";

/// An experiment or a group.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    pub experiments: Vec<Experiment>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let path = tidy(path);
        let is_group =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(GROUP_EXTENSION));
        let experiments = if is_group { members(&path)? } else { vec![experiment(&path)?] };
        Ok(Self { path, experiments })
    }
}

/// One of ours, or another tool's recording or profile.
fn experiment(path: &Path) -> Result<Experiment> {
    match Experiment::open(path) {
        Err(foreign @ erprof_format::Error::Foreign(_)) => match erprof_import_recordings::import(path)? {
            Some(experiment) => Ok(experiment),
            None => Ok(erprof_import_profiles::import(path)?.ok_or(foreign)?),
        },
        own => Ok(own?),
    }
}

/// Drops a trailing slash.
fn tidy(path: &Path) -> PathBuf {
    path.components().collect()
}

fn members(group: &Path) -> Result<Vec<Experiment>> {
    let text = read_text(group)?;
    let mut lines = (1..).zip(text_file::lines(&text).map(str::trim)).filter(|(_, line)| !line.is_empty());
    let letters = |line: &str| line.split_whitespace().collect::<String>().to_lowercase();
    ensure!(
        lines.next().is_some_and(|(_, line)| letters(line) == letters(GROUP_HEADING)),
        "{group:?} is not an experiment group: its first line must be `{GROUP_HEADING}`"
    );
    let open = |(number, line): (usize, &str)| {
        member(group, &tidy(line.as_ref())).with_context(|| format!("{}, line {number}", group.display()))
    };
    let members = lines.filter(|(_, line)| !line.starts_with('#')).map(open).collect::<Result<Vec<_>>>()?;
    ensure!(!members.is_empty(), "the group {group:?} lists no experiment");
    Ok(members)
}

/// Looks in the current directory, as gprofng does, and beside the group, so that it can move with
/// its members.
fn member(group: &Path, entry: &Path) -> Result<Experiment> {
    let beside = group.with_file_name(entry);
    match (entry.canonicalize(), beside.canonicalize()) {
        (Ok(here), Ok(there)) if here != there => {
            bail!("{entry:?} could mean {here:?} or {there:?}; give its full path")
        }
        (Err(_), Ok(_)) => Ok(Experiment::open(&beside)?),
        _ => Ok(Experiment::open(entry)?),
    }
}
