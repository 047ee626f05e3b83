//! Folded stacks, as flame graph tools read them.

use std::io::Write;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::interner::Interner;
use crate::messages::printable;
use crate::profile::ROOT;
use crate::settings::Settings;

/// Writes a line for each distinct stack of short names, sorted by its names.
pub fn write(analysis: &Analysis, metric: usize, out: &mut impl Write) -> Result<()> {
    let mut names = Interner::default();
    let plain = |name: &str| printable(name).replace(';', ":");
    let keys: Vec<_> = analysis
        .code()
        .functions
        .iter()
        .map(|function| names.intern(plain(&function.body.short_name)))
        .collect();
    let profile = analysis.by_level(&Settings::showing(&[metric]), |level| keys[level.function])?;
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
