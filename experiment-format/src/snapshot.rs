//! Heap snapshots: which blocks a process had, and what pointed to them. Never their contents.
//!
//! Each is a file of chunks beside its recording, `main.N.snapshot`, which appears when it is whole.

use std::fs::File;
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
enum Piece {
    Heading(SnapshotHeading),
    Types(Vec<String>),
    Blocks(Vec<SnapshotBlock>),
    References(Vec<u32>),
    Origins(Vec<RootOrigin>),
    Roots(Vec<SnapshotRoot>),
    End,
}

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

    /// Whether every index is in range.
    fn fits(&self, recording: &Recording) -> bool {
        let is_block = |&block: &u32| (block as usize) < self.blocks.len();
        let is_defined = |block: &SnapshotBlock| {
            block.stack.index() < recording.stacks.len()
                && block.dynamic_type.is_none_or(|index| (index as usize) < self.types.len())
        };
        self.heading.process.index() < recording.processes.len()
            && self.blocks.iter().all(is_defined)
            && self.blocks.iter().map(|block| block.references as usize).sum::<usize>()
                == self.references.len()
            && self.references.iter().all(is_block)
            && self
                .roots
                .iter()
                .all(|root| is_block(&root.block) && (root.origin as usize) < self.origins.len())
    }
}

fn numbered(stem: &Path, number: usize) -> PathBuf {
    stem.with_extension(format!("{number}.snapshot"))
}

impl Experiment {
    /// Adds a snapshot to the recording of `rank`. They are numbered from 1, without gaps. The log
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
    /// Those of the recording that has this file.
    pub(crate) fn beside(file: &Path) -> impl Iterator<Item = Self> + use<> {
        let stem = file.to_owned();
        (1..).map(move |number| numbered(&stem, number)).take_while(|path| path.exists()).map(Self)
    }

    fn pieces<T>(&self, read: impl FnOnce(&mut dyn Iterator<Item = Piece>) -> Option<T>) -> Result<T, Error> {
        let file = Medium::File(open_regular(&self.0).map_err(Error::at(&self.0))?);
        read(
            &mut chunk::spans(&file, file.length())
                .map_while(|span| codec::decode(&mut &span.read(&file)?[..])),
        )
        .ok_or_else(|| Error::Damaged(self.0.clone(), "it is cut or altered"))
    }

    /// Reads only its heading.
    pub fn heading(&self) -> Result<SnapshotHeading, Error> {
        self.pieces(|pieces| match pieces.next()? {
            Piece::Heading(heading) => Some(heading),
            _ => None,
        })
    }

    /// Reads it all. Every index in it is valid, in itself or in `recording`.
    pub fn read(&self, recording: &Recording) -> Result<Snapshot, Error> {
        self.pieces(|pieces| {
            let mut snapshot = Snapshot::default();
            loop {
                match pieces.next()? {
                    Piece::Heading(heading) => snapshot.heading = heading,
                    Piece::Types(batch) => snapshot.types.extend(batch),
                    Piece::Blocks(batch) => snapshot.blocks.extend(batch),
                    Piece::References(batch) => snapshot.references.extend(batch),
                    Piece::Origins(batch) => snapshot.origins.extend(batch),
                    Piece::Roots(batch) => snapshot.roots.extend(batch),
                    Piece::End => return snapshot.fits(recording).then_some(snapshot),
                }
            }
        })
    }
}
