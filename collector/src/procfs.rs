//! What `/proc` says of processes and threads. Any of them may vanish between two reads.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::clock::{self, MILLISECOND};

/// The unit of the times in `stat`: `USER_HZ` is 100 on every architecture that we build for.
const STAT_TICK: u64 = 10 * MILLISECOND;

pub type Pid = i32;

/// A thread, and the process that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub pid: Pid,
    pub tid: Pid,
}

impl TaskId {
    pub fn main(pid: Pid) -> Self {
        Self { pid, tid: pid }
    }

    pub fn open(self, name: &str) -> Option<File> {
        File::open(format!("/proc/{}/task/{}/{name}", self.pid, self.tid)).ok()
    }
}

/// Parses a short file from its start, in one system call.
fn parse<T>(file: &File, parser: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut buffer = [0; 4096];
    let length = file.read_at(&mut buffer, 0).ok()?;
    parser(&String::from_utf8_lossy(&buffer[..length]))
}

/// The value on the line `NAME: VALUE`.
fn value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn field(text: &str, name: &str) -> Option<u64> {
    value(text, name)?.parse().ok()
}

fn status(tid: Pid) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{tid}/task/{tid}/status")).ok()?).into_owned())
}

/// The scheduler's counts for one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// CPU time. Exact unless the thread is running, when it lags by up to a kernel tick.
    pub cpu_time: u64,
    /// Time spent waiting for a processor, up to the last time that it got one.
    pub queue_time: u64,
    /// How many times it got one.
    pub runs: u64,
}

impl Schedule {
    pub fn read(schedstat: &File) -> Option<Self> {
        parse(schedstat, |text| {
            let mut numbers = text.split_ascii_whitespace().map_while(|word| word.parse().ok());
            Some(Self { cpu_time: numbers.next()?, queue_time: numbers.next()?, runs: numbers.next()? })
        })
    }
}

/// The `stat` file of a thread or a process.
#[derive(Clone, Debug, Default)]
pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent: Pid,
    /// Whether it has not made an exec since its fork.
    pub is_forked_copy: bool,
    /// These two include reaped children.
    pub minor_faults: u64,
    pub major_faults: u64,
    pub user_time: u64,
    pub system_time: u64,
    pub children_user_time: u64,
    pub children_system_time: u64,
    /// When it began, in ticks since boot: tells a reused id from the original.
    pub birth: u64,
    pub resident_pages: u64,
    /// Where the code and the stack begin, which an exec changes.
    pub layout: (u64, u64),
    /// Whether it has SIGCHLD set to be ignored, so that nobody waits for its children.
    pub abandons_children: bool,
    pub exit_signal: u64,
    pub cpu: u32,
}

impl Stat {
    pub fn of_process(pid: Pid) -> Option<Self> {
        Self::read(&File::open(format!("/proc/{pid}/stat")).ok()?)
    }

    pub fn read(stat: &File) -> Option<Self> {
        parse(stat, |text| {
            // The name may hold anything, brackets included.
            let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
            let words: Vec<&str> = rest.split(' ').take(40).collect();
            // Numbered as in proc_pid_stat(5).
            let number = |position: usize| words.get(position - 3)?.parse::<u64>().ok();
            Some(Self {
                name: name.to_owned(),
                state: rest.chars().next()?,
                parent: number(4)? as Pid,
                is_forked_copy: number(9)? & libc::PF_FORKNOEXEC as u64 != 0,
                minor_faults: number(10)? + number(11)?,
                major_faults: number(12)? + number(13)?,
                user_time: number(14)? * STAT_TICK,
                system_time: number(15)? * STAT_TICK,
                children_user_time: number(16)? * STAT_TICK,
                children_system_time: number(17)? * STAT_TICK,
                birth: number(22)?,
                resident_pages: number(24)?,
                layout: (number(26)?, number(28)?),
                abandons_children: number(33)? >> (libc::SIGCHLD - 1) & 1 == 1,
                exit_signal: number(38).unwrap_or(u64::MAX),
                cpu: number(39)? as u32,
            })
        })
    }

    /// How long ago it began.
    pub fn age(&self) -> u64 {
        clock::read(nix::time::ClockId::CLOCK_BOOTTIME).unwrap_or(0).saturating_sub(self.birth * STAT_TICK)
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }
}

/// The CPU time of all threads of a process, living and dead.
pub fn process_cpu_time(pid: Pid) -> Option<u64> {
    clock::read(nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid)).ok()?)
}

/// A thread's voluntary and involuntary context switches.
pub fn switches(tid: Pid) -> Option<[u64; 2]> {
    let status = status(tid)?;
    Some([field(&status, "voluntary_ctxt_switches")?, field(&status, "nonvoluntary_ctxt_switches")?])
}

/// The process that a thread belongs to.
pub fn process_of(tid: Pid) -> Option<Pid> {
    field(&status(tid)?, "Tgid").map(|pid| pid as Pid)
}

/// The id by which a process knows itself, which differs in a container.
pub fn own_pid_of(pid: Pid) -> Option<Pid> {
    value(&status(pid)?, "NStgid")?.split_whitespace().next_back()?.parse().ok()
}

/// The thread that traces a thread, or 0.
pub fn tracer_of(tid: Pid) -> Option<Pid> {
    field(&status(tid)?, "TracerPid").map(|pid| pid as Pid)
}

/// How many seccomp filters a thread runs under.
pub fn filter_count(tid: Pid) -> Option<u64> {
    let status = status(tid)?;
    field(&status, "Seccomp_filters").or_else(|| field(&status, "Seccomp"))
}

/// Whether a signal would have no effect on a thread.
pub fn ignores(tid: Pid, signal: i32) -> bool {
    let status = status(tid).unwrap_or_default();
    let is_in = |set| {
        Some(u64::from_str_radix(value(&status, set)?, 16).ok()?.checked_shr(signal as u32 - 1)? & 1 == 1)
    };
    let is_harmless = [libc::SIGCHLD, libc::SIGURG, libc::SIGWINCH, libc::SIGCONT].contains(&signal);
    is_in("SigIgn") == Some(true) || (is_harmless && is_in("SigCgt") == Some(false))
}

/// Bytes read from and written to storage by a process and its reaped children.
pub fn storage_bytes(pid: Pid) -> Option<[u64; 2]> {
    let file = File::open(format!("/proc/{pid}/io")).ok()?;
    parse(&file, |text| Some([field(text, "read_bytes")?, field(text, "write_bytes")?]))
}

/// Where a sleeping thread entered the kernel.
#[derive(Clone, Copy, Debug)]
pub struct Asleep {
    /// The system call, or -1 for a page fault or a stop.
    pub call: i64,
    pub sp: u64,
    pub ip: u64,
}

impl Asleep {
    /// Gives nothing for a thread that is running, or ready to.
    pub fn read(syscall: &File) -> Option<Self> {
        parse(syscall, |text| {
            let mut words = text.split_ascii_whitespace();
            let call = words.next()?.parse().ok()?;
            let mut last = || u64::from_str_radix(words.next_back()?.strip_prefix("0x")?, 16).ok();
            Some(Self { call, ip: last()?, sp: last()? })
        })
    }
}

/// The entries of a folder whose names are numbers.
pub fn numbered_entries(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn threads(pid: Pid) -> impl Iterator<Item = TaskId> {
    numbered_entries(&format!("/proc/{pid}/task")).into_iter().map(move |tid| TaskId { pid, tid })
}

/// How many threads a process has, without listing them.
pub fn thread_count(pid: Pid) -> Option<usize> {
    Some(fs::metadata(format!("/proc/{pid}/task")).ok()?.nlink().saturating_sub(2) as usize)
}

/// The processes that a thread created or adopted, from its `children` file.
pub fn children(file: &File) -> Vec<Pid> {
    let mut text = Vec::new();
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = file.read_at(&mut buffer, text.len() as u64) {
        text.extend(&buffer[..length]);
    }
    String::from_utf8_lossy(&text).split_ascii_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

pub fn children_of(task: TaskId) -> Vec<Pid> {
    task.open("children").map(|file| children(&file)).unwrap_or_default()
}

pub fn executable(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// A stretch of memory, as the kernel describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    /// Where in the file it begins.
    pub offset: u64,
    pub inode: u64,
    /// The file, or a name that is no absolute path, or nothing.
    pub path: PathBuf,
}

impl Region {
    /// From a line of `maps`, with its permissions.
    pub fn parse(line: &[u8]) -> Option<(Self, &str)> {
        let mut words = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(words.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let ((start, end), permissions, offset) = (word()?.split_once('-')?, word()?, word()?);
        let (_device, inode) = (word()?, word()?.parse().ok()?);
        let path = OsStr::from_bytes(words.next().unwrap_or_default().trim_ascii_start()).into();
        Some((Self { start: hex(start)?, end: hex(end)?, offset: hex(offset)?, inode, path }, permissions))
    }

    /// The link in `/proc` to the file that a process maps at exactly these addresses.
    pub fn link(&self, pid: Pid) -> PathBuf {
        format!("/proc/{pid}/map_files/{:x}-{:x}", self.start, self.end).into()
    }
}

/// A path from the kernel, without the mark of a file that has been deleted.
pub fn undeleted(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    Path::new(OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)))
}

/// Those with a permission such as `x`. Read through a thread, because the main thread of a process may have exited before the others.
pub fn regions(task: TaskId, permission: &str) -> Vec<Region> {
    let region = |line| {
        Region::parse(line)
            .filter(|(_, permissions)| permissions.contains(permission))
            .map(|(region, _)| region)
    };
    let maps = fs::read(format!("/proc/{}/task/{}/maps", task.pid, task.tid)).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').filter_map(region).collect()
}

/// A kernel setting, such as `kernel/perf_event_paranoid`.
pub fn setting(name: &str) -> Option<i64> {
    fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?.trim().parse().ok()
}

/// The numbers in a list such as `0-3,8`.
pub fn number_list(text: &str) -> Option<Vec<u32>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    Some(text.trim().split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

pub fn online_cpus() -> Vec<u32> {
    let listed =
        fs::read_to_string("/sys/devices/system/cpu/online").ok().and_then(|text| number_list(&text));
    listed.unwrap_or_else(|| (0..system_value(nix::unistd::SysconfVar::_NPROCESSORS_ONLN) as u32).collect())
}

pub fn page_size() -> u64 {
    system_value(nix::unistd::SysconfVar::PAGE_SIZE)
}

fn system_value(name: nix::unistd::SysconfVar) -> u64 {
    nix::unistd::sysconf(name).ok().flatten().unwrap_or(1) as u64
}
