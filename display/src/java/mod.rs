//! The commands for Java programs.

use crate::table::{Layout, Table};
use crate::text::{Action, Command, configure};

pub const COMMANDS: &[Command] = &[
    Command::new(
        "viewmode",
        "MODE",
        "user, expert or machine, which agree for native code",
        Action::Change(configure::view_mode),
    )
    .setting(),
    Command::view("gcevents", "Garbage collections", |_, _| Ok(gc_events())).spelled_in_full(),
];

/// Native programs have no garbage collections.
fn gc_events() -> Table {
    Table::new(Layout::Prose(vec!["No garbage collections were recorded".into()]), &["Name"])
}
