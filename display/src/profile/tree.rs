//! Stacks as a tree. A node comes after its parent, so every walk is a loop, however deep.

use std::cmp::Ordering;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

/// A stack, named by its innermost frame.
pub type NodeId = usize;

/// What a frame is: an index into a table that the tree's maker keeps.
pub type Key = usize;

/// The stack without frames.
pub const ROOT: NodeId = 0;

/// The root's key. In the profiles that views read, it stands for the `<Total>` row.
pub const TOTAL: Key = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Node {
    parent: u32,
    key: u32,
}

/// A set of stacks that share their outer frames.
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    outermost: OnceLock<Vec<bool>>,
}

impl Default for Tree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], outermost: OnceLock::new() }
    }
}

impl Tree {
    /// Adds the stack in which `parent` calls `key`, even if there is one already.
    pub fn push(&mut self, parent: NodeId, key: Key) -> NodeId {
        self.outermost.take();
        self.nodes.push(Node { parent: parent as u32, key: key as u32 });
        self.nodes.len() - 1
    }

    /// How many nodes there are, with the root.
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Every node but the root, callers first.
    pub fn frames(&self) -> std::ops::Range<NodeId> {
        1..self.len()
    }

    #[inline]
    pub fn parent(&self, node: NodeId) -> NodeId {
        self.nodes[node].parent as NodeId
    }

    #[inline]
    pub fn key(&self, node: NodeId) -> Key {
        self.nodes[node].key as Key
    }

    /// The keys of a stack, innermost first.
    pub fn keys_of(&self, node: NodeId) -> impl Iterator<Item = Key> {
        let outwards = std::iter::successors(Some(node), |&node| Some(self.parent(node)));
        outwards.take_while(|&node| node != ROOT).map(|node| self.key(node))
    }

    /// For each node, the sum of the weights on it and on all that it calls.
    pub fn cumulative(&self, weights: &[u64]) -> Vec<u64> {
        self.accumulate(weights.to_vec())
    }

    /// The same, in the weights' own memory.
    pub fn accumulate(&self, mut sums: Vec<u64>) -> Vec<u64> {
        self.frames().rev().for_each(|node| sums[self.parent(node)] += sums[node]);
        sums
    }

    /// A state for each node, derived from its parent's state.
    pub fn inherit<T: Copy>(&self, root: T, mut step: impl FnMut(T, NodeId) -> T) -> Vec<T> {
        let mut states = Vec::with_capacity(self.len());
        states.push(root);
        for node in self.frames() {
            states.push(step(states[self.parent(node)], node));
        }
        states
    }

    /// For each node, whether none of its callers has its key.
    pub fn outermost(&self) -> &[bool] {
        self.outermost.get_or_init(|| {
            let keys = self.nodes.iter().map(|node| node.key as Key).max().unwrap_or(0) + 1;
            // For each key, the place in the walk at which its last outermost node's callees end.
            let (mut ends, mut outermost) = (vec![0; keys], vec![false; self.len()]);
            for (place, (node, size)) in (0..).zip(self.preorder()) {
                let end = &mut ends[self.key(node as NodeId)];
                if *end <= place {
                    (*end, outermost[node as NodeId]) = (place + size, true);
                }
            }
            outermost
        })
    }

    /// Every node, each followed by all that it calls, with the count of itself and those.
    fn preorder(&self) -> Vec<(u32, u32)> {
        let mut sizes = vec![1; self.len()];
        self.frames().rev().for_each(|node| sizes[self.parent(node)] += sizes[node]);
        let mut order = vec![(0, sizes[ROOT]); self.len()];
        // Once a node is placed, its size gives way to the place of its next child.
        sizes[ROOT] = 1;
        for node in self.frames() {
            let (place, size) = (sizes[self.parent(node)], sizes[node]);
            order[place as usize] = (node as u32, size);
            (sizes[self.parent(node)], sizes[node]) = (place + size, place + 1);
        }
        order
    }

    pub fn children(&self) -> Children {
        let mut starts = vec![0; self.len() + 1];
        self.frames().for_each(|node| starts[self.parent(node)] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let mut nodes = vec![0; self.len() - 1];
        for node in self.frames().rev() {
            let start = &mut starts[self.parent(node)];
            *start -= 1;
            nodes[*start] = node;
        }
        Children { starts, nodes }
    }
}

/// The children of every node of a tree.
pub struct Children {
    starts: Vec<usize>,
    nodes: Vec<NodeId>,
}

impl Children {
    #[inline]
    pub fn of(&self, node: NodeId) -> &[NodeId] {
        &self.nodes[self.starts[node]..self.starts[node + 1]]
    }

    /// The last child of a node.
    pub fn last(&self, node: NodeId) -> Option<NodeId> {
        self.of(node).last().copied()
    }

    /// Orders each node's children.
    pub fn sort_by(&mut self, mut order: impl FnMut(NodeId, NodeId) -> Ordering) {
        for bounds in self.starts.windows(2) {
            self.nodes[bounds[0]..bounds[1]].sort_by(|&a, &b| order(a, b));
        }
    }

    /// Every node with its depth, from the root, each followed by all that it calls.
    pub fn walk(&self) -> impl Iterator<Item = (NodeId, usize)> {
        let mut pending = vec![(ROOT, 0)];
        std::iter::from_fn(move || {
            let (node, depth) = pending.pop()?;
            pending.extend(self.of(node).iter().rev().map(|&child| (child, depth + 1)));
            Some((node, depth))
        })
    }
}

/// Makes a tree in which equal stacks are one node.
#[derive(Default)]
pub struct TreeBuilder {
    tree: Tree,
    /// The root stands for none. Most nodes have only one child, which then needs no hashing.
    first_children: Vec<u32>,
    later_children: FxHashMap<Node, u32>,
}

impl TreeBuilder {
    /// The stack in which `parent` calls `key`.
    #[inline]
    pub fn call(&mut self, parent: NodeId, key: Key) -> NodeId {
        if parent >= self.first_children.len() {
            self.first_children.resize(self.tree.len().next_multiple_of(1024), 0);
        }
        let first = &mut self.first_children[parent];
        if *first as NodeId == ROOT {
            *first = self.tree.push(parent, key) as u32;
        }
        if self.tree.key(*first as NodeId) == key {
            return *first as NodeId;
        }
        let node = Node { parent: parent as u32, key: key as u32 };
        *self.later_children.entry(node).or_insert_with(|| self.tree.push(parent, key) as u32) as NodeId
    }

    /// A node of its own for that stack, which no `call` finds.
    pub fn push(&mut self, parent: NodeId, key: Key) -> NodeId {
        self.tree.push(parent, key)
    }

    /// The tree so far.
    pub fn tree(&mut self) -> &mut Tree {
        &mut self.tree
    }

    pub fn finish(self) -> Tree {
        self.tree
    }
}
