//! The one-file report: the page, with the answers that need no server.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde::Serializer;
use sirocco::Format;
use sirocco::deflate::{Level, Writer};

use super::about::MetricName;
use super::app::{Answer, App, Outcome, ask};
use super::heap::HeapQuery;
use super::listing::Listing;
use super::page::{Page, SIGNATURE};
use super::query::{Figure, FunctionList, Order, Query, Question, Scope};
use super::viewer::Viewer;
use crate::code::{FunctionId, SharedSources};
use crate::heap::View;
use crate::messages::say;
use crate::output;
use crate::profile::Reach;
use crate::views::{disasm, source};

/// How much a report holds of its first metric. All others, and all other view modes, share as much again.
const NODES: usize = 40_000;
const FUNCTIONS: usize = 10_000;
const PANELS: usize = 3_000;
const PANEL_ROWS: usize = 60_000;
const LISTINGS: usize = 30;
const LISTINGS_TRIED: usize = 150;
const LISTING_BYTES: usize = 1 << 20;
/// However many metrics there are, each has this part of the listings.
const MAX_LISTING_SHARE: usize = 6;

const SITES: usize = 200;

/// Heap snapshots, from the last, and the rows of each of their views.
const SNAPSHOTS: usize = 10;
const HEAP_ROWS: usize = 500;

/// Sends answers to be packed, under the keys that `web/report.js` seeks them by.
struct Answers {
    outcomes: Sender<(String, Outcome)>,
    functions: BTreeSet<FunctionId>,
}

impl Answers {
    fn add(&mut self, key: String, answer: Result<Answer>) {
        self.functions.extend(answer.iter().flat_map(Answer::functions));
        // If the packer has gone, its own result says why.
        let _ = self.outcomes.send((key, answer.into()));
    }

    /// Adds the views of a metric, with one part in `share` of each limit.
    fn add_profile(
        &mut self,
        viewer: &mut Viewer,
        scope: &Scope,
        share: usize,
        metric: &MetricName,
    ) -> Result<()> {
        let key =
            |view: &str| format!("{}/{}/{view}", scope.mode.as_deref().unwrap_or_default(), scope.metric);
        self.add(key("totals"), ask(viewer, scope, Question::Totals));
        if metric.divisor.is_none() {
            self.add(key("timeline"), ask(viewer, scope, Question::Timeline { span: None }));
            self.add(key("graph"), ask(viewer, scope, Question::Graph { id: None }));
            for (view, inverted) in [("tree", false), ("inverted", true)] {
                let reach = Reach { inverted, nodes: NODES / share, ..Reach::default() };
                self.add(key(view), Ok(Answer::Tree(viewer.scene(scope)?.tree(&reach))));
            }
        }
        let scene = viewer.scene(scope)?;
        let functions = scene.foremost(FUNCTIONS / share);
        let mut ids: Vec<_> = functions.rows.iter().map(|row| row.id).collect();
        self.add(key("functions"), Ok(Answer::Functions(functions)));
        if metric.is_traced {
            let order = Order { figure: Figure::Swing, ..Order::default() };
            let sites = scene.sites(&FunctionList { search: String::new(), order, limit: SITES })?;
            ids.retain(|&id| sites.rows.iter().all(|site| site.id != id));
            ids.splice(..0, sites.rows.iter().map(|site| site.id));
            self.add(key("sites"), Ok(Answer::Functions(sites)));
        }
        ids.truncate(PANELS / share);
        let (make_panels, mut panels) = (scene.panels(&ids, PANEL_ROWS / share), Vec::new());
        let views = [("source", source::source as fn(&_, &_, &_) -> _), ("disassembly", disasm::disasm)];
        rayon::in_place_scope(|beside| {
            beside.spawn(|_| panels = make_panels());
            let mut views = views.into_iter().filter(|_| scene.analysis.binaries.shared.is_some());
            views.try_for_each(|(view, list)| {
                self.add_listings(&key(view), &ids, share, |id| scene.listing(id, list))
            })
        })?;
        for (id, panel) in ids.iter().zip(panels) {
            self.add(key(&format!("callers/{id}")), Ok(Answer::Panel(panel)));
        }
        Ok(())
    }

    /// Adds the first listings that can be made and that fit, and why those before them cannot.
    fn add_listings(
        &mut self,
        key: &str,
        ids: &[FunctionId],
        share: usize,
        list: impl Fn(FunctionId) -> Result<Listing>,
    ) -> Result<()> {
        let share = share.min(MAX_LISTING_SHARE);
        let (mut wanted, mut room) = (LISTINGS / share, LISTING_BYTES / share);
        for &id in ids.iter().take(LISTINGS_TRIED / share) {
            let listing = list(id);
            let bytes = listing.as_ref().map_or(Ok(Vec::new()), serde_json::to_vec)?.len();
            wanted -= usize::from(listing.is_ok());
            if let Some(left) = room.checked_sub(bytes) {
                room = left;
                self.add(format!("{key}/{id}"), listing.map(Answer::Listing));
            }
            if wanted == 0 {
                break;
            }
        }
        Ok(())
    }

    fn add_heap(&mut self, app: &mut App) {
        let Some(explorer) = &app.explorer else { return };
        let snapshots = explorer.snapshots().rows.len();
        for set in (1..=snapshots).rev().take(SNAPSHOTS).map(|number| number.to_string()) {
            for (name, by) in [
                ("classes", View::Classes),
                ("functions", View::Functions),
                ("stacks", View::Stacks),
                ("retained", View::Retained),
                ("dominators", View::Dominators),
                ("paths", View::Paths),
                ("roots", View::Roots),
                ("growth", View::Growth(None)),
                ("objects", View::Objects),
            ] {
                let question = HeapQuery::Breakdown { set: set.clone(), by, limit: HEAP_ROWS };
                self.add(format!("heap/{set}/{name}"), app.answer(Query::Heap { question }));
            }
        }
        self.add("heap/sets".into(), app.answer(Query::Heap { question: HeapQuery::Sets }));
    }
}

/// The answers, as compressed JSON. Another thread packs each while the next is worked out.
fn pack(app: &mut App, sources: Option<SharedSources>) -> Result<Vec<u8>> {
    let (outcomes, arrivals) = mpsc::channel();
    let packer = thread::Builder::new().spawn(|| {
        let mut json = BufWriter::new(Writer::new(Format::Gzip, Level::DEFAULT, Vec::new()));
        json.write_all(b"[")?;
        serde_json::Serializer::new(&mut json).collect_map(arrivals)?;
        json.write_all(b",").map(|()| json)
    })?;
    let functions = answer_all(app, sources, Answers { outcomes, functions: BTreeSet::new() })?;
    let glossary = serde_json::to_vec(&app.glossary(functions))?;
    let mut json = packer.join().unwrap_or_else(|panic| resume_unwind(panic))?;
    json.write_all(&glossary)?;
    json.write_all(b"]")?;
    Ok(json.into_inner().map_err(io::Error::from)?.finish()?)
}

/// Gives the functions that the answers mention.
fn answer_all(
    app: &mut App,
    sources: Option<SharedSources>,
    mut answers: Answers,
) -> Result<BTreeSet<FunctionId>> {
    let mut about = app.about()?;
    about.lacks_source = sources.is_none();
    let modes: Vec<_> =
        about.modes.iter().cloned().map(Some).chain(about.modes.is_empty().then_some(None)).collect();
    let views: Vec<_> =
        modes.iter().flat_map(|mode| about.metrics.iter().map(move |metric| (mode, metric))).collect();
    if let Some(viewer) = &mut app.viewer {
        viewer.analysis.binaries.shared = sources.map(Mutex::new);
        let others = views
            .iter()
            .skip(1)
            .filter(|(_, metric)| viewer.has_values(metric.divisor.as_ref().unwrap_or(&metric.name)))
            .count();
        for (index, &(mode, metric)) in views.iter().enumerate() {
            let scope = Scope { metric: metric.name.clone(), mode: mode.clone(), ..Scope::default() };
            answers.add_profile(viewer, &scope, if index == 0 { 1 } else { others.max(1) }, metric)?;
        }
    }
    answers.add_heap(app);
    answers.add("about".into(), Ok(Answer::About(about)));
    Ok(answers.functions)
}

/// Fails if writing to `path` would lose anything but an earlier report.
pub fn check_replaceable(path: &Path) -> Result<()> {
    let is_file = match path.metadata() {
        _ if output::is_stdout(path) => false,
        Err(error) if error.kind() == ErrorKind::NotFound => false,
        found => found.with_context(|| format!("cannot write {path:?}"))?.is_file(),
    };
    if is_file {
        let mut start = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut start));
        read.with_context(|| format!("cannot tell whether {path:?} is an earlier report"))?;
        ensure!(
            start.is_empty() || start == SIGNATURE.as_bytes(),
            "{path:?} exists, and is not a report of ours; remove it, or name another file with -o"
        );
    }
    Ok(())
}

/// Without `sources`, it holds neither source nor instructions.
pub fn write(mut app: App, path: &Path, sources: Option<SharedSources>) -> Result<()> {
    let page = Page::new(Some(&pack(&mut app, sources)?))?;
    let inputs = app.viewer.iter().flat_map(|viewer| viewer.analysis.dataset.input_files());
    let mut out = output::open(path, true, inputs)?;
    let written = if !output::is_stdout(path) && path.is_file() {
        replace(path, &page.html)
    } else {
        out.write_all(page.html.as_bytes()).and_then(|()| out.flush())
    };
    written.with_context(|| format!("cannot write {path:?}"))?;
    if !output::is_stdout(path) {
        say(&format!("Wrote {}", path.display()));
    }
    let shared = app.viewer.and_then(|viewer| viewer.analysis.binaries.shared?.into_inner().ok());
    let SharedSources { admitted, doubted, .. } = shared.unwrap_or_default();
    for (files, heading) in [
        (admitted, "It holds lines of these files, which --no-source leaves out:"),
        (doubted, "It lacks these, since the inputs are not known to be yours; --trust-inputs takes them:"),
    ] {
        if !files.is_empty() {
            say(heading);
            files.iter().for_each(|file| say(&format!("  {}", file.display())));
        }
    }
    Ok(())
}

/// Leaves a file as it was, unless all of its new text can be written.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let real = path.canonicalize()?;
    let mut draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    draft.as_file_mut().write_all(text.as_bytes())?;
    draft.as_file().set_permissions(real.metadata()?.permissions())?;
    Ok(draft.persist(real).map(drop)?)
}
