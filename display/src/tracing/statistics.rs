//! `heapstat` and `iostat`: totals, extremes and histograms of size.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use erprof_format::{Blocks, Event, EventKind, Unit};

use super::curve::{self, Curve};
use super::meaning::{block_size, io_class};
use super::{HEAP, IO, estimate_note};
use crate::analysis::Analysis;
use crate::scan::Batch;
use crate::settings::Settings;
use crate::table::{Cell, Table};

/// The upper ends of a histogram's ranges, after which comes one without an end.
const RANGES: [(u64, &str); 11] = [
    (16, "16B"),
    (64, "64B"),
    (256, "256B"),
    (1 << 10, "1KB"),
    (8 << 10, "8KB"),
    (32 << 10, "32KB"),
    (256 << 10, "256KB"),
    (1 << 20, "1MB"),
    (16 << 20, "16MB"),
    (256 << 20, "256MB"),
    (4 << 30, "4GB"),
];

/// Some blocks or calls.
#[derive(Clone, Default)]
struct Tally {
    counts: [u64; RANGES.len() + 1],
    bytes: u64,
    time: u64,
    longest: u64,
    /// The smallest and the largest.
    sizes: Option<(u64, u64)>,
}

impl Tally {
    fn widen(&mut self, (least, most): (u64, u64)) {
        self.sizes = Some(self.sizes.map_or((least, most), |old| (old.0.min(least), old.1.max(most))));
    }

    fn add(&mut self, size: u64, count: u64, time: u64) {
        let slot = &mut self.counts[RANGES.iter().filter(|(end, _)| *end < size).count()];
        *slot = slot.saturating_add(count);
        self.bytes = self.bytes.saturating_add(size.saturating_mul(count));
        (self.time, self.longest) = (self.time.saturating_add(time), self.longest.max(time));
        self.widen((size, size));
    }

    fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(own, other)| *own = own.saturating_add(other));
        self.bytes = self.bytes.saturating_add(other.bytes);
        (self.time, self.longest) = (self.time.saturating_add(other.time), self.longest.max(other.longest));
        other.sizes.into_iter().for_each(|sizes| self.widen(sizes));
    }

    fn count(&self) -> u64 {
        self.counts.iter().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The histogram and the extremes of what `noun` names.
    fn show_sizes(&self, table: &mut Table, block: &Arc<str>, noun: &str) {
        let starts = ["0B"].into_iter().chain(RANGES.map(|(_, name)| name));
        let ends = RANGES.map(|(_, name)| name).into_iter().chain(["more"]);
        for ((start, end), count) in starts.zip(ends).zip(self.counts).filter(|&(_, count)| count != 0) {
            let share = Cell::Percent(100. * count as f64 / self.count() as f64);
            table.push_field(block, &format!("{start} - {end}"), Cell::count(count), share);
        }
        for (extreme, size) in
            self.sizes.iter().flat_map(|&(least, most)| [("Smallest", least), ("Largest", most)])
        {
            table.push_field(block, &format!("{extreme} {noun} bytes"), bytes(size), Cell::Empty);
        }
        table.push_field(block, "Total bytes", bytes(self.bytes), Cell::Empty);
    }
}

fn bytes(bytes: u64) -> Cell {
    Cell::Amount(Unit::Bytes, bytes)
}

/// Tallies by name, and points of heap curves.
#[derive(Default)]
struct Findings {
    tallies: BTreeMap<&'static str, Tally>,
    points: Vec<Event>,
}

/// Runs `visit` on all events. Gives the merged tallies, and the highest curve.
fn scan(
    analysis: &Analysis,
    visit: impl Fn(&mut Findings, Batch) + Sync,
) -> Result<(BTreeMap<&'static str, Tally>, Option<Curve>)> {
    let (mut tallies, mut curves) = (BTreeMap::<_, Tally>::new(), Vec::new());
    for part in &analysis.dataset.parts {
        let mut points = Vec::new();
        for findings in analysis.events().scan(part, &visit)? {
            findings.tallies.iter().for_each(|(name, tally)| tallies.entry(*name).or_default().merge(tally));
            points.extend(findings.points);
        }
        curves.extend(Curve::highest(part, &points));
    }
    Ok((tallies, curves.into_iter().max_by_key(|curve| curve.peak().heap)))
}

pub fn heap(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    HEAP.summed(analysis, settings)?;
    let is_left = settings.pruning.event_test(analysis, settings.view_mode)?;
    let (mut tallies, curve) = scan(analysis, |findings, batch| {
        curve::gather(&mut findings.points, &batch);
        let noun = match batch.part.recording.streams[batch.stream] {
            EventKind::Heap { blocks: Blocks::Allocated, .. } => "allocation",
            EventKind::Heap { blocks: Blocks::Leaked, .. } => "leak",
            EventKind::Heap { blocks: Blocks::Temporary, .. } => "temporary allocation",
            _ => return,
        };
        let tally = findings.tallies.entry(noun).or_default();
        let left = batch.events.iter().filter(|event| is_left(batch.part, event));
        left.for_each(|event| tally.add(block_size(event), event.values[1], 0));
    })?;
    let mut table = Table { title: Vec::from_iter(estimate_note(&analysis.dataset)), ..Table::fields() };
    if let Some(curve) = curve {
        let block = "Process With Highest Peak Memory Usage".into();
        for (field, value) in [
            ("Process", Cell::text(&curve.process)),
            ("Heap size bytes", bytes(curve.peak().heap)),
            ("Time of peak", Cell::time(curve.peak().time)),
            ("Most resident bytes seen", curve::resident_cell(curve.most_resident())),
        ] {
            table.push_field(&block, field, value, Cell::Empty);
        }
    }
    for (noun, heading) in [
        ("allocation", "Memory Allocations Statistics"),
        ("temporary allocation", "Temporary Allocations Statistics"),
        ("leak", "Memory Leaks Statistics"),
    ] {
        let (block, tally) = (heading.into(), tallies.entry(noun).or_default());
        tally.show_sizes(&mut table, &block, noun);
        table.push_field(&block, &format!("Total {noun}s"), Cell::count(tally.count()), Cell::Empty);
    }
    Ok(table)
}

pub fn io(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    IO.summed(analysis, settings)?;
    let is_left = settings.pruning.event_test(analysis, settings.view_mode)?;
    let (mut tallies, _) = scan(analysis, |findings, batch| {
        if let EventKind::Io { operation, failed } = batch.part.recording.streams[batch.stream] {
            let tally = findings.tallies.entry(io_class(operation, failed).1).or_default();
            let left = batch.events.iter().filter(|event| is_left(batch.part, event));
            left.for_each(|event| tally.add(event.values[1], 1, event.values[0]));
        }
    })?;
    let mut table = Table::fields();
    for (class, noun) in [("Write", "write"), ("Read", "read"), ("Other I/O", "call"), ("I/O Error", "call")]
    {
        let (block, tally) = (format!("{class} Statistics").into(), tallies.entry(class).or_default());
        if noun != "call" {
            tally.show_sizes(&mut table, &block, noun);
        }
        table.push_field(&block, &format!("Longest {noun}"), Cell::time(tally.longest), Cell::Empty);
        table.push_field(&block, "Total time", Cell::time(tally.time), Cell::Empty);
        table.push_field(&block, "Total calls", Cell::count(tally.count()), Cell::Empty);
    }
    Ok(table)
}
