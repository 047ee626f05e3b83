//! Finds functions in the loaded modules' own symbol tables.
//!
//! `dlsym` cannot serve: the first hook may be called under any of libc's or an allocator's locks,
//! and a failed `dlsym` allocates, takes the locale's lock and changes what `dlerror` says.

use core::ffi::CStr;

use libc::Elf64_Sym;

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
/// Marks a version of a symbol that new programs are not linked with.
const OLD_VERSION: u16 = 0x8000;

/// The public start of the loader's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    pub bias: usize,
    pub name: usize,
    dynamic: *const [usize; 2],
    next: Option<&'static LinkMap>,
}

#[repr(C)]
struct Debug {
    version: i32,
    first: Option<&'static LinkMap>,
}

unsafe extern "C" {
    static _r_debug: Debug;
    static _DYNAMIC: [usize; 2];
}

/// In the order in which the loader searches them, the executable first.
fn modules() -> impl Iterator<Item = &'static LinkMap> {
    // SAFETY: the loader has filled it in before it runs any other code.
    core::iter::successors(unsafe { _r_debug.first }, |module| module.next)
}

/// The definition that this library hides, in its current version.
pub fn next_definition(name: &CStr) -> Option<usize> {
    let mut later = modules().skip_while(|module| module.dynamic != &raw const _DYNAMIC).skip(1);
    let (module, symbol) = later.find_map(|module| Some((module, module.definition(name)?)))?;
    let address = module.bias.wrapping_add(symbol.st_value as usize);
    if symbol.st_info & 0xf != STT_GNU_IFUNC {
        return Some(address);
    }
    // SAFETY: such a symbol is a function that chooses the real one.
    Some(unsafe { core::mem::transmute::<usize, extern "C" fn() -> usize>(address) }())
}

pub fn executable_defines(name: &CStr) -> bool {
    modules().next().is_some_and(|executable| executable.definition(name).is_some())
}

impl LinkMap {
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        // SAFETY: the dynamic section ends with a tag of 0.
        let entries = (0..).map(|index| unsafe { *self.dynamic.add(index) });
        let [_, address] = entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag)?;
        // The loader adds the bias to these addresses only where it can write them.
        Some(if address < self.bias { address.wrapping_add(self.bias) } else { address } as *const T)
    }

    fn definition(&self, name: &CStr) -> Option<&'static Elf64_Sym> {
        let (symbols, names) =
            (self.table::<Elf64_Sym>(DT_SYMTAB)?, self.table::<core::ffi::c_char>(DT_STRTAB)?);
        let versions = self.table::<u16>(DT_VERSYM);
        // SAFETY: the loader relies on the same tables, and follows them in the same way.
        unsafe {
            let defines = |index: usize| {
                Some(&*symbols.add(index)).filter(|symbol| {
                    symbol.st_shndx != 0
                        && CStr::from_ptr(names.add(symbol.st_name as usize)) == name
                        && versions.is_none_or(|versions| *versions.add(index) & OLD_VERSION == 0)
                })
            };
            let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
                // The second word of the older kind of table is the number of symbols.
                return (0..*self.table::<u32>(DT_HASH)?.add(1) as usize).find_map(defines);
            };
            let word = |index: usize| *table.add(index) as usize;
            let (bucket_count, first_hashed, buckets) = (word(0), word(1), 4 + 2 * word(2));
            let hash = name
                .to_bytes()
                .iter()
                .fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let start =
                Some(word(buckets + (hash as usize).checked_rem(bucket_count)?)).filter(|&start| start != 0);
            // A chain holds each symbol's hash, with the lowest bit set in the last.
            let link = |index: usize| word(buckets + bucket_count + index - first_hashed);
            let chain = core::iter::successors(start, |&index| (link(index) & 1 == 0).then_some(index + 1));
            chain.filter(|&index| link(index) | 1 == hash as usize | 1).find_map(defines)
        }
    }
}
