//! `display pprof`: the command line of pprof and jeprof.
//!
//! The inputs become a `model`: one quantity on one tree of `sites`. A `report` is that, less the base
//! and the `machinery`, for one thread or all, and pruned. Each output is written from a report.

mod addresses;
mod drawing;
mod growth;
mod listing;
mod machinery;
mod model;
mod options;
mod prompt;
mod quantity;
mod raw;
mod report;
mod sites;
mod stacks;
mod text;
mod viewers;

use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Read, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use erprof_import_profiles as profiles;

use self::listing::Routines;
use self::model::Model;
use self::options::{Granularity, Mode, Options};
use self::report::{Report, Subject};
use crate::messages::{self, printable, warn};
use crate::output;

/// `name` is what the user called it. Like pprof, it fails with status 1.
pub fn describe(tool: clap::Command) -> clap::Command {
    <Options as clap::Args>::augment_args(tool)
}

pub fn run(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    messages::SPEAKER.get_or_init(|| name.to_owned());
    let tool = if name == "jeprof" { name } else { "pprof" };
    let outcome = match Options::read(name, arguments) {
        Ok(options) => obey(tool, &options).map(|()| ExitCode::SUCCESS),
        Err(usage) => messages::usage(&usage),
    };
    match outcome {
        Err(error) if !crate::is_closed_pipe(&error) => {
            messages::error(&error);
            Ok(ExitCode::FAILURE)
        }
        outcome => outcome,
    }
}

fn obey(tool: &str, options: &Options) -> Result<()> {
    let mode = options.mode().unwrap_or(if stdout().is_terminal() { Mode::Interactive } else { Mode::Text });
    options.pruning.compile()?;
    let (program, inputs) = match options.inputs.split_first() {
        Some((first, rest)) if options.symbols || is_program(first) => (Some(first), rest),
        _ => (None, &options.inputs[..]),
    };
    let reading = reading_options(tool, options, program, &mode);
    let mut out = output::standard();
    if options.test {
        addresses::self_test(options, &mut out)?;
    } else if options.symbols {
        addresses::symbols(options, &reading, &mut out)?;
    } else {
        ensure!(!inputs.is_empty(), "name a profile, an experiment or a server; see --help");
        let paths: Vec<&Path> = inputs.iter().chain(&options.base).map(AsRef::as_ref).collect();
        let is_by_function = matches!(mode, Mode::Text | Mode::Graph(_) | Mode::Collapsed)
            && options.granularity() == Granularity::Functions;
        let needs_lines = !is_by_function || options.stacks || options.pruning.reads_lines();
        let model = Model::new(model::open(&paths, &reading)?, options, &reading, needs_lines)?;
        let subject = Subject::new(model, options)?;
        let (namer, threads) = (subject.namer(), subject.threads()?);
        let takes_several = matches!(mode, Mode::Text | Mode::Collapsed);
        ensure!(threads.len() == 1 || takes_several, "this output is for one thread at a time");
        for thread in threads {
            write(&subject.report(&namer, thread), &mode, tool, &mut out)?;
        }
        drop(namer);
        crate::abandon(subject);
    }
    Ok(out.flush()?)
}

fn is_program(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn reading_options(
    tool: &str,
    options: &Options,
    program: Option<&PathBuf>,
    mode: &Mode,
) -> profiles::Options {
    profiles::Options {
        program: program.cloned(),
        libraries: options.add_lib.clone(),
        prefixes: options.lib_prefix.iter().filter(|prefix| !prefix.is_empty()).map(PathBuf::from).collect(),
        tools: options.tools.clone(),
        keeps_signal_frames: options.no_auto_signal_frm,
        wants_code: matches!(mode, Mode::Disasm(_)) || *mode == Mode::Interactive && program.is_some(),
        seconds: options.seconds,
        timeout: options.timeout.map(|seconds| Duration::from_secs(seconds.into())),
        is_jeprof: tool == "jeprof",
    }
}

fn write(report: &Report, mode: &Mode, tool: &str, out: &mut impl Write) -> Result<()> {
    if report.total.ticks != 0 && report.stacks.valued().next().is_none() && !matches!(mode, Mode::Graph(_)) {
        warn("the patterns leave no stack");
    }
    match mode {
        Mode::Text => {
            let mut rows = Vec::new();
            text::rows(report, report.options.cum, usize::MAX, &mut rows)?;
            // The leak checker expects no output from a profile without leaks.
            if report.total.ticks != 0 || !rows.is_empty() {
                writeln!(out, "{}", printable(&report.heading()))?;
            }
            if report.options.stacks {
                text::stacks(report, out)?;
            }
            Ok(out.write_all(&rows)?)
        }
        Mode::List(pattern) => listing::write_source(&Routines::matching(report, pattern)?, out),
        Mode::Disasm(pattern) => listing::write_disassembly(&Routines::matching(report, pattern)?, out),
        Mode::Callgrind => text::callgrind(report, out),
        Mode::Collapsed => text::collapsed(report, out),
        Mode::Raw => raw::write(report, out),
        Mode::Graph(drawing) => drawing::draw(report, *drawing, true, out),
        Mode::Interactive => prompt::run(report, tool),
    }
}
