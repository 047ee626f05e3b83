//! Machine instructions, with the source lines that they come from.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use erprof_symbols::{Detail, Instruction, Symbolized};
use rustc_hash::FxHashMap;

use super::grid::{Grid, Label};
use super::lists::flat_grid;
use super::source::{note, source_row};
use super::{Subject, file_name, listing_title};
use crate::analysis::{Analysis, Level};
use crate::code::Source;
use crate::load::Location;
use crate::messages::warn;
use crate::profile::{Key, TOTAL};
use crate::settings::Settings;
use crate::table::{Entry, Layout, Place, Row, Table};

/// The key of all the code that is not listed.
const ELSEWHERE: Key = TOTAL + 1;

/// The listed instructions of one real function.
struct Block {
    object: usize,
    /// Each with the position of its chain in `symbolized`, and the level there that is the subject's.
    instructions: Vec<(Instruction, usize, usize)>,
    symbolized: Symbolized,
    /// The key of the first instruction; the others' follow.
    first_key: Key,
}

/// A function, wherever it was sampled, inlined or not; or the real functions that have lines of a file.
pub fn disasm(analysis: &Analysis, settings: &Settings, subject: &Subject) -> Result<Table> {
    match subject {
        Subject::Function(function) => {
            let function = &analysis.code().functions[*function];
            ensure!(
                !function.hosts.is_empty(),
                "`{}` has no instructions that can be read",
                function.body.name
            );
            let only = Some(function.body.pairing_key());
            listing(analysis, settings, function.hosts.clone(), only, function.body.source.as_deref())
        }
        Subject::File { object, path } => {
            let functions = analysis.binary(*object)?.lines_of_source(path).symbolized.functions;
            let hosts = functions.into_iter().filter_map(|function| Some((*object, function.code?)));
            listing(analysis, settings, hosts.collect(), None, Some(path))
        }
    }
}

/// The instructions in `hosts`: all, or `only` those of the function that has this pairing key.
pub fn listing(
    analysis: &Analysis,
    settings: &Settings,
    mut hosts: Vec<(usize, Range<u64>)>,
    only: Option<String>,
    source: Option<&str>,
) -> Result<Table> {
    hosts.sort_by_key(|(object, code)| (*object, code.start));
    hosts.dedup();
    let mut keys = ELSEWHERE + 1;
    let mut blocks = Vec::new();
    for (object, code) in hosts {
        blocks.push(Block::new(analysis, object, code, only.as_deref(), keys)?);
        keys += blocks.last().map_or(0, |block| block.instructions.len());
    }
    blocks.retain(|block| !block.instructions.is_empty());
    let profile = analysis.by_instruction(settings, |Level { place, .. }| {
        place
            .and_then(|(location, _)| key_at(&blocks, analysis.dataset.locations.values[location]))
            .unwrap_or(ELSEWHERE)
    })?;
    let grid = flat_grid(&profile, keys, settings, None).with_names_last();
    let is_hot = grid.heat(ELSEWHERE + 1..keys, settings.disasm_threshold);
    let objects: BTreeSet<_> = blocks.iter().map(|block| block.object).collect();
    let first_object = *objects.first().ok_or_else(|| anyhow!("there are no instructions to list"))?;
    let mut table = grid.table(Layout::Listing, listing_title(analysis, first_object, source));
    let mut sources = FxHashMap::default();
    for block in &blocks {
        let host = &block.symbolized.functions[block.symbolized.frames(0)[0].function];
        let object = &analysis.dataset.objects[block.object].record.path;
        let place = if objects.len() > 1 { format!(" in {object}") } else { String::new() };
        table.rows.push(note(&grid, format!("<Function: {}{place}>", host.name)));
        block.push_rows(analysis, &grid, &is_hot, &mut sources, &mut table.rows);
    }
    Ok(table)
}

/// The key of the instruction that holds a location. A caller's address lies within its call.
fn key_at(blocks: &[Block], location: Location) -> Option<Key> {
    let Location::Code { object, address } = location else { return None };
    let earlier =
        blocks.partition_point(|block| (block.object, block.instructions[0].0.address) <= (object, address));
    let block = blocks[..earlier].last().filter(|block| block.object == object)?;
    let index = block.instructions.partition_point(|(instruction, ..)| instruction.address <= address) - 1;
    let (instruction, ..) = &block.instructions[index];
    (address - instruction.address < instruction.length.into()).then_some(block.first_key + index)
}

impl Block {
    fn new(
        analysis: &Analysis,
        object: usize,
        code: Range<u64>,
        only: Option<&str>,
        first_key: Key,
    ) -> Result<Self> {
        let binary = analysis.binary(object)?;
        let all = binary.disassemble(code);
        let addresses: Vec<_> = all.iter().map(|instruction| instruction.address).collect();
        let symbolized = binary.symbolize(&addresses, Detail::Lines);
        let is_subject: Vec<_> = symbolized
            .functions
            .iter()
            .map(|function| only.is_none_or(|key| function.pairing_key() == key))
            .collect();
        let listed = |(index, instruction)| {
            let depth = symbolized.frames(index).iter().position(|frame| is_subject[frame.function])?;
            Some((instruction, index, depth))
        };
        let instructions = all.into_iter().enumerate().filter_map(listed).collect();
        Ok(Self { object, instructions, symbolized, first_key })
    }

    fn push_rows(
        &self,
        analysis: &Analysis,
        grid: &Grid,
        is_hot: impl Fn(Key) -> bool,
        sources: &mut FxHashMap<String, Option<Source>>,
        rows: &mut Vec<Row>,
    ) {
        let Symbolized { files, functions, .. } = &self.symbolized;
        let mut previous = (None, None);
        for (key, (instruction, chain, depth)) in (self.first_key..).zip(&self.instructions) {
            let chain = &self.symbolized.frames(*chain)[*depth..];
            let (line, inlined) = (chain[0].line, chain[1..].last());
            // The line is repeated where its own code resumes after inlined code.
            if let Some(line) =
                line.filter(|_| line != previous.0 || (inlined.is_none() && previous.1.is_some()))
            {
                let source = sources.entry(files[line.file].clone()).or_insert_with_key(|file| {
                    let source = Source::read(&analysis.dataset, &analysis.binaries, self.object, file);
                    source.inspect_err(|error| warn(&format!("{error:#}"))).ok()
                });
                rows.extend(source.as_ref().map(|source| source_row(grid, source, line.number, None, false)));
            }
            if let Some(frame) = inlined.filter(|_| (line, inlined) != previous) {
                let place = frame
                    .line
                    .map(|line| format!(", line {} in \"{}\"", line.number, file_name(&files[line.file])));
                rows.push(note(
                    grid,
                    format!(
                        "<Inlined: {}{}>",
                        functions[frame.function].short_name,
                        place.unwrap_or_default()
                    ),
                ));
            }
            previous = (line, inlined);
            let entry =
                Entry::Instruction { line: line.map(|line| line.number), address: instruction.address };
            let cells = grid.cells(Some(key), TOTAL, &Label::new(&instruction.text));
            rows.push(Row { place: Place::Listing { entry, is_hot: is_hot(key) }, cells });
        }
    }
}
