//! Runs or attaches to a program, and records an experiment.

/// Runs the command line, given without the program's name.
pub fn main(_arguments: Vec<std::ffi::OsString>) -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
