//! Turns a stopped process into a stored snapshot, on a thread of its own.

use crossbeam_channel::{Receiver, Sender};
use erprof_format::{Blocks, EventKind, Experiment, SnapshotHeading, StreamId};

use super::Occasion;
use super::capture::Capture;
use super::graph;
use super::layout::Layout;
use super::modules::{Files, Modules};
use crate::catalog::SharedCatalog;
use crate::clock::Clock;
use crate::link::wake_recorder;
use crate::probe::HeldThread;
use crate::procfs::{Pid, Stat};
use crate::trace::{Block, Census, Registry};

/// A process whose threads have all stopped.
pub struct Job {
    pub pid: Pid,
    pub occasion: Occasion,
    pub threads: Vec<HeldThread>,
    /// When the first was asked to.
    pub since: u64,
    /// Whether it has taken memory with `sbrk`, in among the allocator's.
    pub shares_break: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// The process may go on.
    Read,
    /// A thread that was left asleep woke meanwhile, so the snapshot must be taken again.
    Spoilt,
    Done,
}

/// What has been written.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: usize,
    pub longest_pause: u64,
}

pub struct Worker {
    pub(super) catalog: SharedCatalog,
    pub(super) clock: Clock,
    registry: Registry,
    experiment: Experiment,
    rank: Option<u32>,
    /// For the blocks that are lost at exit, and for those that are not.
    verdicts: Option<[StreamId; 2]>,
    files: Files,
    tally: Tally,
}

impl Worker {
    pub fn new(
        (experiment, rank): (Experiment, Option<u32>),
        catalog: SharedCatalog,
        clock: Clock,
        registry: Registry,
        at_exit: bool,
    ) -> Self {
        let stream = |blocks| catalog.lock().writer.stream(EventKind::Heap { blocks, sampled: false });
        let verdicts = at_exit.then(|| [Blocks::Lost, Blocks::Reachable].map(stream));
        Self {
            catalog,
            clock,
            registry,
            experiment,
            rank,
            verdicts,
            files: Files::default(),
            tally: Tally::default(),
        }
    }

    pub(super) fn run(mut self, jobs: &Receiver<Job>, progress: &Sender<Progress>) -> Tally {
        let report = |step| {
            let _ = progress.send(step);
            wake_recorder();
        };
        for job in jobs {
            if let Err(cause) = self.take(&job, report) {
                self.notice(&format!("a heap snapshot of a process is missing: {cause}"));
            }
            report(Progress::Done);
        }
        self.tally
    }

    fn notice(&self, text: &str) {
        self.catalog.lock().notice(text);
    }

    fn take(&mut self, job: &Job, report: impl FnOnce(Progress)) -> anyhow::Result<()> {
        let Some(census) = self.registry.ask(job.pid) else { return Ok(()) };
        let time = self.clock.now();
        let has_untraced_blocks =
            self.registry.has_paused() || Stat::of_process(job.pid).is_some_and(|stat| stat.is_forked_copy);
        let layout = Layout::read(job, has_untraced_blocks)?;
        let modules = Modules::open(&layout, &mut self.files);
        let capture = Capture::read(&layout)?;
        let pause = self.clock.now() - job.since;
        if job.threads.iter().any(|thread| thread.has_stirred(job.pid)) {
            report(Progress::Spoilt);
            return Ok(());
        }
        report(Progress::Read);

        let Census { process, mut blocks } = census.recv()?;
        blocks.sort_unstable_by_key(|block| block.address);
        if has_untraced_blocks {
            self.catalog.lock().note(
                "heap snapshots lack the blocks that a process inherited over a fork or allocated during a \
                 pause; whatever those may point to counts as reachable",
                erprof_format::Writer::notice,
            );
        } else if layout.has_foreign_allocator(&blocks) {
            self.notice(
                "the allocator is not glibc's, so heap snapshots cannot tell its own memory from the \
                 program's; some lost blocks count as reachable",
            );
        }
        let mut snapshot = graph::build(&blocks, capture, &layout, &modules);
        let label = match &job.occasion {
            Occasion::Labelled(label) => label.clone(),
            Occasion::Exit { .. } => {
                self.judge(&blocks, &graph::reachable(&snapshot));
                "exit".to_owned()
            }
        };
        let bytes = blocks.iter().fold(0, |sum, block| block.bytes.saturating_add(sum));
        snapshot.heading =
            SnapshotHeading { process, time, label, pause, blocks: blocks.len() as u64, bytes };
        self.catalog.lock().writer.flush()?;
        self.experiment.add_snapshot(self.rank, self.tally.count + 1, &snapshot)?;
        self.tally =
            Tally { count: self.tally.count + 1, longest_pause: self.tally.longest_pause.max(pause) };
        Ok(())
    }

    fn judge(&self, blocks: &[Block], is_reachable: &[bool]) {
        /// Few enough that the samplers never wait long for the catalog.
        const BATCH: usize = 4096;
        let Some(streams) = self.verdicts else { return };
        for (blocks, is_reachable) in blocks.chunks(BATCH).zip(is_reachable.chunks(BATCH)) {
            let writer = &mut self.catalog.lock().writer;
            for (block, &is_reachable) in blocks.iter().zip(is_reachable) {
                writer.event(streams[usize::from(is_reachable)], block.event());
            }
        }
    }
}
