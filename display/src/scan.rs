//! Streams the events of a dataset, in parallel and in bounded memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use erprof_format::{Event, EventFile, StackId, StackTotal, State};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::filter::Expression;
use crate::load::{Dataset, Part};
use crate::parallel::in_batches;
use crate::profile::{NodeId, Profile, Sample};
use crate::progress;

/// Some events of one stream.
pub struct Batch<'a> {
    pub part: &'a Part,
    pub stream: usize,
    pub events: &'a [Event],
}

/// The events of a dataset that pass a filter.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    pub dataset: &'a Dataset,
    pub filter: Option<&'a Expression>,
}

/// The sums of one stream's events, by a key.
#[derive(Default)]
pub struct Sums {
    amounts: usize,
    totals: FxHashMap<u64, StackTotal>,
}

impl Sums {
    pub fn add(&mut self, key: u64, event: &Event) {
        let total = self.totals.entry(key).or_default();
        total.events += 1;
        for (sum, value) in total.sums.iter_mut().zip(event.values).take(self.amounts) {
            *sum = sum.saturating_add(value);
        }
    }
}

impl Events<'_> {
    /// Shows each batch of a recording to `visit`, in no order. Returns the state of each thread.
    pub fn scan<T: Default + Send>(
        self,
        part: &Part,
        visit: impl Fn(&mut T, Batch) + Sync,
    ) -> Result<Vec<T>> {
        let file = part.recording.events()?;
        let next = AtomicUsize::new(0);
        progress::track("Reading events", file.chunks().len(), |bar| {
            let work = |_| {
                let mut state = T::default();
                let chunks =
                    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).inspect(|_| bar.inc(1));
                self.read(part, &file, chunks, |batch| visit(&mut state, batch))?;
                Ok(state)
            };
            match file.chunks().len() {
                0 | 1 => Ok(vec![work(0)?]),
                chunks => (0..chunks.min(rayon::current_num_threads())).into_par_iter().map(work).collect(),
            }
        })
    }

    /// The samples of each metric, when `group` sums each batch by keys and `node` places each key.
    pub fn samples(
        self,
        group: impl Fn(&mut Sums, Batch) + Sync,
        mut node: impl FnMut(&Part, u64) -> NodeId,
    ) -> Result<Vec<Vec<Sample>>> {
        let mut samples = vec![Vec::new(); self.dataset.schema.metrics.len()];
        for part in &self.dataset.parts {
            self.add_samples(part, &group, &mut node, &mut samples)?;
        }
        Ok(samples)
    }

    fn add_samples(
        self,
        part: &Part,
        group: impl Fn(&mut Sums, Batch) + Sync,
        mut node: impl FnMut(&Part, u64) -> NodeId,
        samples: &mut [Vec<Sample>],
    ) -> Result<()> {
        let threads = self.scan(part, |streams: &mut FxHashMap<usize, Sums>, batch| {
            let sums = streams.entry(batch.stream).or_default();
            sums.amounts = part.recording.streams[batch.stream].amounts();
            group(sums, batch);
        })?;
        for (stream, sums) in threads.into_iter().flatten() {
            for (&key, total) in &sums.totals {
                part.add_samples(stream, total, node(part, key), samples);
            }
        }
        Ok(())
    }

    /// Adds the samples on a recording's own stacks. Without a filter, they are its stored totals.
    fn add_stacks(self, part: &Part, samples: &mut [Vec<Sample>]) -> Result<()> {
        if self.filter.is_some() {
            return self.add_samples(
                part,
                |sums, batch| batch.events.iter().for_each(|event| sums.add(event.stack.0.into(), event)),
                |part, stack| part.node(StackId(stack as u32)),
                samples,
            );
        }
        let streams = progress::track("Reading events", 1, |_| part.recording.totals())?;
        for (stream, totals) in streams.iter().enumerate() {
            totals.iter().for_each(|total| part.add_samples(stream, total, part.node(total.stack), samples));
        }
        Ok(())
    }

    /// Their profile, on the dataset's stacks.
    pub fn profile(self) -> Result<Profile> {
        let Dataset { parts, schema, tree, .. } = self.dataset;
        let mut samples = vec![Vec::new(); schema.metrics.len()];
        parts.iter().try_for_each(|part| self.add_stacks(part, &mut samples))?;
        Profile::new(schema.clone(), tree.clone(), samples)
    }

    /// The same with one sample for each stack, as if all were of the first experiment.
    pub fn sum(self) -> Result<Profile> {
        let Dataset { parts, schema, tree, .. } = self.dataset;
        let of_part = |part: &Part| {
            let mut samples = vec![Vec::new(); schema.metrics.len()];
            self.add_stacks(part, &mut samples).map(|()| samples)
        };
        let mut sums: Vec<Vec<Sample>> = vec![Vec::new(); schema.metrics.len()];
        // For each metric and stack, one more than the position of its sum.
        let mut positions = vec![vec![0u32; tree.len()]; sums.len()];
        for samples in in_batches(parts, of_part) {
            for ((sums, positions), samples) in sums.iter_mut().zip(&mut positions).zip(samples?) {
                for Sample { stack, value, events, .. } in samples {
                    if positions[stack] == 0 {
                        sums.push(Sample { stack, run: 0, value: 0, events: 0 });
                        positions[stack] = sums.len() as u32;
                    }
                    let sum = &mut sums[positions[stack] as usize - 1];
                    (sum.value, sum.events) =
                        (sum.value.saturating_add(value), sum.events.saturating_add(events));
                }
            }
        }
        Profile::new(schema.clone(), tree.clone(), sums)
    }

    /// Reads chunks by their positions, until one is past the last.
    fn read(
        self,
        part: &Part,
        file: &EventFile,
        chunks: impl Iterator<Item = usize>,
        mut visit: impl FnMut(Batch),
    ) -> Result<()> {
        let (mut all, mut passed) = (Vec::new(), Vec::new());
        for chunk in chunks.map_while(|chunk| file.chunks().get(chunk)) {
            let stream = match file.read(chunk, &mut all) {
                Ok(stream) => stream.index(),
                Err(damage) if matches!(part.recording.state, State::Finished(_)) => {
                    return Err(damage.into());
                }
                // The totals of an unfinished recording leave this chunk out too.
                Err(_) => continue,
            };
            if let Some(filter) = self.filter {
                passed.clear();
                filter.evaluate(part, stream, &all, |event, value| {
                    passed.extend((value != Some(0)).then_some(*event))
                });
            }
            visit(Batch { part, stream, events: if self.filter.is_some() { &passed } else { &all } });
        }
        Ok(())
    }
}
