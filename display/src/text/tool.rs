//! What a set of commands works on.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::command::{Action, Command};
use super::control::Console;
use crate::messages;
use crate::table::Table;

/// A command with its arguments.
pub type Call<T> = (&'static Command<T>, Vec<String>);

/// The state that the commands of one front end share.
pub trait Tool: Sized + 'static {
    /// Says which table a command without arguments prints.
    type View;

    /// The start of its help.
    const USAGE: &str;
    /// What to say to an empty command line.
    const NO_INPUT: &str;
    const SECTIONS: &[(&str, &[Command<Self>])];
    const RELICS: &[Command<Self>] = &[];
    const READS_RC_FILES: bool = false;

    fn open(inputs: &[PathBuf]) -> Result<Self>;

    fn console(&mut self) -> &mut Console;

    /// The files that no output may replace.
    fn input_files(&self) -> Vec<PathBuf>;

    fn show(&self, view: &Self::View) -> Result<Table>;

    /// What the prompt offers for a parameter.
    fn completions(&self, parameter: &str) -> Vec<String>;

    /// Fails if no report can be made now.
    fn check_ready(&self) -> Result<()> {
        Ok(())
    }

    /// What a name that the user has defined stands for, at the start of a line.
    fn defined_command(&self, _name: &str) -> Option<Call<Self>> {
        None
    }

    /// Runs a command that has all the arguments it needs.
    fn run(&mut self, command: &Command<Self>, words: &[String]) -> Result<()> {
        let table = match &command.action {
            Action::Change(change) => return change(self, words),
            Action::Relic => {
                let name = command.name();
                self.console()
                    .acknowledge(&format!("`{name}` is a relic of gprofng's, and does nothing here"));
                return Ok(());
            }
            Action::View(view) => self.check_ready().and_then(|()| self.show(view))?,
            Action::Report(report) => self.check_ready().and_then(|()| report(self, words))?,
        };
        self.console().print(command.name(), &table)
    }

    /// Runs a command of a script or of the command line. Later commands go on after a report that
    /// failed; after a change that failed they would print something else than was asked for.
    fn run_in_batch(&mut self, command: &Command<Self>, words: &[String], place: Option<&str>) -> Result<()> {
        let Err(mut error) = self.run(command, words) else { return Ok(()) };
        let is_fatal = matches!(command.action, Action::Change(_)) || error.is::<io::Error>();
        if let Some(place) = place {
            error = error.context(place.to_owned());
        }
        if is_fatal {
            return Err(error);
        }
        messages::error(&error);
        self.console().has_failed = true;
        Ok(())
    }
}
