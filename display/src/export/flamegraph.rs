//! A flame graph as one SVG file. In a browser it zooms and searches.

use std::hash::BuildHasher;
use std::io::{self, Write};

use rustc_hash::FxBuildHasher;
use unicode_width::UnicodeWidthChar;

use super::folded::Named;
use crate::graph::Style;
use crate::graph::lettering::xml;
use crate::messages::printable;
use crate::profile::ROOT;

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
    format!("#{:02x}{:02x}{:02x}", 240 + light / 17, 135 + hue / 3, 70 + light / 6)
}

/// As much of a name as fits a frame.
fn fitted(name: &str, width: f64) -> String {
    let (name, columns) = (printable(name), ((width - 5.) / CHARACTER_WIDTH) as usize);
    let within = |mut room: usize| {
        name.chars()
            .take_while(move |c| room.checked_sub(c.width().unwrap_or(1)).map(|rest| room = rest).is_some())
    };
    match columns {
        _ if within(columns).count() == name.chars().count() => name.to_string(),
        0..3 => String::new(),
        _ => within(columns - 1).chain(['…']).collect(),
    }
}

pub fn write(named: &Named, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let Named { tree, names, weights } = named;
    let sums = tree.cumulative(&Vec::from_iter(weights.iter().map(|weight| weight.unsigned_abs())));
    let scale = (WIDTH - 2. * MARGIN) / sums[ROOT].max(1) as f64;
    // For each node, where its next callee begins.
    let mut cursors = vec![0; tree.len()];
    let mut frames = Vec::new();
    for (node, depth) in named.walk() {
        if node != ROOT {
            cursors[node] = cursors[tree.parent(node)];
            cursors[tree.parent(node)] += sums[node];
        }
        if sums[node] as f64 * scale >= MIN_FRAME_WIDTH {
            frames.push((node, depth, cursors[node]));
        }
    }
    let rows = frames.iter().map(|&(_, depth, _)| depth + 1).max().unwrap_or(0);
    begin(style, HEADING_HEIGHT + rows * ROW_HEIGHT + MARGIN as usize, out)?;
    for (node, depth, start) in frames {
        let name = if node == ROOT { "<Total>" } else { &names[tree.key(node)] };
        let (x, width) = (MARGIN + start as f64 * scale, sums[node] as f64 * scale);
        let y = HEADING_HEIGHT + (rows - 1 - depth) * ROW_HEIGHT;
        let (value, percent) = (sums[node], 100. * sums[node] as f64 / sums[ROOT] as f64);
        let (title, amount) = (xml(name), (style.amount)(value.cast_signed()));
        write!(
            out,
            r#"<g data-start="{start}" data-value="{value}"><title>{title} ({amount}, {percent:.2}%)</title>"#
        )?;
        write!(
            out,
            r#"<rect x="{x:.2}" y="{y}" width="{width:.2}" height="16" rx="2" fill="{}"/>"#,
            colour(name)
        )?;
        writeln!(out, r#"<text x="{:.2}" y="{}">{}</text></g>"#, x + 3., y + 12, xml(&fitted(name, width)))?;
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
