//! The outputs that list rows or stacks: `--text`, `--stacks`, `--collapsed` and `--callgrind`.

use std::io::Write;

use anyhow::{Result, ensure};

use super::report::{Report, percent};
use super::stacks::{Amount, Sums};
use crate::export::{callgrind, folded};
use crate::graph::Label;
use crate::messages::printable;

/// Flat value, its share, the running share, cumulative value, its share, and the name.
pub fn rows(report: &Report, by_cumulative: bool, limit: usize, out: &mut impl Write) -> Result<()> {
    let (stacks, labels) = report.labelled();
    let name = |Label { name, detail, .. }| match detail {
        Some(detail) => format!("{name} {detail}"),
        None => name,
    };
    let rows = stacks.sums(labels.len()).into_iter().zip(labels).skip(1);
    let mut rows: Vec<_> = (rows.filter(|(sums, _)| sums.flat.ticks != 0 || sums.cumulative.ticks != 0))
        .map(|(sums, label)| {
            (report.value(if by_cumulative { sums.cumulative } else { sums.flat }), name(label), sums)
        })
        .collect();
    rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let (mut whole, mut running) = (stacks.total(), Amount::default());
    if whole.ticks == 0 {
        // Gains and losses cancel, so shares are of both together.
        whole.ticks = stacks.valued().map(|(_, amount)| amount.ticks.abs()).sum();
    }
    for (_, name, Sums { flat, cumulative }) in rows.into_iter().take(limit) {
        running += flat;
        let [own, so_far, all] = [flat, running, cumulative].map(|amount| percent(amount, whole));
        let [flat, cumulative] = [flat, cumulative].map(|amount| report.format(amount));
        writeln!(out, "{flat:>8} {own:>6} {so_far:>6} {cumulative:>8} {all:>6} {}", printable(&name))?;
    }
    Ok(())
}

/// Each stack with its value, heaviest first.
pub fn stacks(report: &Report, out: &mut impl Write) -> Result<()> {
    let (stacks, keys) = report.stacks.relabelled(|site| [site]);
    let mut valued: Vec<_> = stacks.valued().collect();
    valued.sort_by_key(|(_, amount)| std::cmp::Reverse(amount.ticks));
    writeln!(out, "Stacks:\n")?;
    let sites = &report.model.sites;
    for (stack, amount) in valued {
        let mut value = (report.value(amount) as i64).to_string();
        for site in stacks.tree.keys_of(stack).map(|key| keys[key]) {
            let level = sites.all()[site].levels.first();
            let (file, line) = level.and_then(|level| sites.line(level)).unwrap_or(("??", 0));
            let frame =
                format!("({:016x}) {file}:{line}:{}", sites.address(site), report.namer.name(site, level));
            writeln!(out, "{:<8} {}", std::mem::take(&mut value), printable(&frame))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Folded stacks of full names.
pub fn collapsed(report: &Report, out: &mut impl Write) -> Result<()> {
    let (stacks, names) = report.stacks.relabelled(|site| {
        report.model.sites.levels(site).map(move |level| match level {
            Some(level) => {
                report.functions()[level.function].body.name.clone()
                    + if level.is_inlined { "[inline]" } else { "" }
            }
            None => report.namer.name(site, None),
        })
    });
    Ok(folded::write_tree(&stacks.tree, &report.whole_values(&stacks), &names, out)?)
}

pub fn callgrind(report: &Report, out: &mut impl Write) -> Result<()> {
    ensure!(
        report.model.quantity.divisor.is_none(),
        "callgrind's readers add values up, so they cannot show a mean"
    );
    let sites = &report.model.sites;
    let (stacks, places) = report.stacks.relabelled(|site| {
        sites.levels(site).map(move |level| {
            let source = level.and_then(|level| report.functions()[level.function].body.source.as_deref());
            let line = level.and_then(|level| sites.line(level));
            // Readers know a function by its file, so lines from another cannot be given.
            let file = source.or(line.map(|(file, _)| file));
            let line = line.filter(|&(own, _)| Some(own) == file).map_or(0, |(_, line)| line);
            let objects = &report.model.analysis.dataset.objects;
            let object = sites.all()[site].object.map(|object| objects[object].record.path.as_str());
            (report.namer.name(site, level), file, object, line)
        })
    });
    let site = |(function, file, object, line): (_, Option<&str>, Option<&str>, _)| callgrind::Site {
        function,
        file: file.map(str::to_owned),
        object: object.map(str::to_owned),
        line,
    };
    let sites: Vec<_> = places.into_iter().map(site).collect();
    Ok(callgrind::write_tree(&stacks.tree, &sites, &[("Hits", report.whole_values(&stacks))], out)?)
}
