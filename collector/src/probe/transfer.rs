//! Finishes a read or write that our stop cut short.
//!
//! To the kernel, a request to stop looks like a signal: a long write to a pipe returns what it has
//! written so far. A program without signal handlers never expects that. So the thread is made to
//! transfer the rest, and is then given the sum as the result of its own call.

use std::ffi::CString;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use erprof_unwind::Memory;
use libc::*;

use crate::arch::Context;
use crate::code::LiveMemory;
use crate::procfs::{self, Pid};

/// The most that Linux transfers in one call.
const LONGEST_TRANSFER: u64 = 0x7fff_f000;
/// /dev/zero, /dev/urandom and their kin, which always fill a read.
const MEMORY_DEVICES: u32 = 1;
/// The kernel's private results for a call that a signal interrupted before it did anything.
const RESTART_RESULTS: std::ops::RangeInclusive<i64> = -516..=-512;

#[derive(Debug)]
pub struct Transfer {
    /// The thread as it left its own call, with the result so far.
    pub original: Context,
    plan: Plan,
    /// Whether the thread is inside a call of ours. It stops on the way in and on the way out.
    entered: bool,
    has_failed: bool,
}

/// The call that goes on with a transfer.
#[derive(Debug)]
struct Plan {
    call: i64,
    arguments: [u64; 6],
    /// Which argument takes the address, if any does, and which the length.
    slots: (Option<usize>, usize),
    /// The start and length of all that was asked for.
    buffers: Vec<(u64, u64)>,
}

impl Transfer {
    /// What is left of the call that a stopped thread is returning from.
    pub fn rest_of(tid: Pid, original: Context) -> Option<Self> {
        (original.is_64_bit() && original.result() > 0).then_some(())?;
        let call = original.call()?;
        let plan = Plan::of(call, original.arguments(), &mut LiveMemory::of(tid))?;
        let this = Self { original, plan, entered: false, has_failed: false };
        this.next_call()?;
        // A program's own sandbox may kill it for a call that it never makes.
        let is_allowed = this.plan.call == call
            || procfs::filter_count(tid) == procfs::filter_count(std::process::id() as Pid);
        (is_allowed && this.plan.is_never_short(tid)?).then_some(this)
    }

    /// The registers with which to make the next call, if there is one.
    pub fn next_call(&self) -> Option<Context> {
        let Plan { call, mut arguments, slots: (address, length), .. } = self.plan;
        let mut done = self.original.result() as u64;
        let room = LONGEST_TRANSFER.checked_sub(done).filter(|&room| room > 0 && !self.has_failed)?;
        for &(start, size) in &self.plan.buffers {
            if done < size {
                address.into_iter().for_each(|slot| arguments[slot] = start.wrapping_add(done));
                arguments[length] = (size - done).min(room);
                return Some(self.original.calling(call, arguments));
            }
            done -= size;
        }
        None
    }

    /// Takes a system call stop, and tells whether our call has returned.
    pub fn has_returned(&mut self, stopped: Context) -> bool {
        self.entered = !self.entered;
        match stopped.result() {
            _ if self.entered => return false,
            more @ 1.. => self.original = self.original.with_result(self.original.result() + more),
            // If the signal is one that the program handles, its own stop ends the transfer.
            result => self.has_failed = !RESTART_RESULTS.contains(&result) && result != -i64::from(EINTR),
        }
        true
    }
}

#[allow(non_upper_case_globals, reason = "libc's names for system calls")]
impl Plan {
    /// A vectored call goes on as a plain one for each buffer.
    fn of(call: i64, arguments: [u64; 6], memory: &mut LiveMemory) -> Option<Self> {
        let [descriptor, data, length, flags, ..] = arguments;
        let plan = |call, arguments, slots, buffers| Some(Self { call, arguments, slots, buffers });
        let plain = |call, flags, buffers| plan(call, [descriptor, 0, 0, flags, 0, 0], (Some(1), 2), buffers);
        let mut message = || {
            let (vector, count) = (memory.read(data.checked_add(16)?)?, memory.read(data.checked_add(24)?)?);
            vectors(memory, vector, count)
        };
        // A call that has sent something raises no SIGPIPE.
        let sending = |flags: u64| flags & !(MSG_FASTOPEN as u64) | MSG_NOSIGNAL as u64;
        match call {
            SYS_getrandom => plan(call, arguments, (Some(0), 1), vec![(descriptor, data)]),
            // These advance their own offsets.
            SYS_sendfile => plan(call, arguments, (None, 3), vec![(0, arguments[3])]),
            SYS_copy_file_range => plan(call, arguments, (None, 4), vec![(0, arguments[4])]),
            SYS_read | SYS_pread64 | SYS_write | SYS_recvfrom => plain(call, flags, vec![(data, length)]),
            SYS_sendto => plain(call, sending(flags), vec![(data, length)]),
            SYS_sendmsg => plain(SYS_sendto, sending(length), message()?),
            SYS_recvmsg => plain(SYS_recvfrom, length, message()?),
            SYS_preadv2 | SYS_pwritev2 if arguments[5] as i32 != 0 => None,
            SYS_readv | SYS_preadv | SYS_preadv2 => plain(SYS_read, 0, vectors(memory, data, length)?),
            SYS_writev | SYS_pwritev2 => plain(SYS_write, 0, vectors(memory, data, length)?),
            _ => None,
        }
    }

    /// Whether only a signal, an error or the end of the data could have stopped the call. To go on
    /// after a count that is short by nature might block for ever.
    fn is_never_short(&self, tid: Pid) -> Option<bool> {
        if matches!(self.call, SYS_getrandom | SYS_copy_file_range) {
            return Some(true);
        }
        let link = format!("/proc/{tid}/fd/{}", self.arguments[0] as i32);
        let file = std::fs::metadata(&link).ok()?;
        let (kind, device) =
            (file.file_type(), file.file_type().is_char_device().then(|| major(file.rdev())));
        let is_terminal = matches!(device, Some(4 | 5 | 136..=143));
        Some(match self.call {
            SYS_read | SYS_pread64 => device == Some(MEMORY_DEVICES),
            SYS_recvfrom => {
                self.arguments[3] as i32 & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL && is_stream(&link)
            }
            SYS_sendfile => !kind.is_fifo(),
            _ => kind.is_socket() || kind.is_fifo() || is_terminal,
        })
    }
}

/// The start and length of each `iovec`.
fn vectors(memory: &mut LiveMemory, address: u64, count: u64) -> Option<Vec<(u64, u64)>> {
    let mut word = |index: u64| memory.read(address.checked_add(8 * index)?);
    (0..count.min(UIO_MAXIOV as u64)).map(|index| word(2 * index).zip(word(2 * index + 1))).collect()
}

/// A second receive from a datagram socket would join two messages.
fn is_stream(link: &str) -> bool {
    let (Ok(path), mut name) = (CString::new(link), [0u8; 32]) else { return false };
    // SAFETY: both strings end in NUL, and the kernel writes at most the length given.
    unsafe {
        getxattr(path.as_ptr(), c"system.sockprotoname".as_ptr(), name.as_mut_ptr().cast(), name.len())
    };
    name.starts_with(b"TCP") || name.starts_with(b"UNIX-STREAM")
}
