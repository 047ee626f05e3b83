//! What is said on stderr, and how foreign text is made safe for a terminal.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{Write, stderr};
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, bail};
use clap::error::ErrorKind;

/// Names longer than this are never offered as corrections, which take quadratic time to rank.
const MAX_SUGGESTED_BYTES: usize = 200;

/// Whether text is all visible ASCII and blanks. Without an early exit, the loop is vectorised.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte))
}

/// Whether a character could move a terminal's cursor, or reorder a line.
pub fn disturbs(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with every character that [`disturbs`] written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if is_plain(text) || !text.contains(disturbs) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if disturbs(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// The name that begins each message, where the program was called by another than its own.
pub static SPEAKER: OnceLock<String> = OnceLock::new();

fn speaker() -> &'static str {
    SPEAKER.get().map_or("display", String::as_str)
}

/// Prints one line.
pub fn say(line: &str) {
    let _ = writeln!(stderr(), "{}", printable(line));
}

thread_local!(static GATHERED: RefCell<Option<BTreeSet<String>>> = const { RefCell::new(None) });
static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Does some work, and gives the warnings that it raised on this thread instead of printing them.
pub fn gathering<T>(work: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
    GATHERED.set(Some(BTreeSet::new()));
    (work(), GATHERED.take().unwrap_or_default())
}

/// Every warning that was printed so far.
pub fn warnings() -> Vec<String> {
    SAID.lock().map(|said| said.iter().cloned().collect()).unwrap_or_default()
}

/// Prints something that the reader of a report must know, unless it was said before.
pub fn warn(text: &str) {
    let is_gathered =
        GATHERED.with_borrow_mut(|gathered| gathered.as_mut().map(|all| all.insert(text.into())));
    if is_gathered.is_none() && SAID.lock().is_ok_and(|mut said| said.insert(text.to_owned())) {
        say(&format!("{}: warning: {text}", speaker()));
    }
}

/// Prints an error with its causes.
pub fn error(error: &anyhow::Error) {
    say(&format!("{}: {error:#}", speaker()));
}

/// Prints the help or version that was asked for, or turns a usage error into one line.
pub fn usage(error: &clap::Error) -> Result<ExitCode> {
    let text = error.render().to_string();
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        write!(std::io::stdout(), "{text}")?;
        return Ok(ExitCode::SUCCESS);
    }
    let reason = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = reason.flat_map(str::split_whitespace).skip(1).collect();
    bail!("{}; see --help", words.join(" "))
}

/// The end of an error message that offers the valid word nearest to a wrong one.
pub fn suggestion<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let short = |word: &&str| word.len().max(wrong.len()) <= MAX_SUGGESTED_BYTES;
    let distance = |word: &str| strsim::osa_distance(&wrong, &word.to_lowercase());
    let nearest = valid.into_iter().filter(short).min_by_key(|word| distance(word));
    nearest.map(|word| format!("; the nearest is `{word}`")).unwrap_or_default()
}
