//! Experiments written by hand, on binaries whose every address is known.

use std::fs;
use std::process::Command;

use erprof_format::{
    End, Event, EventKind, Experiment, Frame, Header, Host, Identity, LoadObject, Marker, ObjectId, Outcome,
    Process, ProcessId, SamplePoint, StreamId, Thread, ThreadId, Usage, Writer,
};

use crate::support::Scratch;

pub const MILLISECOND: u64 = 1_000_000;
pub const FORMULA: &str = "=1+\"<b>\",x";
const UTIL_TEXT: u64 = 0x8000;
const UTIL_ID: u8 = 0xee;

/// A place in the fixtures.
#[derive(Clone, Copy, Debug)]
pub enum At {
    /// An offset into the text of `shop.S`.
    Shop(u64),
    /// An offset into the text of `util.s`.
    Util(u64),
    Marker(Marker),
    Jit,
}

pub const SQUARE: At = At::Shop(0x06);
pub const SPIN: At = At::Shop(0x0a);
pub const REC: At = At::Shop(0x41);
pub const REC_CALLS_REC: At = At::Shop(0x4a);
pub const REC_CALLS_SPIN: At = At::Shop(0x50);
pub const MAIN_CALLS_REC: At = At::Shop(0x85);
pub const MAIN_CALLS_SPIN: At = At::Shop(0x8a);
pub const APPLY: At = At::Util(0x04);
pub const OV_INT: At = At::Util(0x14);
pub const OV_DOUBLE: At = At::Util(0x24);
pub const FORMULA_NAME: At = At::Util(0x34);
pub const ESCAPE_NAME: At = At::Util(0x44);

/// One build of `shop.S`.
#[derive(Clone, Copy)]
pub struct Build {
    name: &'static str,
    text: u64,
    spin: &'static str,
    id: u8,
}

pub const SHOP: Build = Build { name: "shop", text: 0x40_1000, spin: "spin", id: 1 };
/// Has another name, other addresses, and a clone in place of `spin`.
pub const REBUILT: Build = Build { name: "shop-v2", text: 0x50_2000, spin: "spin.constprop.0", id: 2 };

/// A folder with both builds, the library, and the source in `text`.
pub fn folder() -> Scratch {
    let scratch = Scratch::new();
    for file in ["shop.c", "shop.S", "util.s"] {
        scratch.copy(&format!("tests/e2e/display/fixtures/{file}"));
    }
    scratch.ok("mkdir text && cp shop.c text && rm shop.c && touch -d 2020-01-01 text/shop.c");
    let link = |text: u64, id: u8| {
        format!(
            "-nostdlib -Wl,--section-start=.text={text:#x},--build-id=0x{}",
            format!("{id:02x}").repeat(20)
        )
    };
    for Build { name, text, spin, id } in [SHOP, REBUILT] {
        scratch.ok(&format!("gcc -static -Wl,-e,main {} -DSPIN={spin} shop.S -o {name}", link(text, id)));
    }
    scratch.ok(&format!("gcc -shared {} util.s -o libutil.so", link(UTIL_TEXT, UTIL_ID)));
    scratch.ok(&format!(
        "objcopy --redefine-sym 'formula={FORMULA}' --redefine-sym $'escape=a;b\\e[2J\\nc' libutil.so"
    ));
    scratch
}

/// A recording of one process with the threads `shop` and `worker`.
pub struct Recorder {
    pub writer: Writer,
    pub cpu: StreamId,
    build: Build,
    time: u64,
}

impl Recorder {
    pub fn new(scratch: &Scratch, name: &str, build: Build) -> Self {
        Self::rank(scratch, name, build, None)
    }

    /// Archives both binaries, whose recorded paths lead nowhere.
    pub fn rank(scratch: &Scratch, name: &str, build: Build, rank: Option<u32>) -> Self {
        let path = scratch.path(name);
        let experiment = Experiment::create(&path, None).or_else(|_| Experiment::open(&path)).unwrap();
        let pid = 4000 + 100 * rank.unwrap_or(0);
        let mut writer = experiment.record(header(build, pid, rank)).unwrap();
        for (file, id) in [(build.name, build.id), ("libutil.so", UTIL_ID)] {
            let identity = Identity::BuildId(vec![id; 20]);
            let object = LoadObject { path: format!("/nonexistent/{file}"), identity };
            let copy = experiment.archived_object(&object);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(scratch.path(file), copy).unwrap();
            writer.object(object);
        }
        // The commands may run as another user, and some damage the experiment.
        assert!(Command::new("chmod").args(["-R", "a+w"]).arg(&path).status().unwrap().success());
        let executable = Some(ObjectId(0));
        let process =
            writer.process(Process { pid, executable, name: build.name.into(), ..Process::default() });
        for (tid, name) in [(pid, "shop"), (pid + 1, "worker")] {
            writer.thread(Thread { process, tid, name: name.into(), ..Thread::default() });
        }
        writer.sample_point(SamplePoint { label: "start".into(), ..SamplePoint::default() });
        Self { cpu: writer.stream(EventKind::Cpu), writer, build, time: 0 }
    }

    /// Adds an event. Each thread runs on the processor of its own number.
    pub fn event(&mut self, stream: StreamId, thread: u32, stack: &[At], values: [u64; 4]) {
        let stack = self.writer.stack(stack.iter().map(|&at| match at {
            At::Shop(offset) => Frame::Code { object: ObjectId(0), address: self.build.text + offset },
            At::Util(offset) => Frame::Code { object: ObjectId(1), address: UTIL_TEXT + offset },
            At::Marker(marker) => Frame::Marker(marker),
            At::Jit => Frame::Anonymous { process: ProcessId(0), address: 0x7000_0000 },
        }));
        self.writer
            .event(stream, Event { time: self.time, thread: ThreadId(thread), cpu: thread, stack, values });
    }

    /// Lets a thread run on a stack, in samples of 10 ms.
    pub fn run(&mut self, thread: u32, stack: &[At], milliseconds: u64) {
        for _ in 0..milliseconds / 10 {
            self.event(self.cpu, thread, stack, [10 * MILLISECOND, 0, 0, 0]);
            self.time += 10 * MILLISECOND;
        }
    }

    pub fn sample_point(&mut self, label: &str) {
        let usage = Usage {
            user_ns: self.time / 10 * 9,
            system_ns: self.time / 10,
            minor_faults: self.time / (10 * MILLISECOND),
            resident_bytes: 1 << 20,
            ..Usage::default()
        };
        self.writer.sample_point(SamplePoint { time: self.time, label: label.into(), usage });
    }

    pub fn finish(mut self) {
        self.sample_point("end");
        self.writer.finish(End { time: self.time, outcome: Outcome::Exited(0) }).unwrap();
    }
}

fn header(build: Build, pid: u32, rank: Option<u32>) -> Header {
    Header {
        collector_version: "0.1.0".into(),
        command: vec![format!("./{}", build.name), "two words".into()],
        pid,
        directory: "/nonexistent".into(),
        comments: vec!["a note".into()],
        host: Host {
            name: "box".into(),
            os: "Linux 6.1".into(),
            architecture: "x86_64".into(),
            cpus: 2,
            page_size: 4096,
        },
        start_unix_ns: 1_700_000_000_000 * MILLISECOND,
        rank,
        settings: vec![("Engine".into(), "perf".into())],
    }
}

/// A folder with `a.er`, two seconds of `shop`; and `b.er`, of the other build, in which `square`
/// is slower, `ns::ov(double)` is gone and code is compiled at run time.
pub fn pair() -> Scratch {
    let scratch = folder();
    for (name, build, square, last) in [("a.er", SHOP, 600, OV_DOUBLE), ("b.er", REBUILT, 900, At::Jit)] {
        let mut recorder = Recorder::new(&scratch, name, build);
        recorder.run(0, &[MAIN_CALLS_REC, REC], 100);
        recorder.run(0, &[MAIN_CALLS_REC, REC_CALLS_REC, REC], 200);
        recorder.run(0, &[MAIN_CALLS_REC, REC_CALLS_REC, REC_CALLS_SPIN, SPIN], 400);
        recorder.sample_point("warm");
        recorder.run(0, &[MAIN_CALLS_SPIN, SQUARE], square);
        recorder.run(1, &[APPLY, OV_INT], 300);
        recorder.run(1, &[APPLY, OV_INT, SPIN], 250);
        recorder.run(1, &[APPLY, last], 100);
        recorder.run(1, &[At::Marker(Marker::SystemTime)], 50);
        recorder.finish();
    }
    scratch
}

/// A repeatable stream of pseudo-random numbers.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % bound
    }
}
