//! Names as they are drawn: how wide, where they break, and how they stay text in XML.

use unicode_width::UnicodeWidthChar;

use crate::messages::printable;

/// These fonts share their widths.
pub const FONT: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

const LINE_CHARACTERS: usize = 28;
const MAX_LINES: usize = 4;

/// A little more than the width of some text in [`FONT`], at size 1.
pub fn width(text: &str) -> f64 {
    let of = |c: char| match c {
        'i' | 'j' | 'l' | '\'' | '|' => 0.25,
        'f' | 't' | 'I' | ' ' | '.' | ',' | ':' | ';' | '/' | '\\' | '[' | ']' | '!' => 0.3,
        'r' | '(' | ')' | '{' | '}' | '-' | '*' | '"' => 0.37,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 0.92,
        'A'..='Z' | '&' => 0.73,
        _ => 0.58 * c.width().unwrap_or(1) as f64,
    };
    text.chars().map(of).sum()
}

/// A name in a few short lines, broken after punctuation where there is any.
pub fn wrapped(name: &str) -> Vec<String> {
    let name: Vec<char> = printable(name).chars().take(LINE_CHARACTERS * MAX_LINES + 1).collect();
    let (mut rest, mut lines) = (&name[..], Vec::new());
    while rest.len() > LINE_CHARACTERS && lines.len() + 1 < MAX_LINES {
        let is_between_names = |&end: &usize| match rest[end - 1] {
            ':' => rest[end] != ':',
            ' ' | '.' | '/' => true,
            _ => matches!(rest[end], '(' | '<'),
        };
        let is_between_words =
            |&end: &usize| rest[end - 1] == '_' || rest[end - 1].is_lowercase() && rest[end].is_uppercase();
        let ends = || (LINE_CHARACTERS / 3..=LINE_CHARACTERS).rev();
        let end = ends().find(is_between_names).or_else(|| ends().find(is_between_words));
        let (line, after) = rest.split_at(end.unwrap_or(LINE_CHARACTERS));
        lines.push(line.iter().collect());
        rest = after;
    }
    let ellipsis = (rest.len() > LINE_CHARACTERS).then_some(&'…');
    lines.push(rest.iter().take(LINE_CHARACTERS).chain(ellipsis).collect());
    lines
}

/// Text for an element or a quoted attribute. XML forbids two characters even as references.
pub fn xml(text: &str) -> String {
    html_escape::encode_quoted_attribute(&printable(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
