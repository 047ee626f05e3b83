//! Everything that depends on the processor.

mod x86_64;

pub(crate) use x86_64::*;

/// Where an instruction leads.
#[derive(Clone, Copy)]
pub(crate) enum Destination {
    /// A jump or call to this address.
    Code(u64),
    /// A use of the memory at this address, such as a slot of the global offset table.
    Memory(u64),
}

pub(crate) struct Decoded {
    pub address: u64,
    pub length: u8,
    pub text: String,
    pub destination: Option<Destination>,
}
