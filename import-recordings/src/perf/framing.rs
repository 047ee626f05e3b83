//! Checks the sizes and counts in a `perf.data` file against its length.
//!
//! The reader allocates whatever they ask for, and cannot tell a cut file from a damaged one.

use anyhow::{Context, Result, bail, ensure};
use linux_perf_data::Feature;
use linux_perf_data::linux_perf_event_reader::constants::PERF_RECORD_MISC_MMAP_BUILD_ID;
use linux_perf_data::linux_perf_event_reader::{RawEventRecord, RecordType, SampleFormat};

use super::compressed::Round;
use crate::bytes::{u16_at, u32_at, u64_at};

pub const MAGIC: &[u8] = b"PERFILE2";
pub const SWAPPED_MAGIC: &[u8] = b"2ELIFREP";
const FILE_HEADER_BYTES: u64 = 104;
const PIPE_HEADER_BYTES: u64 = 16;
const RECORD_HEADER_BYTES: usize = 8;
const TRACING_DATA_RECORD: u32 = 66;
const END_OF_ROUND_RECORD: u32 = 68;
const AUXTRACE_RECORD: u32 = 71;
const FEATURE_RECORD: u32 = 80;
const COMPRESSED_RECORD: u32 = 81;
/// Gives its length first, since it is padded.
const PADDED_COMPRESSED_RECORD: u32 = 83;
const MAX_BUILD_ID_BYTES: u8 = 20;
const CUT: &str = "it is cut short";

pub enum Form {
    File,
    /// As `perf record -o -` writes it.
    Pipe,
}

pub fn check(file: &[u8]) -> Result<Form> {
    ensure!(file.starts_with(MAGIC), "it was recorded on a big-endian machine");
    match u64_at(file, 8).context(CUT)? {
        PIPE_HEADER_BYTES => check_records(file, PIPE_HEADER_BYTES as usize).map(|()| Form::Pipe),
        FILE_HEADER_BYTES => check_sections(file).map(|()| Form::File),
        _ => bail!("its header is damaged"),
    }
}

/// The start and end of the section that is described at `offset`.
fn section(file: &[u8], offset: usize) -> Result<(usize, usize)> {
    let (start, size) = u64_at(file, offset).zip(u64_at(file, offset + 8)).context(CUT)?;
    let end = start.checked_add(size).filter(|&end| end <= file.len() as u64).context(CUT)?;
    Ok((start as usize, end as usize))
}

fn check_sections(file: &[u8]) -> Result<()> {
    let (start, end) = section(file, 40)?;
    ensure!(start < end, "`perf record` is still writing it, or was killed before it could finish");
    let bitmap = file.get(72..FILE_HEADER_BYTES as usize).context(CUT)?;
    let features: Vec<_> =
        (0..256).filter(|bit| bitmap[bit / 8] >> (bit % 8) & 1 == 1).map(|bit| Feature(bit as u32)).collect();
    ensure!(features.contains(&Feature::EVENT_DESC), "it does not describe its events");
    let mut sum = 0;
    for (index, feature) in features.into_iter().enumerate() {
        let (from, to) = section(file, end + 16 * index)?;
        sum += to - from;
        ensure!(sum <= file.len(), "its header is damaged");
        check_feature(feature, &file[from..to]).context("its header is damaged")?;
    }
    check_records(&file[..end], start)
}

fn check_feature(feature: Feature, bytes: &[u8]) -> Option<()> {
    let number = |offset| u32_at(bytes, offset).map(|number| number as usize);
    let end = match feature {
        Feature::CMDLINE => number(0)?,
        // Each event has its attributes, a count of ids, a name and the ids.
        Feature::EVENT_DESC => (0..number(0)?).try_fold(8, |start, _| {
            let ids = start + number(4)?;
            Some(ids + 8 + number(ids + 4)? + 8 * number(ids)?)
        })?,
        _ => 0,
    };
    (end <= bytes.len()).then_some(())
}

fn check_records(file: &[u8], mut offset: usize) -> Result<()> {
    let mut round = Round::new();
    while offset < file.len() {
        let (kind, size) = u32_at(file, offset).zip(u16_at(file, offset + 6)).context(CUT)?;
        let damaged = || format!("it is cut short or damaged at byte {offset}");
        let body =
            file.get(offset + RECORD_HEADER_BYTES..offset + usize::from(size)).with_context(damaged)?;
        match kind {
            AUXTRACE_RECORD => {
                bail!("it holds a processor trace, which `perf inject --itrace` must first turn into samples")
            }
            TRACING_DATA_RECORD => {
                bail!("it holds tracepoints and was written to a pipe; record it with `-o FILE`")
            }
            FEATURE_RECORD => {
                let feature = u32_at(body, 0).zip(body.get(8..));
                feature
                    .and_then(|(feature, bytes)| check_feature(Feature(feature), bytes))
                    .with_context(damaged)?;
            }
            COMPRESSED_RECORD => round.add(body)?,
            PADDED_COMPRESSED_RECORD => {
                let compressed = u64_at(body, 0).and_then(|length| body.get(8..)?.get(..length as usize));
                round.add(compressed.with_context(damaged)?)?;
            }
            END_OF_ROUND_RECORD => round.finish(),
            _ => {}
        }
        offset += usize::from(size);
    }
    Ok(())
}

/// Whether the two counts that the reader takes on trust are possible.
pub fn is_sound(record: &RawEventRecord) -> bool {
    use SampleFormat as Has;
    let (bytes, format) = (record.data.as_slice(), record.parse_info.sample_format);
    match record.record_type {
        RecordType::MMAP2 if record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 => {
            bytes.get(32).is_some_and(|&length| length <= MAX_BUILD_ID_BYTES)
        }
        RecordType::SAMPLE if format.contains(Has::CALLCHAIN) => {
            let before = Has::IDENTIFIER
                | Has::IP
                | Has::TID
                | Has::TIME
                | Has::ADDR
                | Has::ID
                | Has::STREAM_ID
                | Has::CPU
                | Has::PERIOD;
            u64_at(&bytes, 8 * (format & before).bits().count_ones() as usize)
                .is_some_and(|depth| depth < bytes.len() as u64)
        }
        _ => true,
    }
}
