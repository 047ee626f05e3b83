//! Tables as a plain web page. The page has no closing tags, so further tables can follow.

use std::io::{self, Write};

use html_escape::encode_text;

use super::data::{keys, place_cells};
use super::show;
use crate::messages::printable;
use crate::table::{Cell, Place, Role, Table};

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>erprof</title>
<style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
table { border-collapse: collapse; margin-bottom: 2em }
caption { text-align: left; font-weight: bold; white-space: pre; padding: .5em 0 }
th { border-bottom: 1px solid; vertical-align: bottom }
th, td { padding: .1em .6em }
td { font-family: ui-monospace, monospace; white-space: pre; text-align: right }
td.text { text-align: left }
tr.strong { font-weight: bold }
tr.hot { background: #f443 }
</style>
"#;

/// Writes a table, after the start of the page unless it `follows` another.
pub fn write(view: &str, table: &Table, follows: bool, out: &mut impl Write) -> io::Result<()> {
    if !follows {
        out.write_all(HEAD.as_bytes())?;
    }
    let escape = |text: &str| encode_text(&printable(text)).into_owned();
    let title: Vec<_> = table.title.iter().map(|line| escape(line)).collect();
    writeln!(
        out,
        "<table>\n<caption>{}</caption>",
        if title.is_empty() { escape(view) } else { title.join("\n") }
    )?;
    let places = keys(table).take(keys(table).count() - table.columns.len()).map(escape);
    let columns = table.columns.iter().map(|column| {
        let lines = [column.side.as_deref().unwrap_or_default(), &column.heading, column.unit];
        lines.into_iter().filter(|line| !line.is_empty()).map(escape).collect::<Vec<_>>().join("<br>")
    });
    writeln!(out, "<tr><th>{}", places.chain(columns).collect::<Vec<_>>().join("<th>"))?;
    for row in table.unchained_rows() {
        let (start, indent) = match row.place {
            Place::Total | Place::Panel { role: Role::Own, .. } => ("<tr class=strong>", 0),
            Place::Listing { is_hot: true, .. } => ("<tr class=hot>", 0),
            Place::Node { depth, .. } | Place::Chain { depth, .. } => ("<tr>", depth),
            _ => ("<tr>", 0),
        };
        write!(out, "{start}")?;
        for cell in place_cells(&row.place).iter().chain(&row.cells) {
            match cell {
                Cell::Text(_) if indent > 0 => write!(out, "<td class=text style=padding-left:{indent}em>")?,
                Cell::Text(_) => write!(out, "<td class=text>")?,
                _ => write!(out, "<td>")?,
            }
            write!(out, "{}", encode_text(&show(cell)))?;
        }
        writeln!(out)?;
    }
    writeln!(out, "</table>")
}
