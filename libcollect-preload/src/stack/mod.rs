//! The stack of a call, at the price of one table entry and one load for each frame that changed.
//!
//! The outer frames are mostly those of the thread's last stack. Their return addresses are
//! checked where they lie, which unlike walking needs no load to wait for another, and the walk
//! ends where it meets them. The collector is sent only the frames that differ.

mod bounds;
mod general;
mod rules;

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use erprof_trace_protocol::{MAX_DEPTH, MAX_TAIL_WORDS, Record, TRUNCATED};

use self::bounds::{Home, Probe};
use self::general::General;
pub use self::rules::Rules;
use self::rules::{Kind, Quick};
use crate::hook::Call;
use crate::lane::Writer;
use crate::process::PROCESS;
use crate::session::Session;

/// Leaves room for the traced function, and for the mark of a truncated stack.
const MAX_FRAMES: usize = MAX_DEPTH - 2;

/// # Safety
/// The word must be readable.
#[inline(always)]
unsafe fn load(address: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { (address as *const u64).read_unaligned() }
}

/// A function's registers at the moment of its call.
#[derive(Clone, Copy)]
#[repr(C)]
struct Frame {
    /// Where it goes on. This is the word just below `sp`.
    ip: u64,
    sp: u64,
    fp: u64,
    /// How far below `sp` its callee saved `fp`; 0 if it did not.
    fp_saved_at: u16,
    /// Whether the frames from here outwards depend on `fp`.
    needs_fp: bool,
    rule: Quick,
}

/// Valid, and empty, as zeros.
#[repr(C)]
pub struct Stack {
    /// How many of `frames` the last stack has.
    depth: usize,
    /// How many of them it shared with the one before.
    kept: usize,
    /// How many of them may be built on: all, or none.
    reusable: usize,
    leaf: u64,
    unloads: u32,
    home: Home,
    /// Outermost first.
    frames: [Frame; MAX_DEPTH],
    /// The frames just walked, innermost first.
    fresh: [Frame; MAX_FRAMES],
    pub general: General,
}

impl Stack {
    pub fn restart(&mut self) {
        (self.reusable, self.home) = (0, Home::default());
    }

    #[inline(always)]
    pub fn capture(&mut self, session: &Session, lane: &mut Writer, call: Call<'_>) {
        self.leaf = call.hook.resolved() as u64 + 1;
        if PROCESS.rules.get(self.leaf).is_none() {
            self.general.learn(session, lane, self.leaf);
        }
        if self.walk_quickly(session, lane, call.frame).is_none() {
            self.walk_slowly(session, lane, call.frame.return_address);
        }
    }

    /// How many outer frames of the last stack are still in place above `sp`, on the home stack.
    #[inline(always)]
    fn intact(&mut self, sp: u64) -> usize {
        let unloads = PROCESS.unloads.load(Acquire);
        if core::mem::replace(&mut self.unloads, unloads) != unloads {
            return 0;
        }
        // SAFETY: these frames lay on the home stack, which stays readable.
        let in_place = |frame: &&Frame| unsafe {
            frame.sp >= sp
                && load(frame.sp - 8) == frame.ip
                && (!frame.needs_fp
                    || frame.fp_saved_at == 0
                    || load(frame.sp - u64::from(frame.fp_saved_at)) == frame.fp)
        };
        self.frames[..self.reusable.min(MAX_DEPTH)].iter().take_while(in_place).count()
    }

    #[inline(never)]
    fn walk_quickly(
        &mut self,
        session: &Session,
        lane: &mut Writer,
        hook: &crate::arch::Saved,
    ) -> Option<()> {
        let (mut ip, mut sp, mut fp) = (hook.return_address, hook.caller_stack() as u64, hook.frame_pointer);
        let at_home = self.home.holds(sp);
        let (mut shared, readable_end) = if at_home { (self.intact(sp), self.home.top()) } else { (0, 0) };
        let edge_of =
            |shared: usize, frames: &[Frame]| frames.get(shared.wrapping_sub(1)).map_or(u64::MAX, |f| f.sp);
        let mut edge = edge_of(shared, &self.frames);
        let mut probe = Probe::beside(sp - 8);
        let (mut count, mut fp_saved_at) = (0, 0);
        loop {
            if sp >= edge {
                while edge < sp {
                    shared -= 1;
                    edge = edge_of(shared, &self.frames);
                }
                if edge == sp
                    && let Some(known) = self.frames.get_mut(shared - 1)
                    && (!known.needs_fp || known.fp == fp)
                {
                    known.fp_saved_at = fp_saved_at;
                    break;
                }
            }
            let rule = PROCESS.rules.get(ip).unwrap_or_else(|| self.general.learn(session, lane, ip));
            let frame = self.fresh.get_mut(count)?;
            *frame = Frame { ip, sp, fp, fp_saved_at, needs_fp: false, rule };
            count += 1;
            if !rule.is_from_stack() {
                match rule.kind() {
                    Kind::FromFrame if fp >= sp && fp < 1 << 62 => sp = fp,
                    Kind::Outermost => {
                        frame.ip += rule.bytes();
                        shared = 0;
                        break;
                    }
                    _ => return None,
                }
            }
            sp += rule.bytes();
            let fp_slot = sp - rule.saved_at().max(8);
            if sp > readable_end && (at_home || !probe.admits(fp_slot) || !probe.admits(sp - 8)) {
                return None;
            }
            // SAFETY: both words lie within the frame, which was just found readable.
            let saved_fp = unsafe {
                ip = load(sp - 8);
                load(fp_slot)
            };
            fp_saved_at = rule.saved_at() as u16;
            fp = core::hint::select_unpredictable(fp_saved_at != 0, saved_fp, fp);
        }
        self.graft(shared, count)?;
        self.reusable = if at_home { self.depth } else { 0 };
        Some(())
    }

    /// Puts `count` fresh frames in the place of all but `kept` old ones.
    #[inline(always)]
    fn graft(&mut self, kept: usize, count: usize) -> Option<()> {
        let (old, new) = self.frames[..=MAX_FRAMES].get_mut(..kept + count)?.split_at_mut(kept);
        let mut needs_fp = old.last().is_some_and(|caller| caller.needs_fp);
        for (slot, frame) in new.iter_mut().zip(self.fresh.get(..count)?.iter().rev()) {
            needs_fp = (frame.rule.kind() == Kind::FromFrame) | (needs_fp & (frame.rule.saved_at() == 0));
            *slot = Frame { needs_fp, ..*frame };
        }
        (self.kept, self.depth) = (kept, kept + count);
        Some(())
    }

    #[cold]
    fn walk_slowly(&mut self, session: &Session, lane: &mut Writer, return_address: u64) {
        let mut count = 0;
        let whole = self.general.walk(session, lane, &self.home, return_address, |ip| {
            self.fresh.get_mut(count).map(|frame| (frame.ip, count) = (ip, count + 1)).is_some()
        });
        self.frames[0].ip = TRUNCATED;
        self.graft(usize::from(!whole || count == 0), count);
        (self.kept, self.reusable) = (0, 0);
    }

    /// Publishes `record` with the stack last captured.
    #[inline(always)]
    pub fn send(&mut self, session: &Session, lane: &mut Writer, record: Record) {
        let mut kept = self.kept.min(lane.known_frames);
        let mut unsent = self.frames.get(kept..self.depth).unwrap_or_default();
        while let Some((piece, rest)) = unsent.split_at_checked(MAX_TAIL_WORDS) {
            lane.put_with(session, Record::Frames, kept, piece.len(), |tail| {
                tail.iter().zip(piece).for_each(|(slot, frame)| slot.store(frame.ip, Relaxed));
            });
            (kept, unsent) = (kept + piece.len(), rest);
        }
        lane.put_with(session, record, kept, unsent.len() + 1, |tail| {
            tail.iter().zip(unsent).for_each(|(slot, frame)| slot.store(frame.ip, Relaxed));
            tail.last().into_iter().for_each(|slot| slot.store(self.leaf, Relaxed));
        });
        lane.known_frames = self.depth;
    }
}
