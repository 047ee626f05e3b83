//! What each descriptor refers to. The kernel is asked when a descriptor is first used, so it does
//! not matter how the process came by it.

use core::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use erprof_trace_protocol::Record;

use crate::process::PROCESS;
use crate::recorder::Recorder;
use crate::session::Session;
use crate::sys::system_call;
use crate::text::Path;

/// The kernel's default ceiling. Higher descriptors are described at every use.
const REMEMBERED: usize = 1 << 20;
/// The kernel's default for the ports that it picks itself.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;

/// The ports at which connections were accepted. Unlike the descriptors' numbers, this outlasts a fork.
static SERVED_PORTS: [AtomicBool; 1 << u16::BITS] = [const { AtomicBool::new(false) }; _];

/// What an I/O call acts on.
#[derive(Clone, Copy)]
pub enum Subject {
    Descriptor(i32),
    /// A C string, which may be a bad pointer, and the descriptor that it is relative to.
    Path(i32, usize),
}

pub struct Descriptors {
    issued: AtomicU32,
    /// No descriptor from this one on has a number.
    end: AtomicU32,
    /// The number under which the collector knows each descriptor, or 0.
    numbers: [AtomicU32; REMEMBERED],
}

impl Descriptors {
    /// Notes that these descriptors may come to mean something else.
    pub fn forget(&self, range: RangeInclusive<i32>) {
        let end =
            (self.end.load(Relaxed) as usize).min(usize::try_from(*range.end()).map_or(0, |last| last + 1));
        let mut known = self.numbers.get(*range.start() as usize..end).unwrap_or_default().iter();
        if known.clone().any(|number| number.load(Relaxed) != 0) && !PROCESS.is_borrowed() {
            known.by_ref().for_each(|number| number.store(0, Relaxed));
        }
    }

    /// The number under which the collector knows `subject`.
    #[inline]
    pub fn number(&self, session: &Session, recorder: &mut Recorder, subject: Subject) -> u32 {
        let slot = match subject {
            Subject::Descriptor(descriptor) => self.numbers.get(descriptor as usize),
            Subject::Path(..) => None,
        };
        match slot.map_or(0, |slot| slot.load(Acquire)) {
            0 => self.describe(session, recorder, subject, slot),
            number => number,
        }
    }

    #[cold]
    fn describe(
        &self,
        session: &Session,
        recorder: &mut Recorder,
        subject: Subject,
        slot: Option<&AtomicU32>,
    ) -> u32 {
        let name = &mut recorder.name;
        let (descriptor, open) = match subject {
            Subject::Descriptor(descriptor) => (descriptor, name_descriptor(name, descriptor)),
            Subject::Path(directory, path) => {
                name_path(name, directory, path);
                (-1, false)
            }
        };
        let number = self.issued.fetch_add(1, Relaxed).wrapping_add(1);
        recorder.lane.put_text(session, Record::Describe { number, descriptor }, name.bytes());
        if let Some(slot) = slot.filter(|_| open && !PROCESS.is_borrowed()) {
            self.end.fetch_max(descriptor as u32 + 1, Relaxed);
            slot.store(number, Release);
        }
        number
    }
}

/// Notes that the connections at this socket's port are a server's.
pub fn note_served(listener: i32) {
    if let Some(port) = End::of(listener, libc::SYS_getsockname).port() {
        SERVED_PORTS[usize::from(port)].store(true, Relaxed);
    }
}

/// Whether a connection between these ports is a server's. For one that another program accepted and
/// handed over, only their numbers can tell.
fn is_served(own: u16, peer: u16) -> bool {
    SERVED_PORTS[usize::from(own)].load(Relaxed)
        || (own < FIRST_EPHEMERAL_PORT && peer >= FIRST_EPHEMERAL_PORT)
}

/// Returns whether the descriptor is open.
fn name_descriptor(name: &mut Path, descriptor: i32) -> bool {
    if !name.read_link(format_args!("/proc/thread-self/fd/{descriptor}")) {
        // SAFETY: this command only asks.
        let open =
            unsafe { system_call(libc::SYS_fcntl, [descriptor as usize, libc::F_GETFD as usize]) } >= 0;
        name.append(format_args!("<{} {descriptor}>", if open { "Descriptor" } else { "Bad descriptor" }));
        return open;
    }
    if name.bytes().starts_with(b"socket:") {
        let [peer, own] =
            [libc::SYS_getpeername, libc::SYS_getsockname].map(|query| End::of(descriptor, query));
        // A server's connections go by its own address, since each client's port is a new one.
        let is_server = own.port().zip(peer.port()).is_some_and(|(own, peer)| is_served(own, peer));
        let _ = (!is_server && peer.name(name, "to")) || own.name(name, "at");
    }
    true
}

/// The address of one end of a socket.
struct End {
    bytes: [u8; size_of::<libc::sockaddr_storage>()],
    length: libc::socklen_t,
}

impl End {
    fn of(descriptor: i32, query: i64) -> Self {
        let mut end = Self { bytes: [0; _], length: size_of::<libc::sockaddr_storage>() as _ };
        // SAFETY: the kernel writes at most `length` bytes.
        unsafe {
            system_call(
                query,
                [descriptor as usize, &raw mut end.bytes as usize, &raw mut end.length as usize],
            )
        };
        end
    }

    fn family(&self) -> i32 {
        u16::from_ne_bytes([self.bytes[0], self.bytes[1]]).into()
    }

    fn internet(&self) -> Option<SocketAddr> {
        let [_, _, port_0, port_1, a, b, c, d, ref rest @ ..] = self.bytes;
        let host = match self.family() {
            libc::AF_INET => Ipv4Addr::new(a, b, c, d).into(),
            libc::AF_INET6 => Ipv6Addr::from(*rest.first_chunk::<16>()?).into(),
            _ => return None,
        };
        Some(SocketAddr::new(host, u16::from_be_bytes([port_0, port_1])))
            .filter(|address| address.port() != 0)
    }

    fn port(&self) -> Option<u16> {
        self.internet().map(|address| address.port())
    }

    /// Names a socket after this end, and tells whether it has an address.
    fn name(&self, name: &mut Path, relation: &str) -> bool {
        let path = self.bytes.get(2..self.length as usize).filter(|_| self.family() == libc::AF_UNIX);
        let (internet, path) = (self.internet(), path.unwrap_or_default());
        if internet.is_none() && path.is_empty() {
            return false;
        }
        name.clear();
        name.append(format_args!("socket {relation} "));
        match (internet, path) {
            (Some(address), _) => name.append(format_args!("{address}")),
            (None, [0, abstract_name @ ..]) => [b"@", abstract_name].iter().for_each(|part| name.push(part)),
            (None, path) => name.push(path),
        }
        true
    }
}

fn name_path(name: &mut Path, directory: i32, path: usize) {
    name.clear();
    name.push_untrusted(path);
    if name.bytes().first().is_some_and(|&first| first != b'/') {
        let found = match directory {
            libc::AT_FDCWD => name.read_link(format_args!("/proc/thread-self/cwd")),
            _ => name.read_link(format_args!("/proc/thread-self/fd/{directory}")),
        };
        if found {
            name.push(b"/");
        }
        name.push_untrusted(path);
    }
}
