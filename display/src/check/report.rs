//! Writes a judgement as text, Markdown or JSON.

use std::io::{self, Write};

use erprof_format::Unit;
use serde_json::json;

use super::judge::{Finding, Judgement, Question, Verdict};
use crate::analysis::Analysis;
use crate::messages::printable;
use crate::profile::{Flavour, TOTAL};
use crate::render::{self, show};
use crate::table::{Cell, Layout, Row, Table};

/// The most rows that people are shown.
const MAX_ROWS: usize = 20;
const HEADINGS: [&str; 8] = ["Verdict", "Base", "New", "Increase", "Percent", "Noise", "Flavour", "Name"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub fn write(
    analysis: &Analysis,
    question: &Question,
    judgement: &Judgement,
    format: Format,
    out: &mut impl Write,
) -> io::Result<()> {
    let metric = &analysis.dataset.schema.metrics[question.metric];
    let name = |function: usize| analysis.code().functions[function].body.name.as_str();
    let change = |increase: f64| Cell::Change(metric.unit, increase.round() as i64);
    let mut table = Table::new(Layout::Plain, &HEADINGS);
    let findings = if format == Format::Json {
        judgement.findings.iter().collect()
    } else {
        noteworthy(question, judgement)
    };
    table.rows = findings
        .into_iter()
        .map(|finding| row(finding, metric.unit, name(finding.subject.function)))
        .collect();
    let quote =
        |text: &str| if format == Format::Markdown { code_span(text) } else { printable(text).into_owned() };
    table.title = summary(analysis, question, judgement.verdict, quote);
    let responsible =
        judgement.responsible.iter().map(|&(function, increase)| (name(function), change(increase)));
    if format == Format::Json {
        let responsible: Vec<_> =
            responsible.map(|(name, increase)| json!({ "name": name, "increase": increase })).collect();
        let extra = json!({ "verdict": word(judgement.verdict), "metric": metric.name, "focus": judgement.focus.map(name), "responsible": responsible });
        return render::write_json("check", &table, Some(&extra), out);
    }
    let unit = if metric.unit == Unit::Nanoseconds { " s" } else { "" };
    let responsible: Vec<_> =
        responsible.map(|(name, increase)| format!("{} ({}{unit})", quote(name), show(&increase))).collect();
    let is_unnamed = |focus: &usize| judgement.responsible.iter().all(|(function, _)| function != focus);
    let caller = judgement
        .focus
        .filter(is_unnamed)
        .map(|focus| format!("{}, through ", quote(name(focus))))
        .unwrap_or_default();
    table.title.extend(
        (!responsible.is_empty()).then(|| format!("Responsible: {caller}{}", responsible.join(", "))),
    );
    if format == Format::Markdown {
        write_markdown(&table, out)
    } else {
        render::write_text(&table, false, out)
    }
}

/// Leaves out what only repeats the verdict of another row: every caller of a slow function is slow.
fn noteworthy<'a>(question: &Question, judgement: &'a Judgement) -> Vec<&'a Finding> {
    let is_own = |finding: &Finding| finding.subject.flavour == Flavour::Exclusive;
    let is_explained =
        judgement.findings.iter().any(|finding| is_own(finding) && finding.verdict == judgement.verdict);
    let is_noteworthy = |finding: &&Finding| {
        let is_news = finding.verdict == judgement.verdict
            && (!is_explained || judgement.focus == Some(finding.subject.function));
        is_own(finding) || is_news || finding.subject.function == TOTAL || question.functions.is_some()
    };
    judgement.findings.iter().filter(is_noteworthy).take(MAX_ROWS).collect()
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "pass",
        Verdict::WithinNoise => "within noise",
        Verdict::TooFewSamples => "too few samples",
        Verdict::Regression => "regression",
    }
}

fn row(Finding { subject, margin, verdict }: &Finding, unit: Unit, name: &str) -> Row {
    let amount = |value: f64| Cell::Amount(unit, value.round() as u64);
    let percent = 100. * subject.increase() / subject.base();
    Row::item([
        Cell::text(word(*verdict)),
        amount(subject.base()),
        amount(subject.new_value()),
        Cell::Change(unit, subject.increase().round() as i64),
        if percent.is_finite() { Cell::PercentChange(percent) } else { Cell::Empty },
        amount(*margin),
        Cell::text(subject.flavour.title().to_lowercase()),
        Cell::text(name),
    ])
}

fn summary(
    analysis: &Analysis,
    question: &Question,
    verdict: Verdict,
    quote: impl Fn(&str) -> String,
) -> Vec<String> {
    let schema = &analysis.dataset.schema;
    let metric = quote(&schema.metrics[question.metric].name);
    let limit = question.limits.iter().map(|limit| limit.text.as_str()).collect::<Vec<_>>().join(" and ");
    let [base, new] = [0, 1].map(|side| match &schema.sides[side] {
        side if side.runs.len() > 1 => format!("{} (mean of {} runs)", quote(&side.name), side.runs.len()),
        side => quote(&side.name),
    });
    let conclusion = match verdict {
        Verdict::Pass => format!("PASS: {metric} did not rise by more than {limit}"),
        Verdict::WithinNoise => {
            format!("PASS: {metric} rose by more than {limit}, but within noise; repeated runs would tell")
        }
        Verdict::TooFewSamples => format!(
            "PASS, with too few samples to tell whether {metric} rose by more than {limit}; sample faster, longer or repeatedly"
        ),
        Verdict::Regression => format!("REGRESSION: {metric} rose by more than {limit}"),
    };
    vec![conclusion, format!("Base: {base}; new: {new}")]
}

fn write_markdown(table: &Table, out: &mut impl Write) -> io::Result<()> {
    for (index, line) in table.title.iter().enumerate() {
        writeln!(out, "{}{line}\n", if index == 0 { "### " } else { "" })?;
    }
    writeln!(out, "| {} |\n|:--|--:|--:|--:|--:|--:|:--|:--|", HEADINGS.join(" | "))?;
    for row in &table.rows {
        let Some((Cell::Text(name), values)) = row.cells.split_last() else { continue };
        values.iter().try_for_each(|cell| write!(out, "| {} ", show(cell).trim_end()))?;
        writeln!(out, "| {} |", code_span(name).replace('|', "\\|"))?;
    }
    Ok(())
}

/// Markdown that shows `text` as it is: no markup, link or mention can come of it.
fn code_span(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}
