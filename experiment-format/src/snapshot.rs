//! Heap snapshots: which blocks a process had, and what pointed to them. Never their contents.
//!
//! Each is a file of chunks beside its recording, `main.N.snapshot`, which appears when it is whole.

use std::collections::BTreeSet;
use std::fs::{DirEntry, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::directory::open_regular;
use crate::store::Medium;
use crate::{Error, Experiment, ProcessId, Recording, StackId, chunk, codec};

/// Items of a table in one chunk.
const BATCH: usize = 1 << 16;
/// Names are longer than numbers.
const NAME_BATCH: usize = 1 << 8;

/// What a list of snapshots shows of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotHeading {
    /// Whose heap it is.
    pub process: ProcessId,
    /// Nanoseconds since the recording began.
    pub time: u64,
    /// Why it was taken, or the label that the program gave it.
    pub label: String,
    /// For how long the process was stopped, in nanoseconds.
    pub pause: u64,
    /// How many blocks it holds.
    pub blocks: u64,
    /// Their sizes, summed.
    pub bytes: u64,
}

/// A live allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotBlock {
    /// The same in every snapshot of its process, and never given to another block of it.
    pub serial: u64,
    /// The bytes that were asked for.
    pub size: u64,
    /// Where it was allocated.
    pub stack: StackId,
    /// Its dynamic type, in [`Snapshot::types`], if it begins with a pointer to a vtable.
    pub dynamic_type: Option<u32>,
    /// How many of [`Snapshot::references`] are its own.
    pub references: u32,
}

/// Where a pointer from outside the heap lay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RootKind {
    /// In a global variable.
    Global,
    /// In the live part of a thread's stack.
    Stack,
    /// In a thread's registers.
    Register,
    /// In a thread's local storage.
    ThreadLocal,
    /// In memory that the program mapped for itself.
    Mapping,
}

/// A place outside the heap that points into it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RootOrigin {
    /// What kind of place.
    pub kind: RootKind,
    /// The variable, thread or mapping, as users know it.
    pub name: String,
}

/// A pointer from outside the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SnapshotRoot {
    /// Its place, in [`Snapshot::origins`].
    pub origin: u32,
    /// Its target, in [`Snapshot::blocks`].
    pub block: u32,
}

/// The heap of one process at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// When and why it was taken.
    pub heading: SnapshotHeading,
    /// The names of C++ types.
    pub types: Vec<String>,
    /// In order of address.
    pub blocks: Vec<SnapshotBlock>,
    /// The distinct other blocks that the first block points into, then the second's, and so on.
    pub references: Vec<u32>,
    /// The places that hold roots.
    pub origins: Vec<RootOrigin>,
    /// Distinct.
    pub roots: Vec<SnapshotRoot>,
}

/// A chunk of a stored [`Snapshot`]: the next items of one of its tables.
#[derive(Serialize, Deserialize)]
pub enum SnapshotPiece {
    /// The first.
    Heading(SnapshotHeading),
    /// Of [`Snapshot::types`].
    Types(Vec<String>),
    /// Of [`Snapshot::blocks`].
    Blocks(Vec<SnapshotBlock>),
    /// Of [`Snapshot::references`].
    References(Vec<u32>),
    /// Of [`Snapshot::origins`].
    Origins(Vec<RootOrigin>),
    /// Of [`Snapshot::roots`].
    Roots(Vec<SnapshotRoot>),
    /// The last.
    End,
}

use SnapshotPiece as Piece;

impl Snapshot {
    fn pieces(&self) -> impl Iterator<Item = Piece> {
        std::iter::once(Piece::Heading(self.heading.clone()))
            .chain(self.types.chunks(NAME_BATCH).map(|batch| Piece::Types(batch.into())))
            .chain(self.blocks.chunks(BATCH).map(|batch| Piece::Blocks(batch.into())))
            .chain(self.references.chunks(BATCH).map(|batch| Piece::References(batch.into())))
            .chain(self.origins.chunks(NAME_BATCH).map(|batch| Piece::Origins(batch.into())))
            .chain(self.roots.chunks(BATCH).map(|batch| Piece::Roots(batch.into())))
            .chain([Piece::End])
    }
}

/// What has been read of a snapshot, so that each further index can be checked.
#[derive(Default)]
struct Seen {
    types: usize,
    origins: usize,
    blocks: u64,
    /// Those that the blocks claim, less those that have come.
    references_due: u64,
}

impl Seen {
    fn accept(&mut self, piece: &Piece, heading: &SnapshotHeading, recording: &Recording) -> Option<()> {
        let is_block = |&block: &u32| u64::from(block) < heading.blocks;
        match piece {
            Piece::Heading(_) => return None,
            Piece::Types(batch) => self.types += batch.len(),
            Piece::Origins(batch) => self.origins += batch.len(),
            Piece::Blocks(batch) => {
                let is_defined = |block: &SnapshotBlock| {
                    block.stack.index() < recording.stack_count()
                        && block.dynamic_type.is_none_or(|index| (index as usize) < self.types)
                };
                batch.iter().all(is_defined).then_some(())?;
                self.blocks += batch.len() as u64;
                let claimed = batch.iter().map(|block| u64::from(block.references)).sum();
                self.references_due = self.references_due.checked_add(claimed)?;
            }
            Piece::References(batch) => {
                batch.iter().all(is_block).then_some(())?;
                self.references_due = self.references_due.checked_sub(batch.len() as u64)?;
            }
            Piece::Roots(batch) => {
                let fits =
                    |root: &SnapshotRoot| is_block(&root.block) && (root.origin as usize) < self.origins;
                batch.iter().all(fits).then_some(())?;
            }
            Piece::End => (self.blocks == heading.blocks && self.references_due == 0).then_some(())?,
        }
        Some(())
    }
}

fn numbered(stem: &Path, number: usize) -> PathBuf {
    stem.with_extension(format!("{number}.snapshot"))
}

impl Experiment {
    /// Adds a snapshot to the recording of `rank`. They are numbered from 1. The log
    /// must have been flushed since its stacks were defined.
    pub fn add_snapshot(&self, rank: Option<u32>, number: usize, snapshot: &Snapshot) -> Result<(), Error> {
        let path = numbered(&self.stem(rank), number);
        let draft = path.with_extension("unfinished");
        let write = || {
            let mut file = Medium::File(File::create_new(&draft)?);
            for piece in snapshot.pieces() {
                let mut bytes = Vec::new();
                codec::encode(&piece, &mut bytes);
                chunk::append(&mut file, &bytes)?;
            }
            std::fs::rename(&draft, &path)
        };
        write().inspect_err(|_| drop(std::fs::remove_file(&draft))).map_err(Error::at(&path))
    }
}

/// A stored snapshot, not yet read.
#[derive(Clone, Debug)]
pub struct SnapshotFile(PathBuf);

impl SnapshotFile {
    /// Those of the recording that has this file. Users delete some, since they are large.
    pub(crate) fn beside(file: &Path) -> impl Iterator<Item = Self> + use<> {
        let number = |entry: DirEntry| {
            let number = Path::new(entry.path().file_stem()?).extension()?.to_str()?.parse().ok()?;
            (entry.path() == numbered(file, number)).then_some(number)
        };
        let entries = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
        let numbers: BTreeSet<usize> = entries.flatten().filter_map(number).collect();
        let stem = file.to_owned();
        numbers.into_iter().map(move |number| Self(numbered(&stem, number)))
    }

    /// Hands `read` the heading and the pieces after it.
    fn open<T>(
        &self,
        recording: &Recording,
        read: impl FnOnce(SnapshotHeading, &mut dyn Iterator<Item = Piece>) -> Option<T>,
    ) -> Result<T, Error> {
        let file = Medium::File(open_regular(&self.0).map_err(Error::at(&self.0))?);
        let spans: Vec<_> = chunk::spans(&file, file.length()).collect();
        let piece = |span: &chunk::Span| codec::decode(&mut &span.read(&file)?[..]);
        let is_whole = matches!(spans.last().and_then(piece), Some(Piece::End));
        let mut pieces = spans.iter().map_while(piece).filter(|_| is_whole);
        let outcome = match pieces.next() {
            Some(Piece::Heading(heading)) if heading.process.index() < recording.processes.len() => {
                read(heading, &mut pieces)
            }
            _ => None,
        };
        outcome.ok_or_else(|| Error::Damaged(self.0.clone(), "it is cut or altered"))
    }

    /// Reads only its heading, whose process is in `recording`. Fails if the file is cut.
    pub fn heading(&self, recording: &Recording) -> Result<SnapshotHeading, Error> {
        self.open(recording, |heading, _| Some(heading))
    }

    /// Reads it without keeping it. If that succeeds, every index was valid, in itself or in
    /// `recording`. A type or an origin comes before what refers to it.
    pub fn scan(&self, recording: &Recording, mut take: impl FnMut(Piece)) -> Result<(), Error> {
        self.open(recording, |heading, pieces| {
            let mut seen = Seen::default();
            take(Piece::Heading(heading.clone()));
            for piece in pieces {
                seen.accept(&piece, &heading, recording)?;
                match piece {
                    Piece::End => return Some(()),
                    piece => take(piece),
                }
            }
            None
        })
    }
}
