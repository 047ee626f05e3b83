//! What reports add for Java programs.

mod modes;

use anyhow::Result;

pub use modes::{Images, ViewMode};

use crate::analysis::Analysis;
use crate::settings::Settings;
use crate::table::{Cell, Layout, Row, Table};
use crate::text::{Action, Command, configure};
use crate::tracing;

pub const COMMANDS: &[Command] = &[
    Command::new(
        "viewmode",
        "MODE",
        "user, expert or machine: Java stacks, those with the JVM's frames, or the machine's",
        Action::Change(configure::view_mode),
    )
    .setting(),
    Command::view("gcevents", "Garbage collections", gc_events).spelled_in_full(),
    Command::view("javaallocs", "Stacks by bytes of Java objects allocated", tracing::java_allocations)
        .spelled_in_full(),
    Command::view("javaclasses", "Classes by bytes allocated", tracing::java_classes).spelled_in_full(),
];

/// Every pause of the garbage collectors, in order.
fn gc_events(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let headings = ["GC", "Process", "Start", "End", "Paused (ms)", "Pauses", "Collector"];
    let mut table = Table::new(Layout::Plain, &headings);
    let (mut pauses, mut paused) = (0u64, 0u64);
    for part in &analysis.dataset.parts {
        let mut collections: Vec<_> = part.recording.collections.iter().collect();
        collections.sort_by_key(|collection| collection.end);
        for (number, collection) in (1..).zip(collections) {
            pauses = pauses.saturating_add(collection.pauses);
            paused = paused.saturating_add(collection.duration);
            table.rows.push(Row::item([
                Cell::count(number),
                Cell::count(part.first_id + collection.process.index() as u64),
                Cell::time(collection.end.saturating_sub(collection.duration)),
                Cell::time(collection.end),
                Cell::Real(collection.duration as f64 / 1e6),
                Cell::count(collection.pauses),
                Cell::text(&collection.collector),
            ]));
        }
    }
    if table.rows.is_empty() {
        table.layout = Layout::Prose(vec!["No garbage collections were recorded".into()]);
    } else {
        table.title.push(format!("Garbage collection pauses: {pauses}, in {:.3} sec.", paused as f64 / 1e9));
        table.rows.truncate(settings.limit);
    }
    Ok(table)
}
