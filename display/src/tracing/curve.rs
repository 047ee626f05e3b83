//! The size of the heap over time, in the process where it was largest.

use anyhow::Result;
use erprof_format::{Event, EventKind, Unit};

use super::{HEAP, estimate_note};
use crate::analysis::Analysis;
use crate::load::Part;
use crate::scan::Batch;
use crate::settings::Settings;
use crate::table::{Cell, Layout, Row, Table};

/// How many rows there are unless `limit` says.
const ROWS: usize = 25;
const BAR_WIDTH: u128 = 40;

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub time: u64,
    pub heap: u64,
    /// 0 if the process was gone before it could be looked at.
    pub resident: u64,
}

pub struct Curve {
    pub process: String,
    /// In order of time. There is at least one.
    points: Vec<Point>,
}

/// Keeps a batch's events if they are points of a curve.
pub fn gather(points: &mut Vec<Event>, batch: &Batch) {
    if batch.part.recording.streams[batch.stream] == EventKind::HeapSize {
        points.extend(batch.events);
    }
}

impl Curve {
    /// That of the process with the highest of these points.
    pub fn highest(part: &Part, events: &[Event]) -> Option<Self> {
        let index = part.process_of(events.iter().max_by_key(|event| event.values[0])?.thread);
        let own = events.iter().filter(|event| part.process_of(event.thread) == index);
        let mut points: Vec<_> = own
            .map(|event| Point { time: event.time, heap: event.values[0], resident: event.values[1] })
            .collect();
        points.sort_by_key(|point| point.time);
        let process = &part.recording.processes[index];
        Some(Self {
            process: format!(
                "{}, Process {}, PID {}",
                process.name,
                part.first_id + index as u64,
                process.pid
            ),
            points,
        })
    }

    /// The first of the highest points.
    pub fn peak(&self) -> Point {
        self.points.iter().rev().max_by_key(|point| point.heap).copied().unwrap_or_default()
    }

    pub fn most_resident(&self) -> u64 {
        self.points.iter().map(|point| point.resident).max().unwrap_or(0)
    }

    /// The highest values in each of some equal stretches of time, with each stretch's start.
    fn stretches(&self, most: usize) -> Vec<Point> {
        let (first, last) = (self.points[0].time, self.points[self.points.len() - 1].time);
        let count = most.min(self.points.len()) as u64;
        let length = ((last - first) / count).saturating_add(1);
        let (mut points, mut level) = (self.points.iter().peekable(), Point::default());
        let stretch = |index: u64| {
            let mut highest = Point { time: first.saturating_add(index.saturating_mul(length)), ..level };
            while let Some(point) = points.next_if(|point| (point.time - first) / length <= index) {
                (highest.heap, highest.resident) =
                    (highest.heap.max(point.heap), highest.resident.max(point.resident));
                level = *point;
            }
            highest
        };
        (0..count).map(stretch).collect()
    }
}

pub fn resident_cell(bytes: u64) -> Cell {
    if bytes == 0 { Cell::Empty } else { Cell::Amount(Unit::Bytes, bytes) }
}

pub fn view(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    HEAP.summed(analysis, settings)?;
    let mut curves = Vec::new();
    for part in &analysis.dataset.parts {
        let points = analysis.events().scan(part, |points, batch| gather(points, &batch))?;
        curves.extend(Curve::highest(part, &points.concat()));
    }
    let mut table = Table::new(Layout::Plain, &["Time", "Heap Bytes", "Resident Bytes", "Graph"]);
    let Some(curve) = curves.iter().max_by_key(|curve| curve.peak().heap) else { return Ok(table) };
    let scale = u128::from(curve.peak().heap.max(curve.most_resident()).max(1));
    let width = |bytes: u64| (u128::from(bytes) * BAR_WIDTH).div_ceil(scale) as usize;
    for Point { time, heap, resident } in
        curve.stretches(if settings.limit == usize::MAX { ROWS } else { settings.limit })
    {
        let bar = format!("{:.<1$}", "#".repeat(width(heap)), width(resident));
        table.rows.push(Row::item([
            Cell::time(time),
            Cell::Amount(Unit::Bytes, heap),
            resident_cell(resident),
            Cell::text(bar),
        ]));
    }
    table.title.push(format!(
        "Heap size (#) and resident memory (.) of {}: the most from each time to the next",
        curve.process
    ));
    table.title.extend(estimate_note(&analysis.dataset));
    Ok(table)
}
