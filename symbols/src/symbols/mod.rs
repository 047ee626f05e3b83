//! The real functions of a binary: its symbols, its linkage stubs, and the code between them.

mod linkage;
mod table;
mod unwind_entries;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Function;
use crate::elf::Elf;
use crate::go::GoProgram;
use crate::names::{Names, is_mangled, without_clone_suffix};
use crate::search::mini_debug_info;
use linkage::{Linkage, Target};
use table::{Contents, Symbol, Table};
use unwind_entries::UnwindEntries;

pub(crate) struct Symbols {
    elf: Arc<Elf>,
    object_name: String,
    code: Vec<Range<u64>>,
    debug_file: Option<Arc<Elf>>,
    table: OnceLock<Table>,
    variables: OnceLock<Table>,
    linkage: Linkage,
    unwind_entries: UnwindEntries,
    is_go: bool,
    pub go: Option<GoProgram>,
}

/// A real function, found but not yet named.
pub(crate) struct Body<'a> {
    pub code: Range<u64>,
    label: Label<'a>,
}

enum Label<'a> {
    Symbols(&'a [Symbol]),
    Stub(Target<'a>),
    Go(String),
    None,
}

impl Body<'_> {
    pub fn is_named(&self) -> bool {
        !matches!(self.label, Label::None)
    }
}

impl Symbols {
    pub fn new(elf: Arc<Elf>, debug_file: Option<Arc<Elf>>, object_name: String) -> Self {
        Self {
            object_name,
            code: elf.code_ranges(),
            debug_file,
            table: OnceLock::new(),
            variables: OnceLock::new(),
            linkage: Linkage::new(elf.clone()),
            unwind_entries: UnwindEntries::new(elf.clone()),
            is_go: elf.section(".go.buildinfo").is_some(),
            go: GoProgram::new(elf.clone()),
            elf,
        }
    }

    fn table(&self) -> &Table {
        self.table.get_or_init(|| self.read_table(Contents::Functions))
    }

    fn read_table(&self, contents: Contents) -> Table {
        let extra = self.debug_file.clone().or_else(|| mini_debug_info(&self.elf).map(Arc::new));
        Table::new([self.elf.clone()].into_iter().chain(extra).collect(), contents)
    }

    pub fn variable_at(&self, address: u64) -> Option<(String, u64)> {
        let (symbol, start) =
            self.variables.get_or_init(|| self.read_table(Contents::Variables)).name_at(address)?;
        Some((self.names(&symbol).long, address - start))
    }

    /// Reads the symbol tables now, for a caller that has a thread to spare.
    pub fn prepare(&self) {
        self.table();
    }

    /// Whether a compiler, and not the linker, could have written the code at `address`.
    pub fn is_compiled(&self, address: u64) -> bool {
        self.code.iter().any(|code| code.contains(&address)) && self.linkage.stub_code(address).is_none()
    }

    pub fn body_at(&self, address: u64) -> Body<'_> {
        if let Some((code, target)) = self.linkage.stub_at(address) {
            return Body { code, label: Label::Stub(target) };
        }
        if let Some((code, symbols)) = self.table().sized_at(address) {
            return Body { code, label: Label::Symbols(symbols) };
        }
        if let Some((code, name)) = self.go.as_ref().and_then(|go| go.function_at(address)) {
            return Body { code, label: Label::Go(name) };
        }
        let Some(section) = self.code.iter().find(|code| code.contains(&address)) else {
            return Body { code: address..address, label: Label::None };
        };
        let (gap, labels) = self.table().gap_at(address);
        let stub = self.linkage.stub_code(address).unwrap_or(0..u64::MAX);
        let beside_go = self.go.as_ref().map_or(0..u64::MAX, |go| go.side_of(address));
        let bounds = [&gap, &beside_go, section, &self.unwind_entries.around(address), &stub];
        let code = bounds.iter().fold(0..u64::MAX, |code, b| code.start.max(b.start)..code.end.min(b.end));
        let is_labelled = code.start == gap.start && !labels.is_empty();
        Body { code, label: if is_labelled { Label::Symbols(labels) } else { Label::None } }
    }

    /// Where each symbol, stub and unwind entry starts, in order.
    pub fn starts(&self) -> Vec<u64> {
        let unwound = self.unwind_entries.all().iter().map(|entry| entry.start);
        let mut starts: Vec<u64> =
            self.table().starts().chain(self.linkage.starts()).chain(unwound).collect();
        starts.extend(self.go.iter().flat_map(GoProgram::starts));
        // They come in sorted runs, which this sort merges.
        starts.sort();
        starts.dedup();
        starts
    }

    pub fn function_starting_at(&self, address: u64) -> Option<Function> {
        let body = self.body_at(address);
        (body.code.start == address && !body.code.is_empty()).then(|| self.function(&body))
    }

    pub fn function(&self, body: &Body) -> Function {
        let code = Some(body.code.clone());
        match body.label {
            Label::Go(ref name) => Function::new(self.names(name), name.clone(), code),
            Label::Symbols(symbols) => {
                let mut symbols = self.table().names(symbols).into_iter();
                let mangled = symbols.next().unwrap_or_default();
                let is_clone = without_clone_suffix(&mangled) != mangled;
                let names = if is_clone { self.names_of_copy(&mangled) } else { self.names(&mangled) };
                let mut function = Function::new(names, mangled.into_owned(), code);
                function.aliases = symbols.map(|alias| self.names(&alias).long).collect();
                function.aliases.retain(|alias| *alias != function.name);
                function.aliases.sort_unstable();
                function.aliases.dedup();
                function
            }
            Label::Stub(target) => match self.target_symbol(target) {
                Some(symbol) => Function::new(self.names(&symbol).with_suffix("@plt"), symbol + "@plt", code),
                None => self.unnamed(body),
            },
            Label::None => self.unnamed(body),
        }
    }

    fn unnamed(&self, body: &Body) -> Function {
        let name = format!("<static>@{:#x} (<{}>)", body.code.start, self.object_name);
        Function::new(Names::plain(&name), name, Some(body.code.clone()))
    }

    fn names(&self, symbol: &str) -> Names {
        if self.is_go && !is_mangled(symbol.as_bytes()) {
            Names::of_go_symbol(symbol)
        } else {
            Names::of_symbol(symbol)
        }
    }

    /// The names of a clone or an inlined copy of `symbol`: those that the original goes by.
    pub fn names_of_copy(&self, symbol: &str) -> Names {
        let original = self.table().start_of_internal(without_clone_suffix(symbol));
        self.names(original.and_then(|start| self.symbol_at(start)).as_deref().unwrap_or(symbol))
    }

    pub fn symbol_at(&self, address: u64) -> Option<String> {
        self.table().name_at(address).map(|(name, _)| name)
    }

    /// The name of what the loader puts in this slot of the global offset table.
    pub fn slot_name(&self, slot: u64) -> Option<String> {
        Some(self.names(&self.target_symbol(self.linkage.slot_target(slot)?)?).long)
    }

    fn target_symbol(&self, target: Target) -> Option<String> {
        match target {
            Target::Imported(name) => Some(String::from_utf8_lossy(name).into_owned()),
            Target::Local(address) => self.symbol_at(address),
        }
    }
}
