//! Splits a filter into tokens.

use anyhow::{Result, anyhow};

/// Longer ones first.
const SYMBOLS: [&str; 25] = [
    "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "*", "/", "%", "+", "-", "<", ">", "&", "^", "|", "!",
    "~", "?", ":", "(", ")", ",",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(u64),
    /// In capitals.
    Word(String),
    Text(String),
    Symbol(&'static str),
    End,
}

/// An error at a byte of the filter.
pub fn fault(filter: &str, offset: usize, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("invalid filter, column {}: {cause}", filter[..offset].chars().count() + 1)
}

/// Every token with its offset. The last is [`Token::End`].
pub fn tokens(filter: &str) -> Result<Vec<(Token, usize)>> {
    let mut tokens = Vec::new();
    let mut rest = filter.trim_start();
    while !rest.is_empty() {
        let offset = filter.len() - rest.len();
        let (token, length) = token(rest).map_err(|cause| fault(filter, offset, cause))?;
        tokens.push((token, offset));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, filter.len()));
    Ok(tokens)
}

/// The token at the start of `text`, and its length.
fn token(text: &str) -> Result<(Token, usize), String> {
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    if text.starts_with(['"', '\'']) {
        let (contents, rest) = crate::quoting::unquote(text).ok_or("this quotation is never closed")?;
        return Ok((Token::Text(contents), text.len() - rest.len()));
    }
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    let word = text[..length].to_ascii_uppercase();
    match text.chars().next().unwrap_or_default() {
        '=' => Err("`=` is no operator; the nearest is `==`".into()),
        other if length == 0 => Err(format!("unexpected `{other}`")),
        '0'..='9' => number(&word).map(|number| (Token::Number(number), length)),
        _ => Ok((Token::Word(word), length)),
    }
}

fn number(word: &str) -> Result<u64, String> {
    let digits = word.trim_end_matches(['U', 'L']);
    let (digits, radix) = match digits.strip_prefix("0X") {
        Some(hexadecimal) => (hexadecimal, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).map_err(|_| format!("`{word}` is not a whole number of 64 bits"))
}
