//! `weblist`: a page of source, on which a click on a line shows its instructions.

use std::io::Write;

use anyhow::Result;
use html_escape::encode_text;
use rustc_hash::FxHashMap;

use super::Routines;
use super::instructions::{Step, columns, steps};
use super::source::{Listing, listings};

const HEAD: &str = "<!DOCTYPE html>
<html lang=\"en\"><meta charset=\"utf-8\"><title>Source listing</title>
<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">
<style>
:root { color-scheme: light dark; font-family: sans-serif }
summary, pre { font: 14px monospace; white-space: pre; margin: 0; list-style: none }
summary { cursor: pointer } summary:hover { background: #8883 } details pre { background: #88f2 }
.live { font-weight: bold }
</style>";

pub fn write(routines: &Routines, out: &mut impl Write) -> Result<()> {
    let (report, steps) = (routines.report, steps(routines));
    writeln!(out, "{HEAD}\n<p>{}</p>", encode_text(&report.heading()))?;
    for Listing { routine, position, file, lines, .. } in listings(routines)? {
        writeln!(out, "<h2>{}</h2><p>{}</p>", encode_text(&routine.name), encode_text(file))?;
        writeln!(
            out,
            "<pre>{:>5} {} {} (flat, cumulative)</pre>",
            "Total",
            columns(report, routine.sums),
            report.unit()
        )?;
        let mut code = FxHashMap::<u32, String>::default();
        for Step { instruction, sums, own_line, .. } in &steps[position] {
            let step = format!(
                "{:5} {} {:>12x}: {}\n",
                "",
                columns(report, *sums),
                instruction.address,
                instruction.text
            );
            code.entry(own_line.unwrap_or(0)).or_default().push_str(&encode_text(&step));
        }
        for (number, sums, text) in lines {
            let class = if sums.cumulative.ticks == 0 { "" } else { " class=\"live\"" };
            let line = format!("{number:>5} {} {}", columns(report, sums), encode_text(&text));
            match code.get(&number) {
                Some(code) => {
                    writeln!(out, "<details><summary{class}>{line}</summary><pre>{code}</pre></details>")?
                }
                None => writeln!(out, "<pre{class}>{line}</pre>")?,
            }
        }
    }
    Ok(())
}
