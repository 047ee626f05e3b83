//! A stack walker driven by DWARF call frame information.
//!
//! It neither allocates nor makes system calls, so it also runs inside a target. The stack arrives
//! through [`Memory`], and what is known of each address through [`Code`]: the caller asks a
//! [`Module`] once for each address, and caches the small [`Site`] that it gets.

#![cfg_attr(not(feature = "elf"), no_std)]

mod arch;
mod cfi;
#[cfg(feature = "elf")]
pub mod elf;
mod expression;
mod go;
mod module;
mod rule;
mod walk;

pub use arch::{CALLEE_SAVED, FP, IP, REGISTER_COUNT, Registers, SP, ends_with_call, is_signal_return};
pub use cfi::{FrameSection, IndexEntry, Scratch};
pub use go::GoTable;
pub use module::{Module, Section};
pub use rule::{Pc, Rule, Site, Step, Stop};
pub use walk::{Code, Memory, resume, walk};
