//! `-s`.

use super::Traced;
use crate::support::{Scratch, installed, project};

const WAYS: &str = "mutex timed_mutex clock_mutex standard_mutex reader writer condition old_condition \
                    timed_condition clock_condition semaphore timed_semaphore barrier join futex";

#[test]
fn every_kind_of_wait_is_recorded_and_its_lock_named() {
    let traced = Traced::program("waits.c", "-s on");
    let (counts, times) = (traced.metric("syncn"), traced.metric("sync"));
    for function in WAYS.split_whitespace().map(|way| format!("by_{way}")) {
        assert_eq!(counts.under(&["main", &function]), 1, "{function}");
        // A busy machine may wake either thread late.
        assert!((0.01..0.5).contains(&times.seconds(&[&function])), "{function}: {times:?}");
    }
    assert_eq!(counts.under(&["uncontended"]), 0);
    let locks = traced.rows("-locks");
    for (name, waits) in [
        ("gate (mutex)", "3"),
        ("table + 0x10 (rwlock)", "2"),
        ("changed (condition)", "3"),
        ("old_style (condition)", "1"),
        (" in process 1 (semaphore)", "2"),
        ("word (futex)", "1"),
    ] {
        assert!(locks.iter().any(|row| row[2].ends_with(name) && row[1] == waits), "{name}: {locks:?}");
    }
}

#[test]
fn each_lock_names_the_function_that_waited_longest_for_it() {
    let traced = Traced::program("waits.c", "-s on");
    let times = traced.metric("sync");
    let waiter = |commands: &str, lock: &str| {
        traced.rows(&format!("{commands} -locks")).into_iter().find(|row| row[2] == lock).unwrap().remove(3)
    };
    let at_gate = ["by_mutex", "by_timed_mutex", "by_clock_mutex"];
    assert_eq!(
        waiter("", "gate (mutex)"),
        at_gate.into_iter().max_by_key(|way| times.under(&[way])).unwrap()
    );
    assert_eq!(waiter("", "word (futex)"), "by_futex");
    assert_eq!(waiter("-exclude ^by_", "word (futex)"), "main");
}

#[test]
fn the_threshold_decides_what_is_a_wait() {
    let all = Traced::program("waits.c", "-s all,n");
    assert_eq!(all.under(["syncn"], &["uncontended", "pthread_mutex_lock"]), [1000]);
    let long = Traced::record(all.scratch, "collect app -O run.er -s 5000000,nj ./waits");
    assert_eq!(long.metric("syncn").total(), 0);
    assert!(long.display("-header").stdout.contains("waits of 5000000 us or more"));
}

#[test]
fn futex_waits_of_cxx20_and_rust_are_seen() {
    let traced = Traced::program("latch.cpp", "-s calibrate");
    assert!(traced.metric("sync").seconds(&["wait_for_latch", "syscall"]) > 0.1);
    if installed(&["rustc"]) {
        // The toolchain may be closed to the scratch folder's user.
        let scratch = Scratch::new();
        let mut rustc = std::process::Command::new("rustc");
        rustc
            .arg(project("tests/e2e/tracing/programs/rust_lock.rs"))
            .arg("-o")
            .arg(scratch.path("rust_lock"));
        assert!(rustc.status().unwrap().success());
        let traced = Traced::record(scratch, "collect app -O run.er -s on ./rust_lock");
        let locks = traced.rows("-locks");
        assert!(locks.iter().any(|row| row[2] == "rust_lock::GATE (futex)"), "{locks:?}");
    }
}
