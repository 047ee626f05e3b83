//! A function and its names.

use std::ops::Range;

use crate::names::{self, Names};

/// One body of a function: its own code, a clone that the compiler made, or its inlined copies.
///
/// All the bodies of a function have the same `name` and `short_name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Demangled, with the parameters of a C++ function and without a return type.
    pub name: String,
    /// Without parameters or template arguments.
    pub short_name: String,
    /// As the linker knew it, with any clone suffix.
    pub mangled: String,
    /// The other symbols at the same address, demangled.
    pub aliases: Vec<String>,
    /// Where its code is. `None` for inlined copies.
    pub code: Option<Range<u64>>,
    /// The file that defines it, if there is debug information.
    pub source: Option<String>,
}

impl Function {
    pub(crate) fn new(names: Names, mangled: String, code: Option<Range<u64>>) -> Self {
        Self { name: names.long, short_name: names.short, mangled, aliases: Vec::new(), code, source: None }
    }

    /// Whether these are copies inlined into other functions.
    pub fn is_inlined(&self) -> bool {
        self.code.is_none()
    }

    /// Whether it is what gcc split off from the start of a function, which then calls it.
    pub fn is_split_off(&self) -> bool {
        self.mangled.contains(".part.")
    }

    /// See [`pairing_key`].
    pub fn pairing_key(&self) -> String {
        pairing_key(&self.name)
    }
}

/// What identifies the function of this [`Function::name`] in another build of its program.
///
/// Names hold no hashes or clone suffixes to begin with. The key also drops the numbers of lambdas
/// and closures, which shift when one is added, so several functions of one build may share a key.
pub fn pairing_key(name: &str) -> String {
    names::without_ordinals(name)
}

/// The long and the short name behind a symbol that another tool gave, whether it demangled it or not.
pub fn names_of(symbol: &str) -> (String, String) {
    let Names { long, short } = Names::of_foreign(symbol);
    (long, short)
}
