//! A small recording written by hand, whole and damaged.

use std::collections::BTreeMap;
use std::time::SystemTime;

use erprof_format::{Frame, Recording, State};
use linux_perf_data::linux_perf_event_reader::constants::*;
use proptest::prelude::*;

use super::*;
use crate::damage::{damaged, seeded, words};

const TASK: u64 = 7 << 32 | 7;
const CHILD: u64 = 8 << 32 | 8;
const TEXT: u64 = 0xffff_ffff_8100_0000;

/// A machine that has rebooted since, and has none of the binaries.
struct Elsewhere;

impl Surroundings for Elsewhere {
    fn binary(&self, _: &Wanted) -> Result<Found> {
        anyhow::bail!("it is gone")
    }

    fn kernel_symbols(&self, _: Option<&[u8]>, _: &str) -> Option<String> {
        let lines = [
            "90000000 T _text",
            "90000100 t alias",
            "90000100 T __sys_read",
            "90000100 T read",
            "90000200 D data",
        ];
        Some(lines.map(|line| format!("ffffffff{line}\n")).concat())
    }

    fn jit_map(&self, _: u32) -> Option<String> {
        Some("5000 100 old\r\n0x5000 0x20 JS:hot loop\n".into())
    }

    fn recorded(&self) -> SystemTime {
        UNIX_EPOCH
    }
}

fn record(kind: u32, misc: u16, body: &[u64], name: &str, time: Option<u64>) -> Vec<u8> {
    let mut name = name.as_bytes().to_vec();
    name.resize(if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(8) }, 0);
    let body = [words(body), name, time.map(|time| words(&[TASK, time])).unwrap_or_default()].concat();
    [words(&[(8 + body.len() as u64) << 48 | u64::from(misc) << 32 | u64::from(kind)]), body].concat()
}

fn file() -> Vec<u8> {
    let (user, kernel) = (PERF_RECORD_MISC_USER, PERF_RECORD_MISC_KERNEL);
    let map = |misc, task, start, name, time| {
        record(PERF_RECORD_MMAP, misc, &[task, start, 0x1000, start], name, Some(time))
    };
    let sample = |misc, task, time, period, chain: &[u64]| {
        record(
            PERF_RECORD_SAMPLE,
            misc,
            &[&[chain[1], task, time, period, chain.len() as u64], chain].concat(),
            "",
            None,
        )
    };
    let data = [
        map(kernel, 0, TEXT, "[kernel.kallsyms]_text", 0),
        map(user, TASK, 0x1000, "/main", 1),
        map(user, TASK, 0x5000, "//anon", 2),
        sample(kernel, TASK, 3, 1, &[PERF_CONTEXT_KERNEL, TEXT + 0x110, PERF_CONTEXT_USER, 0x1010]),
        sample(user, CHILD, 5, 2, &[PERF_CONTEXT_USER, 0x5010, 0x2000]),
        record(PERF_RECORD_FORK, user, &[7 << 32 | 8, 7 << 32 | 8, 4], "", Some(4)),
        record(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &[CHILD], "other", Some(6)),
        sample(user, CHILD, 7, 4, &[PERF_CONTEXT_USER, 0x1010, 0x1020]),
        record(PERF_RECORD_LOST, 0, &[0, 12], "", Some(8)),
    ]
    .concat();
    let format =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_PERIOD;
    let attributes =
        [64 << 32 | u64::from(PERF_TYPE_SOFTWARE), 0, 1, format, 0, ATTR_FLAG_BIT_SAMPLE_ID_ALL, 0, 0];
    let events =
        [words(&[64 << 32 | 1]), words(&attributes), words(&[8 << 32]), b"clock:u\0".to_vec()].concat();
    let (size, features) = (data.len() as u64, 1 << linux_perf_data::Feature::EVENT_DESC.0);
    let header = words(&[104, 80, 0, 0, 104, size, 0, 0, features, 0, 0, 0]);
    [MAGIC.to_vec(), header, data, words(&[104 + size + 16, events.len() as u64]), events].concat()
}

fn load(file: &[u8]) -> Result<Recording> {
    Ok(convert("perf.data".as_ref(), file, &Elsewhere)?.recordings()?.remove(0))
}

#[test]
fn frames_are_named_by_the_mappings_of_their_process_and_time() {
    let recording = load(&file()).unwrap();
    let name = |frame| match frame {
        Frame::Named { symbol, .. } => &*recording.symbols[symbol.index()].name,
        Frame::Marker(marker) => marker.name(),
        _ => panic!("no file can be read"),
    };
    let totals = recording.totals().unwrap();
    let stacks =
        totals[0].iter().map(|total| (total.sums[0], recording.frames_of(total.stack).map(name).collect()));
    let expected = [(1, vec!["read", "<main>"]), (2, vec!["JS:hot loop", "<main>"]), (4, vec!["<Unknown>"])];
    assert_eq!(BTreeMap::from_iter(stacks), expected.into());
    let processes: Vec<_> =
        recording.processes.iter().map(|process| (process.pid, process.parent.map(|id| id.0))).collect();
    assert_eq!(processes, [(7, None), (8, Some(0)), (8, Some(1))]);
    assert!(recording.notices.iter().any(|notice| notice.contains("lost 12 records")));
}

#[test]
fn a_file_that_is_cut_anywhere_says_so() {
    let file = file();
    for length in MAGIC.len()..file.len() {
        assert_eq!(load(&file[..length]).unwrap_err().to_string(), "it is cut short");
    }
}

#[test]
fn a_round_that_decompresses_past_the_limit_is_refused() {
    let mut frame = Vec::with_capacity(4096);
    zstd_safe::compress(&mut frame, &vec![0; 64 << 20], 1).unwrap();
    let compressed = [words(&[(8 + frame.len() as u64) << 48 | 81]), frame].concat();
    let round = |frames| [compressed.repeat(frames), words(&[8 << 48 | 68])].concat();
    let check = |records| framing::check(&[MAGIC.to_vec(), words(&[16]), records].concat()).map(drop);
    check(round(3).repeat(2)).unwrap();
    assert!(check(round(5)).unwrap_err().to_string().ends_with("the limit of 256 MiB"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damage_is_survived_or_refused(bytes in damaged(file(), file().len())) {
        prop_assert!(load(&bytes).ok().is_none_or(|recording| matches!(recording.state, State::Finished(_))));
    }
}
