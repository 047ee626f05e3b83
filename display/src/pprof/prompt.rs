//! `--interactive`: pprof's prompt.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Context, Result, bail};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::listing::{self, Routines};
use super::options::{Drawing, Granularity};
use super::report::{Report, percent};
use super::{drawing, text, viewers};
use crate::messages::{self, printable, say, suggestion};
use crate::output;
use crate::pruning::Pruning;

const TOP_ROWS: usize = 10;
const COMMANDS: [&str; 12] =
    ["top", "text", "list", "weblist", "disasm", "gv", "web", "evince", "callgrind", "help", "quit", "exit"];
const HELP: &str = "\
top[N] [--cum] [FOCUS...]   The first N rows, or 10; `text` is the same
list REGEX                  The source of the functions that match
weblist REGEX               The same in a browser, where a click on a line shows its instructions
disasm REGEX                The instructions of the functions that match
web [FOCUS...]              The call graph in a browser; `gv` and `evince` use those viewers
callgrind [FILE]            Write callgrind's format to FILE, or show it in kcachegrind
help                        This list
quit                        Leave, as does the end of the input

Any command takes -REGEX, to ignore the stacks that match, and --functions, --lines, --addresses or
--files. Several patterns are alternatives. The command line's options stay in force.";

pub fn run(report: &Report, tool: &str) -> Result<()> {
    let prompt = format!("({tool}) ");
    let config = Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true).build();
    let mut editor = stdin().is_terminal().then(|| DefaultEditor::with_config(config)).transpose()?;
    say(&format!("Welcome to {tool}!  For help, type 'help'."));
    loop {
        let line = match &mut editor {
            Some(editor) => editor.readline(&prompt),
            None => {
                let _ = write!(stderr(), "{prompt}");
                crate::text_file::input_line().transpose()?.ok_or(ReadlineError::Eof)
            }
        };
        let line = match line {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => {
                say("");
                return Ok(());
            }
            line => line?,
        };
        let words: Vec<_> = line.trim_start_matches('\u{feff}').split_whitespace().collect();
        match words.split_first() {
            None => {}
            Some((&("quit" | "exit" | "q"), _)) => return Ok(()),
            Some((command, arguments)) => match obey(report, command, arguments) {
                Err(error) if crate::is_closed_pipe(&error) => return Err(error),
                Err(error) => messages::error(&error),
                Ok(()) => {}
            },
        }
    }
}

/// What follows a command's name.
#[derive(Default)]
struct Arguments<'a> {
    patterns: Vec<&'a str>,
    ignored: Vec<&'a str>,
    by_cumulative: bool,
    granularity: Option<Granularity>,
}

impl<'a> Arguments<'a> {
    fn new(words: &[&'a str]) -> Self {
        let mut arguments = Self::default();
        for word in words {
            match word.strip_prefix('-').map(|rest| (rest, rest.strip_prefix('-').unwrap_or(rest))) {
                None => arguments.patterns.push(word),
                Some((_, "cum")) => arguments.by_cumulative = true,
                Some((_, "lines")) => arguments.granularity = Some(Granularity::Lines),
                Some(("-functions", _)) => arguments.granularity = Some(Granularity::Functions),
                Some(("-addresses", _)) => arguments.granularity = Some(Granularity::Addresses),
                Some(("-files", _)) => arguments.granularity = Some(Granularity::Files),
                Some((pattern, _)) => arguments.ignored.push(pattern),
            }
        }
        arguments
    }
}

fn alternatives(patterns: &[&str]) -> Option<String> {
    (!patterns.is_empty()).then(|| patterns.join("|"))
}

fn obey(report: &Report, command: &str, words: &[&str]) -> Result<()> {
    let name = command.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut rows = command[name.len()..].parse().ok();
    let mut arguments = Arguments::new(words);
    let mut out = output::standard();
    match name {
        "help" => writeln!(out, "{HELP}")?,
        "top" | "text" => {
            if rows.is_none()
                && let Some(number) = arguments.patterns.first().and_then(|word| word.parse().ok())
            {
                rows = Some(number);
                arguments.patterns.remove(0);
            }
            let report = narrowed(report, &arguments, true, &mut out)?;
            text::rows(
                &report,
                arguments.by_cumulative || report.options.cum,
                rows.unwrap_or(TOP_ROWS),
                &mut out,
            )?;
        }
        "list" | "weblist" | "disasm" => {
            let pattern =
                alternatives(&arguments.patterns).with_context(|| format!("`{name}` needs a pattern"))?;
            let report = narrowed(report, &arguments, false, &mut out)?;
            let routines = Routines::matching(&report, &pattern)?;
            match name {
                "list" => listing::write_source(&routines, &mut out)?,
                "disasm" => listing::write_disassembly(&routines, &mut out)?,
                _ => {
                    let mut page = Vec::new();
                    listing::write_page(&routines, &mut page)?;
                    viewers::browse(&page, ".html")?;
                }
            }
        }
        "gv" => drawing::draw(&narrowed(report, &arguments, true, &mut out)?, Drawing::Gv, false, &mut out)?,
        "web" => {
            drawing::draw(&narrowed(report, &arguments, true, &mut out)?, Drawing::Web, false, &mut out)?
        }
        "evince" => {
            drawing::draw(&narrowed(report, &arguments, true, &mut out)?, Drawing::Evince, false, &mut out)?
        }
        "callgrind" => {
            let mut costs = Vec::new();
            text::callgrind(&narrowed(report, &arguments, false, &mut out)?, &mut costs)?;
            let Some(path) = arguments.patterns.first() else {
                return viewers::show("kcachegrind", &[], &costs, ".callgrind", false);
            };
            let inputs = report
                .model
                .analysis
                .dataset
                .input_files()
                .chain(report.options.inputs.iter().map(AsRef::as_ref));
            let mut file = output::open(path.as_ref(), false, inputs)?;
            file.write_all(&costs).and_then(|()| file.flush())?;
            say(&format!("Wrote callgrind file to '{path}'."));
        }
        _ => bail!("unknown command `{command}`{}; try `help`", suggestion(name, COMMANDS)),
    }
    Ok(out.flush()?)
}

/// Applies a command's own patterns, and says what each leaves.
fn narrowed<'a>(
    report: &Report<'a>,
    arguments: &Arguments,
    focuses: bool,
    out: &mut impl Write,
) -> Result<Report<'a>> {
    let mut report = report.clone();
    report.granularity = arguments.granularity.unwrap_or(report.granularity);
    writeln!(out, "{}", printable(&report.heading()))?;
    let focus =
        Pruning { focus: alternatives(&arguments.patterns).filter(|_| focuses), ..Pruning::default() };
    let ignore = Pruning { ignore: alternatives(&arguments.ignored), ..Pruning::default() };
    for (step, pattern, pruning) in
        [("focusing on", &focus.focus, &focus), ("ignoring", &ignore.ignore, &ignore)]
    {
        let Some(pattern) = pattern else { continue };
        report = report.pruned(pruning)?;
        let left = report.stacks.total();
        let (amount, total, share) =
            (report.format(left), report.format(report.total), percent(left, report.total));
        writeln!(
            out,
            "After {step} '{}': {amount} {} of {total} ({share})",
            printable(pattern),
            report.unit()
        )?;
    }
    out.flush()?;
    Ok(report)
}
