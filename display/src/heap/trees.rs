//! The dominator tree and the paths from the roots, merged by class.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use erprof_heap_graph::{Branch, Retention};

use super::report::{self, Figures, Request};
use crate::table::{Layout, Place, Table};

pub fn dominators(request: &Request) -> Result<Table> {
    let title = format!("Dominator tree of {}, by class", request.subject);
    Ok(tree(title, &request.selection.dominator_outline()?, request.bounded_limit(), |retention| retention))
}

pub fn paths(request: &Request) -> Result<Table> {
    let title = format!("Shortest paths from the roots to {}, by class", request.subject);
    Ok(tree(title, &request.selection.path_outline()?, request.bounded_limit(), |retention| {
        retention.retained
    }))
}

/// The total and the heaviest branches. None is heavier than its parent, so they hang together.
fn tree<F: Figures>(title: String, branches: &[Branch], limit: usize, figures: fn(Retention) -> F) -> Table {
    let mut table = report::table(Layout::Tree, title, F::HEADINGS);
    report::note_cut(&mut table, limit, branches.len() - 1);
    let figures = |branch: usize| figures(branches[branch].retention);
    let mut heaviest = Vec::from_iter(1..branches.len());
    heaviest.sort_by_key(|&branch| Reverse(figures(branch).weight()));
    let mut children: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for &branch in heaviest.iter().take(limit) {
        children.entry(branches[branch].parent).or_default().push(branch);
    }
    let mut pending = vec![(0, 0, false)];
    while let Some((branch, depth, has_next_sibling)) = pending.pop() {
        let place = Place::Node { depth, has_next_sibling };
        table.rows.push(report::row(place, figures(branch), figures(0), branches[branch].name.clone()));
        let below = children.remove(&branch).unwrap_or_default().into_iter().rev().enumerate();
        pending.extend(below.map(|(later, child)| (child, depth + 1, later > 0)));
    }
    table
}
