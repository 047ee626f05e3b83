//! Methods, by the address at which the JVM keeps each.

use std::ops::Range;
use std::rc::Rc;

use erprof_format::{Frame, SymbolId};
use rustc_hash::FxHashMap;

use crate::layout::{Error, Layout};
use crate::names::{LineTable, MethodText};
use crate::numbers::Numbers;
use crate::remote::{Field, Remote};
use crate::walk::{Context, Trust};

const HAS_LINE_TABLE: u64 = 1;
/// Enough of a name to tell it from another that takes its place: its hash, length and start.
const NAME_HEAD: [(u64, usize); 2] = [(2, 2), (4, 4)];

pub struct Method {
    symbol: SymbolId,
    /// Where its bytecodes are.
    pub code: Range<u64>,
    lines: LineTable,
}

impl Method {
    /// Its frame at a bytecode.
    pub fn frame(&self, index: u32, is_inlined: bool) -> Frame {
        Frame::Named { symbol: self.symbol, line: self.lines.line_at(index), address: 0, is_inlined }
    }
}

/// Bytes that stay the same until a method's class is unloaded, and another takes its place.
struct Evidence {
    stretches: Vec<(u64, usize)>,
    bytes: Vec<u8>,
    trust: Trust,
}

impl Evidence {
    fn look(stretches: &[(u64, usize)], memory: &dyn Remote) -> Option<Vec<u8>> {
        let mut bytes = vec![0; stretches.iter().map(|(_, length)| length).sum()];
        memory.gather(stretches, &mut bytes).map(|()| bytes)
    }

    /// Memory that is gone has not been reused.
    fn holds(&mut self, context: &Context<'_>) -> bool {
        !self.trust.is_due(context.now)
            || Self::look(&self.stretches, context.memory).is_none_or(|bytes| bytes == self.bytes)
    }
}

/// The JVM's interned texts, and the constant pools that hold them.
#[derive(Clone, Copy)]
pub struct Texts {
    length: Field,
    body: Field,
    pool_size: u64,
}

impl Texts {
    pub fn new(layout: &Layout) -> Result<Self, Error> {
        let [length, body] = layout.fields("Symbol", ["_length", "_body"])?;
        Ok(Self { length, body, pool_size: layout.size("ConstantPool")? })
    }

    fn text(self, memory: &dyn Remote, symbol: u64) -> Option<String> {
        let bytes =
            memory.bytes(symbol.wrapping_add(self.body.offset), memory.field(symbol, self.length)?)?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn in_pool(self, memory: &dyn Remote, pool: u64, index: u64) -> Option<String> {
        self.text(memory, memory.word(pool.wrapping_add(self.pool_size).wrapping_add(8 * index))?)
    }
}

pub struct Methods {
    known: FxHashMap<u64, (Rc<Method>, Evidence)>,
    texts: Texts,
    /// Leads from a method to its constant part, whose header its bytecodes and lines follow.
    constant_part: Field,
    header_size: u64,
    header: [Field; 5],
    flags: Field,
    holder: Field,
    class_name: Field,
    file_name: Field,
    is_file_name_in_pool: bool,
    excess: u8,
}

impl Methods {
    pub fn new(layout: &Layout) -> Result<Self, Error> {
        let header = ["_constants", "_constMethod_size", "_code_size", "_name_index", "_signature_index"];
        let in_pool = layout.optional("ConstantPool::_source_file_name_index");
        Ok(Self {
            known: FxHashMap::default(),
            texts: Texts::new(layout)?,
            constant_part: layout.field("Method::_constMethod")?,
            header_size: layout.size("ConstMethod")?,
            header: layout.fields("ConstMethod", header)?,
            flags: layout.field("ConstMethod::_flags|ConstMethod::_flags._flags")?,
            holder: layout.field("ConstantPool::_pool_holder")?,
            class_name: layout.field("Klass::_name")?,
            file_name: in_pool.map_or_else(|| layout.field("InstanceKlass::_source_file_name_index"), Ok)?,
            is_file_name_in_pool: in_pool.is_some(),
            excess: layout.byte_excess(),
        })
    }

    /// The method at an address, if there is one.
    pub fn at(&mut self, address: u64, context: &mut Context<'_>) -> Option<Rc<Method>> {
        if let Some((method, evidence)) = self.known.get_mut(&address) {
            if evidence.holds(context) {
                return Some(method.clone());
            }
            self.known.remove(&address);
        }
        let (method, evidence) = self.read(address, context)?;
        Some(self.known.entry(address).or_insert((Rc::new(method), evidence)).0.clone())
    }

    fn read(&self, address: u64, context: &mut Context<'_>) -> Option<(Method, Evidence)> {
        let memory = context.memory;
        let part = memory.field(address.is_multiple_of(8).then_some(address)?, self.constant_part)?;
        let header = memory.bytes(part, self.header_size)?;
        let [pool, words, code_size, name, descriptor] = self.header.map(|field| field.of(&header));
        let class = memory.field(pool, self.holder)?;
        let class_name = memory.field(class, self.class_name)?;
        let mut stretches = vec![
            self.constant_part.stretch(address),
            self.holder.stretch(pool),
            self.class_name.stretch(class),
        ];
        stretches.push((part, header.len()));
        stretches.extend(NAME_HEAD.map(|(offset, length)| (class_name.wrapping_add(offset), length)));
        let evidence = Evidence {
            bytes: Evidence::look(&stretches, memory)?,
            stretches,
            trust: Trust::new(context.now),
        };

        let in_pool = |index| self.texts.in_pool(memory, pool, index);
        let descriptor = in_pool(descriptor).filter(|descriptor| descriptor.starts_with('('))?;
        let file = memory.field(if self.is_file_name_in_pool { pool } else { class }, self.file_name)?;
        let file = if file == 0 { String::new() } else { in_pool(file)? };
        let code = part.checked_add(self.header_size)?..part.checked_add(self.header_size + code_size)?;
        let lines = match self.flags.of(&header) & HAS_LINE_TABLE {
            0 => LineTable::default(),
            _ => {
                let rest = memory.bytes(code.end, words.checked_mul(8)?.checked_sub(code.end - part)?)?;
                LineTable::decode(Numbers { bytes: &rest, excess: self.excess })
            }
        };
        let (class, name) = (self.texts.text(memory, class_name)?, in_pool(name)?);
        let text = MethodText { class: &class, name: &name, descriptor: &descriptor, file: &file };
        Some((Method { symbol: context.names.method(text, &lines), code, lines }, evidence))
    }
}
