//! x86-64: decoding instructions and linkage stubs.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, OpKind, Register};
use object::elf;

use super::{Decoded, Destination};

pub(crate) const NAME: &str = "x86-64";
pub(crate) const MACHINE: elf::Machine = elf::EM_X86_64;
pub(crate) const INSTRUCTION_ALIGNMENT: u64 = 1;

/// The size of a stub whose section does not state one.
pub(crate) fn stub_size(section: &[u8]) -> usize {
    const JUMP_THEN_PADDING: [u8; 2] = [0x66, 0x90];
    if section.get(6..8) == Some(&JUMP_THEN_PADDING) { 8 } else { 16 }
}

/// What a linkage stub says about the function that it leads to.
pub(crate) enum Stub {
    /// It jumps through the slot at this address.
    Slot(u64),
    /// It asks the loader to resolve the relocation of this index.
    Relocation(usize),
}

/// Reads a stub by its opcodes: the full decoder takes a millisecond to set up.
pub(crate) fn read_stub(code: &[u8], address: u64) -> Option<Stub> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const BND: &[u8] = &[0xf2];
    let rest = code.strip_prefix(ENDBR64).unwrap_or(code);
    // mold first loads the relocation's index into %r11d.
    let rest = if let [0x41, 0xbb, _, _, _, _, rest @ ..] = rest { rest } else { rest };
    match *rest.strip_prefix(BND).unwrap_or(rest) {
        [0xff, 0x25, a, b, c, d, ref after @ ..] => {
            let next = address.wrapping_add((code.len() - after.len()) as u64);
            Some(Stub::Slot(next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into())))
        }
        [0x68, a, b, c, d, ..] => Some(Stub::Relocation(u32::from_le_bytes([a, b, c, d]) as usize)),
        _ => None,
    }
}

/// Decodes `code` into AT&T syntax, styled as `objdump` does.
pub(crate) fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Decoded> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_first_operand_char_index(7);
    options.set_uppercase_hex(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_branch_leading_zeros(false);
    options.set_rip_relative_addresses(true);
    options.set_show_zero_displacements(true);
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(move |instruction| {
        let mut text = String::new();
        // Without an index this option prints a stray comma.
        formatter.options_mut().set_always_show_scale(instruction.memory_index() != Register::None);
        formatter.format(&instruction, &mut text);
        // objdump leaves out the suffix where 64 bits is the only size.
        if let Some(mnemonic) =
            ["callq", "jmpq", "pushq", "popq"].iter().find(|&suffixed| text.contains(suffixed))
        {
            text = text.replacen(mnemonic, &mnemonic.replace('q', " "), 1);
        }
        let length = instruction.len() as u8;
        Decoded { address: instruction.ip(), length, text, destination: destination(&instruction) }
    })
}

fn destination(instruction: &Instruction) -> Option<Destination> {
    if instruction.op0_kind() == OpKind::NearBranch64 {
        return Some(Destination::Code(instruction.near_branch_target()));
    }
    instruction.is_ip_rel_memory_operand().then(|| Destination::Memory(instruction.ip_rel_memory_address()))
}
