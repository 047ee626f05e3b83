//! Timed events, and what their values mean.

use serde::{Deserialize, Serialize};

use crate::{StackId, ThreadId};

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
}

impl EventKind {
    /// How many values its events hold.
    pub fn width(&self) -> usize {
        match self {
            Self::Cpu | Self::Counter { .. } => 1,
            Self::Wait => 2,
        }
    }

    /// How many of the leading values are amounts, and so are summed into the totals.
    pub fn amounts(&self) -> usize {
        match self {
            Self::Cpu | Self::Counter { .. } | Self::Wait => 1,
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
