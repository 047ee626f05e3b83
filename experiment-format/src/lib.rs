//! The `NAME.er` directory: its records, its writer and its reader.
//!
//! An experiment holds one *recording* for each collector that wrote to it: one, or one per MPI
//! rank. A recording is a *log* of definitions (processes, threads, stacks, totals) and a file of
//! timed *events* that refer to them. `docs/experiment-format.md` gives the bytes.

mod chunk;
mod codec;
mod columns;
mod directory;
mod error;
mod event;
mod ids;
mod java;
mod reader;
mod record;
mod seal;
mod snapshot;
mod store;
mod totals;
mod trace;
mod writer;

pub use directory::{Experiment, FORMAT_VERSION};
pub use error::Error;
pub use event::{Event, EventKind, MAX_VALUES, Unit, WaitReason};
pub use ids::{DescriptorId, FrameId, LockId, ObjectId, ProcessId, StackId, StreamId, SymbolId, ThreadId};
pub use java::{Collection, INTERPRETER, JAVA_METHODS, JVM_LIBRARY, JVM_STUBS, find_java_source};
pub use reader::{EventChunk, EventFile, Recording, State};
pub use record::{
    End, Frame, Header, Host, Identity, LoadObject, Marker, Outcome, Pause, Process, SamplePoint, StackNode,
    Symbol, Thread, Usage,
};
pub use seal::{is_altered, seal};
pub use snapshot::*;
pub use store::Draft;
pub use totals::StackTotal;
pub use trace::{Blocks, Descriptor, IoOperation, Lock, LockKind};
pub use writer::Writer;
