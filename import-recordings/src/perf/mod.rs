//! The `perf.data` files that `perf record` writes.

mod compressed;
mod events;
mod framing;
mod machine;
mod names;
mod stacks;
mod tasks;
#[cfg(test)]
mod tests;

use std::io::Cursor;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use erprof_format::{Draft, End, Event, Experiment, Header, Host, Outcome, Writer};
use linux_perf_data::linux_perf_event_reader::constants::PERF_RECORD_MISC_FORK_EXEC;
use linux_perf_data::linux_perf_event_reader::{
    CpuMode, EventRecord, Mmap2FileId, RawEventRecord, RecordType, SampleRecord,
};
use linux_perf_data::{PerfFile, PerfFileReader, PerfFileRecord};
use rustc_hash::FxHashMap;

use crate::bytes::{self, u64_at};
use crate::objects::{Found, Objects, Wanted};
use events::Streams;
use framing::{Form, MAGIC, SWAPPED_MAGIC};
use machine::{Machine, Surroundings};
use names::Landmark;
use stacks::{KERNEL, RecordedKernel, Stacks};
use tasks::{Mapping, Tasks};

const PROT_EXEC: u32 = 4;
/// How the kernel's names for memory without a file begin.
const MEMORY_NAMES: [&str; 7] =
    ["//anon", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV", "[heap]", "[stack"];
const DAMAGED: &str = "it is damaged";

pub fn is_at(path: &Path) -> bool {
    let is_recording = |path: &Path| {
        bytes::map(path).is_ok_and(|file| file.starts_with(MAGIC) || file.starts_with(SWAPPED_MAGIC))
    };
    is_recording(path) || is_recording(&path.join("data"))
}

pub fn import(path: &Path) -> Result<Experiment> {
    ensure!(!path.is_dir(), "it is a folder; record without `--threads` and `--kcore`");
    convert(path, &bytes::map(path)?, &Machine::around(path)?)
}

fn convert(path: &Path, file: &[u8], surroundings: &dyn Surroundings) -> Result<Experiment> {
    let reader = match framing::check(file)? {
        Form::File => PerfFileReader::parse_file(Cursor::new(file)),
        Form::Pipe => PerfFileReader::parse_pipe(Cursor::new(file)),
    };
    let PerfFileReader { mut perf_file, mut record_iter } = reader.context("its header is damaged")?;
    ensure!(!perf_file.is_stats(), "`perf stat` wrote it, and it holds no samples");
    let header = header(&perf_file, surroundings);
    let builds = perf_file.build_ids()?.into_values();
    let build_ids: FxHashMap<_, _> = builds.map(|build| (bytes::text(&build.path), build.build_id)).collect();
    let kernel = RecordedKernel {
        build_id: build_ids.get(KERNEL).cloned(),
        release: text(perf_file.os_release()),
        landmark: None,
        is_x86_64: header.host.architecture == "x86_64",
    };
    let (draft, mut writer) = Draft::begin(header)?;
    let events = perf_file.event_attributes();
    if !kernel.is_x86_64 && events.iter().any(|event| event.attr.sample_stack_user > 0) {
        writer.notice("only the stacks of x86-64 can be unwound, so user code has no callers");
    }
    // perf lists the build of every file that has samples of its own, if it lists any.
    let lists_builds = !build_ids.is_empty();
    let find = |wanted: &Wanted| {
        surroundings
            .binary(wanted)
            .map(|found| Found { is_doubtful: found.is_doubtful && !lists_builds, ..found })
    };
    let mut converter = Converter {
        streams: events::define(events, &mut writer)?,
        stacks: Stacks::new(Objects::new(&find), kernel, surroundings),
        writer,
        build_ids,
        tasks: Tasks::default(),
        tally: Tally::default(),
    };
    while let Some(record) = record_iter.next_record(&mut perf_file).context(DAMAGED)? {
        if let PerfFileRecord::EventRecord { attr_index, record } = record {
            converter.apply(attr_index, &record).context("one of its records is damaged")?;
        }
    }
    let Converter { mut writer, stacks, tally, .. } = converter;
    ensure!(tally.samples > 0, "it holds no samples");
    if let Some(lost @ 1..) = tally.lost.into_iter().max() {
        writer.notice(&format!(
            "perf lost {lost} records and kept {} samples, so the totals are too low",
            tally.samples
        ));
    }
    if tally.is_throttled {
        writer.notice(
            "the kernel stopped sampling at times, because its rate was too high, so the totals are too low",
        );
    }
    writer.finish(End { time: tally.now, outcome: Outcome::Ended })?;
    Ok(Experiment::imported(path, vec![draft]).with_copies(stacks.objects.copies))
}

fn text<E>(feature: Result<Option<&str>, E>) -> String {
    feature.ok().flatten().unwrap_or_default().to_owned()
}

fn header(file: &PerfFile, surroundings: &dyn Surroundings) -> Header {
    let times = file.sample_time_range().ok().flatten();
    let duration = times.map_or(0, |times| times.last_sample_time.saturating_sub(times.first_sample_time));
    let end = surroundings.recorded().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    let names: Vec<_> = file.event_attributes().iter().filter_map(|event| event.name()).collect();
    Header {
        collector_version: format!("perf {}", text(file.perf_version())),
        command: file.cmdline().ok().flatten().into_iter().flatten().map(str::to_owned).collect(),
        host: Host {
            name: text(file.hostname()),
            os: format!("Linux {}", text(file.os_release())),
            architecture: text(file.arch()),
            cpus: file.nr_cpus().ok().flatten().map_or(0, |cpus| cpus.nr_cpus_online),
            page_size: 0,
        },
        start_unix_ns: end.saturating_sub(duration),
        settings: vec![("Events".into(), names.join(", "))],
        ..Header::default()
    }
}

#[derive(Default)]
struct Tally {
    /// The first time stamp. perf gives none to its records of what was there before.
    start: Option<u64>,
    /// Counted from `start`.
    now: u64,
    samples: u64,
    /// By the kernel's two counts, which overlap.
    lost: [u64; 2],
    is_throttled: bool,
}

struct Converter<'a> {
    writer: Writer,
    streams: Vec<Option<Streams>>,
    build_ids: FxHashMap<String, Vec<u8>>,
    tasks: Tasks,
    stacks: Stacks<'a>,
    tally: Tally,
}

fn task(pid: i32, tid: i32) -> (u32, u32) {
    (pid.cast_unsigned(), tid.cast_unsigned())
}

impl Converter<'_> {
    fn apply(&mut self, event: usize, record: &RawEventRecord) -> Option<()> {
        if let Some(time @ 1..) = record.timestamp() {
            self.tally.now = time.saturating_sub(*self.tally.start.get_or_insert(time));
        }
        let Self { writer, tasks, tally: Tally { now, lost, is_throttled, .. }, .. } = self;
        match Some(record).filter(|record| framing::is_sound(record))?.parse().ok()? {
            EventRecord::Sample(sample) => self.add_sample(event, &sample),
            // perf makes these up for the processes that were there before, and lists their mappings next.
            EventRecord::Fork(fork)
                if record.misc & PERF_RECORD_MISC_FORK_EXEC != 0 && fork.pid != fork.ppid => {}
            EventRecord::Fork(fork) => tasks.fork(task(fork.pid, fork.tid), task(fork.ppid, fork.ptid), *now),
            EventRecord::Exit(exit) => tasks.exit(task(exit.pid, exit.tid), *now, writer),
            EventRecord::Comm(comm) => {
                if comm.is_execve {
                    tasks.exec(comm.pid.cast_unsigned(), *now);
                }
                tasks.rename(task(comm.pid, comm.tid), bytes::text(&comm.name.as_slice()), writer);
            }
            EventRecord::Mmap(map) if map.is_executable => {
                let file = Wanted { path: bytes::text(&map.path.as_slice()), ..Wanted::default() };
                self.add_mapping((map.pid, map.cpu_mode), [map.address, map.length, map.page_offset], file);
            }
            EventRecord::Mmap2(map) if map.protection & PROT_EXEC != 0 || map.cpu_mode == CpuMode::Kernel => {
                let (build_id, inode) = match map.file_id {
                    Mmap2FileId::BuildId(id) => (Some(id).filter(|id| !id.is_empty()), None),
                    Mmap2FileId::InodeAndVersion(file) => {
                        (None, Some(([file.major, file.minor], file.inode)))
                    }
                };
                let file = Wanted { path: bytes::text(&map.path.as_slice()), build_id, inode };
                self.add_mapping((map.pid, map.cpu_mode), [map.address, map.length, map.page_offset], file);
            }
            EventRecord::Throttle(_) => *is_throttled = true,
            EventRecord::Lost(record) => lost[0] = lost[0].saturating_add(record.count),
            EventRecord::Raw(record) if record.record_type == RecordType::LOST_SAMPLES => {
                lost[1] = lost[1].saturating_add(u64_at(&record.data.as_slice(), 0)?);
            }
            _ => {}
        }
        Some(())
    }

    fn add_mapping(&mut self, (pid, mode): (i32, CpuMode), [start, length, offset]: [u64; 3], file: Wanted) {
        let Wanted { path, build_id, inode } = file;
        if mode == CpuMode::Kernel {
            // The name goes on with a symbol, whose address stands in for the offset.
            if let Some(name) = path.strip_prefix(KERNEL) {
                let kernel = &mut self.stacks.recorded;
                kernel.landmark = Some(Landmark { name: name.into(), address: offset });
                kernel.build_id = build_id.or(kernel.build_id.take());
            }
            return;
        }
        let mapping = if MEMORY_NAMES.iter().any(|name| path.starts_with(name)) {
            Mapping::Anonymous
        } else {
            let build_id = build_id.or_else(|| self.build_ids.get(&path).cloned());
            Mapping::File {
                number: self.stacks.objects.number(Wanted { path, build_id, inode }),
                shift: offset.wrapping_sub(start),
            }
        };
        self.tasks.map(pid.cast_unsigned(), start, length, mapping);
    }

    fn add_sample(&mut self, event: usize, sample: &SampleRecord) {
        let Some(&Some(Streams { amounts, samples, period })) = self.streams.get(event) else { return };
        let ids = task(sample.pid.unwrap_or(0), sample.tid.unwrap_or(0));
        let at = self.tasks.locate(ids, &mut self.stacks.objects, &mut self.writer);
        let stack = self.stacks.of(sample, &at, &mut self.writer);
        let event = Event {
            time: self.tally.now,
            thread: at.thread,
            cpu: sample.cpu.unwrap_or(0),
            stack,
            values: [1, 0, 0, 0],
        };
        self.writer.event(amounts, Event { values: [sample.period.unwrap_or(period), 0, 0, 0], ..event });
        self.writer.event(samples, event);
        self.tally.samples += 1;
    }
}
