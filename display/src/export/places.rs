//! Stacks in which every level, real or inlined, keeps its address and its line.

use anyhow::Result;
use erprof_symbols::Function as Body;

use crate::analysis::{Analysis, Level};
use crate::code::FunctionId;
use crate::interner::Interner;
use crate::load::Location;
use crate::profile::{Profile, TOTAL};
use crate::settings::Settings;

/// One function at one address.
pub struct Place<'a> {
    pub id: FunctionId,
    pub function: &'a Body,
    /// In the dataset.
    pub object: Option<usize>,
    /// As its load object counts addresses, or 0.
    pub address: u64,
    /// In the function's own file, or 0.
    pub line: u32,
    /// Whether it is inlined into the level that calls it.
    pub is_inlined: bool,
}

pub struct Places<'a> {
    /// Its keys number `places`.
    pub profile: Profile,
    pub places: Vec<Place<'a>>,
}

impl<'a> Places<'a> {
    /// `profile` has the dataset's locations for keys.
    pub fn new(analysis: &'a Analysis, profile: &Profile, metrics: &[usize]) -> Result<Self> {
        let lines = analysis.lines();
        let mut levels = Interner::default();
        levels.intern((TOTAL, None));
        let key = |level: Level| levels.intern((level.function, level.place));
        let profile = analysis.by_level_of(profile, &Settings::showing(metrics), key)?;
        let place = |&(id, at): &(FunctionId, Option<(usize, usize)>)| {
            let function = &analysis.code().functions[id];
            let (object, address, is_inlined) =
                match at.map(|(location, depth)| (analysis.dataset.locations.values[location], depth)) {
                    Some((Location::Code { object, address }, depth)) => (Some(object), address, depth > 0),
                    Some((Location::Named { object, address, is_inlined, .. }, _)) => {
                        (Some(object), address, is_inlined)
                    }
                    _ => (function.object, 0, false),
                };
            let line = at.and_then(|(location, depth)| lines.chain(location)[depth]);
            let line =
                line.filter(|line| function.body.source.as_ref() == Some(&lines.files.values[line.file]));
            Place {
                id,
                function: &function.body,
                object,
                address,
                line: line.map_or(0, |line| line.number),
                is_inlined,
            }
        };
        Ok(Self { profile, places: levels.values.iter().map(place).collect() })
    }
}
