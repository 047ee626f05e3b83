//! jemalloc's `heap_v2`: each `@ stack` is followed by a row for all threads and one for each.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::heap::{self, DEFAULT_RATE, Sampler};
use super::maps;
use super::text::{self, Lines};
use crate::profile::{Places, Returns};
use crate::{Kind, Profile, Sample, Thread};

/// The share of its summary that the stacks of a whole file reach. Both are rounded estimates.
const WHOLE_SHARE: f64 = 0.9;

struct Row<'a> {
    /// `None` for all threads together.
    thread: Option<u32>,
    values: [f64; 4],
    name: &'a str,
}

fn row(line: &str) -> Option<Row<'_>> {
    let (thread, rest) = line.strip_prefix('t')?.split_once(':')?;
    let (values, name) = rest.split_once(']')?;
    let thread = if thread == "*" { None } else { Some(thread.parse().ok()?) };
    Some(Row { thread, values: text::numbers(values)?, name: name.trim() })
}

pub fn decode(mut lines: Lines) -> Result<Profile> {
    let rate = match lines.next().unwrap_or_default().split_once('/') {
        Some((_, rate)) => rate.parse::<u64>().map_err(|_| lines.error("a heap profile's header"))? as f64,
        None => DEFAULT_RATE,
    };
    let sampler = Sampler::Poisson(rate);
    let (mut places, mut samples) = (Places::default(), Vec::<Sample>::new());
    let (mut threads, mut positions) = (Vec::new(), FxHashMap::default());
    // The bytes in use, as written and as unsampled.
    let (mut summary, mut counted) = ([0.; 2], [0.; 2]);
    while let Some(line) = lines.next_if(|line| !maps::is_heading(line)) {
        if let Some(stack) = line.strip_prefix('@') {
            let addresses = text::addresses(stack).ok_or_else(|| lines.error("a stack"))?;
            samples.push(Sample { stack: places.stack(addresses, Returns::All), ..Sample::default() });
            continue;
        }
        let Row { thread, values: written, name } =
            row(line).ok_or_else(|| lines.error("a row of a heap profile"))?;
        let values = sampler.unsample_row(written);
        let thread = thread.map(|number| {
            *positions.entry(number).or_insert_with(|| {
                threads.push(Thread { number, name: name.to_owned(), ..Thread::default() });
                threads.len() - 1
            })
        });
        match (samples.last_mut(), thread) {
            (Some(sample), Some(thread)) => sample.shares.push((thread, values)),
            (Some(sample), None) => {
                counted = [counted[0] + written[1], counted[1] + values[1]];
                sample.values = values;
            }
            (None, None) => summary = [written[1], values[1]],
            (None, Some(_)) => {}
        }
    }
    ensure!(
        samples.iter().all(|sample| !sample.values.is_empty()),
        "it is truncated: a stack has no `t*` row"
    );
    let has_map = lines.next().is_some();
    ensure!(
        has_map || counted[0] == summary[0] || counted[1] >= WHOLE_SHARE * summary[1],
        "it is truncated: its stacks hold less than its summary, and no memory map follows"
    );
    let mut profile = Profile { threads, ..heap::profile(Kind::Heap, sampler, samples, places) };
    profile.notices.extend((!has_map).then(|| maps::ABSENT.to_owned()));
    profile.set_mappings(maps::decode(lines));
    Ok(profile)
}
