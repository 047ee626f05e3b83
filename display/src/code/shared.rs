//! Which files may go, as source, into a report that is passed on.
//!
//! A profile can name any file at all, and so can a binary that came with it. What they cannot choose
//! is who owns a file here, and when it came to this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use erprof_format::Identity;
use erprof_symbols::Binary;

use super::sources::{has_source_extension, start_of};
use crate::load::Dataset;

/// The longest from the making of an experiment's folder to the start of its recording.
const SETUP_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct SharedSources {
    /// Whether the user answers for the files that the inputs name.
    trusts_inputs: bool,
    /// For each object that was asked, the files that it vouches for, sorted.
    vouched: BTreeMap<usize, Vec<String>>,
    pub admitted: BTreeSet<PathBuf>,
    /// Those for which there was only an input's word.
    pub doubted: BTreeSet<PathBuf>,
}

impl SharedSources {
    pub fn new(trusts_inputs: bool) -> Self {
        Self { trusts_inputs, ..Self::default() }
    }

    /// Fails unless the file at `path` may be shown as the one that `object` knows as `name`.
    pub fn admit(&mut self, dataset: &Dataset, object: usize, name: &str, path: &Path) -> Result<()> {
        let real = path.canonicalize()?;
        ensure!(
            is_named_like_source(&real),
            "{path:?} is left out of this report, since it is not named like source code"
        );
        let runs = || dataset.objects[object].runs.iter().copied();
        let has_copy = |run: u32| {
            let folder = dataset.runs[run as usize].path().canonicalize();
            folder.is_ok_and(|folder| real.starts_with(folder.join("archive")))
        };
        let mut is_vouched_for = || {
            let files = self.vouched.entry(object).or_insert_with(|| vouched_files(dataset, object));
            files.binary_search_by(|file| file.as_str().cmp(name)).is_ok()
        };
        let is_admitted = self.trusts_inputs
            || runs().any(has_copy)
            || runs().all(|run| was_recorded_here(dataset, run))
            || (path.is_absolute() && path == Path::new(name) && is_vouched_for());
        if is_admitted { &mut self.admitted } else { &mut self.doubted }.insert(real);
        ensure!(is_admitted, "{path:?} is left out of this report, which was made without --trust-inputs");
        Ok(())
    }
}

fn is_named_like_source(path: &Path) -> bool {
    let is_hidden = path.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_cpp_header =
        path.extension().is_none() && path.ancestors().any(|folder| folder.ends_with("include/c++"));
    !is_hidden && (has_source_extension(path) || is_cpp_header)
}

/// Whether an experiment is the user's, and no copy: its folder was made as its recording began.
fn was_recorded_here(dataset: &Dataset, run: u32) -> bool {
    let experiment = &dataset.runs[run as usize];
    let folder = experiment.path().metadata().ok().filter(|it| is_users(it) && !experiment.is_imported());
    let made = folder.and_then(|folder| folder.created().ok());
    made.zip(start_of(dataset, &[run]))
        .is_some_and(|(made, start)| start.max(made) <= start.min(made) + SETUP_TIME)
}

/// The source files of the user's binary at an object's recorded path, if it was there when each of
/// its recordings began. One that came with an input is as new as that input, whose start is earlier.
fn vouched_files(dataset: &Dataset, object: usize) -> Vec<String> {
    let object = &dataset.objects[object];
    let path = Path::new(&object.record.path);
    let vouches = |binary: &Binary| {
        // A new link changes a file, and perf links every binary into its cache.
        let made = binary.metadata().created().unwrap_or_else(|_| changed(binary.metadata()));
        let was_there = |&run: &u32| {
            let input = dataset.runs[run as usize].path().metadata().ok();
            let times = start_of(dataset, &[run]).zip(input.as_ref().map(changed));
            times.is_some_and(|(start, arrival)| (made..=arrival).contains(&start))
        };
        let own = Identity::of(binary.build_id(), binary.metadata());
        [own, Identity::Nominal].contains(&object.record.identity)
            && is_users(binary.metadata())
            && object.runs.iter().all(was_there)
    };
    let is_direct = path.canonicalize().is_ok_and(|real| real == path);
    let binary = Binary::open(path, path).ok().filter(|binary| is_direct && vouches(binary));
    binary.map(|binary| binary.source_files()).unwrap_or_default()
}

/// Whether a file belongs to the user, or to root.
fn is_users(file: &Metadata) -> bool {
    // SAFETY: `geteuid` takes nothing, and cannot fail.
    [0, unsafe { libc::geteuid() }].contains(&file.uid())
}

/// When a file was last written or moved. Unlike its date, this cannot be set.
fn changed(file: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(file.ctime().try_into().unwrap_or(0), file.ctime_nsec() as u32)
}
