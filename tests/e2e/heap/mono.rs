//! Logs of a real Mono, against `mprof-report` and against the known shape of a program.

use std::fs;

use super::{Census, census, columns, refusal, rows};
use crate::support::{Scratch, User, installed, is_root, skip};

/// A folder with `a.mlpd`, the log of a program under these further options of the profiler.
pub fn record(program: &str, options: &str) -> Option<Scratch> {
    installed(&["mono", "mcs", "mprof-report", "unshare"]).then_some(())?;
    let scratch = Scratch::of(if is_root() { User::Root } else { User::Ordinary })?;
    // The profiler listens on every interface, so it runs only where there is none.
    let Some(isolate) =
        ["unshare -n", "unshare -rn"].into_iter().find(|way| scratch.run(&format!("{way} true")).status == 0)
    else {
        skip("cannot make a network namespace");
        return None;
    };
    scratch.build(&format!("tests/e2e/heap/programs/{program}.cs"));
    scratch.ok(&format!("{isolate} mono --profile=log:{options},output=a.mlpd {program}.exe"));
    if !scratch.path("a.mlpd").exists() {
        skip("Mono's log profiler is not installed");
        return None;
    }
    Some(scratch)
}

/// Each snapshot, as `mprof-report` counts it.
fn peer(scratch: &Scratch) -> Vec<Census> {
    let report = scratch.ok("mprof-report --verbose --reports=heapshot a.mlpd").stdout;
    let snapshot = |text: &str| {
        let mut census = Census::new();
        for line in text.lines().skip(2) {
            let [bytes, count, _average, name @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let name = name.join(" ");
            let sum = census.entry(name.split(" (bytes: ").next().unwrap().to_owned()).or_default();
            *sum = (sum.0 + count.parse::<u64>().unwrap(), sum.1 + bytes.parse::<u64>().unwrap());
        }
        census
    };
    report.split("\tHeap shot ").skip(1).map(snapshot).collect()
}

fn assert_agreement(program: &str, options: &str) {
    const UNRESOLVED: &str = "unresolved class (nil)";
    let Some(scratch) = record(program, options) else { return };
    let expected = peer(&scratch);
    assert!(expected.len() >= 3);
    assert_eq!(rows(&scratch, "-snapshots a.mlpd").len(), expected.len());
    assert_eq!(scratch.ok("display heap -classes a.mlpd").stderr, "");
    for (number, mut expected) in (1..).zip(expected) {
        // The first is counted in the pass over the log, the second from the snapshot's graph.
        let mut ours = census(&scratch, &format!("-snapshot {number} -classes a.mlpd"));
        assert_eq!(
            ours,
            census(&scratch, &format!("-snapshot {number} -retained_by {number} -classes a.mlpd"))
        );
        assert!(!ours.contains_key("<Unknown class>"));
        // In a log with allocations, the peer fails to name a few classes, and lumps their objects.
        if let Some(mut unresolved) = expected.remove(UNRESOLVED).filter(|_| options.contains("alloc")) {
            for (name, (objects, bytes)) in &mut ours {
                let theirs = *expected.entry(name.clone()).or_default();
                unresolved = (unresolved.0 - (*objects - theirs.0), unresolved.1 - (*bytes - theirs.1));
                (*objects, *bytes) = theirs;
            }
            assert_eq!(unresolved, (0, 0));
        }
        assert_eq!(ours, expected, "snapshot {number}");
    }
}

#[test]
fn classes_equal_mprof_reports() {
    assert_agreement("Shapes", "heapshot");
    assert_agreement("Busy", "heapshot");
}

#[test]
fn classes_equal_mprof_reports_in_a_gzipped_log_with_allocations() {
    assert_agreement("Shapes", "heapshot,alloc,zip");
}

#[test]
fn every_kind_of_event_is_passed_over() {
    assert_agreement(
        "Busy",
        "heapshot,alloc,calls,sample,counter,exception,monitor,gchandle,finalization,jit,gcroot",
    );
    assert_agreement("Busy", "heapshot,alloc,sample,exception,monitor,gchandle");
}

/// The counts of the program's own classes.
fn own_counts(scratch: &Scratch, commands: &str) -> Vec<String> {
    let mut counts = census(scratch, &format!("{commands} -classes a.mlpd"));
    counts.retain(|name, _| !name.contains(['.', '[']));
    counts.iter().map(|(name, (objects, _))| format!("{objects} {name}")).collect()
}

#[test]
fn survivors_of_a_moving_collection_are_in_neither_difference() {
    for options in ["heapshot", "heapshot,alloc"] {
        let Some(scratch) = record("Shapes", options) else { return };
        for later in [2, 3] {
            let compare = format!("-snapshot {later} -compare 1");
            assert_eq!(own_counts(&scratch, &compare), ["500 Fresh"]);
            assert_eq!(own_counts(&scratch, &format!("{compare} -set 1.1")), ["300 Gone"]);
        }
        assert_eq!(own_counts(&scratch, "-intersect 1"), ["1000 Keep", "250 Payload", "20000 Survivor"]);
    }
}

/// This also shows that the survivors of the test above did move.
#[test]
fn a_log_without_moves_is_compared_by_address_and_says_so() {
    let Some(scratch) = record("Shapes", "nodefaults,gc,heapshot") else { return };
    assert!(scratch.ok("display heap -compare 1 a.mlpd").stderr.contains("by address only"));
    assert!(census(&scratch, "-compare 1 -classes a.mlpd")["Survivor"].0 > 1000);
}

#[test]
fn references_roots_and_allocations_have_the_programs_shape() {
    let Some(scratch) = record("Shapes", "heapshot,alloc") else { return };
    assert_eq!(own_counts(&scratch, "-referencing Payload"), ["250 Keep"]);
    assert_eq!(own_counts(&scratch, "-referenced_by Keep"), ["999 Keep", "250 Payload"]);
    assert_eq!(own_counts(&scratch, "-referenced_by 'Survivor[]'"), ["20000 Survivor"]);
    assert_eq!(own_counts(&scratch, "-allocated_by Build"), ["1000 Keep", "250 Payload", "20000 Survivor"]);
    assert_eq!(
        columns(&scratch, "-class Fresh -functions a.mlpd", "objects name")[1..],
        ["500 Shapes:Change ()"]
    );
    assert_eq!(columns(&scratch, "-class Fresh -stacks a.mlpd", "objects"), ["500", "500"]);
    let growth = |set: &str| columns(&scratch, &format!("{set} -growth 1 a.mlpd"), "objects.delta name");
    assert!(growth("").contains(&"-300 Gone".into()));
    assert_eq!(growth("-allocated_under Change -class Fresh"), ["500 <Total>", "500 Fresh"]);
    let bytes = census(&scratch, "-classes a.mlpd");
    let list = bytes["Keep"].1 + bytes["Payload"].1;
    assert_eq!(rows(&scratch, "-class Keep -objects a.mlpd")[0]["retained"], list);
    assert_eq!(
        columns(&scratch, "-class Payload -paths a.mlpd", "depth objects name")[1..],
        ["1 250 <static fields of Shapes>", "2 250 Keep", "3 250 Payload"]
    );
}

#[test]
fn a_truncated_log_yields_its_whole_snapshots_and_says_so() {
    let Some(scratch) = record("Shapes", "heapshot") else { return };
    let whole = columns(&scratch, "-snapshots a.mlpd", "objects bytes");
    scratch.ok("gzip -k a.mlpd");
    assert_eq!(columns(&scratch, "-snapshots <(cat a.mlpd)", "objects bytes"), whole);
    scratch.ok("(head -c 9999 a.mlpd | gzip; tail -c +10000 a.mlpd | gzip; head -c 512 /dev/zero) >padded");
    assert_eq!(columns(&scratch, "-snapshots padded", "objects bytes"), whole);
    assert!(!scratch.ok("display heap -classes padded").stderr.contains("truncated"));
    for name in ["a.mlpd", "a.mlpd.gz"] {
        let log = fs::read(scratch.path(name)).unwrap();
        scratch.write("cut", &log[..log.len() * 19 / 20]);
        assert_eq!(columns(&scratch, "-snapshots cut", "objects bytes"), whole[..2]);
        assert_eq!(census(&scratch, "-classes cut"), census(&scratch, "-snapshot 2 -classes a.mlpd"));
        assert!(scratch.ok("display heap -classes cut").stderr.contains("warning: the log is truncated"));
        scratch.write("cut", &log[..log.len() / 100]);
        assert!(refusal(&scratch, "-classes cut").ends_with("no whole heap snapshot: the log is truncated"));
    }
}

#[test]
fn a_log_without_snapshots_or_stacks_says_how_to_record_them() {
    let Some(scratch) = record("Shapes", "gc") else { return };
    assert!(refusal(&scratch, "-classes a.mlpd").contains("--profile=log:heapshot"));
    let Some(scratch) = record("Shapes", "heapshot") else { return };
    assert!(refusal(&scratch, "-functions a.mlpd").contains("--profile=log:heapshot,alloc"));
}

#[test]
fn other_formats_are_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write("old.mlpd", [&b"\x01\x5a\x50\x4d\x01\x01\x0d\x08"[..], &[0; 60]].concat());
    assert!(refusal(&scratch, "-classes old.mlpd").contains("data version 13"));
    scratch.write("logging.mprof", b"\x01\0\x10\0\0\0\0\0\0\0\x81mono\0\x80\x80\x80");
    assert!(refusal(&scratch, "-classes logging.mprof").contains("old \"logging\" profiler"));
}
