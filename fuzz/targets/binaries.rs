//! ELF, DWARF and Go tables: names, lines, instructions and the rules for unwinding.

#![no_main]

use std::fs::File;

use erprof_fuzz::file;
use erprof_symbols::{Binary, Detail, companions};
use erprof_unwind::{Code, Memory, Module, Pc, REGISTER_COUNT, Registers, Scratch, Site, elf};

struct Image(elf::Binary, Scratch);

impl Code for Image {
    type Frame = ();

    fn site(&mut self, pc: Pc) -> Option<((), Site)> {
        Some(((), self.0.site(pc, &mut self.1)))
    }

    fn module(&mut self, address: u64) -> Option<(Module<'_>, u64, &mut Scratch)> {
        Some((self.0.module(address), 0, &mut self.1))
    }
}

/// A stack that is full of addresses of code.
struct Stack<'a>(&'a [u64]);

impl Memory for Stack<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        self.0.get((address / 8).checked_rem(self.0.len() as u64)? as usize).copied()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = file("binary", bytes);
    let (Ok(binary), Ok(opened)) = (Binary::open(&path, &path), File::open(&path)) else { return };
    companions(&opened, &path);
    let bodies = Vec::from_iter(binary.functions().into_iter().filter_map(|function| function.code).take(20));
    let addresses = Vec::from_iter(bodies.iter().flat_map(|code| code.clone().step_by(7).take(8)));
    let symbolized = binary.symbolize(&addresses, Detail::Lines);
    assert_eq!(symbolized.chains().filter(|chain| !chain.is_empty()).count(), addresses.len());
    for code in bodies {
        binary.disassemble(code.clone());
        binary.variable(code.end);
        binary.lines_of_code(code);
    }
    binary.source_files().iter().take(2).for_each(|source| drop(binary.lines_of_source(source)));

    let Some(image) = elf::map(&opened).and_then(elf::Binary::parse) else { return };
    let mut image = Image(image, Scratch::default());
    for &address in &addresses {
        let mut frames = 0..16;
        let registers = Registers::all([address; REGISTER_COUNT]);
        erprof_unwind::walk(registers, &mut image, &mut Stack(&addresses), |()| frames.next().is_some());
    }
});
