//! `map.xml`: what code lay where, and when.

use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::xml::elements;

const EXECUTABLE: u64 = 4;

pub enum Contents {
    File {
        path: String,
        offset: u64,
    },
    /// Such as a function of the vDSO.
    Function {
        object: String,
        name: String,
    },
}

pub struct Mapping {
    pub addresses: Range<u64>,
    times: Range<u64>,
    pub contents: Contents,
}

pub struct Maps {
    /// By their start, each with the highest end so far.
    mappings: Vec<(Mapping, u64)>,
    /// The times at which any began or ended.
    changes: Vec<u64>,
    /// The first that was logged.
    pub executable: Option<String>,
}

impl Maps {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (mut mappings, mut open) = (Vec::<Mapping>::new(), FxHashMap::default());
        let (mut executable, elements) = (None, elements(bytes)?);
        ensure!(!elements.is_empty(), "it lists no code");
        for event in elements {
            let text = |key| event.value::<String>(key);
            let (contents, time) = match (event.get("kind"), event.get("object")) {
                (Some("unmap"), _) => {
                    if let Some(index) = open.remove(&event.hexadecimal("vaddr")?) {
                        let mapping: &mut Mapping = &mut mappings[index];
                        mapping.times.end = event.time()?;
                    }
                    continue;
                }
                (Some("map"), Some("segment")) if event.hexadecimal("modes")? & EXECUTABLE != 0 => {
                    executable = executable.or(Some(text("name")?));
                    (
                        Contents::File { path: text("name")?, offset: event.hexadecimal("foffset")? },
                        event.time()?,
                    )
                }
                (Some("map"), Some("dynfunc")) => {
                    (Contents::Function { object: text("name")?, name: text("funcname")? }, 0)
                }
                (Some("map"), Some("function")) => {
                    (Contents::Function { object: text("name")?, name: format!("<{}>", text("name")?) }, 0)
                }
                _ => continue,
            };
            let start = event.hexadecimal("vaddr")?;
            open.insert(start, mappings.len());
            mappings.push(Mapping {
                addresses: start..start.saturating_add(event.value("size")?),
                times: time..u64::MAX,
                contents,
            });
        }
        let mut changes: Vec<_> =
            mappings.iter().flat_map(|mapping| [mapping.times.start, mapping.times.end]).collect();
        changes.sort_unstable();
        changes.dedup();
        mappings.sort_by_key(|mapping| mapping.addresses.start);
        let mut reach = 0;
        let with_reach = |mapping: Mapping| {
            reach = mapping.addresses.end.max(reach);
            (mapping, reach)
        };
        Ok(Self { mappings: mappings.into_iter().map(with_reach).collect(), changes, executable })
    }

    /// A number for each stretch of time in which nothing changed.
    pub fn epoch(&self, time: u64) -> usize {
        self.changes.partition_point(|&change| change <= time)
    }

    /// A library may be logged after its samples, so failing a mapping of that time, the next one serves.
    pub fn at(&self, address: u64, time: u64) -> Option<&Mapping> {
        let below = &self.mappings
            [..self.mappings.partition_point(|(mapping, _)| mapping.addresses.start <= address)];
        let near = below.iter().rev().take_while(|&&(_, reach)| reach > address).map(|(mapping, _)| mapping);
        near.filter(|mapping| mapping.addresses.contains(&address)).min_by_key(
            |Mapping { addresses, times, .. }| {
                (
                    !times.contains(&time),
                    times.end <= time,
                    times.start.abs_diff(time),
                    addresses.end - addresses.start,
                )
            },
        )
    }
}
