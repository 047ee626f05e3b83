//! Dominators, by Lengauer and Tarjan's algorithm.
//!
//! An object dominates another if every path from a root to the other passes through it. The
//! simpler semi-NCA algorithm takes quadratic time on a list whose items are also in a table.
//!
//! A *vertex* is an object's number in a depth-first search. Vertex 0 refers to all the roots.

use crate::forest::Sums;
use crate::{Edges, Forest, Members, ObjectId, References, Tally, reach};

/// The dominator tree of a snapshot. Each lost structure is a tree of its own.
#[derive(Debug)]
pub struct Dominators {
    /// Each object is below its immediate dominator.
    pub forest: Forest,
    sizes: Sums,
}

impl Dominators {
    /// Takes the size of each object.
    pub fn new(references: &References, sizes: &[u64]) -> Self {
        let edges = &references.edges;
        let mut search = Search::new(edges);
        references.rooted().for_each(|root| search.descend(root));
        let reachable = search.objects.len() as u32;
        let leaders = reach::leaders(edges, &search.seen);
        leaders.iter().for_each(|&leader| search.descend(leader));
        let (semis, back_edges) = search.sort_edges(references.rooted().chain(leaders), reachable);
        let Search { objects, parents, vertices, .. } = search;
        drop(vertices);
        let forest = Forest::new(&objects, &immediate_dominators(parents, semis, back_edges));
        Self { sizes: forest.sums(|object| sizes[object as usize]), forest }
    }

    /// What would be freed with the object at a place of the forest, that object included.
    pub fn retained(&self, place: usize) -> Tally {
        let subtree = self.forest.subtree(place);
        Tally { objects: subtree.len() as u64, bytes: self.sizes.over(subtree) }
    }
}

struct Search<'a> {
    edges: &'a Edges,
    seen: Members,
    /// By object.
    vertices: Vec<u32>,
    /// By vertex, as are the parents.
    objects: Vec<ObjectId>,
    parents: Vec<u32>,
}

impl<'a> Search<'a> {
    fn new(edges: &'a Edges) -> Self {
        let count = edges.count();
        let column = || {
            let mut column = Vec::with_capacity(count + 1);
            column.push(0);
            column
        };
        let seen = Members::with_capacity(count);
        Self { edges, seen, vertices: vec![0; count], objects: column(), parents: column() }
    }

    fn descend(&mut self, start: ObjectId) {
        // Vertices, each with its targets that are still to be tried.
        let mut pending = vec![(0, std::slice::from_ref(&start))];
        while let Some((parent, targets)) = pending.pop() {
            let Some(next) = targets.iter().position(|&target| !self.seen[target as usize]) else { continue };
            let (object, vertex) = (targets[next], self.objects.len() as u32);
            self.seen.insert(object as usize);
            self.vertices[object as usize] = vertex;
            self.objects.push(object);
            self.parents.push(parent);
            if next + 1 < targets.len() {
                pending.push((parent, &targets[next + 1..]));
            }
            pending.push((vertex, self.edges.of(object)));
        }
    }

    /// Gives each vertex's smallest predecessor, and its predecessors that are larger than itself.
    /// Vertices from `reachable` on are lost, and their references to the others count for nothing.
    fn sort_edges(&self, entries: impl Iterator<Item = ObjectId>, reachable: u32) -> (Vec<u32>, Edges) {
        let edges = || {
            (0..).zip(&self.vertices).flat_map(|(object, &from)| {
                self.edges.of(object).iter().map(move |&target| (from, self.vertices[target as usize]))
            })
        };
        let is_back = |from: u32, to: u32| from > to && (from < reachable || to >= reachable);
        let mut semis = self.parents.clone();
        entries.for_each(|entry| semis[self.vertices[entry as usize] as usize] = 0);
        let mut starts = vec![0; self.objects.len() + 1];
        edges().for_each(|(from, to)| match is_back(from, to) {
            true => starts[to as usize] += 1,
            false => semis[to as usize] = semis[to as usize].min(from),
        });
        (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut targets = vec![0; starts[self.objects.len()] as usize];
        edges().filter(|&(from, to)| is_back(from, to)).for_each(|(from, to)| {
            starts[to as usize] -= 1;
            targets[starts[to as usize] as usize] = from;
        });
        (semis, Edges { starts, targets })
    }
}

/// A vertex in the forest of those that are done, whose paths are compressed as they are used.
#[derive(Clone, Copy)]
struct Link {
    ancestor: u32,
    /// The vertex with the smallest semidominator on the way to `ancestor`, and that semidominator.
    best: u32,
    best_semi: u32,
}

/// Compresses the path from `vertex` up to the first vertex that is not above `limit`.
fn evaluate(links: &mut [Link], vertex: u32, limit: u32, path: &mut Vec<u32>) -> Link {
    let mut top = vertex;
    while links[top as usize].ancestor > limit {
        path.push(top);
        top = links[top as usize].ancestor;
    }
    let mut above = links[top as usize];
    for below in path.drain(..).rev() {
        let link = &mut links[below as usize];
        if link.best_semi <= above.best_semi {
            above = Link { ancestor: above.ancestor, ..*link };
        }
        *link = above;
    }
    above
}

fn immediate_dominators(parents: Vec<u32>, mut semis: Vec<u32>, back_edges: Edges) -> Vec<u32> {
    let mut links: Vec<_> =
        (0..).zip(&parents).map(|(best, &ancestor)| Link { ancestor, best, best_semi: 0 }).collect();
    // Until a vertex's dominator is known, its entry links it to the next that has its semidominator.
    let mut dominators = parents;
    let mut first_waiting = vec![0_u32; semis.len()];
    let mut path = Vec::new();
    for vertex in (1..semis.len() as u32).rev() {
        let at = vertex as usize;
        let mut waiting = first_waiting[at];
        while waiting != 0 {
            let Link { best, best_semi, .. } = evaluate(&mut links, waiting, vertex, &mut path);
            let dominator = if best_semi < vertex { best } else { vertex };
            waiting = std::mem::replace(&mut dominators[waiting as usize], dominator);
        }
        let mut semi = semis[at];
        for &predecessor in back_edges.of(vertex) {
            semi = semi.min(evaluate(&mut links, predecessor, vertex, &mut path).best_semi);
        }
        (semis[at], links[at].best_semi) = (semi, semi);
        dominators[at] = match semi == 0 || semi == links[at].ancestor {
            true => semi,
            false => std::mem::replace(&mut first_waiting[semi as usize], vertex),
        };
    }
    for vertex in 1..semis.len() {
        if dominators[vertex] != semis[vertex] {
            dominators[vertex] = dominators[dominators[vertex] as usize];
        }
    }
    dominators
}
