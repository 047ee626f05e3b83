//! The tables of commands as clap sees them, for manual pages and shell completions.

use clap::{Arg, ArgAction, ValueHint};

use super::command::Command;
use super::tool::Tool;

/// Describes a tool that takes the `wanted` commands. They work with two dashes as with one.
pub fn describe<T: Tool>(
    tool: clap::Command,
    usage: &'static str,
    wanted: impl Fn(&str) -> bool,
) -> clap::Command {
    let mut paragraphs = usage.trim_start_matches("Usage: ").split("\n\n");
    let (synopsis, about) = (paragraphs.next().unwrap_or_default(), paragraphs.next().unwrap_or_default());
    let options = T::SECTIONS.iter().flat_map(|&(section, commands)| {
        commands
            .iter()
            .filter(|command| wanted(command.name()))
            .map(move |command| option(command).help_heading(section))
    });
    tool.override_usage(synopsis)
        .long_about(format!("{about}\n\nEach command may be written with one dash or two."))
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args(options)
        .arg(Arg::new("INPUT").num_args(0..).value_hint(ValueHint::AnyPath))
}

fn option<T: Tool>(command: &Command<T>) -> Arg {
    let about =
        format!("{}{}", command.about, if command.is_setting && T::READS_RC_FILES { " *" } else { "" });
    let option =
        Arg::new(command.name()).long(command.name()).visible_aliases(command.names().skip(1)).help(about);
    let names = Vec::from_iter(command.parameters().map(|name| name.trim_matches(['[', ']'])));
    let required = command.parameters().filter(|name| !name.starts_with('[')).count();
    match names.len() {
        0 => option.action(ArgAction::Count),
        count => option.action(ArgAction::Append).value_names(names).num_args(required..=count),
    }
}
