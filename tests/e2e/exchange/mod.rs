//! Exports of real recordings, and the recordings of gprofng and perf.

mod exports;
mod gprofng;
mod perf;

use crate::support::Scratch;

/// Checks that an input is refused in one line that holds `cause`.
#[track_caller]
fn assert_refused(scratch: &Scratch, input: &str, cause: &str) {
    let run = scratch.run(&format!("display text -functions {input}"));
    assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.lines().count() == 1, "{run:?}");
    assert!(run.stderr.contains(cause), "no `{cause}` in {}", run.stderr);
}
