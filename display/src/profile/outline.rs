//! As much of a call tree as a picture can show. The cost follows the picture, not the tree.

use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Children, Key, NodeId, Profile, ROOT, Sample, TOTAL, Tree};

/// The key of the child that stands for all the children that were left out.
pub const REST: Key = u32::MAX as Key;

/// Levels beneath the focus. Each level of an inverted tree may cost a step for every stack.
const MAX_LEVELS: usize = 1000;
const MAX_CHILDREN: usize = 2000;

/// A value on the first side, and on the second if there is one.
type Pair = [u64; 2];

/// Which nodes an outline holds. A path is a list of keys, from a child of the root on.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// Whether the children of the root are the innermost frames.
    pub inverted: bool,
    /// Only this node's ancestors and descendants are held.
    pub focus: Vec<Key>,
    /// A node's children are listed if it has this share of the focus, or lies on an `open` path.
    pub listed_from: f64,
    pub open: Vec<Vec<Key>>,
    /// Children with less than this share of the focus are left out.
    pub kept_from: f64,
    /// When there are about this many nodes, the smallest of them get no children.
    pub nodes: usize,
}

/// A node that may join the outline. From its `place` its children can be found.
struct Branch<P> {
    key: Key,
    total: Pair,
    own: Pair,
    place: P,
}

/// A node of the outline whose children are not yet listed.
struct Bud<P> {
    branch: Branch<P>,
    depth: usize,
    /// Its number among the open paths.
    open: Option<usize>,
}

fn add(sum: &mut Pair, value: Pair) {
    *sum = [sum[0] + value[0], sum[1] + value[1]];
}

fn size<P>(branch: &Branch<P>) -> u64 {
    branch.total[0] + branch.total[1]
}

impl Profile {
    /// One metric, on one or two `sides`, with stacks cut short by [`REST`]. `children` are this tree's.
    pub fn outline(&self, children: &Children, metric: usize, sides: &[Range<u32>], reach: &Reach) -> Self {
        let (tree, weights) = if reach.inverted {
            let mut stacks = Vec::new();
            for (side, runs) in sides.iter().enumerate() {
                let on_side = |value| if side == 0 { [value, 0] } else { [0, value] };
                stacks.extend(self.samples(metric, runs.clone()).map(|it| (it.stack, on_side(it.value))));
            }
            grow(gather(TOTAL, stacks), |stacks| callers(&self.tree, stacks), reach)
        } else {
            let sums = |runs: &Range<u32>| self.tree.accumulate(self.weights(metric, runs.clone()));
            let sums: Vec<_> = sides.iter().map(sums).collect();
            let total = |node: NodeId| [0, 1].map(|side| sums.get(side).map_or(0, |sums| sums[node]));
            let branch = |node| {
                let less = |own: Pair, &child| [own[0] - total(child)[0], own[1] - total(child)[1]];
                let own = children.of(node).iter().fold(total(node), less);
                Branch { key: self.tree.key(node), total: total(node), own, place: node }
            };
            grow(branch(ROOT), |node| children.of(node).iter().map(|&child| branch(child)).collect(), reach)
        };
        let mut samples = vec![Vec::new(); self.samples.len()];
        for (side, runs) in sides.iter().enumerate() {
            let sample =
                |stack: NodeId| Sample { stack, run: runs.start, value: weights[stack][side], events: 0 };
            samples[metric].extend(tree.frames().map(sample));
        }
        Self { schema: self.schema.clone(), tree: Arc::new(tree), samples, images: None }
    }
}

/// The place of a node of an inverted tree: what is left of each stack that passes through it.
type Remains = Vec<(NodeId, Pair)>;

fn gather(key: Key, place: Remains) -> Branch<Remains> {
    let (mut total, mut own) = ([0; 2], [0; 2]);
    for &(stack, value) in &place {
        add(&mut total, value);
        add(&mut own, if stack == ROOT { value } else { [0; 2] });
    }
    Branch { key, total, own, place }
}

fn callers(tree: &Tree, stacks: Remains) -> Vec<Branch<Remains>> {
    let mut groups: FxHashMap<Key, Remains> = FxHashMap::default();
    for (stack, value) in stacks.into_iter().filter(|&(stack, _)| stack != ROOT) {
        groups.entry(tree.key(stack)).or_default().push((tree.parent(stack), value));
    }
    groups.into_iter().map(|(key, stacks)| gather(key, stacks)).collect()
}

/// Numbers every beginning of the paths, by the number of the one before and its last key.
fn number(paths: &[Vec<Key>]) -> FxHashMap<(usize, Key), usize> {
    let mut numbers = FxHashMap::default();
    for path in paths {
        path.iter().fold(0, |before, &key| {
            let next = numbers.len() + 1;
            *numbers.entry((before, key)).or_insert(next)
        });
    }
    numbers
}

/// Lists the children of the largest node first. Returns the tree, and the weight on each node.
fn grow<P>(root: Branch<P>, split: impl Fn(P) -> Vec<Branch<P>>, reach: &Reach) -> (Tree, Vec<Pair>) {
    let open_paths = number(&reach.open);
    let (mut tree, mut weights) = (Tree::default(), vec![root.own]);
    let (mut whole, mut focus) = (root.total, &reach.focus[..]);
    let mut buds = FxHashMap::from_iter([(ROOT, Bud { branch: root, depth: 0, open: Some(0) })]);
    let mut queue = BinaryHeap::from([(true, 0, ROOT)]);
    while let Some((is_due, _, node)) = queue.pop() {
        let Some(Bud { branch, depth, open }) = buds.remove(&node) else { continue };
        let mut rest = [0, 1].map(|side| branch.total[side] - branch.own[side]);
        let has_room = tree.len() + queue.len() < reach.nodes && depth < focus.len() + MAX_LEVELS;
        let is_listed = is_due || (has_room && reaches(branch.total, whole, reach.listed_from));
        let mut listed = if is_listed { split(branch.place) } else { Vec::new() };
        listed.retain(|child| size(child) > 0);
        match focus.get(depth).and_then(|&key| listed.iter().position(|child| child.key == key)) {
            Some(next) => {
                listed = vec![listed.swap_remove(next)];
                whole = listed[0].total;
            }
            None => {
                // A focus that has no value gives way to its nearest ancestor that has one.
                focus = &focus[..depth.min(focus.len())];
                listed.retain(|child| reaches(child.total, whole, reach.kept_from));
                listed.sort_unstable_by_key(|child| (std::cmp::Reverse(size(child)), child.key));
                listed.truncate(MAX_CHILDREN);
            }
        }
        for branch in listed {
            let child = tree.push(node, branch.key);
            let open = open.and_then(|path| open_paths.get(&(path, branch.key)).copied());
            rest = [0, 1].map(|side| rest[side] - branch.total[side]);
            weights.push(branch.own);
            queue.push((open.is_some() || depth < focus.len(), size(&branch), child));
            buds.insert(child, Bud { branch, depth: depth + 1, open });
        }
        if rest != [0; 2] {
            tree.push(node, REST);
            weights.push(rest);
        }
    }
    (tree, weights)
}

/// Whether a value has this share of the whole, on some side.
fn reaches(value: Pair, whole: Pair, share: f64) -> bool {
    (0..2).any(|side| value[side] > 0 && value[side] as f64 >= whole[side] as f64 * share)
}
