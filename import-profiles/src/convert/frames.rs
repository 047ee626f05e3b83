//! The frames of an experiment for the places of a profile.

use anyhow::{Result, ensure};
use erprof_format::{Frame, FrameId, Identity, LoadObject, ObjectId, Symbol, SymbolId, Writer};
use rustc_hash::FxHashMap;

use crate::{Function, Import, Kind, Level, MAX_BYTES, names};

/// The object of functions whose file is not known.
const UNKNOWN_OBJECT: &str = "unknown";

pub struct Frames {
    /// For each place, outermost first. Places in no stack have none.
    pub chains: Vec<Vec<FrameId>>,
    pub executable: ObjectId,
}

struct Definer<'a> {
    writer: &'a mut Writer,
    /// Whether names are to be taken as they are.
    is_literal: bool,
    objects: FxHashMap<&'a str, ObjectId>,
    symbols: FxHashMap<(ObjectId, Function), SymbolId>,
    name_bytes: usize,
}

/// Defines the objects, symbols and frames.
pub fn define<'a>(Import { profile, located, .. }: &'a Import, writer: &'a mut Writer) -> Result<Frames> {
    let binaries: Vec<_> = located.objects.iter().map(|object| writer.object(object.clone())).collect();
    let (objects, symbols) = Default::default();
    let mut definer =
        Definer { writer, is_literal: profile.kind == Kind::Folded, objects, symbols, name_bytes: 0 };
    let program = profile.program_name().unwrap_or(UNKNOWN_OBJECT);
    let executable = located.program.map_or_else(|| definer.object(program), |program| binaries[program]);
    let mut chains = Vec::new();
    for ((place, code), is_used) in profile.places.iter().zip(&located.codes).zip(profile.used_places()) {
        let mut frames = Vec::new();
        if let Some(code) = code {
            frames.push(Frame::Code { object: binaries[code.object], address: code.address });
        } else if is_used {
            let path =
                profile.mapping_of(place).map(|mapping| &*mapping.path).filter(|path| !path.is_empty());
            let is_named = !place.levels.is_empty();
            let object = definer.object(path.unwrap_or(if is_named { program } else { UNKNOWN_OBJECT }));
            let unnamed = (!is_named).then(|| Level::new(&format!("0x{:016x}", place.address), None, 0));
            for (depth, Level { function, line }) in place.levels.iter().chain(&unnamed).enumerate() {
                let symbol = definer.symbol(object, function)?;
                frames.push(Frame::Named {
                    symbol,
                    line: *line,
                    address: place.address,
                    is_inlined: depth > 0,
                });
            }
        }
        chains.push(frames.into_iter().map(|frame| definer.writer.frame(frame)).collect());
    }
    Ok(Frames { chains, executable })
}

impl<'a> Definer<'a> {
    fn object(&mut self, path: &'a str) -> ObjectId {
        let record = || LoadObject { path: path.to_owned(), identity: Identity::Nominal };
        *self.objects.entry(path).or_insert_with(|| self.writer.object(record()))
    }

    fn symbol(&mut self, object: ObjectId, function: &Function) -> Result<SymbolId> {
        let key = (object, function.clone());
        if let Some(&symbol) = self.symbols.get(&key) {
            return Ok(symbol);
        }
        let Function { name, symbol, file } = function;
        // Any number of functions may share one long string.
        self.name_bytes +=
            name.len() + [symbol, file].into_iter().flatten().map(|text| text.len()).sum::<usize>();
        ensure!(self.name_bytes as u64 <= MAX_BYTES, "its names exceed the limit of {} MiB", MAX_BYTES >> 20);
        let mut definition = Symbol::plain(object, name);
        if !self.is_literal {
            names::Names { long: definition.name, short: definition.short_name } = names::of(name);
        }
        definition.mangled = symbol.as_ref().unwrap_or(name).to_string();
        definition.source = file.as_deref().map(str::to_owned);
        Ok(*self.symbols.entry(key).or_insert(self.writer.symbol(definition)))
    }
}
