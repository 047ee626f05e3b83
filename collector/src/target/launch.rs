//! Starts the target, holding it just before its exec until the samplers are ready.

use std::ffi::{CString, OsString};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::unistd::{ForkResult, execvp, fork};

use super::{CannotRun, Program, inherited, signals};
use crate::procfs::Pid;

/// A child that waits to become the target. If this is dropped, it exits instead.
pub struct Held {
    pub pid: Pid,
    program: PathBuf,
    /// A byte from us lets it go. From it, the end of the stream says that the exec succeeded.
    link: UnixStream,
}

impl Held {
    /// Must be called while we have one thread, and before we change our signals or limits.
    pub fn fork(
        program: &Program,
        command: &[OsString],
        environment: &[(OsString, OsString)],
        ignored: &[i32],
    ) -> Result<Self> {
        let path = CString::new(program.path.as_os_str().as_bytes())?;
        let arguments =
            command.iter().map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let (link, mut childs_link) = UnixStream::pair()?;
        // SAFETY: with one thread, the child is free to do anything.
        if let ForkResult::Parent { child } = unsafe { fork() }.context("cannot start a process")? {
            return Ok(Self { pid: child.as_raw(), program: program.path.clone(), link });
        }
        drop(link);
        inherited::restore();
        // Should we die, or fail to intercept one, a control signal must still not kill the target.
        ignored.iter().for_each(|&signal| signals::set_disposition(signal, libc::SIG_IGN));
        for (name, value) in environment {
            // SAFETY: there is no other thread to read the environment.
            unsafe { std::env::set_var(name, value) };
        }
        if childs_link.read_exact(&mut [0]).is_ok() {
            let Err(cause) = execvp(&path, &arguments);
            let _ = childs_link.write_all(&(cause as i32).to_ne_bytes());
        }
        // SAFETY: ends the child without running the parent's destructors.
        unsafe { libc::_exit(127) }
    }

    /// Lets the child exec, and waits until it has. If it is traced, it may stop on the way and
    /// need `attend`.
    pub fn release(mut self, mut attend: impl FnMut()) -> Result<(), CannotRun> {
        let _ = self.link.write_all(&[1]).and(self.link.set_read_timeout(Some(Duration::from_millis(5))));
        let mut cause = [0; 4];
        loop {
            match self.link.read(&mut cause).map_err(|error| error.kind()) {
                Ok(1..) => {
                    return Err(CannotRun::new(&self.program, Errno::from_raw(i32::from_ne_bytes(cause))));
                }
                Err(ErrorKind::WouldBlock) => attend(),
                Err(ErrorKind::Interrupted) => {}
                _ => return Ok(()),
            }
        }
    }
}
