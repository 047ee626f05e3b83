//! Short names: a demangled name without its parameters and template arguments.

/// Operators that would be mistaken for brackets, longest first.
const OPERATORS: [&str; 13] =
    ["<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">"];
const QUALIFIERS: [&str; 5] = [" const", " volatile", " restrict", " &&", " &"];

/// `ns::Box<int>::get(long) const` becomes `ns::Box::get`. Brackets that are not attached to a name
/// stay, as in `(anonymous namespace)::f` and Rust's `<Vec as Drop>::drop`.
pub(crate) fn without_arguments(name: &str) -> String {
    let mut short = String::with_capacity(name.len());
    let mut rest = name;
    let mut follows_name = false;
    while let Some(c) = rest.chars().next() {
        if let Some(operator) = operator(rest).filter(|_| !follows_name) {
            short.push_str(operator);
            rest = &rest[operator.len()..];
            rest = rest.strip_prefix(' ').filter(|rest| rest.starts_with('<')).unwrap_or(rest);
            follows_name = true;
        } else if is_turbofish(rest) {
            rest = after_brackets(&rest[2..]);
        } else if follows_name && c == '(' {
            rest = after_brackets(rest);
            while let Some(after) = QUALIFIERS.iter().find_map(|qualifier| rest.strip_prefix(qualifier)) {
                rest = after;
            }
        } else if follows_name && c == '<' || rest.starts_with("[abi:") {
            rest = after_brackets(rest);
        } else if let length @ 1.. = rest.bytes().take_while(is_in_word).count() {
            short.push_str(&rest[..length]);
            rest = &rest[length..];
            follows_name = true;
        } else {
            short.push(c);
            rest = &rest[c.len_utf8()..];
            follows_name = c.is_alphanumeric() || "}*&]".contains(c);
        }
    }
    short
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The `operator+=` or the like at the start of `text`.
fn operator(text: &str) -> Option<&str> {
    let symbol = text.strip_prefix("operator")?;
    let length = match OPERATORS.iter().find(|operator| symbol.starts_with(**operator)) {
        Some(operator) => operator.len(),
        None => symbol.bytes().take_while(|byte| b"+-*/%^&|~!=,".contains(byte)).count(),
    };
    (length > 0).then(|| &text[.."operator".len() + length])
}

fn is_turbofish(text: &str) -> bool {
    text.starts_with("::<") && !text.starts_with("::<impl ")
}

/// What follows the bracket that closes the one with which `text` starts.
fn after_brackets(text: &str) -> &str {
    // Within round or square brackets an angle may be a comparison, so it is not counted there.
    let (mut angles, mut others) = (0usize, 0usize);
    let mut position = 0;
    while let Some(&byte) = text.as_bytes().get(position) {
        match byte {
            b'(' | b'[' => others += 1,
            b')' | b']' => others = others.saturating_sub(1),
            b'<' if others == 0 => angles += 1,
            b'>' if others == 0 && !text[..position].ends_with('-') => angles = angles.saturating_sub(1),
            b'o' => position += operator(&text[position..]).map_or(0, |operator| operator.len() - 1),
            _ => {}
        }
        position += 1;
        if angles == 0 && others == 0 {
            break;
        }
    }
    &text[position..]
}
