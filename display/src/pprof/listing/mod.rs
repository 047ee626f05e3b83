//! Functions line by line, and instruction by instruction.

mod instructions;
mod page;
mod source;

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

pub use instructions::write as write_disassembly;
pub use page::write as write_page;
pub use source::write as write_source;

use super::report::Report;
use super::sites::Level;
use super::stacks::{Stacks, Sums};
use crate::code::{FunctionId, Source};
use crate::messages::warn;
use crate::profile::Key;
use crate::pruning;

/// A function that has values, and the name that reports give it.
pub struct Routine {
    function: FunctionId,
    name: String,
    sums: Sums,
}

/// The functions that a pattern chose.
pub struct Routines<'a> {
    report: &'a Report<'a>,
    /// By name.
    list: Vec<Routine>,
    positions: FxHashMap<FunctionId, usize>,
    /// Whether inlined copies count, which they do only if no real function matches.
    counts_inlined: bool,
}

impl<'a> Routines<'a> {
    pub fn matching(report: &'a Report<'a>, text: &str) -> Result<Self> {
        let pattern = pruning::pattern(text)?;
        let (tree, live) = (&report.stacks.tree, report.stacks.live());
        let mut sites: Vec<_> = tree.frames().filter(|&node| live[node]).map(|node| tree.key(node)).collect();
        sites.sort_unstable();
        sites.dedup();
        let levels = sites
            .iter()
            .flat_map(|&site| report.model.sites.all()[site].levels.iter().map(move |level| (site, level)));
        let mut matches: Vec<_> = levels
            .filter(|&(site, level)| {
                let body = &report.functions()[level.function].body;
                let names = [&body.name, &body.short_name, &report.namer.name(site, Some(level))];
                names.iter().any(|name| pattern.matches_text(name))
            })
            .collect();
        ensure!(!matches.is_empty(), "no function that has samples matches `{text}`");
        let counts_inlined = matches.iter().all(|(_, level)| level.is_inlined);
        matches.retain(|(_, level)| counts_inlined || !level.is_inlined);
        let named: BTreeMap<_, _> = matches
            .into_iter()
            .map(|(site, level)| (level.function, report.namer.name(site, Some(level))))
            .collect();
        let mut list: Vec<_> = named
            .into_iter()
            .map(|(function, name)| Routine { function, name, sums: Sums::default() })
            .collect();
        list.sort_by(|a, b| a.name.cmp(&b.name));
        let positions =
            list.iter().enumerate().map(|(position, routine)| (routine.function, position)).collect();
        let mut routines = Self { report, list, positions, counts_inlined };
        for ((position, ()), sums) in routines.sums_by(|_, _| ()) {
            routines.list[position].sums = sums;
        }
        Ok(routines)
    }

    /// The sums of each routine's parts. Whatever was inlined into a part belongs to it.
    fn sums_by<T: Copy + Ord + std::hash::Hash>(
        &self,
        part: impl Fn(Key, &Level) -> T,
    ) -> BTreeMap<(usize, T), Sums> {
        let (stacks, parts): (Stacks, Vec<Option<(usize, T)>>) = self.report.stacks.relabelled(|site| {
            let levels = self.report.model.sites.all()[site].levels.iter();
            let counted = levels.filter(|level| self.counts_inlined || !level.is_inlined);
            let mut parts: Vec<_> = counted
                .filter_map(|level| Some(Some((*self.positions.get(&level.function)?, part(site, level)))))
                .collect();
            parts.resize(parts.len().max(1), None);
            parts
        });
        let sums = stacks.sums(parts.len());
        parts.into_iter().zip(sums).filter_map(|(part, sums)| Some((part?, sums))).collect()
    }
}

/// Source files, each read once.
#[derive(Default)]
struct Sources(FxHashMap<String, Option<Rc<Source>>>);

impl Sources {
    fn get(&mut self, report: &Report, object: usize, file: &str) -> Option<Rc<Source>> {
        let analysis = &report.model.analysis;
        let read = || {
            let source = Source::read(&analysis.dataset, &analysis.binaries, object, file);
            source.inspect_err(|_| warn(&format!("cannot read the source file {file}"))).ok().map(Rc::new)
        };
        self.0.entry(file.to_owned()).or_insert_with(read).clone()
    }
}

/// A line of source, in which only tabs may move the cursor.
fn harmless(line: &str) -> String {
    line.split('\t').map(crate::messages::printable).collect::<Vec<_>>().join("\t")
}
