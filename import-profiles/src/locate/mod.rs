//! Finds the binary that holds each address of a profile, and believes no other build.

mod elf;
mod foreign;
mod signals;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use erprof_format::LoadObject;

use self::elf::Elf;
pub use self::signals::drop_signal_frames;
use crate::{Mapping, Options, Profile};

/// Missing files beyond these are only counted.
const MAX_NAMED_FAILURES: usize = 8;
const MAX_PATH_COMPONENTS: usize = 64;

/// What is known of a profile's own file.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub folder: Option<&'a Path>,
    pub written: Option<SystemTime>,
}

/// An address in a binary.
#[derive(Clone, Copy)]
pub struct Code {
    /// A position in [`Located::objects`].
    pub object: usize,
    pub address: u64,
    is_signal_frame: bool,
}

/// The binaries that were found.
pub struct Located {
    pub objects: Vec<LoadObject>,
    /// Which of them is the program.
    pub program: Option<usize>,
    /// For each place.
    pub codes: Vec<Option<Code>>,
}

impl Located {
    pub fn nowhere(profile: &Profile) -> Self {
        Self { objects: Vec::new(), program: None, codes: vec![None; profile.places.len()] }
    }
}

struct Search<'a> {
    profile: &'a mut Profile,
    origin: Origin<'a>,
    options: &'a Options,
    located: Located,
    failures: Vec<String>,
}

/// Locates every place that has no name. What cannot be found is left as addresses, with a notice.
pub fn binaries(profile: &mut Profile, origin: Origin, options: &Options) -> Result<Located> {
    let open =
        |path: &PathBuf| Elf::open(path).with_context(|| format!("cannot use {path:?} for its symbols"));
    let program = options.program.as_ref().map(open).transpose()?;
    let libraries = options.libraries.iter().map(open).collect::<Result<Vec<_>>>()?;
    let mut by_file = BTreeMap::<_, Vec<usize>>::new();
    let mut unmapped = Vec::new();
    for ((index, place), is_used) in profile.places.iter().enumerate().zip(profile.used_places()) {
        if is_used && (place.levels.is_empty() || options.wants_code && place.address != 0) {
            match profile.mapping_of(place).filter(|mapping| mapping.is_file()) {
                Some(mapping) => by_file.entry(mapping.path.clone()).or_default().push(index),
                None => unmapped.push(index),
            }
        }
    }
    let located = Located::nowhere(profile);
    let mut search = Search { profile, origin, options, located, failures: Vec::new() };
    if let Some(program) = program {
        let mapping = search.mapping_of_program(&program);
        let program = program.with_code_of(mapping.as_ref());
        let places = mapping.as_ref().and_then(|mapping| by_file.remove(&mapping.path));
        search.place_program(&program, mapping, places.unwrap_or_default(), &unmapped)?;
    }
    by_file.into_values().for_each(|places| search.place_mapped_file(&places));
    for library in &libraries {
        search.adopt(library, &unmapped);
    }
    Ok(search.finish(&unmapped))
}

impl Search<'_> {
    fn mapping_of_program(&self, program: &Elf) -> Option<Mapping> {
        let given = self.options.program.as_deref().and_then(Path::file_name);
        let names = [program.path.file_name(), given];
        let files = || self.profile.mappings.iter().filter(|mapping| mapping.is_file());
        (files().find(|mapping| program.has_build_id_of(mapping) == Some(true)))
            .or_else(|| files().find(|mapping| program.path == Path::new(&*mapping.path)))
            .or_else(|| files().find(|mapping| names.contains(&Some(mapping.name().as_ref()))))
            .or_else(|| self.profile.main_mapping())
            .cloned()
    }

    /// The mapping to translate a place by, if it has one that is a file's.
    fn mapping(&self, place: usize) -> Option<&Mapping> {
        self.profile.mapping_of(&self.profile.places[place]).filter(|mapping| mapping.is_file())
    }

    /// Whether it is at the mapped path, and older than the profile.
    fn is_untouched(&self, elf: &Elf, mapping: &Mapping) -> bool {
        let is_older =
            elf.metadata.modified().ok().zip(self.origin.written).is_some_and(|(own, later)| own <= later);
        is_older && elf.is_at(mapping)
    }

    fn fits(&self, elf: &Elf, mapping: &Mapping, places: &[usize]) -> bool {
        elf.has_build_id_of(mapping).unwrap_or_else(|| {
            let is_same_file =
                [0, elf.metadata.ino()].contains(&mapping.inode) && self.is_untouched(elf, mapping);
            is_same_file || self.explains(elf, places)
        })
    }

    /// What to say of a file that fits, but was written at the mapped path after the profile.
    fn change(&self, elf: &Elf, mapping: &Mapping) -> Option<String> {
        let is_in_doubt = self.origin.written.is_some() && elf.has_build_id_of(mapping).is_none();
        (is_in_doubt && elf.is_at(mapping) && !self.is_untouched(elf, mapping)).then(|| {
            format!(
                "{} is newer than the profile; its code still fits, but its names may have changed",
                mapping.path
            )
        })
    }

    fn explains(&self, elf: &Elf, places: &[usize]) -> bool {
        elf.explains(places.iter().map(|&place| (&self.profile.places[place], self.mapping(place))))
    }

    fn place_program(
        &mut self,
        program: &Elf,
        mapping: Option<Mapping>,
        mut places: Vec<usize>,
        unmapped: &[usize],
    ) -> Result<()> {
        let is_within =
            |&place: &usize| program.link_address(self.profile.places[place].address, None).is_some();
        places.extend(unmapped.iter().copied().filter(is_within));
        let given = program.path.display();
        let doubt = match &mapping {
            None if places.is_empty() && !unmapped.is_empty() => {
                Some(format!("none of its addresses lies in {given}, which may be the wrong program"))
            }
            None => (!self.explains(program, &places)).then(|| {
                format!("its stacks do not fit the code of {given}, which may be the wrong program")
            }),
            Some(mapping) => {
                let is_namesake = program.path.ends_with(mapping.name());
                let mapped = &mapping.path;
                if places.is_empty() {
                    let is_it = program.has_build_id_of(mapping).unwrap_or(is_namesake);
                    (!is_it).then(|| {
                        format!(
                            "{given} is the wrong program, and is not used: the profile was taken of {mapped}"
                        )
                    })
                } else if self.fits(program, mapping, &places) {
                    let is_stranger = !is_namesake && program.has_build_id_of(mapping).is_none();
                    let stand_in = is_stranger
                        .then(|| format!("it was taken of {mapped}; {given} is used in its place"));
                    stand_in.or_else(|| self.change(program, mapping))
                } else if program.has_build_id_of(mapping).is_none() && self.is_untouched(program, mapping) {
                    Some(format!("its stacks do not fit the code of {given}, which may be another build"))
                } else if is_namesake {
                    bail!("{given} is the wrong program: it does not match the build that was profiled");
                } else if Path::new(&**mapped).exists() {
                    bail!("{given} is the wrong program: the profile was taken of {mapped}");
                } else {
                    let failure =
                        format!("{given} is the wrong program, and {mapped}, which was profiled, is missing");
                    self.failures.push(failure);
                    return Ok(());
                }
            }
        };
        self.profile.notices.extend(doubt);
        self.located.program = self.adopt(program, &places);
        Ok(())
    }

    /// Where a mapped file may be, best first.
    fn candidates(&self, mapping: &Mapping) -> Vec<PathBuf> {
        let path = Path::new(&*mapping.path);
        let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
        let parts: Vec<_> = parts.take(MAX_PATH_COMPONENTS).collect();
        let tails = (0..parts.len()).map(|start| PathBuf::from_iter(&parts[start..]));
        let given =
            self.options.libraries.iter().filter(|library| library.ends_with(mapping.name())).cloned();
        let prefixed =
            tails.flat_map(|tail| self.options.prefixes.iter().map(move |prefix| prefix.join(&tail)));
        let nearby =
            self.origin.folder.into_iter().chain([Path::new(".")]).map(|folder| folder.join(mapping.name()));
        given.chain(prefixed).chain([path.to_owned()]).chain(nearby).collect()
    }

    fn place_mapped_file(&mut self, places: &[usize]) {
        let Some(mapping) = self.mapping(places[0]).cloned() else { return };
        let mut failure = "is missing";
        for elf in self.candidates(&mapping).iter().flat_map(|path| Elf::open(path)) {
            if self.fits(&elf, &mapping, places) {
                self.profile.notices.extend(self.change(&elf, &mapping));
                let object = self.adopt(&elf, places);
                if self.profile.main_mapping().is_some_and(|main| main.path == mapping.path) {
                    self.located.program = self.located.program.or(object);
                }
                return;
            }
            failure = "does not match the build that was profiled";
        }
        if places.iter().any(|&place| self.profile.places[place].levels.is_empty()) {
            self.failures.push(format!("{} {failure}", mapping.path));
        }
    }

    /// Gives a binary those of the places that lie in its code, and tells which object it has become.
    fn adopt(&mut self, elf: &Elf, places: &[usize]) -> Option<usize> {
        let linked = |&place: &usize| {
            Some((place, elf.link_address(self.profile.places[place].address, self.mapping(place))?))
        };
        let free = places.iter().filter(|&&place| self.located.codes[place].is_none());
        let (places, addresses): (Vec<_>, Vec<_>) = free.filter_map(linked).unzip();
        if !elf.is_native {
            match foreign::symbolize(&elf.path, &addresses, self.options) {
                Ok(chains) => {
                    places
                        .into_iter()
                        .zip(chains)
                        .for_each(|(place, levels)| self.profile.places[place].levels = levels);
                }
                Err(cause) => {
                    self.failures.push(format!("{} is for another processor ({cause:#})", elf.path.display()))
                }
            }
            return None;
        }
        let object = self.located.objects.len();
        self.located.objects.push(elf.record());
        for (place, address) in places.into_iter().zip(addresses) {
            self.located.codes[place] =
                Some(Code { object, address, is_signal_frame: elf.is_signal_frame(address) });
        }
        Some(object)
    }

    fn finish(self, unmapped: &[usize]) -> Located {
        let Self { profile, located, mut failures, .. } = self;
        let is_stray = |&&place: &&usize| {
            let own = &profile.places[place];
            located.codes[place].is_none() && own.levels.is_empty() && own.mapping.is_none()
        };
        if failures.len() > MAX_NAMED_FAILURES {
            let more = failures.split_off(MAX_NAMED_FAILURES).len();
            failures.push(format!("{more} more files cannot be read"));
        }
        match unmapped.iter().filter(is_stray).count() {
            0 => {}
            _ if profile.mappings.is_empty() => failures.push("it has no memory map".into()),
            strays => failures
                .push(format!("its memory map, which may be truncated, lacks {strays} of its addresses")),
        }
        profile
            .notices
            .extend(failures.into_iter().map(|failure| failure + ", so addresses stand for functions"));
        located
    }
}
