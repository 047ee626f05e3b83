//! Reports on recorded profiles.

/// Runs the command line, given without the program's name.
pub fn main(_arguments: Vec<std::ffi::OsString>) -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
