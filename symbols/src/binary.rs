//! An executable or shared library, and the questions that it answers.

use std::fs::Metadata;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use crate::draft::Draft;
use crate::dwarf::DebugInfo;
use crate::elf::{Elf, Error};
use crate::search::Search;
use crate::symbols::Symbols;
use crate::{Frame, Function, Symbolized, parallel};

const FUNCTIONS_PER_BATCH: usize = 256;

/// An executable or shared library. Nothing is read before it is needed, and threads may share it.
pub struct Binary {
    pub(crate) elf: Arc<Elf>,
    metadata: Metadata,
    search: Search,
    sources: OnceLock<Sources>,
}

/// Where names come from.
struct Sources {
    symbols: Symbols,
    dwarf: Option<DebugInfo>,
}

/// How much to find out about an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The real function and those inlined into it.
    Functions,
    /// Also the line in each, which takes longer.
    Lines,
}

/// Runs of instructions that each come from one source line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineTable {
    /// In order of address. Code without a line has no row.
    pub rows: Vec<Range<u64>>,
    /// The chain of each row, with lines.
    pub symbolized: Symbolized,
}

impl Binary {
    /// Opens the file at `path`, which the target knew as `original`. If they differ, `path` is an
    /// archived copy, and its folder is the first place to look for its [`companions`](crate::companions).
    pub fn open(path: &Path, original: &Path) -> Result<Self, Error> {
        let (elf, metadata) = Elf::open(path)?;
        let archive = path.parent().filter(|_| path != original).map(Path::to_owned);
        let search = Search { original: original.to_owned(), archive };
        Ok(Self { elf: Arc::new(elf), metadata, search, sources: OnceLock::new() })
    }

    /// The linker's build id.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.elf.build_id()
    }

    /// The metadata of the file that was opened.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The functions at each address. Ask once for all of them: the work is shared, and runs in parallel.
    pub fn symbolize(&self, addresses: &[u64], detail: Detail) -> Symbolized {
        let Sources { symbols, dwarf } = self.sources();
        let mut compiled: Vec<u64> =
            addresses.iter().copied().filter(|&address| symbols.is_compiled(address)).collect();
        compiled.sort_unstable();
        compiled.dedup();
        let mut draft = Draft::default();
        if let Some(go) = &symbols.go {
            let in_go: Vec<u64> = compiled.extract_if(.., |address| go.holds(*address)).collect();
            draft = go.draft(&in_go, detail, symbols);
        }
        for part in dwarf.iter().flat_map(|dwarf| dwarf.drafts(&compiled, detail, symbols)) {
            draft.absorb(part);
        }
        draft.finish(addresses, symbols)
    }

    /// Whether an answer so far had to do without a debug section that could not be decompressed.
    pub fn lacks_debug_section(&self) -> bool {
        self.sources.get().and_then(|sources| sources.dwarf.as_ref()).is_some_and(DebugInfo::lacks_section)
    }

    /// Every function that has code of its own, in order of address. They lack [`Function::source`]:
    /// [`symbolize`](Self::symbolize) the start of those that need it.
    pub fn functions(&self) -> Vec<Function> {
        self.filter_map_functions(Some)
    }

    /// What `keep` makes of each of the [`functions`](Self::functions), which are never all in memory.
    pub fn filter_map_functions<T: Send>(&self, keep: impl Fn(Function) -> Option<T> + Sync) -> Vec<T> {
        let symbols = self.symbols();
        let starts = symbols.starts();
        let kept = parallel::map(&Vec::from_iter(starts.chunks(FUNCTIONS_PER_BATCH)), 1, |batch| {
            let mut functions =
                Vec::from_iter(batch.iter().filter_map(|&at| symbols.function_starting_at(at)));
            self.respell_fortran(functions.iter_mut());
            Vec::from_iter(functions.into_iter().filter_map(&keep))
        });
        kept.into_iter().flatten().collect()
    }

    /// The name of the global or static variable that holds `address`, and the offset within it.
    pub fn variable(&self, address: u64) -> Option<(String, u64)> {
        self.symbols().variable_at(address)
    }

    /// The lines of the instructions in `code`, such as a function's.
    pub fn lines_of_code(&self, code: Range<u64>) -> LineTable {
        let rows = match self.sources() {
            _ if code.is_empty() => Vec::new(),
            Sources { symbols, .. }
                if let Some(go) = &symbols.go
                    && go.holds(code.start) =>
            {
                go.rows_of_code(&code)
            }
            Sources { dwarf, .. } => dwarf.iter().flat_map(|dwarf| dwarf.rows_of_code(&code)).collect(),
        };
        self.line_table(rows)
    }

    /// The rows that have a line of `source` at any level of their chain. `source` is spelled as in
    /// [`source_files`](Self::source_files).
    pub fn lines_of_source(&self, source: &str) -> LineTable {
        let Sources { symbols, dwarf } = self.sources();
        let mut rows: Vec<_> = dwarf.iter().flat_map(|dwarf| dwarf.rows_near_source(source)).collect();
        if let Some(go) = &symbols.go {
            rows.retain(|row| !go.holds(row.start));
            rows.extend(go.rows_near_source(source));
        }
        let LineTable { rows, symbolized } = self.line_table(rows);
        let file = symbolized.files.iter().position(|file| file == source);
        let is_in_source = |frame: &Frame| frame.line.is_some_and(|line| Some(line.file) == file);
        let (rows, chains) = (rows.into_iter().zip(&symbolized.chains))
            .filter(|(_, chain)| symbolized.frames[(*chain).clone()].iter().any(is_in_source))
            .map(|(row, chain)| (row, chain.clone()))
            .unzip();
        LineTable { rows, symbolized: Symbolized { chains, ..symbolized } }
    }

    fn line_table(&self, mut rows: Vec<Range<u64>>) -> LineTable {
        rows.sort_by_key(|row| row.start);
        rows.dedup_by(|row, previous| row.start < previous.end);
        let starts: Vec<u64> = rows.iter().map(|row| row.start).collect();
        LineTable { rows, symbolized: self.symbolize(&starts, Detail::Lines) }
    }

    /// Every source file that the line tables name, sorted.
    pub fn source_files(&self) -> Vec<String> {
        let Sources { symbols, dwarf } = self.sources();
        let in_go = symbols.go.iter().flat_map(|go| go.source_files());
        sorted_set(dwarf.iter().flat_map(DebugInfo::source_files).chain(in_go))
    }

    /// The source files of the functions and lines at these addresses, sorted.
    pub fn source_files_at(&self, addresses: &[u64]) -> Vec<String> {
        let Symbolized { functions, files, .. } = self.symbolize(addresses, Detail::Lines);
        sorted_set(functions.into_iter().filter_map(|function| function.source).chain(files))
    }

    /// Gives functions that were named from symbols alone the names that [`Self::symbolize`] would.
    pub(crate) fn respell_fortran<'f>(&self, functions: impl Iterator<Item = &'f mut Function>) {
        let (starts, doubtful): (Vec<u64>, Vec<_>) = functions
            .filter(|function| function.name.ends_with('_') && !function.name.contains("::"))
            .filter_map(|function| Some((function.code.as_ref()?.start, function)))
            .unzip();
        let symbolized = self.symbolize(&starts, Detail::Functions);
        for (function, chain) in doubtful.into_iter().zip(symbolized.chains()) {
            *function = Function { source: None, ..symbolized.functions[chain[0].function].clone() };
        }
    }

    pub(crate) fn symbols(&self) -> &Symbols {
        &self.sources().symbols
    }

    fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| {
            let debug_file = self.search.debug_file(&self.elf);
            let dwarf = DebugInfo::new(&self.elf, debug_file.as_ref(), self.search.clone());
            let name = self.search.original.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Sources {
                symbols: Symbols::new(self.elf.clone(), debug_file.map(|found| found.elf), name),
                dwarf,
            }
        })
    }
}

fn sorted_set(files: impl Iterator<Item = String>) -> Vec<String> {
    let mut files = Vec::from_iter(files.collect::<FxHashSet<_>>());
    files.sort_unstable();
    files
}
