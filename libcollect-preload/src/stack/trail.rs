//! A thread's last stack, and how much of it still stands.

use core::sync::atomic::Ordering::Relaxed;

use erprof_trace_protocol::{MAX_DEPTH, MAX_TAIL_WORDS, Record, TRUNCATED};

use super::load;
use crate::lane::Writer;
use crate::session::Session;

/// Leaves room for the traced function, and for the mark of a truncated stack.
const MAX_FRAMES: usize = MAX_DEPTH - 2;
/// Frames are copied this many at a time, into room to spare: a loop that follows their exact
/// number would end where the processor does not expect it.
const BLOCK: usize = 8;
const END: usize = BLOCK + MAX_DEPTH;

/// A frame whose size depends on the frame pointer, so that its return address alone proves nothing.
#[derive(Clone, Copy)]
pub struct Guard {
    /// The frame's stack pointer.
    pub sp: u64,
    /// Where a deeper frame saved its frame pointer.
    pub slot: u64,
    pub fp: u64,
}

/// Frames, innermost first. For each, where it goes on; and its stack pointer, below which that is.
#[repr(C)]
struct Frames {
    ips: [u64; END + BLOCK],
    sps: [u64; END + BLOCK],
}

/// Valid, and empty, as zeros.
#[repr(C)]
pub struct Trail {
    depth: usize,
    /// How many frames it shares with the one before.
    kept: usize,
    guard_count: usize,
    /// Ending at `END`.
    frames: Frames,
    /// Outermost first.
    guards: [Guard; MAX_DEPTH],
    /// What is being walked: the frames from `BLOCK` on, and the guards innermost first.
    fresh: Frames,
    fresh_guards: [Guard; MAX_DEPTH],
}

impl Trail {
    /// How many outer frames are still in place, at or above `sp`.
    ///
    /// # Safety
    /// The stack that the trail was taken from must still be readable.
    #[inline(always)]
    pub unsafe fn intact(&self, sp: u64) -> usize {
        // SAFETY: these words were read before.
        unsafe {
            let mut guards = self.guards.iter().take(self.guard_count);
            let broken = guards.find(|guard| guard.sp < sp || load(guard.slot) != guard.fp);
            let floor = broken.map_or(sp, |guard| sp.max(guard.sp + 1));
            let range = END - self.depth.min(MAX_DEPTH)..END;
            let frames = self.frames.sps[range.clone()].iter().zip(&self.frames.ips[range]).rev();
            frames.take_while(|&(&sp, &ip)| sp >= floor && load(sp - 8) == ip).count()
        }
    }

    /// The stack pointer of the innermost of `count` outer frames.
    #[inline(always)]
    pub fn sp_of(&self, count: usize) -> Option<u64> {
        (1..=MAX_DEPTH).contains(&count).then(|| self.frames.sps[END - count])
    }

    /// Whether a walk that has come to the intact frame at `sp`, with its frame pointer saved at
    /// `slot`, would go on as the last did.
    ///
    /// # Safety
    /// `slot` must be readable.
    #[inline(always)]
    pub unsafe fn joins_at(&mut self, sp: u64, slot: u64) -> bool {
        while let Some(guard) = self.guards.get_mut(self.guard_count.wrapping_sub(1)) {
            if guard.sp < sp {
                self.guard_count -= 1;
            } else if guard.slot < sp {
                guard.slot = slot;
                // SAFETY: the caller's promise.
                return unsafe { load(slot) } == guard.fp;
            } else {
                break;
            }
        }
        true
    }

    /// Notes a frame of the walk in progress, unless there are too many.
    #[inline(always)]
    pub fn note(&mut self, index: usize, ip: u64, sp: u64) -> Option<()> {
        (index < MAX_FRAMES)
            .then(|| (self.fresh.ips[BLOCK + index], self.fresh.sps[BLOCK + index]) = (ip, sp))
    }

    #[inline(always)]
    pub fn note_guard(&mut self, index: usize, guard: Guard) {
        self.fresh_guards[index % MAX_DEPTH] = guard;
    }

    /// Puts the noted frames and guards in the place of all but `kept` old frames.
    #[inline(always)]
    pub fn graft(&mut self, kept: usize, count: usize, guards: usize) -> Option<()> {
        (kept <= MAX_FRAMES && count <= MAX_FRAMES - kept).then_some(())?;
        for done in (0..count).step_by(BLOCK) {
            let (from, to) = (count - done, END - kept - done - BLOCK);
            self.frames.ips[to..to + BLOCK].copy_from_slice(&self.fresh.ips[from..from + BLOCK]);
            self.frames.sps[to..to + BLOCK].copy_from_slice(&self.fresh.sps[from..from + BLOCK]);
        }
        if kept == 0 {
            self.guard_count = 0;
        }
        for index in (0..guards).rev() {
            self.guards[self.guard_count % MAX_DEPTH] = self.fresh_guards[index % MAX_DEPTH];
            self.guard_count += 1;
        }
        (self.kept, self.depth) = (kept, kept + count);
        Some(())
    }

    /// Takes all frames from a `walk`, which visits them while it may and tells whether that was all.
    pub fn replace(&mut self, walk: impl FnOnce(&mut dyn FnMut(u64) -> bool) -> bool) {
        let mut count = 0;
        let whole = walk(&mut |ip| {
            self.note(count, ip, 0);
            count += 1;
            count < MAX_FRAMES - 1
        });
        if !whole || count == 0 {
            self.note(count, TRUNCATED, 0);
            count += 1;
        }
        self.graft(0, count, 0);
    }

    /// Publishes `record` with the frames that the collector lacks, and then `leaf`.
    #[inline(always)]
    pub fn send(&mut self, session: &Session, lane: &mut Writer, record: Record, leaf: u64) {
        let start = END - 1 - self.depth.min(MAX_FRAMES);
        self.frames.ips[start] = leaf;
        let mut kept = self.kept.min(lane.known_frames).min(END - 1 - start);
        let put = |lane: &mut Writer, record, kept, start: usize| {
            let count = END - kept - start;
            lane.put_with(session, record, kept, count, |room| {
                let blocks =
                    room.as_chunks::<BLOCK>().0.iter().zip(self.frames.ips[start..].as_chunks::<BLOCK>().0);
                for (slots, ips) in blocks.take(count.div_ceil(BLOCK)) {
                    slots.iter().zip(ips).for_each(|(slot, &ip)| slot.store(ip, Relaxed));
                }
            });
        };
        while END - kept - start > MAX_TAIL_WORDS {
            core::hint::cold_path();
            put(lane, Record::Frames, kept, END - kept - MAX_TAIL_WORDS);
            kept += MAX_TAIL_WORDS;
        }
        put(lane, record, kept, start);
        lane.known_frames = self.depth;
    }
}
