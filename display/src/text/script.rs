//! Commands as lines of text: in scripts, in rc files and at the prompt.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::session::Session;
use super::tool::{Call, Tool};
use super::{command, is_choice};
use crate::messages::{say, warn};
use crate::quoting::unquote;
use crate::text_file::{self, MAX_BYTES, read_text};

const MAX_NESTING: usize = 32;
/// Scripts that each run the next twice would otherwise take 2^32 runs.
const MAX_NESTED_RUNS: usize = 10_000;
const SYSTEM_RC_FILE: &str = "/etc/erprof.rc";
/// A later one overrides an earlier.
const RC_FILES: [&str; 2] = [".gprofng.rc", ".erprof.rc"];

/// Runs the rc files of the system, of the user and of the current folder.
pub fn read_rc_files(session: &mut Session) -> Result<()> {
    let home = std::env::home_dir().into_iter().flat_map(|home| RC_FILES.map(|name| home.join(name)));
    let shared = [PathBuf::from(SYSTEM_RC_FILE)].into_iter().chain(home).map(|path| (path, false));
    let mut read = Vec::new();
    session.console.is_starting = true;
    for (path, is_local) in shared.chain(RC_FILES.map(|name| (name.into(), true))) {
        if let Some(real) = path.canonicalize().ok().filter(|real| real.is_file() && !read.contains(real)) {
            if is_local {
                say(&format!("Reading the settings in ./{}", path.display()));
            }
            session.preferences.begin_file();
            run_file(session, &path)?;
            read.push(real);
        }
    }
    session.console.is_starting = false;
    session.preferences.visibility = session.settings.visibility.clone();
    Ok(())
}

pub fn run_file(session: &mut impl Tool, path: &Path) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    ensure!(!session.console().scripts.contains(&real), "the script {path:?} includes itself");
    ensure!(
        session.console().scripts.len() < MAX_NESTING,
        "scripts are nested deeper than the limit of {MAX_NESTING}"
    );
    let text = read_text(path)?;
    let console = session.console();
    console.nested_runs = if console.scripts.is_empty() { 0 } else { console.nested_runs + 1 };
    ensure!(
        console.nested_runs <= MAX_NESTED_RUNS,
        "a script runs more than the limit of {MAX_NESTED_RUNS} others"
    );
    if !console.protected.contains(&real) {
        console.protected.push(real.clone());
    }
    console.scripts.push(real);
    let outcome = run_lines(session, &path.display().to_string(), [Ok(text)].into_iter());
    session.console().scripts.pop();
    outcome
}

/// Runs pieces of text, each of whole lines, as they arrive. A line that ends in a backslash goes on in the next.
pub fn run_lines(
    session: &mut impl Tool,
    name: &str,
    pieces: impl Iterator<Item = io::Result<String>>,
) -> Result<()> {
    let split = |piece: io::Result<String>| match piece {
        Ok(text) => text_file::lines(&text).map(|line| Ok(line.to_owned())).collect(),
        error => vec![error],
    };
    let mut lines = (1..).zip(pieces.flat_map(split));
    while !session.console().has_quit
        && let Some((number, line)) = lines.next()
    {
        let place = format!("{name}, line {number}");
        let mut line = line.with_context(|| place.clone())?;
        while !is_comment(&line)
            && let Some(length) = line.trim_end().strip_suffix('\\').map(str::len)
        {
            ensure!(
                length as u64 <= MAX_BYTES,
                "{place} is longer than the limit of {} MiB",
                MAX_BYTES >> 20
            );
            line.truncate(length);
            line += &lines.next().map(|(_, next)| next).transpose()?.unwrap_or_default();
        }
        match run_line(session, &line, &place) {
            // A file that was merely found must not stand in the way of a report.
            Err(error) if session.console().is_starting => warn(&format!("{error:#}")),
            outcome => outcome?,
        }
    }
    Ok(())
}

fn run_line(session: &mut impl Tool, line: &str, place: &str) -> Result<()> {
    let Some((command, words)) = parse(session, line, place).with_context(|| place.to_owned())? else {
        return Ok(());
    };
    ensure!(
        command.is_setting || !session.console().is_starting,
        "{place}: `{}` is ignored, since an rc file holds only settings",
        command.name()
    );
    session.run_in_batch(command, &words, Some(place))
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// The command on a line, if any. A line of comment is echoed, since people use them as headings.
pub fn parse<T: Tool>(session: &mut T, line: &str, place: &str) -> Result<Option<Call<T>>> {
    if is_comment(line) {
        session.console().acknowledge(&line.trim().replace('\t', " "));
    }
    let mut rest = line.trim_start_matches('\u{feff}');
    let Some(name) = word(&mut rest)? else { return Ok(None) };
    if let Some(call) = session.defined_command(&name) {
        return Ok(Some(call));
    }
    let command = command::find(&name)?;
    let mut words = Vec::new();
    for parameter in command.parameters() {
        let argument = match parameter.trim_matches(['[', ']']) {
            "EXPRESSION" => expression(&mut rest),
            "FUNCTION" | "FUNCTION|FILE" | "CLASS" => function(&mut rest)?,
            _ => word(&mut rest)?,
        };
        ensure!(argument.is_some() || parameter.starts_with('['), command.usage());
        words.extend(argument);
    }
    if word(&mut rest)?.is_some() {
        warn(&format!("{place}: the extra arguments of `{}` are ignored", command.name()));
    }
    Ok(Some((command, words)))
}

/// Takes the next word or quotation, unless a comment comes first.
fn word(rest: &mut &str) -> Result<Option<String>> {
    let text = rest.trim_start();
    let (word, after) = match text.chars().next() {
        None | Some('#') => return Ok(None),
        Some('"' | '\'') => unquote(text).context("a quotation is never closed")?,
        Some(_) => text
            .split_once(char::is_whitespace)
            .map_or((text.into(), ""), |(word, after)| (word.into(), after)),
    };
    *rest = after;
    Ok(Some(word))
}

/// Takes the words up to a last one that is a number, since a C++ or Rust name may hold blanks.
fn function(rest: &mut &str) -> Result<Option<String>> {
    let Some(mut name) = word(rest)? else { return Ok(None) };
    loop {
        let (next, after) =
            rest.trim_start().split_once(char::is_whitespace).unwrap_or((rest.trim_start(), ""));
        let is_number = is_choice(next) && (after.trim().is_empty() || is_comment(after));
        if next.is_empty() || is_comment(next) || is_number {
            return Ok(Some(name));
        }
        name.extend([" ", next]);
        *rest = after;
    }
}

/// Takes a quotation, or else all that comes before a comment.
fn expression(rest: &mut &str) -> Option<String> {
    let text = rest.trim();
    if let Some((contents, after)) = unquote(text) {
        *rest = after;
        return Some(contents);
    }
    let mut tail = text;
    while let Some(next) = tail.find(['#', '"', '\'']).map(|at| &tail[at..]).filter(|next| !is_comment(next))
    {
        tail = unquote(next).map_or("", |(_, after)| after);
    }
    *rest = "";
    let comment = tail.find('#').map_or(0, |at| tail.len() - at);
    Some(text[..text.len() - comment].trim_end().to_owned()).filter(|expression| !expression.is_empty())
}
