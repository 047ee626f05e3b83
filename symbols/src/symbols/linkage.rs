//! The procedure linkage table and the global offset table: how code reaches other objects.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use object::elf::Rela64;
use object::read::elf::{Rela, SectionHeader};
use object::{LittleEndian, SymbolIndex, elf};
use rustc_hash::FxHashMap;

use crate::arch::{self, Stub};
use crate::elf::{Elf, LE, addresses, span};

type Relocation = Rela64<LittleEndian>;

pub(super) struct Linkage {
    elf: Arc<Elf>,
    stub_sections: Vec<StubSection>,
    slots: OnceLock<FxHashMap<u64, Relocation>>,
}

struct StubSection {
    code: Range<u64>,
    stub_size: usize,
}

/// What a stub or a slot leads to.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Imported(&'a [u8]),
    /// A function of this object, or the resolver that picks one.
    Local(u64),
}

impl Linkage {
    pub fn new(elf: Arc<Elf>) -> Self {
        let sections =
            [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().filter_map(|name| elf.section(name));
        let stub_sections = sections
            .map(|section| StubSection {
                code: addresses(section),
                stub_size: arch::stub_size(elf.data(section)),
            })
            .collect();
        Self { elf, stub_sections, slots: OnceLock::new() }
    }

    pub fn starts(&self) -> impl Iterator<Item = u64> {
        self.stub_sections.iter().flat_map(|section| section.code.clone().step_by(section.stub_size))
    }

    pub fn stub_code(&self, address: u64) -> Option<Range<u64>> {
        let section = self.stub_sections.iter().find(|section| section.code.contains(&address))?;
        let size = section.stub_size as u64;
        Some(span(address - (address - section.code.start) % size, size))
    }

    pub fn stub_at(&self, address: u64) -> Option<(Range<u64>, Target<'_>)> {
        let code = self.stub_code(address)?;
        let target = match arch::read_stub(self.elf.loaded_from(code.start)?, code.start)? {
            Stub::Slot(slot) => self.slot_target(slot),
            Stub::Relocation(index) => self.target(self.relocations(".rela.plt").get(index)?),
        };
        Some((code, target?))
    }

    pub fn slot_target(&self, slot: u64) -> Option<Target<'_>> {
        // Nearly every stub is found in the short table, which spares reading the long one.
        let lazy = self.relocations(".rela.plt");
        match lazy.binary_search_by_key(&slot, |relocation| relocation.r_offset(LE)) {
            Ok(index) => self.target(&lazy[index]),
            Err(_) => self.target(self.slots.get_or_init(|| self.read_slots()).get(&slot)?),
        }
    }

    fn read_slots(&self) -> FxHashMap<u64, Relocation> {
        let tables =
            [".got", ".got.plt"].map(|name| self.elf.section(name).map(addresses).unwrap_or_default());
        let relocations = [".rela.dyn", ".rela.plt"].into_iter().flat_map(|name| self.relocations(name));
        let by_slot = relocations.map(|relocation| (relocation.r_offset(LE), *relocation));
        by_slot.filter(|(slot, _)| tables.iter().any(|table| table.contains(slot))).collect()
    }

    fn relocations(&self, name: &str) -> &[Relocation] {
        let section = self.elf.section(name);
        section.and_then(|section| section.data_as_array(LE, self.elf.bytes()).ok()).unwrap_or_default()
    }

    fn target(&self, relocation: &Relocation) -> Option<Target<'_>> {
        let index = relocation.r_sym(LE, false) as usize;
        if index == 0 {
            return Some(Target::Local(relocation.r_addend(LE) as u64));
        }
        let symbols = self.elf.sections().symbols(LE, self.elf.bytes(), elf::SHT_DYNSYM).ok()?;
        symbols.symbol_name(LE, symbols.symbol(SymbolIndex(index)).ok()?).ok().map(Target::Imported)
    }
}
