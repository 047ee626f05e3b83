//! The call graph: the heaviest functions and the calls between them, chosen as pprof chooses.

mod dot;
mod layout;
pub mod lettering;
mod style;
mod svg;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

pub use dot::write_dot;
pub use style::Style;
pub use svg::write_svg;

use crate::analysis::Analysis;
use crate::interner::Interner;
use crate::profile::{Flat, Flavour, Key, NodeId, Profile, ROOT, TOTAL, Tree};
use crate::settings::Settings;

/// How much of a profile a graph shows.
#[derive(Clone, Copy, Debug, PartialEq, clap::Args)]
pub struct Limits {
    /// The most nodes to show
    #[arg(long = "nodecount", value_name = "N", default_value_t = Self::default().nodes)]
    pub nodes: usize,
    /// Hide nodes with at most this fraction of the total
    #[arg(long = "nodefraction", value_name = "F", value_parser = fraction)]
    #[arg(default_value_t = Self::default().node_fraction)]
    pub node_fraction: f64,
    /// Hide edges with at most this fraction of the total
    #[arg(long = "edgefraction", value_name = "F", value_parser = fraction)]
    #[arg(default_value_t = Self::default().edge_fraction)]
    pub edge_fraction: f64,
    /// The most edges into, and out of, a node
    #[arg(long = "maxdegree", value_name = "N", default_value_t = Self::default().max_degree)]
    pub max_degree: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { nodes: 80, node_fraction: 0.005, edge_fraction: 0.001, max_degree: 8 }
    }
}

fn fraction(word: &str) -> Result<f64> {
    word.parse()
        .ok()
        .filter(|fraction| (0. ..=1.).contains(fraction))
        .context("it is not a number from 0 to 1")
}

/// How a graph spends its nodes.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// On the highest cumulative values, joined where one calls another: as google-pprof and jeprof do.
    Classic,
    /// A third on the highest own values, and joined across what is left out.
    Connected,
}

enum Stroke {
    Dotted,
    Dashed,
}

/// What a node is called.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    pub name: String,
    /// A further line, such as `file:line`.
    pub detail: Option<String>,
    pub is_inlined: bool,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub key: Key,
    pub label: Label,
    pub flat: i64,
    pub cumulative: i64,
}

/// The value of the stacks in which one of [`Graph::nodes`] calls another, or itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub caller: usize,
    pub callee: usize,
    pub weight: i64,
    /// Whether it stands only for calls through functions that are not shown.
    pub is_bridge: bool,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub total: i64,
    /// What shares are of: the total, but with gains and losses both counted, lest they cancel.
    pub magnitude: u64,
    /// Heaviest first.
    pub nodes: Vec<Node>,
    /// Heaviest first.
    pub edges: Vec<Edge>,
    /// How many nodes there would be without limits.
    candidates: usize,
    node_threshold: u64,
    edge_threshold: u64,
}

/// The weights that are not zero, as gains and losses that [`Flat`] can sum.
pub struct Signed([Vec<(NodeId, u64)>; 2]);

impl Signed {
    pub fn new(weights: &[i64]) -> Self {
        let mut parts = [Vec::new(), Vec::new()];
        for (node, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0) {
            parts[usize::from(weight < 0)].push((node, weight.unsigned_abs()));
        }
        Self(parts)
    }

    /// The same weights on the images of their nodes.
    fn moved(&self, image: impl Fn(NodeId) -> NodeId) -> Self {
        Self(self.0.each_ref().map(|part| part.iter().map(|&(node, weight)| (image(node), weight)).collect()))
    }

    pub fn by_key(&self, flat: &Flat, flavour: Flavour) -> Vec<i64> {
        let [gains, losses] =
            self.0.each_ref().map(|weights| flat.values_on(weights.iter().copied(), flavour));
        gains.into_iter().zip(losses).map(|(gain, loss)| gain.wrapping_sub(loss) as i64).collect()
    }
}

impl Graph {
    /// The graph of a tree with a weight on each of its nodes. No frame has the key [`TOTAL`].
    pub fn new(tree: &Tree, weights: &[i64], limits: &Limits, label: impl Fn(Key) -> Label) -> Self {
        Self::in_manner(Manner::Classic, tree, weights, limits, label)
    }

    fn in_manner(
        manner: Manner,
        tree: &Tree,
        weights: &[i64],
        limits: &Limits,
        label: impl Fn(Key) -> Label,
    ) -> Self {
        let keys = tree.frames().map(|node| tree.key(node)).max().unwrap_or(TOTAL) + 1;
        let (signed, flat) = (Signed::new(weights), Flat::new(tree, keys));
        let [own, cumulative] = [Flavour::Exclusive, Flavour::Inclusive].map(|of| signed.by_key(&flat, of));
        let magnitude = weights.iter().fold(0u64, |sum, weight| sum.saturating_add(weight.unsigned_abs()));
        let threshold = |fraction: f64| (fraction * magnitude as f64) as u64;
        let node_threshold = threshold(limits.node_fraction);
        // In a difference, a function may gain just what its callees lose.
        let size = |key: Key| cumulative[key].unsigned_abs().max(own[key].unsigned_abs());
        let node = |key| Node { key, label: label(key), flat: own[key], cumulative: cumulative[key] };
        let mut nodes: Vec<_> = (1..keys).filter(|&key| size(key) > node_threshold).map(node).collect();
        nodes.sort_by(|a, b| size(b.key).cmp(&size(a.key)).then_with(|| a.label.cmp(&b.label)));
        if manner == Manner::Connected {
            make_room_for_hot_spots(&mut nodes, limits.nodes, node_threshold);
        }
        nodes.truncate(limits.nodes);
        let mut graph = Self {
            total: own[TOTAL],
            magnitude,
            edges: calls_among(&nodes, tree, keys, &signed, manner),
            nodes,
            candidates: (1..keys).filter(|&key| size(key) > 0).count(),
            node_threshold,
            edge_threshold: threshold(limits.edge_fraction),
        };
        graph.thin_edges(limits.max_degree);
        graph
    }

    /// The graph of a profile whose keys are functions. In a comparison it shows the last input less the first.
    pub fn of_functions(
        analysis: &Analysis,
        settings: &Settings,
        profile: &Profile,
        metric: usize,
        limits: &Limits,
    ) -> Self {
        let mut sides = settings.sides(&profile.schema).into_iter().map(|runs| profile.weights(metric, runs));
        let mut weights: Vec<_> = sides.next_back().into_iter().flatten().map(u64::cast_signed).collect();
        for (weight, base) in weights.iter_mut().zip(sides.next().into_iter().flatten()) {
            *weight -= base.cast_signed();
        }
        let mut graph = Self::in_manner(Manner::Connected, &profile.tree, &weights, limits, |key| {
            let function = &analysis.code().functions[key];
            let is_inlined = function.body.is_inlined() && !function.hosts.is_empty();
            Label { name: analysis.name(key, settings), detail: None, is_inlined }
        });
        let function = |node: &Node| &analysis.code().functions[node.key];
        graph.tell_apart(|node| node.label.name = function(node).body.name.clone());
        let object = |object: usize| analysis.dataset.objects[object].record.name().to_owned();
        graph.tell_apart(|node| node.label.detail = function(node).object.map(object));
        graph
    }

    /// Changes each node whose name another has too.
    fn tell_apart(&mut self, change: impl FnMut(&mut Node)) {
        let mut seen = FxHashSet::default();
        let names = self.nodes.iter().map(|node| &node.label.name);
        let shared: FxHashSet<_> = names.filter(|&name| !seen.insert(name)).cloned().collect();
        self.nodes.iter_mut().filter(|node| shared.contains(&node.label.name)).for_each(change);
    }

    /// Dotted for a bridge, and dashed into inlined code.
    fn stroke(&self, edge: &Edge) -> Option<Stroke> {
        let dashed = self.nodes[edge.callee].label.is_inlined.then_some(Stroke::Dashed);
        edge.is_bridge.then_some(Stroke::Dotted).or(dashed)
    }

    /// A value's size as a fraction of the whole, with its sign.
    fn share(&self, value: i64) -> f64 {
        value as f64 / self.magnitude.max(1) as f64
    }

    /// Every node keeps the heaviest call from another, whatever the limits.
    fn thin_edges(&mut self, max_degree: usize) {
        let (mut outgoing, mut incoming) = (vec![0; self.nodes.len()], vec![0; self.nodes.len()]);
        let mut is_reached = vec![false; self.nodes.len()];
        self.edges.retain(|&Edge { caller, callee, weight, is_bridge }| {
            let is_first = caller != callee && !std::mem::replace(&mut is_reached[callee], true);
            let has_room = outgoing[caller] < max_degree && incoming[callee] < max_degree;
            // Nearly any two nodes can be bridged, so a bridge must explain much of its callee.
            let least = if is_bridge { self.nodes[callee].cumulative.unsigned_abs() / 4 } else { 0 };
            let is_kept = is_first || has_room && weight.unsigned_abs() > self.edge_threshold.max(least);
            outgoing[caller] += usize::from(is_kept);
            incoming[callee] += usize::from(is_kept);
            is_kept
        });
    }
}

/// Drops the lightest nodes beyond `places`, but for those with the highest values of their own.
fn make_room_for_hot_spots(nodes: &mut Vec<Node>, places: usize, threshold: u64) {
    let mut hot: Vec<_> = nodes.iter().filter(|node| node.flat.unsigned_abs() > threshold).collect();
    hot.sort_by_key(|node| Reverse(node.flat.unsigned_abs()));
    let hot: FxHashSet<_> = hot.into_iter().take(places / 3).map(|node| node.key).collect();
    let mut others = 0..places - hot.len();
    nodes.retain(|node| hot.contains(&node.key) || others.next().is_some());
}

/// Every call between two of the nodes, heaviest first. A stack counts once, however often it makes the call.
fn calls_among(nodes: &[Node], tree: &Tree, keys: usize, weights: &Signed, manner: Manner) -> Vec<Edge> {
    let mut positions = vec![None; keys];
    nodes.iter().enumerate().for_each(|(position, node)| positions[node.key] = Some(position));
    let (mut calls, mut direct, mut by_call) = (Interner::default(), vec![false], Tree::default());
    calls.intern(None);
    // Only the frames of the nodes are in `by_call`. This is the node of each.
    let mut owners = vec![None];
    let images = tree.inherit(ROOT as u32, |above, frame| {
        let Some(callee) = positions[tree.key(frame)] else { return above };
        let is_direct = positions[tree.key(tree.parent(frame))].is_some();
        let is_call = |&caller: &usize| is_direct || manner == Manner::Connected && caller != callee;
        let call = owners[above as usize]
            .filter(is_call)
            .map_or(TOTAL, |caller| calls.intern(Some((caller, callee))));
        direct.resize(calls.values.len(), false);
        direct[call] |= is_direct;
        owners.push(Some(callee));
        by_call.push(above as NodeId, call) as u32
    });
    let weights = weights.moved(|frame| images[frame] as NodeId);
    let values = weights.by_key(&Flat::new(&by_call, calls.values.len()), Flavour::Inclusive);
    let edge = |((call, weight), is_direct): ((Option<_>, i64), bool)| {
        call.map(|(caller, callee)| Edge { caller, callee, weight, is_bridge: !is_direct })
    };
    let mut edges: Vec<_> = calls.values.into_iter().zip(values).zip(direct).filter_map(edge).collect();
    edges.retain(|edge| edge.weight != 0);
    // Among equals, a call stays ahead of those that it leads to, as the tree has them.
    edges.sort_by_key(|edge| Reverse(edge.weight.unsigned_abs()));
    edges
}
