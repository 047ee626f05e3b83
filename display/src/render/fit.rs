//! Narrows a table to the width of a terminal.

use std::borrow::Cow;

use super::columns::Columns;
use crate::table::{Column, Table};

/// What is kept free for the start of the names.
const NAME_ROOM: usize = 24;

/// Leaves out spare columns until the rest fit: first their percentages, then whole metrics from the
/// right. The title names those metrics.
pub fn fitted(table: &Table, width: usize) -> Cow<'_, Table> {
    let is_too_wide = |table: &Table| Columns::new(table).indent() + NAME_ROOM > width;
    if !table.columns.iter().any(|column| column.spare_metric.is_some()) || !is_too_wide(table) {
        return Cow::Borrowed(table);
    }
    let (mut table, mut missing) = (table.clone(), Vec::new());
    remove(&mut table, |column| column.spare_metric.is_some() && column.continues);
    while is_too_wide(&table)
        && let Some(last) = table.columns.iter().rev().find_map(|column| column.spare_metric.clone())
    {
        remove(&mut table, |column| column.spare_metric.as_ref() == Some(&last));
        missing.insert(0, last);
    }
    if !missing.is_empty() {
        table.title.push(format!("No room for {}; `metrics` chooses the columns", missing.join(", ")));
    }
    Cow::Owned(table)
}

fn remove(table: &mut Table, is_unwanted: impl Fn(&Column) -> bool) {
    for index in (0..table.columns.len()).rev() {
        if is_unwanted(&table.columns[index]) {
            table.columns.remove(index);
            table.rows.iter_mut().for_each(|row| _ = row.cells.remove(index));
        }
    }
}
