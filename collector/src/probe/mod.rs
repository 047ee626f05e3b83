//! Stops a thread with ptrace for just long enough to walk its stack.
//!
//! We attach for each probe and detach straight after. A thread that stayed traced would stop at
//! every signal, lose its privileges in an exec, and be closed to debuggers and leak checkers.
//! Only `-l` and `-y` keep the target traced, since they must intercept a signal.

mod sleepers;
mod stacks;
mod transfer;

use nix::errno::Errno;
use nix::sys::ptrace;
use rustc_hash::FxHashMap;

pub use sleepers::SleepWatch;
pub use stacks::Walked;
use transfer::Transfer;

use crate::arch::Context;
use crate::procfs::{self, Pid, Schedule, Stat, TaskId};
use crate::tasks::Task;

/// The kernel's private code for "restart this call, unless a signal handler runs first".
const ERESTARTNOHAND: i64 = 514;
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

/// What a probe is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// The ptrace engine's sample of a thread that was ready to run, and its counts at that moment.
    Running(Schedule),
    /// Time that perf does not show: in the kernel, or deeper than its copy of the stack.
    Hidden,
    /// The stack of a sleeping thread, where that takes more registers than `/proc` gives.
    Asleep,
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

#[derive(Default)]
pub struct Prober {
    tracees: FxHashMap<Pid, Tracee>,
    /// The process that stays traced, and the signals to take from it.
    intercepting: Option<(Pid, Vec<i32>)>,
    is_letting_go: bool,
    /// Whether a thread on another processor has been asked to stop, and so is about to.
    pub expects_stop: bool,
}

/// nix's requests cannot pass on a real-time signal.
fn request(request: libc::c_uint, tid: Pid, data: i32) -> Result<(), Errno> {
    // SAFETY: these requests take a plain number, and no address.
    Errno::result(unsafe { libc::ptrace(request, tid, 0usize, data as usize) }).map(drop)
}

impl Prober {
    fn attach(&mut self, tid: Pid, stays: bool) -> Result<&mut Tracee, Errno> {
        if !self.tracees.contains_key(&tid) {
            let options = libc::PTRACE_O_TRACESYSGOOD | if stays { libc::PTRACE_O_TRACECLONE } else { 0 };
            request(libc::PTRACE_SEIZE, tid, options)?;
        }
        Ok(self.tracees.entry(tid).or_insert(Tracee { stays, ..Tracee::default() }))
    }

    /// Finds out whether a thread may be traced. It is let go at its next stop.
    pub fn test(&mut self, tid: Pid) -> Result<(), Errno> {
        self.attach(tid, false)?;
        request(libc::PTRACE_INTERRUPT, tid, 0)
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
        if task.has_leak_checker && is_checking_for_leaks(task.id) {
            return Err(Errno::EBUSY);
        }
        let tracee = self.attach(task.id.tid, false)?;
        let used = task.account.used;
        if let Some(probe) = &mut tracee.probe {
            // It has not stopped yet. If it is running, that is one long call into the kernel.
            task.account.awaited = used.saturating_sub(probe.used);
            return Ok(());
        }
        tracee.probe = Some(Probe { purpose, weight, used });
        if tracee.transfer.is_none() {
            request(libc::PTRACE_INTERRUPT, task.id.tid, 0).inspect_err(|_| self.forget(task.id.tid))?;
            self.expects_stop |= nix::sched::sched_getcpu() != Ok(task.cpu as usize);
        }
        Ok(())
    }

    /// Says that a thread has ended.
    pub fn forget(&mut self, tid: Pid) {
        self.tracees.remove(&tid);
    }

    /// Asks every thread that we hold to stop once more, to be let go. Tells whether there is any.
    pub fn let_go(&mut self) -> bool {
        (self.is_letting_go, self.intercepting) = (true, None);
        self.tracees.retain(|&tid, _| request(libc::PTRACE_INTERRUPT, tid, 0).is_ok());
        self.is_letting_go = !self.tracees.is_empty();
        self.is_letting_go
    }

    /// Handles the stop that `wait` reported with `status`, and lets the thread go on. `inspect`
    /// sees the thread while it is stopped, if it was being probed.
    pub fn stopped(&mut self, tid: Pid, status: i32, inspect: impl FnOnce(Probe, Context)) -> Option<News> {
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let is_stop_signal = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal);
        let pid = nix::unistd::Pid::from_raw(tid);
        let Ok(stopped) = ptrace::getregs(pid).map(Context) else {
            // Not traced, so this is a child of ours that has stopped.
            return is_stop_signal.then_some(News::Stopped(signal));
        };
        self.expects_stop = false;
        let mut tracee = self.tracees.remove(&tid).unwrap_or_else(|| {
            // A new thread, or one that took its leader's id in an exec.
            let stays =
                self.intercepting.as_ref().is_some_and(|(pid, _)| procfs::process_of(tid) == Some(*pid));
            Tracee { stays, ..Tracee::default() }
        });
        let is_signal = event == 0 && signal != SYSCALL_STOP;
        let is_control = is_signal
            && tracee.stays
            && self.intercepting.as_ref().is_some_and(|(_, signals)| signals.contains(&signal));
        let is_group_stop = event == libc::PTRACE_EVENT_STOP && is_stop_signal;
        let deliver = if is_signal && !is_control { signal } else { 0 };

        // Only we disturbed the thread, so it must not notice.
        let is_our_doing = (event == libc::PTRACE_EVENT_STOP && !is_group_stop) || is_control;
        let (mut context, mut transfer) = (stopped, tracee.transfer.take());
        let mut next_call = None;
        if let Some(ongoing) = &mut transfer {
            if signal == SYSCALL_STOP && !ongoing.has_returned(stopped) {
                tracee.transfer = transfer;
                self.tracees.insert(tid, tracee);
                let _ = request(libc::PTRACE_SYSCALL, tid, 0);
                return None;
            }
            context = ongoing.original;
            next_call = ongoing.next_call().filter(|_| signal == SYSCALL_STOP || is_our_doing);
        } else if is_our_doing && stopped.is_64_bit() {
            transfer = Transfer::rest_of(tid, stopped);
            next_call = transfer.as_ref().and_then(Transfer::next_call);
        }
        if let Some(probe) = tracee.probe.take() {
            inspect(probe, context);
        }
        next_call = next_call.filter(|_| !self.is_letting_go);
        if let Some(registers) =
            next_call.or(transfer.is_some().then_some(context)).or_else(|| restarted(stopped))
        {
            let _ = ptrace::setregs(pid, registers.0);
        }
        tracee.transfer = transfer.filter(|_| next_call.is_some());

        let stays = tracee.stays && !self.is_letting_go;
        let resume = match () {
            () if tracee.transfer.is_some() => libc::PTRACE_SYSCALL,
            () if !stays => libc::PTRACE_DETACH,
            () if is_group_stop => libc::PTRACE_LISTEN,
            () => libc::PTRACE_CONT,
        };
        if request(resume, tid, deliver).is_ok() && resume != libc::PTRACE_DETACH {
            self.tracees.insert(tid, tracee);
        }
        is_control
            .then_some(News::Control(signal))
            .or((is_group_stop && stays).then_some(News::Stopped(signal)))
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
