//! What a recording's log holds.
//!
//! Times are nanoseconds since the recording began. Records are stored by position, so released
//! types only ever gain enum variants, at the end.

use std::fmt::Write;
use std::fs::Metadata;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::{
    Collection, Descriptor, EventKind, FrameId, Lock, ObjectId, ProcessId, StackId, StackTotal, StreamId,
    SymbolId, ThreadId,
};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    Header(Box<Header>),
    Stream(EventKind),
    Object(LoadObject),
    Process(Process),
    Thread(Thread),
    ThreadName(ThreadId, String),
    ThreadEnd(ThreadId, u64),
    Frame(Frame),
    /// Each parent is given as a distance back, which is usually 1 and so takes one byte. Stacks and
    /// totals are most of a log, and come in batches because a record takes far longer to decode.
    Stacks(Vec<(u32, FrameId)>),
    SamplePoint(SamplePoint),
    Pause(u64),
    Resume(u64),
    Notice(String),
    Totals(StreamId, Vec<StackTotal>),
    /// Also holds the final length of the event file, so that a cut one is noticed.
    End(End, u64),
    Descriptor(Descriptor),
    Lock(Lock),
    Symbol(Symbol),
    /// What a frame turned out to be.
    FrameChange(FrameId, Frame),
    Collection(Collection),
    /// A notice that says which traced events are missing.
    Gap(String),
}

/// What was run, where, and how it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The release of erprof that made the recording.
    pub collector_version: String,
    /// The target's command line.
    pub command: Vec<String>,
    /// The target's process id.
    pub pid: u32,
    /// The target's working directory.
    pub directory: String,
    /// The user's `-C` notes.
    pub comments: Vec<String>,
    /// The machine.
    pub host: Host,
    /// When the recording began, in nanoseconds since the Unix epoch.
    pub start_unix_ns: u64,
    /// This recording's rank in a parallel job.
    pub rank: Option<u32>,
    /// The collection settings as (name, value), worded for the user.
    pub settings: Vec<(String, String)>,
}

/// The machine that a recording was made on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// The host name.
    pub name: String,
    /// The operating system and its release.
    pub os: String,
    /// The processor architecture, as `uname -m` gives it.
    pub architecture: String,
    /// How many processors were online.
    pub cpus: u32,
    /// The page size in bytes.
    pub page_size: u32,
}

/// An executable or shared library that a process mapped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadObject {
    /// Its path in the target, or a name in brackets such as `[vdso]`.
    pub path: String,
    /// Which build it was.
    pub identity: Identity,
}

impl LoadObject {
    /// The last component of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// What tells one build of a file from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Identity {
    /// The linker's build id.
    BuildId(Vec<u8>),
    /// For a file without a build id.
    Stamp {
        /// The length in bytes.
        size: u64,
        /// The modification time, in nanoseconds since the Unix epoch.
        modified_ns: u64,
    },
    /// The file could not be read, so its frames hold file offsets and no file may name them.
    Unreadable,
    /// No file is read: its frames are [`Frame::Named`].
    Nominal,
}

impl Identity {
    /// The identity of a file with this build id and metadata.
    pub fn of(build_id: Option<&[u8]>, file: &Metadata) -> Self {
        if let Some(id) = build_id {
            return Self::BuildId(id.to_vec());
        }
        let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self::Stamp { size: file.len(), modified_ns: modified.unwrap_or_default().as_nanos() as u64 }
    }

    pub(crate) fn hex(&self) -> String {
        match self {
            Self::BuildId(id) => id.iter().take(32).fold(String::new(), |mut text, byte| {
                let _ = write!(text, "{byte:02x}");
                text
            }),
            Self::Stamp { size, modified_ns } => format!("{size:x}-{modified_ns:x}"),
            Self::Unreadable | Self::Nominal => "0".to_owned(),
        }
    }
}

/// One program image: a fork begins a new one, and so does an exec.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// The kernel's process id.
    pub pid: u32,
    /// The image that forked this one, or that this one replaced.
    pub parent: Option<ProcessId>,
    /// The main executable.
    pub executable: Option<ObjectId>,
    /// The program's name.
    pub name: String,
    /// When it began.
    pub start: u64,
}

/// A thread of one [`Process`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// The image it ran in.
    pub process: ProcessId,
    /// The kernel's thread id.
    pub tid: u32,
    /// Its last name.
    pub name: String,
    /// When it began.
    pub start: u64,
    /// When it ended, if that was seen.
    pub end: Option<u64>,
}

/// One level of a call stack.
///
/// An address lies within the instruction that was running: for a caller it is the return address
/// less one, so it can be looked up as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Frame {
    /// Code in a file.
    Code {
        /// The file.
        object: ObjectId,
        /// The address as the file's own headers and symbols count them.
        address: u64,
    },
    /// Code that no file backs, such as a JIT compiler's.
    Anonymous {
        /// The image whose memory held it.
        process: ProcessId,
        /// The address in that memory.
        address: u64,
    },
    /// Stands for what could not be seen.
    Marker(Marker),
    /// Code that is known by its name, and not by an address in a file.
    Named {
        /// The function.
        symbol: SymbolId,
        /// The line in its source file, or 0.
        line: u32,
        /// Where the instruction was, or 0.
        address: u64,
        /// Whether it is inlined into the frame that calls it.
        is_inlined: bool,
    },
}

/// A function that no file has to be read for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Symbol {
    /// What it belongs to, usually an object that is [`Identity::Nominal`].
    pub object: ObjectId,
    /// As in the source, with any parameters.
    pub name: String,
    /// Without parameters.
    pub short_name: String,
    /// As the linker or the runtime knew it.
    pub mangled: String,
    /// The file that defines it.
    pub source: Option<String>,
    /// The lines of that file that have its code, in order, if they are known.
    pub lines: Vec<u32>,
}

impl Symbol {
    /// A function of which only one name is known.
    pub fn plain(object: ObjectId, name: &str) -> Self {
        Self { object, name: name.into(), short_name: name.into(), mangled: name.into(), ..Self::default() }
    }
}

/// A named row for what could not be sampled or unwound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Marker {
    /// Time in the kernel whose caller was not seen.
    SystemTime,
    /// Counted by the kernel, but covered by no sample.
    Unsampled,
    /// The outermost frame of a stack that was not followed to its start.
    TruncatedStack,
    /// An address outside all known code.
    Unknown,
}

impl Marker {
    /// The name of its row.
    pub fn name(self) -> &'static str {
        match self {
            Self::SystemTime => "<System time>",
            Self::Unsampled => "<Unsampled>",
            Self::TruncatedStack => "<Truncated-stack>",
            Self::Unknown => "<Unknown>",
        }
    }
}

/// A stack: its innermost frame, and the stack of that frame's callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackNode {
    /// The callers. Always a smaller id than this node's.
    pub parent: StackId,
    /// The innermost frame.
    pub frame: FrameId,
}

/// Resources used by the target and its descendants since the start, by the kernel's count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// CPU time in user mode.
    pub user_ns: u64,
    /// CPU time in the kernel.
    pub system_ns: u64,
    /// Page faults served from memory.
    pub minor_faults: u64,
    /// Page faults that waited for storage.
    pub major_faults: u64,
    /// 512-byte blocks read from storage.
    pub blocks_in: u64,
    /// 512-byte blocks written to storage.
    pub blocks_out: u64,
    /// Times a thread gave up its processor to wait.
    pub voluntary_switches: u64,
    /// Times a thread was preempted.
    pub involuntary_switches: u64,
    /// Resident memory at this moment; at the end, the peak of the largest process.
    pub resident_bytes: u64,
}

impl Usage {
    /// From the figures that only grow, in the order of the fields.
    pub fn of_counts(counts: [u64; 8], resident_bytes: u64) -> Self {
        Self {
            user_ns: counts[0],
            system_ns: counts[1],
            minor_faults: counts[2],
            major_faults: counts[3],
            blocks_in: counts[4],
            blocks_out: counts[5],
            voluntary_switches: counts[6],
            involuntary_switches: counts[7],
            resident_bytes,
        }
    }
}

/// A snapshot of resource usage. "Sample N" is the interval that ends at point N, counting from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SamplePoint {
    /// When it was taken.
    pub time: u64,
    /// Why it was taken, or the label that the program gave it.
    pub label: String,
    /// The usage so far.
    pub usage: Usage,
}

/// A stretch during which no events were recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    /// When it began.
    pub start: u64,
    /// When recording resumed, if it did.
    pub end: Option<u64>,
}

/// How a recording ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// When.
    pub time: u64,
    /// What had become of the target.
    pub outcome: Outcome,
}

/// What became of the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It exited with this status.
    Exited(i32),
    /// This signal killed it.
    Killed(i32),
    /// It was left running.
    LeftRunning,
    /// It ended, but was not the collector's child, so its status is unknown.
    Ended,
}
