//! The awkward programs, sampled and fully traced at once, against their `expect` lines.

use super::{EVERYTHING, Traced};
use crate::support::{Scratch, numbers};

#[track_caller]
fn ending(file: &str, status: i32) -> Traced {
    let scratch = Scratch::new();
    scratch.build(&format!("tests/targets/{file}"));
    let traced = Traced::built(scratch, file, &format!("-p hi {EVERYTHING}"));
    assert_eq!(traced.run.status, status, "{:?}", traced.run);
    traced
}

/// Checks the CPU time of some stacks, too.
#[track_caller]
fn target(file: &str, cpu: &[(&[&str], f64)]) -> Traced {
    let traced = ending(file, 0);
    traced.assert_no_notice();
    let times = traced.metric("totalcpu");
    cpu.iter().for_each(|&(functions, seconds)| times.assert_about(functions, seconds));
    traced
}

#[test]
fn alloc_entry_points() {
    let traced = target("alloc_entry_points.cpp", &[]);
    let [counts, bytes, leaks] =
        ["heapalloccnt", "heapallocbytes", "heapleakcnt"].map(|name| traced.metric(name));
    let ways = "malloc calloc realloc reallocarray aligned_alloc posix_memalign memalign valloc strdup new aligned_new";
    for function in ways.split(' ').map(|way| format!("via_{way}")) {
        let found = [&counts, &bytes, &leaks].map(|metric| metric.under(&["main", &function]));
        assert_eq!(found, [100, 25600, 0], "{function}");
    }
    assert_eq!((traced.allocated(&["edge_cases"]), traced.leaked(&["edge_cases"])), ([2, 4112], [0, 0]));
    assert_eq!(traced.leaked(&["leak_some"]), [7, 7000]);
    let direct = counts.0.iter().find(|(stack, _)| stack.contains(&"via_malloc".to_owned())).unwrap();
    assert!(direct.0.ends_with(&["main", "via_malloc", "malloc"].map(String::from)), "{direct:?}");
}

#[test]
fn altstack_handler() {
    target("altstack_handler.c", &[(&["on_signal", "handler_work"], 0.4)]);
}

#[test]
fn cancel_blocked() {
    let traced = target("cancel_blocked.c", &[(&["main_work"], 0.3)]);
    assert_eq!(traced.allocated(&["on_cancel"]), [20, 1120]);
    assert_eq!(traced.under(["ioreadbytes"], &["blocked_reader"]), [0]);
    assert_eq!(traced.rows("-thread_list")[0].last().unwrap(), "21");
}

#[test]
fn close_all_fds() {
    let traced = target("close_all_fds.c", &[(&["work_after_close"], 0.3)]);
    assert_eq!(traced.allocated(&["allocs_after_close"]), [20000, 960000]);
}

#[test]
fn condvar_monotonic() {
    let traced = target("condvar_monotonic.c", &[]);
    let (counts, times) = (traced.metric("syncn"), traced.metric("sync"));
    let measured = numbers(traced.run.stdout.lines().next().unwrap());
    for (function, waits, seconds) in [("timed_waits", 5, measured[0]), ("wait_for_gate", 1, measured[1])] {
        assert_eq!(counts.under(&[function]), waits);
        times.assert_about(&[function], seconds);
    }
    assert!(traced.metric("totalcpu").seconds(&[]) < 0.05);
}

#[test]
fn coroutines() {
    let traced = target("coroutines.c", &[(&["ping", "ping_work"], 0.3), (&["pong", "pong_work"], 0.1)]);
    assert_eq!(traced.allocated(&["pong"]), [50, 4000]);
}

#[test]
fn daemonize() {
    let traced = target("daemonize.c", &[(&["daemon_work"], 0.3)]);
    assert_eq!(traced.allocated(&["daemon_allocs"]), [500, 100000]);
    assert_eq!(traced.rows("-experiment_list").len(), 3);
}

#[test]
fn deep_recursion() {
    let traced = target("deep_recursion.c", &[(&["descend", "leaf_work"], 0.4)]);
    assert_eq!(
        traced.allocated(&[&["main"][..], &["descend"; 5000], &["leaf_allocs"]].concat()),
        [100, 3200]
    );
}

#[test]
fn dlopen_swap() {
    let traced = target("dlopen_swap.c", &[(&["alpha_work"], 0.3), (&["gamma_work"], 0.1)]);
    assert_eq!(traced.allocated(&["main", "alpha_work"]), [5, 1500]);
    assert_eq!(traced.allocated(&["main", "gamma_work"]), [5, 500]);
}

#[test]
fn early_late_alloc() {
    let traced = target("early_late_alloc.cpp", &[(&["library_start"], 0.25)]);
    for (function, count) in [("library_start", 11), ("tls_object_end", 22), ("tls_key_end", 33)] {
        assert_eq!(traced.allocated(&[function]), [count, 100 * count], "{function}");
    }
    assert_eq!(traced.allocated(&["library_end"]), [44, 4400]);
}

#[test]
fn exec_empty_env() {
    let traced =
        target("exec_empty_env.c", &[(&["main", "before_exec"], 0.1), (&["main", "after_exec"], 0.3)]);
    assert_eq!(traced.allocated(&["allocs_after_exec"]), [1000, 72000]);
}

#[test]
fn fork_threads() {
    let traced = target("fork_threads.c", &[(&["child_work"], 0.32)]);
    assert_eq!(traced.allocated(&["main", "child_allocs"]), [4000, 512000]);
    assert_eq!(traced.leaked(&["churn"]), [0, 0]);
}

#[test]
fn io_counts() {
    let traced = target("io_counts.c", &[]);
    let (read, written) = (traced.metric("ioreadbytes"), traced.metric("iowritebytes"));
    for (function, bytes) in [
        ("by_write", [0, 262144]),
        ("by_fprintf", [0, 10000]),
        ("by_read_chk", [16384, 0]),
        ("by_pread", [16000, 0]),
        ("by_readv", [2400, 0]),
        ("by_fread", [272144, 0]),
        ("by_sendfile", [65536, 65536]),
    ] {
        assert_eq!([read.under(&[function]), written.under(&[function])], bytes, "{function}");
    }
}

#[test]
fn jit_code() {
    target("jit_code.c", &[(&["<Unnamed JIT code>"], 0.3), (&["main", "native_work"], 0.1)]);
}

#[test]
fn kill_self() {
    let traced = ending("kill_self.c", 137);
    traced.metric("totalcpu").assert_about(&["doomed_work"], 0.3);
    assert_eq!(
        (traced.allocated(&["last_allocs"]), traced.leaked(&["last_allocs"])),
        ([250, 250000], [250, 250000])
    );
}

#[test]
fn no_eintr() {
    target("no_eintr.c", &[(&["main", "busy_work"], 0.3)]);
}

#[test]
fn own_malloc() {
    let traced = ending("own_malloc.c", 0);
    traced.metric("totalcpu").assert_about(&["table_work"], 0.3);
    traced.assert_notice("could not be traced: it has a malloc of its own");
    assert_eq!(traced.under(["iowritebytes"], &["main", "puts"]), [3]);
}

#[test]
fn own_sigprof() {
    target("own_sigprof.c", &[(&["main", "timed_work"], 0.4), (&["main", "untimed_work"], 0.1)]);
}

#[test]
fn short_threads() {
    let traced = target("short_threads.c", &[]);
    assert_eq!(traced.allocated(&["short_task"]), [3000, 192000]);
    assert_eq!(traced.rows("-thread_list")[0].last().unwrap(), "3001");
}

#[test]
fn signals_blocked() {
    target("signals_blocked.c", &[(&["main", "masked_work"], 0.4)]);
}

#[test]
fn spawn_ways() {
    let traced = target("spawn_ways.c", &[(&["main", "child_work"], 0.4)]);
    assert_eq!(traced.allocated(&["main", "child_allocs"]), [400, 120000]);
}

#[test]
fn static_exe() {
    let traced = ending("static_exe.c", 0);
    traced.metric("totalcpu").assert_about(&["main", "major_work"], 0.3);
    traced.assert_notice("could not be traced: it is statically linked");
}

#[test]
fn throw_and_jump() {
    let traced = target("throw_and_jump.cpp", &[(&["main", "after_unwinding"], 0.2)]);
    assert_eq!((traced.allocated(&["throw_from"])[0], traced.leaked(&["throw_from"])), (10000, [0, 0]));
    assert_eq!((traced.allocated(&["jump_from"]), traced.leaked(&["jump_from"])), ([10000, 240000], [0, 0]));
}

#[test]
fn tiny_stacks() {
    let traced = target("tiny_stacks.c", &[(&["tiny_thread", "cramped_work"], 0.4)]);
    assert_eq!(traced.allocated(&["tiny_thread", "cramped_allocs"]), [2000, 80000]);
}
