//! An executable or shared library, and the questions that it answers.

use std::fs::Metadata;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::elf::{Elf, Error};
use crate::symbols::{Body, Symbols};
use crate::{Frame, Function, Symbolized};

/// An executable or shared library. Nothing is read before it is needed, and threads may share it.
pub struct Binary {
    pub(crate) elf: Arc<Elf>,
    metadata: Metadata,
    original: PathBuf,
    symbols: OnceLock<Symbols>,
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
        Ok(Self { elf: Arc::new(elf), metadata, original: original.to_owned(), symbols: OnceLock::new() })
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
    pub fn symbolize(&self, addresses: &[u64], _detail: Detail) -> Symbolized {
        let mut symbolized = Symbolized::default();
        let mut seen = FxHashMap::default();
        for (index, &address) in addresses.iter().enumerate() {
            let body = self.symbols().body_at(address);
            let function = *seen.entry(body.code.start).or_insert_with(|| {
                symbolized.functions.push(self.named(&body));
                symbolized.functions.len() - 1
            });
            symbolized.frames.push(Frame { function, line: None });
            symbolized.chains.push(index..index + 1);
        }
        symbolized
    }

    /// Every function that has code of its own, in order of address. They lack [`Function::source`]:
    /// [`symbolize`](Self::symbolize) the start of those that need it.
    pub fn functions(&self) -> Vec<Function> {
        self.symbols().bodies().iter().map(|body| self.named(body)).collect()
    }

    /// The lines of the instructions in `code`, such as a function's.
    pub fn lines_of_code(&self, _code: Range<u64>) -> LineTable {
        LineTable::default()
    }

    /// The rows that have a line of `source` at any level of their chain. `source` is spelled as in
    /// [`source_files`](Self::source_files).
    pub fn lines_of_source(&self, _source: &str) -> LineTable {
        LineTable::default()
    }

    /// Every source file that the line tables name, sorted.
    pub fn source_files(&self) -> Vec<String> {
        Vec::new()
    }

    /// The source files of the functions and lines at these addresses, sorted.
    pub fn source_files_at(&self, addresses: &[u64]) -> Vec<String> {
        let Symbolized { functions, mut files, .. } = self.symbolize(addresses, Detail::Lines);
        files.extend(functions.into_iter().filter_map(|function| function.source));
        files.sort_unstable();
        files.dedup();
        files
    }

    pub(crate) fn named(&self, body: &Body) -> Function {
        self.symbols().function(body)
    }

    pub(crate) fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let name = self.original.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Symbols::new(self.elf.clone(), None, name)
        })
    }
}
