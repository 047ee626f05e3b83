//! The command line.

mod settings;
pub mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use settings::Settings;
use values::{Follow, Interval, Toggle, Window};

use crate::java::{JavaChoice, JvmOptions};
use crate::snapshot::When;
use crate::trace::TraceOptions;

/// Record where a program spends its time. Read the result with `display text`.
#[derive(Parser, Debug)]
#[command(name = "collect", display_name = "erprof collect", version, propagate_version = true)]
#[command(arg_required_else_help = true)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Run a program and record an experiment
    #[command(disable_help_flag = true, arg_required_else_help = true)]
    App(App),
    /// Attach to a running process, record until -t or Ctrl-C, and leave it as it was
    #[command(disable_help_flag = true, arg_required_else_help = true)]
    Pid(Attach),
    /// Copy binaries and sources into an experiment afterwards
    #[command(arg_required_else_help = true)]
    Archive(Archive),
}

#[derive(Args, Debug)]
pub struct App {
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub trace: TraceOptions,
    #[command(flatten)]
    pub jvm_options: JvmOptions,
    /// Record the live blocks and what points to them, for `display heap`: at exit, on a signal
    /// such as USR1, every so many seconds, or only when the program asks (api). Implies -H on
    #[arg(long = "snapshot", value_name = "WHEN,...", value_delimiter = ',')]
    pub snapshots: Vec<When>,
    /// The program, found on PATH, and its arguments
    #[arg(value_name = "PROGRAM [ARG]", trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args, Debug)]
pub struct Attach {
    #[command(flatten)]
    pub options: Options,
    /// The process id
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pub pid: i32,
}

#[derive(Args, Debug)]
pub struct Archive {
    /// What to copy
    #[arg(short = 'a', value_name = "MODE", default_value = "on", ignore_case = true)]
    pub mode: ArchiveMode,
    /// Print only failures
    #[arg(short)]
    pub quiet: bool,
    #[arg(value_name = "NAME.er")]
    pub experiment: PathBuf,
}

/// The options that `app` and `pid` share.
#[derive(Args, Debug)]
pub struct Options {
    /// Sample CPU time: off, on (10 ms), lo (100 ms), hi (1 ms), N milliseconds, or Nu microseconds
    #[arg(short = 'p', value_name = "RATE", default_value = "on", allow_negative_numbers = true)]
    #[arg(value_parser = values::clock_interval)]
    pub clock: Interval,
    /// Sample counters, each NAME or NAME,PERIOD. Alone, list what this machine offers
    #[arg(short = 'h', value_name = "COUNTER,...", num_args = 0..=1, default_missing_value = "")]
    pub counters: Vec<String>,
    /// Also record where threads wait: sleep, I/O, locks and the run queue
    #[arg(long)]
    pub wall: bool,
    /// Show the methods of any JVM: on, off, or on with the JDK at PATH
    #[arg(short = 'j', value_name = "on|off|PATH", default_value = "on")]
    pub java: JavaChoice,
    /// Name the experiment; never overwrites [default: test.1.er, test.2.er, ...]
    #[arg(short = 'o', value_name = "NAME.er")]
    pub output: Option<PathBuf>,
    /// Name the experiment, replacing an earlier one
    #[arg(short = 'O', value_name = "NAME.er", conflicts_with = "output")]
    pub replace: Option<PathBuf>,
    /// Add a note, which `display text -header` shows
    #[arg(short = 'C', value_name = "TEXT", allow_hyphen_values = true)]
    pub comments: Vec<OsString>,
    /// Record only this stretch of the run, in seconds (30) or minutes (2m)
    #[arg(short = 't', value_name = "[START-]END", allow_negative_numbers = true)]
    pub window: Option<Window>,
    /// Take a sample point of resource usage periodically: off, on (1 s) or SECONDS
    #[arg(short = 'S', value_name = "PERIOD", default_value = "on", allow_negative_numbers = true)]
    #[arg(value_parser = values::sample_period)]
    pub sample_period: Interval,
    /// Take a sample point on this signal
    #[arg(short = 'l', value_name = "SIGNAL", value_parser = values::control_signal)]
    pub sample_signal: Option<i32>,
    /// Pause and resume on this signal. Starts paused, or with ",r" recording
    #[arg(short = 'y', value_name = "SIGNAL[,r]")]
    pub toggle: Option<Toggle>,
    /// Record descendants: off, on, or =REGEX for those whose program name matches
    #[arg(short = 'F', value_name = "FOLLOW", default_value = "on")]
    pub follow: String,
    /// Copy files into the experiment
    #[arg(short = 'a', value_name = "MODE", default_value = "usedldobjects", ignore_case = true)]
    pub archive: ArchiveMode,
    /// Sample with this engine [default: perf, or ptrace where perf is refused]
    #[arg(long, ignore_case = true)]
    pub engine: Option<EngineKind>,
    /// Print the settings, and neither run nor create anything
    #[arg(short = 'n')]
    pub dry_run: bool,
    /// Print the version and the settings first
    #[arg(short, long)]
    pub verbose: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
}

impl Options {
    /// Whether a bare `-h` asks for the list of counters.
    pub fn lists_counters(&self) -> bool {
        self.counters.iter().any(String::is_empty)
    }

    fn follow(&self) -> anyhow::Result<Follow> {
        self.follow
            .parse()
            .map_err(|forms| anyhow::anyhow!("invalid value '{}' for '-F': {forms}", self.follow))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum EngineKind {
    Perf,
    Ptrace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum ArchiveMode {
    Off,
    On,
    LdObjects,
    UsedLdObjects,
    Src,
    UsedSrc,
}

impl ArchiveMode {
    /// Whether it also takes files that no event refers to.
    pub fn takes_unused(self) -> bool {
        matches!(self, Self::On | Self::LdObjects | Self::Src)
    }

    pub fn takes_sources(self) -> bool {
        matches!(self, Self::Src | Self::UsedSrc)
    }
}

/// A value as the user types it.
fn spelling(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
