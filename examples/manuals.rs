//! Writes manual pages and shell completions into a `share` folder, from the commands' definitions.

use std::fs::{self, File};
use std::io::{Error, Result};
use std::path::{Path, PathBuf};

use clap::Command;
use clap::builder::Resettable::Reset;
use clap_complete::Shell;

fn main() -> Result<()> {
    let share = PathBuf::from(std::env::args_os().nth(1).ok_or(Error::other("name the folder to write to"))?);
    let tools = [erprof_collector::definition(), erprof_display::definition()];
    let erprof = Command::new("erprof")
        .about("A profiler for Linux: record a program with collect, read its profile with display")
        .after_help("Run through a link named gprofng, pprof, google-pprof or jeprof, it takes that tool's command line.")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(tools.clone().map(|tool| tool.display_name(Reset).bin_name(Reset)));
    // Under the one name, as ImageMagick has a page called `display`.
    fs::create_dir_all(share.join("man/man1"))?;
    clap_mangen::generate_to(erprof.clone(), share.join("man/man1"))?;
    tools.into_iter().chain([erprof]).try_for_each(|tool| write_completions(tool, &share))
}

fn write_completions(mut tool: Command, share: &Path) -> Result<()> {
    let name = tool.get_name().to_owned();
    for (shell, folder, file) in [
        (Shell::Bash, "bash-completion/completions", name.clone()),
        (Shell::Zsh, "zsh/site-functions", format!("_{name}")),
        (Shell::Fish, "fish/vendor_completions.d", format!("{name}.fish")),
    ] {
        fs::create_dir_all(share.join(folder))?;
        clap_complete::generate(shell, &mut tool, &name, &mut File::create(share.join(folder).join(file))?);
    }
    Ok(())
}
