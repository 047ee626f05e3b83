//! Threads or goroutines, counted by the stack that each is on.

use anyhow::{Result, ensure};
use erprof_format::Unit;

use super::maps;
use super::text::{self, Lines, hex};
use crate::profile::{Places, Returns};
use crate::{Kind, Measure, Profile, Sample, Thread};

/// What `NAME profile: total N` counts, and how many.
pub fn counted_thing(header: &str) -> Option<(&str, u64)> {
    let (name, total) = header.split_once(" profile: total ")?;
    Some((name, total.parse().ok()?))
}

/// Go's rows of `count @ stack`.
pub fn counts(mut lines: Lines, (name, total): (&str, u64)) -> Result<Profile> {
    lines.next();
    let (mut places, mut samples) = (Places::default(), Vec::new());
    while let Some(line) = lines.next_if(|line| !line.starts_with("---") && !maps::is_heading(line)) {
        let ([count], addresses) = text::row(line).ok_or_else(|| lines.error("a count and a stack"))?;
        samples.push(Sample {
            stack: places.stack(addresses, Returns::All),
            values: vec![count],
            shares: Vec::new(),
        });
    }
    let counted: f64 = samples.iter().map(|sample| sample.values[0]).sum();
    ensure!(
        counted >= total as f64 || lines.peek().is_some(),
        "it is truncated: it lists {counted} of {total}"
    );
    Ok(profile(name, samples, places, lines))
}

/// `threadz`: a heading for each thread, and then its addresses among other words.
pub fn dump(mut lines: Lines) -> Result<Profile> {
    let (mut places, mut samples, mut threads) = (Places::default(), Vec::<Sample>::new(), Vec::new());
    let is_end = |line: &str| maps::is_heading(line) || line.starts_with("---- no stack trace for");
    while let Some(heading) = lines.next_if(|line| !is_end(line)) {
        let body: Vec<_> =
            std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("---") && !is_end(line))).collect();
        if !heading.starts_with("--- Thread ") {
            continue;
        }
        let words = body.iter().flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric()));
        let mut addresses: Vec<u64> = words.filter(|word| word.starts_with("0x")).filter_map(hex).collect();
        // The interrupted address may come both from the signal and from the walk.
        if addresses.len() > 1 && addresses[0] == addresses[1] {
            addresses.remove(1);
        }
        let share = (threads.len(), vec![1.]);
        threads.push(thread(heading).unwrap_or_default());
        match samples.last_mut() {
            Some(previous) if body.iter().any(|line| line.contains("same as previous thread")) => {
                previous.values[0] += 1.;
                previous.shares.push(share);
            }
            _ => {
                let stack = places.stack(addresses, Returns::AllButLeaf);
                samples.push(Sample { stack, values: vec![1.], shares: vec![share] });
            }
        }
    }
    let is_cut = lines.peek().is_none();
    let mut profile = Profile { threads, ..profile("thread", samples, places, lines) };
    profile.notices.extend(is_cut.then(|| maps::ABSENT.to_owned()));
    Ok(profile)
}

/// From `--- Thread ADDRESS (name: NAME/TID) stack: ---`.
fn thread(heading: &str) -> Option<Thread> {
    let (name, tid) = heading.split_once("(name: ")?.1.rsplit_once(')')?.0.rsplit_once('/')?;
    Some(Thread { number: tid.parse().ok()?, name: name.to_owned(), ..Thread::default() })
}

fn profile(counted: &str, samples: Vec<Sample>, places: Places, rest: Lines) -> Profile {
    let measures = vec![Measure::new(counted, Unit::Count)];
    let mut profile =
        Profile { kind: Kind::Threads, measures, samples, places: places.list, ..Profile::default() };
    profile.set_mappings(maps::decode(rest));
    profile
}
