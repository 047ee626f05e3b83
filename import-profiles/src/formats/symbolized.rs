//! What `pprof --raw` writes: a table of names by address, and then any other profile.
//!
//! pprof and jeprof pass over the lines that begin with `#`, so erprof's dumps keep more in them:
//! `#at FILE:LINE` for each level of the entry before, `#measure NAME UNIT` for what a CPU profile's
//! counts stand for, and `#exact` to say that the addresses lie within their instructions.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use erprof_format::Unit;
use rustc_hash::FxHashMap;

use super::text::{self, attribute, hex, take_line};
use super::{cpu, unsymbolized};
use crate::{Kind, Level, Measure, Place, Profile, measure};

const HEADING: &str = "--- symbol";
const INLINED: &str = "--";

/// The functions at some addresses.
pub type Table = FxHashMap<u64, Vec<Level>>;

/// Reads `0xADDRESS outer--inlined`.
pub fn entry(line: &str) -> Option<(u64, Vec<Level>)> {
    let (address, chain) = line.strip_prefix("0x")?.split_once(char::is_whitespace)?;
    let chain = chain.trim();
    let (mut levels, mut start) = (Vec::new(), 0);
    for (end, _) in chain.match_indices(INLINED).filter(|&(end, _)| !chain[..end].ends_with("operator")) {
        levels.push(Level::new(&chain[start..end], None, 0));
        start = end + INLINED.len();
    }
    levels.push(Level::new(&chain[start..], None, 0));
    (chain != "??").then_some((hex(address)?, levels))
}

/// Gives nothing if it is another format.
pub fn decode(bytes: &[u8]) -> Option<Result<Profile>> {
    let mut rest = bytes.trim_ascii_start();
    (text::decode(take_line(&mut rest)) == HEADING).then(|| sections(rest))
}

fn sections(mut rest: &[u8]) -> Result<Profile> {
    let (mut entries, mut located) = (Vec::<(u64, Vec<Level>)>::new(), 0);
    let (mut program, mut counted, mut is_exact) = (None, None, false);
    loop {
        ensure!(!rest.is_empty(), "it is truncated within its table of symbols");
        let line = text::decode(take_line(&mut rest));
        if line.starts_with("---") {
            break;
        } else if let Some(entry) = entry(&line) {
            entries.push(entry);
            super::check_records(entries.len())?;
            located = 0;
        } else if let Some(source) = line.strip_prefix("#at ") {
            let level = entries.last_mut().and_then(|(_, levels)| levels.get_mut(located));
            if let Some((level, (file, number))) = level.zip(source.rsplit_once(':')) {
                level.function.file = (!file.is_empty()).then(|| file.into());
                level.line = number.parse().unwrap_or(0);
            }
            located += 1;
        } else if let Some((name, unit)) =
            line.strip_prefix("#measure ").and_then(|rest| rest.split_once(' '))
        {
            counted = Some(Measure::new(name, measure::unit(unit).0));
        } else if let Some(("binary", name)) = attribute(&line) {
            program = Some(name.to_owned());
        }
        is_exact |= line == "#exact";
    }
    let mut profile = Profile { is_symbolized: true, program, ..body(rest, is_exact)? };
    // pprof writes a period of 1 µs where it does not know it.
    let lacks_period = profile.kind == Kind::Cpu && profile.measures[1].quantum == Some(1e3);
    if let Some(measure) = counted.or_else(|| lacks_period.then(|| profile.measures[0].clone())) {
        profile.samples.iter_mut().for_each(|sample| {
            sample.values.truncate(1);
            sample.shares.clear();
        });
        (profile.measures, profile.preferred) = (vec![measure], 0);
    }
    name_places(&mut profile.places, &entries.into_iter().collect(), is_exact);
    Ok(profile)
}

/// erprof's own dumps, which are `exact`, always end a CPU profile with its trailer.
fn body(mut rest: &[u8], is_exact: bool) -> Result<Profile> {
    rest = rest.trim_ascii_start();
    let mut after_marker = rest;
    let marker = take_line(&mut after_marker);
    let is_repeated = after_marker.trim_ascii_start().starts_with(b"---");
    if matches!(marker, b"--- profile" | b"--- heap" | b"--- growth")
        || marker == b"--- contention" && is_repeated
    {
        rest = after_marker;
    }
    let (notices, rest) = text::remarks(rest);
    if rest.is_empty() {
        bail!("it is truncated: no profile follows its table of symbols");
    }
    let mut profile = (!is_exact)
        .then(|| cpu::decode_unterminated(rest))
        .flatten()
        .unwrap_or_else(|| unsymbolized(rest))?;
    profile.notices.extend(notices);
    Ok(profile)
}

/// pprof and jeprof differ in which addresses they move back before they make the table, and pprof
/// may have moved those of the stacks too. So each place takes the shift that names most of its kind.
fn name_places(places: &mut [Place], table: &Table, is_exact: bool) {
    let shifts = [false, true].map(|is_call| {
        let named = |shift: &i64| {
            let kind = places.iter().filter(|place| place.is_call == is_call && !is_exact);
            kind.filter(|place| table.contains_key(&place.address.wrapping_add_signed(*shift))).count()
        };
        // Of equals, the last wins.
        [if is_call { 1 } else { -1 }, 0].into_iter().max_by_key(named).unwrap_or(0)
    });
    for place in places {
        let at = |shift| table.get(&place.address.wrapping_add_signed(shift));
        // They leave the innermost return address of a heap profile as it is.
        let levels =
            at(shifts[usize::from(place.is_call)]).or_else(|| at(1).filter(|_| place.is_call && !is_exact));
        place.levels = levels.cloned().unwrap_or_default();
    }
}

/// A dump of the profile `body`. `counted` is what a CPU profile's counts stand for, if not its samples.
pub fn encode(program: &str, table: &Table, counted: Option<&Measure>, body: &[u8]) -> Vec<u8> {
    let one_line = |text: &str| text.replace(char::is_control, " ");
    let mut text = format!("{HEADING}\nbinary={}\n#exact\n", one_line(program));
    if let Some(Measure { name, unit, .. }) = counted {
        let unit = match unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Count => "count",
        };
        let _ = writeln!(text, "#measure {name} {unit}");
    }
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(address, _)| **address);
    let mut written = None;
    for (&address, levels) in entries {
        let names: Vec<_> = levels.iter().map(|level| one_line(&level.function.name)).collect();
        let names = names.join(INLINED);
        let _ = writeln!(text, "0x{address:016x} {names}");
        for Level { function, line } in levels.iter().filter(|_| levels.iter().any(|level| level.line > 0)) {
            let _ = writeln!(text, "#at {}:{line}", one_line(function.file.as_deref().unwrap_or_default()));
        }
        // pprof looks a return address up as it is, and jeprof moves a CPU profile's leaf back.
        for neighbour in [address.wrapping_sub(1), address.wrapping_add(1)] {
            if !table.contains_key(&neighbour) && written.replace(neighbour) != Some(neighbour) {
                let _ = writeln!(text, "0x{neighbour:016x} {names}");
            }
        }
    }
    // pprof knows no marker but the CPU profile's, and jeprof needs none.
    let marker = match body {
        [0, ..] => "--- profile\n",
        _ if body.starts_with(b"heap_v2") => "--- heap\n",
        _ => "",
    };
    [text.as_bytes(), b"---\n", marker.as_bytes(), body].concat()
}
