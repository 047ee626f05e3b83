//! Reports on recorded profiles.
//!
//! `load` reads experiments into a `profile` of addresses, and `code` names them. `analysis` joins
//! the two, and the front ends print the result.

mod analysis;
mod code;
mod export;
mod interner;
mod load;
mod messages;
mod output;
mod profile;
mod text_file;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

/// The status of every error. `display check` keeps 1 for a regression.
const ERROR_STATUS: u8 = 2;

/// Reports on experiments that `collect` recorded.
#[derive(Parser)]
#[command(name = "display", version, propagate_version = true, no_binary_name = true)]
enum Tool {
    /// Write a profile in a format that other tools read
    Export(export::Options),
}

/// Runs the command line, given without the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let outcome = match Tool::try_parse_from(arguments) {
        Ok(Tool::Export(options)) => export::run(&options).map(|()| ExitCode::SUCCESS),
        Err(usage) => messages::usage(&usage),
    };
    outcome.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        messages::error(&error);
        ExitCode::from(ERROR_STATUS)
    })
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
