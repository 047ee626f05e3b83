//! A dataset with its names and its filter. Each is worked out when a view first needs it.

use std::cell::OnceCell;

use anyhow::{Result, anyhow};
use erprof_symbols::{Binary, Detail};

use crate::code::{self, Binaries, Code, Function, FunctionId, Lines, SearchPath};
use crate::filter::Expression;
use crate::load::Dataset;
use crate::profile::{Key, Profile};
use crate::scan::Events;
use crate::settings::{NameForm, Settings, Visibility};

/// One function of a stack, real or inlined.
#[derive(Clone, Copy)]
pub struct Level {
    pub function: FunctionId,
    /// Its location, and its position in that location's chain. A hidden load object has none.
    pub place: Option<(usize, usize)>,
}

/// What a stack has passed through, as far as hiding goes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Passage {
    #[default]
    Begun,
    /// It is at this location, which is shown.
    Shown(u32),
    /// It is within the load object that has this row.
    Hidden(u32),
    /// It has entered a load object of which only the API is shown.
    Ended,
}

pub struct Analysis {
    pub dataset: Dataset,
    pub binaries: Binaries,
    code: OnceCell<Code>,
    filter: Option<Expression>,
    profile: OnceCell<Profile>,
    sum: OnceCell<Profile>,
}

impl Analysis {
    pub fn new(dataset: Dataset, search: SearchPath) -> Self {
        let binaries = Binaries::new(&dataset, search);
        let (code, profile, sum) = Default::default();
        Self { dataset, binaries, code, filter: None, profile, sum }
    }

    pub fn set_filter(&mut self, filter: Option<Expression>) {
        (self.filter, self.profile, self.sum) = (filter, OnceCell::new(), OnceCell::new());
    }

    /// Makes the views show this share of the profile, which has the same stacks.
    pub fn set_profile(&mut self, profile: Profile) {
        self.profile = profile.into();
    }

    /// Changes where files are sought. Tells whether that renumbers the functions.
    pub fn change_search(&mut self, change: impl FnOnce(&mut SearchPath)) -> bool {
        change(&mut self.binaries.search);
        self.binaries.forget_failures() && self.code.take().is_some()
    }

    /// The events that pass the filter.
    pub fn events(&self) -> Events<'_> {
        Events { dataset: &self.dataset, filter: self.filter.as_ref() }
    }

    /// Their profile, whose keys are the dataset's locations.
    pub fn profile(&self) -> Result<&Profile> {
        made_once(&self.profile, || self.events().profile())
    }

    /// The same for a reader that does not tell the experiments apart. It may be far smaller.
    pub fn sum(&self) -> Result<&Profile> {
        if self.profile.get().is_some() || !self.dataset.is_crowd() {
            return self.profile();
        }
        made_once(&self.sum, || self.events().sum())
    }

    /// Whichever of the two has the sides that the settings show.
    pub fn profile_for(&self, settings: &Settings) -> Result<&Profile> {
        if settings.is_comparing(&self.dataset.schema) { self.profile() } else { self.sum() }
    }

    /// A load object, if its recorded build can be found.
    pub fn binary(&self, object: usize) -> Result<&Binary> {
        let name = self.dataset.objects[object].record.name();
        let found = self
            .binaries
            .get(&self.dataset, object)
            .map_err(|reason| anyhow!("cannot read {name}: {reason}"))?;
        Ok(&found.binary)
    }

    pub fn code(&self) -> &Code {
        self.code.get_or_init(|| {
            Code::new(
                &self.dataset,
                &code::symbolize(&self.dataset, &self.binaries, Detail::Functions, |_| true),
            )
        })
    }

    /// Gives a number to a function that has no samples.
    pub fn adopt(&mut self, function: Function) -> FunctionId {
        self.code();
        let functions = &mut self.code.get_mut().expect("it was just made").functions;
        functions.push(function);
        functions.len() - 1
    }

    /// The lines of every location.
    pub fn lines(&self) -> Lines<'_> {
        let answers = code::symbolize(&self.dataset, &self.binaries, Detail::Lines, |_| true);
        Lines::new(self.code.get_or_init(|| Code::new(&self.dataset, &answers)), &answers)
    }

    /// The lines of only the locations at which there is a `wanted` function.
    pub fn lines_in(&self, wanted: impl Fn(&Function) -> bool) -> Lines<'_> {
        let code = self.code();
        let wanted: Vec<bool> = code.functions.iter().map(wanted).collect();
        let at = |location| code.chain(location).iter().any(|&function| wanted[function]);
        Lines::new(code, &code::symbolize(&self.dataset, &self.binaries, Detail::Lines, at))
    }

    /// A function's name, in the form that the settings ask for.
    pub fn name(&self, function: FunctionId, settings: &Settings) -> String {
        let function @ Function { body, object, .. } = &self.code().functions[function];
        let name = match settings.name_form {
            NameForm::Long => &body.name,
            NameForm::Short => &body.short_name,
            NameForm::Mangled => &body.mangled,
        };
        match object.filter(|_| settings.soname && !function.is_synthetic()) {
            Some(object) => format!("{name} [<{}>]", self.dataset.objects[object].record.name()),
            None => name.clone(),
        }
    }

    /// The profile of the shown metrics, with a [`FunctionId`] for each key.
    pub fn by_function(&self, settings: &Settings) -> Result<Profile> {
        self.by_level(settings, |level| level.function)
    }

    /// The profile of the shown metrics, with a frame for each visible level of each stack.
    pub fn by_level(&self, settings: &Settings, key: impl FnMut(Level) -> Key) -> Result<Profile> {
        self.by_level_of(self.profile_for(settings)?, settings, key)
    }

    /// The same for any profile of the dataset's recorded stacks.
    pub fn by_level_of(
        &self,
        profile: &Profile,
        settings: &Settings,
        key: impl FnMut(Level) -> Key,
    ) -> Result<Profile> {
        self.regrouped(profile, settings, key, Code::continues)
    }

    /// As [`by_level`](Self::by_level), but with every call instruction, even one within a function.
    pub fn by_instruction(&self, settings: &Settings, key: impl FnMut(Level) -> Key) -> Result<Profile> {
        self.regrouped(self.profile_for(settings)?, settings, key, |_, _, _| false)
    }

    /// A location that `continues` its caller's takes the place of that one's last level.
    fn regrouped(
        &self,
        profile: &Profile,
        settings: &Settings,
        mut key: impl FnMut(Level) -> Key,
        continues: impl Fn(&Code, usize, usize) -> bool,
    ) -> Result<Profile> {
        let (dataset, code) = (&self.dataset, self.code());
        let objects = dataset.objects.iter().map(|object| settings.visibility_of(object.record.name()));
        let visibility: Vec<_> = objects.zip(&code.object_rows).collect();
        let metrics = settings.metrics(&dataset.schema);
        dataset.warn_of(&metrics);
        let viewed = dataset.images.apply(profile, settings.view_mode)?;
        let pruned = settings.pruning.apply(self, &viewed)?;
        // For each location that was met: the passage that follows it, and where its keys are.
        let (mut known, mut keys) = (vec![None; dataset.locations.values.len()], Vec::new());
        Ok(pruned.regrouped(&metrics, |tree, (caller, passage), location| {
            if passage == Passage::Ended {
                return (caller, passage);
            }
            let (after, own) = known[location].get_or_insert_with(|| {
                let object = dataset.locations.values[location].object();
                let (visibility, &row) = object.map_or((Visibility::Show, &0), |object| visibility[object]);
                let chain = code.chain(location).iter().enumerate();
                let levels =
                    chain.map(|(depth, &function)| Level { function, place: Some((location, depth)) });
                let start = keys.len();
                let after = match visibility {
                    Visibility::Show => {
                        keys.extend(levels.map(&mut key));
                        Passage::Shown(location as u32)
                    }
                    Visibility::Hide => {
                        keys.push(key(Level { function: row, place: None }));
                        Passage::Hidden(row as u32)
                    }
                    Visibility::Api => {
                        keys.extend(levels.take(1).map(&mut key));
                        Passage::Ended
                    }
                };
                (after, start..keys.len())
            });
            let caller = match passage {
                Passage::Hidden(_) if *after == passage => return (caller, passage),
                Passage::Shown(from) if continues(code, from as usize, location) => {
                    tree.tree().parent(caller)
                }
                _ => caller,
            };
            (keys[own.clone()].iter().fold(caller, |caller, &key| tree.call(caller, key)), *after)
        }))
    }
}

fn made_once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
