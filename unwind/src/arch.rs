//! All that is particular to x86-64.

use crate::{Memory, Step, Stop};

/// How many registers are tracked. They go by their DWARF numbers.
pub const REGISTER_COUNT: usize = 17;
/// The frame pointer, `rbp`.
pub const FP: u8 = 6;
/// The stack pointer, `rsp`.
pub const SP: u8 = 7;
/// The instruction pointer, which is also the return address column.
pub const IP: u8 = 16;
/// The registers that a function must preserve: `rbp` first, then `rbx` and `r12` to `r15`.
pub const CALLEE_SAVED: [u8; 6] = [FP, 3, 12, 13, 14, 15];

pub(crate) const WORD: u64 = 8;

/// Register values, of which some may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    values: [u64; REGISTER_COUNT],
    known: u32,
}

impl Registers {
    /// All registers, in DWARF order.
    pub fn all(values: [u64; REGISTER_COUNT]) -> Self {
        Self { values, known: (1 << REGISTER_COUNT) - 1 }
    }

    /// Only the instruction and stack pointers.
    pub fn at(ip: u64, sp: u64) -> Self {
        let mut registers = Self::default();
        registers.set(IP, Some(ip));
        registers.set(SP, Some(sp));
        registers
    }

    /// A register's value.
    #[inline]
    pub fn get(&self, register: u8) -> Result<u64, Stop> {
        let value = self.values.get(usize::from(register)).filter(|_| self.known & (1 << register) != 0);
        value.copied().ok_or(Stop::UnknownRegister)
    }

    /// Sets a register, or makes it unknown.
    #[inline]
    pub fn set(&mut self, register: u8, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(register)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << register) | u32::from(value.is_some()) << register;
        }
    }

    /// Forgets the registers that a call may change.
    #[inline]
    pub(crate) fn keep_callee_saved(&mut self) {
        self.known &= CALLEE_SAVED.iter().fold(0, |mask, register| mask | 1 << register);
    }
}

/// The registers that a signal interrupted, from the `ucontext_t` at `sp`.
pub(crate) fn signal_context(sp: u64, memory: &mut impl Memory) -> Result<Registers, Stop> {
    const SAVED_AT: u64 = 40;
    const SAVED_ORDER: [u8; REGISTER_COUNT] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, FP, 3, 1, 0, 2, SP, IP];
    let mut registers = Registers::default();
    for (slot, register) in (0..).zip(SAVED_ORDER) {
        let value = memory.read(sp.wrapping_add(SAVED_AT + slot * WORD)).ok_or(Stop::Unreadable)?;
        registers.set(register, Some(value));
    }
    Ok(registers)
}

/// Whether `code` is a signal handler's way back: `mov $15, %rax; syscall`.
pub fn is_signal_return(code: &[u8]) -> bool {
    code.starts_with(&[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05])
}

/// How far the direct call that ends `before` jumps, counted from its end.
pub(crate) fn direct_call(before: &[u8]) -> Option<i32> {
    let [.., 0xe8, a, b, c, d] = *before else { return None };
    Some(i32::from_le_bytes([a, b, c, d]))
}

/// Whether `before` can end with a call instruction.
pub fn ends_with_call(before: &[u8]) -> bool {
    let indirect = |length: usize| {
        let Some(&[0xff, modrm, ref rest @ ..]) = before.get(before.len().wrapping_sub(length)..) else {
            return false;
        };
        let (mode, operation, base) = (modrm >> 6, modrm >> 3 & 7, modrm & 7);
        let scaled = mode != 3 && base == 4;
        let base = if scaled { rest.first().map_or(0, |sib| sib & 7) } else { base };
        let displacement = match mode {
            0 if base == 5 => 4,
            1 => 1,
            2 => 4,
            _ => 0,
        };
        operation == 2 && rest.len() == usize::from(scaled) + displacement
    };
    direct_call(before).is_some() || (2..=7).any(indirect)
}

/// How many bytes a frame-pointer function's prologue takes for its variables.
pub(crate) fn reserved_bytes(function: &[u8]) -> u64 {
    const LONGEST_PROLOGUE: usize = 48;
    let subtraction = |at: usize| match *function.get(at..)? {
        [0x48, 0x83, 0xec, bytes, ..] => Some(bytes.into()),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    };
    (0..LONGEST_PROLOGUE).find_map(subtraction).unwrap_or(0)
}

/// The frame of code that is about to drop it and return, as CPython's trampolines do after their
/// one call: `sub $8, %rsp; call *%rcx; add $8, %rsp; ret`.
pub(crate) fn returning_frame(code: &[u8]) -> Option<Step> {
    match *code {
        [0x48, 0x83, 0xc4, bytes @ ..0x80, 0xc3, ..]
        | [0xff, 0xd1, 0x48, 0x83, 0xc4, bytes @ ..0x80, 0xc3, ..] => Some(Step::plain(8 + i32::from(bytes))),
        [0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3, ..] => Some(Step::plain(8)),
        _ => None,
    }
}

/// The frame of interrupted code that has no description, where its instructions settle it:
/// linker stubs, the edges of a frame-pointer function, and the tail of glibc's `clone`.
pub(crate) fn read_frame(before: &[u8], mut code: &[u8]) -> Option<Step> {
    let follows_push =
        |opcode: &[u8]| before.len().checked_sub(4).is_some_and(|end| before[..end].ends_with(opcode));
    for _ in 0..6 {
        let length = match *code {
            // A lazy PLT: an entry pushes its index, then the header pushes the library's handle.
            [0xff, 0x25, ..] | [0xf2, 0xff, 0x25, ..] if follows_push(&[0xff, 0x35]) => {
                return Some(Step::plain(24));
            }
            [0xff, 0x35, _, _, _, _, 0xff | 0xf2, ..] => return Some(Step::plain(16)),
            [0xe9, ..] | [0xf2, 0xe9, ..] if follows_push(&[0x68]) => return Some(Step::plain(16)),
            [0x68, _, _, _, _, 0xe9 | 0xf2, ..] => return Some(Step::plain(8)),
            // A jump through the GOT, `ret`, or `push %rbp; mov %rsp, %rbp`.
            [0xff, 0x25, ..] | [0xf2, 0xff, 0x25, ..] | [0xc3, ..] | [0x55, 0x48, 0x89, 0xe5, ..] => {
                return Some(Step::plain(8));
            }
            [0x48, 0x89, 0xe5, ..] if before.ends_with(&[0x55]) => return Some(Step::plain(16)),
            // These leave the stack alone: `endbr64`, `test`, `syscall`, a short branch not taken.
            [0xf3, 0x0f, 0x1e, 0xfa, ..] => 4,
            [0x48, 0x85, 0xc0..=0xff, ..] => 3,
            [0x85, 0xc0..=0xff, ..] | [0x0f, 0x05, ..] | [0x70..=0x7f, _, ..] => 2,
            _ => return None,
        };
        code = &code[length..];
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_call_is_recognised() {
        let calls: [&[u8]; 7] = [
            &[0xe8, 1, 2, 3, 4],
            &[0xff, 0xd0],
            &[0x41, 0xff, 0x14, 0x24],
            &[0xff, 0x50, 0x08],
            &[0xff, 0x15, 1, 2, 3, 4],
            &[0xff, 0x14, 0xc5, 1, 2, 3, 4],
            &[0xff, 0x94, 0x24, 1, 2, 3, 4],
        ];
        assert!(calls.iter().all(|call| ends_with_call(call)));
        let others: [&[u8]; 4] = [&[], &[0xff, 0xe0], &[0xe9, 1, 2, 3, 4], &[0xff, 0x50, 0x08, 0x90]];
        assert!(!others.iter().any(|other| ends_with_call(other)));
    }

    #[test]
    fn a_lazy_plt_is_read_at_each_instruction() {
        let header = [0xff, 0x35, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0, 0x0f, 0x1f, 0x40, 0];
        let entry = [0xff, 0x25, 0, 0, 0, 0, 0x68, 0, 0, 0, 0, 0xe9, 0xe0, 0xff, 0xff, 0xff];
        let plt = [header, entry];
        for (at, bytes) in [(16, 8), (22, 8), (27, 16), (0, 16), (6, 24)] {
            let (before, code) = plt.as_flattened().split_at(at);
            assert_eq!(read_frame(before, code), Some(Step::plain(bytes)), "at {at}");
        }
    }
}
