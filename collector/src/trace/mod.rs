//! Heap, I/O and lock tracing, through a library that is preloaded into the target.
//!
//! ```text
//! hooks ─► lanes in shared memory ─► intake ─► images ─► sink ─► the recording
//! ```

mod census;
mod descriptors;
mod heap;
mod images;
mod intake;
mod java;
mod launches;
mod library;

mod options;
mod shared;
mod sink;
mod stacks;
mod table;
mod timebase;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
pub use census::{Census, Registry};
use erprof_trace_protocol::{Settings, futex, variables};
pub use heap::Block;
pub use library::NAME as LIBRARY_NAME;
pub use options::TraceOptions;

use self::images::Images;
use self::intake::Intake;
use self::library::Library;
use self::shared::Shared;
use self::sink::Sink;
use self::timebase::Timebase;
use crate::link::Link;
use crate::procfs::Pid;

/// Does nothing, unless something is to be traced, the target uses the collector API, or a JVM that it
/// starts is to get options.
pub struct Tracer(Option<Preload>);

struct Preload {
    options: TraceOptions,
    library: Library,
    shared: Shared,
    timebase: Timebase,
    target: Option<(Pid, PathBuf)>,
    stop: Arc<AtomicBool>,
    has_paused: Arc<AtomicBool>,
    intake: Option<JoinHandle<()>>,
}

impl Tracer {
    /// Called on the main thread. That is before the fork, so it must start no other.
    pub fn prepare(options: &TraceOptions, imports_api: bool, jvm_options: &[u8]) -> Result<Self> {
        if !options.is_on() && !imports_api && jvm_options.is_empty() {
            return Ok(Self(None));
        }
        let timebase = Timebase::new();
        let settings = Settings {
            clock: timebase.clock,
            heap_interval: options.heap_interval(),
            io: options.io(),
            snapshots: options.snapshots,
            wait_threshold: options.wait_threshold().map(|threshold| timebase.ticks(threshold)),
            java_heap_interval: options.java_heap_interval(),
            java_wait_threshold: options.java_wait_threshold().map(|threshold| timebase.ticks(threshold)),
            pid_namespace: Path::new("/proc/self/ns/pid").metadata().map_or(0, |namespace| namespace.ino()),
        };
        let shared = Shared::create(settings).context("cannot make the shared memory for tracing")?;
        shared
            .region
            .jvm_option_bytes
            .iter()
            .zip(jvm_options)
            .for_each(|(slot, &byte)| slot.store(byte, SeqCst));
        Ok(Self(Some(Preload {
            options: *options,
            library: Library::unpack().context("cannot unpack the tracing library")?,
            shared,
            timebase,
            target: None,
            stop: Arc::default(),
            has_paused: Arc::default(),
            intake: None,
        })))
    }

    /// What to add to the target's environment. A foreign loader would choke on the library.
    pub fn environment(&self, program: &Path) -> Vec<(OsString, OsString)> {
        let preload = self.0.as_ref().filter(|_| !launches::is_built_otherwise(program));
        let Some(Preload { library, shared, .. }) = preload else { return Vec::new() };
        let extend = |(name, item): (&str, &[u8])| {
            let mut list = OsStr::from_bytes(item).to_owned();
            if let Some(rest) = std::env::var_os(name).filter(|rest| !rest.is_empty()) {
                list.extend([OsStr::new(":"), &rest]);
            }
            (name.into(), list)
        };
        variables(library.path.as_os_str().as_bytes(), shared.address.to_string().as_bytes())
            .map(extend)
            .into()
    }

    /// Called before the target's exec.
    pub fn expect(&mut self, pid: Pid, program: &Path) {
        if let Some(preload) = &mut self.0 {
            preload.target = Some((pid, program.to_owned()));
        }
    }

    /// Called just after the target's exec. Gives a registry if every block is traced.
    pub fn start(&mut self, link: Link) -> Result<Option<Registry>> {
        let Some(preload) = &mut self.0 else { return Ok(None) };
        let timebase = preload.timebase.counting_from(link.clock.origin);
        let mut images = Images::new(Sink::new(link, &preload.options), timebase, preload.options);
        if let Some((pid, program)) = preload.target.take() {
            images.launches.expect_target(pid, program, &images.sink);
        }
        let (region, (questions, queue)) = (preload.shared.region, crossbeam_channel::unbounded());
        let (intake, stop) = (Intake::new(&preload.shared, images, queue), preload.stop.clone());
        preload.intake =
            Some(std::thread::Builder::new().name("trace intake".into()).spawn(move || intake.run(&stop))?);
        let registry = Registry { questions, region, has_paused: preload.has_paused.clone() };
        Ok((preload.options.heap_interval() == Some(0)).then_some(registry))
    }

    pub fn views(&self) -> Vec<&'static str> {
        self.0.as_ref().map(|preload| preload.options.views()).unwrap_or_default()
    }

    pub fn set_paused(&mut self, paused: bool) {
        if let Some(preload) = &self.0 {
            preload.has_paused.fetch_or(paused, SeqCst);
            preload.shared.region.header.paused.store(paused.into(), SeqCst);
        }
    }

    /// Turns the hooks off, takes in the last events and drops the link. It runs on a thread of its
    /// own, so that the link is still answered. It is also called if `start` never was.
    pub fn finish(self) {
        drop(self);
    }
}

impl Drop for Preload {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        let header = &self.shared.region.header;
        header.asleep.store(0, SeqCst);
        futex::wake(&header.asleep);
        if let Some(Err(panic)) = self.intake.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
        shared::close(self.shared.region);
    }
}

/// Whether a mapped file is the library or the shared memory.
pub fn is_own_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(LIBRARY_NAME) || name.starts_with("memfd:erprof")
}

/// A zombie counts, and is noticed when it has been reaped.
fn is_alive(pid: Pid) -> bool {
    pid > 0 && nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None) != Err(nix::errno::Errno::ESRCH)
}
