//! The recording of heap snapshots.

use std::collections::{BTreeMap, HashSet};

use erprof_format::{Experiment, RootKind, Snapshot, SnapshotFile, SnapshotPiece};

use crate::support::{Scratch, User, installed};

#[track_caller]
fn build(scratch: Scratch, file: &str, flags: &str) -> Scratch {
    scratch.copy("include/collectorAPI.h");
    scratch.copy(&format!("tests/e2e/snapshots/programs/{file}"));
    scratch.ok(&format!("sed -n 's|^// build: ||p' {file} | FLAGS='{flags}' sh -e"));
    scratch
}

pub fn snapshots(scratch: &Scratch) -> Vec<Snapshot> {
    let recording = Experiment::open(&scratch.path("run.er")).unwrap().recordings().unwrap().remove(0);
    let read = |file: SnapshotFile| {
        let mut snapshot = Snapshot::default();
        let add = |piece| match piece {
            SnapshotPiece::Heading(heading) => snapshot.heading = heading,
            SnapshotPiece::Types(types) => snapshot.types.extend(types),
            SnapshotPiece::Blocks(blocks) => snapshot.blocks.extend(blocks),
            SnapshotPiece::Origins(origins) => snapshot.origins.extend(origins),
            SnapshotPiece::Roots(roots) => snapshot.roots.extend(roots),
            _ => {}
        };
        file.scan(&recording, add).unwrap();
        snapshot
    };
    recording.snapshots().map(read).collect()
}

/// The kinds and names of the roots that point to a block of this size.
fn roots_of(snapshot: &Snapshot, size: u64) -> Vec<(RootKind, &str)> {
    let roots = snapshot.roots.iter().filter(|root| snapshot.blocks[root.block as usize].size == size);
    roots
        .map(|root| &snapshot.origins[root.origin as usize])
        .map(|origin| (origin.kind, &*origin.name))
        .collect()
}

#[test]
fn each_kind_of_root_keeps_its_blocks_and_nothing_else_does() {
    let scratch = build(Scratch::new(), "leaks.c", "-O2");
    let run = scratch.ok("collect app -O run.er --snapshot exit ./leaks");
    assert!(run.stdout == "ok\n" && run.stderr.lines().count() == 5, "{run:?}");
    assert!(
        run.stderr.contains("heap snapshots: 1;") && run.stderr.contains("next: display heap"),
        "{run:?}"
    );
    let [lost, reachable] =
        ["heaplostbytes", "heapreachablebytes"].map(|name| scratch.folded("run.er", name));
    for (function, bytes) in [
        ("keep_list", 2400),
        ("keep_cycle", 240),
        ("keep_by_middle", 1000),
        ("keep_in_thread_local", 77),
        ("keep_in_mapping", 300_000),
        ("keep_reused_memory", 200),
        ("keep_on_thread_stack", 555 + 56),
        ("keep_read_only", 4096 + 13),
        ("keep_in_wiped_page", 14),
        ("keep_in_slack", 9 + 15),
        ("lose_list", 1200),
        ("lose_cycle", 168),
        ("lose_by_end", 64),
        ("lose_in_freed_block", 123),
        ("lose_in_ended_thread", 444 + 45),
        ("lose_last_block", 100_008),
    ] {
        let expected = if function.starts_with("lose") { [bytes, 0] } else { [0, bytes] };
        assert_eq!([&lost, &reachable].map(|metric| metric.under(&[function])), expected, "{function}");
    }
    assert_eq!(lost.under(&["lose_under_realloc"]), 17);
    assert_eq!(lost.total() + reachable.total(), scratch.folded("run.er", "heapleakbytes").total());

    let [snapshot] = &snapshots(&scratch)[..] else { panic!() };
    assert_eq!(roots_of(snapshot, 1000), [(RootKind::Global, "middle")]);
    assert_eq!(roots_of(snapshot, 300_000), [(RootKind::Mapping, "anonymous")]);
    assert_eq!(roots_of(snapshot, 77)[0].0, RootKind::ThreadLocal);
    assert!(
        roots_of(snapshot, 555)
            .iter()
            .any(|(kind, name)| *kind == RootKind::Stack && name.ends_with("(leaks)"))
    );
    assert!(snapshot.blocks.iter().all(|block| block.size != 11), "destructors run first");

    let leaks = scratch.ok("display text -limit 1 -leaks run.er").stdout;
    assert!(leaks.contains(&format!("Total Bytes Lost = {}", lost.total())), "{leaks}");
    assert!(
        leaks.contains("Leak #1, Instances = 1, Bytes Leaked = 100008, Bytes Lost = 100008\n"),
        "{leaks}"
    );
}

#[test]
fn memory_from_sbrk_holds_roots() {
    let scratch = build(Scratch::new(), "leaks.c", "-O2");
    scratch.ok("collect app -O run.er --snapshot exit ./leaks sbrk");
    assert_eq!(roots_of(&snapshots(&scratch)[0], 18), [(RootKind::Mapping, "[heap]")]);
}

#[test]
fn waits_that_are_longer_than_the_period_still_end() {
    let scratch = build(Scratch::new(), "timeouts.c", "");
    assert_eq!(scratch.ok("timeout 60 collect app -O run.er --snapshot 0.02 ./timeouts").stdout, "ok\n");
    let all = snapshots(&scratch);
    let is_held = |snapshot: &&Snapshot| !roots_of(snapshot, 4321).is_empty();
    assert!(all.iter().filter(is_held).count() >= 3, "{}", all.len());
}

#[test]
fn lost_and_reachable_bytes_equal_valgrinds() {
    if !installed(&["valgrind"]) {
        return;
    }
    for flags in ["-O0", "-O2"] {
        let scratch = build(Scratch::new(), "leaks.c", flags);
        for way_out in ["return", "exit", "_exit"] {
            let report = scratch.ok(&format!("valgrind --run-libc-freeres=no ./leaks {way_out}")).stderr;
            let bytes = |kind: &str| {
                let figure = report.split_once(&format!("{kind}: ")).unwrap().1.split(' ').next().unwrap();
                figure.replace(',', "").parse::<u64>().unwrap()
            };
            let theirs = [["definitely lost", "indirectly lost"], ["possibly lost", "still reachable"]];
            scratch.ok(&format!("collect app -O run.er --snapshot exit ./leaks {way_out}"));
            let ours =
                ["heaplostbytes", "heapreachablebytes"].map(|name| scratch.folded("run.er", name).total());
            // Valgrind counts the variable of a thread that has ended as a root. And each thread's table
            // of local storage has 16 bytes for our library.
            let expected = theirs.map(|kinds| kinds.map(bytes).iter().sum::<u64>());
            assert_eq!(ours, [expected[0] + 45, expected[1] - 45 + 2 * 16], "{flags} {way_out}\n{report}");
        }
    }
}

#[test]
fn objects_have_their_dynamic_types_and_keep_their_identity() {
    for flags in ["", "-s", "-fno-rtti", "-no-pie"] {
        let scratch = build(Scratch::new(), "types.cpp", flags);
        scratch.ok("collect app -O run.er --snapshot api ./types");
        let [before, after] = &snapshots(&scratch)[..] else { panic!() };
        assert_eq!([&before.heading.label, &after.heading.label], ["before", "api"]);
        let mut counts = BTreeMap::new();
        for index in after.blocks.iter().filter_map(|block| block.dynamic_type) {
            *counts.entry(&*after.types[index as usize]).or_insert(0) += 1;
        }
        let expected = [
            ("(anonymous namespace)::Hidden", 1),
            ("Plain", 1),
            ("Shape[]", 1),
            ("plane::Circle", 30),
            ("plane::Polygon<4>", 20),
        ];
        assert_eq!(counts, expected.into(), "{flags}");
        let [old, new] = [before, after]
            .map(|snapshot| snapshot.blocks.iter().map(|block| block.serial).collect::<HashSet<_>>());
        assert_eq!([old.difference(&new).count(), new.difference(&old).count()], [10, 10]);
    }
}

#[test]
fn a_busy_program_is_unharmed_by_periodic_and_signalled_snapshots() {
    for user in [User::Ordinary, User::WithoutPerf] {
        let scratch = build(Scratch::of(user).unwrap(), "busy.c", "");
        let run = scratch.ok("collect app -O run.er -p hi --snapshot USR1,0.02 ./busy &
             await() { until [ -s $1 ]; do kill -0 $! || exit; sleep 0.02; done; }
             await pid; kill -USR1 $(cat pid); await run.er/main.30.snapshot; touch stop; wait $!");
        assert_eq!(run.stdout, "ok\n");
        assert!(!run.stderr.contains("missing"), "{run:?}");
        let all = snapshots(&scratch);
        assert_eq!(all.iter().filter(|snapshot| snapshot.heading.label == "SIGUSR1").count(), 1);
        for snapshot in &all[15..30] {
            let count = snapshot.blocks.iter().filter(|block| block.size == 1234).count();
            assert!((999..=1000).contains(&count) && roots_of(snapshot, 1234).len() >= 999, "{count}");
        }
    }
}

#[test]
fn what_an_inherited_block_points_to_is_not_lost() {
    let scratch = build(Scratch::new(), "forks.c", "");
    let run = scratch.ok("collect app -O run.er --snapshot exit ./forks");
    assert!(run.stderr.contains("inherited over a fork"), "{run:?}");
    assert_eq!(scratch.folded("run.er", "heapreachablebytes").under(&["keep_in_child"]), 321);
    assert_eq!(snapshots(&scratch).len(), 2, "a vfork child has no heap of its own");
}

#[test]
fn the_wait_for_a_snapshot_is_not_the_programs() {
    let scratch = Scratch::new();
    scratch.ok(
        "collect app -O run.er -p hi --wall --snapshot exit perl -e '@kept = (1..300000); $_ .= 1 for @kept'",
    );
    let (wait, pause) = (scratch.folded("run.er", "wait"), snapshots(&scratch)[0].heading.pause);
    assert!(wait.under(&["<Waiting for the collector>"]) > pause / 2, "{pause}: {wait:?}");
}

#[test]
fn leaks_says_when_there_was_no_snapshot_at_exit() {
    let scratch = Scratch::new();
    let run = scratch.run("collect app -O run.er --snapshot exit bash -c 'kill -9 $$'");
    assert!(run.status == 137 && run.stderr.contains("no heap snapshot was taken"), "{run:?}");
    let leaks = scratch.ok("display text -leaks run.er").stdout;
    assert!(leaks.contains("had no snapshot at exit") && !leaks.contains("Bytes Lost"), "{leaks}");
}

#[test]
fn bad_occasions_are_refused_before_the_program_runs() {
    let scratch = Scratch::new();
    for (options, message) in [
        ("--snapshot often", "use exit, api, a signal's name"),
        ("--snapshot 0", "use exit, api, a signal's name"),
        ("--snapshot 1,2", "one period"),
        ("--snapshot exit,SEGV", "reports faults"),
        ("--snapshot exit -H sample", "needs every block"),
        ("--snapshot USR1 -l USR1", "different signals"),
    ] {
        let run = scratch.run(&format!("collect app {options} touch ran"));
        assert!(run.status != 0 && run.stderr.contains(message) && !scratch.path("ran").exists(), "{run:?}");
    }
}
