//! A row for each file, descriptor or lock.

use std::sync::Arc;

use anyhow::Result;
use erprof_format::{Event, EventKind, Lock, LockKind, SymbolId, Unit};
use rustc_hash::FxHashMap;

use super::meaning::virtual_descriptor;
use super::{IO, JAVA, JAVA_NOTE, SYNC};
use crate::analysis::Analysis;
use crate::code::{Function, FunctionId};
use crate::interner::Interner;
use crate::keywords::Keyword;
use crate::load::Part;
use crate::owner::owners;
use crate::profile::{Flavour, Profile, ROOT, TOTAL, Tree};
use crate::pruning;
use crate::scan::Batch;
use crate::settings::Settings;
use crate::table::{Cell, Column, Table};
use crate::views::grid::Label;
use crate::views::lists::sorted_list;

pub fn files(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    by_descriptor(analysis, settings, "Files", |part, index| part.recording.descriptors[index].name.clone())
}

pub fn descriptors(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    by_descriptor(analysis, settings, "Descriptors", |part, index| {
        let descriptor = &part.recording.descriptors[index];
        let number = descriptor.number.map_or(-1, i64::from);
        format!("{} (IOVFD={}, FD={number})", descriptor.name, virtual_descriptor(part, index as u64))
    })
}

/// A row for each class of Java objects, which is named by the innermost frame of their stacks.
pub fn java_classes(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let settings = with_columns(analysis, settings, &JAVA.recorded(analysis)?);
    let profile = analysis.by_function(&settings)?.inverted(1);
    let class = |function: &Function| Label::new(function.body.name.trim_start_matches("new "));
    let labels: Vec<_> = analysis.code().functions.iter().map(class).collect();
    let mut table = sorted_list("Classes", &profile, &labels, &settings, Some(Flavour::Exclusive));
    table.title.push(JAVA_NOTE.into());
    Ok(table)
}

/// Beside each lock stands the function that waited longest for it.
pub fn locks(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let metrics = SYNC.recorded(analysis)?;
    let (waiters, images) = (waiters(analysis, settings)?, &analysis.dataset.images);
    let lock = |kind: &EventKind, part: &Part, event: &Event| {
        let waiter = waiters[images.of(part.node(event.stack), settings.view_mode)];
        (*kind == EventKind::Sync).then_some((event.values[1], waiter))
    };
    let name = |part: &Part, index: usize| lock_name(analysis, part, &part.recording.locks[index]);
    let subjects = Subjects::new(analysis, settings, lock, name)?;
    let (tree, times) =
        (&subjects.profile.tree, subjects.profile.weights(metrics[0], analysis.dataset.schema.runs()));
    let mut nodes = Vec::from_iter(tree.frames());
    nodes.sort_by_key(|&node| (times[node], subjects.functions[node]));
    let longest: FxHashMap<_, _> = nodes
        .into_iter()
        .map(|node| (&subjects.labels[tree.key(node)].name, subjects.functions[node]))
        .collect();
    let mut table = subjects.table(analysis, settings, &metrics, "Locks");
    table.columns.push(Column::new("Top Waiter"));
    for row in &mut table.rows {
        let waiter = if let Some(Cell::Text(lock)) = row.cells.last() { longest.get(lock) } else { None };
        row.cells.push(waiter.map_or(Cell::Empty, |&waiter| Cell::text(analysis.name(waiter, settings))));
    }
    Ok(table)
}

/// For each stack of the dataset, its innermost function that is the program's own and is not excluded.
fn waiters(analysis: &Analysis, settings: &Settings) -> Result<Vec<FunctionId>> {
    let wrappers = settings.pruning.exclude.as_deref().map(pruning::pattern).transpose()?;
    let (tree, owners) = (&analysis.dataset.tree, owners(analysis, wrappers.as_ref()));
    let enter = |outer, &inner: &FunctionId| {
        if outer == TOTAL || owners[inner] >= owners[outer] { inner } else { outer }
    };
    Ok(tree.inherit(TOTAL, |outer, node| analysis.code().chain(tree.key(node)).iter().fold(outer, enter)))
}

/// A global or a Java class has one name in all processes and builds; any other lock belongs to its process.
fn lock_name(analysis: &Analysis, part: &Part, lock: &Lock) -> String {
    let java_name =
        |class: SymbolId, kind| format!("{} ({kind})", part.recording.symbols[class.index()].name);
    let kind = match lock.kind {
        LockKind::Mutex => "mutex",
        LockKind::ReadWrite => "rwlock",
        LockKind::Condition => "condition",
        LockKind::Semaphore => "semaphore",
        LockKind::Barrier => "barrier",
        LockKind::Join => "join",
        LockKind::Futex => "futex",
        LockKind::Unknown => "lock",
        LockKind::Monitor(class) => return java_name(class, "monitor"),
        LockKind::Notification(class) => return java_name(class, "Object.wait"),
        LockKind::Blocker(class) => return java_name(class, "park"),
    };
    let Some((object, address)) = lock.global else {
        return match lock.address {
            0 => format!("<Any {kind}>"),
            address => {
                format!("{address:#x} in process {} ({kind})", part.first_id + lock.process.index() as u64)
            }
        };
    };
    let (dataset, record) = (&analysis.dataset, &part.recording.objects[object.index()]);
    let same = |other: &crate::load::Object| {
        other.record.identity == record.identity && other.record.name() == record.name()
    };
    let found =
        dataset.objects.iter().position(same).and_then(|object| analysis.binaries.get(dataset, object).ok());
    match found.and_then(|found| found.binary.variable(address)) {
        Some((name, 0)) => format!("{name} ({kind})"),
        Some((name, offset)) => format!("{name} + {offset:#x} ({kind})"),
        None => format!("<{}> + {address:#x} ({kind})", record.name()),
    }
}

/// All of a family's metrics, unless the user has chosen among them.
fn with_columns(analysis: &Analysis, settings: &Settings, metrics: &[usize]) -> Settings {
    let is_ours =
        |keyword: &Keyword| keyword.measure().is_some_and(|measure| metrics.contains(&measure.metric));
    let ours = |keywords: &[Keyword]| keywords.iter().copied().filter(is_ours).collect::<Vec<_>>();
    let chosen = ours(&settings.keywords);
    let is_default =
        chosen.is_empty() || chosen == ours(&crate::keywords::defaults(&[], &analysis.dataset.schema));
    let mut settings = settings.clone();
    settings.show(if is_default {
        Settings::showing(metrics).keywords
    } else {
        [chosen, vec![Keyword::Name]].concat()
    });
    settings
}

fn by_descriptor(
    analysis: &Analysis,
    settings: &Settings,
    noun: &str,
    name: impl Fn(&Part, usize) -> String,
) -> Result<Table> {
    let metrics = IO.recorded(analysis)?;
    let descriptor = |kind: &EventKind, _: &Part, event: &Event| {
        matches!(kind, EventKind::Io { .. }).then_some((event.values[2], TOTAL))
    };
    Ok(Subjects::new(analysis, settings, descriptor, name)?.table(analysis, settings, &metrics, noun))
}

/// Events, summed by the name of the descriptor or lock that each refers to, and by a function.
struct Subjects {
    /// It has a node for each pair of those, whose key numbers `labels`.
    profile: Profile,
    labels: Vec<Label>,
    /// That of each node.
    functions: Vec<FunctionId>,
}

impl Subjects {
    /// For an event that counts, `subject` gives what `name` knows its subject by, and the function.
    fn new(
        analysis: &Analysis,
        settings: &Settings,
        subject: impl Fn(&EventKind, &Part, &Event) -> Option<(u64, FunctionId)> + Sync,
        name: impl Fn(&Part, usize) -> String,
    ) -> Result<Self> {
        let is_left = settings.pruning.event_test(analysis, settings.view_mode)?;
        let (mut names, mut nodes) = (Interner::default(), Interner::default());
        nodes.intern((names.intern("<Total>".to_owned()), TOTAL));
        let samples = analysis.events().samples(
            |sums, Batch { part, stream, events }| {
                for event in events.iter().filter(|event| is_left(part, event)) {
                    let Some((index, function)) = subject(&part.recording.streams[stream], part, event)
                    else {
                        return;
                    };
                    sums.add((function as u64) << 32 | index, event);
                }
            },
            |part, key| nodes.intern((names.intern(name(part, key as u32 as usize)), (key >> 32) as usize)),
        )?;
        let mut tree = Tree::default();
        nodes.values.iter().skip(1).for_each(|&(key, _)| _ = tree.push(ROOT, key));
        Ok(Self {
            profile: Profile::new(analysis.dataset.schema.clone(), Arc::new(tree), samples)?,
            labels: names.values.iter().map(Label::new).collect(),
            functions: nodes.values.iter().map(|&(_, function)| function).collect(),
        })
    }

    fn table(&self, analysis: &Analysis, settings: &Settings, metrics: &[usize], noun: &str) -> Table {
        let has_order =
            settings.sort.keyword.measure().is_none_or(|measure| metrics.contains(&measure.metric));
        let (mut settings, schema) = (with_columns(analysis, settings, metrics), &analysis.dataset.schema);
        // Sorted by the first column, the files of a program that mostly writes would come in no useful order.
        let time = |keyword: &Keyword| {
            let metric = keyword.measure()?.metric;
            let is_time = schema.metrics[metric].unit == Unit::Nanoseconds;
            is_time.then(|| (self.profile.total(metric, schema.runs()), *keyword))
        };
        if let Some((_, longest)) = settings.keywords.iter().filter_map(time).max_by_key(|&(total, _)| total)
            && !has_order
        {
            settings.sort.keyword = longest;
        }
        sorted_list(noun, &self.profile, &self.labels, &settings, Some(Flavour::Exclusive))
    }
}
