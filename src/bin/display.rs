//! `display`: reports on an experiment.

fn main() -> std::process::ExitCode {
    erprof_display::main(std::env::args_os().skip(1).collect())
}
