//! The line table of one unit.

use std::convert::Infallible;
use std::ops::Range;

use addr2line::Context;
use gimli::LittleEndian;

use super::unit::Unit;
use super::walk::Walk;
use super::{Dwarf, Slice};
use crate::elf::span;

pub(super) struct Lines<'a>(Context<Slice<'a>>);

impl<'a> Lines<'a> {
    /// A context reads the head of every unit that it can see, so it is shown only this one.
    pub fn new(unit: &Unit<'a>) -> Option<Self> {
        let Ok(empty) = Dwarf::load(|_| Ok::<_, Infallible>(Slice::new(&[], LittleEndian)));
        let all = &*unit.dwarf;
        let mut dwarf = Dwarf {
            debug_info: gimli::DebugInfo::new(unit.bytes, LittleEndian),
            debug_addr: all.debug_addr,
            debug_line: all.debug_line,
            debug_line_str: all.debug_line_str,
            debug_str: all.debug_str,
            debug_str_offsets: all.debug_str_offsets,
            ranges: all.ranges,
            sup: all.sup.clone(),
            ..empty
        };
        let abbreviations = unit.inner.abbreviations.clone();
        dwarf.abbreviations_cache.set::<Slice>(unit.inner.header.debug_abbrev_offset(), abbreviations);
        Context::from_dwarf(dwarf).ok().map(Self)
    }

    pub fn at(&self, address: u64) -> Option<(&str, u32)> {
        let location = self.0.find_location(address).ok()??;
        location.file.zip(location.line)
    }

    /// May repeat a row, where the unit's ranges overlap.
    fn rows(&self, code: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let rows = self.0.find_location_range(code.start, code.end).into_iter().flatten();
        let rows =
            rows.filter(|(.., location)| location.line.is_some()).map(|(start, size, _)| span(start, size));
        rows.map(|row| row.start.max(code.start)..row.end.min(code.end)).filter(|row| !row.is_empty())
    }
}

/// The rows within the sorted `code`, cut wherever an inlined call begins or ends, so that each has one chain.
pub(super) fn rows(unit: &Unit, code: &[Range<u64>]) -> Vec<Range<u64>> {
    let Some(lines) = Lines::new(unit.with_lines()) else { return Vec::new() };
    let mut cuts = Vec::new();
    find_call_bounds(unit, code, &mut cuts);
    cuts.sort_unstable();
    cuts.dedup();
    let mut rows = Vec::new();
    for Range { mut start, end } in code.iter().flat_map(|code| lines.rows(code)) {
        let later = &cuts[cuts.partition_point(|&cut| cut <= start)..];
        for &cut in later.iter().take_while(|&&cut| cut < end).chain([&end]) {
            rows.push(std::mem::replace(&mut start, cut)..cut);
        }
    }
    rows
}

fn find_call_bounds(unit: &Unit, code: &[Range<u64>], bounds: &mut Vec<u64>) -> Option<()> {
    let extent = code.first()?.start..code.last()?.end;
    let mut walk = Walk::new(unit)?;
    loop {
        let step = walk.next()?;
        if step.tag() == gimli::DW_TAG_inlined_subroutine {
            let keep = |call: Range<u64>| {
                bounds.extend([call.start, call.end].iter().filter(|at| extent.contains(at)))
            };
            walk.read_attributes(&step)?.for_each_range(unit, keep);
        } else {
            walk.skip_attributes(&step)?;
        }
    }
}
