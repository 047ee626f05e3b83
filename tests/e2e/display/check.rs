//! `display check`, on runs whose noise is known.

use erprof_format::{End, EventKind, Outcome, Unit};

use super::synthetic::*;
use crate::support::Scratch;

const THIRDS: [&[At]; 3] = [&[MAIN_CALLS_SPIN, SPIN], &[MAIN_CALLS_REC, REC], &[APPLY, OV_INT]];

/// Three functions that run one after the other, for these milliseconds.
fn phases(scratch: &Scratch, name: &str, milliseconds: [u64; 3]) {
    let mut recorder = Recorder::new(scratch, name, SHOP);
    THIRDS.iter().zip(milliseconds).for_each(|(stack, milliseconds)| recorder.run(0, stack, milliseconds));
    recorder.finish();
}

/// Three functions that take turns so fast that each sample hits one by lot.
fn flicker(scratch: &Scratch, name: &str, samples: [u64; 3], random: &mut Random) {
    let mut recorder = Recorder::new(scratch, name, SHOP);
    let total = samples.iter().sum();
    for _ in 0..total {
        let lot = random.below(total);
        recorder.run(
            0,
            THIRDS[usize::from(lot >= samples[0]) + usize::from(lot >= samples[0] + samples[1])],
            10,
        );
    }
    recorder.finish();
}

fn group(scratch: &Scratch, name: &str, runs: &[u64]) {
    let mut text = "#analyzer experiment group\n".to_owned();
    for (index, &milliseconds) in runs.iter().enumerate() {
        phases(scratch, &format!("{name}{index}.er"), [milliseconds; 3]);
        text += &format!("{name}{index}.er\n");
    }
    scratch.write(&format!("{name}.erg"), text);
}

#[test]
fn sampling_by_lot_raises_few_alarms_and_hides_few_slowdowns() {
    let (scratch, mut random) = (folder(), Random(7));
    let (mut alarms, mut catches) = (0, 0);
    for round in 0..50 {
        for (name, first) in [("base", 1000), ("same", 1000), ("slow", 1250)] {
            flicker(&scratch, &format!("{name}{round}.er"), [first, 1000, 1000], &mut random);
        }
        let check = |other| {
            scratch.run(&format!("display check --max-increase 10% base{round}.er {other}{round}.er"))
        };
        alarms += check("same").status;
        let slow = check("slow");
        catches += i32::from(slow.status == 1 && slow.stdout.contains("Responsible: spin "));
    }
    assert!(alarms <= 1 && catches >= 45, "{alarms} false alarms, {catches} catches");
}

#[test]
fn the_same_counts_convince_in_phases_but_not_by_lot() {
    let scratch = folder();
    phases(&scratch, "base.er", [670, 670, 670]);
    phases(&scratch, "slow.er", [830, 670, 670]);
    assert_eq!(scratch.run("display check --max-increase 10% base.er slow.er").status, 1);
    flicker(&scratch, "lot.er", [67, 67, 67], &mut Random(1));
    flicker(&scratch, "slow-lot.er", [83, 67, 67], &mut Random(2));
    let report = scratch.ok("display check --max-increase 10% lot.er slow-lot.er").stdout;
    assert!(report.contains("too few samples to tell"), "{report}");
}

#[test]
fn repeated_runs_show_how_much_runs_vary() {
    let scratch = folder();
    group(&scratch, "steady", &[1000, 1010, 990, 1000]);
    group(&scratch, "steady-slow", &[1150, 1160, 1140, 1150]);
    group(&scratch, "wild", &[700, 1300, 800, 1200]);
    group(&scratch, "wild-slow", &[850, 1450, 950, 1350]);
    assert_eq!(scratch.run("display check --max-increase 10% steady.erg steady-slow.erg").status, 1);
    let report = scratch.ok("display check --max-increase 10% wild.erg wild-slow.erg").stdout;
    assert!(report.contains("within noise"), "{report}");
    scratch.ok("display check --max-increase 10% steady0.er steady.erg");
}

#[test]
fn a_renamed_function_is_no_regression() {
    let scratch = folder();
    for (name, leaf) in [("base.er", OV_INT), ("new.er", OV_DOUBLE)] {
        let mut recorder = Recorder::new(&scratch, name, SHOP);
        recorder.run(0, &[APPLY, leaf], 2000);
        recorder.finish();
    }
    scratch.ok("display check --max-increase 10% base.er new.er");
    assert_eq!(scratch.run("display check --max-increase 10% --function double base.er new.er").status, 1);
}

#[test]
fn an_exact_metric_is_held_to_an_absolute_limit() {
    let scratch = folder();
    for (name, milliseconds) in [("base.er", 100), ("new.er", 103)] {
        let mut recorder = Recorder::new(&scratch, name, SHOP);
        let wait = recorder.writer.stream(EventKind::Wait);
        recorder.event(wait, 0, THIRDS[0], [milliseconds * MILLISECOND, 0, 0, 0]);
        recorder.finish();
    }
    let status = |limit| {
        scratch.run(&format!("display check -m wait --noise 0 --max-increase {limit} base.er new.er")).status
    };
    assert_eq!(["0", "2.9ms", "3ms", "0.01s"].map(status), [1, 1, 0, 0]);
}

#[test]
fn a_run_that_failed_or_lacks_the_metric_never_passes() {
    let scratch = folder();
    let mut base = Recorder::new(&scratch, "base.er", SHOP);
    base.writer.stream(EventKind::Counter { name: "cycles".into(), unit: Unit::Count });
    base.finish();
    phases(&scratch, "plain.er", [10; 3]);
    Recorder::new(&scratch, "crash.er", SHOP)
        .writer
        .finish(End { time: 1, outcome: Outcome::Killed(11) })
        .unwrap();
    Recorder::new(&scratch, "cut.er", SHOP).writer.flush().unwrap();
    for (arguments, cause) in [
        ("-m cycles base.er plain.er", "did not record"),
        ("base.er crash.er", "signal 11"),
        ("base.er cut.er", "not a whole run"),
    ] {
        let run = scratch.run(&format!("display check --max-increase 10% {arguments}"));
        assert!(run.status == 2 && run.stderr.contains(cause) && run.stdout.is_empty(), "{run:?}");
    }
}
