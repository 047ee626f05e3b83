//! Demangling C++, spelled as `c++filt` does where the two would otherwise differ most often.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::{BoundedName, without_arguments};

/// Real templates pass the demangler's own limits.
const MAX_NESTING: u32 = 192;
/// Bounds the search for the end of a constructor's name.
const MAX_CONSTRUCTOR_ATTEMPTS: usize = 64;

const LITERAL_SUFFIXES: [(&str, &str); 5] = [
    ("(unsigned long)", "ul"),
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long long)", "ull"),
    ("(long long)", "ll"),
];

pub(super) fn demangle(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let name = print(symbol).or_else(|| without_signature(symbol))?;
    let mended = with_return_type_added(symbol, &name).and_then(|symbol| print(&symbol));
    Some(with_literal_suffixes(without_empty_packs(mended.unwrap_or(name))))
}

fn parse(symbol: &str) -> Option<Symbol<&str>> {
    Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(MAX_NESTING)).ok()
}

fn print(symbol: &str) -> Option<String> {
    let mut name = BoundedName(String::new());
    let options = DemangleOptions::new().no_return_type().recursion_limit(MAX_NESTING);
    parse(symbol)?.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// Some of gcc's `enable_if` return types are beyond the demangler. The name before them is not.
fn without_signature(symbol: &str) -> Option<String> {
    let (_, tail) = Symbol::with_tail(symbol).ok()?;
    print(symbol.get(..symbol.len() - tail.len())?)
}

/// An empty parameter pack leaves its comma behind.
fn without_empty_packs(name: String) -> String {
    let remains = [(", >", ">"), (", )", ")"), (", &&)", ")"), (">(&&)", ">()")];
    remains
        .iter()
        .fold(name, |name, (from, to)| if name.contains(from) { name.replace(from, to) } else { name })
}

/// cpp_demangle 0.6 takes the first parameter of a constructor template for a return type and drops
/// it. This gives such a symbol a `void` to drop instead.
fn with_return_type_added(symbol: &str, name: &str) -> Option<String> {
    let is_mark = |bytes: &[u8; 3]| matches!(bytes, [b'C', b'1'..=b'5', b'I']);
    let mark = symbol.as_bytes().array_windows().position(is_mark)?;
    let short = without_arguments(name);
    let mut components = short.rsplit("::");
    if components.next() != components.next() {
        return None;
    }
    let ends = symbol[mark..].match_indices('E').map(|(index, _)| mark + index + 1);
    let mut ends = ends.filter(|&end| symbol[..end].ends_with("EE")).take(MAX_CONSTRUCTOR_ATTEMPTS);
    // A prefix parses only once it holds the whole name.
    let (name, parameters) = symbol.split_at(ends.find(|&end| parse(&symbol[..end]).is_some())?);
    Some(format!("{name}v{parameters}"))
}

/// `(unsigned long)8` becomes `8ul`.
fn with_literal_suffixes(name: String) -> String {
    if !name.as_bytes().array_windows().any(|bytes| matches!(bytes, [b')', b'0'..=b'9'])) {
        return name;
    }
    LITERAL_SUFFIXES.iter().fold(name, |name, (cast, suffix)| {
        let mut parts = name.split(cast);
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |name, part| {
            match part.split_at(part.bytes().take_while(u8::is_ascii_digit).count()) {
                ("", rest) => name + cast + rest,
                (number, rest) => name + number + suffix + rest,
            }
        })
    })
}
