//! The collector's end of the API in `include/collectorAPI.h`.
//!
//! A call connects to the abstract socket `erprof-PID`, sends one packet, and waits for us to
//! close the connection, which says that the request has taken effect.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, Backlog, MsgFlags, SockFlag, SockType, UnixAddr, sockopt};

use crate::jit::{Contents, Entry};
use crate::procfs::{Pid, Stat};
use crate::snapshot::Occasion;

/// No chain of parents is longer.
const MOST_GENERATIONS: usize = 4096;

#[derive(Debug, PartialEq)]
pub enum Request {
    Pause,
    Resume,
    Sample(String),
    Terminate,
    /// The process is taking memory with `sbrk`.
    Break(Pid),
    Snapshot(Pid, Occasion),
    Code(Pid, Entry),
}

pub struct Api {
    listener: UnixListener,
    /// Callers that have connected, but not yet spoken.
    callers: Vec<UnixStream>,
}

impl Api {
    pub fn listen() -> nix::Result<Self> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let listener = socket::socket(AddressFamily::Unix, SockType::SeqPacket, flags, None)?;
        let address = UnixAddr::new_abstract(format!("erprof-{}", std::process::id()).as_bytes())?;
        socket::bind(listener.as_raw_fd(), &address)?;
        socket::listen(&listener, Backlog::MAXCONN)?;
        Ok(Self { listener: listener.into(), callers: Vec::new() })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.callers.iter().map(AsFd::as_fd).chain([self.listener.as_fd()])
    }

    /// The requests that have arrived. Each caller waits until its connection is dropped.
    pub fn take(&mut self) -> Vec<(Request, UnixStream)> {
        self.callers.extend(self.listener.incoming().map_while(Result::ok).filter(is_from_descendant));
        let mut requests = Vec::new();
        for caller in std::mem::take(&mut self.callers) {
            let mut packet = [0; 256];
            match socket::recv(caller.as_raw_fd(), &mut packet, MsgFlags::MSG_DONTWAIT)
                .map(|length| &packet[..length])
            {
                Err(Errno::EAGAIN) => self.callers.push(caller),
                Ok(b"p") => requests.push((Request::Pause, caller)),
                Ok(b"r") => requests.push((Request::Resume, caller)),
                Ok(b"t") => requests.push((Request::Terminate, caller)),
                Ok([b's', label @ ..]) => {
                    requests.push((Request::Sample(String::from_utf8_lossy(label).into_owned()), caller))
                }
                Ok(b"b") => requests.extend(pid_of(&caller).map(|pid| (Request::Break(pid), caller))),
                Ok([b'h', label @ ..]) => {
                    let label = if label.is_empty() { "api".into() } else { String::from_utf8_lossy(label) };
                    let occasion = Occasion::Labelled(label.into_owned());
                    requests.extend(pid_of(&caller).map(|pid| (Request::Snapshot(pid, occasion), caller)));
                }
                Ok([b'x', floor @ ..]) => {
                    let occasion =
                        Occasion::Exit { stack_floor: floor.try_into().map_or(0, u64::from_ne_bytes) };
                    requests.extend(pid_of(&caller).map(|pid| (Request::Snapshot(pid, occasion), caller)));
                }
                Ok([letter @ (b'f' | b'u'), line @ ..]) => {
                    let unloaded = |entry| Entry { contents: Contents::Nothing, ..entry };
                    let entry = Entry::of_line(line)
                        .map(|entry| if *letter == b'u' { unloaded(entry) } else { entry });
                    requests.extend(
                        pid_of(&caller).zip(entry).map(|(pid, entry)| (Request::Code(pid, entry), caller)),
                    );
                }
                _ => {}
            }
        }
        requests
    }
}

fn pid_of(caller: &UnixStream) -> Option<Pid> {
    socket::getsockopt(caller, sockopt::PeerCredentials).ok().map(|credentials| credentials.pid())
}

/// Anyone on the machine can connect to an abstract socket.
fn is_from_descendant(caller: &UnixStream) -> bool {
    let ancestors = std::iter::successors(pid_of(caller), |&pid| Some(Stat::of_process(pid)?.parent));
    ancestors.take(MOST_GENERATIONS).any(|pid| pid == std::process::id() as Pid)
}
