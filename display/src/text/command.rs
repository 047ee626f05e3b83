//! What a command is, and how one is found by its name.

use anyhow::{Result, bail};

use super::commands::{RELICS, SECTIONS};
use super::session::Session;
use crate::analysis::Analysis;
use crate::messages::suggestion;
use crate::settings::Settings;
use crate::table::{Cell, Layout, Row, Table};

const USAGE: &str = "\
Usage: display text [-COMMAND [ARGUMENT...]]... INPUT...

Reports on experiments (NAME.er) and groups of them (NAME.erg). Commands run from left to right.
Without any, or at a lone `-`, they are read from the standard input. A unique prefix will do for
a name. Those marked * may stand in .erprof.rc.";

#[derive(Clone, Copy)]
pub enum Action {
    /// Makes a table from the settings alone.
    View(fn(&Analysis, &Settings) -> Result<Table>),
    /// Makes a table from its arguments too.
    Report(fn(&mut Session, &[String]) -> Result<Table>),
    /// Changes what later commands do.
    Change(fn(&mut Session, &[String]) -> Result<()>),
    /// Is accepted for the sake of old scripts.
    Relic,
}

pub struct Command {
    /// Its name, and then any others, between blanks.
    names: &'static str,
    /// Between blanks. One in brackets may be left out of a script, and `[N]` and `[ID]` of a command line.
    parameters: &'static str,
    about: &'static str,
    pub action: Action,
    /// Whether an rc file may hold it.
    pub is_setting: bool,
    needs_full_name: bool,
}

impl Command {
    pub const fn new(
        names: &'static str,
        parameters: &'static str,
        about: &'static str,
        action: Action,
    ) -> Self {
        Self { names, parameters, about, action, is_setting: false, needs_full_name: false }
    }

    /// A command without arguments that prints a table.
    pub const fn view(
        names: &'static str,
        about: &'static str,
        view: fn(&Analysis, &Settings) -> Result<Table>,
    ) -> Self {
        Self::new(names, "", about, Action::View(view))
    }

    pub const fn setting(self) -> Self {
        Self { is_setting: true, ..self }
    }

    /// Keeps the prefixes that gprofng's scripts use from becoming ambiguous.
    pub const fn spelled_in_full(self) -> Self {
        Self { needs_full_name: true, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.parameters.split_whitespace()
    }

    /// What to say when its arguments are missing.
    pub fn usage(&self) -> String {
        format!("`{}` needs an argument: {} {}", self.name(), self.name(), self.parameters)
    }
}

pub fn all() -> impl Iterator<Item = &'static Command> {
    SECTIONS.iter().flat_map(|(_, commands)| *commands)
}

/// The command that has this name or prefix, in any letter case and after any dashes.
pub fn find(word: &str) -> Result<&'static Command> {
    let name = word.trim_start_matches('-').to_lowercase();
    if let Some(command) = all().chain(RELICS).find(|command| command.names().any(|own| own == name)) {
        return Ok(command);
    }
    let begins =
        |command: &&Command| !command.needs_full_name && command.names().any(|own| own.starts_with(&name));
    match all().filter(begins).collect::<Vec<_>>()[..] {
        [command] => Ok(command),
        ref several if !several.is_empty() && !name.is_empty() => {
            let names: Vec<_> = several.iter().map(|command| command.name()).collect();
            bail!("the command `{word}` is ambiguous: {}", names.join(", "))
        }
        _ => bail!("unknown command `{word}`{}", suggestion(&name, all().flat_map(Command::names))),
    }
}

pub fn help() -> Table {
    let mut prose: Vec<String> = USAGE.lines().map(str::to_owned).collect();
    let mut rows = Vec::new();
    for (section, commands) in SECTIONS.iter().filter(|(_, commands)| !commands.is_empty()) {
        prose.extend([String::new(), format!("{section}:")]);
        for command in *commands {
            let form = format!("{} {}", command.names.replace(' ', ", "), command.parameters);
            prose.push(format!(
                "{} {form:34} {}",
                if command.is_setting { " *" } else { "  " },
                command.about
            ));
            rows.push(Row::item([command.name(), command.parameters, command.about].map(Cell::text)));
        }
    }
    Table { rows, ..Table::new(Layout::Prose(prose), &["Command", "Arguments", "Effect"]) }
}
