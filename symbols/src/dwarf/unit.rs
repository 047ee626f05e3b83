//! A compilation unit and its table of files.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, DwLang, LittleEndian, UnitRef};

use super::abbreviations::RecentAbbreviations;
use super::outline::Outline;
use super::{Dwarf, Slice};
use crate::paths;

/// Which file a unit is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Main,
    Supplement,
    Split,
}

pub(super) struct Unit<'a> {
    pub dwarf: Arc<Dwarf<'a>>,
    pub inner: gimli::Unit<Slice<'a>>,
    pub bytes: &'a [u8],
    pub origin: Origin,
    pub language: Option<DwLang>,
    /// The part of a split unit that stays in the binary, with the table of files.
    pub skeleton: Option<Box<Unit<'a>>>,
    outline: OnceLock<Outline>,
}

impl<'a> Unit<'a> {
    pub fn parse(
        dwarf: Arc<Dwarf<'a>>,
        info: &'a [u8],
        start: usize,
        origin: Origin,
        recent: &RecentAbbreviations,
    ) -> Option<Self> {
        let header =
            gimli::DebugInfo::new(info, LittleEndian).header_from_offset(DebugInfoOffset(start)).ok()?;
        let bytes = info.get(start..)?.get(..header.length_including_self())?;
        let inner = gimli::Unit::new_with_abbreviations(&dwarf, header, recent.of(&dwarf, &header)?).ok()?;
        let language = match inner.entry(header.root_offset()).ok()?.attr_value(gimli::DW_AT_language) {
            Some(AttributeValue::Language(language)) => Some(language),
            _ => None,
        };
        Some(Self { dwarf, inner, bytes, origin, language, skeleton: None, outline: OnceLock::new() })
    }

    pub fn get(&self) -> UnitRef<'_, Slice<'a>> {
        self.inner.unit_ref(&self.dwarf)
    }

    /// Its offsets in `.debug_info`.
    pub fn extent(&self) -> Range<usize> {
        let start = self.inner.header.offset().0;
        start..start + self.bytes.len()
    }

    /// The file and the offset in its `.debug_info` that a reference leads to.
    pub fn locate(&self, reference: AttributeValue<Slice<'a>>) -> Option<(Origin, usize)> {
        match reference {
            AttributeValue::UnitRef(offset) => {
                Some((self.origin, self.extent().start.checked_add(offset.0)?))
            }
            AttributeValue::DebugInfoRef(offset) => Some((self.origin, offset.0)),
            AttributeValue::DebugInfoRefSup(offset) => Some((Origin::Supplement, offset.0)),
            _ => None,
        }
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::read(self))
    }

    pub fn string(&self, value: AttributeValue<Slice<'a>>) -> Option<String> {
        Some(self.get().attr_string(value).ok()?.to_string_lossy().into_owned())
    }

    /// The unit that holds the line table.
    pub fn with_lines(&self) -> &Self {
        self.skeleton.as_deref().unwrap_or(self)
    }

    fn build_folder(&self) -> String {
        self.with_lines()
            .inner
            .comp_dir
            .map(|folder| folder.to_string_lossy().into_owned())
            .unwrap_or_default()
    }

    /// Puts a path together as the `addr2line` crate does for lines, so that the two agree.
    pub fn file(&self, index: u64) -> Option<String> {
        let unit = self.with_lines();
        let header = unit.inner.line_program.as_ref()?.header();
        let file = header.file(index).filter(|_| index > 0 || header.version() >= 5)?;
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let folder = folder.and_then(|folder| unit.string(folder)).unwrap_or_default();
        Some(paths::join(&[&self.build_folder(), &folder, &unit.string(file.path_name())?]))
    }

    pub fn files(&self) -> impl Iterator<Item = String> {
        let count = self.inner.line_program.as_ref().map_or(0, |program| program.header().file_names().len());
        (0..=count as u64).filter_map(|index| self.file(index))
    }
}
