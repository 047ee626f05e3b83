//! Finds where threads sleep, without waking them: `/proc` gives a sleeper's stack pointer and
//! instruction pointer, and its stack holds still.

use erprof_format::StackId;
use erprof_unwind::{Registers, Stop};

use super::stacks::walk_live;
use super::{Prober, Purpose};
use crate::accounts::Place;
use crate::arch::RESUMABLE_WAITS;
use crate::clock::{Budget, Timer};
use crate::procfs::{Asleep, Pid};
use crate::tasks::Tasks;

pub struct SleepWatch {
    pub timer: Timer,
    interval: u64,
    /// With very many threads, looks come less often.
    budget: Budget,
    last_look: u64,
    is_polled: bool,
}

impl SleepWatch {
    pub fn new(interval: u64, is_polled: bool) -> Self {
        Self { timer: Timer::default(), interval, budget: Budget::one_part_in(5), last_look: 0, is_polled }
    }

    /// Looks at every thread, if that is due.
    pub fn look(&mut self, tasks: &mut Tasks, prober: &mut Prober, now: u64) {
        if !self.timer.fires(now, self.interval) || !self.budget.allows(now) {
            return;
        }
        let since_last = now - std::mem::replace(&mut self.last_look, now);
        let weight = since_last.min(4 * (self.interval + self.budget.rest));
        let recorded = tasks.threads.values().filter(|task| task.thread.is_some());
        let recorded: Vec<Pid> = recorded.map(|task| task.id.tid).collect();
        let mut budget = self.budget;
        budget.spend_on(now, || {
            for tid in recorded {
                if let Some(stack) = self.sleeping_stack(tasks, prober, tid, weight, now)
                    && let Some(task) = tasks.threads.get_mut(&tid)
                {
                    task.waits.blocked.add(task.sample(now, Place::Stack(stack), weight));
                }
            }
        });
        self.budget = budget;
    }

    fn sleeping_stack(
        &self,
        tasks: &mut Tasks,
        prober: &mut Prober,
        tid: Pid,
        weight: u64,
        now: u64,
    ) -> Option<StackId> {
        let task = tasks.threads.get_mut(&tid)?;
        let id = task.id;
        let schedule = task.read_schedule()?;
        if let Some((stack, _)) = task.waits.asleep.filter(|&(_, runs)| schedule.runs <= runs) {
            return Some(stack);
        }
        task.waits.asleep = None;
        let asleep = Asleep::read(&id.open("syscall")?)?;
        if self.is_polled && tasks.look_up(id, now).is_none() {
            // A process that has exited stays in `/proc` until its parent waits for it.
            if asleep.sp == 0 && crate::procfs::thread_count(id.pid) == Some(1) {
                crate::poll::read(tasks, tid, now);
                tasks.end_thread(tid, now);
            }
            return None;
        }
        let (trace, _) = walk_live(tasks, id, Registers::at(asleep.ip, asleep.sp), self.is_polled)
            .filter(|_| asleep.sp != 0)?;
        let task = tasks.threads.get_mut(&tid)?;
        // If it ran meanwhile, the stack was changing under us.
        (task.read_schedule()?.runs == schedule.runs).then_some(())?;
        // A stop gives all registers, but would begin the timeout of other waits again.
        if trace.stop == Stop::UnknownRegister
            && RESUMABLE_WAITS.contains(&asleep.call)
            && tasks.books.wait.is_some()
            && prober.interrupt(task, Purpose::Asleep, weight).is_ok()
        {
            return None;
        }
        let stack = tasks.books.catalog.lock().stack(trace.stack());
        task.waits.asleep = Some((stack, schedule.runs));
        task.waits.caught = Some(task.sample(now, Place::Stack(stack), 1));
        Some(stack)
    }
}
