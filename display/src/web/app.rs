//! Answers the page's queries.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::Inputs;
use super::about::{About, Names};
use super::figures::{Costs, Entry, printable_lines};
use super::heap::{self, HeapAnswer};
use super::listing::Listing;
use super::query::{Query, Question, Scope};
use super::scene::{Functions, Matches, Node, Panel, Picture, Total};
use super::timeline::{Lane, Timeline};
use super::viewer::Viewer;
use crate::code::FunctionId;
use crate::heap::{Explorer, is_mono_log};
use crate::messages::{self, printable};
use crate::profile::Reach;
use crate::settings::Compare;
use crate::text::{Session, Tool};
use crate::views::{disasm, source};

/// A frame with less than this share of the flame graph is narrower than a pixel.
const FLAME_SHARE: f64 = 1. / 1500.;
const MAX_NODES: usize = 20_000;

pub struct App {
    inputs: Vec<String>,
    /// A Mono log has no profile.
    pub viewer: Option<Viewer>,
    pub explorer: Option<Explorer>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    About(About),
    Totals(Vec<Total>),
    Timeline(Timeline),
    Lanes(Vec<Lane>),
    Functions(Functions),
    Function(Entry<Costs>),
    Search(Matches),
    Tree(Vec<Node>),
    Panel(Panel),
    Graph(Picture),
    Listing(Listing),
    Heap(HeapAnswer),
}

impl Answer {
    /// The functions that the page needs names for.
    pub fn functions(&self) -> Vec<FunctionId> {
        match self {
            Self::Functions(list) => list.rows.iter().map(|row| row.id).collect(),
            Self::Function(function) => vec![function.id],
            Self::Tree(nodes) => nodes.iter().filter_map(|node| node.id).collect(),
            Self::Panel(Panel { callers, callees }) => {
                callers.iter().map(|row| row.id).chain(callees.iter().map(|row| row.id)).collect()
            }
            Self::Graph(picture) => picture.functions.clone(),
            _ => Vec::new(),
        }
    }
}

/// An answer, or why there is none.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Answer(Answer),
    Error(String),
}

impl From<Result<Answer>> for Outcome {
    fn from(result: Result<Answer>) -> Self {
        result.map_or_else(|error| Self::Error(printable(&format!("{error:#}")).into()), Self::Answer)
    }
}

/// What comes with any number of answers.
#[derive(Serialize)]
pub struct Glossary {
    names: BTreeMap<FunctionId, Names>,
    warnings: Vec<String>,
}

impl App {
    pub fn open(Inputs { sum, paths }: &Inputs) -> Result<Self> {
        let inputs =
            paths.iter().map(|path| printable(&path.components().as_path().to_string_lossy()).into());
        let inputs = inputs.collect();
        if let Some(log) = paths.iter().find(|path| is_mono_log(path)) {
            ensure!(paths.len() == 1, "{log:?} is a Mono log, which must be the only input");
            return Ok(Self { inputs, viewer: None, explorer: Some(Explorer::open(log, None)?) });
        }
        let Session { analysis, mut settings, .. } = Session::open(paths)?;
        settings.compare = if paths.len() == 2 && !sum { Compare::On } else { Compare::Off };
        let explorer = Explorer::of(&analysis)?;
        Ok(Self { inputs, viewer: Some(Viewer::new(analysis, settings)?), explorer })
    }

    pub fn about(&self) -> Result<About> {
        let mut about = self.viewer.as_ref().map(About::of).transpose()?.unwrap_or_default();
        about.inputs = self.inputs.clone();
        about.heap = self.explorer.as_ref().map(Explorer::last_snapshot);
        Ok(about)
    }

    /// Does the work that the first screen needs, which a browser takes as long to ask for.
    pub fn warm_up(&mut self) -> Result<()> {
        let metric = self.about()?.metrics.into_iter().next();
        if let Some((viewer, metric)) = self.viewer.as_mut().zip(metric) {
            viewer.scene(&Scope { metric: metric.name, ..Scope::default() })?.profile.tree.outermost();
        }
        Ok(())
    }

    /// The reply to a query, both in JSON.
    pub fn reply(&mut self, query: &[u8]) -> Vec<u8> {
        #[derive(Serialize)]
        struct Reply {
            #[serde(flatten)]
            outcome: Outcome,
            #[serde(flatten)]
            glossary: Glossary,
        }
        let query = serde_json::from_slice(query).context("this address names no view of the profile");
        let answer = query.and_then(|query| self.answer(query));
        let glossary = self.glossary(answer.as_ref().map(Answer::functions).unwrap_or_default());
        serde_json::to_vec(&Reply { outcome: answer.into(), glossary })
            .expect("every key is a word or a number")
    }

    pub fn glossary(&self, functions: impl IntoIterator<Item = FunctionId>) -> Glossary {
        let mut names = BTreeMap::new();
        if let Some(Viewer { analysis, settings, .. }) = &self.viewer {
            for id in functions {
                names.entry(id).or_insert_with(|| Names::of(analysis, settings, id));
            }
        }
        Glossary { names, warnings: printable_lines(&messages::warnings()) }
    }

    pub fn answer(&mut self, query: Query) -> Result<Answer> {
        match query {
            Query::About => self.about().map(Answer::About),
            Query::Profile { scope, question } => {
                ask(self.viewer.as_mut().context("this input has no profile")?, &scope, question)
            }
            Query::Heap { question } => {
                let explorer = self.explorer.as_mut().context("this input has no heap snapshots")?;
                heap::ask(explorer, question).map(Answer::Heap)
            }
        }
    }
}

pub fn ask(viewer: &mut Viewer, scope: &Scope, question: Question) -> Result<Answer> {
    if matches!(question, Question::Flame { .. } | Question::Tree { .. } | Question::Graph { .. }) {
        viewer.analysis.dataset.schema.summable(&scope.metric)?;
    }
    let reach = Reach { nodes: MAX_NODES, ..Reach::default() };
    Ok(match question {
        Question::Timeline { span } => Answer::Timeline(viewer.chart(&scope.metric)?.timeline(span)?),
        Question::Lanes => Answer::Lanes(viewer.chart(&scope.metric)?.lanes_within(scope.selection.range)?),
        Question::Totals => Answer::Totals(viewer.scene(scope)?.totals()),
        Question::Functions(list) => Answer::Functions(viewer.scene(scope)?.functions(&list)),
        Question::Sites(list) => Answer::Functions(viewer.scene(scope)?.sites(&list)?),
        Question::Function { id } => Answer::Function(viewer.scene(scope)?.function(id)?),
        Question::Search { text } => Answer::Search(viewer.scene(scope)?.search(&text)),
        Question::Flame { inverted, focus } => {
            let reach = Reach { inverted, focus, listed_from: FLAME_SHARE, kept_from: FLAME_SHARE, ..reach };
            Answer::Tree(viewer.scene(scope)?.tree(&reach))
        }
        Question::Tree { inverted, open, open_from } => Answer::Tree(viewer.scene(scope)?.tree(&Reach {
            inverted,
            open,
            listed_from: open_from,
            ..reach
        })),
        Question::Callers { id } => Answer::Panel(viewer.scene(scope)?.panel(id)?),
        Question::Graph { id } => Answer::Graph(viewer.scene(scope)?.graph(id)?),
        Question::Source { id } => Answer::Listing(viewer.scene(scope)?.listing(id, source::source)?),
        Question::Disassembly { id } => Answer::Listing(viewer.scene(scope)?.listing(id, disasm::disasm)?),
    })
}
