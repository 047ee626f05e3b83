//! All that is particular to x86-64: how HotSpot lays out frames, and builds and takes them down.
//!
//! ```text
//! interpreted                       compiled
//! FP + 8   return address           SP + size - 8   return address
//! FP       the caller's FP          SP + size - 16  the caller's FP
//! FP - 8   the caller's SP          SP              a multiple of 16
//! FP - 24  method
//! FP - 64  bytecode pointer
//! ```

use erprof_unwind::{Memory, Pc, Registers, Stop};

use crate::code::Shape;
use crate::remote::Remote;

pub const CALLERS_SP_SLOT: u64 = 8;
pub const METHOD_SLOT: u64 = 24;
pub const BYTECODE_SLOT: u64 = 64;

/// `rbx` holds the method that is being entered, and the caller's SP while one is left.
pub const METHOD: u8 = 3;
/// `r13` holds the caller's SP while a method is entered, and the return address while one is left.
pub const BYTECODE_POINTER: u8 = 13;
/// `rax` holds the return address while a method's variables are pushed.
const HELD_RETURN: u8 = 0;

/// A method's variables and operands are counted in 16 bits.
const LARGEST_FRAME: u64 = 1 << 20;
/// A stub that saves every vector register takes less.
const SEARCHED_WORDS: u64 = 400;

/// A frame: where it runs, and its stack and frame pointers.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

/// A frame's caller, or why that cannot be found.
pub type Caller = Result<Cursor, Stop>;

impl Cursor {
    /// The caller of a frame that ends at `end`, with a return address and a frame pointer.
    fn above(end: u64, stack: &mut dyn Memory) -> Caller {
        let mut word = |depth| stack.read(end.wrapping_sub(depth)).ok_or(Stop::Unreadable);
        Ok(Self { fp: word(16)?, pc: word(8)?, sp: end })
    }

    /// The caller, if this frame has pushed nothing.
    fn popped(self, stack: &mut dyn Memory) -> Caller {
        Ok(Self { pc: stack.read(self.sp).ok_or(Stop::Unreadable)?, sp: self.sp.wrapping_add(8), ..self })
    }

    /// The caller, if it has pushed only the frame pointer.
    fn popped_twice(self, stack: &mut dyn Memory) -> Caller {
        Self::above(self.sp.wrapping_add(16), stack)
    }

    /// The caller, if it keeps a frame pointer.
    pub fn linked(self, stack: &mut dyn Memory) -> Caller {
        let is_plausible = self.fp.is_multiple_of(8) && self.is_near(self.fp);
        is_plausible.then(|| Self::above(self.fp.wrapping_add(16), stack)).ok_or(Stop::Lost)?
    }

    /// The caller of a whole frame of this shape. A method's is aligned, unless the method has yet
    /// to build it or has taken it down.
    pub fn caller(self, shape: Shape, stack: &mut dyn Memory) -> Caller {
        match shape.frame_bytes {
            bytes if shape.is_method && (bytes == 0 || !self.sp.is_multiple_of(16)) => self.popped(stack),
            0 => self.linked(stack),
            bytes => Self::above(self.sp.wrapping_add(bytes), stack),
        }
    }

    /// The word at some depth below the frame pointer, if that has been pushed.
    pub fn slot(self, depth: u64, stack: &mut dyn Memory) -> Option<u64> {
        stack.read(self.fp.checked_sub(depth).filter(|&slot| self.is_near(slot))?)
    }

    fn is_near(self, address: u64) -> bool {
        address.wrapping_sub(self.sp) < LARGEST_FRAME
    }
}

/// The possible callers, if the interpreter is entering a method.
pub fn entering(top: Cursor, registers: &Registers, stack: &mut dyn Memory) -> Vec<Caller> {
    let Some(sp) = registers.get(BYTECODE_POINTER).ok().filter(|&sp| top.is_near(sp)) else {
        return Vec::new();
    };
    let linked = top.linked(stack).ok().filter(|_| top.fp < sp);
    let returns = [stack.read(top.sp), registers.get(HELD_RETURN).ok(), stack.read(top.sp.wrapping_add(8))];
    let unlinked = returns.into_iter().flatten().map(|pc| Cursor { pc, ..top });
    linked.into_iter().chain(unlinked).map(|caller| Ok(Cursor { sp, ..caller })).collect()
}

/// The possible callers, if the interpreter has taken a frame down.
pub fn leaving(top: Cursor, registers: &Registers, stack: &mut dyn Memory) -> Vec<Caller> {
    let sp = registers.get(METHOD).ok().filter(|&sp| top.is_near(sp));
    let returns = [stack.read(top.sp), registers.get(BYTECODE_POINTER).ok()];
    returns.into_iter().filter_map(|pc| Some(Ok(Cursor { pc: pc?, sp: sp?, ..top }))).collect()
}

/// The caller of a compiled method, as its next instruction shows it.
pub fn in_method(pc: Pc, top: Cursor, shape: Shape, stack: &mut dyn Memory, memory: &dyn Remote) -> Caller {
    let is_in_doubt = matches!(pc, Pc::Interrupted(_)) && top.sp.is_multiple_of(16);
    let code = is_in_doubt.then(|| memory.bytes(top.pc, 4)).flatten().unwrap_or_default();
    let is_building = top.pc < shape.complete_from;
    match code[..] {
        // `pop rbp`
        [0x5d, ..] => top.popped_twice(stack),
        // `sub rsp, N` or `mov rbp, rsp`, after `push rbp`
        [0x48, 0x81 | 0x83 | 0x8b, 0xec, _] if is_building => top.popped_twice(stack),
        // `mov [rsp + N], rbp`
        [0x48, 0x89, 0x6c | 0xac, 0x24] if is_building => {
            top.caller(shape, stack).map(|caller| Cursor { fp: top.fp, ..caller })
        }
        _ => top.caller(shape, stack),
    }
}

/// The possible callers of a stub. Its frame pointer is of no use if that `is_borrowed`.
pub fn in_stub(pc: Pc, top: Cursor, shape: Shape, is_borrowed: bool, stack: &mut dyn Memory) -> Vec<Caller> {
    let mut callers = Vec::new();
    if matches!(pc, Pc::Interrupted(_)) {
        callers.extend([top.popped(stack), top.popped_twice(stack)]);
    }
    callers.extend((shape.frame_bytes != 0).then(|| top.caller(shape, stack)));
    callers.push(if is_borrowed { Err(Stop::Lost) } else { top.linked(stack) });
    callers
}

/// The callers whose return addresses lie from `top.sp` on, with and without a saved frame pointer.
pub fn searched(top: Cursor, stack: &mut dyn Memory, is_code: impl Fn(u64) -> bool) -> Vec<Caller> {
    let mut callers = Vec::new();
    for slot in (0..SEARCHED_WORDS).map(|index| top.sp.wrapping_add(8 * index)) {
        let Ok(caller) = (Cursor { sp: slot, ..top }).popped(stack) else { break };
        if is_code(caller.pc) {
            callers.extend([Cursor::above(caller.sp, stack), Ok(caller)]);
        }
    }
    callers
}

/// Whether an address could be one to return to.
pub fn follows_call(address: u64, memory: &dyn Remote) -> bool {
    memory.bytes(address.wrapping_sub(8), 8).is_some_and(|before| erprof_unwind::ends_with_call(&before))
}
