//! Split DWARF: units that the compiler left in `.dwo` files, or that were gathered into a `.dwp`.

use std::sync::{Arc, OnceLock};

use gimli::{DwarfPackage, DwoId, LittleEndian, Section, SectionId};
use memchr::memmem;

use super::session::load;
use super::unit::{Origin, Unit};
use super::{DebugFile, Dwarf, Slice};
use crate::search::{Companion, Found, Search};
use crate::sections::DebugSections;

pub(super) struct SplitFiles {
    search: Search,
    packages: OnceLock<Vec<SplitFile>>,
    /// One for each unit of the main file.
    files: OnceLock<Vec<OnceLock<Option<SplitFile>>>>,
}

struct SplitFile {
    sections: DebugSections,
    companion: Companion,
}

/// Whether any unit could be a skeleton, judged without reading one.
pub(super) fn may_be_used(sections: &DebugSections) -> bool {
    const FIRST_IS_SKELETON: [u8; 2] = [1, gimli::DW_TAG_skeleton_unit.0 as u8];
    /// `DW_AT_GNU_dwo_name` in LEB128, for DWARF 4.
    const GNU_DWO_NAME: [u8; 2] = [0xb0, 0x42];
    let declares = |bytes: &[u8; 2]| memmem::find(sections.whole(".debug_abbrev"), bytes).is_some();
    sections.has(".debug_addr") && [FIRST_IS_SKELETON, GNU_DWO_NAME].iter().any(declares)
}

impl SplitFiles {
    pub fn new(search: Search) -> Self {
        Self { search, packages: OnceLock::new(), files: OnceLock::new() }
    }

    /// The split unit of a skeleton. Any other unit, or one whose file is lost, comes back as it is.
    pub fn complete<'a>(&'a self, main: &DebugFile, unit: Unit<'a>) -> Unit<'a> {
        let Some((mut split, _)) = self.find(main, &unit) else { return unit };
        split.inner.copy_relocated_attributes(&unit.inner);
        split.skeleton = Some(Box::new(unit));
        split
    }

    pub fn find<'a>(&'a self, main: &DebugFile, skeleton: &Unit<'a>) -> Option<(Unit<'a>, &'a Companion)> {
        let id = skeleton.inner.dwo_id?;
        let packages = self.packages.get_or_init(|| self.search.packages().map(SplitFile::new).collect());
        let packaged =
            |file: &'a SplitFile| Some((file.packaged_unit(id, &skeleton.dwarf)?, &file.companion));
        packages.iter().find_map(packaged).or_else(|| {
            let file = self.file(main, skeleton, id)?;
            Some((file.unit(id, &skeleton.dwarf)?, &file.companion))
        })
    }

    fn file(&self, main: &DebugFile, skeleton: &Unit, id: DwoId) -> Option<&SplitFile> {
        let files = self.files.get_or_init(|| main.unit_starts().iter().map(|_| OnceLock::new()).collect());
        let open = || {
            let name = skeleton.get().attr_string(skeleton.inner.dwo_name().ok()??).ok()?;
            let folder = skeleton.inner.comp_dir.map(|folder| folder.slice()).unwrap_or_default();
            let mut candidates = self.search.split_files(id, folder, name.slice()).map(SplitFile::new);
            candidates.find(|file| file.unit(id, &skeleton.dwarf).is_some())
        };
        files[main.unit_starts().binary_search(&skeleton.extent().start).ok()?].get_or_init(open).as_ref()
    }
}

impl SplitFile {
    fn new(found: Found) -> Self {
        Self { sections: DebugSections::new(found.elf), companion: found.companion }
    }

    fn unit<'a>(&'a self, id: DwoId, parent: &Dwarf<'a>) -> Option<Unit<'a>> {
        let mut dwarf = load(&self.sections, SectionId::dwo_name);
        dwarf.make_dwo(parent);
        let dwarf = Arc::new(dwarf);
        self.sections.each(".debug_info.dwo").find_map(|info| unit_with_id(&dwarf, info, id))
    }

    fn packaged_unit<'a>(&'a self, id: DwoId, parent: &Dwarf<'a>) -> Option<Unit<'a>> {
        let section = |id: SectionId| {
            let bytes = id.dwo_name().map(|name| self.sections.whole(name));
            Ok::<_, gimli::Error>(Slice::new(bytes.unwrap_or_default(), LittleEndian))
        };
        let package = DwarfPackage::load(section, Slice::new(&[], LittleEndian)).ok()?;
        let dwarf = Arc::new(package.find_cu(id, parent).ok()??);
        unit_with_id(&dwarf, dwarf.debug_info.reader().slice(), id)
    }
}

fn unit_with_id<'a>(dwarf: &Arc<Dwarf<'a>>, info: &'a [u8], id: DwoId) -> Option<Unit<'a>> {
    let headers = gimli::DebugInfo::new(info, LittleEndian).units().map_while(Result::ok);
    headers
        .filter(|header| !matches!(header.type_(), gimli::UnitType::SplitType { .. }))
        .filter_map(|header| {
            Unit::parse(dwarf.clone(), info, header.offset().0, Origin::Split, &Default::default())
        })
        .find(|unit| unit.inner.dwo_id == Some(id))
}
