//! The frame of a log: a header, then buffers of events, each from one thread.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Result, bail, ensure};

use super::events::{self, Visitor};

const MAGIC: [u8; 4] = 0x4d50_5a01_u32.to_le_bytes();
const BUFFER_MAGIC: [u8; 4] = 0x4d50_4c01_u32.to_le_bytes();
const DATA_VERSION: u8 = 17;
/// The part of the header that comes before its three texts.
pub const FIXED_HEADER_BYTES: usize = 38;
const BUFFER_HEADER_BYTES: u64 = 48;

/// Where a log is kept. It is read piece by piece, since it may be far larger than a snapshot.
pub trait Storage: Send + Sync {
    /// How many of the first `most` bytes there are. Only those may then be read.
    fn length_up_to(&self, most: u64) -> io::Result<u64>;

    /// Fills `into` with the bytes at `offset`.
    fn fill(&self, into: &mut [u8], offset: u64) -> io::Result<()>;

    /// Whether it was found to end too early.
    fn is_cut(&self) -> bool {
        false
    }
}

impl Storage for File {
    fn length_up_to(&self, most: u64) -> io::Result<u64> {
        Ok(most.min(self.metadata()?.len()))
    }

    fn fill(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(into, offset)
    }
}

impl Storage for Vec<u8> {
    fn length_up_to(&self, most: u64) -> io::Result<u64> {
        Ok(most.min(self.len() as u64))
    }

    fn fill(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        io::Read::read_exact(&mut self.get(offset as usize..).unwrap_or_default(), into)
    }
}

/// Whether a file that begins so is a log of either of Mono's profilers.
pub fn is_log(start: &[u8]) -> bool {
    start.starts_with(&MAGIC) || is_logging_format(start)
}

/// Those begin with block 1: its length, a time, a version, and the name of the runtime.
fn is_logging_format(start: &[u8]) -> bool {
    matches!(start, [1, 0, _, _, 0, 0, ..]) && start.windows(4).any(|name| name == b"mono")
}

/// Refuses a log that begins so, unless it is of the one version that is understood.
pub fn check_version(start: &[u8]) -> Result<()> {
    const ADVICE: &str = "record with `mono --profile=log:heapshot` in Mono 6";
    ensure!(!is_logging_format(start), "it is in the format of Mono's old \"logging\" profiler; {ADVICE}");
    ensure!(start.starts_with(&MAGIC), "it is not a log of Mono's profiler");
    match start.get(6) {
        None | Some(&DATA_VERSION) => Ok(()),
        Some(other) => {
            bail!("it is of MLPD data version {other}, and only version {DATA_VERSION} is read; {ADVICE}")
        }
    }
}

/// Where a buffer's events lie, and what their fields count from.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub offset: u64,
    length: u32,
    pub time_base: u64,
    pub pointer_base: u64,
    pub object_base: u64,
    pub thread: u64,
    pub method_base: u64,
}

/// Why the buffers end before the file does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Truncated,
    DamagedAt(u64),
}

pub struct Log {
    storage: Box<dyn Storage>,
    /// When it began, by the clock of the events.
    pub start_time: u64,
    pub pid: u32,
    first_buffer: u64,
}

/// The buffers of a log, in the order of its file.
pub struct Buffers<'a> {
    storage: &'a dyn Storage,
    offset: u64,
    pub fault: Option<Fault>,
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}

impl Log {
    pub fn open(storage: Box<dyn Storage>) -> Result<Self> {
        const CUT: &str = "it is truncated within its header";
        let mut header = vec![0; storage.length_up_to(FIXED_HEADER_BYTES as u64)? as usize];
        storage.fill(&mut header, 0)?;
        check_version(&header)?;
        ensure!(header.len() == FIXED_HEADER_BYTES, CUT);
        let mut offset = FIXED_HEADER_BYTES as u64;
        for _text in ["arguments", "architecture", "system"] {
            let mut size = [0; 4];
            ensure!(storage.length_up_to(offset + 4)? == offset + 4, CUT);
            storage.fill(&mut size, offset)?;
            offset += 4 + u64::from(u32::from_le_bytes(size));
        }
        ensure!(storage.length_up_to(offset)? == offset, CUT);
        let (start_time, pid) =
            (u64::from_le_bytes(array(&header, 16)), u32::from_le_bytes(array(&header, 32)));
        Ok(Self { storage, start_time, pid, first_buffer: offset })
    }

    pub fn buffers(&self) -> Buffers<'_> {
        Buffers { storage: &*self.storage, offset: self.first_buffer, fault: None }
    }

    /// Shows a visitor the events of a buffer. If one cannot be understood, gives the time of the one before.
    pub fn visit(
        &self,
        buffer: &Buffer,
        scratch: &mut Vec<u8>,
        visitor: &mut impl Visitor,
    ) -> io::Result<Option<u64>> {
        let length = buffer.length as usize;
        scratch.resize(scratch.len().max(length), 0);
        self.storage.fill(&mut scratch[..length], buffer.offset)?;
        Ok(events::decode(buffer, &scratch[..length], visitor).err())
    }
}

impl Buffers<'_> {
    /// How many of the next `wanted` bytes there are.
    fn present(&self, wanted: u64) -> io::Result<u64> {
        Ok(self.storage.length_up_to(self.offset + wanted)?.saturating_sub(self.offset))
    }

    fn read(&mut self) -> io::Result<Option<Buffer>> {
        let present = self.present(BUFFER_HEADER_BYTES)?;
        if present < BUFFER_HEADER_BYTES {
            self.fault = (present > 0 || self.storage.is_cut()).then_some(Fault::Truncated);
            return Ok(None);
        }
        let mut header = [0; BUFFER_HEADER_BYTES as usize];
        self.storage.fill(&mut header, self.offset)?;
        if !header.starts_with(&BUFFER_MAGIC) {
            self.fault = Some(Fault::DamagedAt(self.offset));
            return Ok(None);
        }
        self.offset += BUFFER_HEADER_BYTES;
        let (offset, declared) = (self.offset, u32::from_le_bytes(array(&header, 4)));
        // A buffer that is cut may hold the end of a snapshot before its own.
        let length = self.present(declared.into())? as u32;
        self.fault = (length < declared).then_some(Fault::Truncated);
        self.offset += u64::from(length);
        let [time_base, pointer_base, object_base, thread, method_base] =
            [8, 16, 24, 32, 40].map(|at| u64::from_le_bytes(array(&header, at)));
        Ok(Some(Buffer { offset, length, time_base, pointer_base, object_base, thread, method_base }))
    }
}

impl Iterator for Buffers<'_> {
    type Item = io::Result<Buffer>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.fault.is_some() { None } else { self.read().transpose() }
    }
}
