//! What can be reached from the roots, and by which paths.

use crate::{Edges, Forest, Members, ObjectId, References};

/// Marks all that can be reached from `starts` without passing an object that is `seen` already.
fn flood(edges: &Edges, starts: impl IntoIterator<Item = ObjectId>, seen: &mut Members) {
    // A queue, unlike a stack, lets the processor wait for several objects at once.
    let mut pending = std::collections::VecDeque::new();
    pending.extend(starts.into_iter().filter(|&start| !seen.put(start as usize)));
    while let Some(object) = pending.pop_front() {
        for &target in edges.of(object) {
            if !seen.put(target as usize) {
                pending.push_back(target);
            }
        }
    }
}

pub(crate) fn reachable(references: &References) -> Members {
    let mut seen = Members::with_capacity(references.edges.count());
    flood(&references.edges, references.rooted(), &mut seen);
    seen
}

/// The fewest lost objects from which all lost objects can be reached: the head of each lost list,
/// and one member of each lost cycle that nothing else leads to. They stand in for roots.
pub(crate) fn leaders(edges: &Edges, reachable: &Members) -> Vec<ObjectId> {
    let starts_of_floods = |candidates: &mut dyn Iterator<Item = ObjectId>| {
        let mut seen = reachable.clone();
        let is_start = |&candidate: &ObjectId| {
            let is_new = !seen[candidate as usize];
            flood(edges, [candidate], &mut seen);
            is_new
        };
        candidates.filter(is_start).collect::<Vec<_>>()
    };
    // No start of the first round leads to a later one, so the second meets the leaders first.
    let starts = starts_of_floods(&mut reachable.zeroes().map(|lost| lost as ObjectId));
    starts_of_floods(&mut starts.into_iter().rev())
}

/// The `holders`, and all that only paths through them lead to.
pub(crate) fn retained(references: &References, reachable: &Members, holders: &Members) -> Members {
    let edges = &references.edges;
    let mut kept = holders.clone();
    flood(edges, references.rooted(), &mut kept);
    // What is lost keeps other lost objects, but none that had a root.
    let mut kept_lost = holders | reachable;
    flood(edges, leaders(edges, reachable), &mut kept_lost);
    kept_lost.difference_with(reachable);
    kept.union_with(&kept_lost);
    kept.toggle_range(..);
    kept.union_with(holders);
    kept
}

/// A breadth-first search, whose list of nodes is its own queue.
struct Search<'a> {
    edges: &'a Edges,
    seen: Members,
    objects: Vec<ObjectId>,
    parents: Vec<u32>,
}

impl Search<'_> {
    fn visit(&mut self, object: ObjectId, parent: usize) {
        if !self.seen.put(object as usize) {
            self.objects.push(object);
            self.parents.push(parent as u32);
        }
    }

    fn spread(&mut self, starts: impl IntoIterator<Item = ObjectId>) {
        let mut node = self.objects.len();
        starts.into_iter().for_each(|start| self.visit(start, 0));
        while let Some(&object) = self.objects.get(node) {
            self.edges.of(object).iter().for_each(|&target| self.visit(target, node));
            node += 1;
        }
    }
}

pub(crate) fn shortest_paths(references: &References) -> Forest {
    let edges = &references.edges;
    let seen = Members::with_capacity(edges.count());
    let mut search = Search { edges, seen, objects: vec![0], parents: vec![0] };
    search.spread(references.rooted());
    search.spread(leaders(edges, &search.seen));
    Forest::new(&search.objects, &search.parents)
}
