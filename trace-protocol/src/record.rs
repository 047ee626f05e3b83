//! The records in a lane.
//!
//! ```text
//! tag:8 detail:8 cpu:16 kept:16 length:16 | ticks | up to three fields | tail
//! ```
//!
//! A tail is text, padded with zeros, or frames. Frames amend the lane's last stack: its `kept`
//! outermost frames stay, and the tail holds the others, innermost first. Each is an address one
//! past the instruction in progress, and an event's first frame is the traced function.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::Stamp;

/// The longest tail: enough for any path.
pub const MAX_TAIL_WORDS: usize = 512;
/// The longest record, and some words that its writer may fill with anything.
pub const MAX_RECORD_WORDS: usize = MAX_TAIL_WORDS + 16;
/// The most frames in a stack.
pub const MAX_DEPTH: usize = 8192;
/// The outermost frame of a stack that was not followed to its start.
pub const TRUNCATED: u64 = 1;

macro_rules! details {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            #[inline]
            fn decode(detail: u8) -> Option<Self> {
                [$(Self::$variant),*].get(usize::from(detail)).copied()
            }
        }
    )*};
}

details! {
    /// How a block is given up.
    Release {
        /// Freed.
        Plain,
        /// Freed before its thread allocated anything else.
        Temporary,
        /// Passed to `realloc`, which may yet fail.
        Resize,
    }

    /// What an I/O call does.
    IoOperation {
        /// Takes bytes in.
        Read,
        /// Sends bytes out.
        Write,
        /// Makes a descriptor.
        Open,
        /// Ends a descriptor.
        Close,
        /// Anything else.
        Other,
    }

    /// What a thread waits for.
    LockKind {
        /// A mutex.
        Mutex,
        /// Either side of a read-write lock.
        ReadWrite,
        /// A condition variable.
        Condition,
        /// A semaphore.
        Semaphore,
        /// A barrier.
        Barrier,
        /// Another thread's end.
        Join,
        /// A bare futex.
        Futex,
        /// A Java monitor. For these three, the address is the id of the object's class.
        Monitor,
        /// A notification on a Java object.
        Notification,
        /// The reason for which a Java thread is parked.
        Blocker,
    }

    /// How far the start of another program has come.
    ExecStage {
        /// It is about to run, or has been spawned, and should report by itself.
        Expected,
        /// The `exec` failed.
        Failed,
        /// It runs without the library, which it could not have used.
        Untraced,
    }
}

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Record {
    /// This thread writes the lane from here on. Text: its executable.
    Thread { image: u32, pid: u32, tid: u32, own_allocator: bool },
    /// The thread has moved to another lane.
    Leave,
    /// A file lies at `start..end`; `own` marks the library itself. Text: its path.
    Module { bias: u64, start: u64, end: u64, own: bool },
    /// The outer part of a stack too long for one record. Frames.
    Frames,
    /// A block was allocated. Frames.
    Allocate { address: u64, size: u64 },
    /// A block is about to be given up. A thread that records alone may repeat its last stamp here.
    Free { address: u64, release: Release },
    /// The thread's last [`Release::Resize`] failed, so the block lives on.
    Restore { address: u64 },
    /// `number` stands for an open descriptor, or for a path if that is negative. Text: its name.
    Describe { number: u32, descriptor: i32 },
    /// An I/O call on what `number` describes has ended. Frames.
    Io { operation: IoOperation, failed: bool, number: u32, ticks: u64, bytes: u64 },
    /// A wait has ended. Frames.
    Wait { kind: LockKind, address: u64, ticks: u64 },
    /// Process `pid` starts a program, which may already have reported if that was after `since`.
    /// Text: the program.
    Exec { stage: ExecStage, pid: u32, since: u64 },
    /// The agent has started in this process's JVM, or cannot.
    JavaAgent { works: bool },
    /// Some lines of the lane's next method. Each word is a bytecode's index above its line.
    JavaLines,
    /// Names a method. Text: its class's descriptor, its name, its source file and its descriptor.
    JavaMethod { id: u64 },
    /// Names a class. Text: its descriptor.
    JavaClass { id: u64 },
    /// A Java object was sampled as it was allocated. Frames.
    JavaObject { size: u64 },
}

impl Record {
    /// Writes all but the tail, and returns where that goes and the record's length.
    #[inline(always)]
    pub fn encode<'a>(
        &self,
        stamp: Stamp,
        kept: usize,
        tail_words: usize,
        out: &'a [AtomicU64; MAX_RECORD_WORDS],
    ) -> (&'a [AtomicU64], u32) {
        let put = |tag: u8, detail: u8, fields: &[u64]| {
            let (start, end) = (2 + fields.len(), 2 + fields.len() + tail_words.min(MAX_TAIL_WORDS));
            let kind = u64::from(tag) | u64::from(detail) << 8;
            out[0]
                .store(kind | u64::from(stamp.cpu) << 16 | (kept as u64) << 32 | (end as u64) << 48, Relaxed);
            out[1].store(stamp.ticks, Relaxed);
            out[2..].iter().zip(fields).for_each(|(slot, &field)| slot.store(field, Relaxed));
            (&out[start..], end as u32)
        };
        match *self {
            Self::Thread { image, pid, tid, own_allocator } => {
                put(1, own_allocator.into(), &[image.into(), pid.into(), tid.into()])
            }
            Self::Leave => put(2, 0, &[]),
            Self::Module { bias, start, end, own } => put(3, own.into(), &[bias, start, end]),
            Self::Frames => put(4, 0, &[]),
            Self::Allocate { address, size } => put(5, 0, &[address, size]),
            Self::Free { address, release } => put(6, release as u8, &[address]),
            Self::Restore { address } => put(7, 0, &[address]),
            Self::Describe { number, descriptor } => put(8, 0, &[number.into(), descriptor as u64]),
            Self::Io { operation, failed, number, ticks, bytes } => {
                put(9, (operation as u8) << 1 | u8::from(failed), &[number.into(), ticks, bytes])
            }
            Self::Wait { kind, address, ticks } => put(10, kind as u8, &[address, ticks]),
            Self::Exec { stage, pid, since } => put(11, stage as u8, &[pid.into(), since]),
            Self::JavaAgent { works } => put(12, works.into(), &[]),
            Self::JavaLines => put(13, 0, &[]),
            Self::JavaMethod { id } => put(14, 0, &[id]),
            Self::JavaClass { id } => put(15, 0, &[id]),
            Self::JavaObject { size } => put(16, 0, &[size]),
        }
    }
}

/// A record as it is read.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// What it says.
    pub record: Record,
    /// When and where it was made.
    pub stamp: Stamp,
    /// How many frames of the lane's last stack stay.
    pub kept: usize,
    /// Its text or frames.
    pub tail: &'a [AtomicU64],
    /// Its length in words.
    pub length: u32,
}

impl<'a> Entry<'a> {
    /// The stamp of the record that begins `words`.
    #[inline]
    pub fn ticks(words: &[AtomicU64; MAX_RECORD_WORDS]) -> u64 {
        words[1].load(Relaxed)
    }

    /// The record that begins `words`, unless they make no sense.
    #[inline(always)]
    pub fn decode(words: &'a [AtomicU64; MAX_RECORD_WORDS]) -> Option<Self> {
        let first = words[0].load(Relaxed);
        let (detail, length) = ((first >> 8) as u8, (first >> 48) as usize);
        let field = |index: usize| words[2 + index].load(Relaxed);
        let small = |index| field(index) as u32;
        let flag = detail & 1 != 0;
        let (record, fields) = match first as u8 {
            1 => (Record::Thread { image: small(0), pid: small(1), tid: small(2), own_allocator: flag }, 3),
            2 => (Record::Leave, 0),
            3 => (Record::Module { bias: field(0), start: field(1), end: field(2), own: flag }, 3),
            4 => (Record::Frames, 0),
            5 => (Record::Allocate { address: field(0), size: field(1) }, 2),
            6 => (Record::Free { address: field(0), release: Release::decode(detail)? }, 1),
            7 => (Record::Restore { address: field(0) }, 1),
            8 => (Record::Describe { number: small(0), descriptor: field(1) as i32 }, 2),
            9 => {
                let operation = IoOperation::decode(detail >> 1)?;
                (
                    Record::Io {
                        operation,
                        failed: flag,
                        number: small(0),
                        ticks: field(1),
                        bytes: field(2),
                    },
                    3,
                )
            }
            10 => (Record::Wait { kind: LockKind::decode(detail)?, address: field(0), ticks: field(1) }, 2),
            11 => (Record::Exec { stage: ExecStage::decode(detail)?, pid: small(0), since: field(1) }, 2),
            12 => (Record::JavaAgent { works: flag }, 0),
            13 => (Record::JavaLines, 0),
            14 => (Record::JavaMethod { id: field(0) }, 1),
            15 => (Record::JavaClass { id: field(0) }, 1),
            16 => (Record::JavaObject { size: field(0) }, 1),
            _ => return None,
        };
        Some(Self {
            record,
            stamp: Stamp { ticks: Self::ticks(words), cpu: (first >> 16) as u16 },
            kept: usize::from((first >> 32) as u16),
            tail: words.get(2 + fields..length)?,
            length: length as u32,
        })
    }

    /// The tail as text.
    pub fn text(&self) -> impl Iterator<Item = u8> {
        self.tail.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).take_while(|&byte| byte != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_record_reads_back_as_written() {
        let records = [
            Record::Thread { image: 1, pid: 2, tid: 3, own_allocator: true },
            Record::Leave,
            Record::Module { bias: 1, start: 2, end: u64::MAX, own: true },
            Record::Frames,
            Record::Allocate { address: 1, size: u64::MAX },
            Record::Free { address: 1, release: Release::Resize },
            Record::Restore { address: 1 },
            Record::Describe { number: 1, descriptor: -1 },
            Record::Io { operation: IoOperation::Other, failed: true, number: 1, ticks: 2, bytes: 3 },
            Record::Wait { kind: LockKind::Futex, address: 1, ticks: 2 },
            Record::Exec { stage: ExecStage::Untraced, pid: 1, since: 2 },
            Record::JavaAgent { works: true },
            Record::JavaLines,
            Record::JavaMethod { id: 1 },
            Record::JavaClass { id: 2 },
            Record::JavaObject { size: 3 },
        ];
        let words = [const { AtomicU64::new(0) }; MAX_RECORD_WORDS];
        let stamp = Stamp { ticks: u64::MAX, cpu: 4095 };
        for record in records {
            let (tail, length) = record.encode(stamp, MAX_DEPTH, MAX_TAIL_WORDS, &words);
            tail[0].store(u64::from_ne_bytes(*b"path\0\0\0\0"), Relaxed);
            let entry = Entry::decode(&words).unwrap();
            assert_eq!((entry.record, entry.stamp, entry.kept), (record, stamp, MAX_DEPTH));
            assert_eq!((entry.length, entry.tail.len()), (length, MAX_TAIL_WORDS));
            assert!(entry.text().eq(*b"path"));
        }
    }

    #[test]
    fn an_unknown_tag_or_an_impossible_length_is_refused() {
        let words = [const { AtomicU64::new(0) }; MAX_RECORD_WORDS];
        for first in [2 << 48, 5 | 3 << 48, 4 | (MAX_RECORD_WORDS as u64 + 1) << 48, 6 | 9 << 8 | 3 << 48] {
            words[0].store(first, Relaxed);
            assert!(Entry::decode(&words).is_none(), "{first:x}");
        }
    }
}
