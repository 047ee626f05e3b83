//! The performance counters that a JVM publishes for `jstat`, as far as they tell of its collectors.

use std::collections::BTreeMap;

use crate::remote::Field;

const FIRST_ENTRY: Field = Field::at(24, 4);
const ENTRY_COUNT: Field = Field::at(28, 4);
const ENTRY_LENGTH: Field = Field::at(0, 4);
const NAME_OFFSET: Field = Field::at(4, 4);
const VALUE_OFFSET: Field = Field::at(16, 4);

/// What one of the JVM's collectors has done so far. Times are nanoseconds since the JVM began.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Collector {
    /// Such as `G1 young collection pauses`.
    pub name: String,
    /// How many pauses have ended.
    pub pauses: u64,
    /// The sum of their lengths.
    pub paused: u64,
    /// When the last of them ended.
    pub last_end: u64,
}

/// One reading.
#[derive(Debug, Default, PartialEq)]
pub struct Counters {
    /// When the JVM began, in milliseconds since the Unix epoch; 0 until it has finished starting.
    pub began: u64,
    /// By their numbers.
    pub collectors: BTreeMap<u8, Collector>,
}

fn up_to_null(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

impl Counters {
    /// Takes what it can from a copy of the counters' memory.
    pub fn parse(bytes: &[u8]) -> Self {
        let mut rest = bytes.get(FIRST_ENTRY.of(bytes) as usize..).unwrap_or_default();
        let entries = (0..ENTRY_COUNT.of(bytes)).map_while(|_| {
            let entry = rest.split_off(..ENTRY_LENGTH.of(rest) as usize).filter(|entry| !entry.is_empty())?;
            Some((
                entry.get(NAME_OFFSET.of(entry) as usize..)?,
                entry.get(VALUE_OFFSET.of(entry) as usize..)?,
            ))
        });
        let (mut counters, mut last_starts) = (Self::default(), BTreeMap::new());
        for (name, value) in entries {
            let number = Field::at(0, 8).of(value);
            if name.starts_with(b"sun.rt.createVmBeginTime\0") {
                counters.began = number;
            } else if let Some(&[index, b'.', ref what @ ..]) = name.strip_prefix(b"sun.gc.collector.") {
                let collector = counters.collectors.entry(index).or_default();
                match up_to_null(what) {
                    b"name" => collector.name = String::from_utf8_lossy(up_to_null(value)).into_owned(),
                    b"invocations" => collector.pauses = number,
                    b"time" => collector.paused = number,
                    b"lastExitTime" => collector.last_end = number,
                    b"lastEntryTime" => drop(last_starts.insert(index, number)),
                    _ => {}
                }
            }
        }
        // A pause is counted as it begins.
        for (index, collector) in &mut counters.collectors {
            let is_under_way = last_starts.get(index) > Some(&collector.last_end);
            collector.pauses = collector.pauses.saturating_sub(is_under_way.into());
        }
        counters
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn memory(last_start: u64) -> Vec<u8> {
        let entries = [
            ("sun.rt.createVmBeginTime", 77),
            ("sun.gc.collector.0.name", u64::from_le_bytes(*b"Copy\0\0\0\0")),
            ("sun.gc.collector.0.invocations", 3),
            ("sun.gc.collector.0.time", 50),
            ("sun.gc.collector.0.lastEntryTime", last_start),
            ("sun.gc.collector.0.lastExitTime", 900),
        ];
        let mut bytes = [0, 0, 0, 0, 0, 0, 32, entries.len() as u32].map(u32::to_le_bytes).concat();
        for (name, value) in entries {
            bytes.extend([68u32, 20, 0, 0, 60].map(u32::to_le_bytes).concat());
            bytes.extend(format!("{name:\0<40}").bytes().chain(value.to_le_bytes()));
        }
        bytes
    }

    #[test]
    fn a_pause_counts_once_it_has_ended() {
        for (last_start, pauses) in [(880, 3), (950, 2)] {
            let collector = Collector { name: "Copy".into(), pauses, paused: 50, last_end: 900 };
            assert_eq!(
                Counters::parse(&memory(last_start)),
                Counters { began: 77, collectors: [(b'0', collector)].into() }
            );
        }
    }

    proptest! {
        #[test]
        fn cut_or_altered_counters_give_no_more_collectors_than_entries(length in 0..440usize, at in 0..440usize, byte: u8) {
            let mut bytes = memory(880);
            bytes[at] = byte;
            prop_assert!(Counters::parse(&bytes[..length]).collectors.len() <= 2);
        }
    }
}
