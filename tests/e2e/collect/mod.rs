//! Sampling and the controls of `collect`.

mod archives;
mod attach;
mod controls;
mod counters;
mod naming;
mod stacks;
mod standing_in;
mod targets;
mod totals;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use erprof_format::{Experiment, Recording};

use crate::support::{Run, Scratch};

/// Makes a test for each kind of user out of each function that takes a scratch folder.
macro_rules! for_each_user {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use $crate::support::{Scratch, User};

            #[test]
            fn as_root() {
                Scratch::of(User::Root).iter().for_each(super::$name);
            }

            #[test]
            fn as_an_ordinary_user() {
                Scratch::of(User::Ordinary).iter().for_each(super::$name);
            }

            #[test]
            fn without_perf() {
                Scratch::of(User::WithoutPerf).iter().for_each(super::$name);
            }
        }
    )*};
}
use for_each_user;

/// Builds one of `tests/programs`.
fn build(scratch: &Scratch, source: &str) {
    scratch.copy("tests/programs/common.h");
    scratch.copy("include/collectorAPI.h");
    scratch.build(&format!("tests/programs/{source}"));
}

fn recording(scratch: &Scratch, name: &str) -> Recording {
    Experiment::open(&scratch.path(name)).unwrap().recordings().unwrap().remove(0)
}

/// Whether perf events work here; if not, says that the test is skipped.
fn has_perf(scratch: &Scratch) -> bool {
    let works = scratch.run("collect app -n --engine perf true").status == 0;
    if !works {
        crate::support::skip("perf_event_open is refused");
    }
    works
}

/// Checks that a command fails with one line on stderr, which holds `cause`.
#[track_caller]
fn assert_refused(scratch: &Scratch, script: &str, cause: &str) {
    let run = scratch.run(script);
    assert!(run.status != 0 && run.stdout.is_empty(), "{script}: {run:?}");
    assert!(run.stderr.lines().count() == 1 && run.stderr.contains(cause), "{script}: {run:?}");
}

#[track_caller]
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A process's state, as `ps` gives it.
fn state_of(pid: i32) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

fn send(pid: i32, signal: i32) {
    // SAFETY: takes no pointer, and the process is one that the test started.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// A command that runs in a process group of its own while the test talks to it.
struct Job {
    pid: i32,
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Job {
    fn start(scratch: &Scratch, command: &str) -> Self {
        let mut command = scratch.command(&format!("exec {command}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().unwrap();
        Self { pid: child.id() as i32, stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    /// The programs here print their pid when they are ready.
    fn read_pid(&mut self) -> i32 {
        self.read_line().parse().unwrap()
    }

    fn go_on(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    fn finish(mut self) -> Run {
        drop(self.child.stdin.take());
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.stdout.read_to_string(&mut stdout).unwrap();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        let status = self.child.wait().unwrap();
        Run { status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()), stdout, stderr }
    }
}

impl Drop for Job {
    /// A failed test leaves nothing running.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            send(-self.pid, libc::SIGKILL);
            self.child.wait().unwrap();
        }
    }
}
