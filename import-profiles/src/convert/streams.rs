//! The events of an experiment for the values of a profile.

use erprof_format::{Blocks, Event, EventKind, StackId, StreamId, ThreadId, Unit, Writer};

use crate::{Measure, Profile};

/// A profile of more samples than this gets events that each stand for several.
const MAX_EVENTS: f64 = 1e6;
/// Makes up for sums of fractions that fall just short of a whole number.
const ROUNDING_ALLOWANCE: f64 = 1e-6;
/// The profile has no times. Events are dealt over its first millisecond, in no order, so that
/// `display check` sees samples drawn by lot and not phases of a program.
const SHUFFLE: (u64, u64) = (0x9e37_79b9_7f4a_7c15, 44);

const HEAP_PAIRS: [(&str, &str, Blocks); 2] =
    [("heapallocbytes", "heapalloccnt", Blocks::Allocated), ("heapleakbytes", "heapleakcnt", Blocks::Leaked)];

pub struct Stream {
    id: StreamId,
    /// The measure of each of its values, and the fraction that earlier events left over.
    columns: Vec<(usize, f64)>,
    /// How much of the first value makes one event.
    quantum: Option<f64>,
    written: u64,
}

/// Begins the streams. The one with the preferred measure is first, and so sorts reports.
pub fn begin(profile: &Profile, writer: &mut Writer) -> Vec<Stream> {
    let measures = &profile.measures;
    let find =
        |name: &str, unit| measures.iter().position(|measure| measure.name == name && measure.unit == unit);
    let mut plans = Vec::new();
    let cpu = find("totalcpu", Unit::Nanoseconds);
    plans.extend(cpu.map(|cpu| (EventKind::Cpu, vec![cpu])));
    for (bytes, objects, blocks) in HEAP_PAIRS {
        if let Some((bytes, objects)) = find(bytes, Unit::Bytes).zip(find(objects, Unit::Count)) {
            plans.push((
                EventKind::Heap { blocks, sampled: measures[bytes].quantum.is_some() },
                vec![bytes, objects],
            ));
        }
    }
    for (index, measure @ Measure { name, unit, .. }) in measures.iter().enumerate() {
        if !plans.iter().any(|(_, columns)| columns.contains(&index)) {
            let (title, is_shown) = (measure.title().to_owned(), name != "samples" || cpu.is_none());
            plans.push((
                EventKind::Imported { name: name.clone(), title, unit: *unit, is_shown },
                vec![index],
            ));
        }
    }
    plans.sort_by_key(|(kind, columns)| (*kind != EventKind::Cpu, !columns.contains(&profile.preferred)));
    let begin = |(kind, columns): (EventKind, Vec<usize>)| {
        let total: f64 = profile.samples.iter().map(|sample| sample.values[columns[0]].max(0.)).sum();
        Stream {
            id: writer.stream(kind),
            quantum: measures[columns[0]].quantum.map(|quantum| quantum.max(total / MAX_EVENTS)),
            columns: columns.into_iter().map(|measure| (measure, ROUNDING_ALLOWANCE)).collect(),
            written: 0,
        }
    };
    plans.into_iter().map(begin).collect()
}

impl Stream {
    /// Adds the events for some values, one for each sample that they were estimated from.
    pub fn add(
        &mut self,
        writer: &mut Writer,
        thread: ThreadId,
        stack: StackId,
        value: impl Fn(usize) -> f64,
    ) {
        let mut left = [0; 2];
        for (left, (measure, carry)) in left.iter_mut().zip(&mut self.columns) {
            let value = value(*measure).max(0.);
            *carry += value.fract();
            *left = (value as u64).saturating_add(*carry as u64);
            *carry = carry.fract();
        }
        if left == [0, 0] {
            return;
        }
        let samples = self.quantum.map_or(1, |quantum| (left[0] as f64 / quantum).round() as u64);
        let objects = if self.columns.len() > 1 { left[1] } else { samples };
        for pieces in (1..=samples.min(objects).max(1)).rev() {
            let piece = left.map(|value| value / pieces);
            left = [left[0] - piece[0], left[1] - piece[1]];
            self.written += 1;
            let time =
                self.written.wrapping_mul(SHUFFLE.0).rotate_left(32).wrapping_mul(SHUFFLE.0) >> SHUFFLE.1;
            writer.event(self.id, Event { time, thread, cpu: 0, stack, values: [piece[0], piece[1], 0, 0] });
        }
    }
}
