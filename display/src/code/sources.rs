//! Finds and reads the source files of a load object.

use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use erprof_format::{Identity, JAVA_METHODS, find_java_source};
use erprof_symbols::Binary;

use super::Binaries;
use crate::load::Dataset;
use crate::messages::warn;
use crate::text_file::read_text;

const EXTENSIONS: &str = "ada adb ads asm c c++ cc clj cpp cs cu cuh cxx d def f f03 f08 f77 f90 f95 for go groovy h \
    h++ hh hpp hs hxx inc inl ipp java jl js kt l m ml mm nim pas py rb rs s scala swift tcc tpp ts y zig";

pub fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.split(' ').any(|known| own.eq_ignore_ascii_case(known)))
}

/// The text of a source file.
pub struct Source {
    /// Where it was found.
    pub path: PathBuf,
    pub lines: Vec<String>,
}

impl Source {
    /// Reads the file that `object` knows as `name`, and warns if it changed after the build.
    pub fn read(dataset: &Dataset, binaries: &Binaries, object: usize, name: &str) -> Result<Self> {
        let runs = &dataset.objects[object].runs;
        let mut copies = runs.iter().map(|&run| dataset.runs[run as usize].archived_source(name.as_ref()));
        let copy = copies.find(|path| path.is_file());
        let is_copy = copy.is_some();
        let in_java_project = || {
            (dataset.objects[object].record.path == JAVA_METHODS).then_some(())?;
            let parts = dataset.parts.iter().filter(|part| runs.contains(&part.run));
            let recorded_in = parts.map(|part| &part.recording.header.directory);
            let mut projects =
                binaries.search.named_folders().chain(recorded_in).map(Path::new).chain([Path::new(".")]);
            projects.find_map(|project| find_java_source(project, name.as_ref()))
        };
        let path = copy
            .or_else(in_java_project)
            .or_else(|| binaries.search.candidates(name.as_ref()).into_iter().find(|path| path.is_file()))
            .with_context(|| format!("cannot find {name:?}; say where it is with `addpath` or `pathmap`"))?;
        if let Some(shared) = &binaries.shared {
            shared.lock().unwrap_or_else(PoisonError::into_inner).admit(dataset, object, name, &path)?;
        }
        let recorded = start_of(dataset, runs);
        let built = build_times(dataset, binaries, object).chain(recorded).min();
        // An archived copy that is dated after the recording only tells when it was copied.
        let changed = path.metadata()?.modified().ok().filter(|&time| !is_copy || Some(time) < recorded);
        if built.is_some() && changed > built {
            let record = &dataset.objects[object].record;
            let binary = if record.identity == Identity::Nominal { "the recording" } else { record.name() };
            warn(&format!("{} is newer than {binary}, so its lines may have moved", path.display()));
        }
        Ok(Self { lines: read_text(&path)?.lines().map(str::to_owned).collect(), path })
    }

    /// The text of a line, counted from 1.
    pub fn line(&self, number: u32) -> &str {
        (number as usize).checked_sub(1).and_then(|index| self.lines.get(index)).map_or("", String::as_str)
    }
}

/// The dates of the files known to be this build of an object.
fn build_times(dataset: &Dataset, binaries: &Binaries, object: usize) -> impl Iterator<Item = SystemTime> {
    let record = &dataset.objects[object].record;
    let path = Path::new(&record.path);
    let is_same = |binary: &Binary| Identity::of(binary.build_id(), binary.metadata()) == record.identity;
    let original = Binary::open(path, path).ok().filter(is_same);
    let found = binaries.get(dataset, object).ok().map(|found| &found.binary);
    let dates = [original.as_ref(), found].map(|binary| binary?.metadata().modified().ok());
    dates.into_iter().flatten()
}

/// When the first recording of some experiments began.
pub(super) fn start_of(dataset: &Dataset, runs: &[u32]) -> Option<SystemTime> {
    let parts = dataset.parts.iter().filter(|part| runs.contains(&part.run));
    parts.map(|part| UNIX_EPOCH + Duration::from_nanos(part.recording.header.start_unix_ns)).min()
}
