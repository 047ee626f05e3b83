//! Samples that keep their thread and their time.
//!
//! They travel in an ordinary profile, whose samples each have a `run` that numbers a [`Moment`].

use std::cmp::Reverse;

use anyhow::Result;
use erprof_format::{Event, Process, StackId, StackTotal, State, Thread, ThreadId};
use rustc_hash::FxHashMap;

use crate::analysis::Analysis;
use crate::load::{Dataset, Part};
use crate::profile::{NodeId, Profile, Sample};
use crate::scan::Batch;

/// About as many samples as a viewer in a browser handles well.
const MAX_SAMPLES: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub part: &'a Part,
    pub thread: ThreadId,
    pub time: u64,
}

impl<'a> Moment<'a> {
    pub fn thread(&self) -> &'a Thread {
        &self.part.recording.threads[self.thread.index()]
    }

    pub fn process(&self) -> &'a Process {
        &self.part.recording.processes[self.part.process_of(self.thread)]
    }

    /// Some tools' profiles know no threads.
    pub fn name(&self) -> &'a str {
        let names = [&self.thread().name, &self.process().name];
        names.into_iter().find(|name| !name.is_empty()).map_or("Profile", |name| name)
    }

    /// Tells its process from every other.
    pub fn process_id(&self) -> u64 {
        self.part.first_id + self.part.process_of(self.thread) as u64
    }
}

/// One thread's samples of one metric.
pub struct Track<'a> {
    pub owner: Moment<'a>,
    pub total: u64,
    /// Time, stack and value, in order of time.
    pub samples: Vec<(u64, NodeId, u64)>,
}

pub struct Timeline<'a> {
    /// Its keys are the dataset's locations.
    pub profile: Profile,
    pub moments: Vec<Moment<'a>>,
}

/// The sums and the first time of the events of a stream, thread, stack and stretch of time.
type Groups = FxHashMap<(u32, ThreadId, StackId, u64), (StackTotal, u64)>;

impl<'a> Timeline<'a> {
    /// A sample for each event, or if there are too many, for each stack in each of some stretches of time.
    pub fn of_events(analysis: &'a Analysis, metric: usize) -> Result<Self> {
        let totals = analysis.sum()?.samples(metric, analysis.dataset.schema.runs());
        let (stacks, events) =
            totals.fold((0u64, 0u64), |sums, total| (sums.0 + 1, sums.1.saturating_add(total.events)));
        let stretch = || duration(&analysis.dataset) / (MAX_SAMPLES / stacks.max(1)).max(1);
        Self::new(analysis, &[metric], if events > MAX_SAMPLES { stretch().max(1) } else { 1 })
    }

    /// Sums the events of each stack of each thread within each `stretch` of nanoseconds.
    pub fn new(analysis: &'a Analysis, metrics: &[usize], stretch: u64) -> Result<Self> {
        let dataset = &analysis.dataset;
        let (mut samples, mut moments) = (vec![Vec::new(); dataset.schema.metrics.len()], Vec::new());
        for part in &dataset.parts {
            let group = |groups: &mut Groups, Batch { stream, events, .. }: Batch| {
                if part.streams[stream].amounts.iter().any(|(metric, _)| metrics.contains(metric)) {
                    let amounts = part.recording.streams[stream].amounts();
                    for event @ &Event { thread, stack, time, .. } in events {
                        let group = groups.entry((stream as u32, thread, stack, time / stretch));
                        add(group.or_insert((StackTotal::default(), time)), event, amounts);
                    }
                }
            };
            let mut groups: Vec<_> = analysis.events().scan(part, group)?.into_iter().flatten().collect();
            groups.sort_unstable_by_key(|&(key, (_, time))| (key, time));
            // Each thread of the scan has its share of a group.
            for shares in groups.chunk_by(|a, b| a.0 == b.0) {
                let ((stream, thread, stack, _), (_, time)) = shares[0];
                let mut total = StackTotal::default();
                shares.iter().for_each(|(_, (share, _))| absorb(&mut total, share.events, &share.sums));
                for &(metric, amount) in part.streams[stream as usize]
                    .amounts
                    .iter()
                    .filter(|(metric, _)| metrics.contains(metric))
                {
                    let (stack, run) = (part.node(stack), moments.len().try_into()?);
                    samples[metric].push(Sample { stack, run, value: amount(&total), events: total.events });
                }
                moments.push(Moment { part, thread, time });
            }
        }
        Ok(Self { profile: Profile::new(dataset.schema.clone(), dataset.tree.clone(), samples)?, moments })
    }

    /// The threads of a profile that was regrouped from this one's, heaviest first.
    pub fn tracks(&self, profile: &Profile, metric: usize) -> Vec<Track<'a>> {
        let mut tracks = FxHashMap::default();
        for sample in profile.samples(metric, 0..u32::MAX) {
            let owner = self.moments[sample.run as usize];
            let track = tracks.entry((owner.part.first_id, owner.thread));
            let track = track.or_insert_with(|| Track { owner, total: 0, samples: Vec::new() });
            track.total += sample.value;
            track.samples.push((owner.time, sample.stack, sample.value));
        }
        let mut tracks: Vec<_> = tracks.into_values().collect();
        tracks.iter_mut().for_each(|track| track.samples.sort_unstable());
        tracks.sort_by_key(|track| (Reverse(track.total), track.owner.part.first_id, track.owner.thread));
        tracks
    }
}

/// That of the longest recording.
pub fn duration(dataset: &Dataset) -> u64 {
    let ends = dataset.parts.iter().filter_map(|part| match part.recording.state {
        State::Finished(end) => Some(end.time),
        _ => part.recording.sample_points.last().map(|point| point.time),
    });
    ends.max().unwrap_or(0)
}

fn add((total, first): &mut (StackTotal, u64), event: &Event, amounts: usize) {
    absorb(total, 1, &event.values[..amounts]);
    *first = event.time.min(*first);
}

fn absorb(total: &mut StackTotal, events: u64, amounts: &[u64]) {
    total.events += events;
    total.sums.iter_mut().zip(amounts).for_each(|(sum, &amount)| *sum = sum.saturating_add(amount));
}
