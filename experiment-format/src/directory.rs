//! The experiment's directory: recognising it, creating it, and where its files are.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::store::{Medium, Store};
use crate::{Draft, Error, Header, LoadObject, Recording, Writer};

/// The format version that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

const LABEL_FILE: &str = "experiment";
const LABEL_START: &str = "erprof experiment format ";
const MAX_LABEL_BYTES: u64 = 4096;
const LOG_EXTENSION: &str = "log";
const EVENTS_EXTENSION: &str = "events";

/// A directory known to be an experiment, or another tool's profile that was converted to one.
#[derive(Clone, Debug, Default)]
pub struct Experiment {
    path: PathBuf,
    job: Option<String>,
    drafts: Vec<Draft>,
    /// Another tool's copies of load objects, by their paths in the target.
    copies: HashMap<String, PathBuf>,
}

impl Experiment {
    /// Recognises the experiment at `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let foreign = || Error::Foreign(path.to_owned());
        let mut label = Vec::new();
        match open_regular(&path.join(LABEL_FILE))
            .and_then(|file| file.take(MAX_LABEL_BYTES).read_to_end(&mut label))
        {
            Ok(_) => {}
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Err(Error::at(path)(cause)),
            Err(_) if path.components().as_path().symlink_metadata().is_ok() => return Err(foreign()),
            Err(_) => return Err(Error::Missing(path.to_owned())),
        }
        let label = String::from_utf8_lossy(&label);
        let mut lines = label.lines();
        let version = lines.next().and_then(|line| line.strip_prefix(LABEL_START)?.parse().ok());
        match version.ok_or_else(foreign)? {
            0 => Err(foreign()),
            1..=FORMAT_VERSION => {
                let job = lines.find_map(|line| line.strip_prefix("job ")).map(str::to_owned);
                Ok(Self { path: path.to_owned(), job, ..Self::default() })
            }
            newer => Err(Error::Newer(path.to_owned(), newer)),
        }
    }

    /// Creates an empty experiment, never over anything else. `job` names the parallel job whose
    /// other ranks may add their recordings.
    pub fn create(path: &Path, job: Option<&str>) -> Result<Self, Error> {
        if path.symlink_metadata().is_ok() {
            return Err(Error::Exists(path.to_owned()));
        }
        // It appears with its label already inside, so a racing collector never finds it half made.
        let mut draft = tempfile::Builder::new()
            .prefix(".erprof-")
            .permissions(fs::Permissions::from_mode(0o777))
            .tempdir_in(path.parent().unwrap_or(path))
            .map_err(|cause| Error::at(path)(cause.kind().into()))?;
        let job_line = job.map(|job| format!("job {job}\n")).unwrap_or_default();
        fs::write(draft.path().join(LABEL_FILE), format!("{LABEL_START}{FORMAT_VERSION}\n{job_line}"))
            .map_err(Error::at(path))?;
        fs::rename(draft.path(), path).map_err(|cause| match cause.kind() {
            ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists => Error::Exists(path.to_owned()),
            _ => Error::at(path)(cause),
        })?;
        draft.disable_cleanup(true);
        Ok(Self { path: path.to_owned(), job: job.map(str::to_owned), ..Self::default() })
    }

    /// The recordings, at least one, that were converted from whatever is at `path`.
    pub fn imported(path: &Path, drafts: Vec<Draft>) -> Self {
        Self { path: path.to_owned(), drafts, ..Self::default() }
    }

    /// Says where the other tool keeps its copies of load objects, by their paths in the target.
    pub fn with_copies(self, copies: HashMap<String, PathBuf>) -> Self {
        Self { copies, ..self }
    }

    /// Whether it was converted from another tool's format.
    pub fn is_imported(&self) -> bool {
        !self.drafts.is_empty()
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The parallel job that made it.
    pub fn job(&self) -> Option<&str> {
        self.job.as_deref()
    }

    /// Begins the recording of `header.rank`, which must not exist yet.
    pub fn record(&self, header: Header) -> Result<Writer, Error> {
        let create = |extension| {
            let path = self.stem(header.rank).with_extension(extension);
            File::create_new(&path).map_err(|cause| match cause.kind() {
                ErrorKind::AlreadyExists => Error::Exists(path.clone()),
                _ => Error::at(&path)(cause),
            })
        };
        let (events, log) = (create(EVENTS_EXTENSION)?, create(LOG_EXTENSION)?);
        // On a file system without locks, a live recording merely reads as interrupted.
        let _ = log.lock();
        Writer::begin(Medium::File(events), Medium::File(log), header).map_err(Error::at(&self.path))
    }

    /// The path of a recording's files, less their extensions.
    pub(crate) fn stem(&self, rank: Option<u32>) -> PathBuf {
        self.path.join(rank.map_or("main".to_owned(), |rank| format!("rank-{rank}")))
    }

    fn logs(&self) -> Result<Vec<PathBuf>, Error> {
        let entries = fs::read_dir(&self.path).map_err(Error::at(&self.path))?;
        let paths = entries.flatten().map(|entry| entry.path());
        Ok(paths
            .filter(|path| path.extension().is_some_and(|extension| extension == LOG_EXTENSION))
            .collect())
    }

    /// Reads the log of every recording, in order of rank.
    pub fn recordings(&self) -> Result<Vec<Recording>, Error> {
        let stores: Vec<_> = if self.is_imported() {
            self.drafts.iter().map(|draft| draft.stores(&self.path)).collect()
        } else {
            let pair = |log: &PathBuf| [log.clone(), log.with_extension(EVENTS_EXTENSION)].map(Store::at);
            self.logs()?.iter().map(pair).collect()
        };
        let read = |[log, events]: [Store; 2]| Recording::read(&log, events);
        let mut recordings = stores.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if recordings.is_empty() {
            return Err(Error::Damaged(self.path.clone(), "it holds no recording"));
        }
        recordings.sort_by_key(|recording| recording.header.rank);
        Ok(recordings)
    }

    /// Whether a collector is still writing to it.
    pub fn is_being_recorded(&self) -> Result<bool, Error> {
        Ok(self.logs()?.iter().any(|log| open_regular(log).is_ok_and(|file| has_writer(&file))))
    }

    /// Where the copy of a load object belongs. Copies of its debug files lie in the same folder.
    pub fn archived_object(&self, object: &LoadObject) -> PathBuf {
        if let Some(copy) = self.copies.get(&object.path) {
            return copy.clone();
        }
        let plain = |c: char| if c.is_ascii_alphanumeric() || "+-.".contains(c) { c } else { '_' };
        let name: String = object.name().chars().take(100).map(plain).collect();
        self.path.join(format!("archive/objects/{name}-{}/binary", object.identity.hex()))
    }

    /// Where the copy of a source file belongs: always within the experiment, whatever the path.
    pub fn archived_source(&self, source: &Path) -> PathBuf {
        let mut within = PathBuf::new();
        for component in source.components() {
            match component {
                Component::Normal(name) => within.push(name),
                Component::ParentDir => drop(within.pop()),
                _ => {}
            }
        }
        self.path.join("archive/sources").join(within)
    }
}

/// Opens a file unless it is a pipe or a device, which could block or never end.
pub(crate) fn open_regular(path: &Path) -> std::io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::new(ErrorKind::InvalidData, "not a regular file"));
    }
    File::open(path)
}

/// A collector holds a lock on its log for as long as it lives.
pub(crate) fn has_writer(log: &File) -> bool {
    matches!(log.try_lock_shared(), Err(fs::TryLockError::WouldBlock))
}
