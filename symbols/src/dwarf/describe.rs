//! The name and source file of a function's entry.

use gimli::AttributeValue;

use super::cpp_names;
use super::entry::Entry;
use super::session::Session;
use super::unit::{Origin, Unit};
use crate::draft::Description;
use crate::names::Names;
use crate::symbols::Symbols;

pub(super) struct Describer<'s, 'a> {
    pub session: &'s Session<'a>,
    /// The unit that holds the code.
    pub unit: &'s Unit<'a>,
    pub symbols: &'s Symbols,
}

impl<'s, 'a> Describer<'s, 'a> {
    pub fn real(&self, entry: Entry<'s, 'a>) -> Description {
        self.describe(&entry.with_origins(self.session).collect::<Vec<_>>())
    }

    /// `origin` locates the abstract function of which `entry` is a copy.
    pub fn inlined(&self, entry: Entry<'s, 'a>, origin: (Origin, usize)) -> Description {
        let entries: Vec<_> = entry.with_origins(self.session).collect();
        let mut description = self.describe(&entries);
        // gcc gives no linkage name to a C++ function that other files cannot call, and with line
        // tables only, clang and rustc give none at all.
        let is_cpp = self.is_in(&entries, "DW_LANG_C_plus_plus");
        if (is_cpp || self.is_in(&entries, "DW_LANG_Rust"))
            && entries.iter().all(|entry| entry.linkage_name().is_none())
            && let Some(name) = &description.symbol
        {
            match self.symbol_of_instance(origin, name) {
                Some(symbol) => description.symbol = Some(symbol),
                None if is_cpp => description.spelled = cpp_names::spell(self.session, &entries),
                None => description.spelled = Some(Names::shortening(name.clone())),
            }
        }
        description
    }

    fn describe(&self, entries: &[Entry]) -> Description {
        let name = || entries.iter().find_map(Entry::name);
        let symbol = entries.iter().find_map(Entry::linkage_name).or_else(name);
        let source = entries.iter().find_map(|entry| match entry.value(gimli::DW_AT_decl_file)? {
            AttributeValue::FileIndex(index) => entry.unit.file(index),
            _ => None,
        });
        // Only the language tells the underscore that Fortran appends from one that a C name ends in.
        let needs_spelling =
            self.is_in(entries, "DW_LANG_Fortran") && !symbol.as_ref().is_some_and(|s| s.contains("_MOD_"));
        let spelled = needs_spelling.then(name).flatten().map(|name| {
            let module =
                entries.last().and_then(Entry::scope).filter(|scope| scope.tag() == gimli::DW_TAG_module);
            Names::plain(
                &module.and_then(|module| module.name()).map_or(name.clone(), |m| format!("{m}::{name}")),
            )
        });
        Description { symbol, spelled, source }
    }

    /// With link-time optimisation, the declaration's unit knows the language and the code's does not.
    fn is_in(&self, entries: &[Entry], family: &str) -> bool {
        let language = entries.iter().rev().find_map(|entry| entry.unit.language?.static_string());
        language.is_some_and(|language| language.starts_with(family))
    }

    fn symbol_of_instance(&self, origin: (Origin, usize), name: &str) -> Option<String> {
        let symbol = self.symbols.symbol_at(self.unit.outline().instance_of(origin)?)?;
        // Where identical functions were folded into one, the symbol may be another's.
        let word = name.split(['<', '~']).find(|word| !word.is_empty())?;
        (word.starts_with("operator") || symbol.contains(word)).then_some(symbol)
    }
}
