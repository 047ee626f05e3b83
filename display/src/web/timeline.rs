//! A metric over time for each process and thread, with the memory that they held.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use erprof_format::{EventKind, State, Unit};
use serde::Serialize;

use super::about::has_times;
use super::events::{Block, EventIndex, Point, picks_of};
use super::query::Pick;
use crate::load::Part;
use crate::messages::printable;
use crate::scan::Events;
use crate::table::Cell;

const COLUMNS: usize = 500;
/// Beyond these, the processes and the threads with the least values have no lanes of their own.
const MAX_PROCESSES: usize = 50;
const MAX_THREADS: usize = 200;
const MAX_MARKS: usize = 2000;

/// The lane of all processes.
const ALL: Pick = (0, 0);
const WHOLE_RUN: Range<u64> = 0..u64::MAX;

#[derive(Serialize)]
pub struct Timeline {
    /// The stretch that the columns cover. There is none if the events have no times.
    span: Option<[u64; 2]>,
    lanes: Vec<Lane>,
    /// How many threads that have values have no lane.
    omitted: usize,
    pauses: Vec<[u64; 2]>,
    /// The sample points, each with its label.
    marks: Vec<(u64, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Metric,
    Heap,
    Resident,
    /// The pauses of a garbage collector.
    Collector,
}

#[derive(Serialize)]
pub struct Lane {
    kind: Kind,
    pick: Pick,
    name: String,
    /// The kernel's id of the process or thread.
    number: Option<u32>,
    /// On each side: the metric's sum, or the most memory.
    totals: Vec<Cell>,
    /// On each side, a value for each column. A time is given as a share of the column's own.
    series: Vec<Vec<f32>>,
}

/// Divides a stretch of time into columns.
#[derive(Clone, Copy)]
struct Scale {
    start: u64,
    columns_per_nanosecond: f64,
}

impl Scale {
    fn column(self, time: u64) -> f64 {
        (time as f64 - self.start as f64) * self.columns_per_nanosecond
    }

    /// Adds a count to the column in which it happened.
    fn add(self, series: &mut [f32], time: u64, amount: u64) {
        if let Some(sum) = series.get_mut(self.column(time) as usize).filter(|_| time >= self.start) {
            *sum += amount as f32;
        }
    }

    /// Spreads a duration over the columns before its end.
    fn spread(self, series: &mut [f32], end: u64, duration: u64) {
        let (from, to) = (self.column(end.saturating_sub(duration)).max(0.), self.column(end));
        let covered = series.iter_mut().enumerate().take((to as usize).saturating_add(1)).skip(from as usize);
        for (column, sum) in covered {
            *sum += (to.min(column as f64 + 1.) - from.max(column as f64)).max(0.) as f32;
        }
    }

    /// The most of a level in each column, between the first and the last of its readings.
    fn levels(self, readings: &[(u64, u64)]) -> Vec<f32> {
        let mut series = vec![0f32; COLUMNS];
        for (index, &(time, level)) in readings.iter().enumerate() {
            let until = readings.get(index + 1).map_or(time, |next| next.0);
            let end = if until < self.start { 0 } else { (self.column(until) as usize).saturating_add(1) };
            for most in series.iter_mut().take(end).skip(self.column(time) as usize) {
                *most = most.max(level as f32);
            }
        }
        series
    }
}

/// Draws one metric of some events.
pub struct Chart<'a> {
    pub index: &'a EventIndex,
    pub events: Events<'a>,
    pub metric: usize,
    pub sides: usize,
}

/// For each thread of each part: its whole sum, and that within some range.
type Survey = Vec<Vec<[u64; 2]>>;

type Lanes = BTreeMap<(Pick, Kind), Lane>;

impl Chart<'_> {
    pub fn timeline(&self, span: Option<[u64; 2]>) -> Result<Timeline> {
        let parts = &self.events.dataset.parts;
        let (mut first, mut last) = (u64::MAX, 0);
        self.index.visit(self.events, |block| {
            block
                .points
                .iter()
                .for_each(|point| (first, last) = (first.min(point.time), last.max(point.time)));
        })?;
        let end = parts.iter().map(known_end).fold(last.saturating_add(1), u64::max);
        let span = span.filter(|[from, to]| from < to).unwrap_or([0, end]);
        let span = Some(span).filter(|_| first < last && parts.iter().all(has_times));
        let (mut lanes, omitted) = self.lanes(&self.survey(&WHOLE_RUN)?);
        if let Some([start, end]) = span {
            let scale = Scale { start, columns_per_nanosecond: COLUMNS as f64 / (end - start) as f64 };
            self.draw(&mut lanes, scale)?;
            self.add_memory(&mut lanes, &WHOLE_RUN, Some(scale))?;
            self.add_collections(&mut lanes, &WHOLE_RUN, Some(scale));
        }
        let pauses = parts.iter().flat_map(|part| &part.recording.pauses);
        let points = parts.iter().flat_map(|part| &part.recording.sample_points);
        let shown = points.filter(|point| span.is_some_and(|[from, to]| (from..=to).contains(&point.time)));
        let step = shown.clone().count().div_ceil(MAX_MARKS).max(1);
        Ok(Timeline {
            span,
            lanes: lanes.into_values().collect(),
            omitted,
            pauses: pauses.map(|pause| [pause.start, pause.end.unwrap_or(end)]).collect(),
            marks: shown.step_by(step).map(|point| (point.time, printable(&point.label).into())).collect(),
        })
    }

    /// The same lanes, undrawn, with the totals of a stretch of time.
    pub fn lanes_within(&self, range: Option<[u64; 2]>) -> Result<Vec<Lane>> {
        let range = range.map_or(WHOLE_RUN, |[from, before]| from..before);
        let (mut lanes, _) = self.lanes(&self.survey(&range)?);
        self.add_memory(&mut lanes, &range, None)?;
        self.add_collections(&mut lanes, &range, None);
        Ok(lanes.into_values().collect())
    }

    fn unit(&self) -> Unit {
        self.events.dataset.schema.metrics[self.metric].unit
    }

    fn side(&self, part: &Part) -> usize {
        part.side.min(self.sides - 1)
    }

    fn picks(&self, part: &Part) -> impl Iterator<Item = Pick> {
        picks_of(part, self.sides > 1)
    }

    /// Shows each point of a block to `take`, with its value, if the block adds to the metric.
    fn values(&self, block: &Block, mut take: impl FnMut(&Point, u64)) {
        let amounts = &self.events.dataset.parts[block.part].streams[block.stream].amounts;
        for (_, amount) in amounts.iter().filter(|(metric, _)| *metric == self.metric) {
            block.points.iter().for_each(|point| take(point, amount(&point.total())));
        }
    }

    fn survey(&self, range: &Range<u64>) -> Result<Survey> {
        let sums = self.events.dataset.parts.iter().map(|part| vec![[0; 2]; part.recording.threads.len()]);
        let mut survey: Survey = sums.collect();
        self.index.visit(self.events, |block| {
            let sums = &mut survey[block.part];
            self.values(block, |point, value| {
                let [whole, within] = &mut sums[point.thread as usize];
                *whole = whole.saturating_add(value);
                *within = within.saturating_add(if range.contains(&point.time) { value } else { 0 });
            });
        })?;
        Ok(survey)
    }

    fn lane(&self, kind: Kind, pick: Pick, name: &str, number: Option<u32>) -> Lane {
        let unit = match kind {
            Kind::Metric => self.unit(),
            Kind::Heap | Kind::Resident => Unit::Bytes,
            Kind::Collector => Unit::Nanoseconds,
        };
        let (totals, series) = (vec![Cell::Amount(unit, 0); self.sides], vec![Vec::new(); self.sides]);
        Lane { kind, pick, name: printable(name).into(), number, totals, series }
    }

    /// The lanes of the metric, still blank, and the count of the threads that get none.
    fn lanes(&self, survey: &Survey) -> (Lanes, usize) {
        let mut lanes = Lanes::new();
        let mut sizes: BTreeMap<Pick, u64> = BTreeMap::new();
        for (part, sums) in self.events.dataset.parts.iter().zip(survey) {
            let threads = self.picks(part).zip(&part.recording.threads).zip(sums);
            for ((pick, thread), &[sum, within]) in threads.filter(|(_, [sum, _])| *sum > 0) {
                let process = &part.recording.processes[thread.process.index()];
                for (pick, name, number) in [
                    (ALL, "", None),
                    ((pick.0, 0), &*process.name, Some(process.pid)),
                    (pick, &*thread.name, Some(thread.tid)),
                ] {
                    let new = || self.lane(Kind::Metric, pick, name, number);
                    lanes.entry((pick, Kind::Metric)).or_insert_with(new).add(self.side(part), within);
                    *sizes.entry(pick).or_default() =
                        sum.saturating_add(sizes.get(&pick).copied().unwrap_or(0));
                }
            }
        }
        let mut ranked: Vec<_> = sizes.into_iter().filter(|&(pick, _)| pick != ALL).collect();
        ranked.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        let (processes, threads): (Vec<Pick>, Vec<Pick>) =
            ranked.into_iter().map(|(pick, _)| pick).partition(|pick| pick.1 == 0);
        let processes = &processes[..processes.len().min(MAX_PROCESSES)];
        let shown = threads.iter().filter(|pick| processes.contains(&(pick.0, 0))).take(MAX_THREADS);
        let shown: Vec<Pick> = shown.copied().collect();
        lanes.retain(|(pick, _), _| *pick == ALL || processes.contains(pick) || shown.contains(pick));
        (lanes, threads.len() - shown.len())
    }

    /// Draws each event once, in the narrowest lane that it has, and then sums lanes into wider ones.
    fn draw(&self, lanes: &mut Lanes, scale: Scale) -> Result<()> {
        let parts = &self.events.dataset.parts;
        let picks: Vec<Pick> = lanes.keys().map(|&(pick, _)| pick).collect();
        let place = |pick| picks.binary_search(&pick).ok();
        let narrowest = |pick: Pick| place(pick).or(place((pick.0, 0))).unwrap_or(0);
        let places: Vec<Vec<_>> =
            parts.iter().map(|part| self.picks(part).map(narrowest).collect()).collect();
        let mut series = vec![vec![vec![0f32; COLUMNS]; picks.len().max(1)]; self.sides];
        let is_time = self.unit() == Unit::Nanoseconds;
        self.index.visit(self.events, |block| {
            let (series, places) = (&mut series[self.side(&parts[block.part])], &places[block.part]);
            self.values(block, |point, value| {
                let series = &mut series[places[point.thread as usize]];
                if is_time {
                    scale.spread(series, point.time, value)
                } else {
                    scale.add(series, point.time, value)
                }
            });
        })?;
        for (side, mut series) in series.into_iter().enumerate() {
            for (index, lane) in lanes.values_mut().enumerate().rev() {
                let own = std::mem::take(&mut series[index]);
                let wider = if lane.pick.1 == 0 { 0 } else { narrowest((lane.pick.0, 0)) };
                series[wider].iter_mut().zip(&own).for_each(|(sum, value)| *sum += value);
                lane.series[side] = own.into_iter().map(|value| (value * 100.).round() / 100.).collect();
            }
        }
        Ok(())
    }

    /// Adds the resident memory that the sample points give, and the curves of each traced process.
    fn add_memory(&self, lanes: &mut Lanes, range: &Range<u64>, scale: Option<Scale>) -> Result<()> {
        let parts = &self.events.dataset.parts;
        let picks: Vec<Vec<Pick>> = parts.iter().map(|part| self.picks(part).collect()).collect();
        let mut curves: BTreeMap<(Pick, Kind, usize), Vec<(u64, u64)>> = BTreeMap::new();
        self.index.visit(self.events, |block| {
            let is_curve = parts[block.part].recording.streams[block.stream] == EventKind::HeapSize;
            for point in if is_curve { &block.points[..] } else { &[] } {
                let process = (picks[block.part][point.thread as usize].0, 0);
                for (kind, level) in [Kind::Heap, Kind::Resident].into_iter().zip(point.values) {
                    if lanes.contains_key(&(process, Kind::Metric)) && (kind == Kind::Heap || level > 0) {
                        curves.entry((process, kind, block.part)).or_default().push((point.time, level));
                    }
                }
            }
        })?;
        if curves.is_empty() {
            let resident = |(index, part)| ((ALL, Kind::Resident, index), resident_readings(part));
            curves.extend(parts.iter().enumerate().map(resident));
        }
        for ((pick, kind, part), mut readings) in curves.into_iter().filter(|(_, curve)| !curve.is_empty()) {
            readings.sort_by_key(|reading| reading.0);
            let side = self.side(&parts[part]);
            let lane = lanes.entry((pick, kind)).or_insert_with(|| self.lane(kind, pick, "", None));
            lane.add(side, peak(&readings, range));
            if let Some(scale) = scale {
                lane.series[side].resize(COLUMNS, 0.);
                lane.series[side]
                    .iter_mut()
                    .zip(scale.levels(&readings))
                    .for_each(|(sum, level)| *sum += level);
            }
        }
        Ok(())
    }

    fn add_collections(&self, lanes: &mut Lanes, range: &Range<u64>, scale: Option<Scale>) {
        for part in &self.events.dataset.parts {
            let (kind, side) = (Kind::Collector, self.side(part));
            for collection in &part.recording.collections {
                let lane = lanes.entry((ALL, kind)).or_insert_with(|| self.lane(kind, ALL, "", None));
                lane.add(side, if range.contains(&collection.end) { collection.duration } else { 0 });
                if let Some(scale) = scale {
                    lane.series[side].resize(COLUMNS, 0.);
                    scale.spread(&mut lane.series[side], collection.end, collection.duration);
                }
            }
        }
    }
}

impl Lane {
    fn add(&mut self, side: usize, value: u64) {
        if let Cell::Amount(_, total) = &mut self.totals[side] {
            *total = total.saturating_add(value);
        }
    }
}

/// The highest level within a range. Each reading holds until the next.
fn peak(readings: &[(u64, u64)], range: &Range<u64>) -> u64 {
    let ends = readings.iter().skip(1).map(|next| next.0).chain([0]);
    let within = readings
        .iter()
        .zip(ends)
        .filter(|&(&(time, _), end)| range.contains(&time) || (time..end).contains(&range.start));
    within.map(|(&(_, level), _)| level).max().unwrap_or(0)
}

fn known_end(part: &Part) -> u64 {
    if let State::Finished(end) = part.recording.state { end.time } else { 0 }
}

/// One reading makes no curve. The last point of a finished recording holds a peak, and is no reading.
fn resident_readings(part: &Part) -> Vec<(u64, u64)> {
    let points = part.recording.sample_points.iter().take(part.samples());
    let readings = points.map(|point| (point.time, point.usage.resident_bytes));
    let mut readings: Vec<_> = readings.filter(|reading| reading.1 > 0).collect();
    if readings.len() < 2 {
        return Vec::new();
    }
    readings.extend(readings.last().map(|&(time, level)| (known_end(part).max(time), level)));
    readings
}
