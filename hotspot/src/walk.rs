//! Walks a run of frames in generated code, from where native code ends to where it goes on.

use std::ops::Range;

use erprof_format::{Frame, INTERPRETER, SymbolId};
use erprof_unwind::{FP, Memory, Pc, Registers, SP, Stop};

use crate::arch::{
    self, BYTECODE_POINTER, BYTECODE_SLOT, CALLERS_SP_SLOT, Caller, Cursor, METHOD, METHOD_SLOT,
};
use crate::code::Code;
use crate::layout::{Error, Layout};
use crate::methods::Methods;
use crate::names::{LineTable, MethodText};
use crate::remote::{Paged, Remote};

/// For how many nanoseconds code that was on a stack is taken to stay. To lose its place, it must
/// first leave every stack, and then be collected.
const TRUST: u64 = 20_000_000;
/// Code that keeps being seen is checked this often all the same.
const LONGEST_TRUST: u64 = 200_000_000;
const MOST_FRAMES: usize = 16_384;
/// A guess that leads through this many whole frames is taken to be right, wherever it then ends.
const CONVINCING_STEPS: usize = 4;
/// Code that has been freed since it ran, or whose JVM has ended or is still starting.
pub const UNKNOWN_CODE: &str = "<Unknown JVM code>";

/// Gives numbers to what a walk finds.
pub trait Names {
    /// For a Java method.
    fn method(&mut self, method: MethodText<'_>, lines: &LineTable) -> SymbolId;
    /// For other generated code.
    fn stub(&mut self, name: &str) -> SymbolId;
}

/// What every step of a walk has at hand.
pub struct Context<'a> {
    /// The JVM's memory as it is now, which may be some milliseconds after the stack was copied.
    pub memory: &'a dyn Remote,
    /// Where names go.
    pub names: &'a mut dyn Names,
    /// The time in nanoseconds.
    pub now: u64,
}

impl Context<'_> {
    pub(crate) fn stub(&mut self, name: &str) -> Frame {
        Frame::Named { symbol: self.names.stub(name), line: 0, address: 0, is_inlined: false }
    }
}

/// When some code was last on a stack, and when it was last checked.
pub(crate) struct Trust {
    seen: u64,
    checked: u64,
}

impl Trust {
    pub fn new(now: u64) -> Self {
        Self { seen: now, checked: now }
    }

    /// Says that it is on a stack again, and tells whether it is to be checked.
    pub fn is_due(&mut self, now: u64) -> bool {
        let is_due =
            now.saturating_sub(self.seen) > TRUST || now.saturating_sub(self.checked) > LONGEST_TRUST;
        *self = Self { seen: now, checked: if is_due { now } else { self.checked } };
        is_due
    }
}

/// One way in which the innermost frame may lie.
struct Guess {
    /// What it then runs, innermost first.
    own: Vec<Frame>,
    caller: Caller,
}

impl Guess {
    fn each(own: &[Frame], callers: impl IntoIterator<Item = Caller>) -> Vec<Self> {
        callers.into_iter().map(|caller| Self { own: own.to_vec(), caller }).collect()
    }
}

/// How a run of frames ended.
#[derive(Clone, Copy)]
enum Ending {
    /// At the stub by which the JVM calls Java code, and then at this native frame.
    Entered(Cursor),
    /// At a stub that seems to have been called by this native frame, as that of an upcall is.
    Called(Cursor),
    /// At the last of a virtual thread's frames that are on the stack. The others are in the heap.
    Suspended,
    Stopped(Stop),
}

/// Where a guess leads.
struct Attempt {
    frames: Vec<Frame>,
    /// How many whole frames it passed.
    steps: usize,
    ending: Ending,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Credit {
    None,
    Likely,
    Certain,
}

impl Attempt {
    fn credit(&self) -> Credit {
        match self.ending {
            Ending::Entered(_) | Ending::Suspended => Credit::Certain,
            Ending::Called(_) if self.steps > 0 => Credit::Certain,
            _ if self.steps >= CONVINCING_STEPS => Credit::Certain,
            Ending::Called(_) => Credit::Likely,
            Ending::Stopped(_) => Credit::None,
        }
    }
}

/// Walks the stacks of one JVM.
pub struct Walker {
    code: Code,
    methods: Methods,
    interpreter: Range<u64>,
    interpreter_frame: Frame,
    /// Where Java code returns to when the JVM has called it.
    entry: u64,
    entry_frame: Frame,
}

impl Walker {
    /// Finds the JVM's code.
    pub fn new(layout: &Layout, context: &mut Context<'_>) -> Result<Self, Error> {
        let memory = context.memory;
        let queue = layout.value(memory, "AbstractInterpreter::_code")?;
        let bounds = layout.fields("StubQueue", ["_stub_buffer", "_buffer_limit"])?;
        let [Some(start), Some(length)] = bounds.map(|field| memory.field(queue, field)) else {
            return Err(Error::Unreadable);
        };
        Ok(Self {
            code: Code::new(layout, memory)?,
            methods: Methods::new(layout)?,
            interpreter: start..start.saturating_add(length),
            entry: layout.value(memory, "StubRoutines::_call_stub_return_address")?,
            interpreter_frame: context.stub(INTERPRETER),
            entry_frame: context.stub("call_stub"),
        })
    }

    /// Whether the JVM keeps generated code at an address.
    pub fn contains(&self, address: u64) -> bool {
        self.code.contains(address)
    }

    /// Adds the frames from `pc` outwards, and gives the native frame that called them.
    ///
    /// The innermost frame may be half built, or have pushed anything. So each way in which it may
    /// lie is tried, the likeliest first, until one leads on to where the JVM entered Java code.
    pub fn walk(
        &mut self,
        (pc, registers): (Pc, &Registers),
        stack: &mut dyn Memory,
        context: &mut Context<'_>,
        frames: &mut Vec<Frame>,
    ) -> Result<(Pc, Registers), Stop> {
        let memory = &Paged::<1024>::new(context.memory);
        let context = &mut Context { memory, names: context.names, now: context.now };
        let top = Cursor { pc: pc.value(), sp: registers.get(SP)?, fp: registers.get(FP).unwrap_or(0) };
        let Some((guesses, least_bytes)) = self.guesses(pc, top, registers, stack, context) else {
            frames.push(context.stub(UNKNOWN_CODE));
            return Err(Stop::Lost);
        };
        let own = guesses.last().map(|guess| guess.own.clone()).unwrap_or_default();
        let mut best = self.best_of(guesses, None, stack, context);
        if best.as_ref().is_none_or(|best| best.credit() < Credit::Certain) {
            let beyond = Cursor { sp: top.sp.wrapping_add(least_bytes), ..top };
            let callers = arch::searched(beyond, stack, |pc| self.contains(pc));
            best = self.best_of(Guess::each(&own, callers), best, stack, context);
        }
        let best = best.ok_or(Stop::Lost)?;
        frames.extend(best.frames);
        match best.ending {
            Ending::Entered(caller) | Ending::Called(caller) => {
                let mut registers = Registers::at(caller.pc, caller.sp);
                registers.set(FP, Some(caller.fp));
                Ok((Pc::Return(caller.pc), registers))
            }
            Ending::Suspended => Err(Stop::Lost),
            Ending::Stopped(stop) => Err(stop),
        }
    }

    fn best_of(
        &mut self,
        guesses: Vec<Guess>,
        mut best: Option<Attempt>,
        stack: &mut dyn Memory,
        context: &mut Context<'_>,
    ) -> Option<Attempt> {
        for Guess { own, caller } in guesses {
            let (mut frames, mut steps) = (own, 0);
            let ending =
                caller.and_then(|caller| self.follow(caller, stack, context, &mut frames, &mut steps));
            let attempt = Attempt { frames, steps, ending: ending.unwrap_or_else(Ending::Stopped) };
            if attempt.credit() == Credit::Certain {
                return Some(attempt);
            }
            if best.as_ref().is_none_or(|best| attempt.credit() > best.credit()) {
                best = Some(attempt);
            }
        }
        best
    }

    /// The guesses about the innermost frame. Should all fail, it has at least so many bytes
    /// below its return address.
    fn guesses(
        &mut self,
        pc: Pc,
        top: Cursor,
        registers: &Registers,
        stack: &mut dyn Memory,
        context: &mut Context<'_>,
    ) -> Option<(Vec<Guess>, u64)> {
        let entering = arch::entering(top, registers, stack);
        if self.interpreter.contains(&top.pc) {
            let callee = registers.get(METHOD).ok().filter(|_| !entering.is_empty());
            let callee = callee.and_then(|method| Some(self.methods.at(method, context)?.frame(0, true)));
            let mut guesses =
                Guess::each(&Vec::from_iter(callee.into_iter().chain([self.interpreter_frame])), entering);
            guesses.extend(Guess::each(&[self.interpreter_frame], arch::leaving(top, registers, stack)));
            let mut own = Vec::new();
            let caller = self.interpreted(top, registers, stack, context, &mut own);
            guesses.push(Guess { own, caller });
            return Some((guesses, 0));
        }
        let shape = self.code.shape(top.pc, context)?;
        let own = self.code.frames(top.pc, &mut self.methods, context)?.to_vec();
        if shape.is_method {
            let caller = arch::in_method(pc, top, shape, stack, context.memory);
            return Some((vec![Guess { own, caller }], shape.frame_bytes.saturating_sub(8)));
        }
        // A stub without a frame of its own may have the frame pointer of an interpreted caller.
        let is_borrowed =
            top.slot(METHOD_SLOT, stack).and_then(|method| self.methods.at(method, context)).is_some();
        let callers = arch::in_stub(pc, top, shape, is_borrowed, stack);
        Some((Guess::each(&own, entering.into_iter().chain(callers)), 0))
    }

    /// Follows frames that are whole.
    fn follow(
        &mut self,
        mut at: Cursor,
        stack: &mut dyn Memory,
        context: &mut Context<'_>,
        frames: &mut Vec<Frame>,
        steps: &mut usize,
    ) -> Result<Ending, Stop> {
        while frames.len() < MOST_FRAMES {
            let caller = if at.pc == self.entry {
                let caller = at.linked(stack)?;
                frames.push(self.entry_frame);
                return Ok(Ending::Entered(caller));
            } else if self.interpreter.contains(&at.pc) {
                self.interpreted(at, &Registers::default(), stack, context, frames)?
            } else if !self.contains(at.pc) {
                return arch::follows_call(at.pc, context.memory)
                    .then_some(Ending::Called(at))
                    .ok_or(Stop::Lost);
            } else {
                let shape = self.code.shape(at.pc, context).ok_or(Stop::Lost)?;
                if shape.is_continuation {
                    return Ok(Ending::Suspended);
                }
                let pc = shape.original_pc.map_or(Some(at.pc), |slot| stack.read(at.sp.wrapping_add(slot)));
                let own = self.code.frames(pc.ok_or(Stop::Unreadable)?, &mut self.methods, context);
                frames.extend(own.ok_or(Stop::Lost)?);
                at.caller(shape, stack)?
            };
            at = Some(caller).filter(|caller| caller.sp > at.sp).ok_or(Stop::Lost)?;
            *steps += 1;
        }
        Err(Stop::TooDeep)
    }

    /// Adds an interpreted frame, and gives its caller. Registers may be ahead of its slots.
    fn interpreted(
        &mut self,
        at: Cursor,
        registers: &Registers,
        stack: &mut dyn Memory,
        context: &mut Context<'_>,
        frames: &mut Vec<Frame>,
    ) -> Caller {
        let caller = at.linked(stack);
        let address = caller.ok().and_then(|_| at.slot(METHOD_SLOT, stack).or(registers.get(METHOD).ok()));
        let method = address.and_then(|address| self.methods.at(address, context));
        frames.extend(method.as_ref().map(|method| {
            let mut pointers =
                registers.get(BYTECODE_POINTER).into_iter().chain(at.slot(BYTECODE_SLOT, stack));
            let pointer = pointers.find(|pointer| method.code.contains(pointer));
            method.frame(pointer.map_or(0, |pointer| pointer - method.code.start) as u32, true)
        }));
        frames.push(self.interpreter_frame);
        let caller = caller?;
        method.and(at.slot(CALLERS_SP_SLOT, stack)).map(|sp| Cursor { sp, ..caller }).ok_or(Stop::Lost)
    }
}
