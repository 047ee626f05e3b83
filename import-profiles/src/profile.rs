//! What every format decodes to.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Measure;

/// A decoded file. Its values are unsampled, and its addresses lie within their instructions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The format that it was in.
    pub kind: Kind,
    /// Whether a table of names came before it.
    pub is_symbolized: bool,
    /// What the values of each sample are.
    pub measures: Vec<Measure>,
    /// The measure to show unless another is asked for.
    pub preferred: usize,
    /// In the order of the file. A stack may recur.
    pub samples: Vec<Sample>,
    /// What stacks are made of.
    pub places: Vec<Place>,
    /// The executable parts of the address space, the program's first if that is known.
    pub mappings: Vec<Mapping>,
    /// The threads that samples name.
    pub threads: Vec<Thread>,
    /// The program's name, if the file or its server gives one.
    pub program: Option<String>,
    /// The file's own remarks.
    pub comments: Vec<String>,
    /// What every report must say.
    pub notices: Vec<String>,
    /// When profiling began, or 0.
    pub start_unix_ns: u64,
    /// How long it lasted, or 0.
    pub duration_ns: u64,
}

/// A family of formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// gperftools' binary CPU profile.
    Cpu,
    /// The heap of tcmalloc or jemalloc.
    Heap,
    /// tcmalloc's growth stacks.
    Growth,
    /// Go's heap, as text.
    GoHeap,
    /// Waits for locks.
    Contention,
    /// Threads or goroutines, counted by stack.
    Threads,
    /// The Java forms of the above.
    Java,
    /// `profile.proto`.
    Proto,
    /// Folded stacks.
    #[default]
    Folded,
}

impl Kind {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Cpu => "a gperftools CPU profile",
            Self::Heap => "a heap profile of tcmalloc or jemalloc",
            Self::Growth => "tcmalloc's growth stacks",
            Self::GoHeap => "a Go heap profile",
            Self::Contention => "a contention profile",
            Self::Threads => "a dump of threads",
            Self::Java => "a Java profile",
            Self::Proto => "profile.proto",
            Self::Folded => "folded stacks",
        }
    }
}

/// Values on a stack.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    /// Positions in [`Profile::places`], innermost first.
    pub stack: Vec<u32>,
    /// One for each measure. Unsampling leaves fractions, and a difference of profiles may be negative.
    pub values: Vec<f64>,
    /// The values of each thread, by its position in [`Profile::threads`]. jemalloc's are estimated
    /// one by one, so they need not sum to `values`.
    pub shares: Vec<(usize, Vec<f64>)>,
}

/// One frame of a stack, with whatever was inlined there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// As the target saw it, or 0.
    pub address: u64,
    /// Whether the address is a return address less one.
    pub is_call: bool,
    /// A position in [`Profile::mappings`].
    pub mapping: Option<usize>,
    /// The real function, then each function inlined into the one before. Empty if there are no names.
    pub levels: Vec<Level>,
}

/// A function at a place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Level {
    /// Which one.
    pub function: Function,
    /// The line in its file, or 0.
    pub line: u32,
}

/// A function, as a file names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// Mangled or not.
    pub name: Arc<str>,
    /// Its symbol, if that is given too.
    pub symbol: Option<Arc<str>>,
    /// Its source file.
    pub file: Option<Arc<str>>,
}

impl Level {
    pub(crate) fn new(name: &str, file: Option<&str>, line: u32) -> Self {
        Self { function: Function { name: name.into(), symbol: None, file: file.map(Arc::from) }, line }
    }
}

/// Part of a file in the target's memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    /// Where it was.
    pub addresses: Range<u64>,
    /// Where it begins in the file.
    pub offset: u64,
    /// The file, a name in brackets, or nothing.
    pub path: Arc<str>,
    /// The file's build id, or nothing.
    pub build_id: Vec<u8>,
    /// The file's inode number, or 0.
    pub inode: u64,
}

impl Mapping {
    /// The last component of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The position in the file of an address in it.
    pub fn file_offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.addresses.start).wrapping_add(self.offset)
    }

    pub(crate) fn is_file(&self) -> bool {
        !self.path.is_empty() && !self.path.starts_with('[') && !self.path.starts_with("/anon_hugepage")
    }

    pub(crate) fn is_library(&self) -> bool {
        self.name().ends_with(".so") || self.name().contains(".so.")
    }
}

/// A thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The kernel's id for it, or else a serial number.
    pub number: u32,
    /// May be empty.
    pub name: String,
    /// Its process, or 0.
    pub pid: u32,
    /// That process's name. May be empty.
    pub process: String,
}

impl Thread {
    /// Longer names are cut, since any number of threads may share one.
    pub(crate) const MAX_NAME_CHARACTERS: usize = 256;
}

/// Which addresses of a stack are return addresses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Returns {
    All,
    AllButLeaf,
    None,
}

/// Gives each distinct address one place.
#[derive(Default)]
pub(crate) struct Places {
    pub list: Vec<Place>,
    positions: FxHashMap<(u64, bool), u32>,
}

impl Places {
    pub fn stack(&mut self, addresses: impl IntoIterator<Item = u64>, returns: Returns) -> Vec<u32> {
        let place = |(depth, address): (usize, u64)| {
            let is_call =
                address > 0 && (returns == Returns::All || returns == Returns::AllButLeaf && depth > 0);
            let address = address - u64::from(is_call);
            *self.positions.entry((address, is_call)).or_insert_with(|| {
                self.list.push(Place { address, is_call, ..Place::default() });
                self.list.len() as u32 - 1
            })
        };
        addresses.into_iter().enumerate().map(place).collect()
    }
}

impl Profile {
    /// Takes the mappings, and finds the one that holds each place.
    pub(crate) fn set_mappings(&mut self, mappings: Vec<Mapping>) {
        let mut order: Vec<usize> = (0..mappings.len()).collect();
        order.sort_by_key(|&index| mappings[index].addresses.start);
        for place in &mut self.places {
            let before = order.partition_point(|&index| mappings[index].addresses.start <= place.address);
            let nearest = order[..before].last().copied();
            place.mapping = nearest.filter(|&index| mappings[index].addresses.contains(&place.address));
        }
        self.mappings = mappings;
    }

    /// The mapping of a place.
    pub fn mapping_of(&self, place: &Place) -> Option<&Mapping> {
        place.mapping.map(|index| &self.mappings[index])
    }

    /// The first mapping that can be the program's.
    pub(crate) fn main_mapping(&self) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.is_file() && !mapping.is_library())
    }

    /// The program, as far as the file tells.
    pub fn program_name(&self) -> Option<&str> {
        self.program.as_deref().or_else(|| Some(&self.main_mapping()?.path))
    }

    /// Whether its file holds these stacks by address, so that a table of names can be put before it.
    pub fn is_legacy_as_written(&self) -> bool {
        !matches!(self.kind, Kind::Java | Kind::Proto | Kind::Folded) && !self.used_places().contains(&false)
    }

    /// Whether each place is in some stack.
    pub(crate) fn used_places(&self) -> Vec<bool> {
        let mut used = vec![false; self.places.len()];
        self.samples.iter().flat_map(|sample| &sample.stack).for_each(|&place| used[place as usize] = true);
        used
    }
}
