//! `--disasm`: the instructions of each function, under the source lines that they come from.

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
    let (mut sources, whole) = (Sources::default(), report.stacks.total());
    for (routine, steps) in routines.list.iter().zip(steps).filter(|(_, steps)| !steps.is_empty()) {
        let [flat, cumulative] =
            [routine.sums.flat, routine.sums.cumulative].map(|amount| report.format(amount));
        writeln!(out, "ROUTINE ====================== {}", printable(&routine.name))?;
        let share = percent(routine.sums.cumulative, whole);
        writeln!(out, "{flat:>6} {cumulative:>6} {} (flat, cumulative) {share} of total", report.unit())?;
        let mut current_file = None;
        for run in steps.chunk_by(|a, b| a.source == b.source) {
            if let Some((file, line)) = &run[0].source {
                if current_file.replace(file) != Some(file) {
                    writeln!(out, "-------------------- {}", printable(file))?;
                }
                let source = sources.get(report, run[0].object, file);
                let text = source.as_ref().map_or("?", |source| source.line(*line).trim_start());
                writeln!(
                    out,
                    "{} {line:>5}: {}",
                    columns(report, added(run.iter().map(|step| &step.sums))),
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
