//! The stack of a call, at the price of one table entry and one load for each frame that changed.
//!
//! The outer frames are mostly those of the thread's last stack. Their return addresses are
//! checked where they lie, which unlike walking needs no load to wait for another, and the walk
//! ends where it meets them. The collector is sent only the frames that differ.

mod bounds;
mod general;
mod rules;
mod trail;

use core::hint::{cold_path, select_unpredictable};
use core::sync::atomic::Ordering::Acquire;

use erprof_trace_protocol::Record;

use self::bounds::{Home, Probe};
use self::general::General;
use self::rules::Kind;
pub use self::rules::Rules;
use self::trail::{Guard, Trail};
use crate::arch::Saved;
use crate::hook::Call;
use crate::lane::Writer;
use crate::process::PROCESS;
use crate::session::Session;

/// # Safety
/// The word must be readable.
#[inline(always)]
unsafe fn load(address: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { (address as *const u64).read_unaligned() }
}

/// Valid, and empty, as zeros.
#[repr(C)]
pub struct Stack {
    /// Whether the trail is a whole stack on the home stack, and so may be built on.
    reusable: bool,
    unloads: u32,
    home: Home,
    trail: Trail,
    pub general: General,
}

impl Stack {
    pub fn restart(&mut self) {
        (self.reusable, self.home) = (false, Home::default());
    }

    /// Publishes `record` with the stack of `call`, which ends in the real function.
    #[inline(always)]
    pub fn record(&mut self, session: &Session, lane: &mut Writer, call: Call<'_>, record: Record) {
        let leaf = call.hook.resolved() as u64 + 1;
        if PROCESS.rules.get(leaf).is_none() {
            self.general.learn(session, lane, leaf);
        }
        if self.walk_quickly(session, lane, call.frame).is_none() {
            self.walk_slowly(session, lane, call.frame.return_address);
        }
        self.trail.send(session, lane, record, leaf);
    }

    #[inline(never)]
    fn walk_quickly(&mut self, session: &Session, lane: &mut Writer, hook: &Saved) -> Option<()> {
        let mut sp = hook.caller_stack() as u64;
        let mut fp_slot = (&raw const hook.frame_pointer).expose_provenance() as u64;
        let at_home = self.home.holds(sp);
        let unloads = PROCESS.unloads.load(Acquire);
        let reusable = (core::mem::replace(&mut self.unloads, unloads) == unloads) & self.reusable & at_home;
        // SAFETY: the home stack stays readable.
        let mut shared = if reusable { unsafe { self.trail.intact(sp) } } else { 0 };
        // Below this position the stack is readable, and holds no frame of the trail.
        let mut edge = if at_home { self.trail.sp_of(shared).unwrap_or(self.home.top()) } else { 0 };
        let mut probe = Probe::beside(sp - 8);
        let (mut count, mut guards) = (0, 0);
        loop {
            while sp >= edge {
                if shared == 0 {
                    cold_path();
                    (!at_home && probe.admits(fp_slot) && probe.admits(sp - 8)).then_some(())?;
                    break;
                }
                // SAFETY: the slot lies in a frame that has been passed.
                if sp == edge && unsafe { self.trail.joins_at(sp, fp_slot) } {
                    return self.trail.graft(shared, count, guards);
                }
                shared -= 1;
                edge = self.trail.sp_of(shared).unwrap_or(self.home.top());
            }
            // SAFETY: all up to `sp` has just been found readable.
            let ip = unsafe { load(sp - 8) };
            let rule = PROCESS.rules.get(ip).unwrap_or_else(|| self.general.learn(session, lane, ip));
            self.trail.note(count, ip, sp)?;
            count += 1;
            if !rule.is_from_stack() {
                // SAFETY: as above.
                let fp = unsafe { load(fp_slot) };
                match rule.kind() {
                    Kind::FromFrame if (sp..1 << 62).contains(&fp) => {
                        self.trail.note_guard(guards, Guard { sp, slot: fp_slot, fp });
                        (sp, guards) = (fp, guards + 1);
                    }
                    Kind::Outermost => {
                        self.reusable = at_home && rule.bytes() == 0;
                        self.trail.note(count - 1, ip + rule.bytes(), sp)?;
                        return self.trail.graft(0, count, guards);
                    }
                    _ => return None,
                }
            }
            sp += rule.bytes();
            fp_slot = select_unpredictable(rule.saved_at() != 0, sp - rule.saved_at(), fp_slot);
        }
    }

    #[cold]
    fn walk_slowly(&mut self, session: &Session, lane: &mut Writer, return_address: u64) {
        self.trail.replace(|visit| self.general.walk(session, lane, &self.home, return_address, visit));
        self.reusable = false;
    }

    /// Takes a stack that some other `walk` gives, as [`Trail::replace`] does.
    pub fn replace(&mut self, walk: impl FnOnce(&mut dyn FnMut(u64) -> bool) -> bool) {
        self.trail.replace(walk);
        self.reusable = false;
    }

    /// Publishes `record` with that stack, and then `leaf`.
    pub fn send(&mut self, session: &Session, lane: &mut Writer, record: Record, leaf: u64) {
        self.trail.send(session, lane, record, leaf);
    }
}
