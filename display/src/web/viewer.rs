//! An analysis, with all that is worth remembering between two questions about it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::OnceLock;

use anyhow::Result;
use erprof_heap_graph::Owner;

use super::about::short_name;
use super::events::EventIndex;
use super::query::{Scope, Selection};
use super::scene::Scene;
use super::timeline::Chart;
use crate::analysis::Analysis;
use crate::code::Function;
use crate::java::ViewMode;
use crate::keywords::{self, Keyword, Measure, Sort};
use crate::owner::owners;
use crate::profile::{Attribution, Children, Flavour, Profile};
use crate::settings::Settings;
use crate::views::function_labels;
use crate::views::grid::Label;

/// Every stack by function, in one view mode. A selection changes only the values on them.
pub struct Calls {
    pub profile: Profile,
    pub children: Children,
    pub labels: Vec<Label>,
    /// The short and the long names in lower case, for searches.
    pub folded_names: Vec<[String; 2]>,
    /// Whether each function only passes an allocation, I/O or a lock on for its caller.
    pub wrappers: Vec<bool>,
    /// Of every function, for all the metrics of a report.
    pub attribution: OnceLock<Attribution>,
}

pub struct Viewer {
    /// Its profile is that of `selection`.
    pub analysis: Analysis,
    pub settings: Settings,
    selection: Selection,
    whole: Profile,
    calls: HashMap<ViewMode, Calls>,
    index: Option<EventIndex>,
}

impl Viewer {
    pub fn new(analysis: Analysis, mut settings: Settings) -> Result<Self> {
        settings.show(keywords::available(&analysis.dataset.schema));
        let whole = analysis.profile_for(&settings)?.clone();
        // Naming the code may warn, and the first answer should hold every warning.
        analysis.code();
        analysis.dataset.warn_of(&settings.metrics(&analysis.dataset.schema));
        Ok(Self {
            analysis,
            settings,
            selection: Selection::default(),
            whole,
            calls: HashMap::new(),
            index: None,
        })
    }

    pub fn sides(&self) -> usize {
        self.settings.sides(&self.whole.schema).len()
    }

    pub fn has_values(&self, metric: &str) -> bool {
        let schema = &self.whole.schema;
        schema.position(metric).is_some_and(|metric| self.whole.total(metric, schema.runs()) > 0)
    }

    fn index(&mut self) -> Result<(&EventIndex, &Analysis)> {
        let index = match self.index.take() {
            Some(index) => index,
            None => EventIndex::new(self.analysis.events())?,
        };
        Ok((self.index.insert(index), &self.analysis))
    }

    fn select(&mut self, selection: &Selection) -> Result<()> {
        if *selection != self.selection {
            let is_comparing = self.sides() > 1;
            let profile = if *selection == Selection::default() {
                self.whole.clone()
            } else {
                let (index, analysis) = self.index()?;
                index.select(analysis.events(), selection, is_comparing)?
            };
            self.analysis.set_profile(profile);
            self.selection = selection.clone();
        }
        Ok(())
    }

    pub fn chart(&mut self, metric: &str) -> Result<Chart<'_>> {
        let (metric, sides) = (self.whole.schema.summable(metric)?, self.sides());
        let (index, analysis) = self.index()?;
        Ok(Chart { index, events: analysis.events(), metric, sides })
    }

    pub fn scene(&mut self, scope: &Scope) -> Result<Scene<'_>> {
        let schema = &self.whole.schema;
        let metric = schema.position(&scope.metric).map_or_else(|| schema.summable(&scope.metric), Ok)?;
        let named = ViewMode::NAMED.into_iter().find(|(name, _)| scope.mode.as_deref() == Some(name));
        let view_mode = named.map_or(self.settings.view_mode, |(_, mode)| mode);
        let mut settings = Settings { view_mode, ..self.settings.clone() };
        if let Entry::Vacant(vacancy) = self.calls.entry(view_mode) {
            let profile = self.analysis.by_level_of(&self.whole, &settings, |level| level.function)?;
            let labels = function_labels(&self.analysis, &settings);
            let functions = &self.analysis.code().functions;
            let fold = |(function, label): (&Function, &Label)| {
                [&*short_name(function), &label.name].map(str::to_lowercase)
            };
            let folded_names = functions.iter().zip(&labels).map(fold).collect();
            let wrappers =
                owners(&self.analysis, None).iter().map(|&owner| owner != Owner::Program).collect();
            vacancy.insert(Calls {
                children: profile.tree.children(),
                profile,
                labels,
                folded_names,
                wrappers,
                attribution: OnceLock::new(),
            });
        }
        self.select(&scope.selection)?;
        let measure = |flavour| Keyword::Measure(Measure { metric, flavour, value: true, percent: true });
        settings.keywords = vec![measure(Flavour::Exclusive), measure(Flavour::Inclusive), Keyword::Name];
        settings.sort = Sort::default_among(&settings.keywords);
        let calls = &self.calls[&view_mode];
        let selected =
            self.analysis.dataset.images.apply(self.analysis.profile_for(&settings)?, view_mode)?;
        let profile = calls.profile.narrowed(&*settings.pruning.apply(&self.analysis, &selected)?);
        Ok(Scene { analysis: &self.analysis, settings, metric, profile, calls })
    }
}
