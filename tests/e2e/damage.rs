//! Recordings that end badly, and experiments that are harmed afterwards.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::support::{Run, Scratch, User, skip};

const EVERYTHING: &str = "-p hi --wall -H on -i on -s on --snapshot exit,0.02";

/// The same on every run.
fn random(seed: impl std::hash::Hash, below: usize) -> usize {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(seed) as usize % below
}

fn with_churn(user: User) -> Scratch {
    let scratch = Scratch::of(user).unwrap();
    scratch.build("bench/workloads/alloc_churn.c");
    scratch
}

/// Reports that read the totals, the events, the binaries and the snapshots.
fn reports(scratch: &Scratch) -> [Run; 3] {
    [
        "text -functions -lines -leaks",
        "text -filters TSTAMP\\>0 -functions -threads",
        "heap -snapshots -classes",
    ]
    .map(|commands| scratch.run(&format!("timeout 60 display {commands} run.er")))
}

#[track_caller]
fn assert_orderly(run: &Run) {
    assert!(run.status == 0 || (run.status == 2 && run.stderr.contains("display: ")), "{run:?}");
}

#[test]
fn a_collector_killed_at_any_moment_leaves_the_target_whole() {
    for (round, user) in [User::Ordinary, User::WithoutPerf].into_iter().enumerate() {
        let scratch = with_churn(user);
        let alone = scratch.ok("./alloc_churn 2 300000").stdout;
        for trial in 0..8 {
            let delay = random((round, trial), 300);
            let target = format!("(sleep 0.{delay:03}; kill -KILL $PPID) & ./alloc_churn 2 300000; wait");
            let run =
                scratch.run(&format!("collect app -O run.er {EVERYTHING} sh -c '{target}; echo $?' | cat"));
            assert_eq!(run.stdout, format!("{alone}0\n"), "after {delay} ms: {run:?}");
            for report in reports(&scratch) {
                assert_orderly(&report);
                assert!(report.status != 0 || report.stderr.contains("interrupted"), "{report:?}");
            }
            scratch.ok("rm -rf run.er");
        }
    }
}

#[test]
fn a_target_killed_at_any_moment_leaves_a_whole_experiment() {
    for (round, user) in [User::Ordinary, User::WithoutPerf].into_iter().enumerate() {
        let scratch = with_churn(user);
        for trial in 0..8 {
            let delay = random((round, trial), 300);
            let target = format!("(sleep 0.{delay:03}; kill -KILL $$) & exec ./alloc_churn 2 1000000000");
            let run = scratch
                .run(&format!("timeout 60 collect app -O run.er {EVERYTHING} sh -c '{target}'; exit $?"));
            assert_eq!(run.status, 137, "after {delay} ms: {run:?}");
            let [totals, events, _] = reports(&scratch);
            assert!(
                totals.status == 0 && events.status == 0 && !totals.stderr.contains("interrupted"),
                "{totals:?}"
            );
            // Each of the two threads holds at most 4096 blocks, and one more as it replaces one.
            assert!(scratch.folded("run.er", "heapleakcnt").under(&["allocate"]) <= 2 * 4097);
        }
    }
}

#[test]
fn a_disk_that_fills_at_any_point_never_harms_the_target() {
    let scratch = with_churn(User::Ordinary);
    if scratch.run("unshare -rm true").status != 0 {
        return skip("cannot make a mount namespace");
    }
    let alone = scratch.ok("mkdir disk; ./alloc_churn 2 300000").stdout;
    for kilobytes in [16, 64, 256, 1024, 4096] {
        let record = format!("collect app -o disk/run.er {EVERYTHING} ./alloc_churn 2 300000");
        let script =
            format!("mount -t tmpfs -o size={kilobytes}k none disk && {record} && cp -r disk/run.er .");
        let run = scratch.ok(&format!("rm -rf run.er; unshare -rm sh -c '{script}'"));
        assert!(run.stdout == alone && run.stderr.contains("cannot"), "{kilobytes} KB: {run:?}");
        for report in reports(&scratch) {
            assert_orderly(&report);
            assert!(report.stderr.contains("display: "), "{kilobytes} KB: {report:?}");
        }
    }
}

#[test]
fn no_cut_or_altered_file_changes_a_figure_unnoticed() {
    let scratch = with_churn(User::Ordinary);
    scratch.ok("collect app -O run.er -p hi -H on --snapshot exit ./alloc_churn 1 200; rm alloc_churn");
    let whole = reports(&scratch);
    assert!(whole.iter().all(|run| run.status == 0 && !run.stderr.contains("warning")), "{whole:?}");
    let files = scratch.ok("find run.er -type f ! -path '*/ld-linux*' ! -path '*/libc.so*'").stdout;
    assert!(files.lines().count() >= 6, "{files}");
    for name in files.lines() {
        let (path, bytes) = (scratch.path(name), fs::read(scratch.path(name)).unwrap());
        for trial in 0..8 {
            let (mut damaged, at) = (bytes.clone(), random((name, trial), bytes.len()));
            if trial % 2 == 0 {
                damaged.truncate(at)
            } else {
                damaged[at] ^= 1 << (trial % 7)
            }
            fs::write(&path, damaged).unwrap();
            for (report, whole) in reports(&scratch).iter().zip(&whole) {
                assert_orderly(report);
                assert!(
                    report.stdout == whole.stdout || report.stderr.contains("display: "),
                    "{name} at {at}: {report:?}"
                );
            }
        }
        fs::write(&path, bytes).unwrap();
    }
    assert!(reports(&scratch).iter().zip(&whole).all(|(report, whole)| report.stdout == whole.stdout));
}
