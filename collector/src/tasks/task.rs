//! One thread of the target, and its accounts.

use std::fs::File;

use erprof_format::{Marker, StackId, ThreadId, WaitReason};

use super::{Books, Pace};
use crate::accounts::{CpuAccount, Place, Pool, Sample, Terms, WaitAccount};
use crate::clock::MILLISECOND;
use crate::perf::SystemWatch;
use crate::procfs::{Schedule, Stat, TaskId};

/// The CPU time for which a process counts as new.
const INFANCY: u64 = 2 * MILLISECOND;

/// What the scheduler last did with a thread, and when. Only the perf engine knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    Unknown,
    /// Its CPU time is counted up to this moment.
    Running(u64),
    Preempted(u64),
    Blocked(u64),
}

/// The accounts of a thread's time off the processor.
#[derive(Debug, Default)]
pub struct Waits {
    pub time: WaitAccount,
    pub blocks: Pool,
    pub preemptions: Pool,
    pub migrations: Pool,
    /// The time, CPU time and queue time up to which `time` is owed.
    counted: [u64; 3],
    pub asleep: Option<Slumber>,
    pub last_asleep: Option<u64>,
    pub queueing: Option<Queueing>,
    /// A block that was seen, to be weighed once its length is known.
    pub caught: Option<Sample>,
}

/// The stack on which a thread was last seen off the processor.
#[derive(Clone, Copy, Debug)]
pub struct Slumber {
    pub stack: StackId,
    pub since: u64,
    /// It is still there until it has run more often than this.
    pub runs: u64,
}

/// A thread was seen waiting for a processor, and a probe is to say where.
#[derive(Clone, Copy, Debug)]
pub struct Queueing {
    /// How often it had run by then.
    pub runs: u64,
    pub is_preempted: bool,
    /// What the looks since then weigh.
    pub weight: u64,
}

/// When the ptrace engine last looked at a thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Polled {
    /// To read its counts, and to see whether a probe is due.
    pub read: u64,
    pub time: u64,
    pub seen_running: u64,
    pub probe_time: u64,
    pub at_probe: Schedule,
}

pub struct Task {
    pub id: TaskId,
    /// Absent if `-F` leaves its process out.
    pub thread: Option<ThreadId>,
    pub name: String,
    /// The name that has been recorded in place of the kernel's.
    pub java_name: Option<String>,
    pub has_leak_checker: bool,
    pub cpu: u32,
    pub account: CpuAccount,
    pub waits: Waits,
    pub run: Run,
    /// The last reading.
    pub schedule: Schedule,
    pub polled: Polled,
    pub system_watch: SystemWatch,
    /// Its CPU time when it was last checked against the kernel's, and when its context switches were last read.
    pub audited: u64,
    pub metered: (u64, [u64; 2]),
    schedstat: Option<File>,
    /// Kept only until the next settlement, since few threads need it for long.
    stat: Option<File>,
}

impl Task {
    pub fn new(id: TaskId, thread: Option<ThreadId>, name: String, now: u64) -> Self {
        Self {
            id,
            thread,
            name,
            java_name: None,
            has_leak_checker: false,
            cpu: 0,
            account: CpuAccount::default(),
            waits: Waits { counted: [now, 0, 0], ..Waits::default() },
            run: Run::Unknown,
            schedule: Schedule::default(),
            polled: Polled { time: now, seen_running: now, probe_time: now, ..Polled::default() },
            system_watch: SystemWatch::default(),
            audited: 0,
            metered: (0, [0; 2]),
            schedstat: None,
            stat: None,
        }
    }

    /// Takes over the counts of the same thread before its exec.
    pub fn succeed(&mut self, earlier: Self) {
        let name = std::mem::take(&mut self.name);
        *self = Self {
            id: self.id,
            schedstat: None,
            thread: self.thread,
            name,
            java_name: None,
            has_leak_checker: self.has_leak_checker,
            ..earlier
        };
    }

    /// A new process is likely to exec, and a set-user-ID program gets no privileges if it is being
    /// traced at that moment.
    pub fn is_new_process(&self) -> bool {
        self.id.tid == self.id.pid && self.account.used < INFANCY
    }

    /// Gives nothing once the thread is gone.
    pub fn read_schedule(&mut self) -> Option<Schedule> {
        if self.schedstat.is_none() {
            self.schedstat = self.id.open("schedstat");
        }
        self.schedule = Schedule::read(self.schedstat.as_ref()?)?;
        Some(self.schedule)
    }

    pub fn read_stat(&mut self) -> Option<Stat> {
        if self.stat.is_none() {
            self.stat = self.id.open("stat");
        }
        Stat::read(self.stat.as_ref()?)
    }

    /// Raises its CPU time to `used`, and tells by how much.
    pub fn advance(&mut self, used: u64, pace: &mut Pace) -> u64 {
        let more = used.saturating_sub(self.account.used);
        self.account.used += more;
        self.account.interval = self.account.interval.max(pace.current());
        pace.spend(more);
        more
    }

    /// Counts the time that it has been running, up to `now`.
    pub fn run_until(&mut self, now: u64, pace: &mut Pace) {
        if let Run::Running(since) = self.run {
            self.advance(self.account.used + now.saturating_sub(since), pace);
            self.run = Run::Running(now.max(since));
        }
    }

    pub fn sample(&self, time: u64, place: Place, weight: u64) -> Sample {
        Sample { time, cpu: self.cpu, place, weight }
    }

    /// Brings what it owes up to `time`. The stretch since the last time counts only if it `was_recorded`.
    pub fn mark(&mut self, time: u64, was_recorded: bool) {
        self.account.mark(was_recorded);
        let counted = [time, self.account.used, self.schedule.queue_time];
        let earlier = std::mem::replace(&mut self.waits.counted, counted);
        if was_recorded {
            let [elapsed, ran, queued] = std::array::from_fn(|i| counted[i] as i64 - earlier[i] as i64);
            self.waits.time.queued.owe(queued);
            self.waits.time.blocked.owe(elapsed - ran - queued);
        } else {
            self.polled.time = time;
        }
    }

    /// Posts its samples. If `closing`, nothing is carried over.
    pub fn settle(&mut self, books: &mut Books, time: u64, closing: bool) {
        self.stat = None;
        self.mark(time, !books.paused);
        let now = self.sample(time, Place::Row(Marker::Unsampled), 0);
        let mut running = self.account.settle(Terms { now, blind_to_kernel: books.blind_to_kernel, closing });
        books.post(books.cpu, self.thread, &running);

        let (waits, closing) = (&mut self.waits, closing.then_some(now));
        running.retain(|sample| matches!(sample.place, Place::Stack(_)));
        if books.wait.is_some() {
            let [blocked, queued] = waits.time.settle(&running, closing);
            books.post_waits(self.thread, &blocked, WaitReason::Blocked);
            books.post_waits(self.thread, &queued, WaitReason::RunQueue);
        }
        if books.switches.or(books.migrations).is_some() {
            books.post(books.switches, self.thread, &waits.blocks.settle(closing));
            books.post(books.switches, self.thread, &waits.preemptions.settle_like(&running, closing));
            books.post(books.migrations, self.thread, &waits.migrations.settle_like(&running, closing));
        }
    }
}
