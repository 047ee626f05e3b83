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
use erprof_format::{Identity, LoadObject};
use erprof_symbols::Binary;

use super::sources::{has_source_extension, start_of};
use crate::load::Dataset;

/// The longest from the making of an experiment's folder to the start of its recording.
const SETUP_TIME: Duration = Duration::from_secs(2);
/// Another tool's file may tell no time but its own, so a binary must be older by more than copying takes.
const COPYING_TIME: Duration = Duration::from_secs(5);

/// A binary of the user's, at the path that a profile gives.
struct Voucher {
    made: SystemTime,
    /// The sources that it names, sorted.
    files: Vec<String>,
}

#[derive(Default)]
pub struct SharedSources {
    /// Whether the user answers for the files that the inputs name.
    trusts_inputs: bool,
    /// For each object that was asked.
    vouchers: BTreeMap<usize, Option<Voucher>>,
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
        let mut is_vouched_for = |run| {
            let voucher =
                self.vouchers.entry(object).or_insert_with(|| Voucher::of(&dataset.objects[object].record));
            let is_as_named = path.is_absolute() && path == Path::new(name);
            voucher.as_ref().is_some_and(|it| is_as_named && it.names(name) && it.precedes(dataset, run))
        };
        let is_admitted = self.trusts_inputs
            || runs().any(has_copy)
            || runs().all(|run| was_recorded_here(dataset, run) || is_vouched_for(run));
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

impl Voucher {
    fn of(record: &LoadObject) -> Option<Self> {
        let path = Path::new(&record.path);
        let binary = Binary::open(&path.canonicalize().ok().filter(|real| real == path)?, path).ok()?;
        let file = binary.metadata();
        let is_recorded =
            [Identity::of(binary.build_id(), file), Identity::Nominal].contains(&record.identity);
        // What was downloaded by itself cannot be run.
        (is_recorded && is_users(file) && file.mode() & libc::S_IXUSR != 0).then(|| Self {
            // A new link changes a file, and perf links every binary into its cache.
            made: file.created().unwrap_or_else(|_| changed(file)),
            files: binary.source_files(),
        })
    }

    fn names(&self, source: &str) -> bool {
        self.files.binary_search_by(|file| file.as_str().cmp(source)).is_ok()
    }

    /// Whether it was here when a recording began. One that came with an input is as new as that.
    fn precedes(&self, dataset: &Dataset, run: u32) -> bool {
        let input = &dataset.runs[run as usize];
        let arrival = input.path().metadata().ok().as_ref().map(changed);
        start_of(dataset, &[run]).zip(arrival).is_some_and(|(start, arrival)| {
            (self.made..=arrival + SETUP_TIME).contains(&start)
                && (!input.is_imported() || self.made + COPYING_TIME <= arrival)
        })
    }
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
