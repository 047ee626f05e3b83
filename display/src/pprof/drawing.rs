//! Call graphs, written out or shown.

use std::io::Write;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::options::Drawing;
use super::report::Report;
use super::stacks::{Amount, Stacks};
use super::viewers;
use crate::graph::{self, Graph, Label, Limits, Style};

/// `waits` tells whether to wait for a viewer to be closed.
pub fn draw(report: &Report, drawing: Drawing, waits: bool, out: &mut impl Write) -> Result<()> {
    let (stacks, labels) = report.labelled();
    let mut graph =
        Graph::new(&stacks.tree, &stacks.ticks(), &report.options.limits, |key| labels[key].clone());
    ensure!(!graph.nodes.is_empty(), "No nodes to print");
    if report.model.quantity.divisor.is_some() {
        divide_by_counts(&mut graph, &stacks);
    }
    let (program, unit, total) = (report.model.program(), report.unit(), report.format(report.total));
    let style = Style {
        title: format!("{program}; {total} {unit}"),
        legend: vec![
            program.to_owned(),
            format!("Total {unit}: {total}"),
            format!("Focusing on: {}", report.format(stacks.total())),
        ],
        amount: Box::new(|ticks| report.format(Amount { ticks, count: 1 })),
        marks_leaks: report.options.heapcheck,
    };
    let mut text = Vec::new();
    match drawing {
        Drawing::Svg | Drawing::Web => graph::write_svg(&graph, &style, &mut text)?,
        _ => graph::write_dot(&graph, &style, &mut text)?,
    }
    match drawing {
        Drawing::Svg | Drawing::Dot => out.write_all(&text)?,
        Drawing::Ps => out.write_all(&viewers::render(&text, "ps2")?)?,
        Drawing::Pdf => out.write_all(&viewers::render(&text, "pdf")?)?,
        Drawing::Gif => out.write_all(&viewers::render(&text, "gif")?)?,
        Drawing::Web => viewers::browse(&text, ".svg")?,
        Drawing::Evince => viewers::show("evince", &[], &viewers::render(&text, "pdf")?, ".pdf", waits)?,
        Drawing::Gv => {
            let options = [format!("--scale={}", report.options.scale), "--noantialias".into()];
            viewers::show("gv", &options, &viewers::render(&text, "ps2")?, ".ps", waits)?;
        }
    }
    Ok(())
}

/// Makes means of the sums by which the nodes and edges were chosen. Shares are then of the overall mean.
fn divide_by_counts(graph: &mut Graph, stacks: &Stacks) {
    let all = Limits { nodes: usize::MAX, node_fraction: 0., edge_fraction: 0., max_degree: usize::MAX };
    let counts = Graph::new(&stacks.tree, &stacks.counts(), &all, |_| Label::default());
    let nodes: FxHashMap<_, _> =
        counts.nodes.iter().map(|node| (node.key, (node.flat, node.cumulative))).collect();
    let call =
        |graph: &Graph, edge: &graph::Edge| (graph.nodes[edge.caller].key, graph.nodes[edge.callee].key);
    let edges: FxHashMap<_, _> = counts.edges.iter().map(|edge| (call(&counts, edge), edge.weight)).collect();
    let mean = |sum: i64, count: i64| sum / count.abs().max(1);
    for index in 0..graph.edges.len() {
        let count = edges.get(&call(graph, &graph.edges[index])).copied().unwrap_or(1);
        graph.edges[index].weight = mean(graph.edges[index].weight, count);
    }
    for node in &mut graph.nodes {
        let (flat, cumulative) = nodes.get(&node.key).copied().unwrap_or_default();
        (node.flat, node.cumulative) = (mean(node.flat, flat), mean(node.cumulative, cumulative));
    }
    graph.magnitude /= counts.magnitude.max(1);
}
