//! What the page must know before it shows anything: what ran, and what can be asked of it.

use anyhow::Result;
use erprof_format::Unit;
use serde::Serialize;

use super::viewer::Viewer;
use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::java::ViewMode;
use crate::load::Part;
use crate::messages::printable;
use crate::profile::{Flavour, Metric};
use crate::render::show;
use crate::settings::Settings;
use crate::table::Cell;
use crate::views::experiments;

/// A job may have thousands of ranks.
const MAX_RECORDINGS: usize = 64;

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
    is_traced: bool,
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
            let fields = table.rows.iter().map(|row| (value(&row.cells[1]), value(&row.cells[2]))).collect();
            Ok(Recording { name: printable(&experiments::title(dataset, part)).into(), fields })
        };
        let summable = dataset.schema.metrics.iter().filter(|metric| metric.quotient.is_none());
        let mut metrics: Vec<_> = summable.map(MetricName::of).collect();
        metrics.sort_by_key(|metric| !metric.is_usual);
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

impl MetricName {
    fn of(metric: &Metric) -> Self {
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
            unit: unit_name(metric.unit),
            group,
            is_usual: !metric.shown.is_empty(),
            is_traced: !metric.shown.contains(&Flavour::Exclusive),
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
            short: Some(safe(&function.body.short_name)).filter(|short| *short != name),
            name,
            object: object.filter(|name| !name.is_empty()).map(safe),
            file: function.body.source.as_deref().map(safe),
        }
    }
}
