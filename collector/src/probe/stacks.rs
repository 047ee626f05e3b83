//! Walks the stack of a thread that is not running, and books the result.

use erprof_format::Marker;
use erprof_unwind::{Registers, SP, Stop};

use super::{Probe, Purpose};
use crate::accounts::{Place, Sample, Source};
use crate::arch::{Context, RED_ZONE, RESTARTED_WAITS, RESUMABLE_WAITS};
use crate::clock::MICROSECOND;
use crate::code::{LiveMemory, Trace};
use crate::perf::STACK_COPY_BYTES;
use crate::procfs::{Pid, Schedule, TaskId};
use crate::tasks::{Image, Queueing, Run, Slumber, Task, Tasks};

/// A thread waits this long for a processor even on an idle machine, or because of us.
const BRIEF_QUEUE: u64 = 150 * MICROSECOND;
const BRIEF_RUN: u64 = 30 * MICROSECOND;

/// Gives the stack, and the lowest and highest address read. Where nothing tells us of new
/// mappings (`is_polled`), those that the stack runs through are checked.
pub fn walk_live(
    tasks: &mut Tasks,
    id: TaskId,
    registers: Registers,
    is_polled: bool,
) -> Option<(Trace, (u64, u64))> {
    let memory = &mut LiveMemory::of(id.tid);
    let mut trace = tasks.walk(id.pid, registers, memory)?;
    let program = &tasks.images.get(&id.pid)?.program;
    let is_stale = |start: &u64| {
        program
            .space
            .at(*start)
            .is_some_and(|mapping| mapping.region.path != program.path && !mapping.is_current(id.tid))
    };
    if is_polled && (trace.stop == Stop::NotCode || trace.mappings.iter().any(is_stale)) {
        tasks.reread_space(id);
        trace = tasks.walk(id.pid, registers, memory)?;
    }
    Some((trace, memory.extent))
}

/// A probe's stack. It is booked once the thread has been let go.
pub struct Walked {
    tid: Pid,
    probe: Probe,
    /// Absent unless it stands for CPU time.
    source: Option<Source>,
    queued: Option<Queueing>,
    /// Absent for 32-bit code.
    trace: Option<Trace>,
    runs: u64,
}

impl Walked {
    /// Gives nothing if the thread was not doing what the probe is for.
    pub fn take(
        tasks: &mut Tasks,
        tid: Pid,
        probe: Probe,
        context: Context,
        is_polled: bool,
        now: u64,
    ) -> Option<Self> {
        let task = tasks.threads.get_mut(&tid)?;
        let id = task.id;
        let probe = Probe { weight: probe.weight + std::mem::take(&mut task.account.awaited), ..probe };
        // The stop is no context switch of the program's.
        task.waits.blocks.owe(-1);
        let schedule = if probe.purpose == Purpose::Hidden { task.schedule } else { task.read_schedule()? };
        // Without perf's records, only the call tells a thread that was woken from one that we preempted.
        let is_certain = task.run != Run::Unknown || context.call().is_some_and(is_wait);
        let queued = task.waits.queueing.take().filter(|queued| is_certain && schedule.runs > queued.runs);
        let source = match probe.purpose {
            Purpose::Running(at_poll) => {
                let was_running = !was_waking(task, at_poll, schedule, context, now);
                (task.polled.at_probe, task.polled.probe_time) = (schedule, now);
                if context.call() == Some(libc::SYS_execve) {
                    tasks.look_up(id, now);
                }
                was_running.then_some(Source::Regular)
            }
            Purpose::Hidden if context.was_in_kernel() && tasks.books.blind_to_kernel => {
                Some(Source::KernelProbe)
            }
            Purpose::Hidden if tasks.images.get(&id.pid)?.probed_until > now => Some(Source::DeepProbe),
            Purpose::Hidden => return None,
            Purpose::Asleep | Purpose::Queueing => None,
        };
        (source.is_some() || queued.is_some() || probe.purpose == Purpose::Asleep).then_some(())?;
        let walked = if context.is_64_bit() {
            Some(walk_live(tasks, id, context.registers(), is_polled)?)
        } else {
            None
        };
        if source == Some(Source::DeepProbe) {
            let sp = context.registers().get(SP).ok()?;
            is_beyond_copy(walked.as_ref()?, sp, tasks.images.get(&id.pid)?).then_some(())?;
        }
        Some(Self { tid, probe, source, queued, trace: walked.map(|(trace, _)| trace), runs: schedule.runs })
    }

    pub fn book(self, tasks: &mut Tasks, now: u64) {
        let Some(task) = tasks.threads.get_mut(&self.tid) else { return };
        let is_final = self.trace.as_ref().is_some_and(|trace| !trace.may_improve());
        let stack = self.trace.map(|trace| tasks.books.catalog.lock().stack(trace.stack()));
        let sample =
            task.sample(now, stack.map_or(Place::Row(Marker::Unknown), Place::Stack), self.probe.weight);
        let slumber = |runs| stack.filter(|_| is_final).map(|stack| Slumber { stack, since: now, runs });
        if self.probe.purpose == Purpose::Asleep {
            // It runs once more, only to go back to sleep.
            task.waits.asleep = slumber(self.runs + 1);
            task.waits.time.blocked.add(sample);
        } else if let Some(Queueing { weight, is_preempted, .. }) = self.queued {
            // Let go, it has to queue again.
            task.waits.asleep = slumber(self.runs);
            let looks =
                if is_preempted { &mut task.waits.time.displaced } else { &mut task.waits.time.woken };
            looks.push(Sample { weight, ..sample });
        }
        self.source.inspect(|&source| task.account.add(sample, source));
    }
}

/// Whether perf's copy of this stack would have been cut.
fn is_beyond_copy((trace, (lowest, highest)): &(Trace, (u64, u64)), sp: u64, image: &Image) -> bool {
    // Below the stack pointer lies the red zone, which an epilogue's description names.
    let leaves_copy = lowest.saturating_add(RED_ZONE) < sp || highest.saturating_sub(sp) >= STACK_COPY_BYTES;
    leaves_copy || trace.frames.iter().any(|frame| image.gaps.contains(frame))
}

fn is_wait(call: i64) -> bool {
    RESUMABLE_WAITS.contains(&call) || RESTARTED_WAITS.contains(&call)
}

/// `/proc` shows a thread that has been woken, but has not yet got a processor, as running. To
/// sample it would charge CPU time to the call that it slept in.
fn was_waking(task: &Task, at_poll: Schedule, at_stop: Schedule, context: Context, now: u64) -> bool {
    use libc::{SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_write};
    let transfers = [SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_accept, SYS_accept4, SYS_write];
    let Some(call) = context.call() else { return false };
    let earlier = task.polled.at_probe;
    let ran = at_stop.cpu_time.saturating_sub(earlier.cpu_time);
    let awake = ran + at_stop.queue_time.saturating_sub(earlier.queue_time);
    let has_slept = awake < now.saturating_sub(task.polled.probe_time) / 10 * 8;
    // A thread that runs only for moments does spend its time on going to sleep and waking.
    let runs_long = ran > at_stop.runs.saturating_sub(earlier.runs) * BRIEF_RUN;
    let has_queued = at_stop.queue_time > at_poll.queue_time + BRIEF_QUEUE;
    let was_off_processor = has_queued || (is_wait(call) && runs_long && at_stop.runs > at_poll.runs);
    has_slept && was_off_processor && (is_wait(call) || transfers.contains(&call))
}
