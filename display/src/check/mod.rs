//! `display check`: whether a new profile is worse than a base, by more than a limit and than noise.

mod judge;
mod limit;
mod noise;
mod report;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use erprof_format::{End, EventKind, Outcome, State, Unit};

use crate::analysis::Analysis;
use crate::code::SearchPath;
use crate::load::{Dataset, Stream, was_always_paused};
use crate::lookup::{self, Pattern};
use crate::output;
use crate::profile::{Flavour, Metric};
use crate::settings::percentage;
use crate::views::experiments;
use judge::{Question, Verdict};
use limit::Limit;

const REGRESSION_STATUS: u8 = 1;

/// How much the same work varies from run to run, in percent, until repeated runs tell better.
const TIME_DRIFT: f64 = 2.5;
const COUNTER_DRIFT: f64 = 0.5;

#[derive(clap::Args)]
#[command(after_help = "Status: 0 if there is no regression, 1 if there is one, 2 on an error.")]
pub struct Options {
    /// The increase that is allowed: relative (10%) or absolute (0, 50ms, 4KiB, 1000).
    /// Given twice, a regression must exceed both
    #[arg(long, required = true, value_name = "LIMIT")]
    max_increase: Vec<String>,
    /// What to judge. With e. or i. before it, only that flavour of each function
    #[arg(short, long, default_value = "totalcpu")]
    metric: String,
    /// Judge only the functions that match, and not the total
    #[arg(long, value_name = "REGEX")]
    function: Option<String>,
    /// The least increase, in percent of the total, for which a function fails by itself
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = percentage)]
    min_share: f64,
    /// The standard deviation of a run that is assumed beside what repeated runs show
    /// [default: 2.5% for times and cycles, 0.5% for other counters, else 0]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    noise: Option<f64>,
    /// How to write the result
    #[arg(short, long, ignore_case = true, default_value = "text")]
    format: report::Format,
    /// Where to write it; `-` is the standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The experiment to compare with, or a group (.erg) of repeated runs
    base: PathBuf,
    /// The experiment, or group, to judge
    new: PathBuf,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let dataset = Dataset::open(&[options.base.clone(), options.new.clone()])?;
    let analysis = Analysis::new(dataset, SearchPath::default());
    let question = question(options, &analysis)?;
    let judgement = judge::judge(&analysis, &question)?;
    let mut out = output::open(&options.output, false, analysis.dataset.input_files())?;
    let written =
        report::write(&analysis, &question, &judgement, options.format, &mut out).and_then(|()| out.flush());
    // A reader that stops early must not turn a regression into a pass.
    if let Err(error) = written.context("cannot write the report")
        && !crate::is_closed_pipe(&error)
    {
        return Err(error);
    }
    Ok(if judgement.verdict == Verdict::Regression { REGRESSION_STATUS.into() } else { ExitCode::SUCCESS })
}

fn question(options: &Options, analysis: &Analysis) -> Result<Question> {
    let schema = analysis.dataset.schema.clone();
    let (flavours, name) = match options.metric.split_at_checked(2) {
        Some(("e." | "E.", name)) => (vec![Flavour::Exclusive], name),
        Some(("i." | "I.", name)) => (vec![Flavour::Inclusive], name),
        _ => (vec![Flavour::Exclusive, Flavour::Inclusive], options.metric.as_str()),
    };
    let metric = schema.summable(name)?;
    ensure_comparable(&analysis.dataset, metric)?;
    let Metric { unit, shown, .. } = schema.metrics[metric];
    ensure!(
        flavours != [Flavour::Exclusive] || shown != [Flavour::Inclusive],
        "`{name}` is exclusive only to the traced function, such as malloc; judge `i.{name}`"
    );
    Ok(Question {
        metric,
        flavours,
        limits: options.max_increase.iter().map(|text| Limit::parse(text, unit)).collect::<Result<_>>()?,
        functions: options
            .function
            .as_deref()
            .map(|pattern| lookup::matching(analysis, &Pattern::partial(pattern)?))
            .transpose()?,
        min_share: options.min_share / 100.,
        drift: options.noise.unwrap_or(usual_drift(&schema.metrics[metric])) / 100.,
    })
}

/// A run that stopped early, or never recorded the metric, would pass for an improvement.
fn ensure_comparable(dataset: &Dataset, metric: usize) -> Result<()> {
    let outcome = |state| if let State::Finished(End { outcome, .. }) = state { Some(outcome) } else { None };
    for part in &dataset.parts {
        let path = dataset.path_of(part);
        let has_metric =
            part.streams.iter().flat_map(|stream| &stream.amounts).any(|&(own, _)| own == metric);
        ensure!(has_metric, "{path:?} did not record `{}`", dataset.schema.metrics[metric].name);
        ensure!(!was_always_paused(&part.recording), "{path:?} was paused from start to end");
        let base = &dataset.parts[0];
        let is_traced = |(kind, stream): (&EventKind, &Stream)| {
            matches!(kind, EventKind::Heap { .. } | EventKind::Io { .. } | EventKind::Sync)
                && stream.amounts.iter().any(|&(own, _)| own == metric)
        };
        ensure!(
            part.recording.gaps <= base.recording.gaps
                || !part.recording.streams.iter().zip(&part.streams).any(is_traced),
            "{path:?} lacks traced calls that {:?} does not, so it cannot be judged",
            dataset.path_of(base)
        );
        match (outcome(base.recording.state), outcome(part.recording.state)) {
            (_, None) => bail!("{path:?} is not a whole run, so it cannot be judged"),
            (
                Some(expected @ (Outcome::Exited(_) | Outcome::Killed(_))),
                Some(own @ (Outcome::Exited(_) | Outcome::Killed(_))),
            ) if own != expected => {
                let [own, expected] = [part, base].map(|part| experiments::outcome(part.recording.state));
                bail!(
                    "the runs did different work: {:?} {expected}, but {path:?} {own}",
                    dataset.path_of(base)
                )
            }
            _ => {}
        }
    }
    Ok(())
}

fn usual_drift(metric: &Metric) -> f64 {
    match metric {
        _ if metric.unit == Unit::Nanoseconds || metric.name.contains("cycles") => TIME_DRIFT,
        Metric { counter: true, .. } => COUNTER_DRIFT,
        _ => 0.,
    }
}
