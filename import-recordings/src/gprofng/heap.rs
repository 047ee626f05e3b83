//! Replays one process's allocations, to find its leaks, its peak and its temporary blocks.
//!
//! The rules are gprofng's, so that the totals are too.

use std::collections::hash_map::Entry;
use std::ops::Range;

use erprof_format::{Blocks, Event, EventKind, StackId, StreamId, ThreadId, Writer};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

/// The curve has the highest and the last point of each such stretch.
const CURVE_STEP: u64 = 10_000_000;

#[derive(Clone, Copy)]
pub struct Streams {
    allocated: StreamId,
    temporary: StreamId,
    leaked: StreamId,
    at_peak: StreamId,
    size: StreamId,
}

impl Streams {
    pub fn define(writer: &mut Writer) -> Self {
        let [allocated, temporary, leaked, at_peak] =
            [Blocks::Allocated, Blocks::Temporary, Blocks::Leaked, Blocks::AtPeak]
                .map(|blocks| writer.stream(EventKind::Heap { blocks, sampled: false }));
        Self { allocated, temporary, leaked, at_peak, size: writer.stream(EventKind::HeapSize) }
    }
}

#[derive(Clone, Copy)]
struct Block {
    /// Counts the allocations.
    serial: u64,
    event: Event,
}

impl Block {
    fn bytes(&self) -> u64 {
        self.event.values[0]
    }
}

pub struct Heap {
    streams: Streams,
    serial: u64,
    live: FxHashMap<u64, Block>,
    /// Blocks that came at the address of a live one, which gprofng never counts as freed.
    stranded: Vec<Block>,
    /// The serial of the `mmap` that holds each address.
    mapped: RangeMap<u64, u64>,
    mappings: FxHashMap<u64, Block>,
    /// For each thread, the serial of its last allocation.
    latest: FxHashMap<ThreadId, u64>,
    bytes: u64,
    /// The bytes, and the serial of the allocation that reached them.
    peak: (u64, u64),
    freed_since_peak: Vec<Block>,
    /// The highest and the last point of the current stretch.
    stretch: Option<[Event; 2]>,
}

impl Heap {
    pub fn new(streams: Streams) -> Self {
        let (live, stranded, mapped, mappings, latest, freed_since_peak) = Default::default();
        Self {
            streams,
            serial: 0,
            live,
            stranded,
            mapped,
            mappings,
            latest,
            bytes: 0,
            peak: (0, 0),
            freed_since_peak,
            stretch: None,
        }
    }

    pub fn allocate(&mut self, event: Event, address: u64, bytes: u64, writer: &mut Writer) {
        let block = self.grow(event, address, bytes, writer);
        match self.live.entry(address) {
            Entry::Vacant(vacant) => drop(vacant.insert(block)),
            Entry::Occupied(_) => self.stranded.push(block),
        }
    }

    /// A block that is not known was inherited over a fork, or allocated during a pause.
    pub fn free(&mut self, event: Event, address: u64, writer: &mut Writer) {
        let Some(block) = self.live.remove(&address) else { return };
        if event.thread == block.event.thread && self.latest.get(&event.thread) == Some(&block.serial) {
            writer.event(self.streams.temporary, block.event);
        }
        self.shrink(event, block, writer);
    }

    pub fn map(&mut self, event: Event, addresses: Range<u64>, writer: &mut Writer) {
        self.unmap(event, addresses.clone(), writer);
        let block = self.grow(event, addresses.start, addresses.end - addresses.start, writer);
        self.mappings.insert(block.serial, block);
        self.mapped.insert(addresses, block.serial);
    }

    pub fn unmap(&mut self, event: Event, addresses: Range<u64>, writer: &mut Writer) {
        let overlap = |(own, &serial): (&Range<u64>, _)| {
            (own.end.min(addresses.end) - own.start.max(addresses.start), serial)
        };
        for (bytes, serial) in Vec::from_iter(self.mapped.overlapping(&addresses).map(overlap)) {
            let Entry::Occupied(mut mapping) = self.mappings.entry(serial) else { continue };
            let mut part = *mapping.get();
            part.event.values[0] = bytes;
            mapping.get_mut().event.values[0] -= bytes;
            if mapping.get().bytes() == 0 {
                mapping.remove();
            }
            self.shrink(event, part, writer);
        }
        self.mapped.remove(addresses);
    }

    fn grow(&mut self, event: Event, address: u64, bytes: u64, writer: &mut Writer) -> Block {
        self.serial += 1;
        let block = Block { serial: self.serial, event: Event { values: [bytes, 1, address, 0], ..event } };
        writer.event(self.streams.allocated, block.event);
        self.latest.insert(event.thread, self.serial);
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.peak.0 {
            self.peak = (self.bytes, self.serial);
            self.freed_since_peak.clear();
        }
        self.plot(event, writer);
        block
    }

    fn shrink(&mut self, event: Event, block: Block, writer: &mut Writer) {
        self.bytes = self.bytes.saturating_sub(block.bytes());
        self.freed_since_peak.extend((block.serial <= self.peak.1).then_some(block));
        self.plot(event, writer);
    }

    fn plot(&mut self, event: Event, writer: &mut Writer) {
        let point = Event { stack: StackId::EMPTY, values: [self.bytes, 0, 0, 0], ..event };
        if let Some(points) =
            self.stretch.take_if(|[_, last]| last.time / CURVE_STEP != point.time / CURVE_STEP)
        {
            writer.events(self.streams.size, &points);
        }
        let highest =
            self.stretch.map(|[highest, _]| highest).filter(|highest| highest.values[0] >= self.bytes);
        self.stretch = Some([highest.unwrap_or(point), point]);
    }

    pub fn finish(self, writer: &mut Writer) {
        let left = self.live.into_values().chain(self.stranded).chain(self.mappings.into_values());
        for block in left.filter(|block| block.bytes() > 0) {
            writer.event(self.streams.leaked, block.event);
            if block.serial <= self.peak.1 {
                writer.event(self.streams.at_peak, block.event);
            }
        }
        self.freed_since_peak.iter().for_each(|block| writer.event(self.streams.at_peak, block.event));
        self.stretch.inspect(|points| writer.events(self.streams.size, points));
    }
}
