//! `profile.proto`, once it is decompressed.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use erprof_format::Unit;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MAX_FRAMES, MAX_RECORDS, check_records, check_string, maps};
use crate::{Function, Kind, Level, Mapping, Measure, Place, Profile, Sample, Thread, measure, proto};

const MAX_MEASURES: usize = 256;
/// How far to look for a byte that text never has. The first fields' tags and lengths are such.
const SNIFFED_BYTES: usize = 64;

/// Gives nothing if it is another format.
pub fn decode(bytes: &[u8]) -> Option<Result<Profile>> {
    let is_field = |key: u8| matches!((key >> 3, key & 7), (1..=6 | 11 | 13, 2) | (7..=10 | 12..=15, 0));
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    if !is_field(*bytes.first()?) || !bytes.iter().take(SNIFFED_BYTES).any(is_binary) {
        return None;
    }
    let (mut records, mut packed) = (0, 0);
    for (tag, contents) in fields(bytes).take(MAX_RECORDS + 1) {
        records += 1;
        for (inner, numbers) in fields(if matches!(tag, 2 | 4) { contents } else { &[] }) {
            match (tag, inner) {
                (2, 3) | (4, 4) => records += 1,
                (2, _) => packed += numbers.iter().filter(|&&byte| byte < 0x80).count().max(1),
                _ => {}
            }
        }
    }
    if let Err(excess) = check_records(records.max(packed / (MAX_FRAMES / MAX_RECORDS))) {
        return Some(Err(excess));
    }
    let message = proto::Profile::decode(bytes).map_err(|cause| {
        anyhow!("it is a truncated or damaged profile.proto, or in an unknown format ({cause})")
    });
    Some(message.and_then(|message| {
        let types = message.sample_type.len();
        ensure!(types <= MAX_MEASURES, "it has more than the limit of {MAX_MEASURES} sample types");
        message.string_table.iter().try_for_each(|string| check_string(string))?;
        convert(message).context("it is a truncated or damaged profile.proto")
    }))
}

/// The tag and any delimited contents of each field, up to the first that is damaged. prost builds
/// all of a message at once, so its size is checked with this beforehand.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || match decode_key(&mut bytes).ok()? {
        (tag, WireType::LengthDelimited) => {
            let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
            Some((tag, bytes.split_off(..length)?))
        }
        (tag, kind) => {
            skip_field(kind, tag, &mut bytes, DecodeContext::default()).ok().map(|()| (tag, &[][..]))
        }
    })
}

struct Strings(Vec<Arc<str>>);

impl Strings {
    fn get(&self, index: i64) -> Result<&Arc<str>> {
        let string = usize::try_from(index).ok().and_then(|index| self.0.get(index));
        string.with_context(|| format!("it has no string {index}"))
    }

    fn optional(&self, index: i64) -> Result<Option<Arc<str>>> {
        Ok(Some(self.get(index)?.clone()).filter(|string| !string.is_empty()))
    }
}

/// The positions of some messages by their ids.
struct Ids(FxHashMap<u64, usize>, &'static str);

impl Ids {
    fn new(ids: impl Iterator<Item = u64>, what: &'static str) -> Result<Self> {
        let mut positions = FxHashMap::default();
        for (position, id) in ids.enumerate() {
            ensure!(
                id != 0 && positions.insert(id, position).is_none(),
                "the id {id} of a {what} is not its own"
            );
        }
        Ok(Self(positions, what))
    }

    fn position(&self, id: u64) -> Result<usize> {
        self.0.get(&id).copied().with_context(|| format!("it has no {} {id}", self.1))
    }
}

fn convert(mut message: proto::Profile) -> Result<Profile> {
    let table = std::mem::take(&mut message.string_table);
    ensure!(table.first().is_some_and(Vec::is_empty), "it has no table of strings");
    let strings = Strings(table.into_iter().map(|string| String::from_utf8_lossy(&string).into()).collect());
    let (measures, factors) = measures(&message, &strings)?;
    let named = message.sample_type.iter().position(|kind| kind.r#type == message.default_sample_type);
    let comments: FxHashSet<_> = message.comment.iter().collect();
    let mut comments = Vec::from_iter(comments);
    comments.sort_unstable();
    let mut profile = Profile {
        kind: Kind::Proto,
        preferred: named.unwrap_or(measures.len() - 1),
        measures,
        places: places(&message, &strings)?,
        mappings: message.mapping.iter().map(|entry| mapping(entry, &strings)).collect::<Result<_>>()?,
        comments: comments
            .into_iter()
            .map(|&index| Ok(strings.get(index)?.to_string()))
            .collect::<Result<_>>()?,
        start_unix_ns: message.time_nanos.try_into().unwrap_or(0),
        duration_ns: message.duration_nanos.try_into().unwrap_or(0),
        ..Profile::default()
    };
    let locations = Ids::new(message.location.iter().map(|location| location.id), "location")?;
    let mut threads = FxHashMap::default();
    for proto::Sample { location_id, value, label } in std::mem::take(&mut message.sample) {
        ensure!(
            value.len() == factors.len(),
            "a sample has {} values for {} types",
            value.len(),
            factors.len()
        );
        let values: Vec<f64> =
            value.iter().zip(&factors).map(|(&value, factor)| value as f64 * factor).collect();
        let stack =
            location_id.iter().map(|&id| Ok(locations.position(id)? as u32)).collect::<Result<_>>()?;
        let share = thread(&label, &strings)?.map(|thread| {
            let position = *threads.entry(thread).or_insert_with_key(|thread| {
                let number =
                    if thread.number == 0 { profile.threads.len() as u32 + 1 } else { thread.number };
                profile.threads.push(Thread { number, ..thread.clone() });
                profile.threads.len() - 1
            });
            (position, values.clone())
        });
        profile.samples.push(Sample { stack, values, shares: Vec::from_iter(share) });
    }
    let pattern = |index| {
        Ok::<_, anyhow::Error>(strings.optional(index)?.map(|text| Regex::new(&format!("^(?:{text})$"))))
    };
    match (pattern(message.drop_frames)?, pattern(message.keep_frames)?.transpose()) {
        (None, _) => {}
        (Some(Ok(drop)), Ok(keep)) => {
            cut_frames(&mut profile, |name| {
                drop.is_match(name) && !keep.as_ref().is_some_and(|keep| keep.is_match(name))
            });
        }
        _ => profile
            .notices
            .push("its drop_frames or keep_frames is no regular expression, so all frames are kept".into()),
    }
    Ok(profile)
}

/// The measures, and what each one's values must be multiplied by.
fn measures(message: &proto::Profile, strings: &Strings) -> Result<(Vec<Measure>, Vec<f64>)> {
    ensure!(!message.sample_type.is_empty(), "it has no sample types");
    let period = match message.period_type {
        Some(kind) => Some(measure::unit(strings.get(kind.unit)?)),
        None => None,
    };
    let (mut measures, mut factors) = (Vec::<Measure>::new(), Vec::new());
    for kind in &message.sample_type {
        let (unit, factor) = measure::unit(strings.get(kind.unit)?);
        let mut measure = Measure::new(strings.get(kind.r#type)?, unit);
        if let Some((_, period_factor)) = period.filter(|period| period.0 == unit && unit != Unit::Count) {
            measure = measure.sampled(message.period as f64 * period_factor);
        }
        while measures.iter().any(|other| other.name.eq_ignore_ascii_case(&measure.name)) {
            measure.name.push('_');
        }
        measures.push(measure);
        factors.push(factor);
    }
    Ok((measures, factors))
}

fn mapping(mapping: &proto::Mapping, strings: &Strings) -> Result<Mapping> {
    let digits = strings.get(mapping.build_id)?;
    Ok(Mapping {
        addresses: mapping.memory_start..mapping.memory_limit,
        offset: mapping.file_offset,
        path: strings.get(mapping.filename)?.clone(),
        build_id: maps::build_id(digits),
        inode: 0,
    })
}

fn places(message: &proto::Profile, strings: &Strings) -> Result<Vec<Place>> {
    let mappings = Ids::new(message.mapping.iter().map(|mapping| mapping.id), "mapping")?;
    let functions = Ids::new(message.function.iter().map(|function| function.id), "function")?;
    let level = |line: &proto::Line| {
        let function = &message.function[functions.position(line.function_id)?];
        let symbol = strings.optional(function.system_name)?;
        let name = strings.optional(function.name)?.or_else(|| symbol.clone()).unwrap_or_default();
        let function = Function { name, symbol, file: strings.optional(function.filename)? };
        Ok(Level { function, line: line.line.try_into().unwrap_or(0) })
    };
    let place = |location: &proto::Location| {
        let lines = location.line.iter().rev().filter(|line| line.function_id != 0);
        let mut levels = lines.map(level).collect::<Result<Vec<_>>>()?;
        levels.retain(|level| !level.function.name.is_empty());
        let mapping = mappings.position(location.mapping_id).ok();
        Ok(Place { address: location.address, is_call: false, mapping, levels })
    };
    message.location.iter().map(place).collect()
}

/// The thread that a sample's labels name, if any.
fn thread(labels: &[proto::Label], strings: &Strings) -> Result<Option<Thread>> {
    let mut thread = Thread::default();
    for label in labels {
        let text = strings.get(label.str)?;
        let number = || text.parse().ok().or(label.num.try_into().ok()).unwrap_or(0);
        let name = || text.chars().take(Thread::MAX_NAME_CHARACTERS).collect();
        match &**strings.get(label.key)? {
            "thread" if text.is_empty() => thread.number = number(),
            "thread" | "thread_name" | "thread name" | "thread.name" => thread.name = name(),
            "tid" | "thread_id" | "thread id" | "thread.id" => thread.number = number(),
            "pid" => thread.pid = number(),
            "process" | "comm" => thread.process = name(),
            _ => {}
        }
    }
    Ok((thread != Thread::default()).then_some(thread))
}

/// Cuts each stack at the outermost function that `is_dropped` and that something else called.
fn cut_frames(profile: &mut Profile, is_dropped: impl Fn(&str) -> bool) {
    let mut verdicts = FxHashMap::default();
    let mut is_dropped = |level: &Level| {
        let name = &level.function.name;
        *verdicts.entry(name.clone()).or_insert_with(|| is_dropped(&crate::names::of(name).short))
    };
    let cuts: Vec<_> =
        profile.places.iter().map(|place| place.levels.iter().position(&mut is_dropped)).collect();
    for sample in &mut profile.samples {
        let inwards = sample.stack.iter().map(|&place| cuts[place as usize]).enumerate().rev();
        let cut = inwards.skip_while(|(_, cut)| cut.is_some()).find_map(|(depth, cut)| Some((depth, cut?)));
        if let Some((depth, kept_levels)) = cut {
            sample.stack.drain(..depth + usize::from(kept_levels == 0));
        }
    }
    for (place, cut) in profile.places.iter_mut().zip(cuts) {
        place.levels.truncate(cut.filter(|&kept| kept > 0).unwrap_or(usize::MAX));
    }
}
