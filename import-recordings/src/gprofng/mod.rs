//! Experiments that GNU gprofng recorded: a folder for the target, and in it one for each descendant.

mod archive;
mod heap;
mod image;
mod log;
mod maps;
mod packets;
mod stacks;
#[cfg(test)]
mod tests;
mod usage;
mod xml;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use erprof_format::{Draft, End, Experiment, Header, Outcome, Process, ProcessId};
use rustc_hash::FxHashMap;

use crate::bytes;
use crate::objects::{Finder, Objects, Wanted};
use archive::Archive;
use image::{Image, Sink, Tally};
use log::Log;
use maps::Maps;
use stacks::Stacks;
use usage::{ClockCheck, Step};

/// Whether a folder has the files of one of gprofng's experiments, or all but one.
pub fn is_gprofng_experiment(path: &Path) -> bool {
    ["log.xml", "map.xml", "data.frameinfo"].iter().filter(|name| path.join(name).exists()).count() > 1
}

pub fn import(path: &Path) -> Result<Experiment> {
    let mut descendants = Vec::new();
    for entry in path.read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        descendants.extend((name.starts_with('_') && name.ends_with(".er")).then_some(name));
    }
    let archive = Archive::new(path)?;
    let read = |file: &Path| {
        bytes::map(&path.join(file)).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => anyhow!("it is missing"),
            _ => cause.into(),
        })
    };
    convert(path, &descendants, &read, &|wanted| archive.find(wanted))
}

/// One image's folder, whose errors name their file.
struct Folder<'a, B> {
    /// Empty for the target's.
    name: &'a str,
    read: &'a dyn Fn(&Path) -> Result<B>,
}

impl<B: Deref<Target = [u8]>> Folder<'_, B> {
    fn blame<T>(&self, file: &str, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| Path::new(self.name).join(file).display().to_string())
    }

    fn bytes(&self, file: &str) -> Result<B> {
        self.blame(file, (self.read)(&Path::new(self.name).join(file)))
    }

    fn parse<T>(&self, file: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        self.blame(file, parse(&self.bytes(file)?))
    }

    /// `_f2_x1` is what the target's second child ran.
    fn lineage(&self) -> &str {
        self.name.trim_end_matches(".er")
    }
}

/// `read` gives a file of the experiment by its path within it.
fn convert<B: Deref<Target = [u8]>>(
    path: &Path,
    descendants: &[String],
    read: &dyn Fn(&Path) -> Result<B>,
    find: Finder,
) -> Result<Experiment> {
    let root = Folder { name: "", read };
    let notes = root.bytes("notes").map(|notes| bytes::text(&notes)).unwrap_or_default();
    let mut images = vec![(root.parse("log.xml", Log::parse)?, root)];
    let mut notices = BTreeSet::new();
    for folder in descendants.iter().map(|name| Folder { name, read }) {
        // A process that is killed as it starts leaves a folder without a usable log.
        match folder.parse("log.xml", Log::parse) {
            Ok(log) => images.push((log, folder)),
            Err(reason) => drop(notices.insert(format!("a descendant is left out: {reason:#}"))),
        }
    }
    images[1..].sort_by_key(|(log, folder)| (log.start, folder.name));
    let founder = &images[0].0;
    let (draft, writer) = Draft::begin(header(founder, &notes))?;
    let (tally, streams) = Default::default();
    let mut sink = Sink { writer, objects: Objects::new(find), start: founder.start, end: 0, tally, streams };
    let (mut processes, mut steps, mut check) = (FxHashMap::default(), Vec::new(), ClockCheck::default());
    for (log, folder) in &images {
        let parent = folder.lineage().rsplit_once('_').and_then(|(parent, _)| processes.get(parent).copied());
        let (process, cpu_time) = add_image(&mut sink, log, folder, parent)?;
        processes.insert(folder.lineage(), process);
        // There is none if sample points were turned off.
        let overview = folder.bytes("overview").ok();
        let own: Vec<Step> =
            folder.blame("overview", usage::parse(overview.as_deref().unwrap_or_default()))?;
        check.add(log, cpu_time, &own);
        steps.push(own);
        notices.extend(log.complaints.iter().cloned());
        let unknown = log.layouts.iter().filter(|layout| !Image::knows(&layout.file));
        notices
            .extend(unknown.map(|layout| format!("the events in its file `{}` are not read", layout.file)));
    }
    let times: Vec<_> = steps[0].iter().map(|step| step.time).collect();
    let Sink { mut writer, objects, end, tally, .. } = sink;
    let points = usage::sample_points(founder, &times, steps.into_iter().flatten().collect());
    let end = points.iter().map(|point| point.time).fold(end, u64::max);
    points.into_iter().for_each(|point| writer.sample_point(point));
    founder
        .pauses
        .iter()
        .for_each(|&(time, stops)| if stops { writer.pause(time) } else { writer.resume(time) });
    notices.extend(check.notice().into_iter().chain(flaws(founder, &tally)));
    notices.iter().for_each(|notice| writer.notice(notice));
    writer.finish(End { time: end, outcome: Outcome::Ended })?;
    Ok(Experiment::imported(path, vec![draft]).with_copies(objects.copies))
}

fn header(log: &Log, notes: &str) -> Header {
    let interval = format!("{:.3} ms", log.clock_interval_ns as f64 / 1e6);
    let files: Vec<_> = log.layouts.iter().map(|layout| layout.file.as_str()).collect();
    let settings = [("Data".to_owned(), files.join(", ")), ("Clock interval".to_owned(), interval)];
    Header {
        collector_version: format!("GNU gprofng {}", log.collector),
        command: log.command.split(' ').map(str::to_owned).collect(),
        pid: log.pid,
        directory: log.directory.clone(),
        comments: notes.lines().map(str::to_owned).collect(),
        host: log.host.clone(),
        start_unix_ns: log.start_unix_seconds.saturating_mul(1_000_000_000),
        rank: None,
        settings: settings.into_iter().take(if log.clock_interval_ns > 0 { 2 } else { 1 }).collect(),
    }
}

/// Gives the image's id, and the CPU time that its samples stand for.
fn add_image<B: Deref<Target = [u8]>>(
    sink: &mut Sink,
    log: &Log,
    folder: &Folder<B>,
    parent: Option<ProcessId>,
) -> Result<(ProcessId, u64)> {
    let maps = folder.parse("map.xml", Maps::parse)?;
    let frames = folder.bytes("data.frameinfo")?;
    let stacks = folder.blame("data.frameinfo", Stacks::parse(&frames, log.word_bytes))?;
    let file = maps.executable.clone().map(|path| sink.objects.number(Wanted { path, ..Wanted::default() }));
    let executable = file.map(|file| sink.objects.get(file, &mut sink.writer).id);
    let name = maps.executable.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let start = log.start.saturating_sub(sink.start);
    sink.end = sink.end.max(start.saturating_add(log.end.unwrap_or(0)));
    let process = sink.writer.process(Process { pid: log.pid, parent, executable, name: name.into(), start });
    let mut image = Image::new(sink, log, &maps, &stacks, (process, name));
    // CPU time is the first metric, as it is in our own experiments.
    let mut layouts: Vec<_> = log.layouts.iter().filter(|layout| Image::knows(&layout.file)).collect();
    layouts.sort_by_key(|layout| (layout.file != "profile", &layout.file));
    layouts.dedup_by_key(|layout| &layout.file);
    for layout in layouts {
        folder.parse(&layout.file, |file| image.add(layout, file))?;
    }
    let (cpu_time, has_stray_stacks) = (image.cpu_time, image.has_stray_stacks());
    let is_all_read = log.layouts.iter().all(|layout| Image::knows(&layout.file));
    sink.tally.has_lost_events |= has_stray_stacks && is_all_read && log.end.is_some();
    Ok((process, cpu_time))
}

fn flaws(
    founder: &Log,
    Tally { missing_stacks, blind_reallocs, has_lost_events }: &Tally,
) -> impl Iterator<Item = String> {
    let unfinished =
        "the target crashed, was killed or is still running; this report covers what was written";
    let all = [
        (founder.end.is_none(), unfinished.to_owned()),
        (
            *has_lost_events,
            "some of its stacks belong to no event, so a file of events seems to be cut short".into(),
        ),
        (
            *missing_stacks > 0,
            format!("data.frameinfo lacks {missing_stacks} stacks, whose events are shown as <Unknown>"),
        ),
        (
            *blind_reallocs > 0,
            format!(
                "gprofng did not record which block `realloc` replaced ({blind_reallocs} calls), so leaks and the peak may be overstated"
            ),
        ),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text))
}
