//! Folded stacks, as flame graph tools read them.

use std::io::{self, Write};

use crate::analysis::by_function;
use crate::code::Code;
use crate::interner::Interner;
use crate::messages::printable;
use crate::profile::{Profile, ROOT};

/// Writes a line for each distinct stack of short names, sorted by its names.
pub fn write(profile: &Profile, code: &Code, metric: usize, out: &mut impl Write) -> io::Result<()> {
    let mut names = Interner::default();
    let plain = |name: &str| printable(name).replace(';', ":");
    let keys: Vec<_> =
        code.functions.iter().map(|function| names.intern(plain(&function.body.short_name))).collect();
    let profile = by_function(profile, code, |function| keys[function]);
    let tree = &profile.tree;
    let weights = profile.weights(metric, profile.schema.runs());
    let mut children = tree.children();
    children.sort_by(|a, b| names.values[tree.key(a)].cmp(&names.values[tree.key(b)]));
    let mut line = String::new();
    let mut ends = vec![0; tree.len()];
    for (node, _) in children.walk().filter(|&(node, _)| node != ROOT) {
        line.truncate(ends[tree.parent(node)]);
        line.push_str(&names.values[tree.key(node)]);
        if weights[node] > 0 {
            writeln!(out, "{line} {}", weights[node])?;
        }
        line.push(';');
        ends[node] = line.len();
    }
    Ok(())
}
