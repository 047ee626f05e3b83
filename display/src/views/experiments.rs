//! What was recorded: headers, the overview, and the lists of experiments and of what they hold.

use std::sync::Arc;

use anyhow::{Result, ensure};
use erprof_format::{End, Outcome, Recording, State};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::grid::Label;
use super::lists::flat_grid;
use crate::analysis::Analysis;
use crate::filter::{Selectable, Selection};
use crate::keywords::{Keyword, Measure};
use crate::load::{Dataset, Part, warnings};
use crate::profile::{Flavour, TOTAL};
use crate::render::show;
use crate::settings::Settings;
use crate::table::{Cell, Layout, Row, Table};

/// The recording that has the experiment `id`, or all of them.
pub fn chosen(dataset: &Dataset, id: Option<u64>) -> Result<Vec<&Part>> {
    let parts: Vec<_> =
        dataset.parts.iter().filter(|part| id.is_none_or(|id| part.ids().contains(&id))).collect();
    ensure!(!parts.is_empty(), "there is no experiment {}; see `experiment_list`", id.unwrap_or_default());
    Ok(parts)
}

/// A recording's experiment, and its rank if it has one.
pub fn title(dataset: &Dataset, part: &Part) -> String {
    let rank = part.recording.header.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
    format!("{}{rank}", dataset.path_of(part).display())
}

/// The notes, warnings, command, host, settings and times of recordings.
pub fn header(dataset: &Dataset, id: Option<u64>) -> Result<Table> {
    let mut table = Table::fields();
    let mut prose = Vec::new();
    for part in chosen(dataset, id)? {
        let block: Arc<str> = title(dataset, part).into();
        prose.extend((!prose.is_empty()).then(String::new));
        prose.push(format!("Experiment: {block}"));
        for (lead, field, value) in header_fields(&part.recording) {
            for (index, piece) in lead.split('\n').enumerate() {
                prose.extend((index > 0).then(String::new));
                prose.last_mut().into_iter().for_each(|line| line.push_str(piece));
            }
            prose.last_mut().into_iter().for_each(|line| line.push_str(&show(&value)));
            if value != Cell::Empty {
                table.push_field(&block, &field, value, Cell::Empty);
            }
        }
    }
    Ok(Table { layout: Layout::Prose(prose), ..table })
}

/// Each field of a header, with the text that leads up to it.
fn header_fields(recording: &Recording) -> Vec<(String, String, Cell)> {
    let (header, host) = (&recording.header, &recording.header.host);
    let mut fields = Vec::new();
    let mut add = |lead: &str, field: &str, value| fields.push((lead.to_owned(), field.to_owned(), value));
    for (index, comment) in header.comments.iter().enumerate() {
        add(if index == 0 { "\nNotes:\n" } else { "\n" }, "Note", Cell::text(comment));
    }
    let warnings = warnings(recording);
    warnings.iter().for_each(|warning| add("\n*** Warning: ", "Warning", Cell::text(warning)));
    add(if warnings.is_empty() { "\nNo errors\nNo warnings" } else { "" }, "", Cell::Empty);
    add("\n\nTarget command (64-bit): '", "Command", Cell::text(command_line(recording)));
    add("'\nProcess pid ", "PID", Cell::count(header.pid.into()));
    add("\nCurrent working directory: ", "Directory", Cell::text(&header.directory));
    add("\nCollector version: `", "Collector Version", Cell::text(&header.collector_version));
    add("'\nHost `", "Host", Cell::text(&host.name));
    add("', OS `", "OS", Cell::text(&host.os));
    add("', page size ", "Page Size", Cell::count(host.page_size.into()));
    add(", architecture `", "Architecture", Cell::text(&host.architecture));
    add("'\n  ", "CPUs", Cell::count(host.cpus.into()));
    add(" CPUs.\nData collection parameters:", "", Cell::Empty);
    header.settings.iter().for_each(|(name, value)| {
        add(&format!("\n  {}: ", show(&Cell::text(name))), name, Cell::text(value))
    });
    add("\n\nExperiment started ", "Started", start_time(recording));
    let mut collected = duration(recording);
    for pause in &recording.pauses {
        add("\nPaused: ", "Paused", Cell::time(pause.start));
        pause.end.into_iter().for_each(|end| add(", resumed: ", "Resumed", Cell::time(end)));
        collected =
            collected.saturating_sub(pause.end.unwrap_or(duration(recording)).saturating_sub(pause.start));
    }
    if let State::Finished(end) = recording.state {
        add("\n\nExperiment Ended: ", "Ended", Cell::time(end.time));
    }
    add("\nData Collection Duration: ", "Duration", Cell::time(collected));
    add("\nOutcome: ", "Outcome", Cell::text(outcome(recording.state)));
    fields
}

/// Quotes the arguments that need it.
fn command_line(recording: &Recording) -> String {
    let quoted = |word: &String| {
        if word.is_empty() || word.contains(char::is_whitespace) { format!("{word:?}") } else { word.clone() }
    };
    recording.header.command.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn start_time(recording: &Recording) -> Cell {
    let start = Timestamp::from_nanosecond(recording.header.start_unix_ns.into()).unwrap_or_default();
    Cell::text(start.to_zoned_datetime(TimeZone::system()).strftime("%a %b %e %H:%M:%S %Y").to_string())
}

/// How long a recording is known to have run.
fn duration(recording: &Recording) -> u64 {
    match recording.state {
        State::Finished(end) => end.time,
        _ => recording.sample_points.last().map_or(0, |point| point.time),
    }
}

/// What became of the target.
pub fn outcome(state: State) -> String {
    match state {
        State::Finished(End { outcome: Outcome::Exited(status), .. }) => {
            format!("exited with status {status}")
        }
        State::Finished(End { outcome: Outcome::Killed(signal), .. }) => {
            format!("was killed by signal {signal}")
        }
        State::Finished(End { outcome: Outcome::LeftRunning, .. }) => "left running".into(),
        State::Finished(End { outcome: Outcome::Ended, .. }) => "ended".into(),
        State::Live => "still being recorded".into(),
        State::Interrupted => "unknown; the recording was interrupted".into(),
    }
}

/// What ran, and the total of every metric.
pub fn overview(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let (dataset, mut table) = (&analysis.dataset, Table::fields());
    for part in &dataset.parts {
        let (recording, host) = (&part.recording, &part.recording.header.host);
        let block = format!("Experiment: {}", title(dataset, part)).into();
        for (field, value) in [
            ("Target", Cell::text(command_line(recording))),
            ("Host", Cell::text(format!("{} ({}, {})", host.name, host.architecture, host.os))),
            ("Start Time", start_time(recording)),
            ("Duration (sec.)", Cell::time(duration(recording))),
        ] {
            table.push_field(&block, field, value, Cell::Empty);
        }
    }
    let total = |metric| {
        Keyword::Measure(Measure { metric, flavour: Flavour::Exclusive, value: true, percent: false })
    };
    let settings =
        &Settings { keywords: (0..dataset.schema.metrics.len()).map(total).collect(), ..settings.clone() };
    dataset.warn_of(&settings.metrics(&dataset.schema));
    let grid = flat_grid(analysis.profile_for(settings)?, dataset.locations.values.len() + 1, settings, None);
    let columns = grid.table(Layout::List, Vec::new()).columns;
    let sides = settings.side_suffixes(&dataset.schema);
    let fields =
        dataset.schema.metrics.iter().flat_map(|metric| sides.iter().map(move |side| (metric, side)));
    let block = "Metrics".into();
    for (((metric, side), column), value) in
        fields.zip(columns).zip(grid.cells(Some(TOTAL), TOTAL, &Label::new("")))
    {
        let unit = if column.unit.is_empty() { String::new() } else { format!(" ({})", column.unit) };
        table.push_field(
            &block,
            &format!("{} - {}{side}{unit}", metric.title, metric.name),
            value,
            Cell::Empty,
        );
    }
    Ok(table)
}

/// Every process, with the id that selections and filters know it by.
pub fn list(dataset: &Dataset, is_selected: impl Fn(&Part, usize) -> bool) -> Table {
    let mut table = Table::new(Layout::Plain, &["ID", "Sel", "PID", "Experiment", "Program"]);
    for part in &dataset.parts {
        for (index, (id, process)) in part.ids().zip(&part.recording.processes).enumerate() {
            table.rows.push(Row::item([
                Cell::count(id),
                Cell::text(if is_selected(part, index) { "yes" } else { "no" }),
                Cell::count(process.pid.into()),
                Cell::text(title(dataset, part)),
                Cell::text(&process.name),
            ]));
        }
    }
    table
}

/// For each experiment id, what is selected of a kind, and how many there are.
pub fn selection(dataset: &Dataset, kind: Selectable, selection: Option<&Selection>) -> Table {
    let row = |(id, numbers): (u64, std::ops::RangeInclusive<u64>)| {
        let chosen = selection.map_or("all".into(), |selection| selection.within(id));
        Row::item([Cell::count(id), Cell::text(chosen), Cell::count(numbers.count() as u64)])
    };
    let rows = dataset.parts.iter().flat_map(|part| part.ids().zip(kind.numbers(part))).map(row).collect();
    Table { rows, ..Table::new(Layout::Plain, &["Exp", "Sel", "Total"]) }
}
