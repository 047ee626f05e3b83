//! Our own output. It goes to stderr, because stdout belongs to the target.

use std::io::Write;

/// Prints one line. Names come from files and targets, so control characters are escaped.
pub fn say(text: impl std::fmt::Display) {
    let mut line = String::from("collect: ");
    for character in text.to_string().chars() {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line.push('\n');
    // One write, so that the target's own output cannot split it. A closed stderr is no failure.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// A word as a shell would need it typed.
pub fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "/.-_+=:,@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
