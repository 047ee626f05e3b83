//! The records in a perf ring, as perf_event_open(2) lays them out.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use erprof_unwind::{REGISTER_COUNT, Registers};
use perf_event_open_sys::bindings::*;

use crate::procfs::{Region, TaskId};

/// The task, the time and the event's id, at the end of every record but a sample.
const TRAILER_BYTES: usize = 24;

#[derive(Debug)]
pub struct Record {
    /// On `CLOCK_MONOTONIC`.
    pub time: u64,
    pub cpu: u32,
    /// The thread that was running.
    pub task: TaskId,
    pub kind: Kind,
}

impl Record {
    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let stack = if let Kind::Sample(snapshot) = &self.kind { snapshot.stack.len() } else { 0 };
        size_of::<Self>() + stack
    }
}

#[derive(Debug)]
pub enum Kind {
    Sample(Box<Snapshot>),
    Map(Box<Region>),
    Exec {
        name: String,
    },
    Rename {
        task: TaskId,
        name: String,
    },
    Fork {
        child: TaskId,
    },
    Exit,
    SwitchIn,
    SwitchOut {
        preempted: bool,
    },
    /// The ring was full.
    Lost {
        records: u64,
    },
    /// The kernel found sampling too costly, and held it back.
    Throttled,
}

#[derive(Debug)]
pub struct Snapshot {
    pub event: u64,
    pub in_kernel: bool,
    /// Absent in 32-bit code, and in a thread that has let go of its memory.
    pub registers: Option<Registers>,
    pub stack: Vec<u8>,
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(8)?.try_into().ok()?))
    }

    fn id(&mut self) -> Option<i32> {
        Some(i32::from_ne_bytes(self.bytes(4)?.try_into().ok()?))
    }

    fn task(&mut self) -> Option<TaskId> {
        Some(TaskId { pid: self.id()?, tid: self.id()? })
    }

    fn text(&self) -> Option<&'a CStr> {
        CStr::from_bytes_until_nul(self.0).ok()
    }
}

/// `body` is what follows the header, whose fields are `kind` and `flags`.
pub fn parse(kind: u32, flags: u32, body: &[u8], cpu: u32) -> Option<Record> {
    let fields = &mut Fields(body);
    if kind == PERF_RECORD_SAMPLE {
        let (event, task, time) = (fields.word()?, fields.task()?, fields.word()?);
        let in_kernel = flags & PERF_RECORD_MISC_CPUMODE_MASK != PERF_RECORD_MISC_USER;
        let (registers, stack) = user_state(fields)?;
        return Some(Record {
            time,
            cpu,
            task,
            kind: Kind::Sample(Box::new(Snapshot { event, in_kernel, registers, stack })),
        });
    }
    let trailer = &mut Fields(body.get(body.len().checked_sub(TRAILER_BYTES)?..)?);
    let (mut task, time) = (trailer.task()?, trailer.word()?);
    let kind = match kind {
        PERF_RECORD_MMAP2 => Kind::Map(Box::new(region(fields)?)),
        PERF_RECORD_COMM => {
            let (task, name) = (fields.task()?, fields.text()?.to_string_lossy().into_owned());
            if flags & PERF_RECORD_MISC_COMM_EXEC != 0 {
                Kind::Exec { name }
            } else {
                Kind::Rename { task, name }
            }
        }
        PERF_RECORD_FORK | PERF_RECORD_EXIT => {
            let (pid, _parent, tid) = (fields.id()?, fields.id()?, fields.id()?);
            if kind == PERF_RECORD_FORK {
                Kind::Fork { child: TaskId { pid, tid } }
            } else {
                task = TaskId { pid, tid };
                Kind::Exit
            }
        }
        PERF_RECORD_SWITCH if flags & PERF_RECORD_MISC_SWITCH_OUT == 0 => Kind::SwitchIn,
        PERF_RECORD_SWITCH => Kind::SwitchOut { preempted: flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 },
        PERF_RECORD_LOST => Kind::Lost { records: fields.word().and(fields.word())? },
        PERF_RECORD_THROTTLE => Kind::Throttled,
        _ => return None,
    };
    Some(Record { time, cpu, task, kind })
}

fn user_state(fields: &mut Fields<'_>) -> Option<(Option<Registers>, Vec<u8>)> {
    if fields.word()? != u64::from(PERF_SAMPLE_REGS_ABI_64) {
        return Some((None, Vec::new()));
    }
    let mut values = [0; REGISTER_COUNT];
    for value in &mut values {
        *value = fields.word()?;
    }
    // Room for the whole copy is always taken, and is followed by how much of it was filled.
    let room = fields.word()? as usize;
    let stack = if room == 0 { &[] } else { fields.bytes(room)?.get(..fields.word()? as usize)? };
    Some((Some(crate::arch::from_perf(values)), stack.to_vec()))
}

fn region(fields: &mut Fields<'_>) -> Option<Region> {
    let (_task, start, length, offset) = (fields.task()?, fields.word()?, fields.word()?, fields.word()?);
    let (_device, inode, _generation_and_flags) = (fields.word()?, fields.word()?, fields.bytes(16)?);
    let path = OsStr::from_bytes(fields.text()?.to_bytes()).into();
    Some(Region { start, end: start.checked_add(length)?, offset, inode, path })
}
