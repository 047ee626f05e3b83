//! From symbols to the names that people wrote.

mod cpp;
mod shorten;

use std::fmt::{self, Write};

use shorten::without_arguments;

/// Back-references let a short symbol expand without limit. One that passes this stays mangled.
const MAX_NAME_BYTES: usize = 1 << 16;

/// What gcc and LLVM append, after a dot, to the name of a function that they copy or split.
const CLONE_WORDS: [&str; 12] = [
    "cold",
    "constprop",
    "isra",
    "part",
    "llvm",
    "lto_priv",
    "localalias",
    "clone",
    "specialized",
    "__uniq",
    "__part",
    "argprom",
];

/// A symbol as people read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Names {
    /// With parameters and template arguments.
    pub long: String,
    /// Without them.
    pub short: String,
}

impl Names {
    /// For a name that has only one form.
    pub fn plain(name: &str) -> Self {
        Self { long: name.to_owned(), short: name.to_owned() }
    }

    /// For a name that may hold parameters or template arguments.
    pub fn shortening(long: String) -> Self {
        Self { short: without_arguments(&long), long }
    }

    /// The names behind a symbol of C, C++, Rust or Fortran.
    pub fn of_symbol(symbol: &str) -> Self {
        let symbol = without_clone_suffix(symbol);
        // glibc marks the names by which it calls itself.
        let symbol = symbol.strip_prefix("__GI_").unwrap_or(symbol);
        let demangled = rust(symbol).or_else(|| cpp::demangle(symbol));
        demangled.map(Self::shortening).or_else(|| fortran(symbol)).unwrap_or_else(|| Self::plain(symbol))
    }

    /// The names behind a Go symbol, in which dots are ordinary and brackets hold type arguments.
    pub fn of_go_symbol(symbol: &str) -> Self {
        let long = symbol.strip_suffix(".abi0").unwrap_or(symbol);
        // The runtime's tables abbreviate type arguments, so all sources of names must.
        match (long.split_once('['), long.rsplit_once(']')) {
            (Some((before, _)), Some((_, after))) if !long.starts_with("type") => {
                Self { long: format!("{before}[...]{after}"), short: format!("{before}{after}") }
            }
            _ => Self::plain(long),
        }
    }

    /// The names behind a symbol of any language, which may be demangled already.
    pub fn of_foreign(symbol: &str) -> Self {
        // Go's `main.(*T).f` has brackets that hold no parameters.
        if symbol.contains(".(") && !symbol.contains("::") {
            Self::of_go_symbol(symbol)
        } else if symbol.contains(['(', '<']) {
            Self::shortening(symbol.to_owned())
        } else if is_mangled(symbol.as_bytes()) || symbol.contains("_MOD_") {
            Self::of_symbol(symbol)
        } else {
            Self::plain(symbol)
        }
    }

    pub(crate) fn with_suffix(self, suffix: &str) -> Self {
        Self { long: self.long + suffix, short: self.short + suffix }
    }
}

/// Whether it starts as the symbols of C++ and Rust do.
pub(crate) fn is_mangled(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") || symbol.starts_with(b"_R")
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn without_clone_suffix(symbol: &str) -> &str {
    let mut original = symbol;
    while let Some((stem, last)) = original.rsplit_once('.')
        && !stem.is_empty()
        && (is_number(last) || CLONE_WORDS.contains(&last))
    {
        original = stem;
    }
    // Each OpenMP region is a function of its own, told from the others by its number.
    let is_region = || symbol.contains("._omp_fn.") || symbol.contains(".omp_outlined");
    if original.len() < symbol.len() && is_region() { symbol } else { original }
}

struct BoundedName(String);

impl Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

fn rust(symbol: &str) -> Option<String> {
    // A legacy symbol is told from C++ by its last component: `h` and 16 hexadecimal digits.
    let hash = symbol.len().checked_sub(20).and_then(|start| symbol.get(start..));
    let is_legacy = symbol.starts_with("_ZN") && hash.is_some_and(|hash| hash.starts_with("17h"));
    if !is_legacy && !symbol.starts_with("_R") {
        return None;
    }
    let mut name = BoundedName(String::with_capacity(symbol.len()));
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.0)
}

/// gfortran's `__module_MOD_procedure`. Both names are in lower case, which C's macros are not.
fn fortran(symbol: &str) -> Option<Names> {
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    let is_module = module.starts_with(|c: char| c.is_ascii_lowercase());
    is_module.then(|| Names::plain(&format!("{module}::{procedure}")))
}

/// Drops the numbers from `{lambda()#2}`, `{closure#0}`, clang's `$_3` and Go's `.func1`.
pub(crate) fn without_ordinals(name: &str) -> String {
    let mut key = String::with_capacity(name.len());
    for c in name.chars() {
        if !(c.is_ascii_digit() && ["#", "$_", ".func"].iter().any(|mark| key.ends_with(mark))) {
            key.push(c);
        }
    }
    key
}
