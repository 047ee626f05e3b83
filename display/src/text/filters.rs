//! The commands that choose which events count.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::session::Session;
use crate::filter::{Expression, Selectable, Selection};
use crate::load::Part;
use crate::lookup::Pattern;
use crate::render::Mode;
use crate::table::Table;
use crate::views::{experiments, statistics};

/// Which descendants of the target count.
#[derive(Default)]
enum Descendants {
    #[default]
    All,
    None,
    Named(Pattern),
}

#[derive(Default)]
pub struct Filters {
    expression: Option<String>,
    selections: BTreeMap<Selectable, Selection>,
    descendants: Descendants,
    /// Holds reports back at the prompt, where an error does not end the run.
    pub has_failed: bool,
}

impl Filters {
    /// The target counts in any case, through every exec.
    fn counts(&self, part: &Part, process: usize) -> bool {
        let process = &part.recording.processes[process];
        match &self.descendants {
            _ if process.pid == part.recording.header.pid => true,
            Descendants::All => true,
            Descendants::None => false,
            Descendants::Named(pattern) => pattern.matches_text(&process.name),
        }
    }
}

/// Makes the analysis follow the filters.
pub fn apply(session: &mut Session) -> Result<()> {
    let filters = &session.filters;
    let mut conditions = Vec::from_iter(filters.expression.clone());
    conditions.extend(filters.selections.iter().filter_map(|(&kind, selection)| selection.filter(kind)));
    let left_out = session.analysis.dataset.parts.iter().flat_map(|part| {
        part.ids()
            .enumerate()
            .filter(|&(process, _)| !filters.counts(part, process))
            .map(|(_, id)| id.to_string())
    });
    let left_out: Vec<_> = left_out.collect();
    conditions.extend((!left_out.is_empty()).then(|| format!("!(EXPID IN ({}))", left_out.join(","))));
    let parse = |condition: &String| Expression::parse(condition, &session.analysis, &session.settings);
    let parsed = conditions.iter().map(parse).collect::<Result<Vec<_>>>();
    session.filters.has_failed |= parsed.is_err();
    session.analysis.set_filter(parsed?.into_iter().reduce(Expression::and));
    Ok(())
}

pub fn set(session: &mut Session, words: &[String]) -> Result<()> {
    let text = words.first().map_or("", |text| text.trim_end());
    session.filters.expression = (!["", "1"].contains(&text)).then(|| text.to_owned());
    session.filters.selections.clear();
    session.filters.has_failed = false;
    apply(session)?;
    session.acknowledge(&format!("current filter setting: \"{text}\""));
    Ok(())
}

pub fn select(session: &mut Session, kind: Selectable, words: &[String]) -> Result<()> {
    let selection = Selection::parse(&words[0], kind, &session.analysis.dataset);
    session.filters.has_failed = selection.is_err();
    session.filters.selections.insert(kind, selection?);
    if let Some(replaced) = session.filters.expression.take() {
        session.acknowledge(&format!("The selection replaces the filter \"{replaced}\""));
    }
    apply(session)?;
    if session.console.printer.mode == Mode::Text {
        session.console.print("selection", &list(session, kind))?;
    }
    Ok(())
}

pub fn descendants(session: &mut Session, words: &[String]) -> Result<()> {
    session.filters.descendants = match (words[0].strip_prefix('='), words[0].to_lowercase().as_str()) {
        (Some(pattern), _) => Descendants::Named(Pattern::partial(pattern)?),
        (_, "on" | "all") => Descendants::All,
        (_, "off") => Descendants::None,
        _ => bail!("`en_desc` takes on, off or =REGEX, not `{}`", words[0]),
    };
    apply(session)
}

pub fn list(session: &Session, kind: Selectable) -> Table {
    experiments::selection(&session.analysis.dataset, kind, session.filters.selections.get(&kind))
}

pub fn experiment_list(session: &Session) -> Table {
    experiments::list(&session.analysis.dataset, |part, process| session.filters.counts(part, process))
}

pub fn statistics(session: &Session, id: Option<u64>, detail: bool) -> Result<Table> {
    statistics::statistics(
        &session.analysis.dataset,
        id,
        session.filters.selections.get(&Selectable::Sample),
        detail,
    )
}
