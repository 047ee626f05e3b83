//! The kernel's count of what the target and all its descendants have used.
//!
//! A process's usage passes to its parent when that waits for it, and we adopt orphans. So the
//! total is what we have waited for, plus each process that still exists with what it waited for.

use erprof_format::Usage;
use rustc_hash::FxHashMap;

use crate::clock::SECOND;
use crate::procfs::{self, Pid, Stat};
use crate::tasks::Tasks;

const BLOCK_BYTES: u64 = 512;
/// Of a process that has not run, only the resident memory can have changed. More than this many are read in turns.
const IDLE_READINGS: usize = 250;

/// The figures that only grow, in the order of [`Usage`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures([u64; 8]);

impl Figures {
    /// Those of the children that we have waited for, and the peak memory of the largest.
    pub fn of_reaped() -> (Self, u64) {
        use nix::sys::resource::{UsageWho, getrusage};
        use nix::sys::time::TimeValLike;
        let Ok(usage) = getrusage(UsageWho::RUSAGE_CHILDREN) else { return Default::default() };
        let figures = [
            usage.user_time().num_nanoseconds(),
            usage.system_time().num_nanoseconds(),
            usage.minor_page_faults(),
            usage.major_page_faults(),
            usage.block_reads(),
            usage.block_writes(),
            usage.voluntary_context_switches(),
            usage.involuntary_context_switches(),
        ];
        (Self(figures.map(|figure| figure as u64)), usage.max_rss() as u64 * 1024)
    }

    pub fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }
}

/// What one process has used.
#[derive(Clone, Copy)]
struct Reading {
    figures: Figures,
    resident_pages: u64,
    /// Its own, which tells whether it has run since.
    cpu_time: Option<u64>,
}

impl Reading {
    fn take(pid: Pid, stat: &Stat, cpu_time: Option<u64>) -> Self {
        let own = cpu_time.unwrap_or(stat.user_time + stat.system_time);
        let [read, written] = procfs::storage_bytes(pid).unwrap_or_default().map(|bytes| bytes / BLOCK_BYTES);
        let system = stat.system_time.min(own);
        let (user, system) = (own - system + stat.children_user_time, system + stat.children_system_time);
        let figures = Figures([user, system, stat.minor_faults, stat.major_faults, read, written, 0, 0]);
        Self { figures, resident_pages: stat.resident_pages, cpu_time }
    }
}

#[derive(Default)]
pub struct Meter {
    reaped: Figures,
    living: FxHashMap<Pid, Reading>,
    turn: usize,
    /// What a process that we attached to had used before.
    baseline: Figures,
    /// The highest seen. A process that is waited for between two reads is missed for a moment.
    highest: Figures,
    /// `/proc` gives context switches only for living threads, so their increases are summed.
    switches: [u64; 2],
}

impl Meter {
    pub fn add_reaped(&mut self, figures: Figures) {
        self.reaped = self.reaped.combine(figures, u64::saturating_add);
    }

    /// Counts from now on.
    pub fn tare(&mut self, tasks: &mut Tasks, now: u64) {
        self.read(tasks, now);
        self.baseline = self.highest;
    }

    fn read_living(&mut self, mut pids: Vec<Pid>) {
        // Parents first, so that a child that is waited for meanwhile is not counted twice.
        pids.sort_unstable();
        self.turn += 1;
        let stride = pids.len().div_ceil(IDLE_READINGS);
        let read = |(turn, pid): (usize, Pid)| {
            let cpu_time = procfs::process_cpu_time(pid);
            let is_idle = |earlier: &Reading| cpu_time.is_some() && earlier.cpu_time == cpu_time;
            let kept =
                self.living.get(&pid).copied().filter(|earlier| is_idle(earlier) && turn % stride != 0);
            Some((pid, kept.or_else(|| Some(Reading::take(pid, &Stat::of_process(pid)?, cpu_time)))?))
        };
        self.living = (self.turn..).zip(pids).filter_map(read).collect();
    }

    pub fn read(&mut self, tasks: &mut Tasks, now: u64) -> Usage {
        let (mut total, mut resident_pages) = (self.reaped, 0);
        let mut add = |reading: Reading| {
            total = total.combine(reading.figures, u64::saturating_add);
            resident_pages += reading.resident_pages;
        };
        self.read_living(tasks.images.keys().copied().collect());
        self.living.values().copied().for_each(&mut add);
        tasks.ended.retain(|&(pid, time)| {
            let is_the_same =
                |stat: &Stat| !tasks.images.contains_key(&pid) && (stat.is_dead() || now < time + SECOND);
            Stat::of_process(pid)
                .filter(is_the_same)
                .map(|stat| add(Reading::take(pid, &stat, procfs::process_cpu_time(pid))))
                .is_some()
        });
        for task in tasks.threads.values_mut().filter(|task| task.metered.0 != task.account.used) {
            let Some(switches) = procfs::switches(task.id.tid) else { continue };
            let (_, earlier) = std::mem::replace(&mut task.metered, (task.account.used, switches));
            self.switches =
                [0, 1].map(|kind| self.switches[kind] + switches[kind].saturating_sub(earlier[kind]));
        }
        let [voluntary, involuntary] = self.switches;
        total = total.combine(Figures([0, 0, 0, 0, 0, 0, voluntary, involuntary]), u64::max);

        // The split of CPU time is an estimate that can move either way; only the sum must not fall.
        let cpu_time = (total.0[0] + total.0[1]).max(self.highest.0[0] + self.highest.0[1]);
        let earlier_user = self.highest.0[0];
        self.highest = self.highest.combine(total, u64::max);
        self.highest.0[1] = self.highest.0[1].min(cpu_time - earlier_user);
        self.highest.0[0] = cpu_time - self.highest.0[1];
        let counts = self.highest.combine(self.baseline, u64::saturating_sub).0;
        Usage::of_counts(counts, resident_pages * procfs::page_size())
    }
}
