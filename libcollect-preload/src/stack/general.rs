//! The slow side of walking: reading frame descriptions, and frames that no quick rule fits.
//!
//! It needs more stack than a hook can count on, so it runs on its own. Signals are blocked
//! meanwhile, since their handlers would run there too.

use core::mem::MaybeUninit;

use erprof_unwind::{Code, Memory, Module, Pc, Rule, Scratch, Section, Site, Stop, walk};

use super::bounds::{Home, Probe};
use super::rules::Quick;
use crate::lane::Writer;
use crate::modules::Loaded;
use crate::process::PROCESS;
use crate::session::Session;
use crate::{arch, sys};

const STACK_BYTES: usize = 128 << 10;
const CACHED_SITES: usize = 251;
/// Enough bytes to hold a call instruction.
const CALL_BYTES: u64 = 8;

/// Valid, and empty, as zeros.
#[repr(C)]
pub struct General {
    stack: [MaybeUninit<u128>; STACK_BYTES / 16],
    sites: Sites,
}

/// Recent answers about return addresses: each with the address that names its frame.
#[repr(C)]
struct Sites {
    unloads: u32,
    addresses: [u64; CACHED_SITES],
    answers: [MaybeUninit<(u64, Site)>; CACHED_SITES],
}

impl General {
    fn aside(&mut self, mut work: impl FnMut(&mut Sites)) {
        sys::with_signals_blocked(|| arch::on_stack(&mut self.stack, &mut || work(&mut self.sites)));
    }

    /// Tells the collector of the module around an address, if there is one.
    pub fn announce(&mut self, session: &Session, lane: &mut Writer, address: usize) {
        if let Some(module) = Loaded::around(address)
            && !PROCESS.announced.contains(module.extent().start)
        {
            self.aside(|_| module.announce(session, lane));
        }
    }

    /// Works out the rule for a return address, and shares it once its module is announced.
    #[cold]
    #[inline(never)]
    pub fn learn(&mut self, session: &Session, lane: &mut Writer, address: u64) -> Quick {
        let mut rule = Quick::HARD;
        self.aside(|_| {
            if let Some((bias, site)) = describe(session, lane, Pc::Return(address), &mut Scratch::default())
            {
                rule = Quick::of(site, address.wrapping_sub(bias));
                PROCESS.rules.insert(address, rule);
            }
        });
        rule
    }

    /// Visits the frames from the hook's caller at `return_address` outwards, while `visit` agrees.
    /// Returns whether that reached the outermost.
    #[inline(never)]
    pub fn walk(
        &mut self,
        session: &Session,
        lane: &mut Writer,
        home: &Home,
        return_address: u64,
        mut visit: impl FnMut(u64) -> bool,
    ) -> bool {
        let (registers, mut stop) = (arch::registers(), Stop::Lost);
        self.aside(|sites| {
            let unloads = PROCESS.unloads.load(core::sync::atomic::Ordering::Acquire);
            if core::mem::replace(&mut sites.unloads, unloads) != unloads {
                sites.addresses.fill(0);
            }
            let mut code = LoadedCode { session, lane, sites, scratch: Scratch::default() };
            let mut memory = OwnMemory { home, probe: Probe::beside((&raw const registers).addr() as u64) };
            let mut outside = false;
            stop = walk(registers, &mut code, &mut memory, |frame| {
                outside |= frame == return_address;
                !outside || visit(frame)
            });
        });
        stop == Stop::Complete
    }
}

/// The load bias and the site of a position in a module.
fn describe(session: &Session, lane: &mut Writer, pc: Pc, scratch: &mut Scratch) -> Option<(u64, Site)> {
    let module = Loaded::around(pc.within() as usize)?;
    module.announce(session, lane);
    let bias = module.bias as u64;
    Some((bias, module.for_walking(pc.within() as usize).site(pc.at(pc.value().wrapping_sub(bias)), scratch)))
}

/// The site of a position in generated code, unless no memory is there.
fn describe_anonymous(pc: Pc, scratch: &mut Scratch) -> Option<(u64, Site)> {
    let end = pc.value();
    let readable = |address: &u64| sys::is_readable(*address as usize);
    Some(pc.within()).filter(readable)?;
    let start =
        end.checked_sub(CALL_BYTES).filter(readable).unwrap_or(pc.within() & !(arch::PAGE as u64 - 1));
    // SAFETY: the pages at both ends are readable.
    let bytes = unsafe { core::slice::from_raw_parts(start as *const u8, (end - start) as usize) };
    let site = Module { code: Section { address: start, bytes }, ..Module::default() }.site(pc, scratch);
    Some((0, Site { rule: Rule::FramePointer, ..site }))
}

struct LoadedCode<'a> {
    session: &'a Session,
    lane: &'a mut Writer,
    sites: &'a mut Sites,
    scratch: Scratch,
}

impl Code for LoadedCode<'_> {
    type Frame = u64;

    fn site(&mut self, pc: Pc) -> Option<(u64, Site)> {
        // The complement of an address in user space is none.
        let key = if matches!(pc, Pc::Return(_)) { pc.value() } else { !pc.value() };
        let index = (key % CACHED_SITES as u64) as usize;
        if key != 0 && self.sites.addresses[index] == key {
            // SAFETY: an answer is stored with every key.
            return Some(unsafe { self.sites.answers[index].assume_init() });
        }
        let (bias, site) = describe(self.session, self.lane, pc, &mut self.scratch)
            .or_else(|| describe_anonymous(pc, &mut self.scratch))?;
        self.sites.addresses[index] = key;
        Some(*self.sites.answers[index].write((site.address.wrapping_add(bias).wrapping_add(1), site)))
    }

    fn module(&mut self, address: u64) -> Option<(Module<'_>, u64, &mut Scratch)> {
        let module = Loaded::around(address as usize)?;
        Some((module.for_walking(address as usize), module.bias as u64, &mut self.scratch))
    }
}

struct OwnMemory<'a> {
    home: &'a Home,
    probe: Probe,
}

impl Memory for OwnMemory<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        // SAFETY: it has just been found readable.
        (self.home.covers(address) || self.probe.admits(address)).then(|| unsafe { super::load(address) })
    }
}
