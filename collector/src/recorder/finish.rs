//! Closing a recording: the last reconciliation with the kernel, and what to tell the user.

use std::path::PathBuf;

use anyhow::{Context, Result};
use erprof_format::{End, Marker, Outcome, SamplePoint, Usage};

use super::{Engine, Figures, Recorder, cpu_time};
use crate::accounts::{Place, Sample};
use crate::catalog::Catalog;
use crate::clock::{MILLISECOND, SECOND};
use crate::message::{quoted, say};
use crate::options::values::Follow;
use crate::procfs::TaskId;
use crate::snapshot::Tally;
use crate::tasks::Program;

pub struct Summary {
    pub experiment: PathBuf,
    pub elapsed: u64,
    pub cpu_time: Option<u64>,
    pub processes: usize,
    pub snapshots: Tally,
    pub trace_views: Vec<&'static str>,
}

impl Summary {
    pub fn print(&self) {
        let seconds = |time: u64| time as f64 / SECOND as f64;
        let cpu_time =
            self.cpu_time.map(|time| format!("{:.3} s of CPU time in ", seconds(time))).unwrap_or_default();
        let processes = if self.processes == 1 {
            "1 process".to_owned()
        } else {
            format!("{} processes", self.processes)
        };
        let name = self.experiment.to_string_lossy();
        say(format!("recorded {cpu_time}{processes} over {:.3} s to {name}", seconds(self.elapsed)));
        let as_erprof = std::env::args_os().next().is_some_and(|own| PathBuf::from(own).ends_with("erprof"));
        let (prefix, folder) =
            (if as_erprof { "erprof " } else { "" }, if name.starts_with('-') { "./" } else { "" });
        let Tally { count, longest_pause } = self.snapshots;
        if count > 0 {
            say(format!("heap snapshots: {count}; the longest pause was {:.3} s", seconds(longest_pause)));
        }
        let next = |report: &str| say(format!("next: {prefix}display {report} {folder}{}", quoted(&name)));
        match &self.trace_views[..] {
            [] => next("text -functions"),
            views => next(&format!("text -limit 10 -functions {}", views.join(" "))),
        }
        if count > 0 {
            next("heap -classes");
        }
    }
}

impl Recorder {
    /// Closes the books. The trace intake may add its last events until [`finish`](Self::finish).
    pub fn stop(&mut self, outcome: Outcome) -> End {
        let time = self.settle(true);
        if self.tasks.first_thread.is_none() {
            let (id, tasks) = (TaskId::main(self.tasks.scope.target), &mut self.tasks);
            let process = tasks.define_process(id.pid, None, &Program::default(), 0);
            tasks.define_thread(id, process, "", 0);
        }
        let mut usage = self.meter.read(&mut self.tasks, time);
        let recorded = if self.tasks.books.paused { self.paused_at } else { cpu_time(&usage) };
        self.reconcile(recorded.saturating_sub(self.paused_cpu_time), &usage, time);
        if let Engine::Perf(perf) = &mut self.engine {
            perf.finish(&mut self.tasks, time);
        }
        let catalog = &mut self.tasks.books.catalog.lock();
        usage.resident_bytes = usage.resident_bytes.max(Figures::of_reaped().1);
        catalog.writer.sample_point(SamplePoint { time, label: "end".to_owned(), usage });
        let survivors = self
            .tasks
            .images
            .iter()
            .filter(|(pid, image)| **pid != self.tasks.scope.target && image.id.is_some());
        let survivors = survivors
            .filter(|(pid, _)| crate::procfs::Stat::of_process(**pid).is_some_and(|stat| !stat.is_dead()))
            .count();
        if survivors > 0 && outcome != Outcome::LeftRunning {
            catalog.notice(&format!("{survivors} of the target's descendants outlived it; they run on, and are recorded only up to its end"));
        }
        End { time, outcome }
    }

    /// Names what the kernel counted beyond all threads' accounts.
    fn reconcile(&mut self, recorded: u64, usage: &Usage, time: u64) {
        let books = &mut self.tasks.books;
        // Under `-F`, it may belong to a process that was left out, and too brief to be noticed.
        if !matches!(self.tasks.scope.follow, Follow::All) || books.cpu.is_none() {
            return;
        }
        let rest = recorded.saturating_sub(books.charged);
        // perf follows a process from late in its exec to early in its exit, all else being kernel work.
        let system = if matches!(self.engine, Engine::Perf(_)) {
            rest.min(usage.system_ns.max(MILLISECOND))
        } else {
            0
        };
        let row = |marker, weight| Sample { time, cpu: 0, place: Place::Row(marker), weight };
        books.post(
            books.cpu,
            self.tasks.first_thread,
            &[row(Marker::SystemTime, system), row(Marker::Unsampled, rest - system)],
        );
        if rest - system > (recorded / 10).max(50 * MILLISECOND) {
            books.catalog.lock().notice(
                "some processes were too brief or too privileged to sample; their time is under <Unsampled>",
            );
        }
    }

    pub fn finish(self, end: End) -> Result<Summary> {
        let Self { experiment, archive, tasks, engine, .. } = self;
        drop(engine);
        let summary = Summary {
            experiment: experiment.path().to_owned(),
            elapsed: end.time,
            cpu_time: tasks.books.cpu.map(|_| tasks.books.charged),
            processes: tasks.process_count.max(1),
            snapshots: Tally::default(),
            trace_views: Vec::new(),
        };
        let catalog = tasks.books.catalog.clone();
        drop(tasks);
        let Catalog { mut writer, archiver, .. } =
            catalog.into_inner().context("the trace intake has not ended")?;
        // Were we killed while the archive is copied, the samples would be safe.
        let _ = writer.flush();
        for failure in archiver.finish() {
            say(&failure);
            writer.notice(&failure);
        }
        writer.finish(end).with_context(|| {
            format!("cannot write to {:?}; what was written so far can be read", experiment.path())
        })?;
        if archive.takes_sources() {
            crate::archive::archive(&experiment, archive)?.failures.iter().for_each(say);
        }
        Ok(summary)
    }
}
