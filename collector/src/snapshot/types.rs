//! The dynamic types of C++ objects, as the Itanium ABI lays out their tables.
//!
//! ```text
//! object ─► vtable[0]     vtable[-2]: 0 in a whole object
//!                         vtable[-1] ─► type_info: its own vtable, then its mangled name
//! ```

use erprof_symbols::Names;
use erprof_unwind::Memory;
use rustc_hash::FxHashMap;

use super::modules::Modules;

const LONGEST_NAME_WORDS: u64 = 2048;
/// How the names of the classes of `type_info` objects begin.
const ABI_NAMESPACE: &str = "N10__cxxabiv1";

/// What may be a vtable.
pub enum Vtable {
    /// Its type information gives this mangled name.
    Of(String),
    /// It has none, as under `-fno-rtti`, so only a symbol can tell.
    Nameless,
}

impl Vtable {
    /// The type of the objects that begin with `pointer`.
    pub fn type_name(&self, pointer: u64, modules: &Modules) -> Option<String> {
        let table = match self {
            // A type that is local to a file is marked.
            Self::Of(name) => Names::of_symbol(&format!("_ZTV{}", name.trim_start_matches('*'))).long,
            Self::Nameless => modules.around(pointer)?.variable(pointer.checked_sub(8)?)?,
        };
        let name = table.strip_prefix("vtable for ")?;
        Some(shared_object(name).unwrap_or(name).to_owned())
    }
}

/// The type of the object that `make_shared` has put in one block with its counts.
fn shared_object(name: &str) -> Option<&str> {
    let (template, arguments) = name.split_once('<')?;
    ["::_Sp_counted_ptr_inplace", "::__shared_ptr_emplace"].iter().find(|own| template.ends_with(*own))?;
    let mut depth = 0;
    let ends_the_first = |c: char| {
        depth += i32::from("<(".contains(c)) - i32::from(">)".contains(c));
        c == ',' && depth == 0
    };
    arguments.split(ends_the_first).next()
}

/// Reads tables in order of address, and what they point to apart, so that both stay cached.
pub struct Reader<M> {
    tables: M,
    others: M,
    /// Whether each pointer is one that `type_info` objects begin with.
    is_abi_table: FxHashMap<u64, bool>,
}

impl<M: Memory> Reader<M> {
    pub fn new(memory: impl Fn() -> M) -> Self {
        Self { tables: memory(), others: memory(), is_abi_table: FxHashMap::default() }
    }

    pub fn vtable(&mut self, pointer: u64) -> Option<Vtable> {
        (self.tables.read(pointer.checked_sub(16)?)? == 0).then_some(())?;
        let info = self.tables.read(pointer - 8)?;
        if info == 0 {
            return Some(Vtable::Nameless);
        }
        let (memory, table) = (&mut self.others, self.tables.read(info)?);
        let is_abi_table = self.is_abi_table.entry(table).or_insert_with(|| {
            let info = table.checked_sub(8).and_then(|place| memory.read(place));
            info.and_then(|info| name(memory, info)).is_some_and(|name| name.starts_with(ABI_NAMESPACE))
        });
        is_abi_table.then(|| name(memory, info).map(Vtable::Of))?
    }
}

fn name(memory: &mut impl Memory, info: u64) -> Option<String> {
    let start = memory.read(info.checked_add(8)?)?;
    let words = (0..LONGEST_NAME_WORDS).map_while(|index| memory.read((start & !7).checked_add(8 * index)?));
    let bytes = words.flat_map(u64::to_ne_bytes).skip((start % 8) as usize).take_while(|&byte| byte != 0);
    String::from_utf8(bytes.collect()).ok()
}
