//! Source and instructions, as the page takes them.

use anyhow::Result;
use serde::Serialize;

use super::figures::{Costs, has_value, printable_lines};
use super::scene::Scene;
use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::messages::gathering;
use crate::render::show;
use crate::settings::Settings;
use crate::table::{self, Place, Table};
use crate::views::Subject;

#[derive(Serialize)]
pub struct Listing {
    title: Vec<String>,
    warnings: Vec<String>,
    rows: Vec<ListingRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListingRow {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    text: String,
    /// None where there is no code, or nothing was measured.
    #[serde(flatten)]
    costs: Option<Costs>,
}

impl Scene<'_> {
    /// `view` is that of source or of instructions.
    pub fn listing(
        &self,
        id: FunctionId,
        view: fn(&Analysis, &Settings, &Subject) -> Result<Table>,
    ) -> Result<Listing> {
        self.check(id)?;
        let (table, warnings) = gathering(|| view(self.analysis, &self.settings, &Subject::Function(id)));
        let table = table?;
        let row = |row: &table::Row| {
            let (kind, line, address) = match row.place {
                Place::Listing { entry: table::Entry::Source { line }, .. } => ("source", Some(line), None),
                Place::Listing { entry: table::Entry::Instruction { address, .. }, .. } => {
                    ("instruction", None, Some(format!("{address:x}")))
                }
                _ => ("note", None, None),
            };
            let costs = has_value(&row.cells).then(|| Costs::new(&row.cells, self.sides()));
            ListingRow {
                kind,
                line,
                address,
                text: row.cells.last().map(show).unwrap_or_default().into(),
                costs,
            }
        };
        Ok(Listing {
            title: printable_lines(&table.title),
            warnings: printable_lines(&warnings),
            rows: table.rows.iter().map(row).collect(),
        })
    }
}
