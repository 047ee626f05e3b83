//! What each descriptor refers to. The kernel is asked when a descriptor is first used, so it does
//! not matter how the process came by it.

use core::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use core::ops::RangeInclusive;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use erprof_trace_protocol::Record;

use crate::process::PROCESS;
use crate::recorder::Recorder;
use crate::session::Session;
use crate::sys::system_call;
use crate::text::Path;

/// The kernel's default ceiling. Higher descriptors are described at every use.
const REMEMBERED: usize = 1 << 20;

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
        let _ = name_socket(name, descriptor, libc::SYS_getpeername, "to")
            || name_socket(name, descriptor, libc::SYS_getsockname, "at");
    }
    true
}

/// Names a socket after the address that `query` gives, if it has one.
fn name_socket(name: &mut Path, descriptor: i32, query: i64, relation: &str) -> bool {
    let mut address = [0_u8; size_of::<libc::sockaddr_storage>()];
    let mut length = address.len() as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes.
    unsafe { system_call(query, [descriptor as usize, &raw mut address as usize, &raw mut length as usize]) };
    let [family_0, family_1, port_0, port_1, a, b, c, d, ref rest @ ..] = address;
    let port = u16::from_be_bytes([port_0, port_1]);
    let host = match i32::from(u16::from_ne_bytes([family_0, family_1])) {
        libc::AF_INET if port != 0 => Some(Ipv4Addr::new(a, b, c, d).into()),
        libc::AF_INET6 if port != 0 => rest.first_chunk::<16>().map(|&bytes| Ipv6Addr::from(bytes).into()),
        libc::AF_UNIX if length > 2 => None,
        _ => return false,
    };
    name.clear();
    name.append(format_args!("socket {relation} "));
    match (host, address.get(2..length as usize).unwrap_or_default()) {
        (Some(host), _) => name.append(format_args!("{}", SocketAddr::new(host, port))),
        (None, [0, abstract_name @ ..]) => [b"@", abstract_name].iter().for_each(|part| name.push(part)),
        (None, path) => name.push(path),
    }
    true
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
