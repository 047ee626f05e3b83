//! The second engine, for where perf events are refused: finds threads in `/proc`, and probes
//! those that are running.

use std::collections::BTreeSet;

use erprof_format::Marker;
use nix::errno::Errno;

use crate::accounts::Place;
use crate::clock::{self, Budget, MILLISECOND};
use crate::probe::{Prober, Purpose};
use crate::procfs::{self, Pid, Stat, TaskId};
use crate::tasks::{Image, Task, Tasks};

/// Taking on more new threads at once would hold up the probes.
const MOST_NEW_THREADS: usize = 200;

/// The longest tick that a kernel is built with.
const LONGEST_LAG: u64 = 10 * MILLISECOND;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Within our budget.
    Routine,
    /// Whatever it costs.
    Thorough,
}

pub struct Poller {
    /// Our own thread, which adopts the target's orphans, and the children that are not those.
    adopter: Option<(std::fs::File, Vec<Pid>)>,
    /// For looking at idle threads, and for listing a process's threads.
    sweeps: Budget,
    listings: Budget,
    kernel_tick: u64,
}

impl Poller {
    /// `strangers` is given if we started the target: our children that do not descend from it.
    pub fn new(strangers: Option<Vec<Pid>>) -> Self {
        Self {
            adopter: TaskId::main(std::process::id() as Pid).open("children").zip(strangers),
            sweeps: Budget::one_part_in(200),
            listings: Budget::one_part_in(5),
            kernel_tick: clock::kernel_tick(),
        }
    }

    /// Looks at the threads that have run lately, and at the others as often as is affordable.
    /// Gives those that may be running.
    pub fn poll(&mut self, tasks: &mut Tasks, depth: Depth, now: u64) -> Vec<TaskId> {
        let lately = 2 * tasks.pace.current() + self.kernel_tick;
        let (busy, idle): (Vec<&Task>, Vec<&Task>) =
            tasks.threads.values().partition(|task| now <= task.polled.seen_running + lately);
        let [mut ran, idle] = [busy, idle].map(|group| group.iter().map(|task| task.id).collect::<Vec<_>>());
        let mut changed: BTreeSet<Pid> = ran.iter().map(|id| id.pid).collect();
        ran.retain(|id| read(tasks, id.tid, now).is_some());
        if depth == Depth::Thorough || self.sweeps.allows(now) {
            let has_run = |id: &TaskId| {
                let has_run = read(tasks, id.tid, now);
                changed.extend((has_run != Some(false)).then_some(id.pid));
                has_run == Some(true)
            };
            self.sweeps.spend_on(now, || ran.extend(idle.into_iter().filter(has_run)));
        }
        changed.extend(self.find_processes(tasks, &ran, now));
        changed.into_iter().for_each(|pid| self.find_threads(tasks, pid, depth, now));
        ran
    }

    /// Only a thread that has run can have created a process.
    fn find_processes(&self, tasks: &mut Tasks, ran: &[TaskId], now: u64) -> Vec<Pid> {
        let mut children: Vec<Pid> = ran.iter().flat_map(|&id| procfs::children_of(id)).collect();
        if let Some((own_children, strangers)) = &self.adopter {
            children.extend(
                procfs::children(own_children).into_iter().filter(|child| !strangers.contains(child)),
            );
        }
        children.retain(|&child| {
            !tasks.images.contains_key(&child) && tasks.look_up(TaskId::main(child), now).is_some()
        });
        let parents = children.iter().filter_map(|&child| Stat::of_process(Stat::of_process(child)?.parent));
        if parents.take(1).any(|parent| parent.abandons_children) {
            tasks.books.catalog.lock().notice(
                "a process ignores SIGCHLD, so the kernel keeps no count for its children; \
                 what they used after the ptrace engine last saw them is missing from the total",
            );
        }
        children
    }

    fn find_threads(&mut self, tasks: &mut Tasks, pid: Pid, depth: Depth, now: u64) {
        let Some(image) = tasks.images.get_mut(&pid) else { return };
        image.clock = procfs::process_cpu_time(pid).unwrap_or(image.clock);
        // One may have ended unnoticed as another began, which leaves the count as it was.
        let has_strangers = image.clock > image.explained + 4 * self.kernel_tick
            || procfs::thread_count(pid) > Some(image.threads.len());
        if !has_strangers || (depth == Depth::Routine && !self.listings.allows(now)) {
            return;
        }
        let most = if depth == Depth::Routine { MOST_NEW_THREADS } else { usize::MAX };
        let new: Vec<_> = self.listings.spend_on(now, || {
            procfs::threads(pid).filter(|id| !image.threads.contains(&id.tid)).take(most).collect()
        });
        new.into_iter().for_each(|id| drop(tasks.look_up(id, now)));
    }
}

/// Audits the processes whose clock is well ahead of their threads' or, to be thorough, ahead at all.
pub fn audit(tasks: &mut Tasks, depth: Depth, now: u64) {
    let slack = |image: &Image| {
        if depth == Depth::Thorough { 0 } else { tasks.pace.interval * image.threads.len() as u64 }
    };
    let unexplained = tasks.images.iter().filter(|(_, image)| image.clock > image.explained + slack(image));
    let unexplained: Vec<Pid> = unexplained.map(|(&pid, _)| pid).collect();
    unexplained.into_iter().for_each(|pid| audit_process(tasks, pid, now));
}

/// Names the time of a process's threads that came and went between two polls.
pub fn audit_process(tasks: &mut Tasks, pid: Pid, now: u64) {
    // The process's clock is read first, so that it is never ahead of its threads'.
    let Some(clock) = procfs::process_cpu_time(pid).filter(|_| tasks.images.contains_key(&pid)) else {
        return;
    };
    for id in procfs::threads(pid) {
        if tasks.threads.contains_key(&id.tid) || tasks.look_up(id, now).is_some() {
            read(tasks, id.tid, now);
        }
    }
    let Some(image) = tasks.images.get_mut(&pid) else { return };
    let unseen = clock.saturating_sub(image.explained);
    image.explained += unseen;
    if let Some(task) =
        image.threads.first().and_then(|tid| tasks.threads.get(tid)).filter(|_| !tasks.books.paused)
    {
        tasks.books.post(
            tasks.books.cpu,
            task.thread,
            &[task.sample(now, Place::Row(Marker::Unsampled), unseen)],
        );
    }
}

/// Reads a thread's counts, and tells whether it has run since the last time. Ends it if it is gone.
pub fn read(tasks: &mut Tasks, tid: Pid, now: u64) -> Option<bool> {
    let task = tasks.threads.get_mut(&tid)?;
    let earlier = task.schedule;
    let Some(schedule) = task.read_schedule() else {
        tasks.end_thread(tid, now);
        return None;
    };
    // A thread that runs an exec takes the id of the main thread, whose counts then jump to its own.
    let possible = task.account.used..=task.account.used + now.saturating_sub(task.polled.read) + LONGEST_LAG;
    if std::mem::replace(&mut task.polled.read, now) != 0
        && tid == task.id.pid
        && !possible.contains(&schedule.cpu_time)
    {
        task.mark(now, !tasks.books.paused);
        task.account.used = schedule.cpu_time;
        task.mark(now, false);
    }
    let more = task.advance(schedule.cpu_time, &mut tasks.pace);
    tasks.images.get_mut(&task.id.pid)?.explained += more;
    let has_run = more > 0 || schedule != earlier;
    if has_run {
        task.polled.seen_running = now;
    }
    Some(has_run)
}

/// Probes a thread if it is running, and due.
pub fn probe(tasks: &mut Tasks, prober: &mut Prober, id: TaskId, now: u64) {
    let interval = tasks.pace.current();
    let Some(task) = tasks.threads.get_mut(&id.tid) else { return };
    if task.is_new_process() {
        return;
    }
    let unwatched = now - std::mem::replace(&mut task.polled.time, now);
    let (schedule, at_probe) = (task.schedule, task.polled.at_probe);
    let ran = schedule.cpu_time.saturating_sub(at_probe.cpu_time);
    // One that mostly queues is always ready to run, so its CPU time must decide when it is due.
    let mostly_queues = schedule.queue_time.saturating_sub(at_probe.queue_time) > ran + interval;
    if schedule.runs == at_probe.runs
        || (mostly_queues && ran < if at_probe.runs == 0 { interval / 4 } else { interval })
    {
        return;
    }
    let is_ready = tasks.look_up(id, now).is_some_and(|stat| stat.state == 'R');
    let Some(task) = tasks.threads.get_mut(&id.tid).filter(|task| is_ready && task.thread.is_some()) else {
        return;
    };
    let weight = ran.min(unwatched).max(interval);
    if prober.interrupt(task, Purpose::Running(schedule), weight) == Err(Errno::EPERM)
        && tasks.look_up(id, now).is_some_and(|stat| stat.state == 'R' && stat.layout.0 == 1)
    {
        let text = "ptrace is refused for a process that is set-user-ID or undumpable; its time is under <Unsampled>";
        tasks.books.catalog.lock().notice(text);
    }
}
