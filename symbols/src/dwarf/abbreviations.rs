//! Tables of abbreviations, which neighbouring units share after link-time optimisation.

use std::sync::{Arc, Mutex};

use gimli::{Abbreviations, DebugAbbrevOffset, UnitHeader};

use super::{Dwarf, Slice};

/// Keeping all would take more memory than the units of a large gcc build, which share none.
const KEPT: usize = 16;

/// The tables that were parsed last.
#[derive(Default)]
pub(super) struct RecentAbbreviations(Mutex<Vec<(DebugAbbrevOffset, Arc<Abbreviations>)>>);

impl RecentAbbreviations {
    pub fn of(&self, dwarf: &Dwarf, unit: &UnitHeader<Slice>) -> Option<Arc<Abbreviations>> {
        let offset = unit.debug_abbrev_offset();
        if let Some((_, table)) = self.0.lock().ok()?.iter().rfind(|(own, _)| *own == offset) {
            return Some(table.clone());
        }
        let table = Arc::new(dwarf.debug_abbrev.abbreviations(offset).ok()?);
        let mut recent = self.0.lock().ok()?;
        recent.push((offset, table.clone()));
        let oldest = (recent.len() > KEPT).then(|| recent.remove(0));
        // Freeing a table takes long enough to hold the other threads up.
        drop((recent, oldest));
        Some(table)
    }
}
