//! `erprof`: `collect` and `display` under one name, for machines where `display` is ImageMagick's.

use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

const USAGE: &str = "\
Usage: erprof collect app [OPTIONS] PROGRAM [ARG...]   Record an experiment
       erprof display text [-COMMAND...] NAME.er       Report on it

`erprof collect --help` and `erprof display --help` list the rest.";

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let tool = arguments.next().unwrap_or_else(|| "--help".into());
    let printed = match tool.to_str() {
        Some("collect") => return erprof_collector::main(arguments.collect()),
        Some("display") => return erprof_display::main(arguments.collect()),
        Some("--version" | "-V") => writeln!(stdout(), "erprof {}", env!("CARGO_PKG_VERSION")),
        Some("--help" | "-h" | "help") => writeln!(stdout(), "{USAGE}"),
        _ => {
            let _ = writeln!(stderr(), "erprof: unknown command {tool:?}; use `collect` or `display`");
            return ExitCode::from(2);
        }
    };
    printed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
