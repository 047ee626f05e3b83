//! Joins the live blocks and the words that might be pointers into a graph.

use erprof_format::{RootKind, RootOrigin, Snapshot, SnapshotBlock, SnapshotRoot};
use rustc_hash::FxHashMap;

use super::capture::{Capture, Pointer};
use super::layout::{Layout, Zone};
use super::modules::Modules;
use crate::trace::Block;

/// How far from a block its likeliest targets lie: those allocated just before and after it.
const NEARBY: usize = 8;

/// Finds the block that an address lies in.
struct Index<'a> {
    blocks: &'a [Block],
    /// Apart from the blocks, so that a search touches less memory.
    starts: Vec<u64>,
}

impl Index<'_> {
    fn find(&self, address: u64, near: usize) -> Option<u32> {
        let nearby = near.saturating_sub(NEARBY)..self.starts.len().min(near + NEARBY);
        let range = match self.starts[nearby.clone()] {
            [first, .., last] if (first..last).contains(&address) => nearby,
            _ => 0..self.starts.len(),
        };
        let index =
            (range.start + self.starts[range].partition_point(|&start| start <= address)).checked_sub(1)?;
        // A pointer to an empty block has nothing to lie within.
        (address - self.starts[index] < self.blocks[index].bytes.max(1)).then_some(index as u32)
    }
}

/// Numbers values in the order in which they are first met.
fn number<T: std::hash::Hash + Eq + Clone>(
    value: T,
    numbers: &mut FxHashMap<T, u32>,
    list: &mut Vec<T>,
) -> u32 {
    *numbers.entry(value).or_insert_with_key(|value| {
        list.push(value.clone());
        list.len() as u32 - 1
    })
}

struct Builder<'a> {
    index: Index<'a>,
    layout: &'a Layout,
    modules: &'a Modules,
    origins: FxHashMap<RootOrigin, u32>,
    /// Those of the block at hand.
    targets: Vec<u32>,
    snapshot: Snapshot,
}

/// `blocks` are in order of address. The heading is left empty.
pub fn build(blocks: &[Block], capture: Capture, layout: &Layout, modules: &Modules) -> Snapshot {
    let index = Index { blocks, starts: blocks.iter().map(|block| block.address).collect() };
    let mut builder = Builder {
        index,
        layout,
        modules,
        origins: FxHashMap::default(),
        targets: Vec::new(),
        snapshot: Snapshot::default(),
    };
    let (mut types, mut type_numbers, mut type_of_table) =
        (Vec::new(), FxHashMap::default(), FxHashMap::default());
    let mut pointers = &capture.pointers[..];
    let mut take_below = |end: u64| {
        let count = pointers.iter().take_while(|pointer| pointer.place < end).count();
        pointers.split_off(..count).unwrap_or_default()
    };
    for (position, block) in blocks.iter().enumerate() {
        take_below(block.address).iter().for_each(|&pointer| builder.add_outside(pointer));
        let next = blocks.get(position + 1).map_or(u64::MAX, |next| next.address);
        let within = take_below(layout.usable_end(block).min(next));
        let dynamic_type = within.first().filter(|first| first.place == block.address).and_then(|first| {
            let vtable = capture.vtables.get(&first.value)?;
            // No object holds another of its own type.
            let is_array = within[1..].iter().any(|later| later.value == first.value);
            *type_of_table.entry((first.value, is_array)).or_insert_with(|| {
                let name = vtable.type_name(first.value, modules)? + if is_array { "[]" } else { "" };
                Some(number(name, &mut type_numbers, &mut types))
            })
        });
        builder.add_block(position, dynamic_type, within);
    }
    take_below(u64::MAX).iter().for_each(|&pointer| builder.add_outside(pointer));
    for thread in &layout.threads {
        for &value in &thread.registers {
            if let Some(block) = builder.index.find(value, 0) {
                builder.add_root(RootKind::Register, thread.name.clone(), block);
            }
        }
    }
    builder.snapshot.roots.sort_unstable();
    builder.snapshot.roots.dedup();
    Snapshot { types, ..builder.snapshot }
}

impl Builder<'_> {
    fn add_block(&mut self, position: usize, dynamic_type: Option<u32>, pointers: &[Pointer]) {
        let targets = pointers.iter().filter_map(|pointer| self.index.find(pointer.value, position));
        self.targets.extend(targets.filter(|&target| target as usize != position));
        self.targets.sort_unstable();
        self.targets.dedup();
        let Block { time: serial, bytes: size, stack, .. } = self.index.blocks[position];
        let references = self.targets.len() as u32;
        self.snapshot.references.append(&mut self.targets);
        self.snapshot.blocks.push(SnapshotBlock { serial, size, stack, dynamic_type, references });
    }

    /// Takes a pointer that lies in no block.
    fn add_outside(&mut self, Pointer { place, value }: Pointer) {
        let zone = self.layout.zone(place);
        let Some(block) = (zone != Some(Zone::Heap)).then(|| self.index.find(value, 0)).flatten() else {
            return;
        };
        let (kind, name) = match (zone, self.modules.around(place)) {
            (Some(Zone::Thread(kind, thread)), _) => (kind, self.layout.threads[thread].name.clone()),
            (_, Some(module))
                if module.is_libc() && is_next_chunk(value, &self.index.blocks[block as usize]) =>
            {
                return;
            }
            (_, Some(module)) => (RootKind::Global, module.describe(place)),
            (_, None) => {
                let path = self.layout.area(place).map(|area| area.region.path.to_string_lossy());
                (
                    RootKind::Mapping,
                    path.filter(|path| !path.is_empty()).unwrap_or("anonymous".into()).into_owned(),
                )
            }
        };
        self.add_root(kind, name, block);
    }

    fn add_root(&mut self, kind: RootKind, name: String, block: u32) {
        let origin = number(RootOrigin { kind, name }, &mut self.origins, &mut self.snapshot.origins);
        self.snapshot.roots.push(SnapshotRoot { origin, block });
    }
}

/// glibc knows a free chunk by an address that lies in the last word of the block before it.
fn is_next_chunk(value: u64, block: &Block) -> bool {
    let offset = value - block.address;
    offset != 0 && offset.is_multiple_of(16) && offset + 8 >= block.bytes
}

/// Whether a path leads from a root to each block.
pub fn reachable(snapshot: &Snapshot) -> Vec<bool> {
    let mut rest = &snapshot.references[..];
    let own = |block: &SnapshotBlock| rest.split_off(..block.references as usize).unwrap_or_default();
    let references: Vec<&[u32]> = snapshot.blocks.iter().map(own).collect();
    let mut is_reached = vec![false; references.len()];
    let mut pending: Vec<u32> = snapshot.roots.iter().map(|root| root.block).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block as usize], true) {
            pending.extend(references[block as usize]);
        }
    }
    is_reached
}
