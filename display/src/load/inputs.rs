//! What a word on the command line stands for: an experiment, another tool's recording or profile, a
//! server that makes one, or a group of any of these.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use erprof_format::{Error, Experiment};
use erprof_import_profiles::{Import, Options, Remote};

use crate::messages::say;
use crate::text_file::{self, read_text};

const GROUP_EXTENSION: &str = "erg";
const GROUP_HEADING: &str = "#analyzer experiment group";
const MAX_MEMBERS: usize = 100_000;

/// An experiment or a group.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    pub experiments: Vec<Experiment>,
}

/// What is not a group, as it was read.
pub enum Single {
    Experiment(Experiment),
    /// Of pprof's family.
    Profile(Box<Import>),
}

/// How the profiles of pprof's family are read, and then made into experiments.
struct Opener<'a> {
    options: &'a Options,
    convert: &'a mut dyn FnMut(Import) -> Result<Experiment>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, &Options::default(), &mut |import| import.experiment())
    }

    pub fn is_group(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case(GROUP_EXTENSION) && remote(path).is_none()
    }

    /// `convert` is given each profile of pprof's family, in order.
    pub fn open_with(
        path: &Path,
        options: &Options,
        convert: &mut dyn FnMut(Import) -> Result<Experiment>,
    ) -> Result<Self> {
        let mut opener = Opener { options, convert };
        if Self::is_group(path) {
            return Ok(Self { path: tidy(path), experiments: opener.members(&tidy(path))? });
        }
        Ok(opener.experiment(path)?.into())
    }
}

impl From<Experiment> for Input {
    fn from(experiment: Experiment) -> Self {
        Self { path: experiment.path().to_owned(), experiments: vec![experiment] }
    }
}

/// Drops a trailing slash.
fn tidy(path: &Path) -> PathBuf {
    path.components().collect()
}

/// A file wins over a server of its name.
fn remote(path: &Path) -> Option<Remote> {
    Remote::parse(path.to_str()?).filter(|_| path.symlink_metadata().is_err())
}

impl Single {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        if let Some(remote) = remote(path) {
            return Ok(Self::Profile(remote.fetch(options, say)?.into()));
        }
        let path = &tidy(path);
        let foreign = match Experiment::open(path) {
            Err(foreign @ Error::Foreign(_)) => foreign,
            Err(Error::Missing(_)) if path.extension().is_none_or(|extension| extension != "er") => {
                bail!("{path:?} does not exist: no such file or experiment")
            }
            own => return Ok(Self::Experiment(own?)),
        };
        ensure!(
            !crate::heap::is_mono_log(path),
            "{path:?} is a log of Mono's profiler; `display heap` reads its snapshots"
        );
        // A pipe can be read only once, so only one importer may look at it.
        if (path.is_file() || path.is_dir())
            && let Some(experiment) = erprof_import_recordings::import(path)?
        {
            return Ok(Self::Experiment(experiment));
        }
        ensure!(!path.is_dir(), foreign);
        Ok(Self::Profile(Import::of_file(path, options)?.into()))
    }
}

impl Opener<'_> {
    fn experiment(&mut self, path: &Path) -> Result<Experiment> {
        match Single::open(path, self.options)? {
            Single::Experiment(experiment) => Ok(experiment),
            Single::Profile(import) => (self.convert)(*import),
        }
    }

    fn members(&mut self, group: &Path) -> Result<Vec<Experiment>> {
        let text = read_text(group)?;
        let mut lines =
            (1..).zip(text_file::lines(&text).map(str::trim)).filter(|(_, line)| !line.is_empty());
        let letters = |line: &str| line.split_whitespace().collect::<String>().to_lowercase();
        ensure!(
            lines.next().is_some_and(|(_, line)| letters(line) == letters(GROUP_HEADING)),
            "{group:?} is not an experiment group: its first line must be `{GROUP_HEADING}`"
        );
        let lines: Vec<_> = lines.filter(|(_, line)| !line.starts_with('#')).take(MAX_MEMBERS + 1).collect();
        ensure!(
            lines.len() <= MAX_MEMBERS,
            "the group {group:?} lists more than the limit of {MAX_MEMBERS} experiments"
        );
        let open = |(number, line): (usize, &str)| {
            let opened = member(group, line.as_ref()).and_then(|member| {
                ensure!(!Input::is_group(&member), "{member:?} is a group, and groups do not nest");
                self.experiment(&member)
            });
            opened.with_context(|| format!("{}, line {number}", group.display()))
        };
        let members = lines.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        ensure!(!members.is_empty(), "the group {group:?} lists no experiment");
        Ok(members)
    }
}

/// Looks in the current directory, as gprofng does, and beside the group, so that it can move with
/// its members.
fn member(group: &Path, entry: &Path) -> Result<PathBuf> {
    let beside = group.with_file_name(tidy(entry));
    match (tidy(entry).canonicalize(), beside.canonicalize()) {
        (Ok(here), Ok(there)) if here != there => {
            bail!("{:?} could mean {here:?} or {there:?}; give its full path", tidy(entry))
        }
        (Err(_), Ok(_)) => Ok(beside),
        _ => Ok(entry.to_owned()),
    }
}
