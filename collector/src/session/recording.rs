//! The sampler, the tracer and the snapshots, as one.

use std::os::unix::net::UnixStream;

use anyhow::Result;
use erprof_format::Outcome;

use crate::clock::Clock;
use crate::destination::Rank;
use crate::link::Desk;
use crate::options::Settings;
use crate::procfs::{Pid, Stat};
use crate::recorder::{Recorder, Summary};
use crate::snapshot::{Occasion, Order, Snapshots, Tally, When, Worker};
use crate::trace::Tracer;

pub struct Recording {
    pub recorder: Recorder,
    /// Absent unless every block is traced.
    pub snapshots: Option<Snapshots>,
    tracer: Tracer,
    desk: Desk,
    is_paused: bool,
    wants_snapshots: bool,
}

impl Recording {
    pub fn start(recorder: Recorder, mut tracer: Tracer, clock: Clock, settings: &Settings) -> Self {
        let (desk, link) = Desk::open(&recorder, clock);
        let snapshots = tracer.start(link).and_then(|registry| {
            let destination =
                (recorder.experiment().clone(), Rank::from_environment().map(|rank| rank.number));
            let at_exit = settings.snapshots.contains(&When::Exit);
            let worker = registry
                .map(|registry| Worker::new(destination, recorder.catalog(), clock, registry, at_exit));
            Ok(worker.map(Snapshots::start).transpose()?)
        });
        let snapshots = snapshots.unwrap_or_else(|cause| {
            recorder.catalog().lock().notice(&format!("nothing was traced: {cause:#}"));
            None
        });
        recorder.catalog().lock().speak();
        Self {
            recorder,
            snapshots,
            tracer,
            desk,
            is_paused: settings.starts_paused(),
            wants_snapshots: !settings.snapshots.is_empty(),
        }
    }

    /// Orders a snapshot of a process, unless `-F` leaves it out.
    pub fn snapshot(&mut self, pid: Pid, occasion: Occasion, caller: Option<UnixStream>) {
        let name = Stat::of_process(pid).unwrap_or_default().name;
        match &mut self.snapshots {
            Some(snapshots) if self.recorder.scope().includes(pid, &name) => {
                snapshots.order(Order { pid, occasion, _caller: caller })
            }
            Some(_) => {}
            None => self
                .recorder
                .catalog()
                .lock()
                .notice("the program asked for a heap snapshot, which takes `--snapshot api`"),
        }
    }

    /// Orders a snapshot of every process, the oldest first.
    pub fn snapshot_all(&mut self, label: &str) {
        let mut pids: Vec<Pid> = self.recorder.living_processes().collect();
        pids.sort_unstable();
        pids.into_iter().for_each(|pid| self.snapshot(pid, Occasion::Labelled(label.to_owned()), None));
    }

    /// Fails if the experiment cannot be written.
    pub fn keep_up(&mut self) -> std::io::Result<()> {
        self.desk.answer_waiting(&mut self.recorder);
        self.recorder.keep_books()
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.tracer.set_paused(is_paused);
            self.recorder.set_paused(is_paused);
        }
    }

    pub fn finish(self, outcome: Outcome) -> Result<Summary> {
        let Self { mut recorder, snapshots, tracer, desk, wants_snapshots, .. } = self;
        let (mut tally, trace_views) = (Tally::default(), tracer.views());
        let end = std::thread::scope(|scope| {
            scope.spawn(|| {
                tally = snapshots.map(Snapshots::finish).unwrap_or_default();
                tracer.finish();
            });
            let end = recorder.stop(outcome);
            desk.answer_all(&mut recorder);
            end
        });
        if wants_snapshots && tally.count == 0 {
            recorder.catalog().lock().notice(
                "no heap snapshot was taken: no traced process reached an occasion of --snapshot. \
                 One that a signal kills or that turns into a daemon does not reach `exit`",
            );
        }
        Ok(Summary { snapshots: tally, trace_views, ..recorder.finish(end)? })
    }
}
