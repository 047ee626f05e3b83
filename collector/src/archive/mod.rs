//! Copies binaries into the experiment while it is recorded, so that its reports outlive them.

mod afterwards;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::SystemTime;

use crossbeam_channel::Sender;
use erprof_format::{Experiment, Identity, LoadObject, ObjectId};

pub use afterwards::archive;

use crate::options::ArchiveMode;

pub enum Contents {
    /// Held open, so that it survives being deleted or replaced.
    File(File),
    Bytes(Vec<u8>),
}

type Job = (LoadObject, Contents);

pub struct Archiver {
    mode: ArchiveMode,
    /// Objects that no event refers to yet, by id.
    unused: Vec<Option<Job>>,
    jobs: Sender<Job>,
    /// Gives the failures.
    copier: JoinHandle<Vec<String>>,
}

impl Archiver {
    pub fn start(experiment: Experiment, mode: ArchiveMode) -> io::Result<Self> {
        let (jobs, queue) = crossbeam_channel::unbounded::<Job>();
        let copy = move |(object, contents): Job| {
            let cause = store_object(&experiment, &object, contents).err()?;
            Some(format!("{} was not archived: {cause}", object.path))
        };
        let copier = std::thread::Builder::new()
            .name("archive".into())
            .spawn(|| queue.into_iter().filter_map(copy).collect())?;
        Ok(Self { mode, unused: Vec::new(), jobs, copier })
    }

    pub fn offer(&mut self, id: ObjectId, object: LoadObject, contents: Contents) {
        // What is only in memory could not be named at all without its copy.
        if self.mode == ArchiveMode::Off && matches!(contents, Contents::File(_)) {
            return;
        }
        self.unused.resize_with(self.unused.len().max(id.index() + 1), || None);
        self.unused[id.index()] = Some((object, contents));
        if self.mode.takes_unused() {
            self.need(id);
        }
    }

    /// Says that an event refers to the object.
    #[inline]
    pub fn need(&mut self, id: ObjectId) {
        if let Some(job) = self.unused.get_mut(id.index()).and_then(Option::take) {
            let _ = self.jobs.send(job);
        }
    }

    /// Waits for the copies, and tells of those that failed.
    pub fn finish(self) -> Vec<String> {
        drop(self.jobs);
        self.copier.join().unwrap_or_default()
    }
}

/// Copies an object and its debug files.
fn store_object(experiment: &Experiment, object: &LoadObject, contents: Contents) -> io::Result<()> {
    let copy = experiment.archived_object(object);
    let seal = |path: &Path, is_new: bool| if is_new { erprof_format::seal(path) } else { Ok(()) };
    let file = match contents {
        Contents::Bytes(bytes) => {
            return seal(&copy, store(&mut &bytes[..], (SystemTime::now(), 0o666), &copy)?);
        }
        Contents::File(file) => file,
    };
    let is_new = store_file(&file, &copy)?;
    if is_new && !is_intact(&object.identity, &copy, &file) {
        fs::remove_file(&copy)?;
        return Err(io::Error::other("it was overwritten first"));
    }
    seal(&copy, is_new)?;
    for companion in erprof_symbols::companions(&file, object.path.as_ref()) {
        let path = copy.with_file_name(&companion.archive_name);
        seal(&path, store_file(&File::open(&companion.path)?, &path)?)?;
    }
    Ok(())
}

fn is_intact(identity: &Identity, copy: &Path, original: &File) -> bool {
    let copied = crate::code::open(copy, copy).zip(original.metadata().ok());
    copied.is_some_and(|((_, binary, _), original)| {
        Identity::of(binary.build_id.as_deref(), &original) == *identity
    })
}

/// Keeps the time, so that reports can still tell a source that is newer than its binary. The copy
/// may have another group, so it is open to others only if the original is open to all.
fn store_file(mut from: &File, to: &Path) -> io::Result<bool> {
    let original = from.metadata()?;
    let mode = if original.permissions().mode() & libc::S_IROTH == 0 { 0o600 } else { 0o666 };
    store(&mut from, (original.modified()?, mode), to)
}

/// Writes a file whole or not at all, and tells whether it was new. Between files, `io::copy`
/// uses `copy_file_range`, which makes a reflink where the file system can.
fn store(from: &mut impl Read, (modified, mode): (SystemTime, u32), to: &Path) -> io::Result<bool> {
    let Some(folder) = to.parent().filter(|_| !to.exists()) else { return Ok(false) };
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    io::copy(from, draft.as_file_mut())?;
    draft.as_file().set_modified(modified)?;
    draft.persist(to)?;
    Ok(true)
}
