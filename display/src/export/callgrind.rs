//! Callgrind's format, for KCachegrind and `callgrind_annotate`.
//!
//! Both take a function's inclusive cost to be that of the calls to it. So `<Total>` calls the
//! outermost functions, and a call to a function that is already running costs nothing.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::interner::Interner;
use crate::messages::printable;
use crate::profile::{ROOT, Tree, repeats};

const UNKNOWN: &str = "???";

/// What a key of a tree stands for.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub function: String,
    pub file: Option<String>,
    pub object: Option<String>,
    /// 0 if it has none.
    pub line: u32,
}

/// One kind of name. Each is spelled out once, and known by its number afterwards.
#[derive(Default)]
struct Names<'a> {
    names: Interner<&'a str>,
}

impl<'a> Names<'a> {
    fn write(&mut self, field: &str, name: &'a str, out: &mut impl Write) -> io::Result<()> {
        let fresh = self.names.values.len();
        match self.names.intern(name) {
            number if number < fresh => writeln!(out, "{field}=({})", number + 1),
            _ if name.trim().is_empty() => writeln!(out, "{field}=({}) {UNKNOWN}", fresh + 1),
            _ => writeln!(out, "{field}=({}) {}", fresh + 1, printable(name)),
        }
    }
}

/// A function's cost on one of its lines: its own, or that of its calls to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Entry {
    function: usize,
    line: u32,
    callee: Option<usize>,
}

/// Writes each event, which is a name and a weight for each node.
pub fn write_tree(
    tree: &Tree,
    sites: &[Site],
    events: &[(&str, Vec<i64>)],
    out: &mut impl Write,
) -> io::Result<()> {
    let mut functions = Interner::default();
    let total = functions.intern([UNKNOWN, UNKNOWN, "<Total>"]);
    let function_of: Vec<_> = (sites.iter())
        .map(|Site { object, file, function, .. }| {
            functions.intern([
                object.as_deref().unwrap_or(UNKNOWN),
                file.as_deref().unwrap_or(UNKNOWN),
                function,
            ])
        })
        .collect();
    let place = |node| {
        if node == ROOT { (total, 0) } else { (function_of[tree.key(node)], sites[tree.key(node)].line) }
    };
    let costs = costs(tree, events, place);

    let word = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let names: Vec<_> = events.iter().map(|(name, _)| word(name)).collect();
    writeln!(
        out,
        "# callgrind format\nversion: 1\ncreator: erprof\npositions: line\nevents: {}",
        names.join(" ")
    )?;
    let totals =
        events.iter().map(|(_, weights)| weights.iter().fold(0i64, |sum, &weight| sum.wrapping_add(weight)));
    write_costs("summary:", totals, out)?;
    let [mut objects, mut files, mut names] = <[Names; 3]>::default();
    for block in costs.chunk_by(|a, b| a.0.function == b.0.function) {
        let [object, file, name] = functions.values[block[0].0.function];
        writeln!(out)?;
        objects.write("ob", object, out)?;
        files.write("fl", file, out)?;
        names.write("fn", name, out)?;
        for (entry, costs) in block {
            if let Some([its_object, its_file, its_name]) =
                entry.callee.map(|callee| functions.values[callee])
            {
                if its_object != object {
                    objects.write("cob", its_object, out)?;
                }
                if its_file != file {
                    files.write("cfi", its_file, out)?;
                }
                names.write("cfn", its_name, out)?;
                // Samples count no calls, and readers ignore a call that was made 0 times.
                writeln!(out, "calls=1 0")?;
            }
            write_costs(itoa::Buffer::new().format(entry.line), costs.iter().copied(), out)?;
        }
    }
    Ok(())
}

/// In order. `place` gives a node's function and line.
fn costs(
    tree: &Tree,
    events: &[(&str, Vec<i64>)],
    place: impl Fn(usize) -> (usize, u32),
) -> Vec<(Entry, Vec<i64>)> {
    let repeats = repeats(tree, |node| Some(place(node).0));
    let mut sums: Vec<_> = events.iter().map(|(_, weights)| weights.clone()).collect();
    let mut costs: FxHashMap<Entry, Vec<i64>> = FxHashMap::default();
    let mut add = |node, callee, value: &dyn Fn(usize) -> i64| {
        let (function, line) = place(node);
        let costs = costs.entry(Entry { function, line, callee }).or_insert_with(|| vec![0; events.len()]);
        costs.iter_mut().enumerate().for_each(|(event, cost)| *cost = cost.wrapping_add(value(event)));
    };
    for node in tree.frames().rev() {
        let parent = tree.parent(node);
        if events.iter().any(|(_, weights)| weights[node] != 0) {
            add(node, None, &|event| events[event].1[node]);
        }
        if sums.iter().any(|sums| sums[node] != 0) {
            add(parent, Some(place(node).0), &|event| {
                if repeats[node].is_some() { 0 } else { sums[event][node] }
            });
        }
        sums.iter_mut().for_each(|sums| sums[parent] = sums[parent].wrapping_add(sums[node]));
    }
    let mut costs = Vec::from_iter(costs);
    costs.sort_unstable_by_key(|&(entry, _)| entry);
    costs
}

fn write_costs(start: &str, costs: impl Iterator<Item = i64>, out: &mut impl Write) -> io::Result<()> {
    out.write_all(start.as_bytes())?;
    for cost in costs {
        write!(out, " {cost}")?;
    }
    writeln!(out)
}
