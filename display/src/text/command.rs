//! What a command is, and how one is found by its name.

use anyhow::{Result, bail};

use super::session::Session;
use super::tool::Tool;
use crate::messages::suggestion;
use crate::table::{Cell, Layout, Row, Table};

/// What a command does with a tool and its own arguments.
type Run<T, Outcome> = fn(&mut T, &[String]) -> Result<Outcome>;

pub enum Action<T: Tool = Session> {
    /// Makes a table from the settings alone.
    View(T::View),
    /// Makes a table from its arguments too.
    Report(Run<T, Table>),
    /// Changes what later commands do.
    Change(Run<T, ()>),
    /// Is accepted for the sake of old scripts.
    Relic,
}

pub struct Command<T: Tool = Session> {
    /// Its name, and then any others, between blanks.
    names: &'static str,
    /// Between blanks. One in brackets may be left out of a script, and `[N]` and `[ID]` of a command line.
    parameters: &'static str,
    pub about: &'static str,
    pub action: Action<T>,
    /// Whether an rc file may hold it.
    pub is_setting: bool,
    needs_full_name: bool,
}

pub const fn report<T: Tool>(
    names: &'static str,
    parameters: &'static str,
    about: &'static str,
    run: Run<T, Table>,
) -> Command<T> {
    Command::new(names, parameters, about, Action::Report(run))
}

pub const fn change<T: Tool>(
    names: &'static str,
    parameters: &'static str,
    about: &'static str,
    run: Run<T, ()>,
) -> Command<T> {
    Command::new(names, parameters, about, Action::Change(run))
}

pub const fn setting<T: Tool>(
    names: &'static str,
    parameters: &'static str,
    about: &'static str,
    run: Run<T, ()>,
) -> Command<T> {
    change(names, parameters, about, run).setting()
}

impl Command {
    /// A command without arguments that prints a table.
    pub const fn view(names: &'static str, about: &'static str, view: <Session as Tool>::View) -> Self {
        Self::new(names, "", about, Action::View(view))
    }
}

impl<T: Tool> Command<T> {
    pub const fn new(
        names: &'static str,
        parameters: &'static str,
        about: &'static str,
        action: Action<T>,
    ) -> Self {
        Self { names, parameters, about, action, is_setting: false, needs_full_name: false }
    }

    pub const fn setting(mut self) -> Self {
        self.is_setting = true;
        self
    }

    /// Keeps the prefixes that gprofng's scripts use from becoming ambiguous.
    pub const fn spelled_in_full(mut self) -> Self {
        self.needs_full_name = true;
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<T> {
        self.names.split(' ')
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static str> + use<T> {
        self.parameters.split_whitespace()
    }

    /// What to say when its arguments are missing.
    pub fn usage(&self) -> String {
        format!("`{}` needs an argument: {} {}", self.name(), self.name(), self.parameters)
    }
}

pub fn all<T: Tool>() -> impl Iterator<Item = &'static Command<T>> {
    T::SECTIONS.iter().flat_map(|(_, commands)| *commands)
}

/// The command that has this name or prefix, in any letter case and after any dashes.
pub fn find<T: Tool>(word: &str) -> Result<&'static Command<T>> {
    let name = word.trim_start_matches('-').to_lowercase();
    if let Some(command) = all().chain(T::RELICS).find(|command| command.names().any(|own| own == name)) {
        return Ok(command);
    }
    let begins =
        |command: &&Command<T>| !command.needs_full_name && command.names().any(|own| own.starts_with(&name));
    match all().filter(begins).collect::<Vec<_>>()[..] {
        [command] => Ok(command),
        ref several if !several.is_empty() && !name.is_empty() => {
            let names: Vec<_> = several.iter().map(|command| command.name()).collect();
            bail!("the command `{word}` is ambiguous: {}", names.join(", "))
        }
        _ => bail!("unknown command `{word}`{}", suggestion(&name, all::<T>().flat_map(Command::names))),
    }
}

pub fn help<T: Tool>() -> Table {
    let mut prose: Vec<String> = T::USAGE.lines().map(str::to_owned).collect();
    let mut rows = Vec::new();
    for (section, commands) in T::SECTIONS.iter().filter(|(_, commands)| !commands.is_empty()) {
        prose.extend([String::new(), format!("{section}:")]);
        for command in *commands {
            let form = format!("{} {}", command.names.replace(' ', ", "), command.parameters);
            prose.push(format!(
                "{} {form:34} {}",
                if command.is_setting && T::READS_RC_FILES { " *" } else { "  " },
                command.about
            ));
            rows.push(Row::item([command.name(), command.parameters, command.about].map(Cell::text)));
        }
    }
    Table { rows, ..Table::new(Layout::Prose(prose), &["Command", "Arguments", "Effect"]) }
}
