//! A dataset's events, kept small and in memory, so that a selection is summed in milliseconds.

use std::sync::Mutex;

use anyhow::Result;
use erprof_format::{Event, StackId, StackTotal};
use rustc_hash::{FxHashMap, FxHashSet};

use super::query::{Pick, Selection};
use crate::load::{Dataset, Part};
use crate::profile::Profile;
use crate::scan::{Batch, Events};

/// More events than this, which fill 256 MiB, are read again for each question.
const MAX_KEPT: u64 = 8 << 20;

#[derive(Clone, Copy)]
pub struct Point {
    pub time: u64,
    /// Its position in the recording.
    pub thread: u32,
    /// The position of its stack among the totals of its stream.
    slot: u32,
    pub values: [u64; 2],
}

impl Point {
    /// The point as a sum of one event.
    pub fn total(&self) -> StackTotal {
        StackTotal { stack: StackId::EMPTY, events: 1, sums: [self.values[0], self.values[1], 0, 0] }
    }
}

/// Some events of one stream of one part.
pub struct Block {
    pub part: usize,
    pub stream: usize,
    pub points: Vec<Point>,
}

/// The stacks of one stream, each with its position.
type Slots = FxHashMap<StackId, u32>;

pub struct EventIndex {
    /// For each stream of each part.
    slots: Vec<Vec<Slots>>,
    kept: Option<Vec<Block>>,
}

impl EventIndex {
    pub fn new(events: Events) -> Result<Self> {
        Self::keeping(events, MAX_KEPT)
    }

    fn keeping(events: Events, most: u64) -> Result<Self> {
        let (mut index, mut count) = (Self { slots: Vec::new(), kept: None }, 0u64);
        for part in &events.dataset.parts {
            let streams = part.recording.totals()?;
            count = streams.iter().flatten().fold(count, |count, total| count.saturating_add(total.events));
            let slots = |totals: &Vec<StackTotal>| totals.iter().map(|total| total.stack).zip(0..).collect();
            index.slots.push(streams.iter().map(slots).collect());
        }
        if count <= most {
            let mut blocks = Vec::new();
            index.read(events, |block| blocks.push(block))?;
            index.kept = Some(blocks);
        }
        Ok(index)
    }

    /// Shows every block to `visit`, in no order.
    pub fn visit(&self, events: Events, mut visit: impl FnMut(&Block) + Send) -> Result<()> {
        match &self.kept {
            Some(blocks) => blocks.iter().for_each(visit),
            None => self.read(events, |block| visit(&block))?,
        }
        Ok(())
    }

    fn read(&self, events: Events, take: impl FnMut(Block) + Send) -> Result<()> {
        let take = Mutex::new(take);
        for (index, part) in events.dataset.parts.iter().enumerate() {
            events.scan(part, |(), Batch { stream, events, .. }| {
                let slots = &self.slots[index][stream];
                let point = |event: &Event| Point {
                    time: event.time,
                    thread: event.thread.0,
                    slot: slots.get(&event.stack).copied().unwrap_or(u32::MAX),
                    values: [event.values[0], event.values[1]],
                };
                let block = Block { part: index, stream, points: events.iter().map(point).collect() };
                take.lock().expect("no visitor panics")(block);
            })?;
        }
        Ok(())
    }

    /// The profile of the selected events, on the dataset's stacks.
    pub fn select(&self, events: Events, selection: &Selection, is_comparing: bool) -> Result<Profile> {
        let Dataset { parts, schema, tree, .. } = events.dataset;
        let [from, before] = selection.range.unwrap_or([0, u64::MAX]);
        let picks: FxHashSet<Pick> = selection.picks.iter().copied().collect();
        let is_picked =
            |pick: Pick| picks.is_empty() || picks.contains(&pick) || picks.contains(&(pick.0, 0));
        let picked: Vec<Vec<_>> =
            parts.iter().map(|part| picks_of(part, is_comparing).map(is_picked).collect()).collect();
        let zeros = |slots: &Slots| vec![[0u64; 3]; slots.len()];
        let mut sums: Vec<Vec<_>> =
            self.slots.iter().map(|streams| streams.iter().map(zeros).collect()).collect();
        self.visit(events, |block| {
            let (sums, picked) = (&mut sums[block.part][block.stream], &picked[block.part]);
            let counts =
                |point: &&Point| (from..before).contains(&point.time) && picked[point.thread as usize];
            for point in block.points.iter().filter(counts) {
                if let Some([events, first, second]) = sums.get_mut(point.slot as usize) {
                    *events += 1;
                    *first = first.saturating_add(point.values[0]);
                    *second = second.saturating_add(point.values[1]);
                }
            }
        })?;
        let mut samples = vec![Vec::new(); schema.metrics.len()];
        for ((part, streams), sums) in parts.iter().zip(&self.slots).zip(sums) {
            for (stream, (slots, sums)) in streams.iter().zip(sums).enumerate() {
                for (&stack, &slot) in slots {
                    if let Some(&[events @ (1..), first, second]) = sums.get(slot as usize) {
                        let total = StackTotal { stack, events, sums: [first, second, 0, 0] };
                        part.add_samples(stream, &total, part.node(stack), &mut samples);
                    }
                }
            }
        }
        Profile::new(schema.clone(), tree.clone(), samples)
    }
}

/// What picks each thread of a recording. In a comparison it picks its partner too.
pub fn picks_of(part: &Part, is_comparing: bool) -> impl Iterator<Item = Pick> {
    let first = part.first_paired_id(is_comparing);
    let threads = part.recording.threads.iter().zip(&part.thread_numbers);
    threads.map(move |(thread, &number)| (first + thread.process.index() as u64, number))
}

#[cfg(test)]
mod tests {
    use erprof_format::{End, EventKind, Experiment, Frame, Header, Marker, Outcome, Process, Thread};

    use super::*;

    #[test]
    fn events_that_are_too_many_to_keep_give_the_same_sums() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.er");
        let mut writer = Experiment::create(&path, None).unwrap().record(Header::default()).unwrap();
        let (stream, process) = (writer.stream(EventKind::Cpu), writer.process(Process::default()));
        let threads = [1, 2].map(|tid| writer.thread(Thread { process, tid, ..Thread::default() }));
        let stack = writer.stack([Frame::Marker(Marker::Unknown)]);
        for time in 0..200_000 {
            let thread = threads[time as usize % 2];
            writer.event(stream, Event { time, thread, cpu: 0, stack, values: [time, 0, 0, 0] });
        }
        writer.finish(End { time: 200_000, outcome: Outcome::Ended }).unwrap();
        let dataset = Dataset::open(&[path]).unwrap();
        let events = Events { dataset: &dataset, filter: None };
        let selection = Selection { range: Some([1000, 150_001]), picks: vec![(1, 2)] };
        for (most, is_kept) in [(200_000, true), (199_999, false)] {
            let index = EventIndex::keeping(events, most).unwrap();
            let total = index.select(events, &selection, false).unwrap().total(0, 0..1);
            assert_eq!((index.kept.is_some(), total), (is_kept, (1001..150_001).step_by(2).sum()));
        }
    }
}
