//! All that must be read while the process is stopped: the words that might be pointers.

use std::ops::Range;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Layout;
use super::memory::Pages;
use super::types::{self, Vtable};
use crate::code::LiveMemory;

#[derive(Clone, Copy)]
pub struct Pointer {
    pub place: u64,
    pub value: u64,
}

pub struct Capture {
    /// In order of place. They point into some mapping.
    pub pointers: Vec<Pointer>,
    /// By the value of the pointer to them.
    pub vtables: FxHashMap<u64, Vtable>,
}

/// The ranges that words are tested against, each with whether it holds constants.
struct Targets {
    ranges: Vec<(Range<u64>, bool)>,
    /// Around them all. Most words that are no pointers lie outside.
    hull: Range<u64>,
    last: usize,
}

impl Targets {
    fn new(layout: &Layout) -> Self {
        let areas = layout.areas.iter().filter(|area| !area.is_named("[vsyscall]"));
        let ranges: Vec<_> = areas.map(|area| (area.range(), area.holds_constants())).collect();
        let hull = ranges.first().zip(ranges.last()).map_or(0..0, |(first, last)| first.0.start..last.0.end);
        Self { ranges, hull, last: 0 }
    }

    /// Whether a value points to a constant, if it points to anything.
    #[inline]
    fn is_constant(&mut self, value: u64) -> Option<bool> {
        self.hull.contains(&value).then_some(())?;
        if !self.ranges[self.last].0.contains(&value) {
            self.last = self.ranges.partition_point(|(range, _)| range.end <= value);
        }
        let (range, is_constant) = &self.ranges[self.last];
        range.contains(&value).then_some(*is_constant)
    }
}

impl Capture {
    pub fn read(layout: &Layout) -> Result<Self> {
        let (mut targets, mut pointers, mut constants) =
            (Targets::new(layout), Vec::new(), FxHashSet::default());
        let mut scan = |start: u64, words: &[[u8; 8]]| {
            for (index, &word) in words.iter().enumerate() {
                let value = u64::from_ne_bytes(word);
                match targets.is_constant(value) {
                    None => continue,
                    Some(true) if value % 8 != 0 => continue,
                    Some(true) => _ = constants.insert(value),
                    Some(false) => {}
                }
                pointers.push(Pointer { place: start + 8 * index as u64, value });
            }
        };
        Pages::of(layout.task)
            .and_then(|mut pages| layout.live_ranges().try_for_each(|range| pages.read(range, &mut scan)))
            .context("its memory cannot be read")?;
        let mut constants = Vec::from_iter(constants);
        constants.sort_unstable();
        let mut reader = types::Reader::new(|| LiveMemory::of(layout.task.tid));
        let vtables =
            constants.into_iter().filter_map(|value| Some((value, reader.vtable(value)?))).collect();
        Ok(Self { pointers, vtables })
    }
}
