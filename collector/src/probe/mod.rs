//! Stops a thread with ptrace for just long enough to walk its stack.
//!
//! We attach for each probe and detach straight after. A thread that stayed traced would stop at
//! every signal, lose its privileges in an exec, and be closed to debuggers and leak checkers.
//! Only `-l` and `-y` keep the target traced, since they must intercept a signal.

mod hold;
mod sleepers;
mod stacks;
mod transfer;

use nix::errno::Errno;
use nix::sys::ptrace;
use rustc_hash::FxHashMap;

pub use hold::HeldThread;
use hold::{Hold, WayOn};
pub use sleepers::SleepWatch;
pub use stacks::Walked;
use transfer::Transfer;

use crate::arch::Context;
use crate::procfs::{self, Pid, Schedule, Stat, TaskId};
use crate::tasks::Task;

/// The kernel's private code for "restart this call, unless a signal handler runs first".
const ERESTARTNOHAND: i64 = 514;
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
const STOP_SIGNALS: [i32; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// What a probe is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// The ptrace engine's sample of a thread that was ready to run, and its counts at that moment.
    Running(Schedule),
    /// Time that perf does not show: in the kernel, or deeper than its copy of the stack.
    Hidden,
    /// The stack of a sleeping thread, where that takes more registers than `/proc` gives.
    Asleep,
    /// The stack of a thread that waits for a processor, of which `/proc` tells nothing.
    Queueing,
}

/// A probe that is under way.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub purpose: Purpose,
    /// The time that it stands for.
    pub weight: u64,
    /// The thread's CPU time when it was asked to stop.
    used: u64,
}

/// What a stop meant, beyond a probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum News {
    /// The target was sent this signal of `-l` or `-y`.
    Control(i32),
    /// The process was stopped by this signal.
    Stopped(i32),
}

#[derive(Default)]
struct Tracee {
    stays: bool,
    probe: Option<Probe>,
    transfer: Option<Transfer>,
}

impl Tracee {
    /// The request that ends its stop.
    fn way_on(&self, cause: Cause) -> libc::c_uint {
        match cause {
            _ if self.transfer.is_some() => libc::PTRACE_SYSCALL,
            _ if !self.stays => libc::PTRACE_DETACH,
            Cause::GroupStop(_) => libc::PTRACE_LISTEN,
            _ => libc::PTRACE_CONT,
        }
    }
}

/// Why a traced thread has stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    /// Only because we trace it.
    Interrupt,
    /// On its way into or out of a call that completes a transfer.
    SystemCall,
    Control(i32),
    /// A signal that it is to get.
    Signal(i32),
    /// Its whole process is stopping.
    GroupStop(i32),
    NewThread,
}

#[derive(Default)]
pub struct Prober {
    tracees: FxHashMap<Pid, Tracee>,
    /// The process that stays traced, and the signals to take from it.
    intercepting: Option<(Pid, Vec<i32>)>,
    hold: Hold,
    is_giving_up: bool,
    /// Whether a thread on another processor has been asked to stop, and so is about to.
    pub expects_stop: bool,
}

/// nix's requests cannot pass on a real-time signal.
fn request(request: libc::c_uint, tid: Pid, data: i32) -> Result<(), Errno> {
    // SAFETY: these requests take a plain number, and no address.
    Errno::result(unsafe { libc::ptrace(request, tid, 0usize, data as usize) }).map(drop)
}

/// Finds out whether a thread may be traced, without disturbing it.
pub fn test(id: TaskId) -> Result<(), Errno> {
    // Reading this file takes the same rights as attaching. A seccomp filter shows only in a request.
    let path = format!("/proc/{}/task/{}/syscall", id.pid, id.tid);
    let read =
        std::fs::read(path).map(drop).map_err(|cause| Errno::from_raw(cause.raw_os_error().unwrap_or(0)));
    match request(libc::PTRACE_CONT, id.tid, 0) {
        Err(Errno::ESRCH) => read,
        other => other,
    }
}

impl Prober {
    fn attach(&mut self, tid: Pid, stays: bool) -> Result<&mut Tracee, Errno> {
        if !self.tracees.contains_key(&tid) {
            let options = libc::PTRACE_O_TRACESYSGOOD | if stays { libc::PTRACE_O_TRACECLONE } else { 0 };
            // A thread that was seized as it ran an exec is ours under the main thread's id, and so is a
            // new thread of an intercepted process.
            let is_ours = || procfs::tracer_of(tid) == Some(std::process::id() as Pid);
            request(libc::PTRACE_SEIZE, tid, options)
                .or_else(|cause| is_ours().then_some(()).ok_or(cause))?;
        }
        Ok(self.tracees.entry(tid).or_insert(Tracee { stays, ..Tracee::default() }))
    }

    /// Keeps all threads of a process traced, so that these signals come to us instead.
    pub fn intercept(&mut self, pid: Pid, signals: Vec<i32>) -> Result<(), Errno> {
        self.attach(pid, true)?;
        self.intercepting = Some((pid, signals));
        // One that cannot be attached has ended, or was created by one that we trace already.
        procfs::threads(pid).for_each(|thread| drop(self.attach(thread.tid, true)));
        Ok(())
    }

    pub fn is_intercepting(&self) -> bool {
        self.intercepting.is_some()
    }

    /// Asks a thread to stop. [`stopped`](Self::stopped) completes the probe.
    pub fn interrupt(&mut self, task: &mut Task, purpose: Purpose, weight: u64) -> Result<(), Errno> {
        if self.hold.includes(task.id.tid) || (task.has_leak_checker && is_checking_for_leaks(task.id)) {
            return Err(Errno::EBUSY);
        }
        let tracee = self.attach(task.id.tid, false)?;
        let (used, is_first) = (task.account.used, tracee.probe.is_none());
        if let Some(probe) = &mut tracee.probe {
            // It has not stopped yet. If it is running, that is one long call into the kernel.
            task.account.awaited = used.saturating_sub(probe.used);
        }
        // The ptrace engine's sample serves both purposes.
        tracee
            .probe
            .take_if(|probe| matches!((probe.purpose, purpose), (Purpose::Queueing, Purpose::Running(_))));
        tracee.probe.get_or_insert(Probe { purpose, weight, used });
        // Asking again shows if the id has passed to another thread, which an exec does without a word.
        if tracee.transfer.is_none() {
            request(libc::PTRACE_INTERRUPT, task.id.tid, 0).inspect_err(|_| self.forget(task.id.tid))?;
            self.expects_stop |= is_first && nix::sched::sched_getcpu() != Ok(task.cpu as usize);
        }
        Ok(())
    }

    /// Says that a thread has ended.
    pub fn forget(&mut self, tid: Pid) {
        self.tracees.remove(&tid);
        self.hold.forget(tid);
    }

    /// Whether a probe or a transfer is under way. Other tracees need nothing from us: when we
    /// exit the kernel detaches them, and unlike us it needs no stop for that.
    pub fn is_busy(&self) -> bool {
        let mut busy =
            self.tracees.iter().filter(|(_, tracee)| tracee.probe.is_some() || tracee.transfer.is_some());
        busy.any(|(&tid, _)| procfs::process_of(tid).is_some())
    }

    /// Ends each transfer that is still blocked, with its count so far.
    pub fn give_up(&mut self) {
        self.is_giving_up = true;
        for (&tid, _) in self.tracees.iter().filter(|(_, tracee)| tracee.transfer.is_some()) {
            let _ = request(libc::PTRACE_INTERRUPT, tid, 0);
        }
    }

    /// Handles the stop that `wait` reported with `status`, and lets the thread go on. `inspect`
    /// sees the thread while it is stopped, if it was being probed.
    pub fn stopped(&mut self, tid: Pid, status: i32, inspect: impl FnOnce(Probe, Context)) -> Option<News> {
        let pid = nix::unistd::Pid::from_raw(tid);
        let Ok(stopped) = ptrace::getregs(pid).map(Context) else {
            // Not traced, so this is a child of ours that has stopped.
            return Some(libc::WSTOPSIG(status))
                .filter(|signal| STOP_SIGNALS.contains(signal))
                .map(News::Stopped);
        };
        self.expects_stop = false;
        let mut tracee = self.tracees.remove(&tid).unwrap_or_else(|| {
            // A new thread, or one that took its leader's id in an exec.
            let stays =
                self.intercepting.as_ref().is_some_and(|(pid, _)| procfs::process_of(tid) == Some(*pid));
            Tracee { stays, ..Tracee::default() }
        });
        let cause = self.cause_of(tid, status, &tracee, stopped);
        let is_entering = cause == Cause::SystemCall
            && tracee.transfer.as_mut().is_some_and(|transfer| !transfer.has_returned(stopped));
        if !is_entering {
            let is_our_doing = matches!(cause, Cause::Interrupt | Cause::Control(_) | Cause::SystemCall);
            let transfer =
                tracee.transfer.take().or_else(|| is_our_doing.then(|| Transfer::rest_of(tid, stopped))?);
            let original = transfer.as_ref().map(|transfer| transfer.original);
            if let Some(probe) = tracee.probe.take() {
                inspect(probe, original.unwrap_or(stopped));
            }
            let next_call = transfer
                .as_ref()
                .filter(|_| is_our_doing && !self.is_giving_up)
                .and_then(Transfer::next_call);
            if let Some(registers) = next_call.or(original).or_else(|| restarted(stopped)) {
                let _ = ptrace::setregs(pid, registers.0);
            }
            tracee.transfer = transfer.filter(|_| next_call.is_some());
        }

        let (resume, signal) =
            (tracee.way_on(cause), if let Cause::Signal(signal) = cause { signal } else { 0 });
        self.tracees.insert(tid, tracee);
        if self.hold.includes(tid) {
            self.hold.keep(tid, stopped, (resume, signal));
        } else {
            self.resume(tid, (resume, signal));
        }
        match cause {
            Cause::Control(signal) => Some(News::Control(signal)),
            // If it was detached, its parent hears of the stop in the usual way.
            Cause::GroupStop(signal) if resume == libc::PTRACE_LISTEN => Some(News::Stopped(signal)),
            _ => None,
        }
    }

    fn resume(&mut self, tid: Pid, (way_on, signal): WayOn) {
        if request(way_on, tid, signal).is_err() || way_on == libc::PTRACE_DETACH {
            self.tracees.remove(&tid);
        }
    }

    fn cause_of(&self, tid: Pid, status: i32, tracee: &Tracee, stopped: Context) -> Cause {
        let signal = libc::WSTOPSIG(status);
        let is_control =
            tracee.stays && self.intercepting.as_ref().is_some_and(|(_, signals)| signals.contains(&signal));
        let is_in_call = tracee.transfer.is_some() || stopped.call().is_some();
        match status >> 16 {
            0 if signal == SYSCALL_STOP => Cause::SystemCall,
            0 if is_control => Cause::Control(signal),
            // Untraced, the thread would never have heard of it.
            0 if is_in_call && procfs::ignores(tid, signal) => Cause::Interrupt,
            0 => Cause::Signal(signal),
            libc::PTRACE_EVENT_STOP if STOP_SIGNALS.contains(&signal) => Cause::GroupStop(signal),
            libc::PTRACE_EVENT_STOP => Cause::Interrupt,
            _ => Cause::NewThread,
        }
    }
}

/// LeakSanitizer clones a helper that attaches to every thread, and gives up if it finds us there.
/// Unlike a forked child, the helper sends no signal when it ends.
fn is_checking_for_leaks(id: TaskId) -> bool {
    let children = [TaskId::main(id.pid), id].into_iter().flat_map(procfs::children_of);
    children.filter_map(Stat::of_process).any(|child| child.exit_signal == 0)
}

/// Calls such as `epoll_wait` fail with EINTR after any stop. This has them restarted instead,
/// unless a handler is about to run, in which case they would have failed without us too.
fn restarted(stopped: Context) -> Option<Context> {
    // `close` has taken effect even when it fails.
    let was_interrupted = stopped.result() == -i64::from(libc::EINTR) && stopped.call()? != libc::SYS_close;
    was_interrupted.then(|| stopped.with_result(-ERESTARTNOHAND))
}
