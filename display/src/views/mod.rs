//! Views: each turns an analysis and the settings into a table.

pub mod calls;
pub mod catalog;
pub mod disasm;
pub mod experiments;
pub mod grid;
pub mod index;
pub mod lists;
pub mod source;
pub mod statistics;

use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::settings::Settings;
use grid::Label;

/// What a listing shows.
#[derive(Clone, Debug)]
pub enum Subject {
    Function(FunctionId),
    /// A source file, as a load object's line tables spell it.
    File {
        object: usize,
        path: String,
    },
}

fn function_label(analysis: &Analysis, settings: &Settings, id: FunctionId) -> Label {
    let function = &analysis.code().functions[id];
    let code = function.object.zip(function.body.code.as_ref());
    Label {
        size: code.map(|(_, code)| code.end.saturating_sub(code.start)),
        address: code.map(|(object, code)| (object, code.start)),
        ..Label::new(analysis.name(id, settings))
    }
}

pub fn function_labels(analysis: &Analysis, settings: &Settings) -> Vec<Label> {
    (0..analysis.code().functions.len()).map(|id| function_label(analysis, settings, id)).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The first lines of a listing.
fn listing_title(analysis: &Analysis, object: usize, source: Option<&str>) -> Vec<String> {
    let recorded = &analysis.dataset.objects[object].record.path;
    let found =
        analysis.binaries.get(&analysis.dataset, object).map(|found| found.path.display().to_string());
    vec![
        format!("Source file: {}", source.unwrap_or("(unknown)")),
        format!("Object file: {}", found.as_deref().unwrap_or("(unknown)")),
        format!("Load Object: {recorded}"),
    ]
}
