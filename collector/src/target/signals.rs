//! Receiving signals, and standing in for the target towards whoever started us.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use libc::*;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::SigSet;
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::Witness;
use crate::procfs::Pid;

pub fn set_disposition(number: i32, disposition: sighandler_t) {
    // SAFETY: callers pass SIG_DFL or SIG_IGN, so no code of ours is installed.
    unsafe { signal(number, disposition) };
}

/// Sends ourselves a signal, and takes its default action.
fn suffer(number: i32) {
    // SAFETY: the earlier action is saved whole, and put back unchanged.
    unsafe {
        let mut earlier = std::mem::zeroed();
        sigaction(number, &std::mem::zeroed(), &mut earlier);
        raise(number);
        sigaction(number, &earlier, std::ptr::null_mut());
    }
}

/// Ends as the target did, so that a shell or a script sees the same.
pub fn die_by(number: i32) {
    // Our core file would overwrite the target's.
    let _ = (setrlimit(Resource::RLIMIT_CORE, 0, 0), nix::sys::prctl::set_dumpable(false));
    suffer(number);
}

/// A signal that we received.
#[derive(Clone, Copy)]
pub struct Received {
    pub number: i32,
    /// The process that sent it, or 0.
    pub sender: Pid,
    /// What `sigqueue` sent along.
    value: Option<sigval>,
}

/// Turns signals into something to poll for.
pub struct Inbox(SignalDelivery<UnixStream, WithRawSiginfo>);

impl Inbox {
    pub fn open(numbers: impl IntoIterator<Item = i32>) -> std::io::Result<Self> {
        // Our own output must not stop us in the background.
        [SIGTTIN, SIGTTOU].into_iter().for_each(|number| set_disposition(number, SIG_IGN));
        let (read, write) = UnixStream::pair()?;
        let delivery =
            SignalDelivery::with_pipe(read, write, WithRawSiginfo, numbers.into_iter().chain([SIGCHLD]))?;
        SigSet::empty().thread_set_mask()?;
        Ok(Self(delivery))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.get_read().as_fd()
    }

    /// The signals since the last call. SIGCHLD only ends a wait, and is left out.
    pub fn take(&mut self) -> Vec<Received> {
        let received = |info: siginfo_t| {
            let from_process = matches!(info.si_code, SI_USER | SI_QUEUE | SI_TKILL);
            // SAFETY: with these codes, the kernel has filled in these fields.
            let (sender, value) = unsafe {
                (from_process.then(|| info.si_pid()), (info.si_code == SI_QUEUE).then(|| info.si_value()))
            };
            Received { number: info.si_signo, sender: sender.unwrap_or(0), value }
        };
        self.0.pending().filter(|info| info.si_signo != SIGCHLD).map(received).collect()
    }
}

/// Passes signals on to a target that we started, and stops when it is stopped from the terminal.
pub struct Relay {
    target: Pid,
    witness: Witness,
    asked_to_stop: bool,
}

impl Relay {
    /// Must be called while we have one thread.
    pub fn new(target: Pid) -> std::io::Result<Self> {
        Ok(Self { target, witness: Witness::fork(target)?, asked_to_stop: false })
    }

    /// Every signal that people send to programs.
    pub fn signals() -> impl Iterator<Item = i32> {
        let standard =
            [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGTSTP];
        standard
            .into_iter()
            .chain([SIGURG, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO, SIGPWR, SIGXCPU])
            .chain(SIGRTMIN()..=SIGRTMAX())
    }

    /// Whether the target has received its own copy of the signal.
    pub fn reached_target(&mut self, number: i32) -> bool {
        let group_of = |pid| nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid)));
        self.witness.also_got(number) && group_of(self.target) == group_of(0)
    }

    pub fn pass_on(&mut self, Received { number, sender, value }: Received) {
        if matches!(number, SIGTSTP | SIGCONT) {
            self.asked_to_stop = number == SIGTSTP;
        }
        // What the target sends to its parent must not come back to it. A limit of our own is ours.
        let is_for_target = sender != self.target && (sender != 0 || number != SIGXCPU);
        if sender != self.witness.pid && !self.reached_target(number) && is_for_target {
            // SAFETY: takes no pointer. The target is our unreaped child, so its id is still its own.
            unsafe {
                value.map_or_else(|| kill(self.target, number), |value| sigqueue(self.target, number, value))
            };
        }
    }

    /// Stops us too, so that a shell sees it. If the target was singled out with SIGSTOP, we stop
    /// only if nothing else needs us: `is_idle`.
    pub fn target_stopped(&mut self, number: i32, is_idle: bool) {
        if number != SIGSTOP || self.asked_to_stop || is_idle {
            self.witness.watch_target();
            suffer(number);
        }
    }
}
