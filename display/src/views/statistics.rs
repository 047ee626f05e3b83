//! The kernel's account of the resources used, in total and for each sample.

use anyhow::Result;
use erprof_format::{SamplePoint, Unit, Usage};

use super::experiments::{chosen, title};
use super::grid::percent;
use crate::filter::Selection;
use crate::load::{Dataset, Part};
use crate::table::{Cell, Table};

type Counter = (&'static str, fn(&Usage) -> u64);

const TIMES: [Counter; 2] =
    [("User CPU (sec.)", |usage| usage.user_ns), ("System CPU (sec.)", |usage| usage.system_ns)];
const COUNTS: [Counter; 6] = [
    ("Minor Page Faults", |usage| usage.minor_faults),
    ("Major Page Faults", |usage| usage.major_faults),
    ("Input blocks", |usage| usage.blocks_in),
    ("Output blocks", |usage| usage.blocks_out),
    ("Voluntary context switches", |usage| usage.voluntary_switches),
    ("Involuntary context switches", |usage| usage.involuntary_switches),
];

/// A sample: its number, and the points that bound it.
type Interval<'a> = (u64, &'a [SamplePoint; 2]);

/// The sum of the selected samples of each recording, and then, in `detail`, each of them.
pub fn statistics(
    dataset: &Dataset,
    id: Option<u64>,
    selection: Option<&Selection>,
    detail: bool,
) -> Result<Table> {
    let mut table = Table::fields();
    for part in chosen(dataset, id)? {
        let name = title(dataset, part);
        let samples = selected(part, selection);
        push_block(&mut table, format!("Experiment: {name}"), &samples);
        for sample in samples.iter().filter(|_| detail) {
            push_block(&mut table, format!("Sample {} of {name}", sample.0), &[*sample]);
        }
    }
    Ok(table)
}

fn selected<'a>(part: &'a Part, selection: Option<&Selection>) -> Vec<Interval<'a>> {
    let samples = (1..).zip(part.recording.sample_points.array_windows());
    samples
        .filter(|&(number, _)| selection.is_none_or(|selection| selection.has(part.first_id, number)))
        .collect()
}

fn push_block(table: &mut Table, name: String, samples: &[Interval]) {
    let block = name.into();
    let mut add = |field, value, share| table.push_field(&block, field, value, share);
    let sum = |of: &dyn Fn(&SamplePoint) -> u64| {
        samples.iter().map(|(_, [start, end])| of(end).saturating_sub(of(start))).fold(0, u64::saturating_add)
    };
    add("Samples", Cell::count(samples.len() as u64), Cell::Empty);
    let Some(((_, [start, _]), (_, [_, end]))) = samples.first().zip(samples.last()) else { return };
    add("Start Label", Cell::text(&start.label), Cell::Empty);
    add("End Label", Cell::text(&end.label), Cell::Empty);
    add("Start Time (sec.)", Cell::time(start.time), Cell::Empty);
    add("End Time (sec.)", Cell::time(end.time), Cell::Empty);
    add("Duration (sec.)", Cell::time(sum(&|point| point.time)), Cell::Empty);
    let times = TIMES.map(|(field, of)| (field, sum(&|point| of(&point.usage))));
    let cpu = times.iter().map(|&(_, time)| time as f64).sum();
    times
        .into_iter()
        .for_each(|(field, time)| add(field, Cell::time(time), Cell::Percent(percent(time as f64, cpu))));
    COUNTS
        .into_iter()
        .for_each(|(field, of)| add(field, Cell::count(sum(&|point| of(&point.usage))), Cell::Empty));
    let resident = samples.iter().map(|(_, [_, end])| end.usage.resident_bytes).max().unwrap_or(0);
    add("Most resident bytes", Cell::Amount(Unit::Bytes, resident), Cell::Empty);
}
