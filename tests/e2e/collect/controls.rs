//! What is recorded when: `-t`, `-S`, `-l`, `-y`, `-F` and the API.

use erprof_format::{Outcome, State};

use super::{Job, build, for_each_user, recording, send, wait_until};
use crate::support::Scratch;

/// Checks which of the phases `a`, `b` and `c` were recorded, and that nothing else was.
#[track_caller]
fn assert_phases(scratch: &Scratch, recorded: &str) {
    let stacks = scratch.folded("a.er", "totalcpu");
    for phase in ["a", "b", "c"] {
        let function = format!("phase_{phase}");
        if recorded.contains(phase) {
            stacks.assert_about(&[&function], 0.2)
        } else {
            assert_eq!(stacks.under(&[&function]), 0, "{stacks:?}")
        }
    }
    stacks.assert_about(&[], 0.2 * recorded.len() as f64);
}

fn labels(scratch: &Scratch) -> Vec<String> {
    recording(scratch, "a.er").sample_points.into_iter().map(|point| point.label).collect()
}

/// Waits for the sample points that signals make, so that the next phase cannot overtake them.
fn await_points(scratch: &Scratch, count: usize) {
    wait_until("the signal is acted on", || {
        scratch.path("a.er/main.log").exists() && labels(scratch).len() >= count
    });
}

fn the_api_pauses_resumes_samples_and_terminates(scratch: &Scratch) {
    build(scratch, "phases.c");
    let steps = "a sample pause b resume c terminate b pause";
    assert_eq!(scratch.ok(&format!("./phases {steps}")).stdout, "ok\n");
    assert_eq!(
        scratch.ok(&format!("collect app -S off -o a.er sh -c 'env -i ./phases {steps}; exit'")).stdout,
        "ok\n"
    );
    assert_phases(scratch, "ac");
    assert_eq!(labels(scratch), ["start", "a label", "pause", "resume", "end"]);
}

fn stretches_briefer_than_an_interval_are_sampled_too(scratch: &Scratch) {
    build(scratch, "brief_stretches.c");
    scratch.ok("collect app -o a.er ./brief_stretches");
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&[], 0.8);
    assert!(
        stacks.seconds(&["recorded_work"]) > 0.4 && stacks.under(&["unrecorded_work"]) == 0,
        "{stacks:?}"
    );
}

fn the_pause_signal_works_on_the_target_and_on_collect(scratch: &Scratch) {
    build(scratch, "phases.c");
    let mut job =
        Job::start(scratch, "collect app -S off -y USR1 -l 12 -o a.er ./phases a wait b wait c wait wait");
    let target = job.read_pid();
    let steps = [
        (target, libc::SIGUSR1),
        (job.pid, libc::SIGUSR1),
        (target, libc::SIGUSR2),
        (-job.pid, libc::SIGUSR2),
    ];
    for (step, (receiver, signal)) in steps.into_iter().enumerate() {
        send(receiver, signal);
        await_points(scratch, step + 2);
        job.go_on();
        job.read_line();
    }
    let run = job.finish();
    assert!(run.status == 0 && run.stderr.contains(&format!("(Process ID: {target})")), "{run:?}");
    assert_phases(scratch, "b");
    assert_eq!(labels(scratch), ["start", "resume", "pause", "signal", "signal", "end"]);
}

fn a_target_can_pause_itself_from_its_first_instruction(scratch: &Scratch) {
    build(scratch, "phases.c");
    scratch.ok("cc -O2 -static phases.c -o phases && collect app -y sigusr1,r -o a.er ./phases raise a raise b raise c");
    assert_phases(scratch, "b");
}

fn a_window_records_its_stretch_and_the_target_runs_on(scratch: &Scratch) {
    build(scratch, "phases.c");
    let mut job = Job::start(scratch, "collect app -S off -t 2-4s -o a.er ./phases a wait b wait c");
    job.read_pid();
    await_points(scratch, 2);
    job.go_on();
    job.read_pid();
    wait_until("the window closes", || matches!(recording(scratch, "a.er").state, State::Finished(_)));
    job.go_on();
    assert_eq!(job.finish().stdout, "ok\n");
    assert_phases(scratch, "b");
    let State::Finished(end) = recording(scratch, "a.er").state else { unreachable!() };
    assert!(end.outcome == Outcome::LeftRunning && end.time >= 4_000_000_000, "{end:?}");
}

fn sample_points_hold_the_usage_so_far(scratch: &Scratch) {
    build(scratch, "phases.c");
    scratch.ok("collect app -S 0.1 -o a.er sh -c './phases a; ./phases b c; exit'");
    let points = recording(scratch, "a.er").sample_points;
    let used: Vec<u64> = points.iter().map(|point| point.usage.user_ns + point.usage.system_ns).collect();
    assert!(points.len() >= 6 && used.is_sorted() && used[used.len() - 2] > 400_000_000, "{points:?}");
    assert!(points.iter().zip(&used).all(|(point, &used)| used <= point.time + 20_000_000), "{points:?}");
    assert!(
        used[used.len() - 1].abs_diff(600_000_000) < 50_000_000 && points[2].usage.resident_bytes > 0,
        "{points:?}"
    );
}

#[test]
fn sample_points_see_the_memory_of_an_idle_process_shrink() {
    let scratch = Scratch::new();
    build(&scratch, "shrunk.c");
    scratch.ok("collect app -o a.er ./shrunk");
    let points = recording(&scratch, "a.er").sample_points;
    let [before, after] = ["before", "after"]
        .map(|label| points.iter().find(|point| point.label == label).unwrap().usage.resident_bytes);
    assert!(before > after + (60 << 20), "{points:?}");
}

fn descendants_are_chosen_by_name(scratch: &Scratch) {
    build(scratch, "phases.c");
    scratch.ok("cp phases one && cp phases other");
    for (follow, recorded) in [("off", "c"), ("'=^on'", "ac"), ("on", "abc")] {
        scratch.ok(&format!("collect app -F {follow} -O a.er sh -c './one a; ./other b; exec ./phases c'"));
        assert_phases(scratch, recorded);
    }
}

fn a_descendant_that_outlives_the_target_runs_on(scratch: &Scratch) {
    build(scratch, "phases.c");
    scratch.ok("mkfifo go");
    let daemon = "setsid ./phases a wait b <>go >log 2>&1 & until [ -s log ]; do sleep 0.1; done";
    assert!(scratch.ok(&format!("collect app -o a.er sh -c '{daemon}'")).stderr.contains("outlived"));
    scratch.ok("echo >go");
    wait_until("the daemon ends", || std::fs::read_to_string(scratch.path("log")).unwrap().ends_with("ok\n"));
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&["phase_a"], 0.2);
    assert_eq!(stacks.under(&["phase_b"]), 0);
}

for_each_user!(
    the_api_pauses_resumes_samples_and_terminates,
    stretches_briefer_than_an_interval_are_sampled_too,
    the_pause_signal_works_on_the_target_and_on_collect,
    a_target_can_pause_itself_from_its_first_instruction,
    a_window_records_its_stretch_and_the_target_runs_on,
    sample_points_hold_the_usage_so_far,
    descendants_are_chosen_by_name,
    a_descendant_that_outlives_the_target_runs_on,
);
