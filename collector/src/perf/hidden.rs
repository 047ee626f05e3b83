//! Time that perf counts but does not show: in the kernel, for an ordinary user, and deeper than
//! its copy of the stack. Threads seen to have such time are probed with ptrace as well.
//!
//! A probe costs the thread several times what a perf sample does, and is wasted unless it lands
//! in hidden time. So a thread with little system time is probed only now and then.

use crate::clock::{MILLISECOND, Timer};
use crate::probe::{Prober, Purpose};
use crate::tasks::{Run, Task, Tasks};

/// The kernel reports system time in steps of 10 ms, so a thread is heavy if one follows another
/// within this much CPU time: about 15%.
const HEAVY_SPAN: u64 = 65 * MILLISECOND;
const SYSTEM_STEP: u64 = 10 * MILLISECOND;
/// For how much CPU time a thread is probed now and then after its system time last grew.
const LIGHT_SPAN: u64 = 500 * MILLISECOND;
const LONGEST_SPARSE_INTERVAL: u64 = 45 * MILLISECOND;
/// For how many intervals a process is probed after one of its stacks was cut.
pub const DEEP_INTERVALS: u64 = 25;

/// What is known of a thread's system time. All times are the thread's CPU time.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemWatch {
    checked: u64,
    grew: u64,
    heavy_until: u64,
    light_until: u64,
}

/// Asks the kernel for a thread's system time, and decides how to probe it.
pub fn check_system_time(task: &mut Task) {
    let (stat, used) = (task.read_stat(), task.account.used);
    let watch = &mut task.system_watch;
    watch.checked = used;
    let Some(stat) = stat else { return };
    let steps = task.account.read_system_time(stat.system_time) / SYSTEM_STEP;
    if steps > 0 {
        if used.saturating_sub(std::mem::replace(&mut watch.grew, used)) <= steps * HEAVY_SPAN {
            watch.heavy_until = used + HEAVY_SPAN;
        }
        watch.light_until = used + LIGHT_SPAN;
    }
}

#[derive(Default)]
pub struct HiddenTime {
    dense: Timer,
    sparse: Timer,
    /// When the next probe of any thread is due.
    pub deadline: Option<u64>,
}

impl HiddenTime {
    /// Probes the threads that are due.
    pub fn probe(&mut self, tasks: &mut Tasks, prober: &mut Prober, now: u64) {
        let interval = tasks.pace.interval;
        let sparse_interval = interval * (LONGEST_SPARSE_INTERVAL / interval).clamp(1, 10);
        let due = self.deadline.take().unwrap_or(now);
        let (is_dense_due, is_sparse_due) =
            (self.dense.fires(now, interval), self.sparse.fires(now, sparse_interval));
        for task in tasks.threads.values_mut().filter(|task| task.thread.is_some()) {
            // Our own waking may have taken its processor.
            let was_running = matches!(task.run, Run::Running(_))
                || matches!(task.run, Run::Preempted(since) if since >= due);
            let (used, watch) = (task.account.used, task.system_watch);
            let is_deep = tasks.images.get(&task.id.pid).is_some_and(|image| image.probed_until > now);
            let schedule = match () {
                () if is_deep || used < watch.heavy_until => Some((is_dense_due, interval, self.dense)),
                () if used < watch.light_until => Some((is_sparse_due, sparse_interval, self.sparse)),
                () => None,
            };
            if let Some((is_due, weight, timer)) = schedule {
                task.account.probe_interval = weight;
                self.deadline = Some(self.deadline.map_or(timer.deadline, |other| other.min(timer.deadline)));
                if is_due && was_running {
                    // If ptrace is refused, the time keeps its named row.
                    let _ = prober.interrupt(task, Purpose::Hidden, weight);
                }
            }
        }
    }
}

/// Checks the system time of the threads whose samples have fallen behind their CPU time.
pub fn look_for_system_time(tasks: &mut Tasks) {
    for task in tasks.threads.values_mut().filter(|task| task.thread.is_some()) {
        let has_run = task.account.used >= task.system_watch.checked + SYSTEM_STEP / 2;
        if has_run && task.account.unexplained() > tasks.pace.interval.max(SYSTEM_STEP / 2) {
            check_system_time(task);
        }
    }
}
