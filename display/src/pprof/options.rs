//! The command line, which Perl's `Getopt::Long` defined: one dash or two, any case, any unique prefix.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use clap::{ArgGroup, CommandFactory, FromArgMatches, Parser};

use crate::graph::Limits;
use crate::pruning::Pruning;

const FORMS: [&str; 3] = [
    "[OPTIONS] [PROGRAM] PROFILE...",
    "[OPTIONS] [PROGRAM] HOST:PORT[/pprof/SERVICE]...",
    "--symbols PROGRAM < MAP_AND_ADDRESSES",
];

const ENVIRONMENT: &str = "\
Environment:
  PPROF_TMPDIR, JEPROF_TMPDIR  Where downloads are kept [default: ~/pprof, or ~/jeprof]
  PPROF_TOOLS, JEPROF_TOOLS    The default of --tools
  BROWSER                      What --web runs";

/// Reports on profiles, with the options and the layouts of pprof and jeprof.
#[derive(Parser)]
#[command(name = "erprof", version, no_binary_name = true, after_help = ENVIRONMENT)]
#[command(infer_long_args = true, args_override_self = true)]
#[command(groups = ["mode", "granularity", "quantity"].map(ArgGroup::new))]
pub struct Options {
    /// The program, if it is not at its mapped path; then profiles, experiments or servers, which are summed
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// List the functions [default, unless the output is a terminal]
    #[arg(long, group = "mode", help_heading = "Output")]
    text: bool,
    /// Take commands at a prompt [default on a terminal]
    #[arg(long, group = "mode", help_heading = "Output")]
    interactive: bool,
    /// List the source of the functions that match
    #[arg(long, group = "mode", help_heading = "Output", value_name = "REGEX")]
    list: Option<String>,
    /// List the instructions of the functions that match
    #[arg(long, group = "mode", help_heading = "Output", value_name = "REGEX")]
    disasm: Option<String>,
    /// Write callgrind's format
    #[arg(long, group = "mode", help_heading = "Output")]
    callgrind: bool,
    /// Write folded stacks, for flame graphs
    #[arg(long, group = "mode", help_heading = "Output")]
    collapsed: bool,
    /// Write the profile with its symbols, to be read without the program
    #[arg(long, group = "mode", help_heading = "Output")]
    raw: bool,
    /// Name the addresses on the standard input, which may hold a memory map too
    #[arg(long, group = "mode", help_heading = "Output")]
    pub symbols: bool,
    /// Write the call graph as SVG
    #[arg(long, group = "mode", help_heading = "Output")]
    svg: bool,
    /// Show it in a browser
    #[arg(long, group = "mode", help_heading = "Output")]
    web: bool,
    /// Write it in Graphviz's language
    #[arg(long, group = "mode", help_heading = "Output")]
    dot: bool,
    /// Write it as PostScript; this and the next four need Graphviz
    #[arg(long, group = "mode", help_heading = "Output")]
    ps: bool,
    /// Write it as PDF
    #[arg(long, group = "mode", help_heading = "Output")]
    pdf: bool,
    /// Write it as GIF
    #[arg(long, group = "mode", help_heading = "Output")]
    gif: bool,
    /// Show it in gv
    #[arg(long, group = "mode", help_heading = "Output")]
    gv: bool,
    /// Show it in evince
    #[arg(long, group = "mode", help_heading = "Output")]
    evince: bool,
    /// Check that this installation decodes profiles and finds symbols
    #[arg(long, group = "mode", help_heading = "Output")]
    pub test: bool,

    /// A row for each function [default]
    #[arg(long, group = "granularity", help_heading = "Rows")]
    functions: bool,
    /// A row for each source line
    #[arg(long, group = "granularity", help_heading = "Rows")]
    lines: bool,
    /// A row for each address
    #[arg(long, group = "granularity", help_heading = "Rows")]
    addresses: bool,
    /// A row for each source file
    #[arg(long, group = "granularity", help_heading = "Rows")]
    files: bool,
    /// Sort by cumulative value
    #[arg(long, help_heading = "Rows")]
    pub cum: bool,
    /// With --text, list every stack too
    #[arg(long, help_heading = "Rows")]
    pub stacks: bool,
    /// Put its address after each name
    #[arg(long = "show_addresses", help_heading = "Rows")]
    pub show_addresses: bool,
    /// Keep template arguments and parameters in names
    #[arg(long = "no_strip_temp", help_heading = "Rows")]
    pub no_strip_temp: bool,

    /// Bytes in use [default for a heap]
    #[arg(long = "inuse_space", group = "quantity", help_heading = "Values")]
    pub inuse_space: bool,
    /// Objects in use
    #[arg(long = "inuse_objects", group = "quantity", help_heading = "Values")]
    pub inuse_objects: bool,
    /// Bytes ever allocated
    #[arg(long = "alloc_space", group = "quantity", help_heading = "Values")]
    pub alloc_space: bool,
    /// Objects ever allocated
    #[arg(long = "alloc_objects", group = "quantity", help_heading = "Values")]
    pub alloc_objects: bool,
    /// Time spent waiting [default for contention]
    #[arg(long = "total_delay", group = "quantity", help_heading = "Values")]
    pub total_delay: bool,
    /// How many waits there were
    #[arg(long, group = "quantity", help_heading = "Values")]
    pub contentions: bool,
    /// The mean time of a wait
    #[arg(long = "mean_delay", group = "quantity", help_heading = "Values")]
    pub mean_delay: bool,
    /// Any other metric or sample type, by name or by its position from 0
    #[arg(long = "sample_index", group = "quantity", help_heading = "Values", value_name = "METRIC")]
    pub sample_index: Option<String>,
    /// Show bytes, not megabytes
    #[arg(long = "show_bytes", help_heading = "Values")]
    pub show_bytes: bool,
    /// Subtract this profile
    #[arg(long, help_heading = "Values", value_name = "PROFILE")]
    pub base: Option<PathBuf>,
    /// Leave out the stacks whose values are negative
    #[arg(long = "drop_negative", help_heading = "Values")]
    pub drop_negative: bool,
    /// One thread, by number or name; `*` gives a report for each
    #[arg(long, help_heading = "Values", value_name = "N")]
    pub thread: Option<String>,

    #[command(flatten, next_help_heading = "Stacks")]
    pub pruning: Pruning,
    /// Keep the frames that look like the profiler's signal handler
    #[arg(long = "no-auto-signal-frm")]
    pub no_auto_signal_frm: bool,

    #[command(flatten, next_help_heading = "Call graphs")]
    pub limits: Limits,
    /// Mark the nodes that have values of their own
    #[arg(long)]
    pub heapcheck: bool,
    /// gv's scale
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub scale: i32,

    /// Look for mapped files under these folders first
    #[arg(
        long = "lib_prefix",
        help_heading = "Symbols and servers",
        value_name = "DIR,...",
        value_delimiter = ','
    )]
    pub lib_prefix: Vec<OsString>,
    /// Take symbols from this library too
    #[arg(long = "add_lib", help_heading = "Symbols and servers", value_name = "FILE")]
    pub add_lib: Vec<PathBuf>,
    /// Prefixes or addr2line:PATH, for the binaries of another processor
    #[arg(long, help_heading = "Symbols and servers", value_name = "LIST")]
    pub tools: Option<String>,
    /// How long a server profiles the processor [default: 30]
    #[arg(long, help_heading = "Symbols and servers", value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub seconds: Option<u64>,
    /// Seconds to wait for a server [default: a minute longer than it profiles]
    #[arg(long, help_heading = "Symbols and servers", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: Option<u32>,
    /// Debug files are always sought by build id, and no tool is run whose command could be shown.
    #[arg(long, alias = "debug-syms-by-id", hide = true)]
    debug: bool,
}

/// What is to be made of a profile.
#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Text,
    Interactive,
    List(String),
    Disasm(String),
    Callgrind,
    Collapsed,
    Raw,
    Graph(Drawing),
}

/// What becomes of a call graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drawing {
    Svg,
    Web,
    Dot,
    Ps,
    Pdf,
    Gif,
    Gv,
    Evince,
}

/// What a row or a node stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Granularity {
    Functions,
    Lines,
    Addresses,
    Files,
}

fn chosen<T, const N: usize>(choices: [(bool, T); N]) -> Option<T> {
    choices.into_iter().find_map(|(is_chosen, choice)| is_chosen.then_some(choice))
}

impl Options {
    pub fn read(name: &str, arguments: Vec<OsString>) -> Result<Self, clap::Error> {
        let usage = FORMS.map(|form| format!("{name} {form}")).join("\n       ");
        Self::from_arg_matches(
            &Self::command().override_usage(usage).try_get_matches_from(respelled(arguments))?,
        )
    }

    pub fn mode(&self) -> Option<Mode> {
        let drawing = chosen([
            (self.svg, Drawing::Svg),
            (self.web, Drawing::Web),
            (self.dot, Drawing::Dot),
            (self.ps, Drawing::Ps),
            (self.pdf, Drawing::Pdf),
            (self.gif, Drawing::Gif),
            (self.gv, Drawing::Gv),
            (self.evince, Drawing::Evince),
        ]);
        let plain = chosen([
            (self.text, Mode::Text),
            (self.interactive, Mode::Interactive),
            (self.callgrind, Mode::Callgrind),
            (self.collapsed, Mode::Collapsed),
            (self.raw, Mode::Raw),
        ]);
        plain
            .or(drawing.map(Mode::Graph))
            .or(self.list.clone().map(Mode::List))
            .or(self.disasm.clone().map(Mode::Disasm))
    }

    pub fn granularity(&self) -> Granularity {
        let finer = [
            (self.lines, Granularity::Lines),
            (self.addresses, Granularity::Addresses),
            (self.files, Granularity::Files),
        ];
        chosen(finer).unwrap_or(Granularity::Functions)
    }
}

/// Spells each option as `--name` or `--name=value`, and lets `--noname` take a switch back.
fn respelled(arguments: Vec<OsString>) -> Vec<OsString> {
    let command = Options::command();
    let find = |name: &str| {
        let begins = |option: &&clap::Arg| option.get_long().is_some_and(|long| long.starts_with(name));
        let candidates: Vec<_> = command.get_arguments().filter(begins).collect();
        let exact = candidates.iter().find(|option| option.get_long() == Some(name));
        exact
            .or(candidates.first().filter(|_| candidates.len() == 1))
            .map(|option| (option.get_long().unwrap_or_default(), option.get_action().takes_values()))
    };
    let (mut words, mut arguments) = (Vec::<OsString>::new(), arguments.into_iter());
    while let Some(word) = arguments.next() {
        let Some(option) = word.as_bytes().strip_prefix(b"-").filter(|option| !option.is_empty()) else {
            words.push(word);
            continue;
        };
        let option = option.strip_prefix(b"-").unwrap_or(option);
        let (name, value) =
            option.split_at(option.iter().position(|&byte| byte == b'=').unwrap_or(option.len()));
        let name = String::from_utf8_lossy(name).to_lowercase();
        let negated = name.strip_prefix("no").and_then(|name| find(name.trim_start_matches('-')));
        match (find(&name), negated) {
            _ if option.is_empty() => words.extend([word].into_iter().chain(arguments.by_ref())),
            (None, Some((long, false))) => words.retain(|earlier| *earlier != *format!("--{long}")),
            (found, _) => {
                let (long, takes_value) = found.unwrap_or((if name == "h" { "help" } else { &name }, false));
                let mut spelled = OsString::from_vec([b"--", long.as_bytes(), value].concat());
                if let Some(value) = (takes_value && value.is_empty()).then(|| arguments.next()).flatten() {
                    spelled.extend(["=".into(), value]);
                }
                words.push(spelled);
            }
        }
    }
    words
}
