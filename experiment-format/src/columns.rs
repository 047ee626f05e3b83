//! The encoding of a batch of events.
//!
//! Each field is a column, stored as its smallest value and then the excess over that, one byte
//! plane at a time. A constant field takes no room, and the upper planes compress to almost none.
//! Times are first replaced by their zigzag-coded differences.

use crate::{Event, MAX_VALUES, StackId, StreamId, ThreadId};

/// The most events in one chunk.
pub(crate) const MAX_BATCH: usize = 16_384;

pub(crate) fn encode(stream: StreamId, events: &[Event], width: usize) -> Vec<u8> {
    let mut out = [stream.0, events.len() as u32, width as u32].map(u32::to_le_bytes).concat();
    let first = events.first().map_or(0, |event| event.time);
    out.extend(first.to_le_bytes());
    let steps = events.iter().scan(first, |previous, event| {
        let step = event.time.wrapping_sub(std::mem::replace(previous, event.time)) as i64;
        Some(((step << 1) ^ (step >> 63)) as u64)
    });
    let mut column = Vec::with_capacity(events.len());
    put_column(steps, &mut column, &mut out);
    put_column(events.iter().map(|event| event.thread.0.into()), &mut column, &mut out);
    put_column(events.iter().map(|event| event.cpu.into()), &mut column, &mut out);
    put_column(events.iter().map(|event| event.stack.0.into()), &mut column, &mut out);
    for value in 0..width {
        put_column(events.iter().map(|event| event.values[value]), &mut column, &mut out);
    }
    out
}

fn put_column(values: impl Iterator<Item = u64>, column: &mut Vec<u64>, out: &mut Vec<u8>) {
    column.clear();
    column.extend(values);
    let (least, most) = column.iter().fold((u64::MAX, 0), |(least, most), &v| (least.min(v), most.max(v)));
    let planes = (u64::BITS - most.saturating_sub(least).leading_zeros()).div_ceil(8);
    out.extend(least.to_le_bytes());
    out.push(planes as u8);
    for plane in 0..planes {
        out.extend(column.iter().map(|value| ((value - least) >> (8 * plane)) as u8));
    }
}

/// Replaces the contents of `events` with the batch in `bytes`.
pub(crate) fn decode(mut bytes: &[u8], events: &mut Vec<Event>) -> Option<StreamId> {
    let bytes = &mut bytes;
    let stream = StreamId(u32::from_le_bytes(take(bytes)?));
    let count = u32::from_le_bytes(take(bytes)?) as usize;
    let width = u32::from_le_bytes(take(bytes)?) as usize;
    let mut time = u64::from_le_bytes(take(bytes)?);
    if count > MAX_BATCH || width > MAX_VALUES {
        return None;
    }
    events.clear();
    events.resize(count, Event::default());
    let column = &mut vec![0; count];
    take_column(bytes, column, events, |event, step| {
        time = time.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg());
        event.time = time;
    })?;
    take_column(bytes, column, events, |event, thread| event.thread = ThreadId(thread as u32))?;
    take_column(bytes, column, events, |event, cpu| event.cpu = cpu as u32)?;
    take_column(bytes, column, events, |event, stack| event.stack = StackId(stack as u32))?;
    for index in 0..width {
        take_column(bytes, column, events, |event, value| event.values[index] = value)?;
    }
    Some(stream)
}

fn take_column(
    bytes: &mut &[u8],
    column: &mut [u64],
    events: &mut [Event],
    mut store: impl FnMut(&mut Event, u64),
) -> Option<()> {
    column.fill(u64::from_le_bytes(take(bytes)?));
    let [planes @ 0..=8] = take(bytes)? else { return None };
    for plane in 0..planes {
        let digits = bytes.split_off(..column.len())?;
        for (value, &digit) in column.iter_mut().zip(digits) {
            *value = value.wrapping_add(u64::from(digit) << (8 * plane));
        }
    }
    events.iter_mut().zip(column).for_each(|(event, value)| store(event, *value));
    Some(())
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
