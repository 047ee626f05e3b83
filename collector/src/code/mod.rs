//! From registers and memory to frames: the target's files, where they are mapped, and the walk.

mod library;
mod memory;
mod space;

use erprof_format::{Frame, Marker, ProcessId};
use erprof_unwind::{Code, Memory, Module, Pc, Registers, Rule, Scratch, Site, Stop};

pub use erprof_unwind::elf::{Binary, Elf, map};
pub use library::{Library, Object, has_leak_checker, open, routes};
pub use memory::{LiveMemory, StackCopy};
pub use space::{AddressSpace, Mapping};

/// A deeper stack keeps its innermost frames, under `<Truncated-stack>`.
const MAX_DEPTH: usize = 16_384;

/// The result of a walk.
pub struct Trace {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub stop: Stop,
    /// The start of each mapping that a frame lay in.
    pub mappings: Vec<u64>,
}

impl Trace {
    /// Outermost first, with a marker for whatever was not seen.
    pub fn stack(&self) -> impl Iterator<Item = Frame> {
        let marker = if self.frames.is_empty() { Marker::Unknown } else { Marker::TruncatedStack };
        let is_whole = self.stop == Stop::Complete && !self.frames.is_empty();
        (!is_whole).then_some(Frame::Marker(marker)).into_iter().chain(self.frames.iter().rev().copied())
    }
}

struct Walker<'a> {
    space: &'a AddressSpace,
    process: ProcessId,
    scratch: &'a mut Scratch,
    mappings: Vec<u64>,
}

fn file_offset(mapping: &Mapping, address: u64) -> u64 {
    (address - mapping.region.start).wrapping_add(mapping.region.offset)
}

impl Code for Walker<'_> {
    /// Absent for a frame that is walked through but not shown.
    type Frame = Option<Frame>;

    fn site(&mut self, pc: Pc) -> Option<(Self::Frame, Site)> {
        let address = pc.within();
        let mapping = self.space.at(address)?;
        if !self.mappings.contains(&mapping.region.start) {
            self.mappings.push(mapping.region.start);
        }
        let undescribed = |address| Site { address, rule: Rule::FramePointer, credible: true };
        let Some(object) = &mapping.object else {
            return Some((Some(Frame::Anonymous { process: self.process, address }), undescribed(address)));
        };
        let site = match &object.binary {
            None => undescribed(file_offset(mapping, address)),
            Some(binary) => {
                let bias = address.wrapping_sub(binary.address_of(file_offset(mapping, address))?);
                binary.site(pc.at(pc.value().wrapping_sub(bias)), self.scratch)
            }
        };
        Some(((!object.is_hidden).then_some(Frame::Code { object: object.id, address: site.address }), site))
    }

    fn module(&mut self, address: u64) -> Option<(Module<'_>, u64, &mut Scratch)> {
        let mapping = self.space.at(address)?;
        let binary = mapping.object.as_ref()?.binary.as_ref()?;
        let linked = binary.address_of(file_offset(mapping, address))?;
        Some((binary.module(linked), address.wrapping_sub(linked), self.scratch))
    }
}

pub fn walk(
    space: &AddressSpace,
    process: ProcessId,
    registers: Registers,
    memory: &mut impl Memory,
    scratch: &mut Scratch,
) -> Trace {
    let mut walker = Walker { space, process, scratch, mappings: Vec::new() };
    let (mut frames, mut depth) = (Vec::with_capacity(64), 0);
    let stop = erprof_unwind::walk(registers, &mut walker, memory, |frame| {
        frames.extend(frame);
        depth += 1;
        depth < MAX_DEPTH
    });
    Trace { frames, stop, mappings: walker.mappings }
}
