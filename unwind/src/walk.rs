//! The walk itself: from one frame to the next, with a reason for every stop.

use crate::arch::{self, CALLEE_SAVED, FP, IP, SP, WORD};
use crate::{Module, Pc, Registers, Rule, Scratch, Site, Step, Stop};

/// The largest frame in which to look for a Go function's return address.
const MAX_SWITCHING_FRAME: u64 = 4096;

/// The target's memory.
pub trait Memory {
    /// The word at `address`, if it can be had.
    fn read(&mut self, address: u64) -> Option<u64>;
}

/// The target's code.
pub trait Code {
    /// How the implementor names a frame.
    type Frame;

    /// The frame at a position in the target's memory and its site, unless no code is there.
    /// Code outside any module has [`Rule::FramePointer`].
    fn site(&mut self, pc: Pc) -> Option<(Self::Frame, Site)>;

    /// The module around an address in the target's memory, its load bias, and working space.
    fn module(&mut self, address: u64) -> Option<(Module<'_>, u64, &mut Scratch)>;
}

/// Visits each frame, innermost first, for as long as `visit` returns true.
pub fn walk<C: Code>(
    mut registers: Registers,
    code: &mut C,
    memory: &mut impl Memory,
    visit: impl FnMut(C::Frame) -> bool,
) -> Stop {
    match registers.get(IP) {
        Ok(ip) => resume(&mut Pc::Interrupted(ip), &mut registers, code, memory, visit),
        Err(stop) => stop,
    }
}

/// Like [`walk`], from any frame. After [`Stop::NotCode`], the position and the registers are those
/// of the frame that `code` did not know, from which another walker may go on.
pub fn resume<C: Code>(
    position: &mut Pc,
    registers: &mut Registers,
    code: &mut C,
    memory: &mut impl Memory,
    mut visit: impl FnMut(C::Frame) -> bool,
) -> Stop {
    let mut frames = || {
        let mut described = true;
        loop {
            let pc = *position;
            let (frame, site) = code.site(pc).ok_or(Stop::NotCode)?;
            if !described && !site.credible {
                return Err(Stop::Lost);
            }
            if !visit(frame) {
                return Err(Stop::TooDeep);
            }
            described = site.rule != Rule::FramePointer;
            if let Rule::Step(step @ Step { base: FP, .. }) = site.rule
                && registers.get(FP).is_err()
            {
                let frame = infer_frame_pointer(pc, site, step, registers, code, memory);
                registers.set(FP, Some(frame.ok_or(Stop::UnknownRegister)?));
            }
            *position = to_caller(pc, site, registers, code, memory)?;
            // Some runtimes end a stack with a null return address.
            if described && *position == Pc::Return(0) {
                return Ok(Stop::Complete);
            }
        }
    };
    frames().unwrap_or_else(|stop| stop)
}

fn to_caller(
    pc: Pc,
    site: Site,
    registers: &mut Registers,
    code: &mut impl Code,
    memory: &mut impl Memory,
) -> Result<Pc, Stop> {
    let caller = match site.rule {
        Rule::Outermost => return Err(Stop::Complete),
        Rule::Step(step) => Pc::Return(take_step(step, registers, memory)?),
        Rule::FramePointer => Pc::Return(follow_frame_pointer(registers, memory)?),
        Rule::StackSwitch(function) => Pc::Return(find_switching_caller(function, registers, code, memory)?),
        Rule::Signal => {
            *registers = arch::signal_context(registers.get(SP)?, memory)?;
            Pc::Interrupted(registers.get(IP)?)
        }
        Rule::Evaluate => {
            let (module, _, scratch) = code.module(pc.within()).ok_or(Stop::NotCode)?;
            let sp = registers.get(SP)?;
            let caller = module.evaluate(site.address, registers, memory, scratch)?;
            if caller == pc && registers.get(SP)? == sp {
                return Err(Stop::Lost);
            }
            caller
        }
    };
    registers.set(IP, Some(caller.value()));
    Ok(caller)
}

/// For a sleeping thread the kernel tells only the stack pointer. The frame pointer lies as far
/// above it as the prologue says, which is believed if a return address is then where it belongs.
#[cold]
fn infer_frame_pointer(
    pc: Pc,
    site: Site,
    step: Step,
    registers: &Registers,
    code: &mut impl Code,
    memory: &mut impl Memory,
) -> Option<u64> {
    let pushed = step
        .saved
        .into_iter()
        .min()
        .map_or(0, |lowest| u64::from(lowest.unsigned_abs()).saturating_sub(2 * WORD));
    let reserved = code.module(pc.within())?.0.reserved_bytes(site.address)?;
    let frame = registers.get(SP).ok()?.checked_add(pushed + reserved)?;
    let (_, caller) = code.site(Pc::Return(memory.read(frame.checked_add(WORD)?)?))?;
    (caller.credible && caller.rule != Rule::FramePointer).then_some(frame)
}

impl Registers {
    /// The caller's value of a register that this frame saved at `slot`.
    #[inline]
    pub(crate) fn saved(&self, register: u8, slot: u64, memory: &mut impl Memory) -> Result<u64, Stop> {
        match memory.read(slot) {
            Some(value) => Ok(value),
            // In an epilogue the description lags: a slot below the stack pointer has been popped.
            None if register != IP && slot < self.get(SP)? => self.get(register),
            None => Err(Stop::Unreadable),
        }
    }
}

fn take_step(step: Step, registers: &mut Registers, memory: &mut impl Memory) -> Result<u64, Stop> {
    let cfa = registers.get(step.base)?.wrapping_add_signed(step.offset.into());
    if cfa == registers.get(SP)? {
        return Err(Stop::Lost);
    }
    let return_address = memory.read(cfa.wrapping_sub(WORD)).ok_or(Stop::Unreadable)?;
    for (register, offset) in CALLEE_SAVED.into_iter().zip(step.saved) {
        if offset != 0 {
            let value = registers.saved(register, cfa.wrapping_add_signed(offset.into()), memory);
            registers.set(register, value.ok());
        }
    }
    registers.keep_callee_saved();
    registers.set(SP, Some(cfa));
    Ok(return_address)
}

/// ```text
/// FP + 8  return address
/// FP      the caller's FP
/// ```
fn follow_frame_pointer(registers: &mut Registers, memory: &mut impl Memory) -> Result<u64, Stop> {
    let frame = registers.get(FP)?;
    if frame == 0 || !frame.is_multiple_of(WORD) {
        return Err(Stop::Lost);
    }
    let outer = memory.read(frame).ok_or(Stop::Unreadable)?;
    let return_address = memory.read(frame.wrapping_add(WORD)).ok_or(Stop::Unreadable)?;
    *registers = Registers::at(return_address, frame.wrapping_add(2 * WORD));
    registers.set(FP, Some(outer).filter(|&outer| outer != frame));
    Ok(return_address)
}

/// The frame pointer still marks the top of the caller's frame, on the stack that was left. Its
/// bottom is the word that returns from a call to `function` and implies a frame of just that size.
fn find_switching_caller(
    function: u64,
    registers: &mut Registers,
    code: &mut impl Code,
    memory: &mut impl Memory,
) -> Result<u64, Stop> {
    let frame = registers.get(FP)?;
    for depth in (WORD..MAX_SWITCHING_FRAME).step_by(WORD as usize) {
        let slot = frame.wrapping_sub(depth);
        let candidate = memory.read(slot).ok_or(Stop::Unreadable)?;
        let Some((module, bias, scratch)) = code.module(candidate) else { continue };
        let address = candidate.wrapping_sub(bias);
        if module.called_before(address) == Some(function)
            && matches!(module.site(Pc::Return(address), scratch).rule,
                Rule::Step(step) if step.offset as u64 == depth + WORD)
        {
            registers.set(SP, Some(slot.wrapping_add(WORD)));
            return Ok(candidate);
        }
    }
    Err(Stop::Lost)
}
