//! Reads `.eh_frame` and `.debug_frame`.

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    NativeEndian, Register, RegisterRule, UnwindContext, UnwindContextStorage, UnwindExpression,
    UnwindSection, UnwindTableRow,
};

use crate::arch::{CALLEE_SAVED, IP, REGISTER_COUNT, SP, WORD};
use crate::{Memory, Pc, Registers, Rule, Section, Step, Stop, expression};

pub(crate) type Bytes<'a> = EndianSlice<'a, NativeEndian>;
type Row = UnwindTableRow<usize, Inline>;

impl From<gimli::Error> for Stop {
    fn from(_: gimli::Error) -> Self {
        Self::Lost
    }
}

/// A register's number, or one that is never known.
pub(crate) fn number(register: Register) -> u8 {
    u8::try_from(register.0).unwrap_or(u8::MAX)
}

struct Inline;

impl UnwindContextStorage<usize> for Inline {
    /// Functions with the Windows calling convention also save vector registers.
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [Row; 4];
}

/// A few kilobytes of working space, kept apart so that it need not be on a small stack.
pub struct Scratch(UnwindContext<usize, Inline>);

impl Default for Scratch {
    fn default() -> Self {
        Self(UnwindContext::new_in())
    }
}

/// Where one function's description lies. Sorted, these stand in for a missing `.eh_frame_hdr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct IndexEntry {
    start: u64,
    offset: usize,
}

/// A section of frame descriptions, with a way to search it.
#[derive(Clone, Copy, Debug)]
pub enum FrameSection<'a> {
    /// `.eh_frame` and its `.eh_frame_hdr`.
    WithHeader(Section<'a>, Section<'a>),
    /// `.eh_frame` and its sorted [`entries`](Self::entries).
    EhFrame(Section<'a>, &'a [IndexEntry]),
    /// `.debug_frame` and its sorted [`entries`](Self::entries).
    DebugFrame(&'a [u8], &'a [IndexEntry]),
}

/// gimli gives the two kinds of section different types.
macro_rules! with_parser {
    ($frames:expr, |$parser:ident| $body:expr) => {
        match *$frames {
            FrameSection::WithHeader(section, _) | FrameSection::EhFrame(section, _) => {
                let $parser = &EhFrame::new(section.bytes, NativeEndian);
                $body
            }
            FrameSection::DebugFrame(bytes, _) => {
                let $parser = &DebugFrame::new(bytes, NativeEndian);
                $body
            }
        }
    };
}

fn parse<'a, S: UnwindSection<Bytes<'a>>>(
    parser: &S,
    bases: &BaseAddresses,
    offset: usize,
) -> Option<FrameDescriptionEntry<Bytes<'a>>> {
    parser.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()
}

impl<'a> FrameSection<'a> {
    /// Where the `.eh_frame` of a searchable `.eh_frame_hdr` begins.
    pub fn eh_frame_address(header: Section<'_>) -> Option<u64> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
        let parsed = EhFrameHdr::new(header.bytes, NativeEndian).parse(&bases, WORD as u8).ok()?;
        parsed.table().and(parsed.eh_frame_ptr().direct().ok())
    }

    fn bases(&self) -> BaseAddresses {
        let bases = BaseAddresses::default();
        match self {
            Self::WithHeader(frames, header) => {
                bases.set_eh_frame(frames.address).set_eh_frame_hdr(header.address)
            }
            Self::EhFrame(frames, _) => bases.set_eh_frame(frames.address),
            Self::DebugFrame(..) => bases,
        }
    }

    /// Visits the description of each function, in the section's order.
    pub fn entries(&self, mut visit: impl FnMut(IndexEntry)) {
        let bases = &self.bases();
        with_parser!(self, |parser| {
            let mut entries = parser.entries(bases);
            while let Ok(Some(entry)) = entries.next() {
                // The linker leaves discarded functions at address 0.
                if let CieOrFde::Fde(partial) = entry
                    && let Some(function) = parse(parser, bases, partial.offset())
                    && function.initial_address() != 0
                    && function.len() != 0
                {
                    visit(IndexEntry { start: function.initial_address(), offset: partial.offset() });
                }
            }
        });
    }

    /// The description of the function around `address`.
    pub(crate) fn find(&self, address: u64) -> Option<Description<'a>> {
        let bases = self.bases();
        let offset = match *self {
            Self::WithHeader(frames, header) => {
                let parsed = EhFrameHdr::new(header.bytes, NativeEndian).parse(&bases, WORD as u8).ok()?;
                let entry = parsed.table()?.lookup(address, &bases).ok()?.direct().ok()?;
                usize::try_from(entry.checked_sub(frames.address)?).ok()?
            }
            Self::EhFrame(_, index) | Self::DebugFrame(_, index) => {
                index[..index.partition_point(|entry| entry.start <= address)].last()?.offset
            }
        };
        let entry = with_parser!(self, |parser| parse(parser, &bases, offset))?;
        entry.contains(address).then_some(Description { section: *self, entry, address })
    }
}

/// The description of a function, to be read at one address.
pub(crate) struct Description<'a> {
    section: FrameSection<'a>,
    entry: FrameDescriptionEntry<Bytes<'a>>,
    address: u64,
}

impl Description<'_> {
    pub(crate) fn function_start(&self) -> u64 {
        self.entry.initial_address()
    }

    fn row<'s>(&self, scratch: &'s mut Scratch) -> gimli::Result<&'s Row> {
        let bases = &self.section.bases();
        with_parser!(&self.section, |parser| {
            self.entry.unwind_info_for_address(parser, bases, &mut scratch.0, self.address)
        })
    }

    pub(crate) fn rule(&self, scratch: &mut Scratch) -> Option<Rule> {
        let row = self.row(scratch).ok()?;
        if matches!(row.register(Register(IP.into())), Some(RegisterRule::Undefined)) {
            return Some(Rule::Outermost);
        }
        Some(as_step(row).filter(|_| !self.entry.is_signal_trampoline()).map_or(Rule::Evaluate, Rule::Step))
    }

    /// Turns `registers` into the caller's, whatever the description says.
    pub(crate) fn evaluate(
        &self,
        registers: &mut Registers,
        memory: &mut impl Memory,
        scratch: &mut Scratch,
    ) -> Result<Pc, Stop> {
        let row = self.row(scratch)?;
        let callee = *registers;
        let compute = |code: &UnwindExpression<usize>, initial, memory: &mut _| {
            let code = with_parser!(&self.section, |parser| code.get(parser))?;
            expression::evaluate(code, self.entry.cie().encoding(), initial, &callee, memory)
        };
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                callee.get(number(*register))?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(code) => compute(code, None, memory)?,
        };
        registers.keep_callee_saved();
        registers.set(SP, Some(cfa));
        for (register, rule) in
            row.registers().filter(|(register, _)| usize::from(register.0) < REGISTER_COUNT)
        {
            let register = number(*register);
            let value = match rule {
                RegisterRule::SameValue => callee.get(register),
                RegisterRule::Offset(offset) => {
                    callee.saved(register, cfa.wrapping_add_signed(*offset), memory)
                }
                RegisterRule::ValOffset(offset) => Ok(cfa.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => callee.get(number(*other)),
                RegisterRule::Expression(code) => {
                    compute(code, Some(cfa), memory).and_then(|slot| callee.saved(register, slot, memory))
                }
                RegisterRule::ValExpression(code) => compute(code, Some(cfa), memory),
                RegisterRule::Constant(value) => Ok(*value),
                RegisterRule::Undefined | RegisterRule::Architectural => Err(Stop::Lost),
            };
            registers.set(register, if register == IP { Some(value?) } else { value.ok() });
        }
        let kind = if self.entry.is_signal_trampoline() { Pc::Interrupted } else { Pc::Return };
        registers.get(IP).map(kind)
    }
}

fn as_step(row: &Row) -> Option<Step> {
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    let mut step = Step { base: number(register), ..Step::plain(offset.try_into().ok()?) };
    let mut returns_normally = false;
    for (register, rule) in row.registers() {
        match (number(*register), rule) {
            (IP, &RegisterRule::Offset(offset)) => returns_normally = offset == -(WORD as i64),
            (SP, _) => return None,
            (_, RegisterRule::SameValue) => {}
            (register, rule) => {
                let Some(slot) = CALLEE_SAVED.iter().position(|&saved| saved == register) else { continue };
                let &RegisterRule::Offset(offset @ (..=-1 | 1..)) = rule else { return None };
                step.saved[slot] = offset.try_into().ok()?;
            }
        }
    }
    returns_normally.then_some(step)
}
