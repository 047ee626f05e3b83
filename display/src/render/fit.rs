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
    if !table.columns.iter().any(|column| column.is_spare) || !is_too_wide(table) {
        return Cow::Borrowed(table);
    }
    let (mut table, mut missing) = (table.clone(), Vec::new());
    remove(&mut table, |column| column.is_spare && column.continues);
    while is_too_wide(&table)
        && let Some(last) = table.columns.iter().skip(1).rfind(|column| column.is_spare).cloned()
    {
        // In a comparison it has a column for each side.
        remove(&mut table, |column| column.heading == last.heading);
        missing.insert(0, last.key.split(['.', '@']).take(2).collect::<Vec<_>>().join("."));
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
