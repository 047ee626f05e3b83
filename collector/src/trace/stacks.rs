//! From the addresses that a lane carries to the recording's stacks.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use erprof_format::{Frame, FrameId, Marker, ObjectId, ProcessId, StackId};
use erprof_trace_protocol::{Entry, JavaFrame, MAX_DEPTH, TRUNCATED};
use rustc_hash::FxHashMap;

use super::java::JavaNames;
use super::table::{Item, Table};
use crate::catalog::{Catalog, SharedCatalog};
use crate::procfs::Pid;

/// Past this many, a process's stacks are forgotten and looked up again.
const MAX_REMEMBERED_STACKS: usize = 1 << 21;

#[derive(Clone, Copy, PartialEq)]
pub struct Module {
    pub start: u64,
    pub end: u64,
    pub bias: u64,
    /// The preload has none, and appears in no stack.
    pub object: Option<ObjectId>,
}

/// The code of one process.
#[derive(Default)]
pub struct Space {
    pid: Pid,
    pub java: JavaNames,
    modules: BTreeMap<u64, Module>,
    /// Counts the times that addresses changed their meaning.
    generation: u32,
    frames: FxHashMap<u64, Option<FrameId>>,
    stacks: Table<Known>,
}

/// A stack by the hash of its addresses. Among a million, two collide in one run of 18 million.
#[derive(Clone, Copy, Default)]
struct Known {
    hash: u64,
    id: StackId,
}

impl Item for Known {
    #[inline]
    fn key(&self) -> u64 {
        self.hash
    }
}

impl Space {
    pub fn of(pid: Pid) -> Self {
        Self { pid, ..Self::default() }
    }

    pub fn map(&mut self, module: Module) {
        if self.modules.get(&module.start) == Some(&module) {
            return;
        }
        let before = self.modules.len();
        self.modules.retain(|_, old| old.end <= module.start || module.end <= old.start);
        if self.modules.len() != before {
            self.generation = self.generation.wrapping_add(1);
            self.frames.clear();
            self.stacks = Table::default();
        }
        self.modules.insert(module.start, module);
    }

    fn module(&self, address: u64) -> Option<&Module> {
        self.modules
            .range(..=address)
            .next_back()
            .map(|(_, module)| module)
            .filter(|module| address < module.end)
    }

    /// The file around an address, and the address as that file counts it.
    pub fn place(&self, address: u64) -> Option<(ObjectId, u64)> {
        let module = self.module(address)?;
        Some((module.object?, address.wrapping_sub(module.bias)))
    }

    fn frame(&mut self, after: u64, process: ProcessId, catalog: &mut Catalog) -> Option<FrameId> {
        if let Some(&frame) = self.frames.get(&after) {
            return frame;
        }
        let address = after.wrapping_sub(1);
        let frame = match self.module(address) {
            _ if after == TRUNCATED => Some(Frame::Marker(Marker::TruncatedStack)),
            None if let Some(frame) = JavaFrame::of(after) => self.java.frame(frame, catalog),
            None => {
                catalog.with_jit(self.pid, process, |jit, catalog| jit.note([address].into_iter(), catalog));
                Some(Frame::Anonymous { process, address })
            }
            Some(_) => self.place(address).map(|(object, address)| {
                catalog.archiver.need(object);
                Frame::Code { object, address }
            }),
        };
        *self.frames.entry(after).or_insert(frame.map(|frame| catalog.writer.frame(frame)))
    }
}

#[derive(Clone, Copy)]
struct Level {
    address: u64,
    /// Of the addresses from the outermost to this one.
    hash: u64,
}

/// A frame's part in a hash. The parts are summed, so that none has to wait for another.
#[inline]
fn part(address: u64, depth: usize) -> u64 {
    let salted = address ^ (depth as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let product = u128::from(salted) * u128::from(salted.rotate_left(32) ^ 0xe703_7ed1_a0b4_28db);
    product as u64 ^ (product >> 64) as u64
}

/// A lane's last stack, outermost frame first.
#[derive(Default)]
pub struct LastStack {
    levels: Vec<Level>,
    /// The ids of as many outer parts as have been looked up.
    ids: Vec<StackId>,
    generation: u32,
}

impl LastStack {
    /// Applies a record's frames, unless they do not fit.
    #[inline]
    pub fn amend(&mut self, entry: &Entry) -> Option<()> {
        (entry.kept <= self.levels.len() && entry.kept + entry.tail.len() <= MAX_DEPTH).then_some(())?;
        self.levels.truncate(entry.kept);
        self.ids.truncate(entry.kept);
        let mut hash = self.levels.last().map_or(0, |level| level.hash);
        self.levels.extend(entry.tail.iter().rev().enumerate().map(|(index, address)| {
            let address = address.load(Relaxed);
            hash = hash.wrapping_add(part(address, entry.kept + index));
            Level { address, hash }
        }));
        Some(())
    }

    #[inline]
    fn hash(&self) -> u64 {
        self.levels.last().map_or(0, |level| level.hash) | 1
    }

    /// The stack of an event's record.
    #[inline(always)]
    pub fn of(
        &mut self,
        entry: &Entry,
        space: &mut Space,
        process: ProcessId,
        catalog: &SharedCatalog,
    ) -> Option<StackId> {
        self.amend(entry)?;
        Some(
            space
                .stacks
                .get(self.hash())
                .map(|known| known.id)
                .unwrap_or_else(|| self.define(space, process, &mut catalog.lock())),
        )
    }

    #[inline(never)]
    fn define(&mut self, space: &mut Space, process: ProcessId, catalog: &mut Catalog) -> StackId {
        if std::mem::replace(&mut self.generation, space.generation) != space.generation {
            self.ids.clear();
        }
        let mut id = self.ids.last().copied().unwrap_or(StackId::EMPTY);
        for level in &self.levels[self.ids.len()..] {
            if let Some(frame) = space.frame(level.address, process, catalog) {
                id = catalog.writer.call(id, frame);
            }
            self.ids.push(id);
        }
        if space.stacks.len() == MAX_REMEMBERED_STACKS {
            space.stacks = Table::default();
        }
        space.stacks.insert(Known { hash: self.hash(), id });
        id
    }
}
