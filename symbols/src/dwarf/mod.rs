//! Inlined functions, lines and source files from DWARF.
//!
//! Only the units that hold the addresses in question are read, each on its own.

mod abbreviations;
mod chains;
mod coverage;
mod cpp_names;
mod describe;
mod entry;
mod lines;
mod outline;
mod session;
mod split;
mod tree;
mod unit;
mod walk;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{EndianSlice, LittleEndian};

use crate::draft::Draft;
use crate::elf::Elf;
use crate::search::{Companion, Found, Search};
use crate::sections::DebugSections;
use crate::symbols::Symbols;
use crate::{Detail, parallel};
use coverage::Coverage;
use session::Session;
use split::SplitFiles;

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type Dwarf<'a> = gimli::Dwarf<Slice<'a>>;

const INFO: &str = ".debug_info";

pub(crate) struct DebugInfo {
    main: DebugFile,
    /// What dwz moved out of the main file.
    supplement: Option<(DebugFile, Companion)>,
    split: SplitFiles,
    /// Linkers leave the entries of discarded functions at or near address 0, below this.
    first_code_address: u64,
    entry_point: u64,
    listed: OnceLock<Coverage>,
    unlisted: OnceLock<Coverage>,
}

struct DebugFile {
    sections: DebugSections,
    unit_starts: OnceLock<Vec<usize>>,
}

impl DebugFile {
    fn new(elf: Arc<Elf>) -> Self {
        Self { sections: DebugSections::new(elf), unit_starts: OnceLock::new() }
    }

    fn unit_starts(&self) -> &[usize] {
        self.unit_starts.get_or_init(|| {
            let headers = gimli::DebugInfo::new(self.sections.whole(INFO), LittleEndian).units();
            headers.map_while(Result::ok).map(|header| header.offset().0).collect()
        })
    }
}

impl DebugInfo {
    /// `None` if neither the binary nor its debug file holds DWARF.
    pub fn new(binary: &Arc<Elf>, debug_file: Option<&Found>, search: Search) -> Option<Self> {
        let (elf, path) =
            debug_file.map_or((binary, &search.original), |found| (&found.elf, &found.companion.path));
        let main = Some(DebugFile::new(elf.clone())).filter(|main| main.sections.has(INFO))?;
        Some(Self {
            main,
            supplement: search
                .supplement(elf, path)
                .map(|found| (DebugFile::new(found.elf), found.companion)),
            split: SplitFiles::new(search),
            first_code_address: binary.code_ranges().iter().map(|code| code.start).min()?,
            entry_point: binary.entry_point(),
            listed: OnceLock::new(),
            unlisted: OnceLock::new(),
        })
    }

    pub fn lacks_section(&self) -> bool {
        self.main.sections.has_failed()
    }

    /// The dwz file, and the files of split units.
    pub fn companions(&self) -> Vec<Companion> {
        let mut companions = Vec::from_iter(self.supplement.as_ref().map(|(_, companion)| companion.clone()));
        if split::may_be_used(&self.main.sections) {
            let session = Session::new(self, usize::MAX);
            let units = self.main.unit_starts().iter().filter_map(|&start| session.unit(start));
            companions.extend(units.filter_map(|unit| Some(self.split.find(&self.main, &unit)?.1.clone())));
            companions.sort_unstable_by(|a, b| a.archive_name.cmp(&b.archive_name));
            companions.dedup();
        }
        companions
    }

    /// The chains at those of the sorted `addresses` that some unit covers.
    pub fn drafts(&self, addresses: &[u64], detail: Detail, symbols: &Symbols) -> Vec<Draft> {
        let mut placed: Vec<_> = addresses
            .iter()
            .filter_map(|&address| Some((self.unit_at(address, symbols)?, address)))
            .collect();
        placed.sort_unstable();
        let Some(&(last_unit, _)) = placed.last() else { return Vec::new() };
        let session = Session::preparing(self, self.listed().end_of_unit(last_unit), &|| symbols.prepare());
        let jobs: Vec<_> = placed.chunk_by(|a, b| a.0 == b.0).collect();
        let drafts = parallel::map(&jobs, 1, |job| {
            let addresses: Vec<u64> = job.iter().map(|&(_, address)| address).collect();
            Some(chains::draft(&session, session.unit(job[0].0)?, &addresses, detail, symbols))
        });
        drafts.into_iter().flatten().collect()
    }

    /// The line-table rows within `code`.
    pub fn rows_of_code(&self, code: &Range<u64>) -> Vec<Range<u64>> {
        let mut pieces = self.listed().within(code);
        if pieces.is_empty() {
            pieces = self.unlisted().within(code);
        }
        self.rows(pieces, |_| true)
    }

    /// The line-table rows of every unit that names `source`.
    pub fn rows_near_source(&self, source: &str) -> Vec<Range<u64>> {
        let pieces =
            [self.listed(), self.unlisted()].map(|coverage| coverage.within(&(0..u64::MAX))).concat();
        self.rows(pieces, |unit| unit.files().any(|file| file == source))
    }

    fn rows(
        &self,
        mut pieces: Vec<coverage::Piece>,
        wanted: impl Fn(&unit::Unit) -> bool + Sync,
    ) -> Vec<Range<u64>> {
        pieces.sort_by_key(|piece| piece.unit);
        let Some(last) = pieces.last() else { return Vec::new() };
        let session = Session::new(self, self.listed().end_of_unit(last.unit));
        let jobs: Vec<_> = pieces.chunk_by(|a, b| a.unit == b.unit).collect();
        let rows = parallel::map(&jobs, 1, |job| {
            let unit = self.split.complete(&self.main, session.unit(job[0].unit).filter(&wanted)?);
            Some(lines::rows(&unit, &Vec::from_iter(job.iter().map(|piece| piece.code.clone()))))
        });
        rows.into_iter().flatten().flatten().collect()
    }

    /// With repeats.
    pub fn source_files(&self) -> Vec<String> {
        let session = Session::new(self, usize::MAX);
        let files = parallel::map(self.main.unit_starts(), 8, |&start| {
            session.unit(start).map(|unit| unit.files().collect::<Vec<_>>())
        });
        files.into_iter().flatten().flatten().collect()
    }

    fn unit_at(&self, address: u64, symbols: &Symbols) -> Option<usize> {
        // Every stack begins in the C runtime's `_start`, and to seek it would read every unit in vain.
        let is_runtime_entry =
            || !self.listed().is_empty() && symbols.body_at(address).code.start == self.entry_point;
        self.listed()
            .unit_at(address)
            .or_else(|| (!is_runtime_entry()).then(|| self.unlisted().unit_at(address))?)
    }

    fn listed(&self) -> &Coverage {
        self.listed.get_or_init(|| Coverage::listed(self))
    }

    fn unlisted(&self) -> &Coverage {
        self.unlisted.get_or_init(|| Coverage::unlisted(self, self.listed()))
    }
}
