//! A flame graph as one SVG file. In a browser it zooms and searches.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::{self, Write};

use rustc_hash::{FxBuildHasher, FxHashMap};
use unicode_width::UnicodeWidthChar;

use super::folded::Named;
use crate::graph::Style;
use crate::graph::lettering::xml;
use crate::messages::printable;
use crate::profile::{NodeId, ROOT, Tree};

const SCRIPT: &str = include_str!("flamegraph.js");
const WIDTH: f64 = 1200.;
const MARGIN: f64 = 10.;
const HEADING_HEIGHT: usize = 56;
const ROW_HEIGHT: usize = 17;
/// Narrower frames are left out.
const MIN_FRAME_WIDTH: f64 = 0.1;
/// Of a monospaced font at size 12.
const CHARACTER_WIDTH: f64 = 7.25;

/// A function keeps its warm colour from one graph to the next. Rows such as `<Unknown>` are grey.
fn colour(name: &str) -> String {
    if name.starts_with('<') && name.ends_with('>') && !name.contains("::") {
        return "#d6d3d1".into();
    }
    let [hue, light, ..] = FxBuildHasher.hash_one(name).to_be_bytes();
    format!("#{:06x}", u32::from_be_bytes([0, 240 + light / 17, 135 + hue / 3, 70 + light / 6]))
}

/// As much of a name as fits so many columns.
fn fitted(name: &str, columns: usize) -> Cow<'_, str> {
    let end_within = |mut room: usize| {
        let overflows = |c: char| room.checked_sub(c.width().unwrap_or(1)).map(|rest| room = rest).is_none();
        name.find(overflows).unwrap_or(name.len())
    };
    match columns {
        _ if end_within(columns) == name.len() => name.into(),
        0..3 => "".into(),
        _ => [&name[..end_within(columns - 1)], "…"].concat().into(),
    }
}

struct Frame {
    node: NodeId,
    depth: usize,
    /// The sum of all that is drawn to its left.
    start: u64,
}

/// The frames that are wide enough, each followed by all that it calls, in order of name.
fn lay_out(tree: &Tree, names: &[String], sums: &[u64], is_wide: impl Fn(NodeId) -> bool) -> Vec<Frame> {
    let mut callees: Vec<NodeId> = tree.frames().filter(|&node| is_wide(tree.parent(node))).collect();
    callees.sort_unstable_by_key(|&node| (tree.parent(node), &names[tree.key(node)]));
    let mut pending = Vec::from_iter(is_wide(ROOT).then_some(Frame { node: ROOT, depth: 0, start: 0 }));
    let mut frames = Vec::new();
    while let Some(frame) = pending.pop() {
        let first = callees.partition_point(|&node| tree.parent(node) < frame.node);
        let (mut start, waiting) = (frame.start, pending.len());
        for &node in callees[first..].iter().take_while(|&&node| tree.parent(node) == frame.node) {
            pending.extend(is_wide(node).then_some(Frame { node, depth: frame.depth + 1, start }));
            start += sums[node];
        }
        pending[waiting..].reverse();
        frames.push(frame);
    }
    frames
}

/// What the frames of one name share.
struct Look<'a> {
    name: Cow<'a, str>,
    title: String,
    colour: String,
}

/// Markup, put together without `format!`, which would take most of the time.
#[derive(Default)]
struct Markup(String);

impl Markup {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.push_str(text);
        self
    }

    fn whole(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    /// With two decimals.
    fn real(&mut self, number: f64) -> &mut Self {
        let hundredths = (number * 100. + 0.5) as u64;
        self.whole(hundredths / 100).text(".").whole(hundredths / 10 % 10).whole(hundredths % 10)
    }
}

pub fn write(Named { tree, names, weights }: Named, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let sums = tree.accumulate(weights.into_iter().map(i64::unsigned_abs).collect());
    let scale = (WIDTH - 2. * MARGIN) / sums[ROOT].max(1) as f64;
    let frames = lay_out(&tree, &names, &sums, |node| sums[node] as f64 * scale >= MIN_FRAME_WIDTH);
    let rows = frames.iter().map(|frame| frame.depth + 1).max().unwrap_or(0);
    begin(style, HEADING_HEIGHT + rows * ROW_HEIGHT + MARGIN as usize, out)?;
    let (mut looks, mut markup) = (FxHashMap::default(), Markup::default());
    for Frame { node, depth, start } in frames {
        let Look { name, title, colour } =
            looks.entry((node != ROOT).then(|| tree.key(node))).or_insert_with_key(|key| {
                let name = key.map_or("<Total>", |key| &names[key]);
                Look { name: printable(name), title: xml(name).into_owned(), colour: colour(name) }
            });
        let (x, width) = (MARGIN + start as f64 * scale, sums[node] as f64 * scale);
        let y = HEADING_HEIGHT + (rows - 1 - depth) * ROW_HEIGHT;
        let (value, percent) = (sums[node], 100. * sums[node] as f64 / sums[ROOT] as f64);
        let label = fitted(name, ((width - 5.) / CHARACTER_WIDTH) as usize);
        markup.0.clear();
        markup.text("<g data-start=\"").whole(start).text("\" data-value=\"").whole(value).text("\">");
        markup.text("<title>").text(title).text(" (").text(&(style.amount)(value.cast_signed()));
        markup.text(", ").real(percent).text("%)</title>");
        markup.text("<rect x=\"").real(x).text("\" y=\"").whole(y).text("\" width=\"").real(width);
        markup.text("\" height=\"16\" rx=\"2\" fill=\"").text(colour).text("\"/>");
        markup.text("<text x=\"").real(x + 3.).text("\" y=\"").whole(y + 12).text("\">");
        out.write_all(markup.text(&xml(&label)).text("</text></g>\n").0.as_bytes())?;
    }
    writeln!(out, "</g>\n<script><![CDATA[\n{SCRIPT}]]></script>\n</svg>")
}

fn begin(style: &Style, height: usize, out: &mut impl Write) -> io::Result<()> {
    let (title, total) = (xml(&style.title), xml(style.legend.last().map_or("", String::as_str)));
    let right = WIDTH - MARGIN;
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="12" fill="#1c1917">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" fill="#fff"/>
<text x="{MARGIN}" y="24" font-size="17">{title}</text>
<text x="{MARGIN}" y="43" fill="#57534e">{total}</text>
<text id="search" x="{right}" y="43" text-anchor="end" fill="#1d4ed8" cursor="pointer"/>
<g id="frames" cursor="pointer">"##
    )
}
