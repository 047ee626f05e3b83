//! How to walk through generated code: by the frame pointer, unless its instructions say otherwise.

use erprof_unwind::{Module, Pc, Rule, Scratch, Section};
use rustc_hash::FxHashMap;

use super::memory::read_into;
use crate::procfs::Pid;

/// How many bytes are looked at before an address, and in all.
const BEFORE: u64 = 8;
const WINDOW: usize = 32;
const MOST_REMEMBERED: usize = 1 << 16;

/// The rules at one process's return addresses.
#[derive(Default)]
pub struct GeneratedRules(FxHashMap<u64, Rule>);

impl GeneratedRules {
    pub fn rule(&mut self, pid: Pid, pc: Pc, scratch: &mut Scratch) -> Rule {
        if self.0.len() == MOST_REMEMBERED {
            self.0.clear();
        }
        match pc {
            Pc::Return(address) => *self.0.entry(address).or_insert_with(|| read_rule(pid, pc, scratch)),
            Pc::Interrupted(_) => read_rule(pid, pc, scratch),
        }
    }
}

fn read_rule(pid: Pid, pc: Pc, scratch: &mut Scratch) -> Rule {
    let mut bytes = [0; WINDOW];
    // The code may begin its mapping.
    let read = [pc.value().wrapping_sub(BEFORE), pc.value()]
        .into_iter()
        .find_map(|address| Some((address, read_into(pid, &[(address, WINDOW)], &mut bytes).ok()?)));
    let (address, length) = read.unwrap_or_default();
    Module { code: Section { address, bytes: &bytes[..length] }, ..Module::default() }.site(pc, scratch).rule
}
