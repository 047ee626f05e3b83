//! `--raw`: a profile with the names of its addresses, to be read where its binaries are not.

use std::io::Write;

use anyhow::{Result, ensure};
use erprof_import_profiles::dump::{self, Table};
use erprof_import_profiles::{Function, Level, allocator};
use rustc_hash::FxHashSet;

use super::model::Decoded;
use super::quantity::Family;
use super::report::Report;
use crate::profile::Key;
use crate::pruning::Pruning;

/// Sites without an address of their own get one from here on, each well apart from the next.
const MADE_UP_ADDRESSES: u64 = 0x10;

/// One whole profile in a legacy format is written as it came. Of anything else, the reported quantity
/// is written as the counts of a CPU profile, which is the one form that pprof and jeprof both read.
pub fn write(report: &Report, out: &mut impl Write) -> Result<()> {
    let options = report.options;
    let is_whole =
        options.pruning == Pruning::default() && options.thread.is_none() && !options.drop_negative;
    match &report.model.decoded[..] {
        [Some(decoded)] if is_whole && decoded.import.profile.is_symbolized => {
            Ok(out.write_all(&decoded.import.bytes)?)
        }
        [Some(decoded)] if is_whole && decoded.import.profile.is_legacy_as_written() => {
            as_it_came(report, decoded, out)
        }
        _ => as_counts(report, out),
    }
}

fn levels(report: &Report, site: Key) -> Option<Vec<Level>> {
    let sites = &report.model.sites;
    let object = sites.all()[site].object.map(|object| &report.model.analysis.dataset.objects[object]);
    let is_allocator = report.model.quantity.family == Family::Heap
        && object.is_some_and(|object| allocator::is_library(object.record.name()));
    let level = |level: &super::sites::Level| {
        let body = &report.functions()[level.function].body;
        // pprof and jeprof know an allocator's frames only by name, and a stripped one's have none.
        let name = if is_allocator && body.name.starts_with("<static>") { "malloc" } else { &body.name };
        let start =
            report.namer.telling_start(level).map(|start| format!("<{start:016x}>")).unwrap_or_default();
        let (file, line) =
            sites.line(level).map_or((body.source.as_deref(), 0), |(file, line)| (Some(file), line));
        Level {
            function: Function {
                name: format!("{name}{start}").into(),
                symbol: None,
                file: file.map(Into::into),
            },
            line,
        }
    };
    Some(sites.all()[site].levels.iter().map(level).collect()).filter(|levels: &Vec<_>| !levels.is_empty())
}

fn as_it_came(report: &Report, Decoded { import, sites, .. }: &Decoded, out: &mut impl Write) -> Result<()> {
    let places = import.profile.places.iter().zip(sites);
    let table: Table =
        places.filter_map(|(place, &site)| Some((place.address, levels(report, site)?))).collect();
    Ok(out.write_all(&dump::encode(report.model.program(), &table, None, &import.bytes))?)
}

fn as_counts(report: &Report, out: &mut impl Write) -> Result<()> {
    let quantity = &report.model.quantity;
    ensure!(
        quantity.divisor.is_none(),
        "--raw cannot write means; ask for --mean_delay when you read the whole dump"
    );
    let (stacks, sites) = report.stacks.relabelled(|site| [site]);
    ensure!(
        stacks.valued().all(|(_, amount)| amount.ticks > 0),
        "--raw cannot write negative values; add --drop_negative"
    );
    let real: FxHashSet<u64> = sites.iter().skip(1).map(|&site| report.model.sites.address(site)).collect();
    let mut made_up =
        (1..).map(|number| number * MADE_UP_ADDRESSES).filter(|address| !real.contains(address));
    let (mut taken, mut table, mut addresses) = (FxHashSet::from_iter([0]), Table::default(), vec![0]);
    for &site in &sites[1..] {
        let own = report.model.sites.address(site);
        let address = if taken.insert(own) { own } else { made_up.next().unwrap_or(own) };
        table.extend(levels(report, site).map(|levels| (address, levels)));
        addresses.push(address);
    }
    let mut measures = report.model.decoded.iter().flatten().flat_map(|own| &own.import.profile.measures);
    let period = measures.find(|measure| measure.name == "totalcpu").and_then(|cpu| cpu.quantum);
    let period_us = period
        .filter(|period| quantity.measure.name == "samples" && period % 1e3 == 0.)
        .map(|period| (period / 1e3) as u64);
    let counted = period_us.is_none().then_some(&quantity.measure);

    let counts = stacks.valued().map(|(stack, amount)| {
        (report.value(amount).round() as u64, stacks.tree.keys_of(stack).map(|key| addresses[key]).collect())
    });
    let body = dump::encode_stacks(period_us.unwrap_or(1), counts);
    Ok(out.write_all(&dump::encode(report.model.program(), &table, counted, &body))?)
}
