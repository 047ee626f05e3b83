//! What the threads that answer one question share: sections, and the units that others refer to.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, LittleEndian, SectionId, UnitOffset, UnitType};

use super::abbreviations::RecentAbbreviations;
use super::entry::Entry;
use super::unit::{Origin, Unit};
use super::{DebugFile, DebugInfo, Dwarf, INFO, Slice};
use crate::parallel;
use crate::sections::DebugSections;

/// What naming needs besides `.debug_info`, the usually larger first.
const SECTIONS: [SectionId; 8] = [
    SectionId::DebugStr,
    SectionId::DebugLine,
    SectionId::DebugAbbrev,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugLineStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
];

pub(super) struct Session<'a> {
    pub debug: &'a DebugInfo,
    /// The part of the main `.debug_info` that holds the units in question.
    info: &'a [u8],
    main: Referable<'a>,
    supplement: Option<Referable<'a>>,
}

struct Referable<'a> {
    file: &'a DebugFile,
    origin: Origin,
    dwarf: Arc<Dwarf<'a>>,
    abbreviations: RecentAbbreviations,
    units: OnceLock<Vec<OnceLock<Option<Box<Unit<'a>>>>>>,
}

/// The sections that naming needs, but for `.debug_info`.
pub(super) fn load<'a>(
    sections: &'a DebugSections,
    name: fn(SectionId) -> Option<&'static str>,
) -> Dwarf<'a> {
    let Ok(dwarf) = Dwarf::load(|id| {
        let bytes = name(id).filter(|_| SECTIONS.contains(&id)).map(|name| sections.whole(name));
        Ok::<_, Infallible>(Slice::new(bytes.unwrap_or_default(), LittleEndian))
    });
    dwarf
}

impl<'a> Session<'a> {
    /// For the units that end by `info_length`.
    pub fn new(debug: &'a DebugInfo, info_length: usize) -> Self {
        Self::preparing(debug, info_length, &|| {})
    }

    /// Also runs `task`, beside the decompression of sections.
    pub fn preparing(debug: &'a DebugInfo, info_length: usize, task: &(dyn Fn() + Sync)) -> Self {
        let supplement = debug.supplement.as_ref().map(|(file, _)| file);
        let mut jobs = vec![Some((&debug.main, INFO, info_length)), None];
        for file in [&debug.main].into_iter().chain(supplement) {
            jobs.extend(SECTIONS.map(|id| Some((file, id.name(), usize::MAX))));
        }
        jobs.retain(|job| job.is_none_or(|(file, name, _)| file.sections.is_compressed(name)));
        parallel::map(&jobs, 1, |job| match *job {
            Some((file, name, length)) => _ = file.sections.prefix(name, length),
            None => task(),
        });
        let supplement = supplement.map(|file| Referable::new(file, Origin::Supplement, None));
        let main = Referable::new(&debug.main, Origin::Main, supplement.as_ref());
        Self { debug, info: debug.main.sections.prefix(INFO, info_length), main, supplement }
    }

    /// The unit at this offset of the main file.
    pub fn unit(&self, start: usize) -> Option<Unit<'a>> {
        Unit::parse(self.main.dwarf.clone(), self.info, start, Origin::Main, &self.main.abbreviations)
    }

    /// The same, unless its head shows that it has no code: it holds only types, what dwz found shared,
    /// or functions that were inlined elsewhere. Most of rustc's units are such.
    pub fn unit_with_code(&self, start: usize) -> Option<Unit<'a>> {
        let info = gimli::DebugInfo::new(self.info, LittleEndian);
        let header = info.header_from_offset(DebugInfoOffset(start)).ok()?;
        matches!(header.type_(), UnitType::Compilation | UnitType::Skeleton(_)).then_some(())?;
        let abbreviations = self.main.abbreviations.of(&self.main.dwarf, &header)?;
        let root = header.entries_raw(&abbreviations, None).ok()?.read_abbreviation().ok()??;
        let mut names = root.attributes().iter().map(|attribute| attribute.name());
        names
            .any(|name| matches!(name, gimli::DW_AT_high_pc | gimli::DW_AT_ranges))
            .then(|| self.unit(start))?
    }

    /// The entry that an attribute of `unit` refers to.
    pub fn follow<'s>(
        &'s self,
        unit: &'s Unit<'a>,
        reference: AttributeValue<Slice<'a>>,
    ) -> Option<Entry<'s, 'a>> {
        let (origin, offset) = unit.locate(reference)?;
        let unit = match origin {
            _ if origin == unit.origin && unit.extent().contains(&offset) => unit,
            Origin::Main => self.main.unit_containing(offset)?,
            Origin::Supplement => self.supplement.as_ref()?.unit_containing(offset)?,
            Origin::Split => return None,
        };
        Entry::read(unit, UnitOffset(offset - unit.extent().start))
    }
}

impl<'a> Referable<'a> {
    fn new(file: &'a DebugFile, origin: Origin, supplement: Option<&Self>) -> Self {
        let mut dwarf = load(&file.sections, |id| Some(id.name()));
        dwarf.sup = supplement.map(|supplement| supplement.dwarf.clone());
        Self {
            file,
            origin,
            dwarf: Arc::new(dwarf),
            abbreviations: RecentAbbreviations::default(),
            units: OnceLock::new(),
        }
    }

    fn unit_containing(&self, offset: usize) -> Option<&Unit<'a>> {
        let starts = self.file.unit_starts();
        let index = starts.partition_point(|&start| start <= offset).checked_sub(1)?;
        let units = self.units.get_or_init(|| starts.iter().map(|_| OnceLock::new()).collect());
        let parse = || {
            Unit::parse(
                self.dwarf.clone(),
                self.file.sections.whole(INFO),
                starts[index],
                self.origin,
                &self.abbreviations,
            )
        };
        units[index].get_or_init(|| parse().map(Box::new)).as_deref()
    }
}
