//! Programs that have been started, but have not reported. Each that never does gets a notice.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use erprof_trace_protocol::{ExecStage, is_foreign};
use object::read::elf::ProgramHeader;
use object::{Object, ObjectSymbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sink::Sink;
use crate::clock::{MILLISECOND, SECOND};
use crate::procfs::Pid;

/// No loader takes this long.
const PATIENCE: u64 = 10 * SECOND;
/// How long the end of a recording waits for a program that may still be opening the library.
const LOADING: u64 = 100 * MILLISECOND;
/// For each reason. A shell script starts dozens of programs with the same one.
const MAX_NAMED: usize = 3;

struct Launch {
    program: PathBuf,
    time: u64,
    has_library: bool,
}

#[derive(Default)]
pub struct Launches {
    pending: FxHashMap<Pid, Launch>,
    /// The stamp at which each process id last reported a new image.
    arrivals: FxHashMap<Pid, u64>,
    /// The programs of which some calls are missing for some reason.
    excused: FxHashMap<[&'static str; 2], FxHashSet<PathBuf>>,
    examined: FxHashSet<PathBuf>,
}

/// What the file itself shows to stand in the way of a preload.
fn obstacle(program: &Path) -> Option<&'static str> {
    let file = program.metadata().ok().filter(|file| file.is_file())?;
    let changes_user = file.mode() & libc::S_ISUID != 0 && file.uid() != nix::unistd::getuid().as_raw();
    let changes_group = file.mode() & libc::S_ISGID != 0 && file.gid() != nix::unistd::getgid().as_raw();
    if changes_user || changes_group {
        return Some("it is setuid or setgid");
    }
    let bytes = contents(program)?;
    if is_foreign(&bytes) {
        return Some("it is not built for 64-bit glibc");
    }
    let elf = crate::code::Elf::parse(&*bytes).ok()?;
    let names_loader = elf
        .elf_program_headers()
        .iter()
        .any(|segment| segment.p_type(elf.endian()) == object::elf::PT_INTERP);
    let is_loader = || elf.dynamic_symbols().any(|symbol| symbol.name() == Ok("_rtld_global"));
    (!names_loader && !is_loader()).then_some("it is statically linked")
}

pub fn is_built_otherwise(program: &Path) -> bool {
    contents(program).is_some_and(|bytes| is_foreign(&bytes))
}

fn contents(program: &Path) -> Option<memmap2::Mmap> {
    crate::code::map(&program.is_file().then(|| std::fs::File::open(program))?.ok()?)
}

impl Launches {
    /// The user hears at once if the target itself is out of reach.
    pub fn expect_target(&mut self, pid: Pid, program: PathBuf, sink: &Sink) {
        let is_hopeless = obstacle(&program).is_some();
        self.note(ExecStage::Expected, pid, u64::MAX, 0, program);
        if is_hopeless {
            self.give_up(pid, sink);
        }
    }

    pub fn note(&mut self, stage: ExecStage, pid: Pid, since: u64, time: u64, program: PathBuf) {
        if stage == ExecStage::Failed {
            self.pending.remove(&pid);
        } else if self.arrivals.get(&pid).is_none_or(|&arrival| arrival <= since) {
            self.pending.insert(pid, Launch { program, time, has_library: stage == ExecStage::Expected });
        }
    }

    /// A new image of this process has reported.
    pub fn arrive(&mut self, pid: Pid, ticks: u64) {
        self.pending.remove(&pid);
        self.arrivals.insert(pid, ticks);
    }

    /// Those that can no longer be expected to report.
    pub fn overdue(&self, now: u64) -> Vec<Pid> {
        let late = |(&pid, launch): (&Pid, &Launch)| {
            (now > launch.time + PATIENCE || !super::is_alive(pid)).then_some(pid)
        };
        self.pending.iter().filter_map(late).collect()
    }

    /// Those that began too lately to have reported. The recording has nothing to miss of them.
    pub fn loading(&self, now: u64) -> Vec<Pid> {
        let is_loading = |(&pid, launch): (&Pid, &Launch)| {
            let is_recent = launch.has_library && now < launch.time + LOADING;
            (is_recent && super::is_alive(pid) && obstacle(&launch.program).is_none()).then_some(pid)
        };
        self.pending.iter().filter_map(is_loading).collect()
    }

    /// Gives up on all but these.
    pub fn close(&mut self, loading: &[Pid], sink: &Sink) {
        let others: Vec<_> = self.pending.keys().copied().filter(|pid| !loading.contains(pid)).collect();
        others.into_iter().for_each(|pid| self.give_up(pid, sink));
    }

    pub fn give_up(&mut self, pid: Pid, sink: &Sink) {
        let Some(Launch { program, has_library, .. }) = self.pending.remove(&pid) else { return };
        if !sink.is_wanted() || !sink.link.follows(pid, &program) {
            return;
        }
        let reason = obstacle(&program).unwrap_or(match has_library {
            true => "it never connected; it may be statically linked, setuid or short of address space",
            false => "it ran as another user, in another namespace or under another collector",
        });
        self.excuse(&program, "heap, I/O and lock calls", reason, sink);
    }

    /// Looks for calls that no hook sees. Go's runtime has its own heap and makes its own system calls,
    /// even where it loads libc.
    pub fn examine(&mut self, program: &Path, traces_io: bool, sink: &Sink) {
        let Some(bytes) = self.examined.insert(program.to_owned()).then(|| contents(program)).flatten()
        else {
            return;
        };
        let Ok(elf) = crate::code::Elf::parse(&*bytes) else { return };
        if elf.section_by_name(".go.buildinfo").is_some() {
            self.excuse(program, "Go code's calls", "they bypass the C library", sink);
        }
        let refills_itself =
            || elf.dynamic_symbols().any(|symbol| matches!(symbol.name(), Ok("__uflow" | "__overflow")));
        if traces_io && refills_itself() {
            self.excuse(program, "getc_unlocked and putc_unlocked calls", "they are inlined", sink);
        }
    }

    /// Says that some `calls` of a program are missing from the recording.
    pub fn excuse(&mut self, program: &Path, calls: &'static str, reason: &'static str, sink: &Sink) {
        let programs = self.excused.entry([calls, reason]).or_default();
        if programs.len() < MAX_NAMED {
            programs.insert(program.to_owned());
        }
        let name =
            if programs.contains(program) { format!("{program:?}") } else { "more programs".to_owned() };
        sink.note(&format!("the {calls} of {name} could not be traced: {reason}"));
    }
}
