//! Applies the kernel's records to what we know of the target.

use erprof_format::Marker;
use erprof_unwind::{SP, Stop};

use super::event::STACK_COPY_BYTES;
use super::hidden::DEEP_INTERVALS;
use super::record::{Kind, Record, Snapshot};
use super::{Perf, SWITCH_WATCH_INTERVAL};
use crate::accounts::{Place, Sample, Source};
use crate::code::{AddressSpace, Mapping, StackCopy};
use crate::procfs::{Region, TaskId};
use crate::tasks::{Program, Run, Tasks};

impl Perf {
    pub(super) fn apply(
        &mut self,
        tasks: &mut Tasks,
        Record { time, cpu, task: id, kind }: Record,
        now: u64,
    ) {
        match kind {
            Kind::Sample(snapshot) => self.sample(tasks, id, time, cpu, &snapshot),
            Kind::Map(region) => self.map(tasks, id, *region, time, now),
            Kind::Exec { name } => drop(self.executing.insert(id.pid, name)),
            Kind::Rename { task, name } => tasks.rename(task.tid, &name),
            Kind::Fork { child } => fork(tasks, id, child, time),
            Kind::Exit => exit(tasks, id, time),
            Kind::SwitchIn => switch_in(tasks, id, time, cpu),
            Kind::SwitchOut { preempted } => switch_out(tasks, id, time, preempted),
            Kind::Lost { records } => {
                self.lost += records;
                self.is_out_of_step = true;
                // Its switch out may be among them.
                tasks.threads.values_mut().filter(|task| task.cpu == cpu).for_each(|task| task.run = Run::Unknown);
            }
            Kind::Throttled => tasks.books.catalog.lock().notice(
                "the kernel held sampling back as too costly; what it skipped is under <Unsampled>. Use a longer period",
            ),
        }
    }

    fn map(&mut self, tasks: &mut Tasks, id: TaskId, region: Region, time: u64, now: u64) {
        let mapping =
            Mapping { object: tasks.library.object(id.pid, &region, now.saturating_sub(time)), region };
        // The first file that an exec maps is the program.
        if mapping.region.inode != 0
            && let Some(name) = self.executing.remove(&id.pid)
        {
            let (path, mut space) = (mapping.region.path.clone(), AddressSpace::default());
            space.insert(mapping);
            tasks.begin_image(id.pid, id.pid, Program::new(&name, &path, space), time);
            tasks.threads.get_mut(&id.pid).into_iter().for_each(|task| task.run = Run::Running(time));
        } else if let Some(image) = tasks.images.get_mut(&id.pid) {
            image.program.space.insert(mapping);
        }
    }

    fn sample(&mut self, tasks: &mut Tasks, id: TaskId, time: u64, cpu: u32, snapshot: &Snapshot) {
        let Some(sampler) = self.samplers.with_id(snapshot.event).filter(|_| !tasks.books.paused) else {
            return;
        };
        if !tasks.threads.contains_key(&id.tid) && self.lost > 0 {
            tasks.look_up(id, time);
        }
        let Some((place, source)) = locate(tasks, id, time, snapshot) else { return };
        let Some(task) = tasks.threads.get_mut(&id.tid) else { return };
        task.cpu = cpu;
        if task.run == Run::Unknown {
            task.run = Run::Running(time);
        }
        let sample = task.sample(time, place, (sampler.period as f64 * sampler.scale) as u64);
        if sampler.is_clock {
            task.account.add(sample, source);
        } else {
            sampler.sampled += sample.weight;
            tasks.books.post(sampler.stream, task.thread, &[sample]);
        }
    }
}

/// Where a sample belongs, unless its process is not being recorded.
fn locate(tasks: &mut Tasks, id: TaskId, time: u64, snapshot: &Snapshot) -> Option<(Place, Source)> {
    let nowhere =
        (Place::Row(if snapshot.in_kernel { Marker::SystemTime } else { Marker::Unknown }), Source::Regular);
    let Some(registers) = snapshot.registers else { return Some(nowhere) };
    let trace = tasks.walk(
        id.pid,
        registers,
        &mut StackCopy { sp: registers.get(SP).ok()?, bytes: &snapshot.stack },
    )?;
    // During an exec, the registers are still those of the program that is gone.
    let Some(&outermost) = trace.frames.last() else { return Some(nowhere) };
    let place = Place::Stack(tasks.books.catalog.lock().stack(trace.stack()));
    if trace.stop != Stop::Unreadable {
        return Some((place, Source::Regular));
    }
    let image = tasks.images.get_mut(&id.pid)?;
    image.probed_until = time + DEEP_INTERVALS * tasks.pace.interval;
    if (snapshot.stack.len() as u64) < STACK_COPY_BYTES {
        image.gaps.insert(outermost);
    }
    Some((place, Source::Cut))
}

fn fork(tasks: &mut Tasks, parent: TaskId, child: TaskId, time: u64) {
    let Some((task, image)) = tasks.threads.get(&parent.tid).zip(tasks.images.get(&parent.pid)) else {
        return;
    };
    let name = task.name.clone();
    if child.pid == parent.pid {
        tasks.begin_thread(child, name, time);
    } else {
        tasks.begin_image(child.pid, parent.pid, image.program.clone(), time);
    }
}

fn exit(tasks: &mut Tasks, id: TaskId, time: u64) {
    // A process stays in `/proc` until it is waited for: a last chance to leave out stolen time.
    if let Some(task) = tasks.threads.get_mut(&id.tid).filter(|_| id.tid == id.pid) {
        task.run_until(time, &mut tasks.pace);
        task.run = Run::Unknown;
        if task.account.used > tasks.pace.interval
            && let Some(schedule) = task.read_schedule()
            && task.read_stat().is_some_and(|stat| stat.is_dead())
        {
            task.account.used = task.account.used.min(schedule.cpu_time);
        }
    }
    tasks.end_thread(id.tid, time);
}

fn switch_in(tasks: &mut Tasks, id: TaskId, time: u64, cpu: u32) {
    let Some(task) = tasks.threads.get_mut(&id.tid) else { return };
    let (waits, is_recorded) = (&mut task.waits, !tasks.books.paused);
    waits.migrations.owe((is_recorded && task.cpu != cpu && task.run != Run::Unknown).into());
    let preempted = waits.time.preempted.get_or_insert(0);
    match (task.run, waits.caught.take()) {
        (Run::Blocked(since), Some(caught)) => {
            // A block shorter than the watch's interval is seldom seen, and stands for those missed.
            let weight = SWITCH_WATCH_INTERVAL / time.saturating_sub(since).max(1);
            waits.blocks.add(Sample { weight: weight.max(1), ..caught });
        }
        (Run::Preempted(since), _) if is_recorded => *preempted += time.saturating_sub(since),
        _ => {}
    }
    (task.run, task.cpu) = (Run::Running(time), cpu);
}

fn switch_out(tasks: &mut Tasks, id: TaskId, time: u64, preempted: bool) {
    let Some(task) = tasks.threads.get_mut(&id.tid) else { return };
    task.run_until(time, &mut tasks.pace);
    task.run = if preempted { Run::Preempted(time) } else { Run::Blocked(time) };
    let switches = if preempted { &mut task.waits.preemptions } else { &mut task.waits.blocks };
    switches.owe((!tasks.books.paused).into());
}
