//! What heap, I/O and lock tracing add to a recording.

use serde::{Deserialize, Serialize};

use crate::{ObjectId, ProcessId, SymbolId};

/// Which blocks a heap stream holds. Every event has the time, thread and stack of the allocation,
/// so that a filter selects the same blocks in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blocks {
    /// All.
    Allocated,
    /// Those freed before their thread allocated again.
    Temporary,
    /// Those not freed when their process ended. Written at that time.
    Leaked,
    /// Those alive when their process's heap was largest. Written when it ends.
    AtPeak,
    /// Those that no chain of pointers led to in the snapshot at their process's exit.
    Lost,
    /// The others in that snapshot.
    Reachable,
}

/// What an I/O call did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IoOperation {
    /// Took bytes in.
    Read,
    /// Sent bytes out.
    Write,
    /// Made a descriptor.
    Open,
    /// Ended a descriptor.
    Close,
    /// Anything else.
    Other,
}

/// What I/O calls acted on: a descriptor from its opening to its closing, or a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Descriptor {
    /// The image that used it.
    pub process: ProcessId,
    /// Its number there; a path has none.
    pub number: Option<u32>,
    /// The file's path, or a description such as `pipe:[7]`.
    pub name: String,
}

/// What a thread can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LockKind {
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
    /// The end of another thread.
    Join,
    /// A bare futex.
    Futex,
    /// The monitor of any Java object of the class that the symbol names.
    Monitor(SymbolId),
    /// A notification on such an object.
    Notification(SymbolId),
    /// Such an object, as the reason for which `LockSupport` parked a thread.
    Blocker(SymbolId),
    /// Another tool recorded it, and did not say.
    Unknown,
}

/// Something that was waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lock {
    /// What it is.
    pub kind: LockKind,
    /// The image that held it.
    pub process: ProcessId,
    /// Its address there, or 0 if it has none.
    pub address: u64,
    /// For a global, its file and its address as that file counts them.
    pub global: Option<(ObjectId, u64)>,
}
