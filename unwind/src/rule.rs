//! The walker's vocabulary.

use crate::arch::{CALLEE_SAVED, SP};

/// Where a frame is executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pc {
    /// The instruction about to run when the thread was stopped, or took a signal.
    Interrupted(u64),
    /// The instruction after a call, which may already belong to the next function.
    Return(u64),
}

impl Pc {
    /// The bare address.
    pub fn value(self) -> u64 {
        let (Self::Interrupted(address) | Self::Return(address)) = self;
        address
    }

    /// An address within the instruction in progress.
    pub fn within(self) -> u64 {
        match self {
            Self::Interrupted(address) => address,
            Self::Return(address) => address.wrapping_sub(1),
        }
    }

    /// The same kind of position, at another address.
    pub fn at(self, address: u64) -> Self {
        match self {
            Self::Interrupted(_) => Self::Interrupted(address),
            Self::Return(_) => Self::Return(address),
        }
    }
}

/// The common frame: its end (the CFA) is a register plus a constant, and the return address is
/// the word just below that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The register, by DWARF number.
    pub base: u8,
    /// The constant.
    pub offset: i32,
    /// For each of [`CALLEE_SAVED`], where the caller's value lies from the CFA; 0 if unchanged.
    pub saved: [i16; CALLEE_SAVED.len()],
}

impl Step {
    /// A frame of `bytes`, return address included, that saves no register.
    pub const fn plain(bytes: i32) -> Self {
        Self { base: SP, offset: bytes, saved: [0; CALLEE_SAVED.len()] }
    }
}

/// How to get from a frame to its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// By a fixed layout.
    Step(Step),
    /// By [`Module::evaluate`](crate::Module::evaluate): the layout needs DWARF expressions.
    Evaluate,
    /// The frame is the kernel's, around a signal handler.
    Signal,
    /// There is no description, so only a frame pointer can help.
    FramePointer,
    /// A Go function without a frame has moved to another stack. Holds the function's address.
    StackSwitch(u64),
    /// There is no caller.
    Outermost,
}

/// What a module knows of one position in its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The address by which to name the frame, as the module counts addresses.
    pub address: u64,
    /// How to reach the caller.
    pub rule: Rule,
    /// Whether a frame could be here. A return address that follows no call is not credible.
    pub credible: bool,
}

/// Why a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It reached the outermost frame: the stack is whole.
    Complete,
    /// It needed memory that the reader does not have.
    Unreadable,
    /// It needed a register whose value is not known.
    UnknownRegister,
    /// It reached an address outside all code.
    NotCode,
    /// The next frame is not described, or makes no sense.
    Lost,
    /// The visitor wanted no more frames.
    TooDeep,
}
