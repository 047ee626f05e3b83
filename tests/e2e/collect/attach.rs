//! `collect pid` records a running process, and leaves it as it was.

use erprof_format::{Outcome, State};

use super::{Job, assert_refused, build, for_each_user, recording, send, wait_until};
use crate::support::{Scratch, skip};

/// The process's CPU time in seconds, by the kernel's count.
fn cpu_time(pid: i32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let schedules =
        threads.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
    schedules.map(|schedule| schedule.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}

fn may_trace_strangers() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let allowed = ["", "0"].contains(&scope.trim());
    if !allowed {
        skip("Yama lets a process trace only its descendants");
    }
    allowed
}

fn all_threads_are_recorded_for_a_while_and_then_left(scratch: &Scratch) {
    if !may_trace_strangers() {
        return;
    }
    build(scratch, "server.c");
    let mut server = Job::start(scratch, "./server");
    let pid = server.read_pid();
    let before = cpu_time(pid);
    scratch.ok(&format!("collect pid -t 1 -p hi --wall -o a.er {pid}"));
    let used = cpu_time(pid) - before;
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&["start_thread"], used);
    assert!(stacks.seconds(&[]) <= used + 0.02 && stacks.under(&["warm_up"]) == 0, "{used}: {stacks:?}");
    assert!(stacks.under(&["serve"]) > 0 && stacks.under(&["serve_too"]) > 0, "{stacks:?}");
    scratch.folded("a.er", "wait").assert_about(&["main", "epoll_wait"], 1.);

    // Without probes: one that coincides with the signal can let it interrupt the waiting thread.
    let collector = Job::start(scratch, &format!("collect pid -p off -l USR1 -o b.er {pid}"));
    wait_until("it records", || {
        scratch.run("display text -header b.er").status == 0
            && !recording(scratch, "b.er").sample_points.is_empty()
    });
    send(pid, libc::SIGUSR1);
    wait_until("the signal is taken", || {
        recording(scratch, "b.er").sample_points.iter().any(|point| point.label == "signal")
    });
    send(collector.pid, libc::SIGINT);
    assert_eq!(collector.finish().status, 0);
    assert!(
        matches!(recording(scratch, "b.er").state, State::Finished(end) if end.outcome == Outcome::LeftRunning)
    );
    assert_eq!(
        scratch.ok(&format!("grep -h TracerPid /proc/{pid}/task/*/status | sort -u")).stdout,
        "TracerPid:\t0\n"
    );

    let collector = Job::start(scratch, &format!("collect pid -o c.er {pid}"));
    wait_until("it records", || scratch.run("display export -f folded c.er").stdout.contains("serve"));
    let run = server.finish();
    assert_eq!((run.status, run.stdout.as_str(), collector.finish().status), (0, "ok\n", 0));
}

fn a_blocked_write_is_not_cut_short(scratch: &Scratch) {
    if !may_trace_strangers() {
        return;
    }
    scratch.write(
        "big.c",
        "#include <unistd.h>\nchar data[1 << 20];\nint main() { return write(1, data, 1 << 20) != 1 << 20; }",
    );
    scratch.ok("cc big.c -o big");
    let writer = Job::start(scratch, "./big");
    wait_until("it blocks", || {
        std::fs::read_to_string(format!("/proc/{}/syscall", writer.pid)).unwrap().starts_with("1 0x1 ")
    });
    scratch.ok(&format!("collect pid --wall -y USR1,r -t 0.2 {}", writer.pid));
    assert_eq!(writer.finish().status, 0);
}

for_each_user!(all_threads_are_recorded_for_a_while_and_then_left, a_blocked_write_is_not_cut_short);

#[test]
fn a_missing_or_foreign_process_is_refused() {
    let scratch = Scratch::new();
    assert_refused(&scratch, "collect pid 2147483647", "no process");
    assert_refused(&scratch, "collect pid x", "invalid value");
    if let Some(roots) = Scratch::of(crate::support::User::Root) {
        let mut foreign = Job::start(&roots, "sh -c 'echo $$; read line'");
        assert_refused(&scratch, &format!("collect pid {}", foreign.read_pid()), "refused");
    }
    assert_eq!(scratch.ok("ls").stdout, "");
}
