//! The metrics that perf's events become.

use anyhow::{Result, ensure};
use erprof_format::{EventKind, StreamId, Unit, Writer};
use linux_perf_data::AttributeDescription;
use linux_perf_data::linux_perf_event_reader::SoftwareCounterType::{CpuClock, Dummy, TaskClock};
use linux_perf_data::linux_perf_event_reader::{AttrFlags, PerfEventType, SampleFormat, SamplingPolicy};
use rustc_hash::FxHashMap;

/// Where the samples of one event go.
#[derive(Clone, Copy)]
pub struct Streams {
    /// What each sample stands for.
    pub amounts: StreamId,
    pub samples: StreamId,
    /// For samples that carry none.
    pub period: u64,
}

/// A name that a list of metrics can hold.
fn plain(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    plain.trim_matches('_').to_owned()
}

/// `cycles:u` and `cycles/period=9/` become `cycles`.
fn stem(name: &str) -> String {
    let is_modifier = |letter| "ukhIGHpPSDWeb".contains(letter);
    let name = name
        .rsplit_once([':', '/'])
        .filter(|(_, rest)| rest.chars().all(is_modifier))
        .map_or(name, |(stem, _)| stem);
    plain(&Vec::from_iter(name.split(['/', ',']).filter(|term| !term.contains('='))).join("_"))
}

fn is_clock(event: &AttributeDescription) -> bool {
    matches!(event.attr.type_, PerfEventType::Software(CpuClock | TaskClock))
}

/// The events that make up CPU time: a clock that sees everything, or else one for each of the two modes.
fn cpu_clocks(events: &[AttributeDescription]) -> Vec<usize> {
    let blind_to = |modes: AttrFlags| {
        let both = AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL;
        events.iter().position(|event| is_clock(event) && event.attr.flags & both == modes)
    };
    let halves =
        || [AttrFlags::EXCLUDE_USER, AttrFlags::EXCLUDE_KERNEL].into_iter().filter_map(blind_to).collect();
    blind_to(AttrFlags::empty()).map_or_else(halves, |whole| vec![whole])
}

/// For each event that takes samples.
pub fn define(events: &[AttributeDescription], writer: &mut Writer) -> Result<Vec<Option<Streams>>> {
    let full_name = |event: &AttributeDescription| event.name.clone().unwrap_or_else(|| "event".into());
    let mut namesakes: FxHashMap<String, usize> = FxHashMap::default();
    events.iter().for_each(|event| *namesakes.entry(stem(&full_name(event))).or_default() += 1);
    let (mut streams, cpu_clocks) = (Vec::new(), cpu_clocks(events));
    for (index, event) in events.iter().enumerate() {
        let is_group = event.attr.sample_format.contains(SampleFormat::READ);
        ensure!(!is_group, "its samples carry counter readings (the `:S` modifier), which cannot be read");
        if matches!(event.attr.type_, PerfEventType::Software(Dummy)) {
            streams.push(None);
            continue;
        }
        let (full, stem) = (plain(&full_name(event)), stem(&full_name(event)));
        let name = if namesakes[&stem] == 1 { stem } else { full };
        let unit = if is_clock(event) { Unit::Nanoseconds } else { Unit::Count };
        let (amounts, name, title) = if cpu_clocks.contains(&index) {
            (EventKind::Cpu, "samples".to_owned(), "Samples".to_owned())
        } else {
            (
                EventKind::Counter { name: name.clone(), unit },
                format!("{name}_samples"),
                format!("{name} Samples"),
            )
        };
        streams.push(Some(Streams {
            amounts: writer.stream(amounts),
            samples: writer.stream(EventKind::Imported { name, title, unit: Unit::Count, is_shown: false }),
            period: if let SamplingPolicy::Period(period) = event.attr.sampling_policy {
                period.get()
            } else {
                1
            },
        }));
    }
    Ok(streams)
}
