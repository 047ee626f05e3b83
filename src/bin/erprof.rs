//! `erprof`: `collect` and `display` under one name, for machines where `display` is ImageMagick's.
//! Through a link that has the name of a tool that it replaces, it takes that tool's command line.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: erprof collect app [OPTIONS] PROGRAM [ARG...]   Record an experiment
       erprof display text [-COMMAND...] NAME.er       Report on it

`erprof collect --help` and `erprof display --help` list the rest.
Run through a link named gprofng, pprof, google-pprof or jeprof, it takes that tool's command line.";

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let link = PathBuf::from(arguments.next().unwrap_or_default());
    // gprofng's own commands are erprof's, so its name changes nothing.
    if let Some(name @ ("pprof" | "google-pprof" | "jeprof")) =
        link.file_name().and_then(|name| name.to_str())
    {
        return erprof_display::pprof(name, arguments.collect());
    }
    let tool = arguments.next().unwrap_or_else(|| "--help".into());
    let printed = match tool.to_str() {
        Some("collect") => return erprof_collector::main(arguments.collect()),
        Some("archive") => return erprof_collector::main([tool].into_iter().chain(arguments).collect()),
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
