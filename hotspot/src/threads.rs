//! The names of Java's threads. The kernel keeps only 15 bytes of each, and none of `main`'s.

use crate::fields;
use crate::layout::Layout;
use crate::remote::{Field, Remote};

const LONGEST_NAME: u64 = 1024;
/// Up to this release, an array's items begin at a multiple of 8 bytes.
const LAST_PADDED_RELEASE: u64 = 22;
/// From this release on, ZGC is always generational.
const GENERATIONAL_RELEASE: u64 = 24;

/// How a reference gives the address of its object.
#[derive(Clone, Copy)]
enum Reference {
    Plain,
    Compressed {
        base: u64,
        shift: u32,
    },
    /// Generational ZGC's: the address lies just above the one bit that is set among these four.
    Coloured,
}

impl Reference {
    const COLOURS: u64 = 0xf000;

    fn follow(self, memory: &dyn Remote, slot: u64) -> Option<u64> {
        match self {
            Self::Plain => memory.word(slot),
            Self::Compressed { base, shift } => {
                Some(base.wrapping_add(memory.field(slot, Field::at(0, 4))?.checked_shl(shift)?))
            }
            Self::Coloured => memory
                .word(slot)
                .and_then(|word| word.checked_shr((word & Self::COLOURS).trailing_zeros() + 1)),
        }
    }
}

/// The way from the JVM's list of threads to their ids and names.
pub struct Threads {
    list: u64,
    list_fields: [Field; 2],
    system_thread: Field,
    tid: Field,
    object: Field,
    root: Reference,
    reference: Reference,
    /// In a `Thread`, and in a `String`.
    name: u64,
    characters: u64,
    is_wide: Field,
    /// In an array: the part of its header that tells its class, its length and its items.
    array: [Field; 3],
    /// What the first of those was in the first name that was read.
    byte_array: Option<u64>,
}

impl Threads {
    /// Gives nothing for a release that keeps them in an unknown way.
    pub fn new(layout: &Layout, memory: &dyn Remote) -> Option<Self> {
        let flag = |name| layout.flag(memory, name) == Some(true);
        let is_coloured = flag("UseZGC") && (flag("ZGenerational") || layout.release >= GENERATIONAL_RELEASE);
        let root = if is_coloured { Reference::Coloured } else { Reference::Plain };
        let compression = |part| {
            let names = format!("CompressedOops::{part}|CompressedOops::_narrow_oop.{part}");
            layout.value(memory, &names).ok()
        };
        let reference = match flag("UseCompressedOops") {
            true => {
                Reference::Compressed { base: compression("_base")?, shift: compression("_shift")? as u32 }
            }
            false => root,
        };
        let length = match (flag("UseCompactObjectHeaders"), flag("UseCompressedClassPointers")) {
            (true, _) => 8,
            (false, true) => 12,
            (false, false) => 16,
        };
        let items = if length == 16 && layout.release <= LAST_PADDED_RELEASE { 24 } else { length + 4 };
        Some(Self {
            list: layout.optional("ThreadsSMRSupport::_java_thread_list")?.offset,
            list_fields: layout.fields("ThreadsList", ["_threads", "_length"]).ok()?,
            system_thread: layout.optional("JavaThread::_osthread|Thread::_osthread")?,
            tid: layout.optional("OSThread::_thread_id")?,
            object: layout.optional("JavaThread::_threadObj")?,
            root,
            reference,
            name: fields::offset(layout, memory, "Thread", "name")?,
            characters: fields::offset(layout, memory, "String", "value")?,
            is_wide: Field::at(fields::offset(layout, memory, "String", "coder")?, 1),
            array: [length - 4, length, items].map(|offset| Field::at(offset, 4)),
            byte_array: None,
        })
    }

    /// The JVM's records of its Java threads, oldest first.
    pub fn list(&self, memory: &dyn Remote) -> Option<Vec<u64>> {
        let list = memory.word(self.list)?;
        let [threads, count] = self.list_fields.map(|field| memory.field(list, field));
        let bytes = memory.bytes(threads?, count?.checked_mul(8)?)?;
        Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    /// The kernel's id of one of those.
    pub fn tid(&self, thread: u64, memory: &dyn Remote) -> Option<i32> {
        Some(memory.field(memory.field(thread, self.system_thread)?, self.tid)? as i32)
    }

    /// Its name, unless the collector is moving that just now.
    pub fn name(&mut self, thread: u64, memory: &dyn Remote) -> Option<String> {
        let slot = thread.wrapping_add(self.object.offset);
        let object = self.root.follow(memory, memory.word(slot)?)?;
        let string = self.reference.follow(memory, object.wrapping_add(self.name))?;
        let array = self.reference.follow(memory, string.wrapping_add(self.characters))?;
        let [class, length, items] = self.array;
        let (class, length) = (memory.field(array, class)?, memory.field(array, length)?);
        ((1..=LONGEST_NAME).contains(&length) && class == *self.byte_array.get_or_insert(class))
            .then_some(())?;
        let bytes = memory.bytes(array.wrapping_add(items.offset), length)?;
        Some(match memory.field(string, self.is_wide)? {
            0 => bytes.into_iter().map(char::from).collect(),
            _ => String::from_utf16_lossy(&Vec::from_iter(
                bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)),
            )),
        })
    }
}
