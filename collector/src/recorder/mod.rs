//! Drives an engine, and keeps the experiment up to date.

mod finish;
mod usage;

use std::path::Path;

use anyhow::Result;
use erprof_format::{Experiment, SamplePoint, ThreadId, Usage, Writer};

pub use finish::Summary;
pub use usage::Figures;
use usage::Meter;

use crate::archive::Archiver;
use crate::catalog::SharedCatalog;
use crate::clock::{Clock, MILLISECOND, Timer};
use crate::options::values::NORMAL_RATE;
use crate::options::{ArchiveMode, Settings};
use crate::perf::{Perf, SWITCH_WATCH_INTERVAL};
use crate::poll::{self, Depth, Poller};
use crate::probe::{News, Prober, SleepWatch, Walked};
use crate::procfs::{Pid, Stat, TaskId};
use crate::tasks::{Books, History, Pace, Run, Scope, Tasks, off_beat};
use crate::{java, jit};

/// The longest that news of the target waits. A file must be opened before it is deleted.
/// In step with probes at the default rate, so that both take one waking.
const CATCH_UP_INTERVAL: u64 = off_beat(NORMAL_RATE);
/// How often accounts are settled and the experiment is flushed.
const SETTLE_INTERVAL: u64 = 250 * MILLISECOND;

pub enum Engine {
    Perf(Box<Perf>),
    Ptrace(Poller),
}

/// What a recording begins with.
pub struct Start {
    pub engine: Engine,
    pub pace: Pace,
    pub clock: Clock,
    pub target: Pid,
    /// The threads to attach to. There are none if we started the target.
    pub running: Vec<TaskId>,
    pub is_tracing: bool,
}

pub struct Recorder {
    experiment: Experiment,
    archive: ArchiveMode,
    clock: Clock,
    engine: Engine,
    tasks: Tasks,
    meter: Meter,
    sleep_watch: Option<SleepWatch>,
    step: Timer,
    settling: Timer,
    java_looks: Timer,
    /// The target's CPU time during pauses, and its total when the present one began.
    paused_cpu_time: u64,
    paused_at: u64,
}

fn cpu_time(usage: &Usage) -> u64 {
    usage.user_ns + usage.system_ns
}

impl Recorder {
    pub fn begin(experiment: Experiment, writer: Writer, settings: &Settings, start: Start) -> Result<Self> {
        let Start { mut engine, pace, clock, target, running, is_tracing } = start;
        let archive = settings.options.archive;
        let mut books =
            Books::open(SharedCatalog::new(writer, Archiver::start(experiment.clone(), archive)?), settings);
        if let Engine::Perf(perf) = &mut engine {
            perf.open_streams(&mut books, &settings.counters);
        }
        let watch_interval =
            books.switches.map(|_| SWITCH_WATCH_INTERVAL).or(books.wait.map(|_| pace.interval));
        let mut this = Self {
            experiment,
            archive,
            clock,
            sleep_watch: watch_interval
                .map(|interval| SleepWatch::new(interval, matches!(engine, Engine::Ptrace(_)))),
            engine,
            tasks: Tasks::new(
                Scope { target, follow: settings.follow.clone() },
                books,
                pace,
                History::new(is_tracing),
                clock,
                settings.profiles_java(),
            ),
            meter: Meter::default(),
            step: Timer::default(),
            settling: Timer::default(),
            java_looks: Timer::default(),
            paused_cpu_time: 0,
            paused_at: 0,
        };
        if !running.is_empty() {
            this.attach(&running);
        } else if matches!(this.engine, Engine::Ptrace(_)) {
            this.tasks.look_up(TaskId::main(target), 0);
        }
        let catalog = this.catalog();
        catalog
            .lock()
            .writer
            .sample_point(SamplePoint { label: "start".to_owned(), ..SamplePoint::default() });
        if settings.starts_paused() {
            catalog.lock().writer.pause(0);
            this.tasks.books.paused = true;
        }
        Ok(this)
    }

    /// Takes stock of threads that were running before us, and writes off what they have used.
    fn attach(&mut self, running: &[TaskId]) {
        let (tasks, now) = (&mut self.tasks, self.clock.now());
        for &id in running {
            let Some((stat, task)) = tasks.look_up(id, now).zip(tasks.threads.get_mut(&id.tid)) else {
                continue;
            };
            task.account.used = task.read_schedule().map_or(0, |schedule| schedule.cpu_time);
            task.account.read_system_time(stat.system_time);
            task.polled.at_probe.cpu_time = task.account.used;
            task.mark(now, false);
            if matches!(self.engine, Engine::Perf(_)) {
                task.run = if stat.state == 'R' { Run::Running(now) } else { Run::Blocked(now) };
            }
        }
        // A main thread that has exited stays listed, and was defined with its process.
        let is_dead =
            |id: &&TaskId| id.tid == id.pid && Stat::of_process(id.pid).is_some_and(|stat| stat.is_dead());
        running.iter().filter(is_dead).for_each(|id| tasks.end_thread(id.tid, now));
        for (&pid, image) in &mut tasks.images {
            image.explained = crate::procfs::process_cpu_time(pid).unwrap_or(0).max(image.explained);
        }
        self.meter.tare(tasks, now);
    }

    pub fn catalog(&self) -> SharedCatalog {
        self.tasks.books.catalog.clone()
    }

    pub fn experiment(&self) -> &Experiment {
        &self.experiment
    }

    pub fn living_processes(&self) -> impl ExactSizeIterator<Item = Pid> {
        self.tasks.images.keys().copied()
    }

    pub fn scope(&self) -> &Scope {
        &self.tasks.scope
    }

    /// When [`work`](Self::work) next has something to do.
    pub fn deadline(&self) -> u64 {
        let watch =
            self.sleep_watch.as_ref().filter(|_| !self.tasks.books.paused).map(|watch| watch.timer.deadline);
        let probe = if let Engine::Perf(perf) = &self.engine { perf.deadline() } else { None };
        watch.into_iter().chain(probe).fold(self.step.deadline, u64::min)
    }

    /// Samples whatever is due.
    pub fn work(&mut self, prober: &mut Prober) {
        let (tasks, mut now) = (&mut self.tasks, self.clock.now());
        let is_sampling = tasks.books.cpu.is_some() && !tasks.books.paused;
        if let Engine::Perf(perf) = &mut self.engine {
            now = perf.catch_up(tasks, self.clock);
        }
        // Before the engine's probes, since a thread that they have stopped looks asleep.
        if let Some(watch) = self.sleep_watch.as_mut().filter(|_| !tasks.books.paused) {
            watch.look(tasks, prober, now);
        }
        match &mut self.engine {
            Engine::Perf(perf) => {
                perf.probe(tasks, prober, now);
                self.step.fires(now, CATCH_UP_INTERVAL);
            }
            Engine::Ptrace(poller) => {
                if self.step.fires(now, if is_sampling { tasks.pace.current() } else { CATCH_UP_INTERVAL }) {
                    let ran = poller.poll(tasks, Depth::Routine, now);
                    ran.into_iter()
                        .filter(|_| is_sampling)
                        .for_each(|id| poll::probe(tasks, prober, id, now));
                }
            }
        }
    }

    /// Settles and flushes if that is due. It can take a while, so no probe should be waiting.
    pub fn keep_books(&mut self) -> std::io::Result<()> {
        if self.java_looks.fires(self.clock.now(), CATCH_UP_INTERVAL) {
            java::keep_up(&mut self.tasks);
        }
        if !self.settling.fires(self.clock.now(), SETTLE_INTERVAL) {
            return Ok(());
        }
        self.settle(false);
        self.tasks.books.catalog.lock().writer.flush()
    }

    /// Brings our knowledge of the target up to the present, which it returns.
    fn catch_up(&mut self, depth: Depth) -> u64 {
        match &mut self.engine {
            Engine::Perf(perf) => perf.catch_up(&mut self.tasks, self.clock),
            Engine::Ptrace(poller) => {
                let now = self.clock.now();
                poller.poll(&mut self.tasks, depth, now);
                now
            }
        }
    }

    /// Catches up, and has the kernel confirm each thread's CPU time.
    fn audit(&mut self, depth: Depth) -> u64 {
        let now = self.catch_up(depth);
        match &mut self.engine {
            Engine::Perf(perf) => perf.audit(&mut self.tasks, self.clock, now),
            Engine::Ptrace(_) => poll::audit(&mut self.tasks, depth, now),
        }
        now
    }

    fn settle(&mut self, closing: bool) -> u64 {
        let (now, tasks) =
            (self.audit(if closing { Depth::Thorough } else { Depth::Routine }), &mut self.tasks);
        tasks.threads.values_mut().for_each(|task| task.settle(&mut tasks.books, now, closing));
        now
    }

    /// Handles a stop that `wait` reported.
    pub fn stopped(&mut self, prober: &mut Prober, tid: Pid, status: i32) -> Option<News> {
        let (now, is_polled) = (self.clock.now(), matches!(self.engine, Engine::Ptrace(_)));
        let mut walked = None;
        let news = prober.stopped(tid, status, |probe, context| {
            // These calls change the mappings that the stack is about to be read by.
            if let (Engine::Perf(perf), Some(libc::SYS_execve | libc::SYS_execveat)) =
                (&mut self.engine, context.call())
            {
                perf.catch_up(&mut self.tasks, self.clock);
            }
            walked = Walked::take(&mut self.tasks, tid, probe, context, is_polled, now);
        });
        walked.into_iter().for_each(|walked| walked.book(&mut self.tasks, now));
        news
    }

    /// Takes a last look at a child that has exited, before it is waited for.
    pub fn exiting(&mut self, tid: Pid) {
        if let Engine::Perf(perf) = &mut self.engine {
            perf.catch_up(&mut self.tasks, self.clock);
            return;
        }
        let now = self.clock.now();
        poll::read(&mut self.tasks, tid, now);
        poll::audit_process(&mut self.tasks, tid, now);
        self.tasks.end_thread(tid, now);
    }

    pub fn add_reaped(&mut self, figures: Figures) {
        self.meter.add_reaped(figures);
    }

    /// For the trace intake: the thread that had this id at this time.
    pub fn identify(&mut self, task: TaskId, time: u64, executable: &Path) -> Option<ThreadId> {
        match &mut self.engine {
            Engine::Perf(perf) => drop(perf.catch_up(&mut self.tasks, self.clock)),
            Engine::Ptrace(_) => drop(self.tasks.look_up(task, self.clock.now())),
        }
        self.tasks.identify(task, time, executable)
    }

    /// Takes what a process says of its generated code, after the samples from before that.
    pub fn name_code(&mut self, pid: Pid, entry: jit::Entry) {
        let now = self.catch_up(Depth::Routine);
        if !self.tasks.images.contains_key(&pid) {
            self.tasks.look_up(TaskId::main(pid), now);
        }
        if let Some(process) = self.tasks.images.get(&pid).and_then(|image| image.id) {
            self.catalog().lock().with_jit(pid, process, |jit, catalog| jit.apply(entry, catalog));
        }
    }

    pub fn sample_point(&mut self, label: &str) -> Usage {
        let time = self.catch_up(Depth::Routine);
        let usage = self.meter.read(&mut self.tasks, time);
        self.tasks.books.catalog.lock().writer.sample_point(SamplePoint {
            time,
            label: label.to_owned(),
            usage,
        });
        usage
    }

    pub fn set_paused(&mut self, paused: bool) {
        if paused == self.tasks.books.paused {
            return;
        }
        // Accounts stay open across a pause, so that samples can stand for stretches too brief for one.
        let now = self.audit(Depth::Thorough);
        self.tasks.threads.values_mut().for_each(|task| task.mark(now, paused));
        self.tasks.books.paused = paused;
        if let Engine::Perf(perf) = &mut self.engine {
            perf.follow_pace(&self.tasks);
        }
        let used = cpu_time(&self.sample_point(if paused { "pause" } else { "resume" }));
        if paused {
            self.paused_at = used;
            self.catalog().lock().writer.pause(now);
        } else {
            self.paused_cpu_time += used.saturating_sub(self.paused_at);
            self.catalog().lock().writer.resume(now);
        }
    }
}
