//! Quotations, in scripts and in filters.

/// Splits the quotation that `text` begins with from what follows it. A backslash escapes only the
/// closing quote, so that regular expressions keep theirs.
pub fn unquote(text: &str) -> Option<(String, &str)> {
    let mut characters = text.chars();
    let quote = characters.next().filter(|&c| c == '"' || c == '\'')?;
    let mut contents = String::new();
    loop {
        match characters.next()? {
            '\\' => match characters.next()? {
                escaped if escaped == quote => contents.push(quote),
                other => contents.extend(['\\', other]),
            },
            c if c == quote => return Some((contents, characters.as_str())),
            c => contents.push(c),
        }
    }
}
