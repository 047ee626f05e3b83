//! The symbols of a binary and its debug file, by address.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use object::elf;
use object::read::elf::{SectionHeader, Sym};
use rustc_hash::FxHashMap;

use crate::elf::{Elf, LE, Section, c_string, is_code, span};
use crate::names::is_mangled;

/// How far back to look for a symbol that encloses other symbols.
const MAX_NESTED_SYMBOLS: usize = 256;

/// Which symbols a table holds.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    Functions,
    Variables,
}

pub(super) struct Table {
    files: Vec<Arc<Elf>>,
    /// Sorted by start.
    symbols: Vec<Symbol>,
    /// The starts of the symbols that have an internal name.
    internal: OnceLock<FxHashMap<Vec<u8>, u64>>,
}

pub(super) struct Symbol {
    start: u64,
    /// Where the name is in its file.
    name: usize,
    size: u32,
    /// The furthest that it or any symbol before it extends.
    reach: u64,
    file: u8,
    is_local: bool,
    is_weak: bool,
    /// Kept only for programs that were linked against an older version of the library.
    is_superseded: bool,
}

impl Contents {
    fn includes(self, kind: elf::SymbolType, section: &Section) -> bool {
        match self {
            // Hand-written assembly often leaves its functions without a type.
            Self::Functions => {
                matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE) && is_code(section)
            }
            Self::Variables => kind == elf::STT_OBJECT && section.sh_flags(LE).contains(elf::SHF_ALLOC),
        }
    }
}

impl Symbol {
    fn extent(&self) -> Range<u64> {
        span(self.start, self.size.into())
    }
}

impl Table {
    pub fn new(files: Vec<Arc<Elf>>, contents: Contents) -> Self {
        let mut symbols = Vec::new();
        for (index, file) in (0..).zip(&files) {
            for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
                read_symbols(file, index, kind, contents, &mut symbols);
            }
        }
        symbols.sort_unstable_by_key(|symbol| symbol.start);
        let mut reach = 0;
        for symbol in &mut symbols {
            reach = symbol.extent().end.max(reach);
            symbol.reach = reach;
        }
        Self { files, symbols, internal: OnceLock::new() }
    }

    pub fn starts(&self) -> impl Iterator<Item = u64> {
        self.symbols.iter().map(|symbol| symbol.start)
    }

    /// The sets of aliases that start at or before `address`, nearest first, and the symbol after them.
    fn around(&self, address: u64) -> (impl Iterator<Item = &[Symbol]>, Option<&Symbol>) {
        let (before, after) = self.symbols.split_at(self.symbols.partition_point(|s| s.start <= address));
        (before.chunk_by(|a, b| a.start == b.start).rev(), after.first())
    }

    /// The innermost symbol that holds `address`, with its aliases.
    pub fn sized_at(&self, address: u64) -> Option<(Range<u64>, &[Symbol])> {
        let reaching = self.around(address).0.take_while(|set| reach(set) > address).take(MAX_NESTED_SYMBOLS);
        reaching
            .filter_map(|set| Some((set.iter().max_by_key(|symbol| symbol.size)?.extent(), set)))
            .find(|(extent, _)| extent.contains(&address))
    }

    /// The space between symbols that holds `address`, and any symbols without a size at its start.
    pub fn gap_at(&self, address: u64) -> (Range<u64>, &[Symbol]) {
        let (mut before, next) = self.around(address);
        let last = before.next().unwrap_or_default();
        let gap = reach(last).min(address)..next.map_or(u64::MAX, |symbol| symbol.start);
        let is_label = last.first().is_some_and(|symbol| symbol.start == gap.start);
        (gap, if is_label { last } else { &[] })
    }

    /// The names of a set of aliases, without versions. The one that a programmer would write is first.
    pub fn names(&self, aliases: &[Symbol]) -> Vec<Cow<'_, str>> {
        let mut ranked: Vec<_> = aliases
            .iter()
            .map(|symbol| {
                let full = self.raw_name(symbol);
                let (name, version) = full.split_at(memchr::memchr(b'@', full).unwrap_or(full.len()));
                let superseded = symbol.is_superseded || !(version.is_empty() || version.starts_with(b"@@"));
                let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
                (
                    (symbol.size == 0, symbol.is_local, underscores, superseded, symbol.is_weak, name.len()),
                    name,
                )
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, name)| String::from_utf8_lossy(name)).collect()
    }

    /// The best name of the symbol that holds `address`, and where that starts.
    pub fn name_at(&self, address: u64) -> Option<(String, u64)> {
        let (extent, aliases) = self.sized_at(address)?;
        Some((self.names(aliases).into_iter().next()?.into_owned(), extent.start))
    }

    /// Where the function is that has this name, if it is one like `__libc_free` that may have a better alias.
    pub fn start_of_internal(&self, name: &str) -> Option<u64> {
        let is_internal = |name: &[u8]| name.starts_with(b"_") && !is_mangled(name);
        let index = || {
            let named = self.symbols.iter().map(|symbol| (self.raw_name(symbol), symbol.start));
            named.filter(|(name, _)| is_internal(name)).map(|(name, start)| (name.to_vec(), start)).collect()
        };
        is_internal(name.as_bytes())
            .then(|| self.internal.get_or_init(index).get(name.as_bytes()).copied())?
    }

    fn raw_name(&self, symbol: &Symbol) -> &[u8] {
        self.files[usize::from(symbol.file)].bytes().get(symbol.name..).and_then(c_string).unwrap_or_default()
    }
}

fn reach(aliases: &[Symbol]) -> u64 {
    aliases.last().map_or(0, |symbol| symbol.reach)
}

fn read_symbols(
    file: &Elf,
    index: u8,
    kind: elf::SectionType,
    contents: Contents,
    symbols: &mut Vec<Symbol>,
) -> Option<()> {
    let sections = file.sections();
    let table = sections.symbols(LE, file.bytes(), kind).ok()?;
    let (strings, strings_size) = sections.section(table.string_section()).ok()?.file_range(LE)?;
    let versions = sections.gnu_versym(LE, file.bytes()).ok().flatten().filter(|_| kind == elf::SHT_DYNSYM);
    let versions = versions.map_or(&[][..], |(versions, _)| versions);
    symbols.reserve(table.len());
    for (position, symbol) in table.enumerate() {
        let name = u64::from(symbol.st_name(LE));
        if (1..strings_size).contains(&name)
            && let Ok(Some(section)) = table.symbol_section(LE, symbol, position)
            && sections.section(section).is_ok_and(|section| contents.includes(symbol.st_type(), section))
        {
            symbols.push(Symbol {
                start: symbol.st_value(LE),
                name: strings.saturating_add(name) as usize,
                size: symbol.st_size(LE).try_into().unwrap_or(0),
                reach: 0,
                file: index,
                is_local: symbol.is_local(),
                is_weak: symbol.is_weak(),
                is_superseded: versions.get(position.0).is_some_and(|version| version.0.get(LE).is_hidden()),
            });
        }
    }
    Some(())
}
