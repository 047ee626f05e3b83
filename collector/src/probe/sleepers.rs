//! Finds where threads sleep, without waking them: `/proc` gives a sleeper's stack pointer and
//! instruction pointer, and its stack holds still.

use erprof_format::{Frame, StackId, Symbol};
use erprof_unwind::{Registers, Stop};

use super::stacks::walk_live;
use super::{Prober, Purpose};
use crate::accounts::Place;
use crate::arch::RESUMABLE_WAITS;
use crate::clock::{Budget, MILLISECOND, Timer};
use crate::procfs::{Asleep, Pid};
use crate::tasks::{Queueing, Run, Slumber, Task, Tasks};

/// A probe makes a thread queue once more, so queueing threads get one only at every so many looks,
/// and at most this often.
const LOOKS_PER_PROBE: u64 = 3;
const PROBE_INTERVAL: u64 = 10 * MILLISECOND;
/// The leaf of a wait that we have caused, and its nominal object.
const OUR_WAIT: [&str; 2] = ["<Waiting for the collector>", "[erprof]"];
/// A sleep this long dwarfs the queueing after it, so the cost of looking for its end is saved.
const LONG_SLEEP: u64 = 200 * MILLISECOND;

pub struct SleepWatch {
    pub timer: Timer,
    interval: u64,
    /// With very many threads, looks come less often.
    budget: Budget,
    /// When the present look was due.
    due: u64,
    last_look: u64,
    looks: u64,
    is_polled: bool,
}

impl SleepWatch {
    pub fn new(interval: u64, is_polled: bool) -> Self {
        Self {
            timer: Timer::default(),
            interval,
            budget: Budget::one_part_in(5),
            due: 0,
            last_look: 0,
            looks: 0,
            is_polled,
        }
    }

    /// Looks at every thread, if that is due.
    pub fn look(&mut self, tasks: &mut Tasks, prober: &mut Prober, now: u64) {
        self.due = self.timer.deadline;
        if !self.timer.fires(now, self.interval) || !self.budget.allows(now) {
            return;
        }
        self.looks += 1;
        let since_last = now - std::mem::replace(&mut self.last_look, now);
        let weight = since_last.min(4 * (self.interval + self.budget.rest));
        let recorded = tasks.threads.values().filter(|task| task.thread.is_some());
        let recorded: Vec<Pid> = recorded.map(|task| task.id.tid).collect();
        let mut budget = self.budget;
        budget.spend_on(now, || {
            for tid in recorded {
                self.look_at(tasks, prober, tid, weight, now);
            }
        });
        self.budget = budget;
    }

    fn look_at(&self, tasks: &mut Tasks, prober: &mut Prober, tid: Pid, weight: u64, now: u64) -> Option<()> {
        let task = tasks.threads.get_mut(&tid)?;
        let schedule = task.read_schedule()?;
        task.waits.asleep.take_if(|slumber| schedule.runs > slumber.runs);
        let known = task.waits.asleep;
        let stack = match known.filter(|slumber| now > slumber.since + LONG_SLEEP) {
            Some(slumber) => slumber.stack,
            None => match (Asleep::read(&task.id.open("syscall")?), known) {
                (Some(_), Some(slumber)) => slumber.stack,
                (Some(asleep), None) => self.new_sleep(tasks, prober, (tid, asleep), weight, now)?,
                (None, _) if tasks.books.wait.is_none() => return None,
                (None, _) => return self.look_at_ready(task, prober, weight, now),
            },
        };
        let task = tasks.threads.get_mut(&tid).filter(|_| tasks.books.wait.is_some())?;
        task.waits.last_asleep = Some(now);
        task.waits.time.blocked.add(task.sample(now, Place::Stack(stack), weight));
        Some(())
    }

    /// Finds where a thread is that waits for a processor.
    fn look_at_ready(&self, task: &mut Task, prober: &mut Prober, weight: u64, now: u64) -> Option<()> {
        let slept_lately = task.waits.last_asleep.is_some_and(|time| now < time + LONG_SLEEP);
        let is_worth_a_probe = match task.run {
            Run::Blocked(_) => true,
            // Without perf's records it may as well be running or preempted, which the probe tells apart.
            Run::Unknown => slept_lately,
            // Such a thread tends to give way in the very call that wakes another. A later preemption is ours.
            Run::Preempted(since) => slept_lately && since < self.due,
            Run::Running(_) => false,
        };
        let stride = LOOKS_PER_PROBE.max(PROBE_INTERVAL.div_ceil(self.interval));
        if let Some(slumber) = task.waits.asleep {
            let sample = task.sample(now, Place::Stack(slumber.stack), weight);
            task.waits.time.woken.push(sample);
        } else if is_worth_a_probe && self.looks.is_multiple_of(stride) && !task.is_new_process() {
            prober.interrupt(task, Purpose::Queueing, 0).ok()?;
            let (runs, is_preempted) = (task.schedule.runs, matches!(task.run, Run::Preempted(_)));
            task.waits.queueing.get_or_insert(Queueing { runs, is_preempted, weight: 0 }).weight +=
                stride * weight;
        }
        Some(())
    }

    /// The stack of a sleep that no earlier look has seen, unless it is left to a probe.
    fn new_sleep(
        &self,
        tasks: &mut Tasks,
        prober: &mut Prober,
        (tid, asleep): (Pid, Asleep),
        weight: u64,
        now: u64,
    ) -> Option<StackId> {
        let &Task { id, schedule, .. } = tasks.threads.get(&tid)?;
        if self.is_polled && tasks.look_up(id, now).is_none() {
            // A process that has exited stays in `/proc` until its parent waits for it.
            if asleep.sp == 0 && crate::procfs::thread_count(id.pid) == Some(1) {
                crate::poll::read(tasks, tid, now);
                tasks.end_thread(tid, now);
            }
            return None;
        }
        let (mut trace, _) = walk_live(tasks, id, Registers::at(asleep.ip, asleep.sp), self.is_polled)
            .filter(|_| asleep.sp != 0)?;
        let code = tasks.images.get(&id.pid)?.program.space.at(asleep.ip);
        let is_in_hook = code.and_then(|code| code.object.as_ref()).is_some_and(|object| object.is_hidden);
        let is_our_doing = is_in_hook || (asleep.call == -1 && prober.hold.includes(tid));
        if is_our_doing {
            let [name, object] = OUR_WAIT;
            let symbol = tasks.books.catalog.lock().symbol(object, |object| Symbol::plain(object, name));
            trace.frames.insert(0, Frame::Named { symbol, line: 0, address: 0, is_inlined: false });
        }
        let task = tasks.threads.get_mut(&tid)?;
        // If it ran meanwhile, the stack was changing under us. To drop every such look would slight brief sleeps.
        (task.read_schedule()?.runs == schedule.runs || trace.stop == Stop::Complete).then_some(())?;
        // A stop gives all registers, but would begin the timeout of other waits again.
        if trace.stop == Stop::UnknownRegister
            && !is_our_doing
            && RESUMABLE_WAITS.contains(&asleep.call)
            && tasks.books.wait.is_some()
            && prober.interrupt(task, Purpose::Asleep, weight).is_ok()
        {
            return None;
        }
        let stack = tasks.books.catalog.lock().stack(trace.stack());
        task.waits.asleep =
            (!trace.may_improve()).then_some(Slumber { stack, since: now, runs: schedule.runs });
        task.waits.caught = Some(task.sample(now, Place::Stack(stack), 1));
        Some(stack)
    }
}
