//! Choosing and creating the experiment without ever destroying anything else.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use erprof_format::{Error, Experiment, Header, Writer};
use nix::unistd::{AccessFlags, access};

use crate::message::say;
use crate::options::Options;

/// Our place in a parallel job, whose ranks all write to one experiment.
#[derive(Clone, Debug)]
pub struct Rank {
    pub number: u32,
    job: String,
}

impl Rank {
    /// From the variables that Open MPI, MPICH, PMIx and Slurm's `srun` set.
    pub fn from_environment() -> Option<Self> {
        const JOB: [&str; 6] = [
            "OMPI_MCA_orte_precondition_transports",
            "PMIX_NAMESPACE",
            "PMI_JOBID",
            "PMI_SIZE",
            "SLURM_JOB_ID",
            "SLURM_STEP_ID",
        ];
        let variable = |name: &str| std::env::var(name).ok();
        let number = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"].into_iter().find_map(variable);
        // A batch script has a process id too, but no step.
        let number =
            number.or_else(|| variable("SLURM_STEP_ID").and(variable("SLURM_PROCID")))?.parse().ok()?;
        Some(Self { number, job: format!("{:016x}", rustc_hash::FxBuildHasher.hash_one(JOB.map(variable))) })
    }
}

#[derive(Debug)]
pub struct Destination {
    /// The name asked for.
    path: PathBuf,
    is_default: bool,
    replaces: bool,
    rank: Option<Rank>,
}

/// Splits `STEM.N.er`.
fn numbered(name: &Path) -> Option<(&str, u64)> {
    let (stem, number) = name.file_name()?.to_str()?.strip_suffix(".er")?.rsplit_once('.')?;
    Some((stem, number.parse().ok().filter(|_| !number.starts_with('+'))?))
}

impl Destination {
    /// Refuses whatever can be seen to be wrong before anything is started.
    pub fn check(options: &Options, rank: Option<Rank>) -> Result<Self> {
        let named = options.output.as_ref().or(options.replace.as_ref());
        let path = named.map_or(Path::new("test.1.er"), |path| path.components().as_path()).to_owned();
        ensure!(
            path.extension().is_some_and(|extension| extension == "er"),
            "the experiment's name {path:?} must end in .er"
        );
        let this = Self { path, is_default: named.is_none(), replaces: options.replace.is_some(), rank };
        access(&this.folder().join("."), AccessFlags::W_OK | AccessFlags::X_OK).map_err(|cause| {
            anyhow!("cannot create an experiment in {:?}: {}", this.folder(), cause.desc())
        })?;
        ensure!(this.folder().metadata()?.nlink() > 0, "{:?} has been deleted", this.folder());
        if this.replaces {
            let _turn = this.take_turn();
            this.earlier_experiment()?;
        } else if this.rank.is_none() {
            this.free_name()?;
        }
        Ok(this)
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn job(&self) -> Option<&str> {
        self.rank.as_ref().map(|rank| rank.job.as_str())
    }

    /// Under `-O` ranks take turns, so that none meets what another is still replacing.
    fn take_turn(&self) -> Option<File> {
        self.rank.as_ref().filter(|_| self.replaces)?;
        File::open(self.folder()).ok().filter(|folder| folder.lock().is_ok())
    }

    /// What `-O` would replace.
    fn earlier_experiment(&self) -> Result<Option<Experiment>> {
        let path = &self.path;
        ensure!(!path.is_symlink(), "{path:?} is a symbolic link; -O replaces only an experiment");
        match Experiment::open(path) {
            Err(Error::Missing(_)) => Ok(None),
            Err(error) => bail!("{error}; -O leaves it alone"),
            Ok(ours) if self.rank.is_some() && ours.job() == self.job() => Ok(Some(ours)),
            Ok(live) if live.is_being_recorded()? => {
                bail!("{path:?} is still being recorded; -O leaves it alone")
            }
            Ok(finished) => Ok(Some(finished)),
        }
    }

    /// The existing names that differ from ours only in their number, in order.
    fn series(&self) -> Vec<(u64, PathBuf)> {
        let Some((stem, _)) = numbered(&self.path).filter(|_| !self.replaces) else { return Vec::new() };
        let names =
            fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut series: Vec<_> = names
            .filter_map(|name| {
                let (_, number) = numbered(name.as_ref()).filter(|&(other, _)| other == stem)?;
                Some((number, self.path.with_file_name(name)))
            })
            .collect();
        series.sort();
        series
    }

    /// The name asked for or, if that is numbered and taken, the next after the highest number.
    pub fn free_name(&self) -> Result<PathBuf> {
        if self.replaces || self.path.symlink_metadata().is_err() {
            return Ok(self.path.clone());
        }
        let next = self.series().last().and_then(|(highest, _)| highest.checked_add(1));
        match numbered(&self.path).zip(next) {
            Some(((stem, _), next)) => Ok(self.path.with_file_name(format!("{stem}.{next}.er"))),
            None => bail!("{:?} already exists; choose another name, or replace it with -O", self.path),
        }
    }

    /// Whether `begin` would destroy an experiment, and so must wait until the target has started.
    pub fn is_occupied(&self) -> bool {
        self.replaces && self.path.exists()
    }

    /// Adds our recording to the experiment that another rank of this job has begun.
    fn join(&self, header: &Header) -> Option<(Experiment, Writer)> {
        let job = self.job()?;
        let names = std::iter::once(self.path.clone()).chain(self.series().into_iter().map(|(_, name)| name));
        let mut ours =
            names.filter_map(|name| Experiment::open(&name).ok()).filter(|other| other.job() == Some(job));
        ours.find_map(|experiment| Some((experiment.clone(), experiment.record(header.clone()).ok()?)))
    }

    /// Creates the experiment and begins our recording in it.
    pub fn begin(&self, mut header: Header) -> Result<(Experiment, Writer)> {
        header.rank = self.rank.as_ref().map(|rank| rank.number);
        let _turn = self.take_turn();
        loop {
            // Looked for first: if another rank then takes it, either `join` or `create` notices.
            let name = self.free_name();
            if let Some(joined) = self.join(&header) {
                return Ok(joined);
            }
            let name = name?;
            if self.replaces && self.earlier_experiment()?.is_some() {
                fs::remove_dir_all(&name).with_context(|| format!("cannot replace {name:?}"))?;
            }
            let experiment = match Experiment::create(&name, self.job()) {
                Err(Error::Exists(_)) => continue,
                created => created?,
            };
            if name != self.path && !self.is_default {
                say(format!("{} is in use; recording to {}", self.path.display(), name.display()));
            }
            let writer = experiment.record(header).inspect_err(|_| self.abandon(&experiment))?;
            return Ok((experiment, writer));
        }
    }

    /// Removes an experiment in which nothing was recorded, unless other ranks may be using it.
    pub fn abandon(&self, experiment: &Experiment) {
        if self.rank.is_none() {
            let _ = fs::remove_dir_all(experiment.path());
        }
    }
}
