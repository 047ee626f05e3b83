//! Runs or attaches to a program, and records an experiment. `docs/architecture.md` has the plan.

mod accounts;
mod api;
mod arch;
mod archive;
mod catalog;
mod clock;
mod code;
mod destination;
mod java;
mod jit;
mod link;
mod message;
mod options;
mod perf;
mod poll;
mod probe;
mod procfs;
mod recorder;
mod session;
mod snapshot;
mod target;
mod tasks;
mod trace;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use erprof_format::{Experiment, Outcome};

use message::say;
use options::{Archive, Command, CommandLine};

/// The whole command line, for manual pages and shell completions.
pub fn definition() -> clap::Command {
    CommandLine::command()
}

/// Runs the command line, given without the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let command = match CommandLine::try_parse_from(std::iter::once("collect".into()).chain(arguments)) {
        Ok(command_line) => command_line.command,
        Err(error) => return explain(&error),
    };
    run(command).unwrap_or_else(|error| {
        say(format!("{error:#}"));
        error.downcast_ref::<target::CannotRun>().map_or(ExitCode::FAILURE, |cannot| cannot.status.into())
    })
}

fn print(text: &str) -> ExitCode {
    // The reader may have closed the pipe.
    let _ = std::io::stdout().write_all(text.as_bytes());
    ExitCode::SUCCESS
}

/// Prints help or the version, or puts a usage error on one line.
fn explain(error: &clap::Error) -> ExitCode {
    let text = error.to_string();
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return print(&text);
    }
    let cause: Vec<&str> = text
        .trim_start_matches("error: ")
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect();
    say(format!("{} (see --help)", cause.join(" ")));
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<ExitCode> {
    let is_our_child = matches!(command, Command::App(_));
    let ending = match command {
        Command::App(app) if app.options.lists_counters() => return Ok(print(&perf::listing())),
        Command::App(app) => session::launch(app)?,
        Command::Pid(attach) if attach.options.lists_counters() => return Ok(print(&perf::listing())),
        Command::Pid(attach) => session::attach(attach)?,
        Command::Archive(request) => return archive(&request),
    };
    let Some((outcome, summary)) = ending else { return Ok(ExitCode::SUCCESS) };
    let recorded = summary.map(|summary| summary.print()).inspect_err(|error| say(format!("{error:#}")));
    Ok(match outcome {
        Outcome::Killed(signal) if is_our_child => {
            target::signals::die_by(signal);
            ExitCode::from(128 + signal as u8)
        }
        Outcome::Exited(status) if is_our_child => ExitCode::from(status as u8),
        _ => recorded.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    })
}

fn archive(request: &Archive) -> Result<ExitCode> {
    let tally = archive::archive(&Experiment::open(&request.experiment)?, request.mode)?;
    tally.failures.iter().for_each(say);
    if !request.quiet {
        say(format!("archived {} more load objects and {} more source files", tally.objects, tally.sources));
    }
    Ok(if tally.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
