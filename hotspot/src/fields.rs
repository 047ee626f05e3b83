//! Where a field lies in the objects of a Java class.

use crate::layout::Layout;
use crate::methods::Texts;
use crate::numbers::Numbers;
use crate::remote::{Field, Remote};

/// In the flags of a field's description: each says that one more number follows.
const OPTIONAL_NUMBERS: u32 = 0b10101;
const INJECTED: u32 = 0b10;

/// For each field of a class, the place of its name in the constant pool, and its offset.
fn descriptions(layout: &Layout, memory: &dyn Remote, class: u64) -> Option<Vec<(u64, u64)>> {
    let array = |name, item_bytes: u64| {
        let array = memory.field(class, layout.optional(name)?)?;
        memory.bytes(array.wrapping_add(4), memory.field(array, Field::at(0, 4))? * item_bytes)
    };
    // Before Java 21 each is six shorts, of which the last two hold the offset above a tag.
    if let Some(shorts) = array("InstanceKlass::_fields", 2) {
        let describe = |field| (Field::at(2, 2).of(field), Field::at(8, 4).of(field) >> 2);
        return Some(shorts.chunks_exact(12).map(describe).collect());
    }
    let stream = array("InstanceKlass::_fieldinfo_stream", 1)?;
    let mut numbers = Numbers { bytes: &stream, excess: layout.byte_excess() };
    let (declared, _injected) = (numbers.unsigned()?, numbers.unsigned()?);
    let describe = |_| {
        let [name, _descriptor, offset, _access, flags] = [(); 5].map(|()| numbers.unsigned());
        (0..(flags? & OPTIONAL_NUMBERS).count_ones()).try_for_each(|_| numbers.unsigned().map(drop))?;
        (flags? & INJECTED == 0).then_some((name?.into(), offset?.into()))
    };
    (0..declared).map(describe).collect()
}

/// The offset of a field in one of the classes that the JVM itself knows, such as `Thread`.
pub fn offset(layout: &Layout, memory: &dyn Remote, class: &str, field: &str) -> Option<u64> {
    let name = format!("vmClasses::_klasses[static_cast<int>(vmClassID::{class}_klass_knum)]");
    let (class, texts) = (layout.value(memory, &name).ok()?, Texts::new(layout).ok()?);
    let pool = memory.field(class, layout.optional("InstanceKlass::_constants")?)?;
    let is_wanted = |(name, _): &(u64, u64)| texts.in_pool(memory, pool, *name).as_deref() == Some(field);
    descriptions(layout, memory, class)?.into_iter().find(is_wanted).map(|(_, offset)| offset)
}
