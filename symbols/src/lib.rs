//! Names, source lines and instructions for the addresses of an ELF file.
//!
//! Addresses are link-time addresses, as `objdump` prints them. Only [`Binary::open`] can fail:
//! whatever is damaged beyond the ELF header is treated as absent.
//!
//! ```no_run
//! use erprof_symbols::{Binary, Detail};
//!
//! let binary = Binary::open("a.out".as_ref(), "a.out".as_ref())?;
//! let symbolized = binary.symbolize(&[0x1149], Detail::Functions);
//! for frame in symbolized.frames(0) {
//!     println!("{}", symbolized.functions[frame.function].name);
//! }
//! # Ok::<(), erprof_symbols::Error>(())
//! ```

mod arch;
mod binary;
mod companions;
mod disassembly;
mod draft;
mod dwarf;
mod elf;
mod function;
mod go;
mod names;
mod parallel;
mod paths;
mod search;
mod sections;
mod symbolized;
mod symbols;

pub use binary::{Binary, Detail, LineTable};
pub use companions::companions;
pub use disassembly::Instruction;
pub use elf::Error;
pub use function::{Function, names_of, pairing_key};
pub use names::Names;
pub use search::Companion;
pub use symbolized::{Frame, Line, Symbolized};
