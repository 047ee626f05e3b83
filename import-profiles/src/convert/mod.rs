//! Writes an import as an experiment.

mod allocator_frames;
mod frames;
mod streams;

use anyhow::{Context, Result};
use erprof_format::{
    Draft, End, Experiment, FrameId, Header, ObjectId, Outcome, Process, StackId, Thread, ThreadId, Writer,
};
use rustc_hash::FxHashMap;

use self::streams::Stream;
use crate::{Import, Kind, Profile};

/// gperftools' timer fires at most once for each of the kernel's ticks.
const USUAL_TICK_RATE: f64 = 250.;

impl Import {
    /// An experiment with all of the profile, in whole numbers.
    pub fn experiment(&self) -> Result<Experiment> {
        let write =
            |writer: &mut Writer, chains: &[Vec<FrameId>], threads: &[ThreadId], streams: &mut [Stream]| {
                write_samples(self, writer, chains, threads, streams);
            };
        Ok(self.convert(write)?.0)
    }

    /// An experiment without values, and its stack for each place. It gives names to a reader that
    /// takes the exact values from [`profile`](Self::profile).
    pub fn catalog(&self) -> Result<(Experiment, Vec<StackId>)> {
        self.convert(|writer, chains, _, _| {
            chains.iter().map(|chain| extend(writer, StackId::EMPTY, chain)).collect()
        })
    }

    fn convert<T>(
        &self,
        fill: impl FnOnce(&mut Writer, &[Vec<FrameId>], &[ThreadId], &mut [Stream]) -> T,
    ) -> Result<(Experiment, T)> {
        let profile = &self.profile;
        let found = self.located.program.map(|program| self.located.objects[program].path.as_str());
        let program = found.or(profile.program_name());
        let (draft, mut writer) = Draft::begin(Header {
            command: program.map(str::to_owned).into_iter().collect(),
            pid: profile.threads.first().map_or(0, |thread| thread.pid),
            comments: profile.comments.clone(),
            start_unix_ns: profile.start_unix_ns,
            settings: vec![("Imported from".into(), profile.kind.description().into())],
            ..Header::default()
        })?;
        profile.notices.iter().for_each(|notice| writer.notice(notice));
        let frames =
            frames::define(self, &mut writer).with_context(|| format!("cannot read {:?}", self.path))?;
        let name = program.and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let threads = define_threads(profile, name, frames.executable, &mut writer);
        let mut streams = streams::begin(profile, &mut writer);
        let filled = fill(&mut writer, &frames.chains, &threads, &mut streams);
        writer.finish(End { time: profile.duration_ns, outcome: Outcome::Ended })?;
        Ok((Experiment::imported(&self.path, vec![draft]), filled))
    }
}

fn extend(writer: &mut Writer, caller: StackId, chain: &[FrameId]) -> StackId {
    chain.iter().fold(caller, |caller, &frame| writer.call(caller, frame))
}

/// The profile's threads, and then, if need be, one for the samples that name none.
fn define_threads(
    profile: &Profile,
    program: &str,
    executable: ObjectId,
    writer: &mut Writer,
) -> Vec<ThreadId> {
    let needs_another =
        profile.threads.is_empty() || profile.samples.iter().any(|sample| sample.shares.is_empty());
    let another = needs_another.then(crate::Thread::default);
    let mut processes = FxHashMap::default();
    let define = |thread: &crate::Thread| {
        let name = if thread.process.is_empty() { program } else { &thread.process };
        let process = *processes.entry((thread.pid, name.to_owned())).or_insert_with(|| {
            writer.process(Process {
                pid: thread.pid,
                executable: Some(executable),
                name: name.into(),
                ..Process::default()
            })
        });
        writer.thread(Thread { process, tid: thread.number, name: thread.name.clone(), ..Thread::default() })
    };
    profile.threads.iter().chain(&another).map(define).collect()
}

fn write_samples(
    import: &Import,
    writer: &mut Writer,
    chains: &[Vec<FrameId>],
    threads: &[ThreadId],
    streams: &mut [Stream],
) {
    let (profile, is_allocator) = (&import.profile, allocator_frames::find(import));
    if profile.samples.iter().flat_map(|sample| &sample.values).any(|&value| value < 0.) {
        writer.notice("it has negative values, which only `display pprof` shows; here they count as 0");
    }
    let period =
        profile.measures.iter().find_map(|measure| measure.quantum).filter(|_| profile.kind == Kind::Cpu);
    if let Some(rate) = period.map(|period| 1e9 / period).filter(|&rate| rate > USUAL_TICK_RATE) {
        writer.notice(&format!(
            "its times are too low unless its kernel ticked {rate:.0} times a second, as its profiler assumed"
        ));
    }
    // The places of the sample before, outermost first, each with the stack that ends in it.
    let mut path: Vec<(u32, StackId)> = Vec::new();
    for sample in &profile.samples {
        let places = allocator_frames::without(&sample.stack, &is_allocator).iter().rev();
        let shared = path.iter().zip(places.clone()).take_while(|((last, _), place)| last == *place).count();
        path.truncate(shared);
        let mut stack = path.last().map_or(StackId::EMPTY, |&(_, stack)| stack);
        for &place in places.skip(shared) {
            stack = extend(writer, stack, &chains[place as usize]);
            path.push((place, stack));
        }
        let sum = |measure: usize| sample.shares.iter().map(|(_, values)| values[measure]).sum::<f64>();
        let sums: Vec<f64> =
            if sample.shares.len() > 1 { (0..sample.values.len()).map(sum).collect() } else { Vec::new() };
        for stream in &mut *streams {
            if sums.is_empty() {
                let thread = sample.shares.first().map_or(threads.len() - 1, |share| share.0);
                stream.add(writer, threads[thread], stack, |measure| sample.values[measure]);
                continue;
            }
            for (thread, values) in &sample.shares {
                let share = |measure: usize| match sums[measure] {
                    0. => sample.values[measure] / sample.shares.len() as f64,
                    sum => sample.values[measure] * values[measure] / sum,
                };
                stream.add(writer, threads[*thread], stack, share);
            }
        }
    }
}
