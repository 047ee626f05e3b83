//! Names as they are drawn: how wide, where they break, and how they stay text in XML.

use std::borrow::Cow;

use html_escape::encode_quoted_attribute;
use unicode_width::UnicodeWidthChar;

use crate::messages::printable;

/// These fonts share their widths.
pub const FONT: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

const LINE_CHARACTERS: usize = 28;
/// By this much a line may run over, so that no scrap is left for the next.
const OVERRUN: usize = 5;
/// What a longer name keeps of its start, and of its end, which tells more.
const KEPT_CHARACTERS: [usize; 2] = [40, 64];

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
    let mut name: Vec<char> = printable(name).chars().collect();
    let [start, end] = KEPT_CHARACTERS;
    if name.len() > start + end + 1 {
        name.splice(start..name.len() - end, ['…']);
    }
    let (mut rest, mut lines) = (&name[..], Vec::new());
    while rest.len() > LINE_CHARACTERS + OVERRUN {
        let is_between_names = |&end: &usize| match rest[end - 1] {
            ':' => rest[end] != ':',
            ' ' | '.' | '/' | '…' => true,
            '(' | '<' => false,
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
    lines.push(rest.iter().collect());
    lines
}

/// Text for an element or a quoted attribute. XML forbids two characters even as references.
pub fn xml(text: &str) -> Cow<'_, str> {
    match printable(text) {
        Cow::Borrowed(text) if text.is_ascii() => encode_quoted_attribute(text),
        text => encode_quoted_attribute(&text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").into(),
    }
}
