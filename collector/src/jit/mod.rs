//! Names for the code that runtimes other than the JVM generate.
//!
//! A runtime may name its code long after it was sampled, and reuse its addresses. So a frame is
//! recorded by its address, and changed once its name is known.

mod files;
mod formats;

use std::collections::BTreeMap;
use std::sync::Arc;

use erprof_format::{Frame, ProcessId, Symbol};
use files::{Bookmark, Files};
pub use formats::{Contents, Entry};

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::procfs::Pid;

/// The nominal object of all such code.
const JIT_CODE: &str = "[jit]";
/// In fewer samples than this, generated code is not worth a word.
const SAMPLES_WORTH_A_HINT: usize = 10;

/// When an address was in stacks, on `CLOCK_MONOTONIC`.
struct Use {
    first: u64,
    last: u64,
    is_named: bool,
}

/// The generated code of one process.
pub struct Jit {
    process: ProcessId,
    files: Files,
    /// The end and the name of each function, by its start. A forked child shares its parent's.
    functions: Arc<BTreeMap<u64, (u64, String)>>,
    uses: BTreeMap<u64, Use>,
    /// How many samples have been in it.
    pub samples: usize,
}

impl Jit {
    pub fn new(pid: Pid, process: ProcessId) -> Self {
        Self::after(Bookmark::default(), pid, process)
    }

    fn after(stale: Bookmark, pid: Pid, process: ProcessId) -> Self {
        Self {
            process,
            files: Files::of(pid, stale),
            functions: Arc::default(),
            uses: BTreeMap::new(),
            samples: 0,
        }
    }

    /// For a program that has just begun, if it finds a map that is not its own. `replaced` says how
    /// long ago it took the place of one that had generated code.
    pub fn past_stale_map(pid: Pid, process: ProcessId, replaced: Option<u64>) -> Option<Self> {
        files::end_of_stale_map(pid, replaced).map(|stale| Self::after(stale, pid, process))
    }

    /// Gives a forked child the names that have been written so far.
    pub fn bequeath(&mut self, child: &mut Self, catalog: &mut Catalog) {
        self.catch_up(catalog);
        child.functions = self.functions.clone();
    }

    /// Says that these addresses have just been found in a stack.
    pub fn note(&mut self, addresses: impl Iterator<Item = u64>, catalog: &mut Catalog) {
        let now = Clock { origin: 0 }.now();
        self.read(now, catalog);
        for address in addresses {
            let used = self.uses.entry(address).or_insert_with(|| {
                let around =
                    self.functions.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
                around.inspect(|(_, (_, name))| give_name(self.process, address, name, catalog));
                Use { first: now, last: now, is_named: around.is_some() }
            });
            used.last = now;
        }
    }

    /// Takes what a runtime has written only as it ended.
    pub fn close(mut self, catalog: &mut Catalog) {
        if !self.uses.is_empty() {
            self.catch_up(catalog);
            self.files.rest().into_iter().for_each(|entry| self.apply(entry, catalog));
        }
        if self.functions.is_empty() && self.samples >= SAMPLES_WORTH_A_HINT {
            catalog.note(
                "generated code is under <Unnamed JIT code>; have its runtime write a perf map, \
                 as `node --perf-basic-prof` and DOTNET_PerfMapEnabled=1 do",
                |_, _| {},
            );
        }
    }

    fn catch_up(&mut self, catalog: &mut Catalog) {
        self.files.search_soon();
        self.read(Clock { origin: 0 }.now(), catalog);
    }

    fn read(&mut self, now: u64, catalog: &mut Catalog) {
        self.files.read(now).into_iter().for_each(|entry| self.apply(entry, catalog));
    }

    pub fn apply(&mut self, Entry { mut code, contents, time }: Entry, catalog: &mut Catalog) {
        let functions = Arc::make_mut(&mut self.functions);
        let name = match contents {
            Contents::Function(name) => Some(name),
            Contents::Moved(from) => functions.remove(&from).map(|(_, name)| name),
            Contents::Nothing => {
                code.end = functions.remove(&code.start).map_or(code.start, |(end, _)| end);
                None
            }
        };
        functions.extract_if(code.clone(), |_, _| true).for_each(drop);
        if let Some((_, (end, _))) =
            functions.range_mut(..code.start).next_back().filter(|_| !code.is_empty())
        {
            *end = code.start.min(*end);
        }
        // The frame at an address goes with the code that was there for most of its use.
        let superseded = self.uses.extract_if(code.clone(), |&address, used| {
            let came_first = time.map_or(!used.is_named, |time| time <= used.first.midpoint(used.last));
            let own = name.as_ref().filter(|_| came_first);
            own.inspect(|name| give_name(self.process, address, name, catalog));
            used.is_named |= own.is_some();
            own.is_none()
        });
        for (address, _) in superseded.collect::<Vec<_>>() {
            catalog.writer.retire_frame(Frame::Anonymous { process: self.process, address });
        }
        functions.extend(name.filter(|_| !code.is_empty()).map(|name| (code.start, (code.end, name))));
    }
}

fn give_name(process: ProcessId, address: u64, name: &str, catalog: &mut Catalog) {
    let symbol = catalog.symbol(JIT_CODE, |object| Symbol::plain(object, name));
    let named = Frame::Named { symbol, line: 0, address, is_inlined: false };
    catalog.writer.change_frame(Frame::Anonymous { process, address }, named);
}
