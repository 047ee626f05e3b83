//! The memory map that ends a profile: as in `/proc/PID/maps`, or `start-end: path (@offset) build-id`.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::text::{attribute, hex};
use crate::Mapping;

/// The notice for a format that ends with a map.
pub const ABSENT: &str = "it ends without a memory map, so it may be truncated";
const MAX_PATH_BYTES: usize = 4096;

/// Whether a line announces the map.
pub fn is_heading(line: &str) -> bool {
    line.starts_with("MAPPED_LIBRARIES:") || line.starts_with("--- Memory map:")
}

/// Whether a line is one of the map's own.
pub fn is_entry(line: &str) -> bool {
    range(line).is_some()
}

/// The executable mappings among some lines. `name=value` defines `$name` for later paths.
pub fn decode<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Mapping> {
    let mut variables = FxHashMap::default();
    let mut mappings = Vec::new();
    for line in lines {
        if let Some((addresses, rest)) = range(line).or_else(|| range(line.split_once("] ")?.1)) {
            mappings.extend(mapping(addresses, rest, &variables));
        } else if let Some((name, value)) = attribute(line).filter(|_| line.len() <= MAX_PATH_BYTES) {
            variables.insert(name, value);
        }
    }
    mappings
}

/// A build id, from its digits. Other kinds of id are of no use for finding an ELF file.
pub fn build_id(digits: &str) -> Vec<u8> {
    let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>().unwrap_or_default()
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn range(line: &str) -> Option<(Range<u64>, &str)> {
    let (word, rest) = first_word(line);
    let (start, end) = word.trim_end_matches(':').split_once('-')?;
    Some((hex(start)?..hex(end)?, rest))
}

fn mapping(addresses: Range<u64>, mut rest: &str, variables: &FxHashMap<&str, &str>) -> Option<Mapping> {
    let (permissions, after) = first_word(rest);
    if permissions.len() == 4 && permissions.chars().all(|c| "-rwxps".contains(c)) {
        rest = permissions.contains('x').then_some(after)?;
    }
    let (offset, after) = first_word(rest);
    let (device, after) = first_word(after);
    let (inode, path) = first_word(after);
    if let (Some(offset), true, Ok(inode)) = (hex(offset), device.contains(':'), inode.parse()) {
        let path = expand(path.trim_end_matches(" (deleted)"), variables).into();
        return Some(Mapping { addresses, offset, path, inode, build_id: Vec::new() });
    }
    let mut mapping = Mapping { addresses, ..Mapping::default() };
    if let Some((before, word)) = rest.rsplit_once(' ')
        && !build_id(word).is_empty()
    {
        (rest, mapping.build_id) = (before.trim_end(), build_id(word));
    }
    if let Some((before, offset)) = rest.strip_suffix(')').and_then(|rest| rest.rsplit_once("(@")) {
        (rest, mapping.offset) = (before.trim_end(), hex(offset)?);
    }
    Some(Mapping { path: expand(rest, variables).into(), ..mapping })
}

fn expand(path: &str, variables: &FxHashMap<&str, &str>) -> String {
    let expanded = path.split_once('$').and_then(|(before, rest)| {
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        Some(format!("{before}{}{}", variables.get(&rest[..end])?, &rest[end..]))
    });
    expanded.unwrap_or_else(|| path.to_owned())
}
