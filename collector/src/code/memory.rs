//! The two ways to see a target's stack: a copy that the kernel made, or its memory as it is.

use std::io::IoSliceMut;

use erprof_unwind::Memory;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};

use crate::procfs::Pid;

/// Copies stretches of a process's memory, each an address and a length, as far as they can be read.
pub fn read_into(pid: Pid, stretches: &[(u64, usize)], buffer: &mut [u8]) -> nix::Result<usize> {
    let remote: Vec<_> =
        stretches.iter().map(|&(base, len)| RemoteIoVec { base: base as usize, len }).collect();
    process_vm_readv(nix::unistd::Pid::from_raw(pid), &mut [IoSliceMut::new(buffer)], &remote)
}

fn word_at(bytes: &[u8], start: u64, address: u64) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(address.checked_sub(start)? as usize..)?.first_chunk()?))
}

pub struct StackCopy<'a> {
    pub sp: u64,
    pub bytes: &'a [u8],
}

impl Memory for StackCopy<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        word_at(self.bytes, self.sp, address)
    }
}

/// The memory of a thread that is not running, read a stretch at a time as the walk climbs.
pub struct LiveMemory {
    tid: Pid,
    start: u64,
    bytes: Vec<u8>,
    /// The lowest and highest address that was read.
    pub extent: (u64, u64),
}

impl LiveMemory {
    const PAGE: u64 = 4096;
    const FIRST_STRETCH: usize = 8 << 10;
    const LONGEST_STRETCH: usize = 128 << 10;

    pub fn of(tid: Pid) -> Self {
        Self { tid, start: 0, bytes: Vec::new(), extent: (u64::MAX, 0) }
    }

    fn load(&mut self, address: u64) {
        // Most stacks are shallow. One that runs on past the last stretch may be very deep.
        let runs_on = address.wrapping_sub(self.start) < self.bytes.len() as u64 + Self::PAGE / 4;
        let length = if runs_on { 2 * self.bytes.len() } else { 0 };
        self.bytes.resize(length.clamp(Self::FIRST_STRETCH, Self::LONGEST_STRETCH), 0);
        self.start = address - address % Self::PAGE;
        let read = read_into(self.tid, &[(self.start, self.bytes.len())], &mut self.bytes);
        self.bytes.truncate(read.unwrap_or(0));
    }
}

impl Memory for LiveMemory {
    fn read(&mut self, address: u64) -> Option<u64> {
        let word = word_at(&self.bytes, self.start, address).or_else(|| {
            self.load(address);
            word_at(&self.bytes, self.start, address)
        })?;
        self.extent = (self.extent.0.min(address), self.extent.1.max(address));
        Some(word)
    }
}
