//! The state that the commands of `display text` share.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::command::{self, Command};
use super::configure::Preferences;
use super::control::Console;
use super::filters::{self, Filters};
use super::tool::{Call, Tool};
use super::{commands, script};
use crate::analysis::Analysis;
use crate::code::{FunctionId, SearchPath};
use crate::keywords;
use crate::load::{Dataset, Input};
use crate::lookup::function_names;
use crate::settings::Settings;
use crate::table::Table;
use crate::views::{calls, index};

pub struct Session {
    pub analysis: Analysis,
    pub settings: Settings,
    pub console: Console,
    pub filters: Filters,
    pub preferences: Preferences,
    /// The run of calls that `csingle` began, outermost first.
    pub fragment: Vec<FunctionId>,
}

impl Tool for Session {
    type View = fn(&Analysis, &Settings) -> Result<Table>;

    const USAGE: &str = commands::USAGE;
    const NO_INPUT: &str = "name an experiment, as in `display text -functions test.1.er`; see --help";
    const SECTIONS: &[(&str, &[Command])] = commands::SECTIONS;
    const RELICS: &[Command] = commands::RELICS;
    const READS_RC_FILES: bool = true;

    fn open(inputs: &[PathBuf]) -> Result<Self> {
        let mut session = Self::new(Dataset::open(inputs)?);
        script::read_rc_files(&mut session)?;
        Ok(session)
    }

    fn console(&mut self) -> &mut Console {
        &mut self.console
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.analysis.dataset.input_files().map(Path::to_owned).collect()
    }

    fn show(&self, view: &Self::View) -> Result<Table> {
        view(&self.analysis, &self.settings)
    }

    fn check_ready(&self) -> Result<()> {
        ensure!(
            !self.analysis.dataset.parts.is_empty(),
            "no experiment is loaded; name one, as in `display text -functions test.1.er`"
        );
        ensure!(
            !self.filters.has_failed,
            "the last filter or selection failed; set another, or clear it with `filters 1`"
        );
        Ok(())
    }

    fn defined_command(&self, name: &str) -> Option<Call<Self>> {
        self.settings.index_views.iter().find(|view| view.name.eq_ignore_ascii_case(name))?;
        Some((command::find("indxobj").ok()?, vec![name.to_owned()]))
    }

    fn completions(&self, parameter: &str) -> Vec<String> {
        match parameter {
            "FUNCTION" | "FUNCTION|FILE" => function_names(&self.analysis).map(str::to_owned).collect(),
            "NAME" => index::names(&self.settings).map(str::to_owned).collect(),
            _ => Vec::new(),
        }
    }
}

impl Session {
    pub fn new(dataset: Dataset) -> Self {
        let mut session = Self {
            analysis: Analysis::new(dataset, SearchPath::default()),
            settings: Settings::default(),
            console: Console::new(),
            filters: Filters::default(),
            preferences: Preferences::default(),
            fragment: Vec::new(),
        };
        session.preferences.apply(&mut session.settings, &session.analysis.dataset.schema);
        session
    }

    pub fn acknowledge(&self, text: &str) {
        self.console.acknowledge(text);
    }

    pub fn fragment_panel(&self) -> Result<Table> {
        calls::fragment(&self.analysis, &self.settings, &self.fragment)
    }

    pub fn shorten_fragment(&mut self, at_start: bool) -> Result<Table> {
        ensure!(
            self.fragment.len() > 1,
            "the stack fragment has no function to spare; see `csingle` and `cappend`"
        );
        self.fragment.remove(if at_start { 0 } else { self.fragment.len() - 1 });
        self.fragment_panel()
    }

    pub fn change_search(&mut self, change: impl FnOnce(&mut SearchPath)) -> Result<()> {
        if self.analysis.change_search(change) {
            self.fragment.clear();
            filters::apply(self)?;
        }
        Ok(())
    }

    pub fn add_input(&mut self, path: &Path, keep_others: bool) -> Result<()> {
        let others = self.analysis.dataset.inputs.iter().filter(|_| keep_others).cloned();
        self.reload(others.chain([Input::open(path)?]).collect())
    }

    /// Drops an input, or one experiment of a group.
    pub fn drop_input(&mut self, path: &Path) -> Result<()> {
        let real = path.canonicalize().ok();
        let is_it = |other: &Path| other == path || (real.is_some() && other.canonicalize().ok() == real);
        let mut inputs = self.analysis.dataset.inputs.clone();
        inputs.iter_mut().for_each(|input| input.experiments.retain(|experiment| !is_it(experiment.path())));
        inputs.retain(|input| !is_it(&input.path) && !input.experiments.is_empty());
        let left: usize = inputs.iter().map(|input| input.experiments.len()).sum();
        ensure!(left < self.analysis.dataset.runs.len(), "{path:?} is not loaded; see `experiment_list`");
        self.reload(inputs)
    }

    /// Keeps the columns if the new inputs have their metrics, and the filters in any case.
    fn reload(&mut self, inputs: Vec<Input>) -> Result<()> {
        let analysis = Analysis::new(Dataset::load(inputs)?, self.analysis.binaries.search.clone());
        let old = std::mem::replace(&mut self.analysis, analysis).dataset.schema;
        let schema = &self.analysis.dataset.schema;
        let Settings { keywords, has_chosen_columns, sort, .. } = self.settings.clone();
        self.preferences.apply(&mut self.settings, schema);
        if has_chosen_columns && let Ok(kept) = keywords::parse(&keywords::spell(&keywords, &old), schema) {
            self.settings.choose(kept);
        }
        if let Ok(kept) = sort.parse(&sort.keyword.spelling(&old), &self.settings.keywords, schema)
            && !old.metrics.is_empty()
        {
            self.settings.sort = keywords::Sort { keyword: kept.keyword, ..sort };
        }
        self.fragment.clear();
        filters::apply(self)
    }
}
