//! The heap explorer's operations and tables, as the page takes them.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::about::unit_name;
use super::figures::printable_lines;
use crate::heap::{Explorer, Filter, View};
use crate::render::show;
use crate::table::{Cell, Column, Place, Row, Table};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", tag = "view")]
pub enum HeapQuery {
    Sets,
    Breakdown { set: String, by: View, limit: usize },
    Refine { set: String, filter: Filter },
    Compare { set: String, other: String },
    Rename { set: String, name: String },
    Remove { set: String },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum HeapAnswer {
    Sheet(Sheet),
    /// The sets that an operation made.
    Sets(Vec<String>),
}

/// A table of any shape.
#[derive(Serialize)]
pub struct Sheet {
    title: Vec<String>,
    columns: Vec<SheetColumn>,
    rows: Vec<SheetRow>,
}

#[derive(Serialize)]
struct SheetColumn {
    key: String,
    heading: String,
    unit: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SheetRow {
    depth: usize,
    is_total: bool,
    /// Names are as they were recorded, since the page hands them back to choose objects by.
    cells: Vec<Cell>,
}

impl From<Table> for Sheet {
    fn from(Table { title, columns, rows, .. }: Table) -> Self {
        let unit = |cell: &Cell| match *cell {
            Cell::Amount(unit, _) | Cell::Change(unit, _) => Some(unit_name(unit)),
            Cell::Percent(_) => Some("percent"),
            _ => None,
        };
        let column = |(index, column): (usize, Column)| SheetColumn {
            key: column.key,
            heading: column.heading,
            unit: rows.iter().find_map(|row| unit(&row.cells[index])).unwrap_or("text"),
        };
        let columns = columns.into_iter().enumerate().map(column).collect();
        let row = |row: Row| SheetRow {
            depth: if let Place::Node { depth, .. } = row.place { depth } else { 0 },
            is_total: row.place == Place::Total,
            cells: row.cells,
        };
        Self { title: printable_lines(&title), columns, rows: rows.into_iter().map(row).collect() }
    }
}

/// The tree of sets. Each goes by its number, which tells its snapshot, and each snapshot says when it was taken.
fn sets(explorer: &Explorer) -> Result<Table> {
    let (mut sets, snapshots) = (explorer.sets(), explorer.snapshots());
    let mut descriptions = snapshots.rows.iter().map(|row| describe(&snapshots.columns, row));
    for row in &mut sets.rows {
        let [.., Cell::Text(label), Cell::Text(description)] = &mut row.cells[..] else { continue };
        let number = explorer.number_of(label)?;
        if matches!(row.place, Place::Node { depth: 0, .. }) {
            *description = descriptions.next().unwrap_or_default().into();
        }
        if number != **label {
            (*description, *label) = (format!("{label}: {description}").into(), number.into());
        }
    }
    Ok(sets)
}

fn describe(columns: &[Column], snapshot: &Row) -> String {
    let field = |key| {
        let found = columns.iter().zip(&snapshot.cells).find(|(column, _)| column.key == key);
        found.map(|(_, cell)| show(cell)).unwrap_or_default()
    };
    format!("At {} s, {}, {}", field("time").trim_end_matches([' ', '.']), field("trigger"), field("process"))
}

pub fn ask(explorer: &mut Explorer, query: HeapQuery) -> Result<HeapAnswer> {
    use HeapAnswer::{Sets, Sheet};
    Ok(match query {
        HeapQuery::Sets => Sheet(sets(explorer)?.into()),
        HeapQuery::Breakdown { set, by, limit } => Sheet(explorer.view(&set, &by, Some(limit))?.into()),
        HeapQuery::Refine { set, filter } => Sets(vec![explorer.refine(&set, &filter)?]),
        HeapQuery::Compare { set, other } => Sets(explorer.compare(&set, &other)?.into()),
        HeapQuery::Rename { set, name } => explorer.rename(&set, &name).map(|()| Sets(Vec::new()))?,
        HeapQuery::Remove { set } => explorer.remove(&set).map(|()| Sets(Vec::new()))?,
    })
}
