//! Reads the lanes, in order of stamp. Nothing in them is trusted: the target may write anything.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use crossbeam_channel::Receiver;
use erprof_trace_protocol::arch::prefetch;
use erprof_trace_protocol::{Bank, Entry, LANES, LOOK_AHEAD, Record, Region, Ring, futex};

use super::census::Question;
use super::images::{Author, Images};
use super::shared::{self, Shared};
use crate::clock::{MICROSECOND, MILLISECOND, SECOND};

/// How often ended processes are looked for, and how much more seldom for each that runs.
const SWEEP: u64 = 50 * MILLISECOND;
const SWEEP_PER_PROCESS: u64 = 50 * MICROSECOND;
/// The processor may read the lanes slightly before it reads the clock.
const CLOCK_SLACK: u64 = 5 * MICROSECOND;
/// After this many words in one pass, the lanes will soon be worth reading again.
const BUSY_WORDS: u64 = 4096;
const BUSY_NAP: Duration = Duration::from_micros(150);
const IDLE_NAP: Duration = Duration::from_millis(10);

/// The reader's side of a lane.
#[derive(Default)]
struct Reader {
    tail: u32,
    /// How far this pass reads.
    head: u32,
    author: Option<Author>,
    /// Its author has moved to another lane.
    left: bool,
}

pub struct Intake {
    region: &'static Region,
    banks: &'static [Bank],
    images: Images,
    questions: Receiver<Question>,
    readers: Vec<Reader>,
    damaged: bool,
}

/// However the intake ends, no target is left waiting for it.
impl Drop for Intake {
    fn drop(&mut self) {
        shared::close(self.region);
    }
}

impl Intake {
    pub fn new(
        &Shared { region, banks, .. }: &Shared,
        images: Images,
        questions: Receiver<Question>,
    ) -> Self {
        Self { region, banks, images, questions, readers: Vec::new(), damaged: false }
    }

    pub fn run(mut self, stop: &AtomicBool) {
        let asleep = &self.region.header.asleep;
        let mut next_sweep = 0;
        loop {
            // Set first, so that a bell rung during the pass cuts the nap short.
            asleep.store(1, SeqCst);
            if stop.load(SeqCst) {
                return self.finish();
            }
            while let Ok(question) = self.questions.try_recv() {
                self.pass(0);
                self.images.answer(&question);
            }
            let words = if self.images.timebase.now() < next_sweep {
                self.pass(CLOCK_SLACK)
            } else {
                let processes = self.images.pids().len() as u64;
                next_sweep = self.images.timebase.now() + SWEEP + processes * SWEEP_PER_PROCESS;
                self.sweep()
            };
            futex::wait(asleep, 1, if words < BUSY_WORDS { IDLE_NAP } else { BUSY_NAP });
        }
    }

    /// A pass, after which the processes that had ended before it have nothing more to say.
    fn sweep(&mut self) -> u64 {
        let ended: Vec<_> = self.images.pids().filter(|&pid| !super::is_alive(pid)).collect();
        let overdue = self.images.launches.overdue(self.images.timebase.now());
        let words = self.pass(CLOCK_SLACK);
        ended.into_iter().for_each(|pid| self.images.end(pid));
        overdue.into_iter().for_each(|pid| self.images.launches.give_up(pid, &self.images.sink));
        self.images.tick();
        self.images.sink.flush();
        for (index, reader) in self.readers.iter_mut().enumerate() {
            if reader.left || reader.author.as_ref().is_some_and(|author| !self.images.knows(author)) {
                *reader = Reader::default();
                let Some(Ring { lane, .. }) = ring(self.banks, index) else { continue };
                [&lane.head, &lane.tail, &self.region.claims[index]]
                    .iter()
                    .for_each(|word| word.store(0, SeqCst));
            }
        }
        self.report_losses();
        words
    }

    fn report_losses(&self) {
        if self.damaged {
            // The two sides may no longer agree on a lane's room, and the target would wait for ever.
            shared::close(self.region);
            self.images
                .sink
                .notice("the target wrote over its trace buffers, so traced events are missing or wrong");
        }
        if self.region.header.deep_bound.load(Relaxed) != 0 && self.images.sink.is_wanted() {
            self.images.sink.notice(
                "a library was loaded with RTLD_DEEPBIND, so its calls were not traced, and what it frees counts as leaked",
            );
        }
        if self.region.header.lost.load(Relaxed) != 0 && self.images.sink.is_wanted() {
            self.images.sink.notice(&format!(
                "some calls were not traced: they were made in another pid namespace, with no memory left, \
                 or beyond {LANES} threads (fewer under `ulimit -v` or `-f`)"
            ));
        }
    }

    fn finish(&mut self) {
        // The target could have written anything here, the kernel's mark included.
        self.damaged |= !self.region.header.is_read();
        shared::close(self.region);
        self.pass(0);
        let loading = self.images.launches.loading(self.images.timebase.now());
        // The loader of a program that is just starting may need our copy of the library.
        let deadline = self.images.timebase.now() + SECOND;
        while self.images.timebase.now() < deadline
            && !self.images.launches.loading(self.images.timebase.now()).is_empty()
        {
            std::thread::sleep(BUSY_NAP);
            self.pass(0);
        }
        self.images.pids().collect::<Vec<_>>().into_iter().for_each(|pid| self.images.end(pid));
        self.images.launches.close(&loading, &self.images.sink);
        self.images.sink.flush();
        self.report_losses();
    }

    /// Takes in every record that is at least `slack` nanoseconds old. Returns how many words.
    fn pass(&mut self, slack: u64) -> u64 {
        let horizon = self.images.timebase.update().saturating_sub(self.images.timebase.ticks(slack));
        let used = (self.region.header.lanes_used.load(SeqCst) as usize).min(LANES);
        self.readers.resize_with(used.max(self.readers.len()), Reader::default);
        let mut queue = BinaryHeap::new();
        for (index, reader) in self.readers.iter_mut().enumerate() {
            let Some(ring) = ring(self.banks, index) else { continue };
            reader.head = ring.lane.head.load(Acquire);
            self.damaged |= ring.lane.tail.load(Relaxed) != reader.tail && reader.head == reader.tail;
            if reader.head.wrapping_sub(reader.tail) > ring.capacity() {
                (reader.tail, self.damaged) = (reader.head, true);
                hand_back(ring, reader.tail);
            } else if reader.head != reader.tail {
                queue.push(Reverse((Entry::ticks(ring.at(reader.tail)), index)));
            }
        }
        // No true stamp is this late, and none may hold its lane up.
        let never = self.images.timebase.clock.now().ticks.saturating_add(self.images.timebase.ticks(SECOND));
        let mut words = 0;
        let mut current = queue.pop();
        while let Some(Reverse((_, index))) = current
            && let Some(ring) = ring(self.banks, index)
        {
            let until = queue.peek().map_or(horizon, |Reverse((ticks, _))| horizon.min(*ticks));
            let start = self.readers[index].tail;
            let next = self.read(ring, index, until, never);
            words += u64::from(self.readers[index].tail.wrapping_sub(start));
            current = match (next.filter(|&ticks| ticks <= horizon), queue.peek_mut()) {
                (Some(ticks), Some(mut other)) => {
                    Some(std::mem::replace(&mut *other, Reverse((ticks, index))))
                }
                (_, other) => {
                    hand_back(ring, self.readers[index].tail);
                    other.map(PeekMut::pop)
                }
            };
        }
        words
    }

    /// Reads one lane's records up to the stamp `until`, and returns the stamp of the next.
    #[inline]
    fn read(&mut self, ring: Ring, index: usize, until: u64, never: u64) -> Option<u64> {
        let reader = &mut self.readers[index];
        let stretch = ring.capacity() / 4;
        while reader.tail != reader.head {
            let words = ring.at(reader.tail);
            prefetch(&words[LOOK_AHEAD]);
            prefetch(&words[LOOK_AHEAD + 8]);
            let entry = Entry::decode(words);
            let Some(entry) = entry.filter(|entry| {
                entry.length <= reader.head.wrapping_sub(reader.tail) && entry.stamp.ticks < never
            }) else {
                (reader.tail, self.damaged) = (reader.head, true);
                break;
            };
            if entry.stamp.ticks > until {
                return Some(entry.stamp.ticks);
            }
            reader.left |= matches!(entry.record, Record::Leave);
            self.damaged |= self.images.apply(&mut reader.author, &entry).is_none();
            let before = reader.tail;
            reader.tail = before.wrapping_add(entry.length);
            if (before ^ reader.tail) >= stretch {
                hand_back(ring, reader.tail);
            }
        }
        None
    }
}

/// A limit may have left the region without this lane.
#[inline]
fn ring(banks: &[Bank], index: usize) -> Option<Ring<'_>> {
    Some(banks.get(Bank::holding(index))?.ring(index))
}

/// Lets the writer reuse what lies before `tail`.
fn hand_back(ring: Ring, tail: u32) {
    ring.lane.tail.store(tail, Release);
    if ring.lane.waiting.swap(0, SeqCst) != 0 {
        futex::wake(&ring.lane.tail);
    }
}
