//! Commands from the standard input, with editing, history and completion on a terminal.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{IsTerminal, stdin};

use anyhow::Result;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Context, Editor};

use super::command::{self, Command};
use super::script;
use super::tool::Tool;
use crate::messages::{self, disturbs};

const PROMPT: &str = "(erprof) ";
const HISTORY_FILE: &str = ".erprof_history";

pub fn run<T: Tool>(mut session: T) -> Result<T> {
    if !stdin().is_terminal() {
        script::run_lines(&mut session, "standard input", std::iter::from_fn(crate::text_file::input_line))?;
        return Ok(session);
    }
    let session = RefCell::new(session);
    converse(&session)?;
    Ok(session.into_inner())
}

fn converse<T: Tool>(session: &RefCell<T>) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List).behavior(Behavior::PreferTerm);
    let mut editor: Editor<Completion<T>, FileHistory> =
        Editor::with_config(config.auto_add_history(true).build())?;
    editor.set_helper(Some(Completion(session)));
    // The prompt is no less useful where its history cannot be kept.
    let history = std::env::home_dir().unwrap_or_default().join(HISTORY_FILE);
    let _ = editor.load_history(&history);
    while !session.borrow_mut().console().has_quit {
        let line = match editor.readline(PROMPT) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(other) => return Err(other.into()),
        };
        let _ = editor.append_history(&history);
        match obey(&mut *session.borrow_mut(), &line) {
            Err(error) if crate::is_closed_pipe(&error) => return Err(error),
            Err(error) => messages::error(&error),
            Ok(()) => {}
        }
    }
    Ok(())
}

fn obey(session: &mut impl Tool, line: &str) -> Result<()> {
    for line in line.lines() {
        if let Some((command, words)) = script::parse(session, line, "prompt")? {
            session.run(command, &words)?;
        }
    }
    Ok(())
}

struct Completion<'a, T>(&'a RefCell<T>);

impl<T: Tool> Completer for Completion<'_, T> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let session = self.0.borrow();
        let typed = line[..cursor].trim_start();
        let Some((name, argument)) = typed.split_once(char::is_whitespace) else {
            return Ok(completions(
                typed.trim_start_matches('-'),
                cursor,
                command::all::<T>().flat_map(Command::names),
            ));
        };
        let argument = argument.trim_start();
        Ok(match command::find::<T>(name).ok().and_then(|command| command.parameters().next()) {
            Some("FILE") => FilenameCompleter::new().complete_path(line, cursor)?,
            Some(parameter) => {
                completions(argument, cursor, session.completions(parameter).iter().map(String::as_str))
            }
            None => (cursor, Vec::new()),
        })
    }
}

/// The words that begin with what was typed before the cursor, and where they would start.
fn completions<'a>(typed: &str, cursor: usize, words: impl Iterator<Item = &'a str>) -> (usize, Vec<Pair>) {
    let words: BTreeSet<_> =
        words.filter(|word| word.starts_with(typed) && !word.contains(disturbs)).collect();
    let pair = |word: &str| Pair { display: word.into(), replacement: word.into() };
    (cursor - typed.len(), words.into_iter().map(pair).collect())
}

impl<T: Tool> rustyline::hint::Hinter for Completion<'_, T> {
    type Hint = String;
}

impl<T: Tool> rustyline::highlight::Highlighter for Completion<'_, T> {}

impl<T: Tool> rustyline::validate::Validator for Completion<'_, T> {}

impl<T: Tool> rustyline::Helper for Completion<'_, T> {}
