//! From a sample to its frames: by the chain that the kernel followed, or by unwinding its copy of the stack.

use erprof_format::{Frame, Marker, StackId, Writer};
use erprof_unwind::{Code, Memory, Module, Pc, REGISTER_COUNT, Registers, Rule, SP, Scratch, Site, Stop};
use linux_perf_data::linux_perf_event_reader::constants::{
    PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER,
};
use linux_perf_data::linux_perf_event_reader::{CpuMode, SampleRecord};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use super::machine::Surroundings;
use super::names::{Kernel, Landmark, jit_functions};
use super::tasks::{Mapping, Whereabouts};
use crate::bytes::u64_at;
use crate::objects::{Object, Objects};

pub const KERNEL: &str = "[kernel.kallsyms]";
/// perf's number for each register of x86-64, in DWARF's order.
const PERF_REGISTERS: [u64; REGISTER_COUNT] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
/// More frames than a copy of the stack can hold.
const MAX_DEPTH: usize = 16_384;

/// What the recording says of its kernel.
#[derive(Default)]
pub struct RecordedKernel {
    pub build_id: Option<Vec<u8>>,
    pub release: String,
    pub landmark: Option<Landmark>,
    pub is_x86_64: bool,
}

pub struct Stacks<'a> {
    pub objects: Objects<'a>,
    pub recorded: RecordedKernel,
    surroundings: &'a dyn Surroundings,
    kernel: Option<Kernel>,
    kernel_frames: FxHashMap<u64, Frame>,
    jit: FxHashMap<u32, RangeMap<u64, String>>,
    scratch: Scratch,
    /// The stack at hand, innermost first.
    frames: Vec<Frame>,
    /// The stack before, outermost first. Most of it is usually the same.
    previous: Vec<(Frame, StackId)>,
}

impl<'a> Stacks<'a> {
    pub fn new(objects: Objects<'a>, recorded: RecordedKernel, surroundings: &'a dyn Surroundings) -> Self {
        let (kernel, kernel_frames, jit, scratch, frames, previous) = Default::default();
        Self { objects, recorded, surroundings, kernel, kernel_frames, jit, scratch, frames, previous }
    }

    pub fn of(&mut self, sample: &SampleRecord, at: &Whereabouts, writer: &mut Writer) -> StackId {
        self.frames.clear();
        let own_context = match sample.cpu_mode {
            CpuMode::Kernel => PERF_CONTEXT_KERNEL,
            CpuMode::User => PERF_CONTEXT_USER,
            _ => PERF_CONTEXT_MAX,
        };
        let (mut context, mut is_caller, mut has_own_frames) = (own_context, false, false);
        for entry in
            sample.callchain.iter().flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)))
        {
            if entry >= PERF_CONTEXT_MAX {
                (context, is_caller) = (entry, false);
            } else {
                has_own_frames |= context == own_context;
                let frame = self.frame(context, entry.wrapping_sub(is_caller.into()), at, writer);
                // Code without a name is one row, however many frames it has.
                if !matches!(frame, Frame::Marker(_)) || self.frames.last() != Some(&frame) {
                    self.frames.push(frame);
                }
                is_caller = true;
            }
        }
        let is_unwound = context != PERF_CONTEXT_USER || !is_caller;
        let leaf = sample.ip.map(|address| self.frame(own_context, address, at, writer));
        if own_context != PERF_CONTEXT_USER && !has_own_frames {
            self.frames.splice(..0, leaf);
        }
        if is_unwound && self.recorded.is_x86_64 {
            self.unwind(sample, at, writer);
        }
        // A precise event blames an instruction that the registers have already left.
        match (self.frames.first_mut(), leaf) {
            (Some(first), Some(leaf)) => *first = leaf,
            _ => self.frames.extend(leaf),
        }
        self.intern(writer)
    }

    fn intern(&mut self, writer: &mut Writer) -> StackId {
        let shared = self
            .frames
            .iter()
            .rev()
            .zip(&self.previous)
            .take_while(|(frame, (old, _))| *frame == old)
            .count();
        self.previous.truncate(shared);
        let mut stack = self.previous.last().map_or(StackId::EMPTY, |&(_, stack)| stack);
        for &frame in self.frames.iter().rev().skip(shared) {
            let id = writer.frame(frame);
            stack = writer.call(stack, id);
            self.previous.push((frame, stack));
        }
        stack
    }

    fn frame(&mut self, context: u64, address: u64, at: &Whereabouts, writer: &mut Writer) -> Frame {
        match (context, at.space.get(&address)) {
            (PERF_CONTEXT_KERNEL, _) => self.kernel_frame(address, writer),
            (PERF_CONTEXT_USER, Some(&Mapping::File { number, shift })) => {
                self.objects.frame(number, address.wrapping_add(shift), writer)
            }
            (PERF_CONTEXT_USER, Some(Mapping::Anonymous)) => self.jit_frame(address, at, writer),
            _ => Frame::Marker(Marker::Unknown),
        }
    }

    fn kernel_frame(&mut self, address: u64, writer: &mut Writer) -> Frame {
        let kernel = self.kernel.get_or_insert_with(|| {
            let RecordedKernel { build_id, release, landmark, .. } = &self.recorded;
            let listing = self.surroundings.kernel_symbols(build_id.as_deref(), release);
            listing.zip(landmark.as_ref()).and_then(|(listing, landmark)| Kernel::parse(listing, landmark)).unwrap_or_else(|| {
                writer.notice("the recorded kernel's symbols cannot be had, so it is shown as one row, <System time>");
                Kernel::default()
            })
        });
        *self.kernel_frames.entry(address).or_insert_with(|| match kernel.function_at(address) {
            Some(name) => self.objects.named(KERNEL, name, address, writer),
            None => Frame::Marker(Marker::SystemTime),
        })
    }

    fn jit_frame(&mut self, address: u64, at: &Whereabouts, writer: &mut Writer) -> Frame {
        let read = || jit_functions(&self.surroundings.jit_map(at.pid).unwrap_or_default());
        match self.jit.entry(at.pid).or_insert_with(read).get(&address) {
            Some(name) => self.objects.named("[JIT]", name, 0, writer),
            None => Frame::Anonymous { process: at.process, address },
        }
    }

    fn unwind(&mut self, sample: &SampleRecord, at: &Whereabouts, writer: &mut Writer) {
        let Some((saved, (stack, filled))) = sample.user_regs.as_ref().zip(sample.user_stack) else { return };
        let mut registers = Registers::default();
        (0..).zip(PERF_REGISTERS).for_each(|(register, own)| registers.set(register, saved.get(own)));
        let stack = stack.as_slice();
        let mut copy = StackCopy {
            sp: registers.get(SP).unwrap_or(0),
            bytes: stack.get(..filled as usize).unwrap_or(&stack),
        };
        let mut frames = std::mem::take(&mut self.frames);
        let known = frames.len();
        let stop =
            erprof_unwind::walk(registers, &mut Walker { stacks: self, at, writer }, &mut copy, |frame| {
                frames.push(frame);
                frames.len() < MAX_DEPTH
            });
        frames.extend(
            (stop != Stop::Complete && frames.len() > known).then_some(Frame::Marker(Marker::TruncatedStack)),
        );
        self.frames = frames;
    }
}

struct StackCopy<'a> {
    sp: u64,
    bytes: &'a [u8],
}

impl Memory for StackCopy<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        u64_at(self.bytes, address.checked_sub(self.sp)? as usize)
    }
}

struct Walker<'a, 's> {
    stacks: &'a mut Stacks<'s>,
    at: &'a Whereabouts<'a>,
    writer: &'a mut Writer,
}

impl Code for Walker<'_, '_> {
    type Frame = Frame;

    fn site(&mut self, pc: Pc) -> Option<(Frame, Site)> {
        let address = pc.within();
        let undescribed = Site { address, rule: Rule::FramePointer, credible: true };
        let &Mapping::File { number, shift } = self.at.space.get(&address)? else {
            return Some((self.stacks.jit_frame(address, self.at, self.writer), undescribed));
        };
        let Object { id, contents } = self.stacks.objects.get(number, self.writer);
        let binary = match contents {
            Ok(binary) => binary,
            Err(row) => return Some((*row, undescribed)),
        };
        let bias = address.wrapping_sub(binary.address_of(address.wrapping_add(shift))?);
        let site = binary.site(pc.at(pc.value().wrapping_sub(bias)), &mut self.stacks.scratch);
        Some((Frame::Code { object: *id, address: site.address }, site))
    }

    fn module(&mut self, address: u64) -> Option<(Module<'_>, u64, &mut Scratch)> {
        let &Mapping::File { number, shift } = self.at.space.get(&address)? else { return None };
        let binary = self.stacks.objects.get(number, self.writer).contents.as_ref().ok()?;
        let linked = binary.address_of(address.wrapping_add(shift))?;
        Some((binary.module(linked), address.wrapping_sub(linked), &mut self.stacks.scratch))
    }
}
