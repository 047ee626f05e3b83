//! Output and control: the state and the commands that every tool has.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};

use super::command::{self, Command, change, setting};
use super::configure::one_of;
use super::script;
use super::tool::Tool;
use crate::messages;
use crate::render::{Mode, Printer};
use crate::table::{Cell, Layout, Row, Table};

pub struct Console {
    pub(super) printer: Printer,
    /// The scripts that are running, outermost first.
    pub(super) scripts: Vec<PathBuf>,
    /// How many scripts the outermost has run, at any depth.
    pub(super) nested_runs: usize,
    /// Files that no output may replace, beside the tool's inputs.
    pub(super) protected: Vec<PathBuf>,
    /// An rc file is being read, so commands are quiet and may name what is not loaded.
    pub is_starting: bool,
    pub(super) has_quit: bool,
    pub(super) has_failed: bool,
}

impl Console {
    pub fn new() -> Self {
        Self {
            printer: Printer::new(),
            scripts: Vec::new(),
            nested_runs: 0,
            protected: Vec::new(),
            is_starting: false,
            has_quit: false,
            has_failed: false,
        }
    }

    pub fn print(&mut self, view: &str, table: &Table) -> Result<()> {
        self.printer.print(view, table).context("cannot write the report")
    }

    /// Confirms a change, on stderr so that it never mixes with a report.
    pub fn acknowledge(&self, text: &str) {
        if !self.is_starting {
            messages::say(text);
        }
    }

    /// Reads and confirms the argument of `limit`.
    pub fn read_limit(&self, word: &str) -> Result<usize> {
        let limit =
            word.parse().ok().with_context(|| format!("`limit` needs a number of rows, not `{word}`"))?;
        self.acknowledge(&format!("Print limit set to {limit}"));
        Ok(if limit == 0 { usize::MAX } else { limit })
    }

    pub(super) fn status(&self) -> ExitCode {
        if self.has_failed { crate::ERROR_STATUS.into() } else { ExitCode::SUCCESS }
    }
}

/// The last section of every tool's commands.
#[rustfmt::skip]
pub const fn commands<T: Tool>() -> [Command<T>; 7] {
    [
        setting("printmode", "MODE", "text, csv, json, html, or a separator character", print_mode),
        change("outfile", "FILE", "Write what follows to a file; - is the standard output", |tool, words| redirect(tool, words, false)),
        change("appendfile", "FILE", "Append what follows to a file", |tool, words| redirect(tool, words, true)),
        change("script", "FILE", "Run the commands in a file", |tool, words| script::run_file(tool, words[0].as_ref())),
        change("help", "", "List the commands", |tool: &mut T, _| tool.console().print("help", &command::help::<T>())),
        change("version", "", "Show the version", |tool: &mut T, _| tool.console().print("version", &version())),
        change("quit exit", "", "End, leaving any further commands undone", quit),
    ]
}

fn print_mode(tool: &mut impl Tool, words: &[String]) -> Result<()> {
    let modes = [("text", Mode::Text), ("csv", Mode::Csv), ("json", Mode::Json), ("html", Mode::Html)];
    tool.console().printer.mode = match *words[0].as_bytes() {
        [b'"' | b'\n' | b'\r'] => bail!("a quote or a line break cannot separate fields"),
        [separator] => Mode::Delimited(separator),
        _ => one_of("print mode", &words[0], &modes).map_err(|error| anyhow!("{error}, or one character"))?,
    };
    Ok(())
}

fn redirect(tool: &mut impl Tool, words: &[String], append: bool) -> Result<()> {
    let inputs = tool.input_files();
    let Console { printer, protected, .. } = tool.console();
    printer.redirect(Path::new(&words[0]), append, inputs.iter().chain(&*protected).map(PathBuf::as_path))
}

fn quit(tool: &mut impl Tool, _: &[String]) -> Result<()> {
    tool.console().has_quit = true;
    Ok(())
}

pub fn version() -> Table {
    let version = env!("CARGO_PKG_VERSION");
    let rows = vec![Row::item([Cell::text(version)])];
    Table { rows, ..Table::new(Layout::Prose(vec![format!("display {version}")]), &["Version"]) }
}
