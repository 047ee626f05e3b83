//! Experiments that are unfinished, damaged or extreme.

use std::fs;

use erprof_format::{Event, Frame, Identity, LoadObject};

use super::synthetic::*;

#[test]
fn a_live_and_then_interrupted_recording_shows_what_was_flushed() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "x.er", SHOP);
    recorder.run(0, &[MAIN_CALLS_SPIN, SPIN], 120);
    recorder.writer.flush().unwrap();
    let report = |state: &str| {
        let run = scratch.ok("display text -functions -threads x.er");
        assert_eq!(run.stdout.matches("0.120 100.00   <Total>").count(), 2, "{run:?}");
        run.stderr.matches(state).count()
    };
    assert_eq!(report("still being recorded"), 1);
    drop(recorder);
    // A test that forks meanwhile holds the log's lock until it execs.
    scratch.ok("flock x.er/main.log true");
    assert_eq!(report("was interrupted"), 1);
}

#[test]
fn cut_events_leave_the_totals_and_refuse_a_filter() {
    let scratch = pair();
    scratch.ok("head -c -5 a.er/main.events > cut && mv -f cut a.er/main.events");
    let whole = scratch.ok("display text -functions a.er");
    assert!(
        whole.stdout.contains("2.000 100.00   <Total>") && whole.stderr.contains("cut short"),
        "{whole:?}"
    );
    let filtered = scratch.run("display text -filters THRID==1 -functions a.er");
    assert!(
        filtered.status == 2 && filtered.stdout.is_empty() && filtered.stderr.contains("damaged"),
        "{filtered:?}"
    );
}

#[test]
fn a_binary_names_addresses_only_while_it_is_the_recorded_build() {
    let scratch = folder();
    scratch.ok("gcc -static -nostdlib -Wl,-e,main,--section-start=.text=0x401000,--build-id=none -DSPIN=spin shop.S -o bare");
    let stamp = Identity::of(None, &fs::metadata(scratch.path("bare")).unwrap());
    let mut recorder = Recorder::new(&scratch, "x.er", SHOP);
    for (name, identity) in
        [("bare", stamp), ("shop-v2", Identity::BuildId(vec![1; 20])), ("shop", Identity::Unreadable)]
    {
        let object =
            recorder.writer.object(LoadObject { path: scratch.path(name).display().to_string(), identity });
        let stack = recorder.writer.stack([Frame::Code { object, address: 0x40_1041 }]);
        recorder.writer.event(recorder.cpu, Event { stack, values: [1, 0, 0, 0], ..Event::default() });
    }
    recorder.finish();
    let before = scratch.ok("display export -f folded x.er");
    assert_eq!(before.stdout, "<shop-v2> 1\n<shop> 1\nrec 1\n");
    assert!(
        before.stderr.contains("has changed") && before.stderr.contains("could not be read"),
        "{before:?}"
    );
    assert_eq!(
        scratch.ok("touch -d 2001-01-01 bare; display export -f folded x.er").stdout,
        "<bare> 1\n<shop-v2> 1\n<shop> 1\n"
    );
}

#[test]
fn a_source_that_is_newer_than_its_binary_is_noticed() {
    let scratch = pair();
    let warnings = || scratch.ok("display text -addpath text -source rec a.er").stderr;
    assert_eq!(warnings(), "");
    scratch.ok("touch text/shop.c");
    assert!(warnings().contains("text/shop.c is newer than shop"));
}

#[test]
fn every_view_takes_a_stack_of_100_000_frames() {
    const DEPTH: usize = 100_000;
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "deep.er", SHOP);
    recorder.run(0, &vec![REC_CALLS_REC; DEPTH], 30);
    recorder.finish();
    assert_eq!(scratch.folded("deep.er", "totalcpu").0[0].0.len(), DEPTH);
    let views =
        "-functions -callers-callees -csingle rec -cappend rec -lines -pcs -disasm rec -calltree -inverted";
    for mode in ["text", "csv", "json", "html"] {
        let filter = "-filters 'FNAME(\"rec\") IN USTACK'";
        let bytes = scratch
            .ok(&format!("set -o pipefail; display text -printmode {mode} {filter} {views} deep.er | wc -c"));
        assert!(
            (2 * DEPTH..600 * DEPTH).contains(&bytes.stdout.trim().parse().unwrap()),
            "{mode}: {bytes:?}"
        );
    }
    for report in [
        "text -calltree",
        "text -printmode csv -calltree",
        "text -printmode json -calltree",
        "export -f folded",
    ] {
        let closed = scratch.ok(&format!("set -o pipefail; display {report} deep.er | head -c 10"));
        assert_eq!((closed.stdout.len(), closed.stderr.as_str()), (10, ""));
    }
}

#[test]
fn values_that_overflow_are_refused() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "x.er", SHOP);
    [SPIN, REC].into_iter().for_each(|at| recorder.event(recorder.cpu, 0, &[at], [u64::MAX - 1, 0, 0, 0]));
    recorder.finish();
    for view in ["functions", "threads"] {
        let run = scratch.run(&format!("display text -{view} x.er"));
        assert!(run.status == 2 && run.stderr.contains("too large"), "{run:?}");
    }
}
