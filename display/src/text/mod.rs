//! `display text`: commands from the command line, from scripts and from a prompt.

mod choose;
mod command;
mod commands;
pub mod configure;
mod filters;
mod prompt;
mod script;
mod session;
pub mod src;

use std::ffi::OsString;
use std::iter::Peekable;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};

pub use command::{Action, Command};
use session::Session;

use crate::load::Dataset;

/// One thing to do, in the order of the command line.
enum Task {
    Run(&'static Command, Vec<String>),
    Prompt,
}

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let (mut tasks, inputs) = parse(arguments)?;
    let named = |wanted: &'static str| {
        tasks.iter().filter_map(move |task| match task {
            Task::Run(command, words) if command.name() == wanted => Some(words),
            _ => None,
        })
    };
    let scripts: Vec<PathBuf> = named("script").flatten().map(PathBuf::from).collect();
    if let Some(answer) = ["help", "version"].into_iter().find(|name| named(name).next().is_some()) {
        return Session::new(Dataset::default()).run(command::find(answer)?, &[]).map(|()| ExitCode::SUCCESS);
    }
    if tasks.is_empty() {
        ensure!(
            !inputs.is_empty(),
            "name an experiment, as in `display text -functions test.1.er`; see --help"
        );
        tasks.push(Task::Prompt);
    }
    let mut session = Session::new(Dataset::open(&inputs)?);
    session.protected = scripts;
    script::read_rc_files(&mut session)?;
    for task in tasks {
        match task {
            _ if session.has_quit => break,
            Task::Run(command, words) => session.run_in_batch(command, &words, None)?,
            Task::Prompt => session = prompt::run(session)?,
        }
    }
    // The process is about to end, which frees the tables faster than dropping them does.
    Ok(ManuallyDrop::new(session).status())
}

/// Separates the commands, each with its arguments, from the experiments.
fn parse(arguments: Vec<OsString>) -> Result<(Vec<Task>, Vec<PathBuf>)> {
    let (mut tasks, mut inputs) = (Vec::new(), Vec::new());
    let mut arguments = arguments.into_iter().peekable();
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("-") => tasks.push(Task::Prompt),
            Some("--") => inputs.extend(arguments.by_ref().map(PathBuf::from)),
            Some(word) if word.starts_with('-') => {
                let command = command::find(match word {
                    "-h" => "help",
                    "-V" => "version",
                    _ => word,
                })?;
                tasks.push(Task::Run(command, take_arguments(command, &mut arguments)?));
            }
            _ => inputs.push(argument.into()),
        }
    }
    Ok((tasks, inputs))
}

fn take_arguments(
    command: &Command,
    rest: &mut Peekable<impl Iterator<Item = OsString>>,
) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for parameter in command.parameters() {
        let word = match parameter {
            "[N]" | "[ID]" => rest.next_if(|next| next.to_str().is_some_and(is_choice)),
            _ => Some(rest.next().with_context(|| command.usage())?),
        };
        words.extend(
            word.map(|word| word.into_string().map_err(|word| anyhow!("{word:?} is not UTF-8")))
                .transpose()?,
        );
    }
    Ok(words)
}

/// Whether a word can be an optional number, and so is no experiment and no part of a name.
fn is_choice(word: &str) -> bool {
    word.parse::<u64>().is_ok() || word.eq_ignore_ascii_case("all")
}
