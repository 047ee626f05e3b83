//! A graph in Graphviz's language, laid out as pprof's is.

use std::io::{self, Write};

use super::lettering::wrapped;
use super::{Graph, Stroke, Style};
use crate::messages::printable;

/// Graphviz refuses a string of 16 KiB.
const MAX_TEXT_CHARACTERS: usize = 1000;

/// Text for a quoted string, in which Graphviz also expands backslashes and entities.
fn escaped(text: &str) -> String {
    let text: String = printable(text).chars().take(MAX_TEXT_CHARACTERS).collect();
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

pub fn write_dot(graph: &Graph, style: &Style, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "digraph \"{}\" {{\nnode [width=0.375,height=0.25];", escaped(&style.title))?;
    let legend: String = style.legend_lines(graph).iter().map(|line| escaped(line) + "\\l").collect();
    writeln!(out, "Legend [shape=plaintext,fontsize=24,label=\"{legend}\"];")?;
    for (number, node) in (1..).zip(&graph.nodes) {
        let lines = wrapped(&node.label.name).into_iter().chain(node.label.detail.clone());
        let mut label: String = lines.map(|line| escaped(&line) + "\\n").collect();
        label += &format!("{}\\r", escaped(&style.with_share(graph, node.flat)));
        if node.cumulative != node.flat {
            label += &format!("of {}\\r", escaped(&style.with_share(graph, node.cumulative)));
        }
        let size = 8. + 50. * graph.share(node.flat).abs().sqrt();
        let marks = match node.flat {
            1.. if style.marks_leaks => ",style=filled,fillcolor=gray",
            ..=-1 if style.marks_leaks => ",peripheries=3",
            _ => "",
        };
        let name = escaped(&node.label.name);
        writeln!(
            out,
            "N{number} [label=\"{label}\",shape=box,fontsize={size:.1},tooltip=\"{name}\"{marks}];"
        )?;
    }
    for edge in &graph.edges {
        let label = escaped(&(style.amount)(edge.weight));
        // In thousandths, since a value in nanoseconds would put every edge at the limit.
        let weight = (1000. * graph.share(edge.weight).abs()).powf(0.7).max(1.) as u32;
        let width = (6. * graph.share(edge.weight).abs()).clamp(0.3, 2.);
        let dashes = match graph.stroke(edge) {
            Some(Stroke::Dotted) => ", style=dotted",
            Some(Stroke::Dashed) => ", style=dashed",
            None => "",
        };
        let (caller, callee) = (edge.caller + 1, edge.callee + 1);
        writeln!(
            out,
            "N{caller} -> N{callee} [label=\"{label}\", weight={weight}, penwidth={width:.2}{dashes}];"
        )?;
    }
    writeln!(out, "}}")
}
