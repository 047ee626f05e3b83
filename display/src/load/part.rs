//! One recording, and the numbers that commands know its processes and threads by.

use erprof_format::{Recording, StackId, StackTotal, State, ThreadId};

use super::streams::{Amount, Property, Sampling};
use crate::profile::{NodeId, Sample};

/// A recording's stream, as reports see it.
pub struct Stream {
    /// The metrics that it adds to, by their position in the schema.
    pub amounts: Vec<(usize, Amount)>,
    pub properties: Vec<Property>,

    pub sampling: Sampling,
}

/// A recording, and its place in the dataset.
pub struct Part {
    pub recording: Recording,
    /// Its experiment, in [`Dataset::runs`](super::Dataset::runs).
    pub run: u32,
    /// Its input, in [`Schema::sides`](crate::profile::Schema::sides).
    pub side: usize,
    pub streams: Vec<Stream>,
    /// The experiment id of its first process. As in gprofng, every process has one, counted from 1.
    pub first_id: u64,
    /// The same, counted within its side, so that the processes of two sides pair.
    pub(super) first_id_in_side: u64,
    /// For each thread, its number within its process, counted from 1.
    pub thread_numbers: Vec<u64>,
    /// For each process, the positions of its threads in the recording.
    pub threads_by_number: Vec<Vec<usize>>,
    /// For each of its stacks, the node in the dataset's tree.
    pub(super) nodes: Vec<u32>,
}

impl Part {
    /// The node of one of its stacks in [`Dataset::tree`](super::Dataset::tree).
    pub fn node(&self, stack: StackId) -> NodeId {
        self.nodes[stack.index()] as NodeId
    }

    /// The experiment id of each of its processes.
    pub fn ids(&self) -> std::ops::Range<u64> {
        self.first_id..self.first_id + self.recording.processes.len() as u64
    }

    /// The id by which its first process pairs with those of other sides, if there are any.
    pub fn first_paired_id(&self, is_comparing: bool) -> u64 {
        if is_comparing { self.first_id_in_side } else { self.first_id }
    }

    /// Its rank in a parallel job, or 0.
    pub fn rank(&self) -> u64 {
        self.recording.header.rank.unwrap_or(0).into()
    }

    /// The position of a thread's process in the recording.
    pub fn process_of(&self, thread: ThreadId) -> usize {
        self.recording.threads[thread.index()].process.index()
    }

    /// How many samples, the intervals between sample points, it has.
    pub fn samples(&self) -> usize {
        let is_finished = matches!(self.recording.state, State::Finished(_));
        self.recording.sample_points.len().saturating_sub(is_finished.into()).max(1)
    }

    /// Adds what some events of a stream amount to, on a stack, to the samples of each metric.
    pub fn add_samples(&self, stream: usize, total: &StackTotal, stack: NodeId, samples: &mut [Vec<Sample>]) {
        for &(metric, amount) in &self.streams[stream].amounts {
            samples[metric].push(Sample { stack, run: self.run, value: amount(total), events: total.events });
        }
    }
}

/// Makes [`Part::thread_numbers`] and [`Part::threads_by_number`].
pub(super) fn number_threads(recording: &Recording) -> (Vec<u64>, Vec<Vec<usize>>) {
    let mut numbers = Vec::new();
    let mut by_number = vec![Vec::new(); recording.processes.len()];
    for (index, thread) in recording.threads.iter().enumerate() {
        by_number[thread.process.index()].push(index);
        numbers.push(by_number[thread.process.index()].len() as u64);
    }
    (numbers, by_number)
}
