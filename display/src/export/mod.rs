//! `display export`: a profile in a format that other tools read.

pub mod callgrind;
mod firefox;
mod flamegraph;
pub mod folded;
mod places;
mod pprof;
mod speedscope;
mod timeline;

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::analysis::Analysis;
use crate::code::SearchPath;
use crate::graph::{self, Graph, Limits, Style};
use crate::load::{Dataset, Input, Single};
use crate::output;
use crate::profile::{Metric, Profile};
use crate::settings::{Compare, NameForm, Settings};
use folded::Named;
use places::Places;

const CPU_TIME: &str = "totalcpu";
const EXPORTER: &str = concat!("erprof ", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
pub struct Options {
    /// What to write
    #[arg(short, long, ignore_case = true)]
    format: Format,
    /// The metric, without a flavour [default: totalcpu, or else the first that reports show]
    #[arg(short, long)]
    metric: Option<String>,
    /// Where to write; `-` is the standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Experiments, groups or other tools' profiles, which are summed
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Draw the inputs less this one
    #[arg(long, value_name = "INPUT", help_heading = "Call graphs")]
    base: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Call graphs")]
    limits: Limits,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// pprof's gzipped profile.proto, with every metric and thread
    Pprof,
    /// For KCachegrind and callgrind_annotate, with every metric
    Callgrind,
    /// One line for each stack: `root;...;leaf VALUE`
    Folded,
    /// JSON for speedscope, by thread and in order of time
    Speedscope,
    /// JSON for the Firefox Profiler, by thread and in order of time
    Firefox,
    /// A flame graph, as SVG
    Flamegraph,
    /// The call graph, for Graphviz
    Dot,
    /// The call graph, drawn
    Svg,
}

/// What is exported.
struct Subject<'a> {
    analysis: &'a Analysis,
    /// The one that is written, or that comes first.
    metric: usize,
    title: String,
}

pub fn run(options: &Options) -> Result<()> {
    let is_graph = matches!(options.format, Format::Dot | Format::Svg);
    ensure!(is_graph || options.base.is_none(), "--base applies only to the formats dot and svg");
    ensure!(
        is_graph || options.limits == Limits::default(),
        "only the formats dot and svg leave out nodes and edges"
    );
    let is_for_terminal = output::is_stdout(&options.output) && stdout().is_terminal();
    ensure!(
        !(is_for_terminal && matches!(options.format, Format::Pprof)),
        "pprof's format is binary; name a file with -o"
    );
    let names: Vec<_> =
        options.inputs.iter().map(|path| path.components().as_path().to_string_lossy()).collect();
    let base = options.base.iter().map(|base| format!(" - {}", base.components().as_path().display()));
    let title = names.join(" + ") + &base.collect::<String>();
    let dataset = match (options.format, &options.inputs[..], &options.metric) {
        (Format::Flamegraph, [path], None) if !Input::is_group(path) => {
            let experiment = match Single::open(path, &Default::default())? {
                Single::Profile(import) if let Some(named) = Named::of_plain(&import.profile) => {
                    let measure = &import.profile.measures[0];
                    let metric = Metric::new(&measure.name, measure.title(), measure.unit);
                    let style = Style::of_metric(&title, &metric, named.weights.iter().sum());
                    crate::abandon(import);
                    let write = |out: &mut _| Ok(flamegraph::write(named, &style, out)?);
                    return output::replace(&options.output, [path.as_path()], write);
                }
                Single::Profile(import) => import.experiment()?,
                Single::Experiment(experiment) => experiment,
            };
            Dataset::load(vec![experiment.into()])?
        }
        _ => load(options)?,
    };
    let analysis = Analysis::new(dataset, SearchPath::default());
    let metric = match &options.metric {
        Some(name) => analysis.dataset.schema.summable(name)?,
        None => default_metric(analysis.sum()?)?,
    };
    let subject = Subject { analysis: &analysis, metric, title };
    let inputs = options.inputs.iter().map(PathBuf::as_path).chain(analysis.dataset.input_files());
    output::replace(&options.output, inputs, |out| subject.write(options, out))?;
    crate::abandon(analysis);
    Ok(())
}

/// With a base there are two sides: it, and all the other inputs.
fn load(options: &Options) -> Result<Dataset> {
    let Some(base) = &options.base else { return Dataset::open(&options.inputs) };
    let mut inputs = options.inputs.iter().map(|path| Input::open(path));
    let mut sum = inputs.next().context("there is no input")??;
    for input in inputs {
        sum.experiments.extend(input?.experiments);
    }
    Dataset::load(vec![Input::open(base)?, sum])
}

/// Of the metrics that have any value: CPU time, or else the first that reports show, or else the first.
fn default_metric(profile: &Profile) -> Result<usize> {
    let Profile { schema, .. } = profile;
    let rank = |&(index, metric): &(usize, &Metric)| {
        let is_empty = profile.samples(index, schema.runs()).all(|sample| sample.value == 0);
        (is_empty, metric.name != CPU_TIME, metric.shown.is_empty())
    };
    let summable = schema.metrics.iter().enumerate().filter(|(_, metric)| metric.quotient.is_none());
    summable.min_by_key(rank).map(|(index, _)| index).context("there is no metric to export")
}

fn signed_weights(profile: &Profile, metric: usize) -> Vec<i64> {
    profile.weights(metric, profile.schema.runs()).into_iter().map(u64::cast_signed).collect()
}

impl Subject<'_> {
    fn metric(&self) -> &Metric {
        &self.analysis.dataset.schema.metrics[self.metric]
    }

    /// Every metric that has values of its own, the chosen one first.
    fn metrics(&self) -> Vec<usize> {
        let all = &self.analysis.dataset.schema.metrics;
        let others = (0..all.len()).filter(|&metric| metric != self.metric && all[metric].quotient.is_none());
        [self.metric].into_iter().chain(others).collect()
    }

    fn write(&self, options: &Options, out: &mut impl Write) -> Result<()> {
        let &Self { analysis, metric, .. } = self;
        let compare = if options.base.is_some() { Compare::Delta } else { Compare::Off };
        let settings = Settings { name_form: NameForm::Short, compare, ..Settings::showing(&[metric]) };
        let names =
            || (0..analysis.code().functions.len()).map(|function| analysis.name(function, &settings));
        let style = |total| Style::of_metric(&self.title, self.metric(), total);
        match options.format {
            Format::Pprof => pprof::write(self, out)?,
            Format::Callgrind => self.write_callgrind(out)?,
            Format::Speedscope => speedscope::write(self, out)?,
            Format::Firefox => firefox::write(self, out)?,
            Format::Folded => {
                let profile = analysis.by_function(&settings)?;
                folded::write_tree(
                    &profile.tree,
                    &signed_weights(&profile, metric),
                    &Vec::from_iter(names()),
                    out,
                )?;
            }
            Format::Flamegraph => {
                let profile = analysis.by_function(&settings)?;
                let named = Named::new(&profile.tree, &signed_weights(&profile, metric), names());
                let style = style(named.weights.iter().sum());
                flamegraph::write(named, &style, out)?;
            }
            format @ (Format::Dot | Format::Svg) => {
                let profile = analysis.by_function(&settings)?;
                let graph = Graph::of_functions(analysis, &settings, &profile, metric, &options.limits);
                let write = if matches!(format, Format::Dot) { graph::write_dot } else { graph::write_svg };
                write(&graph, &style(graph.total), out)?;
            }
        }
        Ok(())
    }

    fn write_callgrind(&self, out: &mut impl Write) -> Result<()> {
        let metrics = self.metrics();
        let Places { profile, places } = Places::new(self.analysis, self.analysis.sum()?, &metrics)?;
        let site = |place: &places::Place| callgrind::Site {
            function: place.function.name.clone(),
            file: place.function.source.clone(),
            object: place.object.map(|object| self.analysis.dataset.objects[object].record.path.clone()),
            line: place.line,
        };
        let event =
            |&metric: &usize| (&*profile.schema.metrics[metric].name, signed_weights(&profile, metric));
        let (sites, events) =
            (Vec::from_iter(places.iter().map(site)), Vec::from_iter(metrics.iter().map(event)));
        Ok(callgrind::write_tree(&profile.tree, &sites, &events, out)?)
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> Result<()> {
    // As an I/O error, a closed pipe is recognised.
    serde_json::to_writer(&mut *out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out)?)
}
