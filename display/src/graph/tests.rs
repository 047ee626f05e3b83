//! What is chosen, by hand and by definition; and that nothing in a picture overlaps.

use erprof_format::Unit;
use proptest::collection::vec;
use proptest::prelude::*;

use super::layout::{Layout, Link, Point, Shape};
use super::style::readable;
use super::*;
use crate::profile::{ROOT, TreeBuilder};

const ALL: Limits =
    Limits { nodes: usize::MAX, node_fraction: 0., edge_fraction: 0., max_degree: usize::MAX };

fn graph(stacks: &[(impl AsRef<str>, i64)], limits: Limits) -> Graph {
    graph_in(Manner::Classic, stacks, limits)
}

/// Each letter of a stack is a function.
fn graph_in(manner: Manner, stacks: &[(impl AsRef<str>, i64)], limits: Limits) -> Graph {
    let mut builder = TreeBuilder::default();
    let mut leaf = |stack: &str| stack.bytes().fold(ROOT, |caller, key| builder.call(caller, key.into()));
    let leaves: Vec<_> = stacks.iter().map(|(stack, weight)| (leaf(stack.as_ref()), weight)).collect();
    let tree = builder.finish();
    let mut weights = vec![0; tree.len()];
    leaves.into_iter().for_each(|(leaf, weight)| weights[leaf] += weight);
    Graph::in_manner(manner, &tree, &weights, &limits, |key| Label {
        name: char::from(key as u8).into(),
        ..Label::default()
    })
}

fn names(graph: &Graph) -> String {
    graph.nodes.iter().map(|node| &*node.label.name).collect()
}

fn calls(graph: &Graph) -> Vec<String> {
    let name = |node: usize| &graph.nodes[node].label.name;
    graph.edges.iter().map(|edge| format!("{}{}", name(edge.caller), name(edge.callee))).collect()
}

#[test]
fn nodes_are_ranked_by_cumulative_value_and_never_bridged() {
    let stacks = [("abd", 30), ("acd", 20), ("a", 45), ("e", 5)];
    assert_eq!(names(&graph(&stacks, ALL)), "adbce");
    assert_eq!(names(&graph(&stacks, Limits { node_fraction: 0.2, ..ALL })), "adb");
    let two = graph(&stacks, Limits { nodes: 2, ..ALL });
    assert_eq!((names(&two), two.edges.len(), two.total), ("ad".into(), 0, 100));
}

#[test]
fn a_connected_graph_reaches_its_hot_spots_by_bridges() {
    let stacks = [("abcdz", 30), ("abcdy", 25), ("abcdx", 25), ("abc", 20)];
    let graph = graph_in(Manner::Connected, &stacks, Limits { nodes: 3, ..ALL });
    assert_eq!((names(&graph), calls(&graph)), ("abz".into(), vec!["ab".into(), "bz".into()]));
    assert_eq!(
        Vec::from_iter(graph.edges.iter().map(|edge| (edge.weight, edge.is_bridge))),
        [(100, false), (30, true)]
    );
}

#[test]
fn every_node_keeps_its_heaviest_caller() {
    let stacks = [("ab", 50), ("ac", 30), ("ad", 2), ("bc", 10), ("bd", 1), ("ddd", 7)];
    assert_eq!(calls(&graph(&stacks, Limits { edge_fraction: 0.09, ..ALL })), ["ab", "ac", "bc", "ad"]);
    assert_eq!(calls(&graph(&stacks, Limits { max_degree: 1, ..ALL })), ["ab", "ac", "dd", "ad"]);
}

#[test]
fn gains_and_losses_do_not_hide_each_other() {
    let graph = graph(
        &[("ab", -40), ("a", 40), ("c", 1), ("de", 9), ("df", -10)],
        Limits { node_fraction: 0.05, ..ALL },
    );
    assert_eq!((names(&graph), graph.total, graph.magnitude), ("abfe".into(), 0, 100));
}

#[test]
fn amounts_have_three_digits() {
    let times = [0, 999, 999_600, -1_250_000_000, 12_340_000, 7_200_000_000_000];
    let expected = ["0", "999 ns", "1.00 ms", "-1.25 s", "12.3 ms", "7200 s"];
    assert_eq!(times.map(|time| readable(Unit::Nanoseconds, time)), expected);
    assert_eq!([1023, 3 << 19].map(|size| readable(Unit::Bytes, size)), ["1023 B", "1.50 MiB"]);
}

fn along(start: Point, [first, second, end]: [Point; 3], t: f64) -> Point {
    let shares = [(1. - t).powi(3), 3. * t * (1. - t).powi(2), 3. * t * t * (1. - t), t.powi(3)];
    let mix = |of: fn(Point) -> f64| {
        [start, first, second, end].map(of).iter().zip(shares).map(|(a, b)| a * b).sum()
    };
    Point { x: mix(|point| point.x), y: mix(|point| point.y) }
}

proptest! {
    #[test]
    fn a_stack_counts_once_for_each_node_and_edge(stacks in vec(("[a-e]{1,9}", -99..99i64), 0..20)) {
        let graph = graph(&stacks, ALL);
        let sum = |holds: &dyn Fn(&str) -> bool| stacks.iter().filter(|(stack, _)| holds(stack)).map(|stack| stack.1).sum::<i64>();
        for Node { label, flat, cumulative, .. } in &graph.nodes {
            prop_assert_eq!(*flat, sum(&|stack| stack.ends_with(&label.name)));
            prop_assert_eq!(*cumulative, sum(&|stack| stack.contains(&label.name)));
        }
        for (call, edge) in calls(&graph).iter().zip(&graph.edges) {
            prop_assert_eq!(edge.weight, sum(&|stack| stack.contains(call)));
        }
    }

    #[test]
    fn links_join_their_boxes_and_cross_no_box(
        sizes in vec((20. ..200., 20. ..90.), 12),
        pairs in vec((0..12usize, 0..12usize, 0. ..1.), 0..30),
    ) {
        let boxes: Vec<_> = sizes.into_iter().map(|(width, height)| Shape { width, height, aside: 0. }).collect();
        let link = |(from, to, share)| (from != to).then_some(Link { from, to, share, label_width: 30. });
        let links: Vec<_> = pairs.into_iter().filter_map(link).collect();
        let layout = Layout::new(&boxes, &links).unwrap();
        // How far a point lies outside a box.
        let distance = |point: Point, index: usize| {
            let (centre, Shape { width, height, .. }) = (layout.centres[index], boxes[index]);
            ((point.x - centre.x).abs() - width / 2.).max((point.y - centre.y).abs() - height / 2.)
        };
        for (index, (centre, shape)) in layout.centres.iter().zip(&boxes).enumerate() {
            for corner in [-0.5, 0.5].map(|side| Point { x: centre.x + side * shape.width, y: centre.y + side * shape.height }) {
                prop_assert!((0..boxes.len()).all(|other| other == index || distance(corner, other) > 0.));
                prop_assert!((-0.1..layout.width + 0.1).contains(&corner.x) && (-0.1..layout.height + 0.1).contains(&corner.y));
            }
        }
        for (link, route) in links.iter().zip(&layout.routes) {
            let mut start = route.start;
            for &curve in &route.curves {
                let mut points = (0..20).map(|step| along(start, curve, f64::from(step) / 20.));
                prop_assert!(points.all(|point| (0..boxes.len()).all(|index| distance(point, index) > -0.01)));
                start = curve[2];
            }
            prop_assert!(distance(route.start, link.from).abs() < 0.01 && distance(start, link.to).abs() < 0.01);
        }
    }
}
