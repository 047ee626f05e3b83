//! The state that commands share.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::command::{Action, Command};
use super::configure::Preferences;
use super::filters::{self, Filters};
use crate::analysis::Analysis;
use crate::code::{FunctionId, SearchPath};
use crate::keywords;
use crate::load::{Dataset, Input};
use crate::messages;
use crate::render::Printer;
use crate::settings::Settings;
use crate::table::Table;
use crate::views::calls;

pub struct Session {
    pub analysis: Analysis,
    pub settings: Settings,
    pub printer: Printer,
    pub filters: Filters,
    pub preferences: Preferences,
    /// The run of calls that `csingle` began, outermost first.
    pub fragment: Vec<FunctionId>,
    /// The scripts that are running, outermost first.
    pub scripts: Vec<PathBuf>,
    /// Files that no output may replace, beside the dataset's.
    pub protected: Vec<PathBuf>,
    /// An rc file is being read, so commands are quiet and may name what is not loaded.
    pub is_starting: bool,
    pub has_quit: bool,
    has_failed: bool,
}

impl Session {
    pub fn new(dataset: Dataset) -> Self {
        let mut session = Self {
            analysis: Analysis::new(dataset, SearchPath::default()),
            settings: Settings::default(),
            printer: Printer::new(),
            filters: Filters::default(),
            preferences: Preferences::default(),
            fragment: Vec::new(),
            scripts: Vec::new(),
            protected: Vec::new(),
            is_starting: false,
            has_quit: false,
            has_failed: false,
        };
        session.preferences.apply(&mut session.settings, &session.analysis.dataset.schema);
        session
    }

    /// Runs a command that has all the arguments it needs.
    pub fn run(&mut self, command: &Command, words: &[String]) -> Result<()> {
        let table = match command.action {
            Action::Change(change) => return change(self, words),
            Action::Relic => {
                self.acknowledge(&format!(
                    "`{}` is a relic of gprofng's, and does nothing here",
                    command.name()
                ));
                return Ok(());
            }
            Action::View(view) => self.check_ready().and_then(|()| view(&self.analysis, &self.settings))?,
            Action::Report(report) => self.check_ready().and_then(|()| report(self, words))?,
        };
        self.print(command.name(), &table)
    }

    /// Runs a command of a script or of the command line. Later commands go on after a report that
    /// failed; after a change that failed they would print something else than was asked for.
    pub fn run_in_batch(&mut self, command: &Command, words: &[String], place: Option<&str>) -> Result<()> {
        let Err(mut error) = self.run(command, words) else { return Ok(()) };
        let is_fatal = matches!(command.action, Action::Change(_)) || error.is::<io::Error>();
        if let Some(place) = place {
            error = error.context(place.to_owned());
        }
        if is_fatal {
            return Err(error);
        }
        messages::error(&error);
        self.has_failed = true;
        Ok(())
    }

    pub fn status(&self) -> ExitCode {
        if self.has_failed { crate::ERROR_STATUS.into() } else { ExitCode::SUCCESS }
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

    pub fn print(&mut self, view: &str, table: &Table) -> Result<()> {
        self.printer.print(view, table).context("cannot write the report")
    }

    /// Confirms a change, on stderr so that it never mixes with a report.
    pub fn acknowledge(&self, text: &str) {
        if !self.is_starting {
            messages::say(text);
        }
    }

    pub fn redirect(&mut self, path: &Path, append: bool) -> Result<()> {
        let inputs = self.analysis.dataset.input_files().chain(self.protected.iter().map(PathBuf::as_path));
        self.printer.redirect(path, append, inputs)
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
        let Settings { keywords, sort, .. } = self.settings.clone();
        let was_chosen = keywords != keywords::defaults(&self.preferences.metrics, &old);
        self.preferences.apply(&mut self.settings, schema);
        if was_chosen && let Ok(kept) = keywords::parse(&keywords::spell(&keywords, &old), schema) {
            self.settings.show(kept);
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
