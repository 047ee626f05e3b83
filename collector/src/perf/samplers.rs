//! The perf events that watch the target, and switching them on and off.

use std::io;

use erprof_format::StreamId;
use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;
use rustc_hash::FxHashMap;

use super::event::{Code, Count, Description, Event};
use super::ring::Ring;
use crate::procfs::Pid;

/// One thing that is sampled: an event for each processor, and for each thread attached to.
pub struct Sampler {
    pub code: Code,
    pub period: u64,
    /// A counter's stream. The clock's samples go to the threads' accounts instead.
    pub stream: Option<StreamId>,
    pub is_clock: bool,
    /// With each, the position of the life-cycle event for the same thread and processor.
    events: Vec<(Event, usize)>,
    is_on: bool,
    /// The count at the last reading, and how long the target had run by then.
    read: (Count, u64),
    /// What one counted occurrence stands for while counters take turns on the hardware.
    pub scale: f64,
    /// The scaled count so far, and how much of that samples stand for.
    pub total: u64,
    pub sampled: u64,
}

impl Sampler {
    pub fn new(code: Code, period: u64, is_clock: bool, is_on: bool) -> Self {
        Self {
            code,
            period,
            stream: None,
            is_clock,
            events: Vec::new(),
            is_on,
            read: Default::default(),
            scale: 1.,
            total: 0,
            sampled: 0,
        }
    }
}

pub struct Samplers {
    pub all: Vec<Sampler>,
    life_cycle: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
    sees_kernel: bool,
    /// A thread born during a switch can miss it, so each is made twice.
    repeat_switch: bool,
}

impl Samplers {
    pub fn new(all: Vec<Sampler>, sees_kernel: bool) -> Self {
        Self { all, life_cycle: Vec::new(), by_id: FxHashMap::default(), sees_kernel, repeat_switch: false }
    }

    /// Watches a thread and all that it goes on to create: from its exec, or else from now.
    pub fn attach(&mut self, tid: Pid, rings: &[Ring], from_exec: bool) -> io::Result<()> {
        for ring in rings {
            let open = |description: Description, is_on: bool| {
                let event = description.enabled_on_exec(is_on && from_exec).open(tid, ring.cpu)?;
                event.write_to(&ring.owner)?;
                if is_on && !from_exec {
                    event.switch(true);
                }
                io::Result::Ok(event)
            };
            let life_cycle = Description::life_cycle();
            self.life_cycle
                .push(open(life_cycle.bound_to_its_thread(), true).or_else(|_| open(life_cycle, true))?);
            for (index, sampler) in self.all.iter_mut().enumerate() {
                match open(
                    Description::sampling(sampler.code, sampler.period, self.sees_kernel),
                    sampler.is_on,
                ) {
                    // On a processor with two kinds of core, an event may belong to one kind.
                    Err(cause)
                        if cause.raw_os_error() == Some(libc::ENOENT)
                            && sampler.code.kind != PERF_TYPE_SOFTWARE => {}
                    event => {
                        let event = event?;
                        self.by_id.insert(event.id()?, index);
                        sampler.events.push((event, self.life_cycle.len() - 1));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn with_id(&mut self, id: u64) -> Option<&mut Sampler> {
        self.all.get_mut(*self.by_id.get(&id)?)
    }

    /// Runs the counters and the clock of this interval, or with none, nothing.
    pub fn run(&mut self, interval: Option<u64>) {
        let wanted = |sampler: &Sampler| {
            interval.is_some_and(|interval| !sampler.is_clock || sampler.period == interval)
        };
        let changes = self.all.iter().any(|sampler| sampler.is_on != wanted(sampler));
        if std::mem::replace(&mut self.repeat_switch, changes) || changes {
            self.read_counters();
            for sampler in &mut self.all {
                sampler.is_on = wanted(sampler);
                sampler.events.iter().for_each(|(event, _)| event.switch(sampler.is_on));
            }
        }
    }

    /// Brings each counter's total and scale up to date.
    pub fn read_counters(&mut self) {
        for sampler in self.all.iter_mut().filter(|sampler| !sampler.is_clock) {
            let takes_turns = sampler.code.kind != PERF_TYPE_SOFTWARE;
            let (mut count, mut ran) = (Count::default(), 0);
            for (event, life_cycle) in &sampler.events {
                let part = event.count();
                count = Count { value: count.value + part.value, running: count.running + part.running };
                // The kernel's own "time enabled" also runs while the thread is on other processors.
                ran += if takes_turns { self.life_cycle[*life_cycle].count().running } else { part.running };
            }
            let (earlier, earlier_ran) = std::mem::replace(&mut sampler.read, (count, ran));
            sampler.scale =
                scale(ran.saturating_sub(earlier_ran), count.running.saturating_sub(earlier.running))
                    .unwrap_or(sampler.scale);
            sampler.total +=
                (count.value.saturating_sub(earlier.value) as f64 * sampler.scale).round() as u64;
        }
    }
}

/// By how much to multiply what was counted during `counted` out of `ran` nanoseconds.
fn scale(ran: u64, counted: u64) -> Option<f64> {
    // The two times are read a moment apart, which must not pass for taking turns.
    let ratio = (counted > 0).then(|| ran as f64 / counted as f64)?;
    Some(if ratio < 1.01 { 1. } else { ratio })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_counter_that_ran_a_quarter_of_the_time_counts_fourfold() {
        assert_eq!(
            [(400, 100), (1001, 1000), (400, 0)].map(|(ran, counted)| super::scale(ran, counted)),
            [Some(4.), Some(1.), None]
        );
    }
}
