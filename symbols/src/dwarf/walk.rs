//! A quick pass over a unit's entries, reading only what says where their code is.

use std::ops::Range;

use gimli::{Abbreviation, AttributeValue, DwTag, EntriesRaw, UnitOffset};

use super::Slice;
use super::unit::Unit;
use crate::elf::span;

pub(super) struct Walk<'u, 'a> {
    unit: &'u Unit<'a>,
    entries: EntriesRaw<'u, Slice<'a>>,
    /// The depth at which `entries` began.
    base_depth: isize,
}

/// An entry whose attributes come next, and must be either read or skipped.
pub(super) struct Step<'u> {
    pub offset: UnitOffset,
    pub depth: isize,
    abbreviation: &'u Abbreviation,
}

#[derive(Default)]
pub(super) struct Attributes<'a> {
    low: Option<AttributeValue<Slice<'a>>>,
    high: Option<AttributeValue<Slice<'a>>>,
    ranges: Option<AttributeValue<Slice<'a>>>,
    sibling: Option<AttributeValue<Slice<'a>>>,
    pub origin: Option<AttributeValue<Slice<'a>>>,
}

impl Step<'_> {
    pub fn tag(&self) -> DwTag {
        self.abbreviation.tag()
    }

    pub fn has_children(&self) -> bool {
        self.abbreviation.has_children()
    }
}

impl<'u, 'a> Walk<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>) -> Option<Self> {
        Some(Self { unit, entries: unit.inner.entries_raw(None).ok()?, base_depth: 0 })
    }

    /// `None` at the end, or at damage.
    pub fn next(&mut self) -> Option<Step<'u>> {
        loop {
            let (offset, depth) = (self.entries.next_offset(), self.base_depth + self.entries.next_depth());
            if let Some(abbreviation) = self.entries.read_abbreviation().ok()? {
                return Some(Step { offset, depth, abbreviation });
            }
        }
    }

    pub fn skip_attributes(&mut self, step: &Step) -> Option<()> {
        self.entries.skip_attributes(step.abbreviation.attributes()).ok()
    }

    pub fn read_attributes(&mut self, step: &Step) -> Option<Attributes<'a>> {
        let mut attributes = Attributes::default();
        let specifications = step.abbreviation.attributes();
        let mut unread = 0;
        for (index, specification) in specifications.iter().enumerate() {
            let slot = match specification.name() {
                gimli::DW_AT_low_pc => &mut attributes.low,
                gimli::DW_AT_high_pc => &mut attributes.high,
                gimli::DW_AT_ranges => &mut attributes.ranges,
                gimli::DW_AT_sibling => &mut attributes.sibling,
                gimli::DW_AT_abstract_origin => &mut attributes.origin,
                _ => continue,
            };
            self.entries.skip_attributes(&specifications[unread..index]).ok()?;
            *slot = Some(self.entries.read_attribute(*specification).ok()?.value());
            unread = index + 1;
        }
        self.entries.skip_attributes(&specifications[unread..]).ok()?;
        Some(attributes)
    }

    /// Jumps over the children of the entry just read, if it says where they end, as gcc's do.
    pub fn try_skip_children(&mut self, step: &Step, attributes: &Attributes) -> bool {
        if let Some(AttributeValue::UnitRef(sibling)) = attributes.sibling
            && sibling > self.entries.next_offset()
            && let Ok(entries) = self.unit.inner.entries_raw(Some(sibling))
        {
            (self.entries, self.base_depth) = (entries, step.depth);
            return true;
        }
        false
    }
}

impl<'a> Attributes<'a> {
    pub fn for_each_range(&self, unit: &Unit<'a>, mut visit: impl FnMut(Range<u64>)) -> Option<()> {
        let unit = unit.get();
        if let Some(ranges) = self.ranges {
            let mut ranges = unit.attr_ranges(ranges).ok()??;
            while let Some(range) = ranges.next().ok()? {
                visit(range.begin..range.end);
            }
            return Some(());
        }
        let low = unit.attr_address(self.low?).ok()??;
        visit(match self.high? {
            AttributeValue::Udata(size) => span(low, size),
            high => low..unit.attr_address(high).ok()??,
        });
        Some(())
    }
}
