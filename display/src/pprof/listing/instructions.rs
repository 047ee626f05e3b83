//! `--disasm`: the instructions of each function, under the source lines that they come from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Result, ensure};
use erprof_symbols::{Detail, Instruction};

use super::{Routines, Sources, harmless};
use crate::messages::printable;
use crate::pprof::report::{Report, percent};
use crate::pprof::stacks::Sums;

/// An instruction with its values.
pub struct Step {
    pub object: usize,
    pub instruction: Instruction,
    pub sums: Sums,
    /// The innermost file and line that it comes from.
    pub source: Option<(String, u32)>,
    /// Its line in the listed function.
    pub own_line: Option<u32>,
}

/// The instructions of each routine, wherever it has code.
pub fn steps(routines: &Routines) -> Vec<Vec<Step>> {
    let report = routines.report;
    let sites = report.model.sites.all();
    let sums = routines.sums_by(|site, _| {
        sites[site].object.filter(|_| sites[site].has_code).map(|object| (object, sites[site].offset))
    });
    let mut all = Vec::new();
    for (position, routine) in routines.list.iter().enumerate() {
        let function = &report.functions()[routine.function];
        let mut hosts = function.hosts.clone();
        hosts.sort_by_key(|(object, code)| (*object, code.start));
        hosts.dedup();
        let mut steps = Vec::new();
        for (object, code) in hosts {
            let Ok(binary) = report.model.analysis.binary(object) else { continue };
            let instructions = binary.disassemble(code);
            let addresses: Vec<_> = instructions.iter().map(|instruction| instruction.address).collect();
            let symbolized = binary.symbolize(&addresses, Detail::Lines);
            for (instruction, chain) in instructions.into_iter().zip(symbolized.chains()) {
                let mut counted = chain.iter().take(if routines.counts_inlined { usize::MAX } else { 1 });
                let Some(own) =
                    counted.find(|frame| symbolized.functions[frame.function].name == function.body.name)
                else {
                    continue;
                };
                let at = |address| (position, Some((object, address)));
                let within = sums.range(
                    at(instruction.address)
                        ..at(instruction.address.saturating_add(instruction.length.into())),
                );
                let source = chain
                    .last()
                    .and_then(|frame| frame.line)
                    .map(|line| (symbolized.files[line.file].clone(), line.number));
                let sums = added(within.map(|(_, sums)| sums));
                steps.push(Step {
                    object,
                    instruction,
                    sums,
                    source,
                    own_line: own.line.map(|line| line.number),
                });
            }
        }
        all.push(steps);
    }
    all
}

fn added<'a>(parts: impl Iterator<Item = &'a Sums>) -> Sums {
    parts.fold(Sums::default(), |sum, part| Sums {
        flat: sum.flat + part.flat,
        cumulative: sum.cumulative + part.cumulative,
    })
}

/// The values of each run of instructions from one line, by routine and by the address at which it starts.
/// A recursive stack may pass through several of a run's instructions, and still counts once.
fn run_sums(routines: &Routines, steps: &[Vec<Step>]) -> BTreeMap<(usize, Option<(usize, u64)>), Sums> {
    let runs = steps
        .iter()
        .enumerate()
        .flat_map(|(position, steps)| steps.chunk_by(is_same_run).map(move |run| (position, &run[0])));
    let starts: BTreeSet<_> =
        runs.map(|(position, step)| (position, step.object, step.instruction.address)).collect();
    routines.sums_by(|site, level| {
        let site = &routines.report.model.sites.all()[site];
        let (position, object) =
            (routines.positions[&level.function], site.object.filter(|_| site.has_code)?);
        starts
            .range((position, object, 0)..=(position, object, site.offset))
            .next_back()
            .map(|&(_, object, start)| (object, start))
    })
}

fn is_same_run(a: &Step, b: &Step) -> bool {
    a.object == b.object && a.source == b.source
}

/// The two columns of values.
pub fn columns(report: &Report, sums: Sums) -> String {
    format!("{:>6} {:>6}", report.format_sparsely(sums.flat), report.format_sparsely(sums.cumulative))
}

pub fn write(routines: &Routines, out: &mut impl Write) -> Result<()> {
    let (report, steps) = (routines.report, steps(routines));
    ensure!(
        steps.iter().any(|steps| !steps.is_empty()),
        "there are no instructions to list; name the program"
    );
    let (mut sources, whole, runs) = (Sources::default(), report.stacks.total(), run_sums(routines, &steps));
    for ((position, routine), steps) in
        routines.list.iter().enumerate().zip(steps).filter(|(_, steps)| !steps.is_empty())
    {
        let [flat, cumulative] =
            [routine.sums.flat, routine.sums.cumulative].map(|amount| report.format(amount));
        writeln!(out, "ROUTINE ====================== {}", printable(&routine.name))?;
        let share = percent(routine.sums.cumulative, whole);
        writeln!(out, "{flat:>6} {cumulative:>6} {} (flat, cumulative) {share} of total", report.unit())?;
        let mut current_file = None;
        for run in steps.chunk_by(is_same_run) {
            if let Some((file, line)) = &run[0].source {
                if current_file.replace(file) != Some(file) {
                    writeln!(out, "-------------------- {}", printable(file))?;
                }
                let source = sources.get(report, run[0].object, file);
                let sums = runs.get(&(position, Some((run[0].object, run[0].instruction.address))));
                let text = source.as_ref().map_or("?", |source| source.line(*line).trim_start());
                writeln!(
                    out,
                    "{} {line:>5}: {}",
                    columns(report, sums.copied().unwrap_or_default()),
                    harmless(text)
                )?;
            }
            for Step { instruction, sums, .. } in run {
                writeln!(
                    out,
                    "{}    {:>8x}: {}",
                    columns(report, *sums),
                    instruction.address,
                    printable(&instruction.text)
                )?;
            }
        }
    }
    Ok(())
}
