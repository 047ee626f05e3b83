//! What each part of a stopped process's memory is for.
//!
//! Whatever is not known to be dead, the allocator's or ours may hold roots. A doubt therefore
//! makes a lost block reachable, and never the reverse.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use erprof_format::RootKind;
use erprof_unwind::Memory;

use super::Occasion;
use super::memory::{self, Area};
use super::worker::Job;
use crate::arch::{RED_ZONE, THREAD_BLOCK_BYTES};
use crate::code::LiveMemory;
use crate::procfs::{self, Stat, TaskId};
use crate::trace::{self, Block};

/// The size and alignment of the heaps that glibc's malloc makes for threads.
const THREAD_HEAP: u64 = 64 << 20;
/// No program has more modules with thread-local variables.
const MOST_MODULES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    /// Holds blocks, and between them only the allocator's own pointers and stale ones.
    Heap,
    /// Not read at all.
    Dead,
    /// The stack or local storage of one of [`Layout::threads`].
    Thread(RootKind, usize),
}

pub struct Thread {
    /// As users know it.
    pub name: String,
    pub registers: Vec<u64>,
}

pub struct Layout {
    /// A thread through which the memory can be read.
    pub task: TaskId,
    pub areas: Vec<Area>,
    pub threads: Vec<Thread>,
    /// Disjoint, by their starts.
    zones: BTreeMap<u64, (u64, Zone)>,
}

impl Layout {
    /// If the heap has blocks that were not traced, all of it may hold roots.
    pub fn read(job: &Job, has_untraced_blocks: bool) -> Result<Self> {
        let task = TaskId { pid: job.pid, tid: job.threads.first().context("it has ended")?.tid };
        let areas = memory::areas(task).context("its memory cannot be read")?;
        let mut this = Self { task, areas, threads: Vec::new(), zones: BTreeMap::new() };
        let memory = &mut LiveMemory::of(task.tid);
        let ours = this.areas.iter().filter(|area| is_ours(area)).map(|area| (area.range(), Zone::Dead));
        let is_allocators =
            |area: &&Area| !(has_untraced_blocks || (job.shares_break && area.is_named("[heap]")));
        let heaps = this.areas.iter().filter(is_allocators).flat_map(|area| heaps(area, memory));
        let known: Vec<_> = ours.chain(heaps.map(|heap| (heap, Zone::Heap))).collect();
        known.into_iter().for_each(|(range, zone)| this.claim(range, zone));
        this.add_threads(job, memory);
        Ok(this)
    }

    /// Does nothing if any of the range has been claimed.
    fn claim(&mut self, range: Range<u64>, zone: Zone) {
        let is_free =
            self.zones.range(..range.end).next_back().is_none_or(|(_, &(end, _))| end <= range.start);
        if is_free && !range.is_empty() {
            self.zones.insert(range.start, (range.end, zone));
        }
    }

    fn add_threads(&mut self, job: &Job, memory: &mut LiveMemory) {
        let mut control_blocks: Vec<u64> =
            job.threads.iter().map(|held| held.context.thread_pointer()).collect();
        control_blocks.sort_unstable();
        let count_within = |range: &Range<u64>| {
            control_blocks.partition_point(|&block| block < range.end)
                - control_blocks.partition_point(|&block| block < range.start)
        };
        for (index, held) in job.threads.iter().enumerate() {
            let stat = TaskId { pid: job.pid, tid: held.tid }.open("stat").and_then(|file| Stat::read(&file));
            let name = format!("thread {} ({})", held.tid, stat.unwrap_or_default().name);
            self.threads.push(Thread { name, registers: held.context.general_registers().into() });

            let (sp, control_block) = (held.context.stack_pointer(), held.context.thread_pointer());
            let storage = self.local_storage(control_block, memory);
            self.claim(storage.clone(), Zone::Thread(RootKind::ThreadLocal, index));
            let Some(area) = self.position(sp) else { continue };
            let range = self.areas[area].range();
            // Any other mapping might hold the stacks of coroutines too.
            let is_own = self.areas[area].is_named("[stack]")
                || (self.is_guarded(area) && range.contains(&control_block) && count_within(&range) == 1);
            if is_own {
                let top = if (sp..range.end).contains(&storage.start) { storage.start } else { range.end };
                let floor = match job.occasion {
                    Occasion::Exit { stack_floor } if (sp..top).contains(&stack_floor) => stack_floor,
                    _ => sp.saturating_sub(RED_ZONE).max(range.start),
                };
                self.claim(range.start..floor, Zone::Dead);
                self.claim(floor..top, Zone::Thread(RootKind::Stack, index));
            }
        }
        // glibc keeps the stacks of threads that have ended. Only their control blocks still count.
        for area in 0..self.areas.len() {
            let range = self.areas[area].range();
            if self.is_guarded(area)
                && count_within(&range) == 0
                && let Some(control_block) = control_block_atop(&range, memory)
            {
                self.claim(range.start..control_block, Zone::Dead);
            }
        }
    }

    /// A thread's control block, and the variables of its modules, which lie just below.
    fn local_storage(&self, control_block: u64, memory: &mut LiveMemory) -> Range<u64> {
        let Some(area) = self.area(control_block).map(Area::range) else { return 0..0 };
        // The table has two words for each module, and its length before them.
        let table = memory.read(control_block + 8).unwrap_or(0);
        let modules = memory.read(table.wrapping_sub(16)).unwrap_or(0).min(MOST_MODULES);
        let variables = (1..=modules).filter_map(|module| memory.read(table.wrapping_add(16 * module)));
        let start = variables.filter(|start| (area.start..control_block).contains(start)).min();
        start.unwrap_or(control_block)..area.end.min(control_block + THREAD_BLOCK_BYTES)
    }

    /// Whether it is anonymous memory just above a guard page, as a thread's stack is.
    fn is_guarded(&self, index: usize) -> bool {
        let (area, below) = (&self.areas[index], index.checked_sub(1).map(|below| &self.areas[below]));
        area.is_writable
            && !area.is_file()
            && below.is_some_and(|guard| !guard.is_readable && guard.region.end == area.region.start)
    }

    fn position(&self, address: u64) -> Option<usize> {
        let index = self.areas.partition_point(|area| area.region.end <= address);
        self.areas.get(index).filter(|area| area.region.start <= address).map(|_| index)
    }

    pub fn area(&self, address: u64) -> Option<&Area> {
        self.position(address).map(|index| &self.areas[index])
    }

    pub fn zone(&self, address: u64) -> Option<Zone> {
        self.zones
            .range(..=address)
            .next_back()
            .filter(|(_, (end, _))| address < *end)
            .map(|(_, &(_, zone))| zone)
    }

    /// The ranges that may hold pointers, in order.
    pub fn live_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let may_point = |area: &&Area| area.is_touched && area.is_readable && !area.holds_constants();
        self.areas.iter().filter(may_point).map(|area| {
            // A dead zone always begins its area.
            match self.zones.get(&area.region.start) {
                Some(&(end, Zone::Dead)) => end..area.region.end,
                _ => area.range(),
            }
        })
    }

    /// Where the words of a block end. glibc grants the rest of its chunk too.
    pub fn usable_end(&self, block: &Block) -> u64 {
        let end = block.address.saturating_add(block.bytes & !7);
        let usable = (block.bytes.saturating_add(23) & !15).max(32) - 8;
        if self.zone(block.address) == Some(Zone::Heap) { block.address.saturating_add(usable) } else { end }
    }

    /// Whether small blocks lie where glibc would never put them.
    pub fn has_foreign_allocator(&self, blocks: &[Block]) -> bool {
        let page = procfs::page_size();
        let small = blocks.iter().filter(|block| block.bytes < page / 2).take(1000);
        let strays = small.clone().filter(|block| self.zone(block.address) != Some(Zone::Heap));
        2 * strays.count() > small.count()
    }
}

/// The preload's variables and buffers are full of the addresses of blocks.
fn is_ours(area: &Area) -> bool {
    area.is_secluded || trace::is_own_file(&area.region.path)
}

/// The heaps of glibc's malloc within an area.
fn heaps(area: &Area, memory: &mut LiveMemory) -> Vec<Range<u64>> {
    if area.is_named("[heap]") {
        return vec![area.range()];
    }
    if area.is_file() || !area.is_writable || !area.is_touched {
        return Vec::new();
    }
    // Each begins with its arena, the heap before it, its size in use and its size that is writable.
    let heap = |start: u64| {
        let [arena, before, size, writable] = [0, 8, 16, 24].map(|offset| memory.read(start + offset));
        let is_heap = (1..256).contains(&(arena? % THREAD_HEAP))
            && before? % THREAD_HEAP == 0
            && (1..=writable?).contains(&size?)
            && writable? <= THREAD_HEAP.min(area.region.end - start)
            && writable? % procfs::page_size() == 0;
        is_heap.then_some(start..start + writable?)
    };
    let starts = area.region.start.next_multiple_of(THREAD_HEAP)..area.region.end;
    // Heaps that touch each other form one area, so the first that is none ends the search.
    starts.step_by(THREAD_HEAP as usize).map_while(heap).collect()
}

/// A control block begins with its own address, and has it again two words on.
fn control_block_atop(stack: &Range<u64>, memory: &mut LiveMemory) -> Option<u64> {
    let candidates =
        stack.end.saturating_sub(2 * THREAD_BLOCK_BYTES).max(stack.start).next_multiple_of(64)..stack.end;
    candidates
        .step_by(64)
        .find(|&address| [0, 16].iter().all(|offset| memory.read(address + offset) == Some(address)))
}
