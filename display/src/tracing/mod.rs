//! The metrics, filter properties and views of heap, I/O and lock tracing.

mod curve;
mod meaning;
mod stacks;
mod statistics;
mod subjects;

use anyhow::{Result, ensure};
use erprof_format::{EventKind, Recording, State};

pub use meaning::meaning;
pub use stacks::java_allocations;
pub use subjects::java_classes;

use crate::analysis::Analysis;
use crate::load::Dataset;
use crate::lookup::Pattern;
use crate::settings::Settings;
use crate::text::Command;

/// The commands that show traced events.
pub const COMMANDS: &[Command] = &[
    Command::view("allocs", "Stacks by bytes allocated", stacks::allocations),
    Command::view("leaks", "Stacks by bytes never freed", stacks::leaks),
    Command::view("heap", "Stacks with every heap metric", stacks::heap),
    Command::view("heapstat", "The heap's peak, and the sizes of allocations and leaks", statistics::heap),
    Command::view("heapsize", "Heap size and resident memory over time", curve::view).spelled_in_full(),
    Command::view("ioactivity", "I/O by file name", subjects::files),
    Command::view("iodetail", "I/O by descriptor", subjects::descriptors),
    Command::view("iocallstack", "I/O by stack", stacks::io),
    Command::view("iostat", "The sizes and times of I/O calls", statistics::io),
    Command::view("locks", "Waits by lock", subjects::locks).spelled_in_full(),
];

/// One kind of tracing.
struct Family {
    what: &'static str,
    option: &'static str,
    metrics: &'static [&'static str],
}

const HEAP: Family = Family {
    what: "heap",
    option: "-H on",
    metrics: &[
        "heapallocbytes",
        "heapalloccnt",
        "heapleakbytes",
        "heapleakcnt",
        "heappeakbytes",
        "heaptempcnt",
    ],
};
const IO: Family = Family {
    what: "I/O",
    option: "-i on",
    metrics: &[
        "ioreadtime",
        "ioreadbytes",
        "ioreadcnt",
        "iowritetime",
        "iowritebytes",
        "iowritecnt",
        "ioothertime",
        "ioothercnt",
        "ioerrortime",
        "ioerrorcnt",
    ],
};
const JAVA: Family =
    Family { what: "Java allocation", option: "-H on", metrics: &["javaallocbytes", "javaalloccnt"] };
const JAVA_NOTE: &str = "Estimated from sampled objects";
const SYNC: Family = Family { what: "lock", option: "-s on", metrics: &["sync", "syncn"] };

impl Family {
    /// The positions of its metrics, which must have been recorded. Warns of what is amiss with them.
    fn recorded(&self, analysis: &Analysis) -> Result<Vec<usize>> {
        let metrics: Vec<_> =
            self.metrics.iter().filter_map(|name| analysis.dataset.schema.position(name)).collect();
        ensure!(
            metrics.len() == self.metrics.len(),
            "no {} tracing was recorded; use `collect app {}`",
            self.what,
            self.option
        );
        analysis.dataset.warn_of(&metrics);
        Ok(metrics)
    }

    /// The same, for a view that has no room for a second side.
    fn summed(&self, analysis: &Analysis, settings: &Settings) -> Result<Vec<usize>> {
        ensure!(
            !settings.is_comparing(&analysis.dataset.schema),
            "the {} stacks and statistics cannot be compared; use `functions` or `lines`",
            self.what
        );
        self.recorded(analysis)
    }
}

/// A line for the title of a heap view, if its figures come from samples.
fn estimate_note(dataset: &Dataset) -> Option<String> {
    let mut kinds = dataset.parts.iter().flat_map(|part| &part.recording.streams);
    kinds
        .any(|kind| matches!(kind, EventKind::Heap { sampled: true, .. }))
        .then(|| "Estimated from sampled blocks".into())
}

/// The numbers that `FUNCTION("pattern")` stands for in a filter, if there is such a function.
pub fn filter_set(function: &str, pattern: &str, dataset: &Dataset) -> Option<Result<Vec<u64>>> {
    let matching = |pattern: Pattern| {
        let is_wanted = |name: &str| {
            [name, name.rsplit('/').next().unwrap_or(name)].iter().any(|name| pattern.matches_text(name))
        };
        let descriptors = dataset
            .parts
            .iter()
            .flat_map(|part| (0..).zip(&part.recording.descriptors).map(move |found| (part, found)));
        let wanted = descriptors.filter(|(_, (_, descriptor))| is_wanted(&descriptor.name));
        wanted.map(|(part, (index, _))| meaning::virtual_descriptor(part, index)).collect()
    };
    function.eq_ignore_ascii_case("FILEIOVFD").then(|| Pattern::whole(pattern).map(matching))
}

/// What reports must say about a recording's tracing.
pub fn warnings(recording: &Recording) -> Vec<String> {
    let is_open =
        recording.streams.contains(&EventKind::HeapSize) && !matches!(recording.state, State::Finished(_));
    Vec::from_iter(
        is_open.then(|| "leaks and bytes at the peak are known only for processes that had ended".into()),
    )
}
