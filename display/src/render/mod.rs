//! Prints tables, in each print mode.

mod columns;
mod data;
mod fit;
mod html;
mod number;
mod text;

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::Result;

pub use data::write_json;
pub use number::show;
pub use text::write_text;

use crate::output::{self, Output};
use crate::table::Table;

/// What `printmode` sets.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Text,
    Csv,
    /// CSV with this separator, and every field quoted.
    Delimited(u8),
    Json,
    Html,
}

/// Where reports go, and in what form.
pub struct Printer {
    pub mode: Mode,
    out: Output,
    colour: bool,
    is_stdout: bool,
    /// The mode of the last table written to `out`.
    last: Option<Mode>,
}

impl Printer {
    /// Prints text on the standard output.
    pub fn new() -> Self {
        Self::to(output::standard(), true, Mode::Text)
    }

    fn to(out: Output, is_stdout: bool, mode: Mode) -> Self {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        let wanted = variable("NO_COLOR").is_empty() && variable("TERM") != "dumb";
        Self { mode, out, colour: is_stdout && wanted && io::stdout().is_terminal(), is_stdout, last: None }
    }

    /// Sends what follows to a file, which must not be one of the `inputs`.
    pub fn redirect<'a>(
        &mut self,
        path: &Path,
        append: bool,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<()> {
        *self = Self::to(output::open(path, append, inputs)?, output::is_stdout(path), self.mode);
        Ok(())
    }

    /// Prints the table that the command `view` made.
    pub fn print(&mut self, view: &str, table: &Table) -> io::Result<()> {
        let out = &mut self.out;
        let follows = self.last.replace(self.mode) == Some(self.mode);
        match self.mode {
            Mode::Text => match console::Term::stdout().size_checked().filter(|_| self.is_stdout) {
                Some((_, width)) => write_text(&fit::fitted(table, width.into()), self.colour, out)?,
                None => write_text(table, self.colour, out)?,
            },
            Mode::Csv => data::write_csv(table, None, follows, out)?,
            Mode::Delimited(separator) => data::write_csv(table, Some(separator), follows, out)?,
            Mode::Json => write_json(view, table, None, out)?,
            Mode::Html => html::write(view, table, follows, out)?,
        }
        out.flush()
    }
}
