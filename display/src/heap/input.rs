//! Opens an input as a heap.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use erprof_format::Recording;
use erprof_heap_graph::mono::LogFile;
use erprof_heap_graph::native::{self, Recordings};
use erprof_heap_graph::{Heap, StackId, Stacks};

use super::sites::name_stacks;
use crate::analysis::Analysis;
use crate::lookup::Pattern;
use crate::messages::warn;
use crate::progress;
use crate::text::{self, Tool};

const HOW_TO_RECORD: &str = "`collect app --snapshot exit PROGRAM`";
const HOW_TO_RECORD_MONO: &str = "`mono --profile=log:heapshot PROGRAM.exe`";

/// Whether a file holds a log of Mono's profiler. A pipe is not looked into, which would drain it.
pub fn is_mono_log(path: &Path) -> bool {
    path.is_file() && matches!(File::open(path).and_then(LogFile::recognise), Ok(Some(_)))
}

/// Opens an experiment, a group of them or a Mono log. It must hold a snapshot. No function that
/// matches `wrappers` is an allocation site.
pub fn open(path: &Path, wrappers: Option<Pattern>) -> Result<(Heap, Vec<PathBuf>)> {
    let is_group = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("erg"));
    let ((heap, files), advice) = if path.is_dir() || is_group {
        (of(text::Session::open(&[path.to_owned()])?.analysis, wrappers), HOW_TO_RECORD)
    } else {
        ensure!(wrappers.is_none(), "only the functions of a native program can be excluded");
        let unreadable = || format!("cannot read {path:?}");
        let Some(log) = File::open(path).and_then(LogFile::recognise).with_context(unreadable)? else {
            bail!("{path:?} holds no heap snapshot; record one with {HOW_TO_RECORD} or {HOW_TO_RECORD_MONO}")
        };
        let heap = progress::track("Loading", 1, |_| log.open()).with_context(unreadable)?;
        ((heap, vec![path.to_owned()]), HOW_TO_RECORD_MONO)
    };
    match (heap.summaries(), heap.faults.first()) {
        ([], None) => bail!("{path:?} holds no heap snapshot; record one with {advice}"),
        ([], Some(fault)) => bail!("{path:?} holds no whole heap snapshot: {fault}"),
        _ => warn_of_faults(&heap),
    }
    Ok((heap, files))
}

pub fn warn_of_faults(heap: &Heap) {
    heap.faults.iter().for_each(|fault| warn(&format!("{fault}; only whole snapshots are shown")));
}

/// The snapshots of some experiments, and the files that they are read from.
pub fn of(analysis: Analysis, wrappers: Option<Pattern>) -> (Heap, Vec<PathBuf>) {
    analysis.dataset.caveats.warn_of("heapreachablebytes");
    let files = analysis.dataset.input_files().map(Path::to_owned).collect();
    (native::open(Symbols { analysis, wrappers, stacks: OnceCell::new() }), files)
}

struct Symbols {
    analysis: Analysis,
    wrappers: Option<Pattern>,
    stacks: OnceCell<(Arc<Stacks>, Vec<Vec<StackId>>)>,
}

impl Recordings for Symbols {
    fn all(&self) -> Vec<&Recording> {
        self.analysis.dataset.parts.iter().map(|part| &part.recording).collect()
    }

    fn stacks(&self) -> (&Arc<Stacks>, &[Vec<StackId>]) {
        let (stacks, of_recordings) =
            self.stacks.get_or_init(|| name_stacks(&self.analysis, self.wrappers.as_ref()));
        (stacks, of_recordings)
    }
}
