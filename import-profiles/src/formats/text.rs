//! What the text formats share.

use std::borrow::Cow;
use std::fmt::Display;

use anyhow::{Error, anyhow};

use super::folded;

const EXCERPT_CHARACTERS: usize = 80;

/// The text of some bytes, without any byte-order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The length of the first line with its end, which is LF, CRLF or CR.
fn line_length(bytes: &[u8]) -> usize {
    let end = memchr::memchr2(b'\n', b'\r', bytes);
    end.map_or(bytes.len(), |end| end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")))
}

/// Takes the first line off bytes that may go on as binary, and trims it.
pub fn take_line<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = bytes.split_at(line_length(bytes));
    *bytes = rest;
    line.trim_ascii()
}

/// The warnings among the `%` lines that a server may put before any profile, and what follows them.
pub fn remarks(mut bytes: &[u8]) -> (Vec<String>, &[u8]) {
    let mut warnings = Vec::new();
    loop {
        let mut rest = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
        let Some(line) = rest
            .starts_with(b"%")
            .then(|| decode(take_line(&mut rest)))
            .filter(|line| !folded::is_stack(line))
        else {
            return (warnings, bytes);
        };
        warnings.extend(line.strip_prefix("%warn").map(|warning| warning.trim().to_owned()));
        bytes = rest;
    }
}

/// The start of some foreign text, to quote in a message.
pub fn excerpt(text: &str) -> String {
    format!(
        "{:?}",
        text.trim().lines().next().unwrap_or_default().chars().take(EXCERPT_CHARACTERS).collect::<String>()
    )
}

/// The trimmed lines of a text, less blank ones and `#` comments.
#[derive(Clone)]
pub struct Lines<'a> {
    rest: &'a str,
    number: usize,
    current: &'a str,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, number: 0, current: "" }
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    pub fn next_or_comment(&mut self) -> Option<&'a str> {
        while !self.rest.is_empty() {
            (self.current, self.rest) = self.rest.split_at(line_length(self.rest.as_bytes()));
            self.number += 1;
            if !self.current.trim().is_empty() {
                return Some(self.current.trim());
            }
        }
        None
    }

    /// The next line, if it is `wanted`.
    pub fn next_if(&mut self, wanted: impl FnOnce(&str) -> bool) -> Option<&'a str> {
        let mut ahead = self.clone();
        let line = ahead.next().filter(|line| wanted(line))?;
        *self = ahead;
        Some(line)
    }

    /// Says that the last line was not what it should be.
    pub fn error(&self, expected: impl Display) -> Error {
        if !self.current.ends_with(['\n', '\r']) {
            return anyhow!("it is truncated in line {}", self.number);
        }
        anyhow!("line {} is not {expected}: {}", self.number, excerpt(self.current))
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        std::iter::from_fn(|| self.next_or_comment()).find(|line| !line.starts_with('#'))
    }
}

/// A hexadecimal number, with or without `0x`.
pub fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").or_else(|| word.strip_prefix("0X")).unwrap_or(word), 16).ok()
}

/// The addresses of a stack.
pub fn addresses(text: &str) -> Option<Vec<u64>> {
    text.split_ascii_whitespace().map(hex).collect()
}

/// Exactly `N` whole numbers, between blanks, colons and brackets.
pub fn numbers<const N: usize>(text: &str) -> Option<[f64; N]> {
    let mut words = text.split([' ', '\t', ':', '[', ']']).filter(|word| !word.is_empty());
    let mut numbers = [0.; N];
    for number in &mut numbers {
        *number = words.next()?.parse::<i64>().ok()? as f64;
    }
    words.next().is_none().then_some(numbers)
}

/// `N` numbers, `@`, and a stack.
pub fn row<const N: usize>(line: &str) -> Option<([f64; N], Vec<u64>)> {
    let (values, stack) = line.split_once('@')?;
    Some((numbers(values)?, addresses(stack)?))
}

/// `key = value`.
pub fn attribute(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    key.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| (key.trim(), value.trim()))
}
