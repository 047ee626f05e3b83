//! Finishes a read or write that our stop cut short.
//!
//! To the kernel, a request to stop looks like a signal: a long write to a pipe returns what it has
//! written so far. A program without signal handlers never expects that. So the thread is made to
//! transfer the rest, and is then given the sum as the result of its own call.

use std::collections::VecDeque;
use std::ffi::CString;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use erprof_unwind::Memory;
use libc::*;

use crate::arch::Context;
use crate::code::LiveMemory;
use crate::procfs::Pid;

/// The most that Linux transfers in one call.
const LONGEST_TRANSFER: u64 = 0x7fff_f000;
/// /dev/zero, /dev/urandom and their kin, which always fill a read.
const MEMORY_DEVICES: u32 = 1;

/// A system call, and how many bytes it asks for.
type Piece = (i64, [u64; 6], u64);

#[derive(Debug)]
pub struct Transfer {
    /// The thread as it left its own call, with the result so far.
    pub original: Context,
    pieces: VecDeque<Piece>,
    /// Whether the thread has entered the first piece. It stops on the way in and on the way out.
    entered: bool,
}

impl Transfer {
    /// What is left of the call that a stopped thread is returning from.
    pub fn rest_of(tid: Pid, original: Context) -> Option<Self> {
        let done =
            u64::try_from(original.result()).ok().filter(|&done| (1..LONGEST_TRANSFER).contains(&done))?;
        let pieces = pieces(tid, original.call()?, original.arguments(), done)?;
        (!pieces.is_empty()).then_some(Self { original, pieces, entered: false })
    }

    /// The registers with which to make the next call, if there is one.
    pub fn next_call(&self) -> Option<Context> {
        self.pieces.front().map(|&(call, arguments, _)| self.original.calling(call, arguments))
    }

    /// Takes a system call stop, and tells whether the piece has returned.
    pub fn has_returned(&mut self, stopped: Context) -> bool {
        self.entered = !self.entered;
        if !self.entered {
            let more = stopped.result().max(0);
            self.original = self.original.with_result(self.original.result() + more);
            // This time we did not interrupt, so a short count is what the program would have seen.
            if self.pieces.pop_front().is_none_or(|(.., wanted)| (more as u64) < wanted) {
                self.pieces.clear();
            }
        }
        !self.entered
    }
}

#[allow(non_upper_case_globals, reason = "libc's names for system calls")]
fn pieces(tid: Pid, call: i64, mut arguments: [u64; 6], done: u64) -> Option<VecDeque<Piece>> {
    let [descriptor, data, length, flags, ..] = arguments;
    let link = format!("/proc/{tid}/fd/{}", descriptor as i32);
    let memory = &mut LiveMemory::of(tid);
    let (buffers, flags) = match call {
        SYS_getrandom => {
            let rest = data.min(LONGEST_TRANSFER).checked_sub(done).filter(|&rest| rest > 0)?;
            return Some([(call, [descriptor.wrapping_add(done), rest, length, 0, 0, 0], rest)].into());
        }
        // These advance their own offsets.
        SYS_sendfile | SYS_copy_file_range => {
            let count = &mut arguments[if call == SYS_sendfile { 3 } else { 4 }];
            *count = (*count).min(LONGEST_TRANSFER).checked_sub(done).filter(|&rest| rest > 0)?;
            let rest = *count;
            return Some([(call, arguments, rest)].into());
        }
        SYS_read | SYS_write => (vec![(data, length)], 0),
        SYS_sendto | SYS_recvfrom => (vec![(data, length)], flags),
        SYS_writev => (vectors(memory, data, length)?, 0),
        SYS_sendmsg => {
            let (vector, count) = (memory.read(data.checked_add(16)?)?, memory.read(data.checked_add(24)?)?);
            (vectors(memory, vector, count)?, length)
        }
        _ => return None,
    };
    let rest = beyond(buffers, done);
    rest.first()?;
    let file = std::fs::metadata(&link).ok()?;
    let (kind, flags) = (file.file_type(), flags as i32);
    let (call, flags) = match call {
        SYS_read if kind.is_char_device() && major(file.rdev()) == MEMORY_DEVICES => (call, 0),
        SYS_recvfrom if flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL && is_stream(&link) => (call, flags),
        SYS_read | SYS_recvfrom => return None,
        // A call that has sent something raises no SIGPIPE.
        _ if kind.is_socket() => (SYS_sendto, flags & !MSG_FASTOPEN | MSG_NOSIGNAL),
        _ if kind.is_fifo() || kind.is_char_device() => (SYS_write, 0),
        _ => return None,
    };
    Some(
        rest.into_iter()
            .map(|(start, length)| (call, [descriptor, start, length, flags as u64, 0, 0], length))
            .collect(),
    )
}

/// The start and length of each `iovec`.
fn vectors(memory: &mut LiveMemory, address: u64, count: u64) -> Option<Vec<(u64, u64)>> {
    let mut word = |index: u64| memory.read(address.checked_add(8 * index)?);
    (0..count.min(UIO_MAXIOV as u64)).map(|index| word(2 * index).zip(word(2 * index + 1))).collect()
}

/// The buffers without their first `done` bytes.
fn beyond(mut buffers: Vec<(u64, u64)>, mut done: u64) -> Vec<(u64, u64)> {
    buffers.retain_mut(|(start, length)| {
        let skipped = done.min(*length);
        (*start, *length, done) = (start.wrapping_add(skipped), *length - skipped, done - skipped);
        *length > 0
    });
    buffers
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
