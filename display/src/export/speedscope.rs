//! speedscope's own format: a sampled profile for each thread.

use std::io::Write;

use anyhow::Result;
use erprof_format::Unit;
use serde::Serialize;

use super::timeline::{Timeline, Track};
use super::{EXPORTER, Subject, write_json};
use crate::profile::{NodeId, Tree};
use crate::settings::Settings;

#[derive(Serialize)]
struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    exporter: &'a str,
    name: String,
    shared: Shared<'a>,
    profiles: Vec<Profile<'a>>,
}

#[derive(Serialize)]
struct Shared<'a> {
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", tag = "type", rename = "sampled")]
struct Profile<'a> {
    name: String,
    unit: &'a str,
    start_value: u64,
    end_value: u64,
    samples: Vec<Stack<'a>>,
    weights: Vec<u64>,
}

/// Written as its frames, outermost first.
struct Stack<'a>(&'a Tree, NodeId);

impl Serialize for Stack<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(Vec::from_iter(self.0.keys_of(self.1)).into_iter().rev())
    }
}

pub fn write(subject: &Subject, out: &mut impl Write) -> Result<()> {
    let &Subject { analysis, metric, .. } = subject;
    let timeline = Timeline::of_events(analysis, metric)?;
    let profile =
        analysis.by_level_of(&timeline.profile, &Settings::showing(&[metric]), |level| level.function)?;
    let unit = match subject.metric().unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Count => "none",
    };
    let of_track = |Track { owner, total, samples }: &Track| {
        let runs = || samples.chunk_by(|a, b| a.1 == b.1);
        let (thread, process) = (owner.thread(), owner.process());
        Profile {
            name: match thread.tid {
                0 => owner.name().to_owned(),
                tid => format!("{} (thread {tid} of {} {})", owner.name(), process.name, process.pid),
            },
            unit,
            start_value: 0,
            end_value: *total,
            samples: runs().map(|run| Stack(&profile.tree, run[0].1)).collect(),
            weights: runs().map(|run| run.iter().map(|sample| sample.2).sum()).collect(),
        }
    };
    let bodies = analysis.code().functions.iter().map(|function| &function.body);
    let frames = bodies.map(|body| Frame { name: &body.name, file: body.source.as_deref() }).collect();
    let file = File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: EXPORTER,
        name: format!("{}: {}", subject.title, subject.metric().title),
        shared: Shared { frames },
        profiles: timeline.tracks(&profile, metric).iter().map(of_track).collect(),
    };
    write_json(&file, out)
}
