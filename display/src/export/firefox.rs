//! The Firefox Profiler's processed format. The viewer upgrades this version of it to its own.

use std::io::Write;

use anyhow::Result;
use erprof_format::Unit;
use serde::Serialize;
use serde_json::{Value, json};

use super::places::{Place, Places};
use super::timeline::{Timeline, Track};
use super::{CPU_TIME, EXPORTER, Subject, write_json};
use crate::interner::Interner;
use crate::load::Object;
use crate::profile::{Metric, NodeId, ROOT, Tree};

/// The first in which all threads share their stacks.
const PROCESSED_VERSION: u32 = 60;
const GECKO_VERSION: u32 = 32;
const LIBRARY_RESOURCE: u32 = 1;
/// The viewer needs one that is grey.
const CATEGORIES: [(&str, &str); 3] = [("Other", "grey"), ("Program", "yellow"), ("Libraries", "blue")];

/// The large tables are plain vectors, since a [`Value`] takes several times the room.
#[derive(Serialize)]
struct File {
    meta: Value,
    libs: Vec<Value>,
    shared: Shared,
    threads: Vec<Thread>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shared {
    stack_table: Stacks,
    #[serde(flatten)]
    tables: Value,
}

#[derive(Serialize)]
struct Stacks {
    length: usize,
    frame: Vec<usize>,
    prefix: Vec<Option<usize>>,
}

#[derive(Serialize)]
struct Thread {
    #[serde(flatten)]
    about: Value,
    samples: Samples,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Samples {
    length: usize,
    weight_type: &'static str,
    time: Vec<f64>,
    stack: Vec<Option<usize>>,
    weight: Vec<f64>,
    /// What the viewer draws a thread's activity from.
    #[serde(rename = "threadCPUDelta", skip_serializing_if = "Option::is_none")]
    cpu_time: Option<Vec<u64>>,
}

fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

/// The root has no row.
fn stack_row(node: NodeId) -> Option<usize> {
    (node != ROOT).then(|| node - 1)
}

pub fn write(subject: &Subject, out: &mut impl Write) -> Result<()> {
    let &Subject { analysis, metric, .. } = subject;
    let timeline = Timeline::of_events(analysis, metric)?;
    let Places { profile, places } = Places::new(analysis, &timeline.profile, &[metric])?;
    let tracks = timeline.tracks(&profile, metric);
    let library = |object: &Object| {
        let (name, path) = (object.record.name(), &object.record.path);
        json!({"name": name, "path": path, "debugName": name, "debugPath": path, "arch": "", "breakpadId": "", "codeId": null})
    };
    let file = File {
        meta: meta(subject, &tracks),
        libs: analysis.dataset.objects.iter().map(library).collect(),
        shared: Shared { stack_table: stacks(&profile.tree), tables: tables(subject, &places) },
        threads: tracks.iter().map(|track| thread(track, subject.metric())).collect(),
    };
    write_json(&file, out)
}

fn meta(subject: &Subject, tracks: &[Track]) -> Value {
    let header = subject.analysis.dataset.parts.first().map(|part| &part.recording.header);
    let mut gaps: Vec<_> =
        tracks.iter().flat_map(|track| track.samples.array_windows().map(|[a, b]| b.0 - a.0)).collect();
    let middle = gaps.len() / 2;
    let usual_gap = if gaps.is_empty() { 0 } else { *gaps.select_nth_unstable(middle).1 };
    json!({
        "version": GECKO_VERSION,
        "preprocessedProfileVersion": PROCESSED_VERSION,
        "product": format!("{}: {}", subject.title, subject.metric().title),
        "importedFrom": EXPORTER,
        "startTime": header.map_or(0., |header| milliseconds(header.start_unix_ns)),
        "oscpu": header.map_or("", |header| &header.host.os),
        "interval": milliseconds(usual_gap).max(0.001),
        "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "ns"},
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": true,
        "symbolicationNotSupported": true,
        "usesOnlyOneStackType": true,
        "sourceCodeIsNotOnSearchfox": true,
        "markerSchema": [],
        "categories": CATEGORIES.map(|(name, color)| json!({"name": name, "color": color, "subcategories": ["Other"]})),
    })
}

fn stacks(tree: &Tree) -> Stacks {
    Stacks {
        length: tree.frames().len(),
        frame: tree.frames().map(|node| tree.key(node)).collect(),
        prefix: tree.frames().map(|node| stack_row(tree.parent(node))).collect(),
    }
}

/// Frames, functions, load objects, source files, and the strings that they share.
fn tables(subject: &Subject, places: &[Place]) -> Value {
    let (objects, functions) = (&subject.analysis.dataset.objects, &subject.analysis.code().functions);
    let (mut strings, mut files) = (Interner::default(), Interner::default());
    let names: Vec<_> = functions.iter().map(|function| strings.intern(&*function.body.name)).collect();
    let mut source = |path| files.intern(strings.intern(path));
    let sources: Vec<_> =
        functions.iter().map(|function| function.body.source.as_deref().map(&mut source)).collect();
    let object_names: Vec<_> = objects.iter().map(|object| strings.intern(object.record.name())).collect();
    let category =
        |place: &Place| place.object.map_or(0, |object| if objects[object].is_executable { 1 } else { 2 });
    let all = |value: Value, count: usize| vec![value; count];
    let nulls = |count| all(Value::Null, count);
    json!({
        "frameTable": {
            "length": places.len(),
            "func": Vec::from_iter(places.iter().map(|place| place.id)),
            "line": Vec::from_iter(places.iter().map(|place| Some(place.line).filter(|&line| line > 0))),
            "category": Vec::from_iter(places.iter().map(category)),
            "inlineDepth": Vec::from_iter(places.iter().map(|place| u8::from(place.is_inlined))),
            "subcategory": all(0.into(), places.len()),
            "address": all((-1).into(), places.len()),
            "nativeSymbol": nulls(places.len()),
            "innerWindowID": all(0.into(), places.len()),
            "column": nulls(places.len()),
        },
        "funcTable": {
            "length": functions.len(),
            "name": names,
            "source": sources,
            "resource": Vec::from_iter(functions.iter().map(|function| function.object.map_or(-1, |object| object as i64))),
            "isJS": all(false.into(), functions.len()),
            "relevantForJS": all(false.into(), functions.len()),
            "lineNumber": nulls(functions.len()),
            "columnNumber": nulls(functions.len()),
        },
        "resourceTable": {
            "length": objects.len(),
            "lib": Vec::from_iter(0..objects.len()),
            "name": object_names,
            "type": all(LIBRARY_RESOURCE.into(), objects.len()),
            "host": nulls(objects.len()),
        },
        "sources": {"length": files.values.len(), "uuid": nulls(files.values.len()), "filename": files.values},
        "nativeSymbols": {"length": 0, "libIndex": [], "address": [], "name": [], "functionSize": []},
        "stringArray": strings.values,
    })
}

fn thread(Track { owner, samples, .. }: &Track, metric: &Metric) -> Thread {
    let (thread, process) = (owner.thread(), owner.process());
    let (weight_type, weight): (_, fn(u64) -> f64) = match metric.unit {
        Unit::Nanoseconds => ("tracing-ms", milliseconds),
        Unit::Bytes => ("bytes", |bytes| bytes as f64),
        Unit::Count => ("samples", |count| count as f64),
    };
    // An exec keeps both ids, and the viewer needs them to differ.
    let id = |id: u32| format!("{id}.{}", owner.process_id());
    Thread {
        about: json!({
            "name": owner.name(),
            "tid": id(thread.tid),
            "isMainThread": thread.tid == process.pid,
            "registerTime": milliseconds(thread.start),
            "unregisterTime": thread.end.map(milliseconds),
            "processName": process.name,
            "pid": id(process.pid),
            "processType": "default",
            "processStartupTime": milliseconds(process.start),
            "processShutdownTime": null,
            "pausedRanges": [],
            "markers": {"length": 0, "data": [], "name": [], "startTime": [], "endTime": [], "phase": [], "category": []},
        }),
        samples: Samples {
            length: samples.len(),
            weight_type,
            time: samples.iter().map(|sample| milliseconds(sample.0)).collect(),
            stack: samples.iter().map(|sample| stack_row(sample.1)).collect(),
            weight: samples.iter().map(|sample| weight(sample.2)).collect(),
            cpu_time: (metric.name == CPU_TIME).then(|| samples.iter().map(|sample| sample.2).collect()),
        },
    }
}
