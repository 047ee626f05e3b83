//! `--list`: the source of each function, with the values of each line.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use super::{Routine, Routines, Sources, harmless};
use crate::messages::{printable, warn};
use crate::pprof::report::Report;
use crate::pprof::stacks::Sums;

const CONTEXT_LINES: u32 = 5;

/// One function's lines.
pub struct Listing<'a> {
    pub routine: &'a Routine,
    /// Its position among the routines.
    pub position: usize,
    pub file: &'a str,
    /// The lines that have its code.
    pub body: RangeInclusive<u32>,
    /// Those, and some around them. Without the source, only those that have values.
    pub lines: Vec<(u32, Sums, String)>,
}

pub fn listings<'a>(routines: &'a Routines) -> Result<Vec<Listing<'a>>> {
    let report = routines.report;
    let file_of = |function: usize| report.functions()[function].body.source.as_deref();
    // What has no line in its function's own file is put on line 0.
    let sums = routines.sums_by(|_, level| {
        let line = report.model.sites.line(level).filter(|&(file, _)| Some(file) == file_of(level.function));
        line.map_or(0, |(_, line)| line)
    });
    let (mut sources, mut listings) = (Sources::default(), Vec::new());
    for (position, routine) in routines.list.iter().enumerate() {
        let function = &report.functions()[routine.function];
        let valued: BTreeMap<u32, Sums> =
            sums.range((position, 1)..=(position, u32::MAX)).map(|(key, sums)| (key.1, *sums)).collect();
        let numbers = || compiled_lines(report, routine).into_iter().chain(valued.keys().copied());
        let Some(((file, object), (first, last))) =
            file_of(routine.function).zip(function.object).zip(span(numbers()))
        else {
            warn(&format!("`{}` has no line numbers", routine.name));
            continue;
        };
        let source = sources.get(report, object, file);
        let known = source.as_ref().map_or(0, |source| source.lines.len() as u32);
        let shown =
            first.saturating_sub(CONTEXT_LINES).max(1)..=last.saturating_add(CONTEXT_LINES).min(known);
        let line = |number| {
            let text = source.as_ref().map_or("", |source| source.line(number));
            (number, valued.get(&number).copied().unwrap_or_default(), harmless(text))
        };
        let lines = shown.chain(valued.keys().copied().filter(|&number| number > known)).map(line).collect();
        listings.push(Listing { routine, position, file, body: first..=last, lines });
    }
    ensure!(!listings.is_empty(), "there is no source to list; name the program, built with -g");
    Ok(listings)
}

fn span(numbers: impl Iterator<Item = u32>) -> Option<(u32, u32)> {
    numbers
        .map(|number| (number, number))
        .reduce(|(first, last), (number, _)| (first.min(number), last.max(number)))
}

/// The lines of its own file that a function has instructions for.
fn compiled_lines(report: &Report, routine: &Routine) -> Vec<u32> {
    let function = &report.functions()[routine.function];
    let mut numbers = Vec::new();
    for (object, code) in &function.hosts {
        let Ok(binary) = report.model.analysis.binary(*object) else { continue };
        let symbolized = binary.lines_of_code(code.clone()).symbolized;
        let frames = symbolized
            .chains()
            .flatten()
            .filter(|frame| symbolized.functions[frame.function].name == function.body.name);
        let lines = frames.filter_map(|frame| frame.line);
        numbers.extend(
            lines
                .filter(|line| Some(&symbolized.files[line.file]) == function.body.source.as_ref())
                .map(|line| line.number),
        );
    }
    numbers
}

pub fn write(routines: &Routines, out: &mut impl Write) -> Result<()> {
    let report = routines.report;
    for Listing { routine, file, body, lines, .. } in listings(routines)? {
        writeln!(out, "ROUTINE ====================== {} in {}", printable(&routine.name), printable(file))?;
        let [flat, cumulative] =
            [routine.sums.flat, routine.sums.cumulative].map(|amount| report.format(amount));
        writeln!(out, "{flat:>6} {cumulative:>6} Total {} (flat / cumulative)", report.unit())?;
        for (number, sums, text) in lines {
            let [flat, cumulative] =
                [sums.flat, sums.cumulative].map(|amount| report.format_sparsely(amount));
            let [before, after] =
                [body.start(), body.end()].map(|&edge| if number == edge { "---\n" } else { "" });
            write!(out, "{before}{flat:>6} {cumulative:>6} {number:>4}: {text}\n{after}")?;
        }
    }
    Ok(())
}
