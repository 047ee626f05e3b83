//! What the page must know before it shows anything: what ran, and what can be asked of it.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use erprof_format::Unit;
use serde::Serialize;

use super::viewer::Viewer;
use crate::analysis::Analysis;
use crate::code::{Function, FunctionId};
use crate::java::ViewMode;
use crate::load::{Dataset, Part};
use crate::messages::printable;
use crate::profile::Flavour;
use crate::render::show;
use crate::settings::Settings;
use crate::table::{Cell, Row};
use crate::views::experiments;

/// A job may have thousands of ranks.
const MAX_RECORDINGS: usize = 64;
/// The fields of a header that mean something for a profile without times.
const KNOWN_OF_PROFILES: [&str; 4] = ["Note", "Warning", "Command", "Imported from"];

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct About {
    pub inputs: Vec<String>,
    is_comparing: bool,
    /// The first of them.
    recordings: Vec<Recording>,
    recording_count: usize,
    /// The one to begin with comes first.
    pub metrics: Vec<MetricName>,
    /// Java's view modes, likewise.
    pub modes: Vec<String>,
    /// The set of objects to begin with, if there are heap snapshots.
    pub heap: Option<String>,
    /// Whether source and instructions were left out on purpose.
    pub lacks_source: bool,
}

#[derive(Serialize)]
struct Recording {
    name: String,
    /// Those of `display text -header`. A time is a number of seconds.
    fields: Vec<(Cell, Cell)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricName {
    pub name: String,
    title: String,
    unit: &'static str,
    group: &'static str,
    /// Whether `display text` shows it unasked.
    is_usual: bool,
    /// Whether its events end in the traced function, so that only inclusive values tell much.
    pub is_traced: bool,
    /// Whether each side recorded it.
    sides: Vec<bool>,
    /// A quotient has no sums, so its divisor stands in for it wherever values are stacked.
    pub divisor: Option<String>,
}

impl About {
    pub fn of(viewer: &Viewer) -> Result<Self> {
        let dataset = &viewer.analysis.dataset;
        let recording = |part: &Part| {
            let table = experiments::header(dataset, Some(part.first_id).filter(|_| !part.ids().is_empty()))?;
            let value = |cell: &Cell| match cell {
                Cell::Amount(Unit::Nanoseconds, _) => cell.clone(),
                _ => Cell::text(show(cell)),
            };
            let is_known = |row: &&Row| has_times(part) || KNOWN_OF_PROFILES.contains(&&*show(&row.cells[1]));
            let fields = table
                .rows
                .iter()
                .filter(is_known)
                .map(|row| (value(&row.cells[1]), value(&row.cells[2])))
                .collect();
            Ok(Recording { name: printable(&experiments::title(dataset, part)).into(), fields })
        };
        let sides = viewer.settings.sides(&dataset.schema);
        let mut metrics: Vec<_> =
            (0..dataset.schema.metrics.len()).map(|metric| MetricName::of(dataset, metric, &sides)).collect();
        metrics.sort_by_key(|metric| (metric.sides.contains(&false), !metric.is_usual));
        let mut modes = if dataset.images.is_empty() { Vec::new() } else { ViewMode::NAMED.to_vec() };
        modes.sort_by_key(|&(_, mode)| mode != viewer.settings.view_mode);
        Ok(Self {
            modes: modes.into_iter().map(|(name, _)| name.into()).collect(),
            is_comparing: viewer.sides() > 1,
            recordings: dataset.parts.iter().take(MAX_RECORDINGS).map(recording).collect::<Result<_>>()?,
            recording_count: dataset.parts.len(),
            metrics,
            ..Self::default()
        })
    }
}

/// Whether any of these experiments has a stream for a metric.
pub fn is_recorded(dataset: &Dataset, metric: usize, runs: &Range<u32>) -> bool {
    if let Some((dividend, divisor)) = dataset.schema.metrics[metric].quotient {
        return is_recorded(dataset, dividend, runs) && is_recorded(dataset, divisor, runs);
    }
    let streams = dataset.parts.iter().filter(|part| runs.contains(&part.run)).flat_map(|part| &part.streams);
    streams.flat_map(|stream| &stream.amounts).any(|(own, _)| *own == metric)
}

/// A profile that no collector recorded holds only sums. The times of its events are made up.
pub fn has_times(part: &Part) -> bool {
    !part.recording.header.collector_version.is_empty()
}

impl MetricName {
    fn of(dataset: &Dataset, index: usize, sides: &[Range<u32>]) -> Self {
        let metric = &dataset.schema.metrics[index];
        let group = match metric.name.as_str() {
            _ if metric.counter => "Counters",
            "totalcpu" | "wall" | "wait" => "Time",
            "sync" | "syncn" => "Locks",
            name if name.starts_with("heap") || name.starts_with("javaalloc") => "Heap",
            name if name.starts_with("io") => "I/O",
            _ => "Other",
        };
        Self {
            name: metric.name.clone(),
            title: printable(&metric.title).into(),
            unit: if metric.quotient.is_some() { "quotient" } else { unit_name(metric.unit) },
            group,
            is_usual: !metric.shown.is_empty(),
            is_traced: !metric.shown.contains(&Flavour::Exclusive),
            sides: sides.iter().map(|runs| is_recorded(dataset, index, runs)).collect(),
            divisor: metric.quotient.map(|(_, divisor)| dataset.schema.metrics[divisor].name.clone()),
        }
    }
}

/// What a cell of this unit is sent in.
pub fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Nanoseconds => "seconds",
        Unit::Bytes => "bytes",
        Unit::Count => "count",
    }
}

/// Folded stacks keep their names as they were written, so those of C++ and Rust are shortened here.
pub fn short_name(Function { body, object, hosts }: &Function) -> Cow<'_, str> {
    let is_as_written = object.is_some() && hosts.is_empty() && body.short_name == body.name;
    if is_as_written && body.name.contains("::") {
        return erprof_symbols::names_of(&body.name).1.into();
    }
    body.short_name.as_str().into()
}

/// How the page names a function.
#[derive(Serialize)]
pub struct Names {
    name: String,
    /// None if it is the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    short: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

impl Names {
    pub fn of(analysis: &Analysis, settings: &Settings, id: FunctionId) -> Self {
        let function = &analysis.code().functions[id];
        let safe = |text: &str| printable(text).into_owned();
        let name = safe(&analysis.name(id, settings));
        let object = function.object.map(|object| analysis.dataset.objects[object].record.name());
        Self {
            short: Some(safe(&short_name(function))).filter(|short| *short != name),
            name,
            object: object.filter(|name| !["", "unknown"].contains(name)).map(safe),
            file: function.body.source.as_deref().map(safe),
        }
    }
}
