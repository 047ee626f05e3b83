//! Commands from the command line, from scripts and from a prompt, for any [`Tool`]. That of
//! `display text` is the [`Session`].

mod choose;
mod command;
mod commands;
pub mod configure;
pub mod control;
pub mod definition;
mod filters;
mod prompt;
mod script;
mod session;
pub mod src;
mod tool;

use std::ffi::OsString;
use std::iter::Peekable;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};

pub use command::{Action, Command, change, report};
pub use control::Console;
pub use session::Session;
pub use tool::Tool;

/// One thing to do, in the order of the command line.
enum Task<T: Tool> {
    Run(&'static Command<T>, Vec<String>),
    Prompt,
}

/// Runs a tool's command line.
pub fn run<T: Tool>(arguments: Vec<OsString>) -> Result<ExitCode> {
    let (mut tasks, inputs) = parse::<T>(arguments)?;
    let named = |wanted: &'static str| {
        tasks.iter().filter_map(move |task| match task {
            Task::Run(command, words) if command.name() == wanted => Some(words),
            _ => None,
        })
    };
    let scripts: Vec<PathBuf> = named("script").flatten().map(PathBuf::from).collect();
    for (name, answer) in [("help", command::help::<T> as fn() -> _), ("version", control::version)] {
        if named(name).next().is_some() {
            return Console::new().print(name, &answer()).map(|()| ExitCode::SUCCESS);
        }
    }
    if tasks.is_empty() {
        ensure!(!inputs.is_empty(), T::NO_INPUT);
        tasks.push(Task::Prompt);
    }
    let mut tool = T::open(&inputs)?;
    tool.console().protected.extend(scripts);
    for task in tasks {
        match task {
            _ if tool.console().has_quit => break,
            Task::Run(command, words) => tool.run_in_batch(command, &words, None)?,
            Task::Prompt => tool = prompt::run(tool)?,
        }
    }
    let status = tool.console().status();
    crate::abandon(tool);
    Ok(status)
}

/// Separates the commands, each with its arguments, from the experiments.
fn parse<T: Tool>(arguments: Vec<OsString>) -> Result<(Vec<Task<T>>, Vec<PathBuf>)> {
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
    command: &Command<impl Tool>,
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
