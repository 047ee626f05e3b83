//! Each awkward target runs unharmed, and its profile shows what its `expect` line says.

use super::{build, for_each_user, recording};
use crate::support::{Folded, Scratch, installed};

/// Runs a program at the default rate, and again at a rate that gives enough samples to judge.
fn profile(scratch: &Scratch, name: &str, status: i32) -> Folded {
    for rate in ["on", "hi"] {
        let run = scratch.run(&format!("collect app -p {rate} -o {rate}.er ./{name}"));
        assert_eq!((run.status, run.stdout.lines().last()), (status, Some("ok")), "{run:?}");
    }
    scratch.folded("hi.er", "totalcpu")
}

fn target(scratch: &Scratch, source: &str) -> Folded {
    scratch.build(&format!("tests/targets/{source}"));
    profile(scratch, source.split('.').next().unwrap(), if source == "kill_self.c" { 137 } else { 0 })
}

fn program(scratch: &Scratch, source: &str) -> Folded {
    build(scratch, source);
    profile(scratch, source.split('.').next().unwrap(), 0)
}

/// For programs whose whole expectation is the seconds under some chains of callers.
macro_rules! expect {
    ($($name:ident in $run:ident $extension:literal: $([$($function:literal),*] $seconds:literal),*;)*) => {
        $(fn $name(scratch: &Scratch) {
            let stacks = $run(scratch, concat!(stringify!($name), $extension));
            $(stacks.assert_about(&[$($function),*], $seconds);)*
        })*
        for_each_user!($($name),*);
    };
}

expect! {
    alloc_entry_points in target ".cpp": ["main"] 0.25;
    altstack_handler in target ".c": ["on_signal", "handler_work"] 0.4, ["main", "send_signals", "on_signal"] 0.4;
    cancel_blocked in target ".c": ["main_work"] 0.3;
    close_all_fds in target ".c": ["work_after_close"] 0.3;
    coroutines in target ".c": ["ping", "ping_work"] 0.3, ["pong", "pong_work"] 0.1;
    daemonize in target ".c": ["daemon_work"] 0.3;
    deep_recursion in target ".c": ["main", "descend", "leaf_work"] 0.4;
    dlopen_swap in target ".c": ["main", "alpha_work"] 0.3, ["main", "gamma_work"] 0.1;
    early_late_alloc in target ".cpp": ["library_start"] 0.25;
    exec_empty_env in target ".c": ["main", "before_exec"] 0.1, ["main", "after_exec"] 0.3;
    fork_threads in target ".c": ["child_work"] 0.32;
    io_counts in target ".c": ["main"] 0.25;
    kill_self in target ".c": ["doomed_work"] 0.3;
    own_malloc in target ".c": ["table_work"] 0.3;
    own_sigprof in target ".c": ["main", "timed_work"] 0.4, ["main", "untimed_work"] 0.1;
    signals_blocked in target ".c": ["main", "masked_work"] 0.4;
    spawn_ways in target ".c": ["main", "child_work"] 0.4;
    static_exe in target ".c": ["main", "major_work"] 0.3, ["main", "minor_work"] 0.1;
    throw_and_jump in target ".cpp": ["main", "after_unwinding"] 0.2;
    tiny_stacks in target ".c": ["tiny_thread", "cramped_work"] 0.4;
    big_fork in program ".c": ["main", "child_work"] 0.3;
    sanitized in program ".c": ["main", "checked_work"] 0.3;
    sigchld_handler in program ".c": ["main", "parent_work"] 0.3;
    thread_exec in program ".c": ["before_exec"] 0.3, ["main", "after_exec"] 0.3, [] 0.65;
    signal_storm in program ".c": ["main", "calm_work"] 0.3;
}

fn condvar_monotonic(scratch: &Scratch) {
    assert!(target(scratch, "condvar_monotonic.c").seconds(&[]) < 0.03);
}

fn jit_code(scratch: &Scratch) {
    let stacks = target(scratch, "jit_code.c");
    stacks.assert_about(&["main", "native_work"], 0.1);
    let unnamed = stacks
        .0
        .iter()
        .filter(|(stack, _)| stack.ends_with(&["run_generated".to_owned(), "<Unnamed JIT code>".to_owned()]));
    Folded(unnamed.cloned().collect()).assert_about(&["main"], 0.3);
}

fn no_eintr(scratch: &Scratch) {
    let stacks = target(scratch, "no_eintr.c");
    stacks.assert_about(&["main", "busy_work"], 0.3);
    assert!(stacks.seconds(&["short_waits"]) < 0.03, "{stacks:?}");
}

fn short_threads(scratch: &Scratch) {
    let stacks = target(scratch, "short_threads.c");
    let (found, named) = (
        stacks.seconds(&["short_task"]),
        stacks.seconds(&["<Unsampled>"]) + stacks.seconds(&["<System time>"]),
    );
    assert!(found < 0.45 * 1.25 && found + named > 0.45 * 0.75, "{stacks:?}");
    let recording = recording(scratch, "hi.er");
    if recording.header.settings.contains(&("Engine".to_owned(), "perf".to_owned())) {
        assert_eq!(recording.threads.len(), 3001);
    }
}

fn long_transfers(scratch: &Scratch) {
    let stacks = program(scratch, "long_transfers.c");
    assert!(
        stacks.under(&["main", "read_zeroes", "read"]) > stacks.under(&["read_zeroes"]) / 10 * 9,
        "{stacks:?}"
    );
}

#[test]
fn no_probe_gets_in_the_way_of_a_leak_checker() {
    let scratch = Scratch::new();
    scratch.write("brief.c", "int main(void) { for (volatile int i = 0; i < 20000000; i++) {} }");
    scratch.ok("cc -fsanitize=address brief.c && collect app --engine ptrace -p 0.5 sh -ec 'for i in $(seq 200); do ./a.out; done'");
}

fn goroutines(scratch: &Scratch) {
    if installed(&["go"]) {
        let stacks = program(scratch, "goroutines.go");
        stacks.assert_about(&["runtime.goexit", "main.worker", "main.spin"], 0.4);
        assert!(
            stacks.under(&["runtime.gcBgMarkWorker", "runtime.systemstack", "runtime.gcDrain"]) > 0,
            "{stacks:?}"
        );
    }
}

for_each_user!(condvar_monotonic, jit_code, no_eintr, short_threads, long_transfers, goroutines);
