//! The tables in which a JVM describes its own structures, and its flags.

use rustc_hash::FxHashMap;

use crate::remote::{Field, Paged, Remote};

/// Earlier releases lay out the interpreter's frames differently.
const OLDEST_RELEASE: u64 = 11;
/// From this release on, compressed numbers have no byte of 0.
const ZERO_FREE_RELEASE: u64 = 20;
const MOST_ENTRIES: u64 = 20_000;
/// The bits of a flag that say who set it; none, if it has its default.
const FLAG_ORIGIN: u64 = 15;

/// Why a JVM cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It exports no tables.
    #[error("it is not a HotSpot JVM")]
    Foreign,
    /// It has ended, or we may not look.
    #[error("its memory cannot be read")]
    Unreadable,
    /// It is older than the walker knows.
    #[error("it is older than Java {OLDEST_RELEASE}")]
    Old,
    /// Its tables lack this entry.
    #[error("this release is laid out in an unknown way, without {0}")]
    Missing(String),
}

/// How far a JVM has started.
pub enum Startup {
    /// Its library has not been initialised.
    Loading,
    /// It is ready once it has two threads. Their count is the `int` at this address.
    Starting(u64),
    /// It runs Java code.
    Ready(Layout),
}

/// Where a JVM keeps what.
#[derive(Default)]
pub struct Layout {
    /// Such as 17.
    pub(crate) release: u64,
    /// By `Type::field`.
    fields: FxHashMap<String, Field>,
    sizes: FxHashMap<String, u64>,
    /// The address of each flag, and whether it has its default.
    flags: FxHashMap<String, (u64, bool)>,
}

/// Finds the address of a variable that the JVM's library exports.
type Exports<'a> = &'a dyn Fn(&str) -> Option<u64>;

/// The first word of each of some columns, for every entry of the table `gHotSpotVM{kind}s`.
fn table<const N: usize>(
    memory: &dyn Remote,
    exports: Exports<'_>,
    kind: &str,
    columns: [&str; N],
) -> Result<Vec<[u64; N]>, Error> {
    let variable = |name: String| memory.word(exports(&name).ok_or(Error::Foreign)?).ok_or(Error::Unreadable);
    let start = variable(format!("gHotSpotVM{kind}s"))?;
    let stride = variable(format!("gHotSpotVM{kind}EntryArrayStride"))?;
    let mut offsets = [0; N];
    for (offset, column) in offsets.iter_mut().zip(columns) {
        *offset = variable(format!("gHotSpotVM{kind}Entry{column}Offset"))?;
    }
    let entries = (0..MOST_ENTRIES).map_while(|index| {
        let entry = memory.bytes(start.wrapping_add(stride.wrapping_mul(index)), stride)?;
        Some(offsets.map(|offset| Field::at(offset, 8).of(&entry))).filter(|words| words[0] != 0)
    });
    Ok(entries.collect())
}

impl Layout {
    /// Reads the tables. `exports` gives the address of a variable in `libjvm.so` by its name.
    pub fn read(memory: &dyn Remote, exports: Exports<'_>) -> Result<Startup, Error> {
        let paged: &dyn Remote = &Paged::<4096>::new(memory);
        let mut layout = Self::default();
        for [name, size] in table(paged, exports, "Type", ["TypeName", "Size"])? {
            layout.sizes.extend(paged.c_string(name).zip(Some(size)));
        }
        let columns = ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"];
        for [owner, name, kind, is_static, offset, address] in table(paged, exports, "Struct", columns)? {
            let [owner, name, kind] =
                [owner, name, kind].map(|text| paged.c_string(text).unwrap_or_default());
            let kind = kind.trim_start_matches("const ").trim_start_matches("volatile ");
            let width = layout.sizes.get(kind).map_or(8, |&size| size.min(8) as usize);
            let offset = if is_static as u32 == 0 { offset } else { address };
            layout.fields.insert(format!("{owner}::{name}"), Field { offset, width });
        }
        let Some(threads) = layout.optional("Threads::_number_of_threads").filter(|count| count.offset != 0)
        else {
            return Ok(Startup::Loading);
        };
        if !Self::is_ready(paged, threads.offset) {
            return Ok(Startup::Starting(threads.offset));
        }
        layout.release = layout.value(paged, "Abstract_VM_Version::_vm_major_version")?;
        // Java 8 calls itself 25, and has no `JVMFlag`.
        if layout.release < OLDEST_RELEASE || !layout.sizes.contains_key("JVMFlag") {
            return Err(Error::Old);
        }
        layout.read_flags(paged)?;
        Ok(Startup::Ready(layout))
    }

    /// Whether a JVM that was [`Starting`](Startup::Starting) is worth reading again.
    pub fn is_ready(memory: &dyn Remote, thread_count: u64) -> bool {
        memory.field(thread_count, Field::at(0, 4)) >= Some(2)
    }

    fn read_flags(&mut self, memory: &dyn Remote) -> Result<(), Error> {
        let [name, address, origin] = self.fields("JVMFlag", ["_name", "_addr", "_flags"])?;
        let size = self.size("JVMFlag")?.max(1);
        let length = self.value(memory, "JVMFlag::numFlags")?.saturating_mul(size);
        let flags = memory.bytes(self.value(memory, "JVMFlag::flags")?, length).ok_or(Error::Unreadable)?;
        for flag in flags.chunks(size as usize) {
            let value = (address.of(flag), origin.of(flag) & FLAG_ORIGIN == 0);
            self.flags.extend(memory.c_string(name.of(flag)).zip(Some(value)));
        }
        Ok(())
    }

    /// The address of the flag that makes the compilers describe every instruction, and not only
    /// those at safepoints; unless it is on already, or the user has set it.
    pub fn precision_flag(&self, memory: &dyn Remote) -> Option<u64> {
        const NAME: &str = "DebugNonSafepoints";
        let &(address, is_default) = self.flags.get(NAME)?;
        (is_default && self.flag(memory, NAME) == Some(false)).then_some(address)
    }

    /// The address and length of the JVM's performance counters, unless it keeps none.
    pub fn counters(&self, memory: &dyn Remote) -> Option<(u64, usize)> {
        let [start, end] =
            ["PerfMemory::_start", "PerfMemory::_end"].map(|name| self.value(memory, name).ok());
        Some((start?, end?.checked_sub(start?).filter(|length| (1..=2 << 20).contains(length))? as usize))
    }

    pub(crate) fn flag(&self, memory: &dyn Remote, name: &str) -> Option<bool> {
        Some(memory.field(self.flags.get(name)?.0, Field::at(0, 1))? != 0)
    }

    /// What compressed numbers add to each byte.
    pub(crate) fn byte_excess(&self) -> u8 {
        (self.release >= ZERO_FREE_RELEASE).into()
    }

    /// A field, by any of the names that releases have given it, joined by `|`.
    pub(crate) fn optional(&self, names: &str) -> Option<Field> {
        names.split('|').find_map(|name| self.fields.get(name)).copied()
    }

    pub(crate) fn field(&self, names: &str) -> Result<Field, Error> {
        self.optional(names).ok_or_else(|| Error::Missing(names.to_owned()))
    }

    pub(crate) fn fields<const N: usize>(&self, owner: &str, names: [&str; N]) -> Result<[Field; N], Error> {
        let mut fields = [Field::default(); N];
        for (field, name) in fields.iter_mut().zip(names) {
            *field = self.field(&format!("{owner}::{name}"))?;
        }
        Ok(fields)
    }

    pub(crate) fn size(&self, name: &str) -> Result<u64, Error> {
        self.sizes.get(name).copied().ok_or_else(|| Error::Missing(name.to_owned()))
    }

    /// The present value of a static.
    pub(crate) fn value(&self, memory: &dyn Remote, names: &str) -> Result<u64, Error> {
        memory.field(0, self.field(names)?).ok_or(Error::Unreadable)
    }
}
