//! Totals equal the kernel's accounting, and time is charged where it was spent.

use erprof_format::{EventKind, WaitReason};

use super::{build, for_each_user, has_perf, recording};
use crate::support::{Scratch, numbers};

const ON_ONE_PROCESSOR: &str = "taskset -c $(taskset -pc $$ | grep -o '[0-9]*$')";

fn the_total_is_what_the_program_measures_and_shares_are_as_built(scratch: &Scratch) {
    scratch.build("bench/workloads/cpu_split.c");
    for rate in ["on", "hi"] {
        let printed = scratch.ok(&format!("collect app -p {rate} -o {rate}.er ./cpu_split 2 600")).stdout;
        let used: f64 = printed.trim().strip_prefix("cpu ").unwrap().parse().unwrap();
        let stacks = scratch.folded(&format!("{rate}.er"), "totalcpu");
        assert!((stacks.seconds(&[]) / used - 1.).abs() < 0.02, "{used}: {stacks:?}");
        for (function, share) in
            [("half", 2.), ("third", 3.), ("sixth", 6.)].into_iter().filter(|_| rate == "hi")
        {
            stacks.assert_about(&["worker", function], used / share);
        }
    }
}

fn the_total_of_many_brief_processes_is_what_their_shell_measures(scratch: &Scratch) {
    let script = "for i in {1..300}; do cat /dev/null; done; times";
    let times = scratch.ok(&format!("LC_ALL=C collect app -o a.er bash -c '{script}'")).stdout;
    let used: f64 =
        times.split_whitespace().map(|time| time[2..time.len() - 1].parse::<f64>().unwrap()).sum();
    let total = scratch.folded("a.er", "totalcpu").seconds(&[]);
    assert!((total - used).abs() < 0.02 * used + 0.005, "{total} s, not {used}");
}

fn a_loop_as_long_as_the_interval_is_seen_whole(scratch: &Scratch) {
    build(scratch, "round_cycle.c");
    scratch.ok("collect app -o a.er ./round_cycle");
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&["first_half"], 1.);
    stacks.assert_about(&["second_half"], 1.);
}

fn system_time_is_charged_to_the_caller(scratch: &Scratch) {
    scratch.build("bench/workloads/small_io.c");
    scratch.ok("collect app -o a.er ./small_io 1500000");
    let stacks = scratch.folded("a.er", "totalcpu");
    assert!(
        stacks.seconds(&["produce"]) + stacks.seconds(&["consume"]) > 0.8 * stacks.seconds(&[]),
        "{stacks:?}"
    );
}

fn wall_shows_where_threads_wait(scratch: &Scratch) {
    build(scratch, "waits.c");
    let mut measured = numbers(&scratch.ok("collect app --wall -o a.er ./waits").stdout).into_iter();
    let (wait, wall) = (scratch.folded("a.er", "wait"), scratch.folded("a.er", "wall"));
    for callers in [
        &["main", "by_sleep"][..],
        &["main", "by_epoll"],
        &["start_thread", "by_pipe"],
        &["start_thread", "by_lock"],
    ] {
        wait.assert_about(callers, measured.next().unwrap());
    }
    assert_eq!(wall.total(), wait.total() + scratch.folded("a.er", "totalcpu").total());
    let recording = recording(scratch, "a.er");
    let end = recording.sample_points.last().unwrap().time;
    let lifetimes: u64 =
        recording.threads.iter().map(|thread| thread.end.unwrap_or(end) - thread.start).sum();
    assert!(wall.total().abs_diff(lifetimes) < lifetimes / 20, "{} of {lifetimes}", wall.total());
}

fn wall_shows_the_run_queue(scratch: &Scratch) {
    scratch.build("bench/workloads/cpu_split.c");
    // Three threads share one processor, so each queues for at least twice as long as it runs.
    scratch.ok(&format!("collect app --wall -o a.er {ON_ONE_PROCESSOR} ./cpu_split 3 200"));
    assert!(scratch.folded("a.er", "wait").seconds(&["worker", "burn"]) > 1.2 * 0.75);
    let recording = recording(scratch, "a.er");
    let (file, mut events, mut queued) = (recording.events().unwrap(), Vec::new(), 0);
    for chunk in file.chunks() {
        if recording.streams[file.read(chunk, &mut events).unwrap().index()] == EventKind::Wait {
            queued += events
                .iter()
                .filter(|event| event.values[1] == WaitReason::RunQueue as u64)
                .map(|event| event.values[0])
                .sum::<u64>();
        }
    }
    assert!(queued > 900_000_000, "{queued}");
}

fn assert_two_waits_are_as_measured(scratch: &Scratch, program: &str, start: &str) {
    build(scratch, &format!("{program}.c"));
    let measured = scratch.ok(&format!("{start} collect app --wall -p 2 -o a.er ./{program}")).stdout;
    let wall = scratch.folded("a.er", "wall");
    for (function, seconds) in ["briefly", "at_length"].into_iter().zip(measured.split_whitespace()) {
        // Of four seconds. Going only by where the thread is seen asleep would be off by about one.
        let error = wall.seconds(&[function]) - seconds.parse::<f64>().unwrap();
        assert!(error.abs() < 0.6, "{measured}: {wall:?}");
    }
}

fn queueing_after_a_sleep_belongs_to_the_call_that_slept(scratch: &Scratch) {
    assert_two_waits_are_as_measured(scratch, "wakings", "");
}

fn sleeps_that_end_while_we_have_their_processor_keep_their_time(scratch: &Scratch) {
    assert_two_waits_are_as_measured(scratch, "twins", ON_ONE_PROCESSOR);
}

fn a_thread_that_a_probe_has_stopped_is_not_taken_for_asleep(scratch: &Scratch) {
    build(scratch, "naps.c");
    let asleep = scratch.ok("collect app --wall -p 2 -o a.er ./naps").stdout;
    scratch.folded("a.er", "wait").assert_about(&["nap"], asleep.trim().parse().unwrap());
}

for_each_user!(
    the_total_is_what_the_program_measures_and_shares_are_as_built,
    the_total_of_many_brief_processes_is_what_their_shell_measures,
    a_loop_as_long_as_the_interval_is_seen_whole,
    system_time_is_charged_to_the_caller,
    wall_shows_where_threads_wait,
    wall_shows_the_run_queue,
    sleeps_that_end_while_we_have_their_processor_keep_their_time,
    a_thread_that_a_probe_has_stopped_is_not_taken_for_asleep,
    queueing_after_a_sleep_belongs_to_the_call_that_slept,
);

#[test]
fn with_perf_queueing_behind_a_woken_thread_belongs_to_the_call_that_woke_it() {
    let scratch = Scratch::new();
    if has_perf(&scratch) {
        assert_two_waits_are_as_measured(&scratch, "handovers", "");
    }
}

#[test]
fn the_interval_sets_the_number_of_samples() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/cpu_split.c");
    for (rate, expected) in [("hi", 500), ("500u", 1000)] {
        scratch.ok(&format!("collect app -p {rate} -O a.er ./cpu_split 1 500"));
        let samples: u64 =
            recording(&scratch, "a.er").totals().unwrap()[0].iter().map(|row| row.events).sum();
        assert!(samples.abs_diff(expected) < expected / 4, "-p {rate}: {samples}");
    }
    assert!(scratch.ok("collect app -p off -O a.er true").stderr.contains("only resource statistics"));
    assert!(recording(&scratch, "a.er").streams.is_empty());
    assert!(scratch.ok("collect app -n -p 0.1 true").stderr.contains("using 0.5 ms"));
}
