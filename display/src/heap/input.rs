//! Opens an input as a heap, and names the stacks of an experiment for it.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use erprof_format::{Recording, StackId as RecordedStack};
use erprof_heap_graph::mono::LogFile;
use erprof_heap_graph::native::{self, Recordings};
use erprof_heap_graph::{Frame, Heap, StackId, Stacks};

use crate::analysis::Analysis;
use crate::code::{FunctionId, Line, Lines};
use crate::load::Part;
use crate::messages::warn;
use crate::progress;
use crate::text::{self, Tool};

const HOW_TO_RECORD: &str = "record one with `collect app --snapshot exit PROGRAM`";
const HOW_TO_RECORD_MONO: &str = "`mono --profile=log:heapshot PROGRAM.exe`";

/// Functions that only allocate for their callers, so that they would tell no two blocks apart.
const ALLOCATORS: [&str; 18] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "pvalloc",
    "strdup",
    "__strdup",
    "strndup",
    "__strndup",
    "xmalloc",
    "xcalloc",
    "xrealloc",
    "xstrdup",
    "mmap",
];
/// The same for the standard libraries of C++ and Rust.
const ALLOCATOR_PREFIXES: [&str; 8] =
    ["operator new", "std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "__rust", "__rdl_"];

/// Whether a file holds a log of Mono's profiler. A pipe is not looked into, which would drain it.
pub fn is_mono_log(path: &Path) -> bool {
    path.is_file() && mono_log(path).is_some()
}

fn mono_log(path: &Path) -> Option<LogFile> {
    LogFile::recognise(File::open(path).ok()?).ok()?
}

/// Opens a Mono log, or else whatever `display text` would. It must hold a snapshot.
pub fn open(path: &Path) -> Result<(Heap, Vec<PathBuf>)> {
    let ((heap, files), advice) = match mono_log(path) {
        Some(log) => {
            let heap = progress::track("Loading", 1, |_| log.open());
            let heap = heap.with_context(|| format!("cannot read {path:?}"))?;
            ((heap, vec![path.to_owned()]), format!("record one with {HOW_TO_RECORD_MONO}"))
        }
        None => {
            let advice = format!("{HOW_TO_RECORD} or {HOW_TO_RECORD_MONO}");
            let session = text::Session::open(&[path.to_owned()]);
            let session =
                if path.is_file() { session.with_context(|| no_snapshot(path, &advice)) } else { session };
            (of(session?.analysis), advice)
        }
    };
    heap.warnings.iter().for_each(|warning| warn(&format!("{}: {warning}", path.display())));
    ensure!(!heap.summaries().is_empty(), no_snapshot(path, &advice));
    Ok((heap, files))
}

fn no_snapshot(path: &Path, advice: &str) -> String {
    format!("found no heap snapshot in {path:?} ({advice})")
}

/// The snapshots of some experiments, and the files that they are read from.
pub fn of(analysis: Analysis) -> (Heap, Vec<PathBuf>) {
    let files = analysis.dataset.input_files().map(Path::to_owned).collect();
    (native::open(Symbols { analysis, stacks: OnceCell::new() }), files)
}

struct Symbols {
    analysis: Analysis,
    stacks: OnceCell<(Arc<Stacks>, Vec<Vec<StackId>>)>,
}

impl Recordings for Symbols {
    fn all(&self) -> Vec<&Recording> {
        self.analysis.dataset.parts.iter().map(|part| &part.recording).collect()
    }

    fn stacks(&self) -> (&Arc<Stacks>, &[Vec<StackId>]) {
        let (stacks, of_recordings) = self.stacks.get_or_init(|| name_stacks(&self.analysis));
        (stacks, of_recordings)
    }
}

fn name_stacks(analysis: &Analysis) -> (Arc<Stacks>, Vec<Vec<StackId>>) {
    let (dataset, lines) = (&analysis.dataset, analysis.lines());
    let mut stacks = Stacks::default();
    let chain = |location| -> Vec<u32> {
        let levels = analysis.code().chain(location).iter().zip(lines.chain(location));
        levels.map(|(&function, &line)| stacks.frame(frame(analysis, &lines, function, line))).collect()
    };
    let chains: Vec<_> = (0..dataset.locations.values.len()).map(chain).collect();
    let of_nodes = dataset.tree.inherit(Stacks::EMPTY, |caller, node| {
        chains[dataset.tree.key(node)].iter().fold(caller, |caller, &frame| stacks.call(caller, frame))
    });
    let of_part = |part: &Part| {
        (0..part.recording.stacks.len() as u32)
            .map(|stack| of_nodes[part.node(RecordedStack(stack))])
            .collect()
    };
    (stacks.into(), dataset.parts.iter().map(of_part).collect())
}

fn frame(analysis: &Analysis, lines: &Lines, function: FunctionId, line: Option<Line>) -> Frame {
    let body = &analysis.code().functions[function].body;
    let name = body.short_name.as_str();
    let place = line.map_or(name.to_owned(), |Line { file, number }| {
        format!("{name} at {}:{number}", lines.files.values[file].rsplit('/').next().unwrap_or_default())
    });
    let is_in_library = |prefix: &&str| name.trim_start_matches('<').starts_with(prefix);
    let is_allocator = ALLOCATORS.contains(&name) || ALLOCATOR_PREFIXES.iter().any(is_in_library);
    Frame { function: body.name.as_str().into(), place: place.into(), is_allocator }
}
