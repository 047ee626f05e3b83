//! Finds where a subject, such as a function, occurs again in its own callees.

use super::{Key, NodeId, Tree};

/// How a node lies beneath the nearest other occurrence of its subject.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    /// That occurrence.
    pub outer: NodeId,
    /// The child of `outer` that leads here.
    pub via: NodeId,
}

/// For each node that repeats the subject of one of its callers, where.
pub fn repeats(tree: &Tree, subject: impl Fn(NodeId) -> Option<Key>) -> Vec<Option<Repeat>> {
    let subjects = (0..tree.len()).filter_map(&subject).max().map_or(0, |last| last + 1);
    let mut repeats = vec![None; tree.len()];
    let mut depth_of: Vec<Option<usize>> = vec![None; subjects];
    // Each node of the current stack, with the depth of the occurrence that it hides.
    let mut path: Vec<(NodeId, Option<usize>)> = Vec::new();
    for (node, depth) in tree.children().walk() {
        for (left, hidden) in path.drain(depth..).rev() {
            if let Some(subject) = subject(left) {
                depth_of[subject] = hidden;
            }
        }
        let hidden = subject(node).and_then(|subject| depth_of[subject].replace(depth));
        path.push((node, hidden));
        repeats[node] = hidden.map(|depth| Repeat { outer: path[depth].0, via: path[depth + 1].0 });
    }
    repeats
}
