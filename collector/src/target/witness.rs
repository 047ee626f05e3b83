//! A small process beside the target, which tells how a signal was addressed.
//!
//! A signal sent to our process group reaches the target by itself, while one sent to our pid has
//! to be passed on; yet both look the same to us. The witness is in the group too, with every
//! signal blocked: what is pending there went to the group.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::unistd::{ForkResult, fork, getppid};

use super::inherited;
use crate::procfs::{self, Pid, Stat};

/// Any other request is a signal's number.
const WATCH_TARGET: u8 = 0;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Witness {
    pub pid: Pid,
    link: UnixStream,
}

impl Witness {
    /// Must be called while we have one thread.
    pub fn fork(target: Pid) -> std::io::Result<Self> {
        let (link, childs_link) = UnixStream::pair()?;
        link.set_read_timeout(Some(PATIENCE))?;
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        // SAFETY: with one thread, the child is free to do anything.
        let forked = unsafe { fork() };
        if let Ok(ForkResult::Child) = forked {
            serve(childs_link, target);
        }
        mask.thread_set_mask()?;
        let ForkResult::Parent { child } = forked? else { unreachable!("the child never returns") };
        Ok(Self { pid: child.as_raw(), link })
    }

    /// Whether the signal that we just got was sent to the whole group.
    pub fn also_got(&mut self, signal: i32) -> bool {
        let mut answer = [0];
        self.link.write_all(&[signal as u8]).and_then(|()| self.link.read_exact(&mut answer)).is_ok()
            && answer == [1]
    }

    /// Asks to be continued if the target is: we are about to stop because it has.
    pub fn watch_target(&mut self) {
        let _ = self.link.write_all(&[WATCH_TARGET]);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // Reaped here, since the init of a container may never do it.
        let pid = nix::unistd::Pid::from_raw(self.pid);
        let flags = nix::sys::wait::WaitPidFlag::WNOHANG;
        if nix::sys::wait::waitpid(pid, Some(flags)) == Ok(nix::sys::wait::WaitStatus::StillAlive) {
            let _ = (kill(pid, Signal::SIGKILL), nix::sys::wait::waitpid(pid, None));
        }
    }
}

fn serve(mut link: UnixStream, target: Pid) -> ! {
    // Under our name, `pkill collect` would reach it too, and pass for a signal to the group.
    let _ = nix::sys::prctl::set_name(c"signal-witness");
    inherited::blank_command_line();
    for descriptor in
        procfs::numbered_entries("/proc/self/fd").into_iter().filter(|&other| other != link.as_raw_fd())
    {
        // SAFETY: their owners are never dropped, since this function does not return.
        unsafe { libc::close(descriptor) };
    }
    let collector = getppid();
    let is_stopped = |pid| Stat::of_process(pid).is_some_and(|stat| matches!(stat.state, 'T' | 't'));
    let mut request = [0];
    while link.read_exact(&mut request).is_ok() {
        if request != [WATCH_TARGET] {
            let _ = link.write_all(&[take_pending(request[0].into()).into()]);
            continue;
        }
        loop {
            std::thread::sleep(Duration::from_millis(20));
            if !is_stopped(collector.as_raw()) {
                break;
            } else if !is_stopped(target) {
                let _ = kill(collector, Signal::SIGCONT);
            }
        }
    }
    // SAFETY: ends the child without running the parent's destructors.
    unsafe { libc::_exit(0) }
}

fn take_pending(signal: i32) -> bool {
    // SAFETY: the set and the zero timeout are valid for the calls. nix's sets lack real-time signals.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::sigtimedwait(&set, std::ptr::null_mut(), &std::mem::zeroed()) == signal
    }
}
