//! A graph as a picture. It holds no script and no style sheet, so any page may embed it.

use std::io::{self, Write};

use super::layout::{Layout, Link, Point, Route, Shape};
use super::lettering::{self, FONT, xml};
use super::{Edge, Graph, Node, Stroke, Style};

const MARGIN: f64 = 16.;
const LINE_HEIGHT: f64 = 1.2;
const PADDING: f64 = 7.;
const LEGEND_SIZE: f64 = 15.;
const LABEL_SIZE: f64 = 11.;
/// From an edge's middle to its label.
const LABEL_GAP: f64 = 6.;
const LOOP_WIDTH: f64 = 24.;
const INK: &str = "#1c1917";
const FAINT_INK: &str = "#57534e";

/// A line of a node, or of the legend.
struct Line {
    text: String,
    size: f64,
    ink: &'static str,
}

impl Line {
    fn width(&self) -> f64 {
        lettering::width(&self.text) * self.size
    }
}

/// The width and height of some lines.
fn extent(lines: &[Line]) -> (f64, f64) {
    (lines.iter().map(Line::width).fold(0., f64::max), lines.iter().map(|line| line.size * LINE_HEIGHT).sum())
}

/// From grey through amber to red as a gain grows, and blue for any loss. `tint` is the part of white.
fn heat(share: f64, tint: f64) -> String {
    let [cold, warm, hot] = if share < 0. {
        [[100., 150., 200.], [50., 125., 210.], [29., 78., 200.]]
    } else {
        [[140., 136., 130.], [217., 130., 20.], [190., 30., 20.]]
    };
    let level = (2.6 * share.abs().sqrt()).min(2.);
    let (from, to, along) = if level < 1. { (cold, warm, level * level) } else { (warm, hot, level - 1.) };
    let [red, green, blue] = [0, 1, 2].map(|channel| {
        let full: f64 = from[channel] + (to[channel] - from[channel]) * along;
        (full + (255. - full) * tint) as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}

struct Painter<'a, W> {
    graph: &'a Graph,
    style: &'a Style<'a>,
    largest_share: f64,
    /// The value that has the strongest colour: the whole, or in a difference the largest change.
    hottest: f64,
    out: &'a mut W,
}

pub fn write_svg(graph: &Graph, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let largest_share = graph.nodes.iter().map(|node| graph.share(node.flat).abs()).fold(0., f64::max);
    let values = || graph.nodes.iter().flat_map(|node| [node.flat, node.cumulative]);
    let largest_change = values().map(i64::unsigned_abs).max().filter(|_| values().any(i64::is_negative));
    let hottest = largest_change.unwrap_or(graph.magnitude).max(1) as f64;
    let mut painter = Painter { graph, style, largest_share, hottest, out };
    let texts: Vec<_> = graph.nodes.iter().map(|node| painter.lines(node)).collect();
    let label_width = |edge: &Edge| LABEL_GAP + lettering::width(&(style.amount)(edge.weight)) * LABEL_SIZE;
    let shape = |(width, height): (f64, f64)| Shape {
        width: width + 3. * PADDING,
        height: height + 2. * PADDING,
        aside: 0.,
    };
    let mut shapes: Vec<_> = texts.iter().map(|lines| shape(extent(lines))).collect();
    let (loops, calls): (Vec<&Edge>, Vec<_>) =
        graph.edges.iter().partition(|edge| edge.caller == edge.callee);
    loops.iter().for_each(|edge| shapes[edge.caller].aside = LOOP_WIDTH + label_width(edge));
    let link = |edge: &&Edge| Link {
        from: edge.caller,
        to: edge.callee,
        share: graph.share(edge.weight).abs(),
        label_width: label_width(edge),
    };
    let layout = Layout::new(&shapes, &calls.iter().map(link).collect::<Vec<_>>())?;

    let top = painter.begin(&layout)?;
    writeln!(painter.out, r#"<g transform="translate({MARGIN} {top:.0})">"#)?;
    // Heavy edges go on top.
    for (edge, route) in calls.into_iter().zip(&layout.routes).rev() {
        painter.call(edge, route)?;
    }
    for edge in loops {
        painter.recursion(edge, layout.centres[edge.caller], &shapes[edge.caller])?;
    }
    for (index, node) in graph.nodes.iter().enumerate() {
        painter.node(node, &texts[index], layout.centres[index], &shapes[index])?;
    }
    writeln!(painter.out, "</g>\n</svg>")
}

impl<W: Write> Painter<'_, W> {
    /// From 0 to 1: how a node's own value compares with the largest, or with a tenth of the whole if that is more.
    fn prominence(&self, node: &Node) -> f64 {
        (self.graph.share(node.flat).abs() / self.largest_share.max(0.1)).sqrt()
    }

    fn lines(&self, node: &Node) -> Vec<Line> {
        let Self { graph, style, .. } = self;
        let size = (12. + 16. * self.prominence(node)).round();
        let name = lettering::wrapped(&node.label.name).into_iter().map(|text| Line { text, size, ink: INK });
        let (own, all) = (style.with_share(graph, node.flat), style.with_share(graph, node.cumulative));
        let values = match node.flat {
            flat if flat == node.cumulative => vec![own],
            0 => vec![format!("0 of {all}")],
            _ => vec![own, format!("of {all}")],
        };
        let small = |text| Line { text, size: (0.7 * size).max(LABEL_SIZE).round(), ink: FAINT_INK };
        let detail = node.label.detail.iter().flat_map(|detail| lettering::wrapped(detail));
        name.chain(detail.chain(values).map(small)).collect()
    }

    /// Writes the start of the picture with its legend, and tells where the legend ends.
    fn begin(&mut self, layout: &Layout) -> io::Result<f64> {
        let line = |(index, text)| match index {
            0 => Line { text, size: 1.3 * LEGEND_SIZE, ink: INK },
            _ => Line { text, size: LEGEND_SIZE, ink: FAINT_INK },
        };
        let legend: Vec<_> = self.style.legend_lines(self.graph).into_iter().enumerate().map(line).collect();
        let (legend_width, legend_height) = extent(&legend);
        let top = legend_height + 2. * MARGIN;
        let (width, height) = (layout.width.max(legend_width) + 2. * MARGIN, top + layout.height + MARGIN);
        let size = format!(r#"width="{width:.0}" height="{height:.0}""#);
        writeln!(
            self.out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0} {height:.0}" font-family="{FONT}">"#
        )?;
        writeln!(self.out, "<title>{}</title>", xml(&self.style.title))?;
        write!(self.out, "<rect class=\"background\" {size} fill=\"#fff\"/>\n<g class=\"legend\">")?;
        self.text(&legend, Point { x: MARGIN, y: MARGIN })?;
        writeln!(self.out, "</g>")?;
        Ok(top)
    }

    /// Lines from `top` down.
    fn text(&mut self, lines: &[Line], Point { x, y: mut top }: Point) -> io::Result<()> {
        for Line { text, size, ink } in lines {
            let (y, text) = (top + 0.93 * size, xml(text));
            write!(self.out, r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" fill="{ink}">{text}</text>"#)?;
            top += size * LINE_HEIGHT;
        }
        Ok(())
    }

    fn node(&mut self, node: &Node, lines: &[Line], centre: Point, shape: &Shape) -> io::Result<()> {
        let Self { graph, style, .. } = self;
        let (own, all) = (style.with_share(graph, node.flat), style.with_share(graph, node.cumulative));
        let (key, name) = (node.key, xml(&node.label.name));
        write!(self.out, r#"<g class="node" data-key="{key}" text-anchor="middle">"#)?;
        write!(self.out, "<title>{name}\nself: {}\ntotal: {}</title>", xml(&own), xml(&all))?;
        let share = (if node.cumulative == 0 { node.flat } else { node.cumulative }) as f64 / self.hottest;
        let (fill, border) = match node.flat {
            1.. if style.marks_leaks => ("#c8c8c8".into(), 1.),
            ..=-1 if style.marks_leaks => (heat(share, 0.9), 4.),
            0 => (heat(share, 0.96), 1.),
            flat => (heat(share.copysign(flat as f64), 0.95 - 0.22 * self.prominence(node)), 1.),
        };
        let Shape { width, height, .. } = shape;
        let (x, y, stroke) = (centre.x - width / 2., centre.y - height / 2., heat(share, 0.));
        write!(self.out, r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="4" "#)?;
        write!(self.out, r#"fill="{fill}" stroke="{stroke}" stroke-width="{border}"/>"#)?;
        self.text(lines, Point { x: centre.x, y: y + PADDING })?;
        writeln!(self.out, "</g>")
    }

    fn thickness(&self, edge: &Edge) -> f64 {
        1. + 4. * self.graph.share(edge.weight).abs().sqrt()
    }

    fn head_length(&self, edge: &Edge) -> f64 {
        6. + self.thickness(edge)
    }

    fn call(&mut self, edge: &Edge, route: &Route) -> io::Result<()> {
        let (start, tip) = (route.start, route.curves.last().map_or(route.start, |curve| curve[2]));
        let base = Point { y: tip.y - self.head_length(edge).copysign(tip.y - start.y), ..tip };
        let mut path = format!("M{start}");
        // The last stretch is straight, and ends where the arrow's head begins.
        for [first, second, end] in route.curves.iter().take(route.curves.len().saturating_sub(1)) {
            path += &format!("C{first} {second} {end}");
        }
        self.edge(edge, &format!("{path}L{base}"), [base, tip], route.label)
    }

    fn recursion(&mut self, edge: &Edge, centre: Point, shape: &Shape) -> io::Result<()> {
        let at = |x: f64, y: f64| Point { x: centre.x + shape.width / 2. + x, y: centre.y + y };
        let (base, reach) = (at(self.head_length(edge), 9.), 1.2 * LOOP_WIDTH);
        let path = format!("M{}C{} {} {base}", at(0., -9.), at(reach, -13.), at(reach, 9.));
        self.edge(edge, &path, [base, at(0., 9.)], at(LOOP_WIDTH, 0.))
    }

    fn edge(&mut self, edge: &Edge, path: &str, [base, tip]: [Point; 2], label: Point) -> io::Result<()> {
        let [caller, callee] = [edge.caller, edge.callee].map(|node| &self.graph.nodes[node]);
        let (colour, thickness) = (heat(edge.weight as f64 / self.hottest, 0.), self.thickness(edge));
        let value = self.style.with_share(self.graph, edge.weight);
        let title = xml(&format!("{} → {}: {value}", caller.label.name, callee.label.name)).into_owned();
        write!(self.out, r#"<g class="edge" data-caller="{}" data-callee="{}">"#, caller.key, callee.key)?;
        write!(self.out, r#"<title>{title}</title><path d="{path}" fill="none" stroke="{colour}" "#)?;
        let dashes = match self.graph.stroke(edge) {
            Some(Stroke::Dotted) => {
                format!(r#" stroke-dasharray="1 {:.1}" stroke-linecap="round""#, thickness + 2.)
            }
            Some(Stroke::Dashed) => r#" stroke-dasharray="7 3""#.into(),
            None => String::new(),
        };
        write!(self.out, r#"stroke-width="{thickness:.1}"{dashes}/>"#)?;
        let [left, right] = [0.48, -0.48]
            .map(|side| Point { x: base.x + side * (tip.y - base.y), y: base.y + side * (tip.x - base.x) });
        write!(self.out, r#"<polygon points="{left} {tip} {right}" fill="{colour}"/>"#)?;
        let line = Line { text: (self.style.amount)(edge.weight), size: LABEL_SIZE, ink: FAINT_INK };
        self.text(&[line], Point { x: label.x + LABEL_GAP, y: label.y - LABEL_SIZE * LINE_HEIGHT / 2. })?;
        writeln!(self.out, "</g>")
    }
}
