//! `collect`: records an experiment.

fn main() -> std::process::ExitCode {
    erprof_collector::main(std::env::args_os().skip(1).collect())
}
