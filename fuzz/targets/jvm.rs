//! The tables, code, methods and threads of a real, idle JVM, of whose memory the input alters some reads.

#![no_main]

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use erprof_format::{ObjectId, SymbolId};
use erprof_hotspot::{Context, Layout, LineTable, MethodText, Names, Remote, Startup, Threads, Walker};
use erprof_unwind::{Memory, Pc, REGISTER_COUNT, Registers, SP};
use object::{Object, ObjectSymbol};

/// Running a source file compiles it first, which fills the code cache. It ends with its stdin.
const IDLE: &str = "class Idle { public static void main(String[] words) throws Exception {
    System.out.println(); System.in.read(); } }";
/// The start of each part of the code cache is surely in use.
const CODE_BYTES: u64 = 1 << 20;
const STACK: u64 = 1 << 32;

struct Jvm {
    _process: Child,
    memory: File,
    exports: Vec<(String, u64)>,
    code: Vec<u64>,
}

static JVM: LazyLock<Jvm> = LazyLock::new(|| {
    let source = erprof_fuzz::file("Idle.java", IDLE.as_bytes());
    let mut command = Command::new("java");
    command.args(["-XX:-UsePerfData", "-XX:+UseSerialGC"]).arg(source);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", process.id())).unwrap();
    let start = |line: &str| u64::from_str_radix(line.split('-').next().unwrap(), 16).unwrap();
    let mapping = maps.lines().find(|line| line.ends_with("/libjvm.so")).unwrap();
    let library = std::fs::read(&mapping[mapping.find('/').unwrap()..]).unwrap();
    let library = object::File::parse(&*library).unwrap();
    let tables = library.dynamic_symbols().filter(|symbol| symbol.name().unwrap().starts_with("gHotSpot"));
    Jvm {
        memory: File::open(format!("/proc/{}/mem", process.id())).unwrap(),
        exports: tables
            .map(|symbol| (symbol.name().unwrap().into(), start(mapping) + symbol.address()))
            .collect(),
        code: maps.lines().filter(|line| line.contains(" rwxp ")).map(start).collect(),
        _process: process,
    }
});

static LAYOUT: LazyLock<Layout> = LazyLock::new(|| layout(&Altered::new(&[])).unwrap());

fn layout(memory: &dyn Remote) -> Option<Layout> {
    let export = |name: &str| JVM.exports.iter().find(|export| export.0 == name).map(|export| export.1);
    if let Startup::Ready(layout) = Layout::read(memory, &export).ok()? { Some(layout) } else { None }
}

/// Each change is the number of a read, a place in it, and a byte to put there.
struct Altered<'a> {
    changes: &'a [[u8; 4]],
    reads: Cell<u8>,
}

impl<'a> Altered<'a> {
    fn new(changes: &'a [u8]) -> Self {
        Self { changes: changes.as_chunks().0, reads: Cell::new(0) }
    }
}

impl Remote for Altered<'_> {
    fn gather(&self, stretches: &[(u64, usize)], buffer: &mut [u8]) -> Option<()> {
        let mut rest = &mut *buffer;
        for &(address, length) in stretches {
            JVM.memory.read_exact_at(rest.split_off_mut(..length)?, address).ok()?;
        }
        let read = self.reads.replace(self.reads.get().wrapping_add(1));
        for &[_, low, high, byte] in self.changes.iter().filter(|change| change[0] == read) {
            buffer[usize::from(u16::from_le_bytes([low, high])).checked_rem(buffer.len())?] = byte;
        }
        Some(())
    }
}

/// Words that point into the code cache or the stack, or anywhere.
struct Stack<'a>(&'a [[u8; 8]]);

impl Memory for Stack<'_> {
    fn read(&mut self, address: u64) -> Option<u64> {
        let word = u64::from_le_bytes(*self.0.get((address.checked_sub(STACK)? / 8) as usize)?);
        Some(match (word % 8) as usize {
            part @ 0..5 => JVM.code[part % JVM.code.len()] + word / 8 % CODE_BYTES,
            5 | 6 => STACK + word / 8 % self.0.len() as u64 * 8,
            _ => word,
        })
    }
}

struct Nameless;

impl Names for Nameless {
    fn method(&mut self, method: MethodText<'_>, lines: &LineTable) -> SymbolId {
        method.symbol(ObjectId(0), lines);
        SymbolId(0)
    }

    fn stub(&mut self, _: &str) -> SymbolId {
        SymbolId(0)
    }
}

fn walk(layout: &Layout, memory: &dyn Remote, stack: &mut Stack<'_>) -> Option<()> {
    let context = &mut Context { memory, names: &mut Nameless, now: 0 };
    let mut walker = Walker::new(layout, context).ok()?;
    let mut registers = Registers::all([0; REGISTER_COUNT]);
    (0..REGISTER_COUNT as u8)
        .for_each(|number| registers.set(number, stack.read(STACK + 8 * u64::from(number))));
    registers.set(SP, Some(STACK));
    let address = stack.read(STACK).filter(|&address| walker.contains(address))?;
    // The second walk is late enough for the first one's findings to be checked again.
    for pc in [Pc::Interrupted(address), Pc::Return(address)] {
        let _ = walker.walk((pc, &registers), stack, context, &mut Vec::new());
        context.now += 1 << 30;
    }
    Some(())
}

fn name_threads(layout: &Layout, memory: &dyn Remote) -> Option<()> {
    let mut threads = Threads::new(layout, memory)?;
    for thread in threads.list(memory)?.into_iter().take(20) {
        threads.tid(thread, memory);
        threads.name(thread, memory);
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[job, changes], rest)) = bytes.split_first_chunk() else { return };
    let (changes, stack) = rest.split_at(rest.len().min(4 * usize::from(changes)));
    let (memory, stack) = (&Altered::new(changes), &mut Stack(stack.as_chunks().0));
    // Reading the tables takes a hundred times as long as the other jobs.
    match job {
        b'T' => layout(memory).and_then(|layout| {
            layout.counters(memory);
            name_threads(&layout, memory).and(walk(&layout, memory, stack))
        }),
        0..32 => name_threads(&LAYOUT, memory),
        _ => walk(&LAYOUT, memory, stack),
    };
});
