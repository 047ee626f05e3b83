//! From registers and memory to frames: the target's files, where they are mapped, and the walk.

mod generated;
mod library;
mod memory;
mod space;

use erprof_format::{Frame, Marker, ProcessId};
use erprof_unwind::{Code, IP, Memory, Module, Pc, Registers, Rule, Scratch, Site, Stop};

pub use erprof_unwind::elf::{Binary, Elf, map};
pub use generated::GeneratedRules;
pub use library::{Library, Object, has_leak_checker, open, open_mapped, routes};
pub use memory::{LiveMemory, StackCopy, read_into};
pub use space::{AddressSpace, Mapping};

use crate::java::Jvm;
use crate::procfs::Pid;
use crate::tasks::Image;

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
    /// The addresses of the frames that no file backs.
    pub fn generated(&self) -> impl Iterator<Item = u64> {
        self.frames.iter().filter_map(|frame| {
            if let Frame::Anonymous { address, .. } = frame { Some(*address) } else { None }
        })
    }

    /// Whether it stopped at an address that a mapping of which we have yet to hear may explain.
    pub fn may_improve(&self) -> bool {
        self.frames.is_empty() || self.stop == Stop::NotCode
    }

    /// Outermost first, with a marker for whatever was not seen.
    pub fn stack(&self) -> impl Iterator<Item = Frame> {
        let marker = if self.frames.is_empty() { Marker::Unknown } else { Marker::TruncatedStack };
        let is_whole = self.stop == Stop::Complete && !self.frames.is_empty();
        (!is_whole).then_some(Frame::Marker(marker)).into_iter().chain(self.frames.iter().rev().copied())
    }
}

struct Walker<'a> {
    pid: Pid,
    space: &'a AddressSpace,
    process: ProcessId,
    /// It walks its own code.
    jvm: Option<&'a mut Jvm>,
    generated: &'a mut GeneratedRules,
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
        let mapping =
            self.space.at(address).filter(|_| self.jvm.as_ref().is_none_or(|jvm| !jvm.contains(address)))?;
        if !self.mappings.contains(&mapping.region.start) {
            self.mappings.push(mapping.region.start);
        }
        let undescribed = |address| Site { address, rule: Rule::FramePointer, credible: true };
        let Some(object) = &mapping.object else {
            let site = Site { rule: self.generated.rule(self.pid, pc, self.scratch), ..undescribed(address) };
            return Some((Some(Frame::Anonymous { process: self.process, address }), site));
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
    pid: Pid,
    image: &mut Image,
    mut registers: Registers,
    memory: &mut impl Memory,
    scratch: &mut Scratch,
) -> Option<Trace> {
    let Image { id, program, java, generated, .. } = image;
    let (space, jvm) = (&program.space, java.running());
    let mut walker = Walker { pid, space, process: (*id)?, jvm, generated, scratch, mappings: Vec::new() };
    let (mut frames, mut depth) = (Vec::with_capacity(64), 0);
    let mut pc = Pc::Interrupted(registers.get(IP).ok()?);
    let stop = loop {
        let stop = erprof_unwind::resume(&mut pc, &mut registers, &mut walker, memory, |frame| {
            frames.extend(frame);
            depth = frames.len().max(depth + 1);
            depth < MAX_DEPTH
        });
        let Some(jvm) = walker.jvm.as_mut().filter(|jvm| stop == Stop::NotCode && jvm.contains(pc.value()))
        else {
            break stop;
        };
        match jvm.walk((pc, &registers), memory, &mut frames) {
            Ok(_) if frames.len() >= MAX_DEPTH => break Stop::TooDeep,
            Ok(native) => (pc, registers) = native,
            Err(stop) => break stop,
        }
    };
    frames.truncate(MAX_DEPTH);
    Some(Trace { frames, stop, mappings: walker.mappings })
}
