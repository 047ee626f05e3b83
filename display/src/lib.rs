//! Reports on recorded profiles.
//!
//! `load` reads experiments into a `profile` of addresses, `code` names the addresses, and an
//! `analysis` joins the two under a `filter`. Each of the `views` makes a `table` from an analysis
//! and the `settings`, and `render` prints it. `text`, `check`, `export`, `pprof`, `heap` and `web`
//! are the front ends.

mod analysis;
mod check;
mod code;
mod export;
mod filter;
mod graph;
mod heap;
mod interner;
mod java;
mod keywords;
mod load;
mod lookup;
mod messages;
mod output;
mod owner;
mod parallel;
mod pprof;
mod profile;
mod progress;
mod pruning;
mod quoting;
mod render;
mod scan;
mod settings;
mod table;
mod text;
mod text_file;
mod tracing;
mod views;
mod web;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

pub use web::replies;

/// The status of every error. `display check` keeps 1 for a regression.
const ERROR_STATUS: u8 = 2;

/// Reports on experiments that `collect` recorded.
#[derive(Parser)]
#[command(name = "display", bin_name = "display", version, propagate_version = true, no_binary_name = true)]
#[command(disable_help_subcommand = true)]
enum Tool {
    /// Print reports, from the command line, a script or a prompt
    Text,
    /// List a binary's functions, source or instructions
    Src,
    /// Fail if a new profile is worse than a base
    Check(check::Options),
    /// Write a profile in a format that other tools read
    Export(export::Options),
    /// Take the command line of pprof or jeprof
    Pprof,
    /// Explore heap snapshots: what is alive, and who keeps it
    Heap,
    /// Explore profiles in a browser
    Gui(web::GuiOptions),
    /// Write a report as one self-contained page
    Html(web::HtmlOptions),
}

/// The whole command line, for manual pages and shell completions.
pub fn definition() -> clap::Command {
    fn of_commands<T: text::Tool>(tool: clap::Command) -> clap::Command {
        text::definition::describe::<T>(tool, T::USAGE, |_| true)
    }
    (Tool::command().no_binary_name(false).propagate_version(false))
        .mut_subcommand("text", of_commands::<text::Session>)
        .mut_subcommand("heap", of_commands::<heap::Session>)
        .mut_subcommand("src", text::src::describe)
        .mut_subcommand("pprof", pprof::describe)
}

/// Runs the command line, given without the program's name.
pub fn main(mut arguments: Vec<OsString>) -> ExitCode {
    // These take ordered commands or options with one dash, which clap cannot express.
    let tool = arguments.first().and_then(|tool| tool.to_str());
    let has_commands = matches!(tool, Some("text" | "src" | "heap" | "pprof"));
    let commands = if has_commands { arguments.split_off(1) } else { Vec::new() };
    let outcome = match Tool::try_parse_from(arguments) {
        Ok(Tool::Text) => text::run::<text::Session>(commands),
        Ok(Tool::Src) => text::src::run(commands).map(|()| ExitCode::SUCCESS),
        Ok(Tool::Check(options)) => check::run(&options),
        Ok(Tool::Export(options)) => export::run(&options).map(|()| ExitCode::SUCCESS),
        Ok(Tool::Pprof) => pprof::run("display pprof", commands),
        Ok(Tool::Heap) => text::run::<heap::Session>(commands),
        Ok(Tool::Gui(options)) => web::serve(&options).map(|()| ExitCode::SUCCESS),
        Ok(Tool::Html(options)) => web::write_report(&options).map(|()| ExitCode::SUCCESS),
        Err(usage) => messages::usage(&usage),
    };
    conclude(outcome)
}

/// Runs the command line of pprof or jeprof, under the name by which the user called it.
pub fn pprof(name: &str, arguments: Vec<OsString>) -> ExitCode {
    conclude(pprof::run(name, arguments))
}

fn conclude(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        messages::error(&error);
        ExitCode::from(ERROR_STATUS)
    })
}

/// Leaves tables to the end of the process, which frees them faster than dropping does. A fuzzer
/// runs many commands in one process, and has debug assertions on.
fn abandon<T>(tables: T) {
    if !cfg!(debug_assertions) {
        std::mem::forget(tables);
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
