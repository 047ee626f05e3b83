//! The counters of `-h`: their names, their periods, and which this machine offers.

use std::fmt::{self, Write};

use anyhow::{Result, bail, ensure};
use erprof_format::Unit;
use perf_event_open_sys::bindings::*;

use super::event::{Code, Description};
use super::pmu;
use crate::options::values::NORMAL_RATE;

// Default periods are prime, and give a few hundred samples a second at the usual rates.
const EVERY_CYCLE: u64 = 10_000_019;
const FREQUENT: u64 = 1_000_003;
const RARE: u64 = 100_003;

const fn hardware(config: u32) -> Code {
    Code::new(PERF_TYPE_HARDWARE, config as u64)
}

const fn software(config: u32) -> Code {
    Code::new(PERF_TYPE_SOFTWARE, config as u64)
}

const fn cache(level: u32, operation: u32, result: u32) -> Code {
    Code::new(PERF_TYPE_HW_CACHE, (level | operation << 8 | result << 16) as u64)
}

pub const CONTEXT_SWITCHES: Code = software(PERF_COUNT_SW_CONTEXT_SWITCHES);
pub const MIGRATIONS: Code = software(PERF_COUNT_SW_CPU_MIGRATIONS);
const CPU_CLOCK: Code = software(PERF_COUNT_SW_CPU_CLOCK);
const READ: u32 = PERF_COUNT_HW_CACHE_OP_READ;
const MISS: u32 = PERF_COUNT_HW_CACHE_RESULT_MISS;

/// perf's names, then gprofng's.
const NAMED: [(&[&str], Code, u64); 24] = [
    (&["cycles", "cpu-cycles"], hardware(PERF_COUNT_HW_CPU_CYCLES), EVERY_CYCLE),
    (&["instructions", "insts"], hardware(PERF_COUNT_HW_INSTRUCTIONS), EVERY_CYCLE),
    (&["cache-references"], hardware(PERF_COUNT_HW_CACHE_REFERENCES), RARE),
    (&["cache-misses", "llm"], hardware(PERF_COUNT_HW_CACHE_MISSES), RARE),
    (&["branches", "branch-instructions", "br_ins"], hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS), FREQUENT),
    (&["branch-misses", "br_msp"], hardware(PERF_COUNT_HW_BRANCH_MISSES), RARE),
    (&["bus-cycles"], hardware(PERF_COUNT_HW_BUS_CYCLES), FREQUENT),
    (&["ref-cycles"], hardware(PERF_COUNT_HW_REF_CPU_CYCLES), EVERY_CYCLE),
    (&["stalled-cycles-frontend"], hardware(PERF_COUNT_HW_STALLED_CYCLES_FRONTEND), EVERY_CYCLE),
    (&["stalled-cycles-backend"], hardware(PERF_COUNT_HW_STALLED_CYCLES_BACKEND), EVERY_CYCLE),
    (&["dcm"], cache(PERF_COUNT_HW_CACHE_L1D, READ, MISS), RARE),
    (&["icm"], cache(PERF_COUNT_HW_CACHE_L1I, READ, MISS), RARE),
    (&["dtlbm"], cache(PERF_COUNT_HW_CACHE_DTLB, READ, MISS), RARE),
    (&["itlbm"], cache(PERF_COUNT_HW_CACHE_ITLB, READ, MISS), RARE),
    (&["page-faults", "faults"], software(PERF_COUNT_SW_PAGE_FAULTS), 61),
    (&["minor-faults"], software(PERF_COUNT_SW_PAGE_FAULTS_MIN), 61),
    (&["major-faults"], software(PERF_COUNT_SW_PAGE_FAULTS_MAJ), 1),
    (&["context-switches", "cs"], CONTEXT_SWITCHES, 7),
    (&["cpu-migrations", "migrations"], MIGRATIONS, 1),
    (&["alignment-faults"], software(PERF_COUNT_SW_ALIGNMENT_FAULTS), 1),
    (&["emulation-faults"], software(PERF_COUNT_SW_EMULATION_FAULTS), 1),
    (&["cgroup-switches"], software(PERF_COUNT_SW_CGROUP_SWITCHES), 7),
    (&["cpu-clock"], CPU_CLOCK, NORMAL_RATE),
    (&["task-clock"], Code::CLOCK, NORMAL_RATE),
];

/// In the order of the kernel's numbers.
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

#[derive(Clone, Debug, PartialEq)]
pub struct Counter {
    /// As the user named it, which is also its metric's name.
    pub name: String,
    pub code: Code,
    pub period: u64,
}

impl fmt::Display for Counter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, every {}", self.name, self.period)
    }
}

fn catalogue() -> Vec<Counter> {
    let named = NAMED.iter().flat_map(|&(names, code, period)| {
        names.iter().map(move |&name| Counter { name: name.into(), code, period })
    });
    let mut counters: Vec<Counter> = named.collect();
    for (level, cache_name) in (0..).zip(CACHES) {
        for (operation, suffixes) in (0..).zip(CACHE_OPERATIONS) {
            for ((result, suffix), period) in (0..).zip(suffixes).zip([FREQUENT, RARE]) {
                counters.push(Counter {
                    name: format!("{cache_name}-{suffix}"),
                    code: cache(level, operation, result),
                    period,
                });
            }
        }
    }
    for (name, code) in pmu::events(pmu::DEVICES.as_ref()) {
        if !counters.iter().any(|counter| counter.name == name) {
            counters.push(Counter { name, code, period: FREQUENT });
        }
    }
    counters
}

impl Counter {
    /// Parses `NAME[,PERIOD],NAME...`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let mut counters: Vec<Self> = Vec::new();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let is_period = word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                || ["on", "hi", "lo"].contains(&word);
            if let Some(counter) = counters.last_mut().filter(|_| is_period) {
                counter.set_period(word)?;
                continue;
            }
            let counter = Self::named(word)?;
            ensure!(
                counters.iter().all(|other| other.code != counter.code),
                "counter '{word}' is given twice"
            );
            counters.push(counter);
        }
        Ok(counters)
    }

    fn named(name: &str) -> Result<Self> {
        let raw = name.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let raw = raw.map(|config| Self {
            name: name.into(),
            code: Code::new(PERF_TYPE_RAW, config),
            period: FREQUENT,
        });
        match catalogue().into_iter().find(|counter| counter.name.eq_ignore_ascii_case(name)).or(raw) {
            Some(counter) => Ok(counter),
            None => bail!(
                "unknown counter '{name}'; use a name that `collect app -h` lists, or a raw code such as r00c0"
            ),
        }
    }

    fn set_period(&mut self, word: &str) -> Result<()> {
        let least = if self.unit() == Unit::Nanoseconds { 100_000 } else { 1 };
        self.period = match (word, word.parse::<i64>()) {
            ("on", _) => self.period,
            ("hi", _) => (self.period / 10).max(least) | 1,
            ("lo", _) => self.period.saturating_mul(10) | 1,
            (_, Ok(period @ 1..)) if period as u64 >= least => period as u64,
            _ => bail!(
                "invalid period '{word}' for counter '{}'; use on, hi, lo, or a count from {least} up",
                self.name
            ),
        };
        Ok(())
    }

    pub fn unit(&self) -> Unit {
        if [CPU_CLOCK, Code::CLOCK].contains(&self.code) { Unit::Nanoseconds } else { Unit::Count }
    }

    /// Whether the kernel will sample it for us, on any of the processors.
    pub fn is_offered(&self, sees_kernel: bool) -> bool {
        // It happens only in the kernel, and no record tells of it: the count would be a false 0.
        let invisible = !sees_kernel && self.code == software(PERF_COUNT_SW_CGROUP_SWITCHES);
        let opens =
            |&cpu: &u32| Description::sampling(self.code, self.period, sees_kernel).open(0, cpu).is_ok();
        !invisible && crate::procfs::online_cpus().iter().any(opens)
    }
}

/// The answer to a bare `-h`.
pub fn listing() -> String {
    let sees_kernel = match super::access() {
        Ok(sees_kernel) => sees_kernel,
        Err(refusal) => return format!("This machine offers no counters: {refusal}\n"),
    };
    let offered: Vec<Counter> =
        catalogue().into_iter().filter(|counter| counter.is_offered(sees_kernel)).collect();
    let mut text = format!("{:<44} {:>14}\n", "Counter", "Default period");
    for names in offered.chunk_by(|one, other| one.code == other.code) {
        let all: Vec<&str> = names.iter().map(|counter| counter.name.as_str()).collect();
        let _ = writeln!(text, "{:<44} {:>14}", all.join(" or "), names[0].period);
    }
    text += if offered.iter().all(|counter| counter.code.kind == PERF_TYPE_SOFTWARE) {
        "\nThis machine offers no hardware counters.\n"
    } else {
        "\nA raw hardware event is r and its code in hexadecimal, such as r00c0.\n"
    };
    text + "Example: collect app -h page-faults,10,context-switches ./a.out\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_belongs_to_the_counter_before_it() {
        let counters = Counter::parse_list("insts,5000,LLC-store-misses,,r1c0,hi").unwrap();
        let parsed: Vec<_> =
            counters.iter().map(|c| (c.name.as_str(), c.code.kind, c.code.config[0], c.period)).collect();
        assert_eq!(
            parsed,
            [("insts", 0, 1, 5000), ("LLC-store-misses", 3, 0x1_01_02, RARE), ("r1c0", 4, 0x1c0, 100_001)]
        );
        for bad in ["5", "cycles,0", "cycles,-1", "cycles,5k", "nope", "insts,instructions", "task-clock,9"] {
            assert!(Counter::parse_list(bad).is_err(), "{bad}");
        }
    }
}
