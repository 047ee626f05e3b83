//! What reports must say about their recordings.

use std::path::Path;

use erprof_format::{End, Outcome, Pause, Recording, State};

use crate::messages::warn;
use crate::tracing;

const LEAKS: &[&str] = &["heapleak", "heaplost", "heapreachable"];
const TRACED: &[&str] = &["heap", "io", "sync", "javaalloc"];

/// How the warnings begin that bear on only some metrics, and how the names of those metrics begin.
/// Any other bears on every report, as does one that a program could not be traced at all.
const SCOPES: [(&str, &[&str]); 9] = [
    ("heap snapshots lack", LEAKS),
    ("a heap snapshot of a process is missing", LEAKS),
    ("no heap snapshot was taken", LEAKS),
    ("the program asked for a heap snapshot", LEAKS),
    ("the allocator is not glibc's", LEAKS),
    ("leaks and bytes at the peak", &["heap"]),
    ("the getc_unlocked and putc_unlocked calls", &["io"]),
    ("a library was loaded with RTLD_DEEPBIND", TRACED),
    ("some calls were not traced", TRACED),
];

/// Warnings that wait until a metric is shown on which they bear.
#[derive(Default)]
pub struct Caveats(Vec<(String, &'static [&'static str])>);

impl Caveats {
    /// Takes the warnings of a recording, and prints those that cannot wait.
    pub fn add(&mut self, experiment: &Path, recording: &Recording) {
        for warning in warnings(recording) {
            let text = format!("{}: {warning}", experiment.display());
            match SCOPES.iter().find(|(start, _)| warning.starts_with(start)) {
                Some((_, scope)) => self.0.push((text, scope)),
                None => warn(&text),
            }
        }
    }

    /// Prints those that bear on a metric.
    pub fn warn_of(&self, metric: &str) {
        let bears = |scope: &[&str]| scope.iter().any(|start| metric.starts_with(start));
        self.0.iter().filter(|(_, scope)| bears(scope)).for_each(|(text, _)| warn(text));
    }
}

pub fn was_always_paused(recording: &Recording) -> bool {
    matches!(recording.pauses[..], [Pause { start: 0, end: None }])
}

/// Whatever makes a recording less than a whole, true account of a normal run.
pub fn warnings(recording: &Recording) -> Vec<String> {
    let mut warnings = recording.notices.clone();
    warnings.extend(tracing::warnings(recording));
    warnings
        .extend(was_always_paused(recording).then(|| "the recording was paused from start to end".into()));
    match recording.state {
        State::Live => {
            warnings.push("still being recorded; this report covers what is written so far".into())
        }
        State::Interrupted => {
            warnings
                .push("the recording was interrupted; this report covers what was written until then".into());
        }
        State::Finished(End { outcome: Outcome::Killed(signal), .. }) => {
            warnings.push(format!("the target was killed by signal {signal}"));
        }
        State::Finished(_) => {}
    }
    if recording.events_are_cut() {
        warnings.push("its file of events is cut short; the totals are whole, but cannot be filtered".into());
    }
    warnings
}
