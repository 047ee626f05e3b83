//! The first engine: the kernel samples the target, and puts nothing inside it.

mod counters;
mod event;
mod feed;
mod hidden;
mod intake;
mod pmu;
mod record;
mod ring;
mod samplers;

use std::io;

use erprof_format::{EventKind, Marker};
use rustc_hash::{FxHashMap, FxHashSet};

pub use counters::{Counter, listing};
pub use event::STACK_COPY_BYTES;
use event::{Code, Description};
use feed::Feed;
use hidden::HiddenTime;
pub use hidden::SystemWatch;
use record::{Kind, Record};
use samplers::{Sampler, Samplers};

use crate::accounts::{Place, Sample};
use crate::clock::{self, Clock, MILLISECOND};
use crate::options::Settings;
use crate::probe::Prober;
use crate::procfs::{self, Pid, TaskId};
use crate::tasks::{Books, Pace, Run, Tasks, off_beat};

/// How often sleeping threads are looked at when context switches are counted from their records.
pub const SWITCH_WATCH_INTERVAL: u64 = off_beat(MILLISECOND);

/// Why perf events cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("perf_event_open is refused ({cause}): {}", self.remedy())]
pub struct Refusal {
    #[from]
    cause: io::Error,
}

impl Refusal {
    fn remedy(&self) -> &'static str {
        match self.cause.raw_os_error() {
            Some(libc::EMFILE) => "raise the limit on open files",
            Some(libc::ENOMEM) => "raise the limit on locked memory",
            _ if procfs::setting("kernel/perf_event_paranoid") > Some(2) => {
                "set the sysctl kernel.perf_event_paranoid to 2 or less"
            }
            Some(libc::EACCES) => "run as the user who owns the process, or with CAP_PERFMON",
            _ => "allow it in the container's seccomp profile, or add the capability CAP_PERFMON",
        }
    }
}

/// Whether we may use perf events and, if so, whether they may sample the kernel too.
pub fn access() -> Result<bool, Refusal> {
    let cpu = procfs::online_cpus().first().copied().unwrap_or(0);
    let attempt = |sees_kernel| {
        Description::sampling(Code::CLOCK, MILLISECOND, sees_kernel).open(0, cpu).map(|_| sees_kernel)
    };
    Ok(attempt(true).or_else(|_| attempt(false))?)
}

pub struct Perf {
    feed: Feed,
    samplers: Samplers,
    sees_kernel: bool,
    hidden: HiddenTime,
    /// Processes in the middle of an exec, with their new names.
    executing: FxHashMap<Pid, String>,
    /// Records read while attaching.
    early: Vec<Record>,
    lost: u64,
    /// Records were lost since `/proc` was last consulted.
    is_out_of_step: bool,
}

impl Perf {
    pub fn open(settings: &Settings, pace: &Pace, sees_kernel: bool) -> Result<Self, Refusal> {
        let is_on = !settings.starts_paused();
        let intervals =
            settings.interval.map(|_| [Some(pace.interval), pace.fine]).into_iter().flatten().flatten();
        let clocks = intervals
            .map(|interval| Sampler::new(Code::CLOCK, interval, true, is_on && interval == pace.current()));
        let counters = settings.counters.iter().filter(|counter| sees_kernel || !is_scheduling(counter));
        let counters = counters.map(|counter| Sampler::new(counter.code, counter.period, false, is_on));
        Ok(Self {
            feed: Feed::open(&procfs::online_cpus())?,
            samplers: Samplers::new(clocks.chain(counters).collect(), sees_kernel),
            sees_kernel,
            hidden: HiddenTime::default(),
            executing: FxHashMap::default(),
            early: Vec::new(),
            lost: 0,
            is_out_of_step: false,
        })
    }

    /// Watches a held child from its exec on.
    pub fn await_exec(&mut self, pid: Pid) -> Result<(), Refusal> {
        Ok(self.samplers.attach(pid, self.feed.rings(), true)?)
    }

    /// Watches running threads. `list` is asked again until it brings none that we are not watching.
    pub fn attach(&mut self, list: impl Fn() -> Vec<TaskId>) -> Result<(), Refusal> {
        let mut watched = FxHashSet::default();
        loop {
            let mut threads = list();
            // A thread created by one that we watch has inherited the events.
            self.early.extend(self.feed.take_until(Clock { origin: 0 }.now()));
            watched.extend(self.early.iter().filter_map(|record| match record.kind {
                Kind::Fork { child } => Some(child),
                _ => None,
            }));
            threads.retain(|&thread| watched.insert(thread));
            if threads.is_empty() {
                return Ok(());
            }
            for thread in threads {
                match self.samplers.attach(thread.tid, self.feed.rings(), false) {
                    Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                    attached => attached?,
                }
            }
        }
    }

    /// Begins a stream for each counter.
    pub fn open_streams(&mut self, books: &mut Books, counters: &[Counter]) {
        books.blind_to_kernel = !self.sees_kernel;
        for counter in counters {
            let kind = EventKind::Counter { name: counter.name.clone(), unit: counter.unit() };
            let stream = Some(books.catalog.lock().writer.stream(kind));
            match self
                .samplers
                .all
                .iter_mut()
                .find(|sampler| !sampler.is_clock && sampler.code == counter.code)
            {
                Some(sampler) => sampler.stream = stream,
                None if counter.code == counters::MIGRATIONS => books.migrations = stream,
                None => books.switches = stream,
            }
        }
    }

    /// Takes in all that has happened, and tells up to what time.
    pub fn catch_up(&mut self, tasks: &mut Tasks, clock: Clock) -> u64 {
        let now = clock.now();
        let records =
            std::mem::take(&mut self.early).into_iter().chain(self.feed.take_until(clock.origin + now));
        for record in records {
            self.apply(
                tasks,
                Record { time: record.time.saturating_sub(clock.origin), ..record },
                clock.now(),
            );
        }
        tasks.threads.values_mut().for_each(|task| task.run_until(now, &mut tasks.pace));
        self.follow_pace(tasks);
        now
    }

    pub fn follow_pace(&mut self, tasks: &Tasks) {
        self.samplers.run((!tasks.books.paused).then(|| tasks.pace.current()));
    }

    /// Probes for hidden time.
    pub fn probe(&mut self, tasks: &mut Tasks, prober: &mut Prober, now: u64) {
        if tasks.books.cpu.is_none() || tasks.books.paused {
            self.hidden.deadline = None;
            return;
        }
        if !self.sees_kernel {
            hidden::look_for_system_time(tasks);
        }
        self.hidden.probe(tasks, prober, now);
    }

    /// When a probe is next due.
    pub fn deadline(&self) -> Option<u64> {
        self.hidden.deadline
    }

    /// Corrects what the records say by the kernel's own counts, which leave out stolen time.
    pub fn audit(&mut self, tasks: &mut Tasks, clock: Clock, counted_until: u64) {
        self.samplers.read_counters();
        let tick = clock::kernel_tick();
        let is_out_of_step = std::mem::take(&mut self.is_out_of_step);
        let mut gone = Vec::new();
        for task in tasks.threads.values_mut() {
            // The records are off by a small fraction at most, which takes a while to matter.
            let is_due = task.account.used >= task.audited + 2 * tasks.pace.interval;
            if !is_due && task.run != Run::Unknown && !is_out_of_step {
                continue;
            }
            let Some(schedule) = task.read_schedule() else {
                gone.extend(is_out_of_step.then_some(task.id.tid));
                continue;
            };
            let uncounted = clock.now().saturating_sub(counted_until);
            task.account.used = task
                .account
                .used
                .clamp(schedule.cpu_time.saturating_sub(uncounted), schedule.cpu_time + tick);
            task.audited = task.account.used;
            if !self.sees_kernel {
                hidden::check_system_time(task);
            }
        }
        gone.into_iter().for_each(|tid| tasks.end_thread(tid, counted_until));
        if is_out_of_step {
            let processes: Vec<Pid> = tasks.images.keys().copied().collect();
            processes.into_iter().for_each(|pid| tasks.reread_space(TaskId::main(pid)));
        }
    }

    /// Names what the counters counted beyond their samples, and tells of what was lost.
    pub fn finish(&mut self, tasks: &mut Tasks, time: u64) {
        self.samplers.read_counters();
        for sampler in self.samplers.all.iter().filter(|sampler| !sampler.is_clock && !tasks.is_partial) {
            let rest = Sample {
                time,
                cpu: 0,
                place: Place::Row(Marker::Unsampled),
                weight: sampler.total.saturating_sub(sampler.sampled),
            };
            tasks.books.post(sampler.stream, tasks.first_thread, &[rest]);
        }
        if self.lost > 0 {
            let text = format!(
                "{} kernel records were lost; totals are right, but rest on fewer samples. Use a longer period",
                self.lost
            );
            tasks.books.catalog.lock().notice(&text);
        }
    }
}

/// These happen only in the kernel, but its records of the scheduler tell of each one.
fn is_scheduling(counter: &Counter) -> bool {
    [counters::CONTEXT_SWITCHES, counters::MIGRATIONS].contains(&counter.code)
}
