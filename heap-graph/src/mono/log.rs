//! The frame of a log: a header, then buffers of events, each from one thread.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use super::events::{self, Visitor};

const MAGIC: [u8; 4] = 0x4d50_5a01_u32.to_le_bytes();
const BUFFER_MAGIC: [u8; 4] = 0x4d50_4c01_u32.to_le_bytes();
const DATA_VERSION: u8 = 17;
/// The part of the header that comes before its three texts.
pub const FIXED_HEADER_BYTES: usize = 38;
const BUFFER_HEADER_BYTES: u64 = 48;

/// Where a log is kept. It is read piece by piece, since it may be far larger than a snapshot.
pub trait Storage: Send + Sync {
    /// How many bytes there are.
    fn length(&self) -> io::Result<u64>;

    /// Fills `into` with the bytes at `offset`.
    fn fill(&self, into: &mut [u8], offset: u64) -> io::Result<()>;
}

impl Storage for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn fill(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(into, offset)
    }
}

impl Storage for Vec<u8> {
    fn length(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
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
    pub buffers: Vec<Buffer>,
    pub fault: Option<Fault>,
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}

impl Log {
    pub fn open(storage: Box<dyn Storage>) -> Result<Self> {
        const CUT: &str = "it is truncated within its header";
        let length = storage.length()?;
        let mut header = vec![0; length.min(FIXED_HEADER_BYTES as u64) as usize];
        storage.fill(&mut header, 0)?;
        check_version(&header)?;
        ensure!(header.len() == FIXED_HEADER_BYTES, CUT);
        let mut offset = FIXED_HEADER_BYTES as u64;
        for _text in ["arguments", "architecture", "system"] {
            let mut size = [0; 4];
            storage.fill(&mut size, offset).ok().context(CUT)?;
            offset += 4 + u64::from(u32::from_le_bytes(size));
        }
        ensure!(offset <= length, CUT);
        let (start_time, pid) =
            (u64::from_le_bytes(array(&header, 16)), u32::from_le_bytes(array(&header, 32)));
        let mut log = Self { storage, start_time, pid, buffers: Vec::new(), fault: None };
        log.fault = log.find_buffers(offset, length)?;
        Ok(log)
    }

    fn find_buffers(&mut self, mut offset: u64, end: u64) -> io::Result<Option<Fault>> {
        let mut header = [0; BUFFER_HEADER_BYTES as usize];
        while offset < end {
            if end - offset < BUFFER_HEADER_BYTES {
                return Ok(Some(Fault::Truncated));
            }
            self.storage.fill(&mut header, offset)?;
            if !header.starts_with(&BUFFER_MAGIC) {
                return Ok(Some(Fault::DamagedAt(offset)));
            }
            let length = u32::from_le_bytes(array(&header, 4));
            let [time_base, pointer_base, object_base, thread, method_base] =
                [8, 16, 24, 32, 40].map(|at| u64::from_le_bytes(array(&header, at)));
            offset += BUFFER_HEADER_BYTES;
            // The last buffer may hold the end of a snapshot before its own.
            let present = u64::from(length).min(end - offset) as u32;
            self.buffers.push(Buffer {
                offset,
                length: present,
                time_base,
                pointer_base,
                object_base,
                thread,
                method_base,
            });
            offset += u64::from(length);
        }
        Ok((offset > end).then_some(Fault::Truncated))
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
