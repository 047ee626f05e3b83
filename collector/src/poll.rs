//! The second engine, for where perf events are refused: finds threads in `/proc`, and probes
//! those that are running.

use erprof_format::Marker;
use nix::errno::Errno;
use nix::time::ClockId;

use crate::accounts::Place;
use crate::clock;
use crate::probe::{Prober, Purpose};
use crate::procfs::{self, Pid, TaskId};
use crate::tasks::{Task, Tasks};

/// Looking at idle threads takes at most one part in this many of a processor.
const IDLE_BUDGET: u64 = 300;

pub struct Poller {
    /// Our own thread, which adopts the target's orphans, and the children that are not those.
    adopter: Option<(std::fs::File, Vec<Pid>)>,
    /// When idle threads are next looked at.
    next_sweep: u64,
    kernel_tick: u64,
}

impl Poller {
    /// `strangers` is given if we started the target: our children that do not descend from it.
    pub fn new(strangers: Option<Vec<Pid>>) -> Self {
        let children = TaskId::main(std::process::id() as Pid).open("children");
        Self { adopter: children.zip(strangers), next_sweep: 0, kernel_tick: clock::kernel_tick() }
    }

    /// Looks at the threads that have run lately, and at the others as often as is affordable.
    pub fn poll(&mut self, tasks: &mut Tasks, mut prober: Option<&mut Prober>, now: u64) {
        let lately = 2 * tasks.pace.current() + self.kernel_tick;
        let (busy, idle): (Vec<&Task>, Vec<&Task>) =
            tasks.threads.values().partition(|task| now <= task.polled.seen_running + lately);
        let [mut ran, idle] = [busy, idle].map(|group| group.iter().map(|task| task.id).collect::<Vec<_>>());
        let mut changed = ran.clone();
        ran.retain(|id| read(tasks, id.tid, now).is_some());
        if now >= self.next_sweep || prober.is_none() {
            let own_time = || clock::read(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0);
            let start = own_time();
            ran.extend(idle.into_iter().filter(|&id| {
                let has_run = read(tasks, id.tid, now);
                changed.extend((has_run != Some(false)).then_some(id));
                has_run == Some(true)
            }));
            self.next_sweep = now + IDLE_BUDGET * (own_time() - start);
        }
        // Probes come first: they are meant for this moment.
        for &id in &ran {
            prober.as_deref_mut().into_iter().for_each(|prober| probe(tasks, prober, id, now));
        }
        self.discover(tasks, &ran, changed, now);
    }

    /// Only a thread that has run can have created another, or a process.
    fn discover(&self, tasks: &mut Tasks, ran: &[TaskId], mut changed: Vec<TaskId>, now: u64) {
        let mut children: Vec<Pid> = ran.iter().flat_map(|&id| procfs::children_of(id)).collect();
        if let Some((own_children, strangers)) = &self.adopter {
            children.extend(
                procfs::children(own_children).into_iter().filter(|child| !strangers.contains(child)),
            );
        }
        children.retain(|child| !tasks.images.contains_key(child));
        changed.extend(children.into_iter().map(TaskId::main).filter(|&id| tasks.look_up(id, now).is_some()));
        changed.sort_unstable_by_key(|id| id.pid);
        changed.dedup_by_key(|id| id.pid);
        for TaskId { pid, .. } in changed {
            let Some(image) = tasks.images.get_mut(&pid) else { continue };
            image.clock = procfs::process_cpu_time(pid).unwrap_or(image.clock);
            if procfs::thread_count(pid) != Some(image.threads.len())
                || image.clock > image.explained + 4 * self.kernel_tick
            {
                let new: Vec<_> =
                    procfs::threads(pid).filter(|id| !image.threads.contains(&id.tid)).collect();
                new.into_iter().for_each(|id| drop(tasks.look_up(id, now)));
            }
        }
    }
}

pub fn audit(tasks: &mut Tasks, now: u64) {
    let unexplained = tasks.images.iter().filter(|(_, image)| image.clock > image.explained);
    unexplained
        .map(|(&pid, _)| pid)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|pid| audit_process(tasks, pid, now));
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
    if let Some(task) = image.threads.first().and_then(|tid| tasks.threads.get(tid)) {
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
    let more = task.advance(schedule.cpu_time, &mut tasks.pace);
    tasks.images.get_mut(&task.id.pid)?.explained += more;
    let has_run = more > 0 || schedule != earlier;
    if has_run {
        task.polled.seen_running = now;
    }
    Some(has_run)
}

fn probe(tasks: &mut Tasks, prober: &mut Prober, id: TaskId, now: u64) {
    let interval = tasks.pace.current();
    let Some(task) = tasks.threads.get_mut(&id.tid) else { return };
    let unwatched = now - std::mem::replace(&mut task.polled.time, now);
    let (schedule, at_probe) = (task.schedule, task.polled.at_probe);
    let ran = schedule.cpu_time.saturating_sub(at_probe.cpu_time);
    // One that mostly queues is always ready to run, so its CPU time must decide when it is due.
    let mostly_queues = schedule.queue_time.saturating_sub(at_probe.queue_time) > ran + interval;
    if schedule.runs == at_probe.runs || (mostly_queues && ran < interval) {
        return;
    }
    let is_ready = tasks.look_up(id, now).is_some_and(|stat| stat.state == 'R');
    let Some(task) = tasks.threads.get(&id.tid).filter(|task| is_ready && task.thread.is_some()) else {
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
