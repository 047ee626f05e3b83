//! What every report must say about its recordings.

use erprof_format::{End, Outcome, Pause, Recording, State};

use crate::tracing;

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
