//! To whoever starts it, `collect app PROGRAM` behaves as PROGRAM does, and never harms it.

use std::os::unix::process::ExitStatusExt;

use erprof_format::State;

use super::{Job, build, for_each_user, recording, send, state_of, wait_until};
use crate::support::{Scratch, User, installed};

#[test]
fn stdin_stdout_and_the_status_are_the_targets() {
    let scratch = Scratch::new();
    let run = scratch.run("echo in | collect app sh -c 'cat; exit 7'");
    assert_eq!((run.status, run.stdout.as_str()), (7, "in\n"));
    let last: Vec<&str> = run.stderr.lines().rev().collect();
    assert!(
        last[1].contains("s of CPU time") && last[0].ends_with("display text -functions test.1.er"),
        "{run:?}"
    );
    let killed = scratch.command("exec collect app sh -c 'kill -SEGV $$'").output().unwrap();
    assert_eq!(killed.status.signal(), Some(libc::SIGSEGV));
    assert!(scratch.ok("erprof collect app true").stderr.contains("erprof display text"));
}

fn the_target_inherits_just_what_it_would_alone(scratch: &Scratch) {
    for look in [
        "grep -E '^(Sig[BIC]|Umask|TracerPid)' /proc/self/status",
        "ls /proc/self/fd",
        "cat /proc/self/limits",
        "env -u _",
    ] {
        for before in ["", "trap '' HUP PIPE; ulimit -Sn 100; exec 7</dev/null <&-;"] {
            // Slow sampling, since a probe would show as a tracer.
            let recorded = scratch
                .ok(&format!("{before} exec collect app -p 1000 {look}"))
                .stdout
                .replace("TracerPid", "");
            let alone = scratch.ok(&format!("{before} exec {look}")).stdout.replace("TracerPid", "");
            assert_eq!(recorded, alone, "{before} {look}");
        }
    }
}

fn each_signal_arrives_once_however_it_is_addressed(scratch: &Scratch) {
    scratch.write("count.c", COUNT_SIGNALS);
    scratch.ok("cc count.c -o count");
    let mut job = Job::start(scratch, "collect app ./count");
    let target = job.read_pid();
    for receiver in [job.pid, -job.pid, target] {
        // Real-time signals queue, so a second copy could not merge with the first.
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGRTMIN() + 1] {
            send(receiver, signal);
            assert_eq!(job.read_line(), signal.to_string());
        }
    }
    send(job.pid, libc::SIGHUP);
    let run = job.finish();
    assert_eq!((run.status, run.stdout.as_str()), (128 + libc::SIGHUP, ""));
    assert!(matches!(recording(scratch, "test.1.er").state, State::Finished(_)));
}

const COUNT_SIGNALS: &str = r#"
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  sigset_t set;
  sigemptyset(&set), sigaddset(&set, SIGINT), sigaddset(&set, SIGTERM), sigaddset(&set, SIGRTMIN + 1);
  sigprocmask(SIG_BLOCK, &set, 0);
  for (int number = getpid();; sigwait(&set, &number)) dprintf(1, "%d\n", number), usleep(30000);
}"#;

fn stopping_the_job_stops_both_and_either_can_be_continued(scratch: &Scratch) {
    build(scratch, "phases.c");
    let mut job = Job::start(scratch, "collect app ./phases wait a");
    let target = job.read_pid();
    let both_are =
        |stopped: bool, collect| [collect, target].iter().all(|&pid| (state_of(pid) == Some('T')) == stopped);
    for (stop, go_on) in [(-job.pid, -job.pid), (job.pid, job.pid), (target, target)] {
        send(stop, libc::SIGTSTP);
        wait_until("both stop", || both_are(true, job.pid));
        send(go_on, libc::SIGCONT);
        wait_until("both go on", || both_are(false, job.pid));
        // A SIGCONT that is still being passed on would undo the next stop.
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    job.go_on();
    assert_eq!(job.finish().stdout, "ok\n");
    scratch.folded("test.1.er", "totalcpu").assert_about(&["phase_a"], 0.2);
}

fn a_killed_collector_leaves_the_target_running_and_the_experiment_readable(scratch: &Scratch) {
    build(scratch, "phases.c");
    let mut job = Job::start(scratch, "collect app -l USR1 -o a.er ./phases a wait raise b");
    job.read_pid();
    wait_until("the samples are flushed", || scratch.folded("a.er", "totalcpu").seconds(&["phase_a"]) > 0.15);
    send(job.pid, libc::SIGKILL);
    wait_until("collect is dead", || state_of(job.pid) == Some('Z'));
    job.go_on();
    assert_eq!(job.finish().stdout, "ok\n");
    let report = scratch.ok("display text -functions a.er");
    assert!(report.stdout.contains("phase_a") && report.stderr.contains("interrupted"), "{report:?}");
}

for_each_user!(
    the_target_inherits_just_what_it_would_alone,
    each_signal_arrives_once_however_it_is_addressed,
    stopping_the_job_stops_both_and_either_can_be_continued,
    a_killed_collector_leaves_the_target_running_and_the_experiment_readable,
);

#[test]
fn a_signal_to_the_targets_parent_does_not_come_back() {
    assert_eq!(
        Scratch::new().ok("collect app sh -c 'kill -HUP $PPID; sleep 0.3; echo alive'").stdout,
        "alive\n"
    );
}

#[test]
fn a_target_that_stops_itself_is_seen_to_stop() {
    let scratch = Scratch::new();
    let job = Job::start(&scratch, "collect app sh -c 'kill -STOP $$; echo continued'");
    wait_until("collect stops", || state_of(job.pid) == Some('T'));
    send(-job.pid, libc::SIGCONT);
    assert_eq!(job.finish().stdout, "continued\n");
}

#[test]
fn a_pipe_ends_when_the_target_closes_it() {
    let scratch = Scratch::new();
    let mut job = Job::start(&scratch, "collect app sh -c 'exec >&-; read line'");
    assert_eq!(job.read_line(), "");
    job.go_on();
    assert_eq!(job.finish().status, 0);
}

#[test]
fn the_target_has_the_terminal() {
    if installed(&["script"]) {
        let scratch = Scratch::new();
        let typed = "(until [ -e ready ]; do sleep 0.05; done; printf '\\3')";
        scratch.write(
            "run",
            "trap 'echo interrupted; exit 3' INT; test -t 0 && touch ready; while :; do sleep 0.05; done",
        );
        let run =
            scratch.run(&format!("{typed} | SHELL=/bin/sh script -qec 'exec collect app sh run' /dev/null"));
        assert!(run.status == 3 && run.stdout.matches("interrupted").count() == 1, "{run:?}");
    }
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_target() {
    let scratch = Scratch::new();
    build(&scratch, "phases.c");
    let run = scratch.ok("ulimit -f 2; collect app -p hi -a off -S 0.01 -o a.er ./phases a b c a b c");
    assert!(run.stdout == "ok\n" && run.stderr.contains("cannot write"), "{run:?}");
    assert!(scratch.ok("display text -functions a.er").stderr.contains("interrupted"));
}

#[test]
fn the_header_names_the_engine() {
    let engine = |scratch: &Scratch, option: &str| {
        let header =
            scratch.ok(&format!("collect app {option} -O a.er true && display text -header a.er")).stdout;
        header.lines().find(|line| line.contains("Engine")).unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    let (ordinary, confined) = (Scratch::new(), Scratch::of(User::WithoutPerf).unwrap());
    assert_eq!([engine(&ordinary, "--engine ptrace"), engine(&confined, "")], ["ptrace"; 2]);
    super::assert_refused(&confined, "collect app --engine perf true", "perf_event_open is refused");
    if super::has_perf(&ordinary) {
        assert_eq!(engine(&ordinary, ""), "perf");
    }
}

#[test]
fn with_both_engines_refused_the_message_says_what_to_change() {
    let scratch = Scratch::of(User::WithoutPerf).unwrap();
    scratch.copy("bench/workloads/without_perf.c");
    scratch.ok("sed s/SYS_perf_event_open/SYS_ptrace/ without_perf.c | cc -x c - -o without_ptrace");
    super::assert_refused(&scratch, "./without_ptrace collect app touch ran", "CAP_SYS_PTRACE");
    assert!(!scratch.path("ran").exists() && !scratch.path("test.1.er").exists());
}
