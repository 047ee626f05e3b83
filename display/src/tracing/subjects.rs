//! A row for each file, descriptor or lock.

use std::sync::Arc;

use anyhow::Result;
use erprof_format::{EventKind, Lock, LockKind, SymbolId, Unit};
use rustc_hash::FxHashMap;

use super::meaning::virtual_descriptor;
use super::{Family, IO, JAVA, JAVA_NOTE, SYNC};
use crate::analysis::Analysis;
use crate::code::Function;
use crate::keywords::Keyword;
use crate::load::Part;
use crate::profile::{Flavour, Profile, ROOT, Tree};
use crate::settings::Settings;
use crate::table::Table;
use crate::views::grid::Label;
use crate::views::lists::sorted_list;

pub fn files(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    by_subject(analysis, settings, &IO, "Files", |part, index| part.recording.descriptors[index].name.clone())
}

pub fn descriptors(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    by_subject(analysis, settings, &IO, "Descriptors", |part, index| {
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

pub fn locks(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    by_subject(analysis, settings, &SYNC, "Locks", |part, index| {
        lock_name(analysis, part, &part.recording.locks[index])
    })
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

/// Sums the family's events by the name of the descriptor or lock that each refers to.
fn by_subject(
    analysis: &Analysis,
    settings: &Settings,
    family: &Family,
    noun: &str,
    name: impl Fn(&Part, usize) -> String,
) -> Result<Table> {
    let metrics = family.recorded(analysis)?;
    let has_order = settings.sort.keyword.measure().is_none_or(|measure| metrics.contains(&measure.metric));
    let mut settings = with_columns(analysis, settings, &metrics);
    let is_left = settings.pruning.event_test(analysis, settings.view_mode)?;
    let wants_locks = family.what == SYNC.what;
    let (mut labels, mut tree, mut nodes) =
        (vec![Label::new("<Total>")], Tree::default(), FxHashMap::default());
    let samples = analysis.events().samples(
        |sums, batch| {
            let subject = match batch.part.recording.streams[batch.stream] {
                EventKind::Sync if wants_locks => 1,
                EventKind::Io { .. } if !wants_locks => 2,
                _ => return,
            };
            let left = batch.events.iter().filter(|event| is_left(batch.part, event));
            left.for_each(|event| sums.add(event.values[subject], event));
        },
        |part, index| {
            *nodes.entry(name(part, index as usize)).or_insert_with_key(|name| {
                labels.push(Label::new(name));
                tree.push(ROOT, labels.len() - 1)
            })
        },
    )?;
    let profile = Profile::new(analysis.dataset.schema.clone(), Arc::new(tree), samples)?;
    // Sorted by the first column, the files of a program that mostly writes would come in no useful order.
    let time = |keyword: &Keyword| {
        let metric = keyword.measure()?.metric;
        let is_time = analysis.dataset.schema.metrics[metric].unit == Unit::Nanoseconds;
        is_time.then(|| (profile.total(metric, analysis.dataset.schema.runs()), *keyword))
    };
    if let Some((_, longest)) = settings.keywords.iter().filter_map(time).max_by_key(|&(total, _)| total)
        && !has_order
    {
        settings.sort.keyword = longest;
    }
    Ok(sorted_list(noun, &profile, &labels, &settings, Some(Flavour::Exclusive)))
}
