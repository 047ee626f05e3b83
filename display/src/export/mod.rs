//! `display export`: a profile in a format that other tools read.

mod folded;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::code::SearchPath;
use crate::load::Dataset;
use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// What to write
    #[arg(short, long, ignore_case = true)]
    format: Format,
    /// The metric whose values are written, without a flavour
    #[arg(short, long, default_value = "totalcpu")]
    metric: String,
    /// Where to write; `-` is the standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Experiments or groups, which are summed
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One line for each stack: `root;...;leaf VALUE`
    Folded,
}

pub fn run(options: &Options) -> Result<()> {
    let analysis = Analysis::new(Dataset::open(&options.inputs)?, SearchPath::default());
    let metric = analysis.dataset.schema.summable(&options.metric)?;
    // Whatever can fail does so before the output is emptied.
    analysis.profile()?;
    let mut out = output::open(&options.output, false, analysis.dataset.input_files())?;
    match options.format {
        Format::Folded => folded::write(&analysis, metric, &mut out)?,
    }
    Ok(out.flush()?)
}
