//! The words and numbers on a graph.

use erprof_format::Unit;

use super::Graph;
use crate::profile::Metric;

pub struct Style<'a> {
    pub title: String,
    /// What the graph is of. Lines on what was left out follow these.
    pub legend: Vec<String>,
    /// Writes a value.
    pub amount: Box<dyn Fn(i64) -> String + 'a>,
    /// Whether nodes with a value of their own stand out, as in pprof's `--heapcheck`.
    pub marks_leaks: bool,
}

impl Style<'static> {
    pub fn of_metric(title: &str, metric: &Metric, total: i64) -> Self {
        let unit = metric.unit;
        Self {
            title: title.to_owned(),
            legend: vec![title.to_owned(), format!("{}: {}", metric.title, readable(unit, total))],
            amount: Box::new(move |value| readable(unit, value)),
            marks_leaks: false,
        }
    }
}

impl Style<'_> {
    /// `1.25 s (12.5%)`
    pub(super) fn with_share(&self, graph: &Graph, value: i64) -> String {
        format!("{} ({:.1}%)", (self.amount)(value), 100. * graph.share(value))
    }

    pub(super) fn legend_lines(&self, graph: &Graph) -> Vec<String> {
        let amount = |value: u64| (self.amount)(value.try_into().unwrap_or(i64::MAX));
        let mut lines = self.legend.clone();
        if graph.magnitude != graph.total.unsigned_abs() {
            lines.push(format!("Percentages are of gains plus losses, {}", amount(graph.magnitude)));
        }
        lines.push(format!("Showing {} of {} nodes", graph.nodes.len(), graph.candidates));
        lines.push(format!("Dropped nodes with <= {}", amount(graph.node_threshold)));
        lines.push(format!("Dropped edges with <= {}", amount(graph.edge_threshold)));
        if graph.edges.iter().any(|edge| edge.is_bridge) {
            lines.push("Dotted edges pass through dropped nodes".into());
        }
        lines
    }
}

/// An amount to three digits, in the unit that suits it. Counts are exact.
pub fn readable(unit: Unit, value: i64) -> String {
    let (step, names): (f64, &[&str]) = match unit {
        Unit::Nanoseconds if value != 0 => (1000., &["ns", "µs", "ms", "s"]),
        Unit::Bytes if value != 0 => (1024., &["B", "KiB", "MiB", "GiB", "TiB"]),
        _ => return value.to_string(),
    };
    let scaled = |power: usize| value as f64 / step.powi(power as i32);
    let power = (0..names.len()).find(|&power| scaled(power).abs() < step - 0.5).unwrap_or(names.len() - 1);
    let decimals =
        [9.995, 99.95].into_iter().filter(|&bound| power > 0 && scaled(power).abs() < bound).count();
    format!("{:.decimals$} {}", scaled(power), names[power])
}
