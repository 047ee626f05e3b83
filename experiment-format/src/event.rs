//! Timed events, and what their values mean.

use serde::{Deserialize, Serialize};

use crate::{Blocks, IoOperation, StackId, ThreadId};

/// How many values an event can hold.
pub const MAX_VALUES: usize = 4;

/// Something that happened on a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// Nanoseconds since the recording began. Events are only roughly in order.
    pub time: u64,
    /// The thread it happened in.
    pub thread: ThreadId,
    /// The processor that the thread last ran on.
    pub cpu: u32,
    /// Where it happened.
    pub stack: StackId,
    /// As its stream's [`EventKind`] says; the rest are 0.
    pub values: [u64; MAX_VALUES],
}

/// What the events of a stream are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    /// Values: the nanoseconds of CPU time, user and system, that the sample stands for.
    Cpu,
    /// Values: nanoseconds that a thread spent off the processor, then the [`WaitReason`].
    Wait,
    /// Values: how many occurrences the sample stands for.
    Counter {
        /// The counter's name, which is also its metric's.
        name: String,
        /// What it counts in.
        unit: Unit,
    },
    /// Values: bytes, how many blocks of equal size they make up, then the address. The count is 1
    /// unless blocks were sampled.
    Heap {
        /// Which blocks.
        blocks: Blocks,
        /// Whether each event is a random sample, weighted so that sums are unbiased.
        sampled: bool,
    },
    /// A point on the curve of a process's memory, without a stack. Values: the bytes in live
    /// blocks, then the resident bytes as last seen, or 0.
    HeapSize,
    /// Stamped at the call's end. Values: nanoseconds, bytes, then the
    /// [`DescriptorId`](crate::DescriptorId).
    Io {
        /// What the calls did.
        operation: IoOperation,
        /// Whether they failed.
        failed: bool,
    },
    /// Stamped at the wait's end. Values: nanoseconds, then the [`LockId`](crate::LockId).
    Sync,
    /// Values: an amount of a metric that another tool defined.
    Imported {
        /// As commands spell it.
        name: String,
        /// As headings spell it.
        title: String,
        /// What it counts in.
        unit: Unit,
        /// Whether reports show it unasked.
        is_shown: bool,
    },
    /// A random sample of Java objects, weighted so that sums are unbiased. The innermost frame names
    /// their class. Values: bytes, then how many objects of equal size they make up.
    JavaObjects,
}

impl EventKind {
    /// How many values its events hold.
    pub fn width(&self) -> usize {
        match self {
            Self::Cpu | Self::Counter { .. } | Self::Imported { .. } => 1,
            Self::Wait | Self::HeapSize | Self::Sync | Self::JavaObjects => 2,
            Self::Heap { .. } | Self::Io { .. } => 3,
        }
    }

    /// How many of the leading values are amounts, and so are summed into the totals.
    pub fn amounts(&self) -> usize {
        match self {
            Self::Cpu | Self::Counter { .. } | Self::Imported { .. } | Self::Wait | Self::Sync => 1,
            Self::Heap { .. } | Self::Io { .. } | Self::JavaObjects => 2,
            Self::HeapSize => 0,
        }
    }
}

/// What an amount is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unit {
    /// Time.
    Nanoseconds,
    /// Size.
    Bytes,
    /// Occurrences.
    Count,
}

/// Why a thread was off the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    /// Asleep: on a timer, I/O, a lock or another process.
    Blocked = 0,
    /// Ready, but waiting for a processor.
    RunQueue = 1,
}
