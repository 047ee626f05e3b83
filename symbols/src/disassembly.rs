//! Instructions, with what they call or jump to named.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Binary;
use crate::arch::{self, Decoded, Destination};

/// A machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Where it starts.
    pub address: u64,
    /// Its length in bytes.
    pub length: u8,
    /// In AT&T syntax, with its target named: `jne    0x1150 <spin+0x10>`.
    pub text: String,
    /// Where a direct jump or call leads.
    pub target: Option<u64>,
}

impl Binary {
    /// The instructions in `code`, which must start on one, as [`Function::code`](crate::Function::code) does.
    pub fn disassemble(&self, code: Range<u64>) -> Vec<Instruction> {
        let bytes = self.elf.loaded_from(code.start).unwrap_or_default();
        let bytes = bytes.get(..code.end.saturating_sub(code.start) as usize).unwrap_or(bytes);
        let symbols = self.symbols();
        let decoded: Vec<_> = arch::decode(bytes, code.start).collect();
        let mut callees = FxHashMap::default();
        for instruction in &decoded {
            if let Some(Destination::Code(to)) = instruction.destination {
                let body = symbols.body_at(to);
                callees.entry(body.code.start).or_insert_with(|| symbols.function(&body));
            }
        }
        self.respell_fortran(callees.values_mut());
        let annotate = |Decoded { address, length, mut text, destination }| {
            let mut target = None;
            match destination {
                Some(Destination::Code(to)) => {
                    let start = symbols.body_at(to).code.start;
                    let name = &callees[&start].name;
                    let _ = match to - start {
                        0 => write!(text, " <{name}>"),
                        offset => write!(text, " <{name}+{offset:#x}>"),
                    };
                    target = Some(to);
                }
                Some(Destination::Memory(at)) => {
                    let name = symbols.slot_name(at).map(|name| format!(" <{name}>")).unwrap_or_default();
                    let _ = write!(text, "  # {at:#x}{name}");
                }
                None => {}
            }
            Instruction { address, length, text, target }
        };
        decoded.into_iter().map(annotate).collect()
    }
}
