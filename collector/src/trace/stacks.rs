//! From the addresses that a lane carries to the recording's stacks.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use erprof_format::{Frame, FrameId, Marker, ObjectId, ProcessId, StackId};
use erprof_trace_protocol::{Entry, MAX_DEPTH, TRUNCATED};
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, SharedCatalog};

/// Past this many, a process's stacks are forgotten and looked up again.
const MAX_REMEMBERED_STACKS: usize = 3 << 20;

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
    modules: BTreeMap<u64, Module>,
    /// Counts the times that addresses changed their meaning.
    generation: u32,
    frames: FxHashMap<u64, Option<FrameId>>,
    /// By the hash of their addresses. Ten million of them collide in one run of 300,000.
    stacks: FxHashMap<u64, StackId>,
}

impl Space {
    pub fn map(&mut self, module: Module) {
        if self.modules.get(&module.start) == Some(&module) {
            return;
        }
        let before = self.modules.len();
        self.modules.retain(|_, old| old.end <= module.start || module.end <= old.start);
        if self.modules.len() != before {
            self.generation = self.generation.wrapping_add(1);
            self.frames.clear();
            self.stacks = FxHashMap::default();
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
            None => Some(Frame::Anonymous { process, address }),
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

#[inline]
fn mix(hash: u64, address: u64) -> u64 {
    let product = u128::from(hash ^ address) * 0x9e37_79b9_7f4a_7c15;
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
        let mut hash = self.hash();
        self.levels.extend(entry.tail.iter().rev().map(|address| {
            let address = address.load(Relaxed);
            hash = mix(hash, address);
            Level { address, hash }
        }));
        Some(())
    }

    #[inline]
    fn hash(&self) -> u64 {
        self.levels.last().map_or(0x243f_6a88_85a3_08d3, |level| level.hash)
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
                .get(&self.hash())
                .copied()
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
            space.stacks.clear();
        }
        space.stacks.insert(self.hash(), id);
        id
    }
}
