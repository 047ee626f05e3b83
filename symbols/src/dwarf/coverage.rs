//! Which unit describes which code.

use std::ops::Range;

use gimli::{DebugAranges, LittleEndian};

use super::DebugInfo;
use super::session::Session;
use crate::parallel;

/// Neighbours share their abbreviations, which two threads would both parse.
const UNITS_PER_BATCH: usize = 64;

#[derive(Clone)]
pub(super) struct Piece {
    pub code: Range<u64>,
    /// The unit's offset in `.debug_info`.
    pub unit: usize,
}

pub(super) struct Coverage {
    /// Sorted and disjoint.
    pieces: Vec<Piece>,
    /// Sorted.
    units: Vec<usize>,
}

impl Coverage {
    /// From the index in `.debug_aranges`, which spares reading the units.
    pub fn listed(debug: &DebugInfo) -> Self {
        let (mut pieces, mut units) = (Vec::new(), Vec::new());
        let index = DebugAranges::new(debug.main.sections.whole(".debug_aranges"), LittleEndian);
        for header in index.headers().map_while(Result::ok) {
            let unit = header.debug_info_offset().0;
            let ranges = header.entries().map_while(Result::ok).map(|entry| entry.range());
            pieces.extend(ranges.map(|range| Piece { code: range.begin..range.end, unit }));
            units.push(unit);
        }
        units.sort_unstable();
        Self::new(debug, pieces, units)
    }

    /// From the units that the index leaves out, as it does all of clang's.
    pub fn unlisted(debug: &DebugInfo, listed: &Self) -> Self {
        let session = Session::new(debug, usize::MAX);
        let mut units = debug.main.unit_starts().to_vec();
        units.retain(|unit| listed.units.binary_search(unit).is_err());
        let pieces = parallel::map(&units, UNITS_PER_BATCH, |&start| {
            let mut pieces = Vec::new();
            let unit = session.unit_with_code(start)?;
            let mut ranges = unit.get().unit_ranges().ok()?;
            while let Ok(Some(range)) = ranges.next() {
                pieces.push(Piece { code: range.begin..range.end, unit: start });
            }
            Some(pieces)
        });
        Self::new(debug, pieces.into_iter().flatten().flatten().collect(), units)
    }

    fn new(debug: &DebugInfo, mut pieces: Vec<Piece>, units: Vec<usize>) -> Self {
        pieces.retain(|piece| piece.code.start >= debug.first_code_address);
        // Every unit with a copy of a template claims the one that the linker kept, which is the first.
        pieces.sort_unstable_by_key(|piece| (piece.code.start, piece.unit));
        let mut covered = 0;
        pieces.retain_mut(|piece| {
            piece.code.start = piece.code.start.max(covered);
            covered = covered.max(piece.code.end);
            !piece.code.is_empty()
        });
        Self { pieces, units }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    fn from(&self, address: u64) -> &[Piece] {
        &self.pieces[self.pieces.partition_point(|piece| piece.code.end <= address)..]
    }

    pub fn unit_at(&self, address: u64) -> Option<usize> {
        self.from(address).first().filter(|piece| piece.code.contains(&address)).map(|piece| piece.unit)
    }

    pub fn within(&self, code: &Range<u64>) -> Vec<Piece> {
        let overlapping = self.from(code.start).iter().take_while(|piece| piece.code.start < code.end);
        let clip = |piece: &Piece| piece.code.start.max(code.start)..piece.code.end.min(code.end);
        overlapping.map(|piece| Piece { code: clip(piece), unit: piece.unit }).collect()
    }

    /// An offset by which the unit at `start` has ended.
    pub fn end_of_unit(&self, start: usize) -> usize {
        self.units.get(self.units.partition_point(|&unit| unit <= start)).copied().unwrap_or(usize::MAX)
    }
}
