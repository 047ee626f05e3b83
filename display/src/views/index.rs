//! Index views: exclusive values for each thread, processor, second, or value of an expression.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::grid::Label;
use super::lists::sorted_list;
use crate::analysis::Analysis;
use crate::filter::{ATTRIBUTES, Expression};
use crate::load::Part;
use crate::messages::suggestion;
use crate::profile::{Flavour, Profile, ROOT, Tree};
use crate::settings::Settings;
use crate::table::{Cell, Layout, Row, Table};

/// Stands for the events that lack a property of the expression.
const NO_VALUE: u64 = u64::MAX - 1;

/// What a row's name is made from.
pub struct Named<'a> {
    pub value: u64,
    /// The first recording that has the value.
    pub part: &'a Part,
    is_comparing: bool,
}

type Namer = fn(&Named) -> String;

/// Each is the property of the same name.
const BUILT_IN: [(&str, Namer); 9] = [
    ("Threads", thread_name),
    ("CPUs", |row| format!("CPU {}", row.value)),
    ("Processes", |row| process_name(row, row.part.first_paired_id(row.is_comparing))),
    ("Experiment_IDs", |row| process_name(row, row.part.first_id)),
    ("Ranks", |row| format!("Rank {}", row.value)),
    ("Samples", sample_name),
    ("Seconds", |row| format!("Second of execution {}", row.value)),
    ("Datasize", |row| interval(row.value, 1, 4, &["B", "KiB", "MiB", "GiB", "TiB"], 1024)),
    ("Duration", |row| interval(row.value, 1000, 10, &["ns", "us", "ms", "s"], 1000)),
];

/// The names of all index views.
pub fn names(settings: &Settings) -> impl Iterator<Item = &str> {
    BUILT_IN.iter().map(|(name, _)| *name).chain(settings.index_views.iter().map(|view| view.name.as_str()))
}

/// The index view of this name.
pub fn view(analysis: &Analysis, settings: &Settings, wanted: &str) -> Result<Table> {
    let name = names(settings).find(|name| name.eq_ignore_ascii_case(wanted));
    let name = name.with_context(|| {
        format!("there is no index view `{wanted}`{}", suggestion(wanted, names(settings)))
    })?;
    match BUILT_IN.iter().find(|(own, _)| *own == name) {
        Some((_, namer)) => by_expression(analysis, settings, name, namer),
        None => by_expression(analysis, settings, name, |row| format!("{name} {}", row.value)),
    }
}

/// A row for each value of an expression.
pub fn by_expression(
    analysis: &Analysis,
    settings: &Settings,
    expression: &str,
    name: impl Fn(&Named) -> String,
) -> Result<Table> {
    let expression = Expression::parse(expression, analysis, settings)?;
    let is_comparing = settings.is_comparing(&analysis.dataset.schema);
    analysis.dataset.warn_of(&settings.metrics(&analysis.dataset.schema));
    let mut labels = vec![Label::new("<Total>")];
    let mut tree = Tree::default();
    let mut nodes = FxHashMap::default();
    let is_left = settings.pruning.event_test(analysis, settings.view_mode)?;
    let samples = analysis.events().samples(
        |sums, batch| {
            expression.evaluate(batch.part, batch.stream, batch.events, |event, value| {
                if is_left(batch.part, event) {
                    sums.add(value.unwrap_or(NO_VALUE), event)
                }
            });
        },
        |part, value| {
            *nodes.entry(value).or_insert_with(|| {
                let name = if value == NO_VALUE {
                    "<No value>".into()
                } else {
                    name(&Named { value, part, is_comparing })
                };
                labels.push(Label { number: value, ..Label::new(name) });
                tree.push(ROOT, labels.len() - 1)
            })
        },
    )?;
    let profile = Profile::new(analysis.dataset.schema.clone(), Arc::new(tree), samples)?;
    Ok(sorted_list("Objects", &profile, &labels, settings, Some(Flavour::Exclusive)))
}

/// Every index view with its expression.
pub fn list(settings: &Settings) -> Table {
    let built_in =
        ATTRIBUTES.iter().filter(|attribute| BUILT_IN.iter().any(|(name, _)| *name == attribute.name));
    let defined = settings.index_views.iter().map(|view| (view.name.as_str(), view.expression.as_str()));
    let views = built_in.map(|attribute| (attribute.name, attribute.about)).chain(defined);
    let rows =
        views.map(|(name, expression)| Row::item([Cell::text(name), Cell::text(expression)])).collect();
    Table { rows, ..Table::new(Layout::Plain, &["Index View", "Expression"]) }
}

fn thread_name(&Named { value, part, is_comparing }: &Named) -> String {
    let (id, number) = (value >> 32, value & u64::from(u32::MAX));
    let thread = &part.recording.threads
        [part.threads_by_number[(id - part.first_paired_id(is_comparing)) as usize][number as usize - 1]];
    format!("Process {id}, Thread {number} ({}, TID {})", thread.name, thread.tid)
}

fn process_name(row: &Named, first_id: u64) -> String {
    let process = &row.part.recording.processes[(row.value - first_id) as usize];
    format!("{}, Process {}, PID {}", process.name, row.value, process.pid)
}

fn sample_name(row: &Named) -> String {
    match row.part.recording.sample_points.get(row.value as usize).filter(|point| !point.label.is_empty()) {
        Some(point) => format!("Sample {} ({})", row.value, point.label),
        None => format!("Sample {}", row.value),
    }
}

/// Names the bucket that ends at `bound`, in `units` that are each `step` times the last.
fn interval(bound: u64, least: u64, factor: u64, units: &[&str], step: u64) -> String {
    let quantity = |value: u64| {
        let power = (value.checked_ilog(step).unwrap_or(0) as usize).min(units.len() - 1);
        format!("{} {}", value / step.pow(power as u32), units[power])
    };
    match bound {
        0 => quantity(0),
        _ => format!(
            "{} < n <= {}",
            quantity(if bound == least { 0 } else { bound / factor }),
            quantity(bound)
        ),
    }
}
