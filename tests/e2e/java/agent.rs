//! Waits and allocations in Java code.

use super::{assert_within, numbers, rows, with_shapes};

#[test]
fn waits_for_monitors_and_locks_count_once_in_the_scope_that_is_asked_for() {
    let Some(scratch) = with_shapes() else { return };
    for scope in ["j", "nj", "n"] {
        let truth = numbers(
            &scratch.ok(&format!("collect app -a off -O a.er -s on,{scope} java Shapes contend")).stdout,
        );
        let (waits, locks) = (scratch.folded("a.er", "sync"), rows(&scratch, "-locks a.er"));
        let has = |name: &str| locks.iter().any(|row| row[2].ends_with(name));
        let expected = [scope != "n", scope != "n", scope != "j"];
        assert_eq!(
            ["Shapes$Ledger (monitor)", "ReentrantLock$NonfairSync (park)", "(condition)"].map(has),
            expected
        );
        if scope != "n" {
            for (lock, waiter) in
                [("Ledger (monitor)", "Shapes.enter"), ("NonfairSync (park)", "Shapes.acquire")]
            {
                assert!(
                    locks.iter().any(|row| row[2].ends_with(lock) && row[3].starts_with(waiter)),
                    "{locks:?}"
                );
            }
            assert_within(
                waits.under(&["java.lang.Thread.run", "Shapes.enter"]) as f64,
                truth[0],
                0.2 * truth[0],
            );
            let parked = waits.under(&["Shapes.acquire", "java.util.concurrent.locks.ReentrantLock.lock"]);
            assert_within(parked as f64, truth[1], 0.2 * truth[1]);
            let threads = rows(&scratch, "-metrics e.sync -threads a.er");
            let waiter = threads.iter().find(|row| row[1].contains("(Thread-1,")).unwrap();
            assert_within(waiter[0].parse::<f64>().unwrap() * 1e9, truth[1], 0.2 * truth[1]);
        }
    }
}

#[test]
fn java_objects_are_estimated_by_stack_and_class_apart_from_native_blocks() {
    let Some(scratch) = with_shapes() else { return };
    scratch.ok("collect app -a off -o a.er -H sample=32K java Shapes allocate");
    let (counts, bytes) = (scratch.folded("a.er", "javaalloccnt"), scratch.folded("a.er", "javaallocbytes"));
    assert_within(counts.under(&["Shapes.main", "Shapes.parcels", "new Shapes$Parcel"]) as f64, 3e6, 3e5);
    assert_within(bytes.under(&["Shapes.main", "Shapes.arrays", "new long[]"]) as f64, 4016e5, 4016e4);
    let classes: Vec<_> =
        rows(&scratch, "-limit 3 -javaclasses a.er").into_iter().map(|row| row[2].clone()).collect();
    assert_eq!(classes, ["<Total>", "long[]", "Shapes$Parcel"]);
    assert!(
        scratch
            .ok("display text -limit 1 -javaallocs a.er")
            .stdout
            .contains("\n  new long[]\n  Shapes.arrays(), line ")
    );
    let native = scratch.folded("a.er", "heapallocbytes");
    assert!(native.total() > 0 && native.under(&["new long[]"]) == 0);
    assert!(!scratch.ok("display text -objects a.er").stdout.contains("[jit]"), "the JVM named its stubs");
}

#[test]
fn a_program_without_a_jvm_has_no_java_metrics() {
    let scratch = crate::support::Scratch::new();
    let run = scratch.run("collect app -o a.er -H on -s on ls; display text -metric_list -javaclasses a.er");
    assert!(!run.stdout.contains("java") && run.stderr.contains("no Java allocation tracing"), "{run:?}");
}
