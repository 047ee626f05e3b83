//! Reads the text files that people write: scripts, rc files, groups and sources.

use std::fs::File;
use std::io::{self, BufRead, Read, stdin};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub const MAX_BYTES: u64 = 64 << 20;

/// The text of a file, without any byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {path:?}"))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{path:?} is larger than the limit of {} MiB", MAX_BYTES >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The next line of the standard input.
pub fn input_line() -> Option<io::Result<String>> {
    let mut line = String::new();
    match stdin().lock().take(MAX_BYTES + 1).read_line(&mut line) {
        Ok(0) => None,
        Ok(length) if length as u64 > MAX_BYTES => {
            Some(Err(io::Error::other(format!("a line is longer than the limit of {} MiB", MAX_BYTES >> 20))))
        }
        outcome => Some(outcome.map(|_| line.trim_end_matches(['\r', '\n']).to_owned())),
    }
}

/// The lines of a script or a group, whether they end in LF, CRLF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}
