//! Transcripts of every view, on synthetic experiments.
//!
//! A transcript in `golden/` holds commands, each after `$ `, and all that they print.
//! `UPDATE_GOLDEN=1` rewrites the transcripts with what the commands print now.

use std::fs;

use erprof_format::{EventKind, Unit, WaitReason};

use super::synthetic::*;
use crate::support::{Scratch, project};

#[track_caller]
fn replay(name: &str, scratch: &Scratch) {
    let path = project(&format!("tests/e2e/display/golden/{name}.txt"));
    let expected = fs::read_to_string(&path).unwrap();
    let mut actual = String::new();
    for command in expected.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let run = scratch.run(&format!("export TZ=UTC RUST_BACKTRACE=0; exec 2>&1; {command}"));
        let status = if run.status == 0 { String::new() } else { format!("[status {}]\n", run.status) };
        actual += &format!("$ {command}\n{}{status}", run.stdout);
    }
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        return fs::write(&path, actual).unwrap();
    }
    scratch.write("expected", &expected);
    scratch.write("actual", &actual);
    assert!(actual == expected, "{name}:\n{}", scratch.run("diff -u expected actual").stdout);
}

macro_rules! transcripts {
    ($($name:ident on $folder:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            replay(stringify!($name), &$folder());
        }
    )*};
}

transcripts! {
    lists on pair,
    calls on pair,
    listings on pair,
    index_views on pair,
    experiments on pair,
    objects on pair,
    filters on pair,
    comparison on pair,
    check on pair,
    scripts on pair,
    bad_input on pair,
    binary_alone on pair,
    print_modes on with_harmful_names,
    metrics on with_counters,
    ranks on with_ranks,
}

fn with_harmful_names() -> Scratch {
    let scratch = pair();
    let mut recorder = Recorder::new(&scratch, "names.er", SHOP);
    recorder.run(0, &[FORMULA_NAME, ESCAPE_NAME], 10);
    recorder.finish();
    scratch
}

/// `all.er` has waiting time and four counters.
fn with_counters() -> Scratch {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "all.er", SHOP);
    let wait = recorder.writer.stream(EventKind::Wait);
    recorder.run(0, &[MAIN_CALLS_SPIN, SPIN], 300);
    recorder.run(0, &[MAIN_CALLS_REC, REC], 100);
    recorder.event(wait, 0, &[MAIN_CALLS_REC, REC], [500 * MILLISECOND, WaitReason::Blocked as u64, 0, 0]);
    recorder.event(wait, 0, &[MAIN_CALLS_SPIN, SPIN], [MILLISECOND / 5, WaitReason::RunQueue as u64, 0, 0]);
    for (name, spin, rec) in
        [("cycles", 900, 400), ("insts", 2700, 200), ("ex.ret/ops", 5, 0), ("page-faults", 0, 7)]
    {
        let stream = recorder.writer.stream(EventKind::Counter { name: name.into(), unit: Unit::Count });
        recorder.event(stream, 0, &[MAIN_CALLS_SPIN, SPIN], [spin, 0, 0, 0]);
        recorder.event(stream, 0, &[MAIN_CALLS_REC, REC], [rec, 0, 0, 0]);
    }
    recorder.finish();
    scratch
}

/// `job.er` has three ranks, which share a notice.
fn with_ranks() -> Scratch {
    let scratch = folder();
    for rank in 0..3 {
        let mut recorder = Recorder::rank(&scratch, "job.er", SHOP, Some(rank));
        recorder.writer.notice("12 samples were lost");
        recorder.run(0, &[MAIN_CALLS_SPIN, SPIN], 100 * u64::from(rank + 1));
        recorder.finish();
    }
    scratch
}
