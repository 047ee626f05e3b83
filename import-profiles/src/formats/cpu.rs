//! gperftools' CPU profile: words of 32 or 64 bits in either byte order, and then text.

use anyhow::{Context, Result, ensure};
use erprof_format::Unit;

use super::text::{self, Lines};
use super::{java, maps};
use crate::profile::{Places, Returns};
use crate::{Kind, Measure, Profile, Sample};

/// The bytes in a word, and whether the most significant comes first.
const LAYOUTS: [(usize, bool); 4] = [(8, false), (4, false), (8, true), (4, true)];
/// How many words follow the first two, at least and at most.
const HEADER_WORDS: std::ops::RangeInclusive<u64> = 3..=64;
const JAVA_VERSION: u64 = 1;
const TRAILER: [u64; 3] = [0, 1, 0];

#[derive(Clone, Copy)]
struct Words<'a> {
    bytes: &'a [u8],
    width: usize,
    is_big_endian: bool,
}

impl Iterator for Words<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let word = self.bytes.split_off(..self.width)?.iter();
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        Some(if self.is_big_endian { word.fold(0, append) } else { word.rfold(0, append) })
    }
}

impl Words<'_> {
    fn several(&mut self, count: u64) -> Option<Vec<u64>> {
        (count <= (self.bytes.len() / self.width) as u64).then(|| self.take(count as usize).collect())
    }
}

/// Gives nothing if it is another format.
pub fn decode(bytes: &[u8]) -> Option<Result<Profile>> {
    body(bytes, true)
}

/// The same for what follows a table of symbols, which `pprof` writes without a trailer.
pub fn decode_unterminated(bytes: &[u8]) -> Option<Result<Profile>> {
    body(bytes, false)
}

fn body(bytes: &[u8], needs_trailer: bool) -> Option<Result<Profile>> {
    LAYOUTS.into_iter().find_map(|(width, is_big_endian)| {
        let mut words = Words { bytes, width, is_big_endian };
        let (zero, length) = (words.next()?, words.next()?);
        let is_header = zero == 0
            && HEADER_WORDS.contains(&length)
            && words.clone().next().is_none_or(|version| version <= JAVA_VERSION);
        is_header.then(|| records(words, length, needs_trailer))
    })
}

fn records(mut words: Words, header_words: u64, needs_trailer: bool) -> Result<Profile> {
    let header = words.several(header_words).context("it is truncated within its header")?;
    let (is_java, period) = (header[0] == JAVA_VERSION, header[1] as f64 * 1e3);
    ensure!(period > 0., "its header gives no sampling period");
    let (mut places, mut samples) = (Places::default(), Vec::new());
    while needs_trailer || !words.bytes.is_empty() {
        let record =
            words.next().zip(words.next()).and_then(|(count, depth)| Some((count, words.several(depth)?)));
        let (count, addresses) = record.with_context(|| {
            format!("it is truncated after {} stacks; did its program exit normally?", samples.len())
        })?;
        if count == 0 && addresses == [0] {
            break;
        }
        super::check_records(samples.len() + 1)?;
        let stack = places.stack(addresses, if is_java { Returns::None } else { Returns::AllButLeaf });
        samples.push(Sample { stack, values: vec![count as f64, count as f64 * period], shares: Vec::new() });
    }
    let measures =
        vec![Measure::new("samples", Unit::Count), Measure::new("cpu", Unit::Nanoseconds).sampled(period)];
    let mut profile =
        Profile { kind: Kind::Cpu, measures, samples, places: places.list, ..Profile::default() };
    let text = text::decode(words.bytes);
    if is_java {
        java::name_places(&mut profile, Lines::new(&text))?;
    } else {
        profile.set_mappings(maps::decode(Lines::new(&text)));
    }
    Ok(profile)
}

/// A profile of 64-bit words, without a map. Each stack comes with its count, innermost frame first,
/// and its addresses lie within their instructions.
pub fn encode(period_us: u64, stacks: impl Iterator<Item = (u64, Vec<u64>)>) -> Vec<u8> {
    let mut words = vec![0, *HEADER_WORDS.start(), 0, period_us, 0];
    for (count, stack) in stacks {
        words.extend([count, stack.len() as u64]);
        words.extend(
            stack.iter().enumerate().map(|(depth, address)| address.wrapping_add(u64::from(depth > 0))),
        );
    }
    words.into_iter().chain(TRAILER).flat_map(u64::to_le_bytes).collect()
}
