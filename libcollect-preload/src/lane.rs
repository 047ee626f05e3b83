//! Writes records to a thread's lane.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::time::Duration;

use erprof_trace_protocol::arch::prefetch_to_write;
use erprof_trace_protocol::{
    LARGE_LANES, LOOK_AHEAD, MAX_RECORD_WORDS, MAX_TAIL_WORDS, Record, Ring, SMALL_LANES, futex,
};

use crate::process::PROCESS;
use crate::session::Session;
use crate::stamper::Stamper;
use crate::{banks, modules, sys};

/// How often a thread that waits for room checks that the collector lives.
const PATIENCE: Duration = Duration::from_millis(50);

/// Valid, and without a lane, as zeros.
pub struct Writer {
    ring: Option<Ring<'static>>,
    head: u32,
    /// How many words may be written before the next look at the reader's position.
    allowance: u32,
    /// Whether the lane is known to be open, introduced and large enough.
    settled: bool,
    crowded: bool,
    /// The thread that the collector takes for the lane's writer, or 0.
    tid: u32,
    stamper: Stamper,
    /// How many frames of the thread's last stack the collector holds.
    pub known_frames: usize,
}

impl Writer {
    /// Prepares for another thread.
    pub fn restart(&mut self) {
        self.head = self.ring.map_or(0, |ring| ring.lane.head.load(Relaxed));
        (self.allowance, self.settled, self.tid) = (0, false, 0);
    }

    /// Whether there is a lane. It stays the same until the next call.
    #[inline]
    pub fn open(&mut self, session: &Session) -> bool {
        self.settled || self.settle(session)
    }

    #[cold]
    fn settle(&mut self, session: &Session) -> bool {
        let Some((image, pid)) = PROCESS.identity(session) else { return false };
        let claimed = match self.ring {
            None => banks::claim(session, SMALL_LANES).or_else(|| banks::claim(session, LARGE_LANES)),
            Some(_) if self.crowded => banks::claim(session, LARGE_LANES),
            Some(_) => None,
        };
        if claimed.is_some() {
            self.put(session, Record::Leave);
            (self.ring, self.head, self.allowance) = (claimed, 0, 0);
        }
        if claimed.is_some() || self.tid == 0 {
            if self.tid == 0 {
                self.tid = sys::tid();
            }
            let thread = Record::Thread { image, pid, tid: self.tid, own_allocator: session.own_allocator };
            self.put_text(session, thread, modules::executable_path());
            self.known_frames = 0;
        }
        (self.crowded, self.settled) = (false, self.ring.is_some());
        self.settled
    }

    /// Waits for room, and wakes the collector well before there is none.
    #[cold]
    fn renew_allowance(&mut self, session: &Session, words: u32) -> Option<()> {
        let (ring, header) = (self.ring?, &session.region.header);
        let capacity = ring.capacity();
        loop {
            let tail = ring.lane.tail.load(Acquire);
            let unread = self.head.wrapping_sub(tail);
            if unread >= capacity / 2 {
                header.ring_bell();
                if ring.is_small() {
                    (self.crowded, self.settled) = (true, false);
                }
            }
            let room = capacity.saturating_sub(unread);
            if room >= words {
                self.allowance = room.min(capacity / 4).max(words);
                return Some(());
            }
            header.is_read().then_some(())?;
            ring.lane.waiting.store(1, SeqCst);
            header.ring_bell();
            futex::wait(&ring.lane.tail, tail, PATIENCE);
        }
    }

    /// Stamps and publishes a record, whose tail `fill` writes.
    #[inline(always)]
    pub fn put_with(
        &mut self,
        session: &Session,
        record: Record,
        kept: usize,
        tail_words: usize,
        fill: impl FnOnce(&[AtomicU64]),
    ) {
        let most = (tail_words + (MAX_RECORD_WORDS - MAX_TAIL_WORDS)) as u32;
        if self.allowance < most && self.renew_allowance(session, most).is_none() {
            return;
        }
        let Some(ring) = self.ring else { return };
        let stamp = self.stamper.stamp(session.settings.clock, matches!(record, Record::Free { .. }));
        let words = ring.at(self.head);
        prefetch_to_write(&words[LOOK_AHEAD]);
        if tail_words != 0 {
            prefetch_to_write(&words[LOOK_AHEAD + 8]);
            prefetch_to_write(&words[LOOK_AHEAD + 16]);
        }
        let (tail, length) = record.encode(stamp, kept, tail_words, words);
        fill(tail);
        self.head = self.head.wrapping_add(length);
        self.allowance -= length;
        ring.lane.head.store(self.head, Release);
    }

    #[inline(always)]
    pub fn put(&mut self, session: &Session, record: Record) {
        self.put_with(session, record, 0, 0, |_| {});
    }

    pub fn put_text(&mut self, session: &Session, record: Record, text: &[u8]) {
        let text = &text[..text.len().min(8 * MAX_TAIL_WORDS)];
        self.put_with(session, record, 0, text.len().div_ceil(8), |tail| {
            for (slot, bytes) in tail.iter().zip(text.chunks(8)) {
                slot.store(
                    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)).to_le(),
                    Relaxed,
                );
            }
        });
    }
}
