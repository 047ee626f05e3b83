//! One executable or library: all its sources of knowledge about frames, best first.

use crate::cfi::Description;
use crate::{FrameSection, GoTable, Memory, Pc, Registers, Rule, Scratch, Site, Stop, arch};

/// The dynamic loader's entry point has no description; its calls lie this close to it.
const ENTRY_CODE_BYTES: u64 = 64;

/// Bytes of a module, with the address that it gives them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Section<'a> {
    /// The address of the first byte.
    pub address: u64,
    /// The contents.
    pub bytes: &'a [u8],
}

impl<'a> Section<'a> {
    /// The bytes before `address`, and those from it on.
    pub fn split_at(&self, address: u64) -> Option<(&'a [u8], &'a [u8])> {
        self.bytes.split_at_checked(usize::try_from(address.checked_sub(self.address)?).ok()?)
    }
}

/// What is needed to walk through a module. All addresses are its own, without the load bias.
#[derive(Clone, Copy, Debug, Default)]
pub struct Module<'a> {
    /// The executable segment in question.
    pub code: Section<'a>,
    /// The entry point, or 0.
    pub entry: u64,
    /// Its `.eh_frame` and `.debug_frame`.
    pub frames: [Option<FrameSection<'a>>; 2],
    /// Its Go functions.
    pub go: Option<GoTable<'a>>,
}

impl<'a> Module<'a> {
    fn describe(&self, address: u64) -> Option<Description<'a>> {
        self.frames.iter().flatten().find_map(|section| section.find(address))
    }

    /// All that the walk needs to know of a position. Slow enough to be worth caching.
    pub fn site(&self, pc: Pc, scratch: &mut Scratch) -> Site {
        let (before, code) = self.code.split_at(pc.value()).unwrap_or_default();
        let exactly = |rule| Site { address: pc.value(), rule, credible: true };
        if arch::is_signal_return(code) {
            return exactly(Rule::Signal);
        }
        let interrupted = matches!(pc, Pc::Interrupted(_));
        let credible = interrupted || arch::ends_with_call(before);
        if !credible {
            // Go plants return addresses: to begin a goroutine, and to preempt one.
            if let Some(rule) = self.go.and_then(|go| go.rule(pc.value())) {
                return Site { credible: rule == Rule::Outermost, ..exactly(rule) };
            }
            // `makecontext` and its kind plant a function's start beneath a new stack.
            if self.describe(pc.value()).is_some_and(|function| function.function_start() == pc.value()) {
                return exactly(Rule::Outermost);
            }
        }
        let address = pc.within();
        let rule = (self.go.and_then(|go| go.rule(address)))
            .or_else(|| self.describe(address)?.rule(scratch))
            .or_else(|| {
                (self.entry != 0 && address.wrapping_sub(self.entry) < ENTRY_CODE_BYTES)
                    .then_some(Rule::Outermost)
            })
            .or_else(|| arch::read_frame(before, code).filter(|_| interrupted).map(Rule::Step))
            .or_else(|| arch::returning_frame(code).map(Rule::Step))
            .unwrap_or(Rule::FramePointer);
        Site { address, rule, credible }
    }

    /// Carries out [`Rule::Evaluate`]: turns `registers` into the caller's, and gives its position.
    pub fn evaluate(
        &self,
        address: u64,
        registers: &mut Registers,
        memory: &mut impl Memory,
        scratch: &mut Scratch,
    ) -> Result<Pc, Stop> {
        self.describe(address).ok_or(Stop::Lost)?.evaluate(registers, memory, scratch)
    }

    /// The bytes that the function around `address` takes for its variables, unless it takes more later.
    pub(crate) fn reserved_bytes(&self, address: u64) -> Option<u64> {
        let start = self.describe(address)?.function_start();
        Some(arch::reserved_bytes(self.code.split_at(start)?.1.get(..(address - start) as usize)?))
    }

    /// The target of the direct call that returns to `address`.
    pub fn called_before(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_add_signed(arch::direct_call(self.code.split_at(address)?.0)?.into()))
    }
}
