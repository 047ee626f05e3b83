//! The frames of pprof's stacks: an address with the functions at it, and what a report calls them.

use erprof_import_profiles::start_of;
use rustc_hash::{FxHashMap, FxHashSet};

use super::options::{Granularity, Options};
use crate::analysis::Analysis;
use crate::code::{Function, FunctionId, Line, Lines};
use crate::graph::Label;
use crate::interner::Interner;
use crate::load::Location;
use crate::profile::Key;
use crate::pruning::Subject;

/// One function at a site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Level {
    pub function: FunctionId,
    pub line: Option<Line>,
    pub is_inlined: bool,
    /// Where a real function starts in its binary, if that is known.
    pub start: Option<u64>,
}

/// A frame. It is the same in every run of a program, wherever that was loaded.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub object: Option<usize>,
    /// The link address if it `has_code`, and else any that tells it from its neighbours.
    pub offset: u64,
    /// Whether its binary was found.
    pub has_code: bool,
    /// Outermost first. Empty if it has no name.
    pub levels: Vec<Level>,
}

impl Site {
    /// The site that some of the dataset's locations make up, outermost first.
    pub fn of(locations: &[usize], analysis: &Analysis, lines: Option<&Lines>) -> Self {
        let (dataset, code) = (&analysis.dataset, analysis.code());
        let mut site = Self::default();
        for &index in locations {
            let location = dataset.locations.values[index];
            site.object = location.object();
            for (depth, &function) in code.chain(index).iter().enumerate() {
                let line = lines.and_then(|lines| lines.chain(index)[depth]);
                let mut level = Level { function, line, is_inlined: depth > 0, start: None };
                match location {
                    Location::Code { address, .. } => {
                        let Function { body, hosts, .. } = &code.functions[function];
                        (site.offset, site.has_code) = (address, !hosts.is_empty());
                        level.start = body.code.as_ref().filter(|_| depth == 0).map(|code| code.start);
                    }
                    Location::Named { symbol, address, is_inlined, .. } => {
                        site.offset = address;
                        level.is_inlined = is_inlined;
                        level.start =
                            start_of(&dataset.symbols.values[symbol].mangled).filter(|_| !is_inlined);
                    }
                    Location::Synthetic(_) => {}
                }
                site.levels.push(level);
            }
        }
        site
    }
}

/// Every site, by key.
#[derive(Default)]
pub struct Sites {
    sites: Interner<Site>,
    /// Where each was in the first process that had it, and that as text.
    addresses: Vec<(u64, String)>,
    /// What lines refer to.
    pub files: Vec<String>,
}

impl Sites {
    pub fn add(&mut self, site: Site, address: u64) -> Key {
        let key = self.sites.intern(site);
        if key == self.addresses.len() {
            self.addresses.push((address, format!("0x{address:016x}")));
        }
        key
    }

    pub fn all(&self) -> &[Site] {
        &self.sites.values
    }

    pub fn address(&self, site: Key) -> u64 {
        self.addresses[site].0
    }

    pub fn line(&self, level: &Level) -> Option<(&str, u32)> {
        level.line.map(|line| (self.files[line.file].as_str(), line.number))
    }

    /// A site's levels, or one `None` if it has no name.
    pub fn levels(&self, site: Key) -> impl Iterator<Item = Option<&Level>> + Clone {
        let levels = &self.all()[site].levels;
        levels.iter().map(Some).chain(levels.is_empty().then_some(None))
    }

    /// A site as patterns see it.
    pub fn subjects<'a>(
        &'a self,
        site: Key,
        functions: &'a [Function],
    ) -> impl Iterator<Item = Subject<'a>> + Clone {
        self.levels(site).map(move |level| Subject {
            short_name: level
                .map_or(&self.addresses[site].1, |level| &functions[level.function].body.short_name),
            start: level.and_then(|level| level.start),
            line: level.and_then(|level| self.line(level)),
            is_inlined: level.is_some_and(|level| level.is_inlined),
        })
    }
}

/// Names the levels of sites.
pub struct Namer<'a> {
    sites: &'a Sites,
    functions: &'a [Function],
    options: &'a Options,
    /// Where functions start, for the inputs that have them by name alone.
    starts: FxHashMap<FunctionId, u64>,
    /// The short names of real functions that start at several addresses.
    at_several_starts: FxHashSet<&'a str>,
    /// Those that stand for several long names, where no start is known.
    overloaded: FxHashSet<&'a str>,
}

impl<'a> Namer<'a> {
    pub fn new(sites: &'a Sites, functions: &'a [Function], options: &'a Options) -> Self {
        let (at_several_starts, overloaded) = Default::default();
        let levels = sites.all().iter().flat_map(|site| &site.levels);
        let starts = levels.filter_map(|level| Some((level.function, level.start?))).collect();
        let mut namer = Self { sites, functions, options, starts, at_several_starts, overloaded };
        let (mut starts, mut long_names) = (FxHashMap::default(), FxHashMap::default());
        let real =
            sites.all().iter().filter_map(|site| site.levels.first()).filter(|level| !level.is_inlined);
        for level in real {
            let (name, long_name) = (namer.plain_name(level), &functions[level.function].body.name);
            match namer.start(level) {
                Some(start) if *starts.entry(name).or_insert(start) != start => {
                    namer.at_several_starts.insert(name)
                }
                None if *long_names.entry(name).or_insert(long_name) != long_name => {
                    namer.overloaded.insert(name)
                }
                _ => continue,
            };
        }
        namer
    }

    fn plain_name(&self, level: &Level) -> &'a str {
        let body = &self.functions[level.function].body;
        if self.options.no_strip_temp { &body.name } else { &body.short_name }
    }

    fn start(&self, level: &Level) -> Option<u64> {
        level.start.or_else(|| self.starts.get(&level.function).copied().filter(|_| !level.is_inlined))
    }

    /// Where a function starts, if only that tells it from another.
    pub fn telling_start(&self, level: &Level) -> Option<u64> {
        self.start(level).filter(|_| self.at_several_starts.contains(self.plain_name(level)))
    }

    /// The short name of a function, made unique; or a site's address.
    pub fn name(&self, site: Key, level: Option<&Level>) -> String {
        let Some(level) = level else { return self.sites.addresses[site].1.clone() };
        let name = self.plain_name(level);

        match self.telling_start(level) {
            Some(start) => format!("{name}@{start:x}"),
            None if self.overloaded.contains(name) && !level.is_inlined => {
                self.functions[level.function].body.name.clone()
            }
            None => name.to_owned(),
        }
    }

    /// The row or node that a level belongs to.
    pub fn label(&self, site: Key, level: Option<&Level>, granularity: Granularity) -> Label {
        let is_inlined = level.is_some_and(|level| level.is_inlined);
        let name = self.name(site, level) + if is_inlined { " (inline)" } else { "" };
        let address = self.sites.address(site);
        let line = level.and_then(|level| self.sites.line(level));
        let source = || line.map_or("??:0".to_owned(), |(file, line)| format!("{file}:{line}"));
        let suffix = if self.options.show_addresses { format!(" ({address:016x})") } else { String::new() };
        let (name, detail) = match (granularity, level) {
            (Granularity::Addresses, _) => (format!("{address:016x} {name}"), Some(source())),
            (_, None) => (name, None),
            (Granularity::Functions, _) => (name + &suffix, None),
            (Granularity::Lines, _) => (name, Some(source() + &suffix)),
            (Granularity::Files, Some(level)) => {
                let file =
                    line.map(|(file, _)| file).or(self.functions[level.function].body.source.as_deref());
                return Label { name: file.map_or(name, str::to_owned), ..Label::default() };
            }
        };
        Label { name, detail, is_inlined }
    }
}
