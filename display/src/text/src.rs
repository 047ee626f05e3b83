//! `display src`: listings from a binary alone.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use erprof_symbols::{Detail, Function};

use super::session::Session;
use super::{Console, Tool, choose, command, control, definition};
use crate::analysis::Analysis;
use crate::load::Dataset;
use crate::messages::{suggestion, warn};
use crate::table::{Cell, Layout, Row, Table};
use crate::views::{Subject, disasm, source};

const USAGE: &str = "\
Usage: display src [-COMMAND [ARGUMENT...]]... BINARY [ITEM [N]]

Lists an executable or a library, without any experiment. Commands run from left to right.
ITEM is a function, a source file, or `all`. N chooses among namesakes; -1 is ignored.
Without a listing command, the source of ITEM is listed, or all of it.

  -func               Every function, with its address and size
  -source ITEM [N]    Source
  -disasm ITEM [N]    Instructions, with their source
  -outfile FILE       Write what follows to a file
  -printmode MODE     text, csv, json, html, or a separator character
  -addpath FOLDERS    Look for sources in a:b too; also -setpath
  -pathmap OLD NEW    Try NEW for a path that begins with OLD
  --help, --version";

const LISTINGS: [&str; 3] = ["func", "source", "disasm"];
/// Each is the command of `display text`.
const CHANGES: [&str; 7] = ["outfile", "printmode", "addpath", "setpath", "pathmap", "help", "version"];
/// The only load object of the dataset.
const THE_BINARY: usize = 0;
const EVERYTHING: &str = "all";

type Task = (&'static str, Vec<String>);

pub fn describe(tool: clap::Command) -> clap::Command {
    let list =
        clap::Arg::new("func").long("func").num_args(0).help("Every function, with its address and size");
    definition::describe::<Session>(tool.arg(list), USAGE, |name| {
        LISTINGS.contains(&name) || CHANGES.contains(&name)
    })
}

pub fn run(arguments: Vec<OsString>) -> Result<()> {
    let (mut tasks, operands) = parse(arguments)?;
    if tasks.iter().any(|task| task.0 == "version") {
        return Console::new().print("version", &control::version());
    }
    if tasks.iter().any(|task| task.0 == "help") {
        let usage = Table::new(Layout::Prose(USAGE.lines().map(str::to_owned).collect()), &[]);
        return Console::new().print("help", &usage);
    }
    let (binary, item) =
        operands.split_first().context("name a binary, as in `display src a.out`; see --help")?;
    ensure!(item.len() <= 2, "`display src` lists one binary at a time; see --help");
    let item: Vec<_> = item.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    if !item.is_empty() || !tasks.iter().any(|task| LISTINGS.contains(&task.0)) {
        tasks.push(("source", if item.is_empty() { vec![EVERYTHING.into()] } else { item }));
    }
    let mut session = Session::new(Dataset::of_binary(binary)?);
    tasks.into_iter().try_for_each(|(name, words)| perform(&mut session, name, &words))
}

fn parse(arguments: Vec<OsString>) -> Result<(Vec<Task>, Vec<PathBuf>)> {
    let (mut tasks, mut operands) = (Vec::new(), Vec::new());
    let mut arguments = arguments.into_iter().filter(|argument| argument != "-1").peekable();
    while let Some(argument) = arguments.next() {
        let Some(word) = argument.to_str().filter(|word| word.starts_with('-')) else {
            operands.push(argument.into());
            continue;
        };
        let prefix = word.trim_start_matches('-').to_lowercase();
        let names = || LISTINGS.into_iter().chain(CHANGES);
        let name = names().find(|name| {
            !prefix.is_empty() && (name.starts_with(&prefix) || (*name, &*prefix) == ("func", "functions"))
        });
        let name =
            name.with_context(|| format!("unknown command `{word}`{}", suggestion(&prefix, names())))?;
        tasks.push((name, super::take_arguments(command::find::<Session>(name)?, &mut arguments)?));
    }
    Ok((tasks, operands))
}

fn perform(session: &mut Session, name: &str, words: &[String]) -> Result<()> {
    let is_everything = words.first().is_some_and(|item| item == EVERYTHING);
    let Session { analysis, settings, .. } = session;
    let table = match name {
        "func" => functions(analysis)?,
        "source" if is_everything => return all_sources(session),
        "disasm" if is_everything => {
            let host = |function: Function| Some((THE_BINARY, function.code?));
            let hosts = analysis.binary(THE_BINARY)?.filter_map_functions(host);
            disasm::listing(analysis, settings, hosts, None, None)?
        }
        "source" => choose::subject(analysis, words)
            .and_then(|subject| source::source(analysis, settings, &subject))?,
        "disasm" => choose::subject(analysis, words)
            .and_then(|subject| disasm::disasm(analysis, settings, &subject))?,
        _ => return session.run(command::find(name)?, words),
    };
    session.console.print(name, &table)?;
    crate::abandon(table);
    Ok(())
}

fn functions(analysis: &Analysis) -> Result<Table> {
    let mut listed = analysis.binary(THE_BINARY)?.filter_map_functions(|function| {
        let (name, code) = (Arc::<str>::from(function.name), function.code?);
        let address = Cell::text(format!("{:#018x}", code.start));
        Some((
            name.clone(),
            vec![address, Cell::count(code.end.saturating_sub(code.start)), Cell::Text(name)],
        ))
    });
    listed.sort_by(|a, b| a.0.cmp(&b.0));
    let rows = listed.into_iter().map(|(_, cells)| Row::item(cells)).collect();
    let title = vec!["Functions sorted in lexicographic order".into()];
    Ok(Table { title, rows, ..Table::new(Layout::Plain, &["Address", "Size", "Name"]) })
}

/// Lists each file that defines a real function, if it can be found.
fn all_sources(session: &mut Session) -> Result<()> {
    let binary = session.analysis.binary(THE_BINARY)?;
    let starts = binary.filter_map_functions(|function| Some(function.code?.start));
    let real = binary
        .symbolize(&starts, Detail::Functions)
        .functions
        .into_iter()
        .filter(|function| !function.is_inlined());
    let paths: BTreeSet<_> = real.filter_map(|function| function.source).collect();
    let (mut listed, mut failures) = (0, Vec::new());
    for path in paths {
        match source::source(
            &session.analysis,
            &session.settings,
            &Subject::File { object: THE_BINARY, path },
        ) {
            Ok(table) => session.console.print("source", &table).map(|()| listed += 1)?,
            Err(error) => failures.push(error),
        }
    }
    match (listed, failures.first()) {
        (0, None) => bail!("the binary has no line numbers; build it with -g, or use -disasm"),
        (0, Some(first)) => bail!("{first:#}"),
        _ => failures.iter().for_each(|error| warn(&format!("{error:#}"))),
    }
    Ok(())
}
