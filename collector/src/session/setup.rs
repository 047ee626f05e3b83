//! From a command line to a running session. All that can be refused is, before the target starts.

use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use erprof_format::{Experiment, Header, Host, Outcome, Writer};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::{Children, Recording, Session, Target};
use crate::api::Api;
use crate::clock::{Clock, MICROSECOND, Timer};
use crate::destination::{Destination, Rank};
use crate::java::Launch;
use crate::message::{quoted, say};
use crate::options::values::{Follow, NORMAL_RATE};
use crate::options::{App, Attach, EngineKind, Settings};
use crate::perf::{self, Perf, Refusal};
use crate::poll::Poller;
use crate::probe::{self, Prober};
use crate::procfs::{self, Pid, Stat, TaskId};
use crate::recorder::{Engine, Recorder, Start, Summary};
use crate::target::signals::{Inbox, Relay};
use crate::target::{Held, Program, inherited};
use crate::tasks::Pace;
use crate::trace::{TraceOptions, Tracer};

/// How the target ended, and how the recording did. Absent after a dry run.
pub type Ending = Option<(Outcome, Result<Summary>)>;

/// What has been decided before anything is started.
struct Plan {
    settings: Settings,
    destination: Destination,
    /// Whether perf may sample the kernel, if perf is to be used.
    perf_access: Option<Result<bool, Refusal>>,
    header: Header,
    traced: Vec<(String, String)>,
}

impl Plan {
    fn new(
        settings: Settings,
        trace: &TraceOptions,
        rank: Option<Rank>,
        command: Vec<String>,
    ) -> Result<Self> {
        let options = &settings.options;
        let destination = Destination::check(options, rank)?;
        let perf_access = (options.engine != Some(EngineKind::Ptrace)).then(perf::access);
        match &perf_access {
            Some(Ok(sees_kernel)) => {
                if let Some(absent) =
                    settings.counters.iter().find(|counter| !counter.is_offered(*sees_kernel))
                {
                    bail!(
                        "this machine does not offer the counter '{}'; `collect app -h` lists those that it does",
                        absent.name
                    );
                }
            }
            Some(Err(refusal)) if needs_perf(&settings) => bail!("{refusal}"),
            _ => {}
        }
        if settings.interval.is_none() && settings.counters.is_empty() && !trace.is_on() {
            say("with -p off and no other data, only resource statistics are collected");
        }
        let comments =
            options.comments.iter().map(|comment| comment.to_string_lossy().into_owned()).collect();
        let header = Header {
            collector_version: env!("CARGO_PKG_VERSION").to_owned(),
            command,
            comments,
            host: host()?,
            ..Header::default()
        };
        Ok(Self { settings, destination, perf_access, header, traced: trace.describe() })
    }

    fn describe(&self, engine: EngineKind) -> Vec<(String, String)> {
        let user_mode_only =
            matches!(self.perf_access, Some(Ok(false))) && !self.settings.counters.is_empty();
        let scope =
            user_mode_only.then(|| ("Counters see".to_owned(), "user mode, and the scheduler".to_owned()));
        self.settings.describe(engine).into_iter().chain(scope).chain(self.traced.iter().cloned()).collect()
    }

    /// Serves `-n` and `-v`, and tells whether to go on.
    fn announce(&self) -> bool {
        let options = &self.settings.options;
        if options.dry_run || options.verbose {
            let engine =
                if matches!(self.perf_access, Some(Ok(_))) { EngineKind::Perf } else { EngineKind::Ptrace };
            let command: Vec<String> = self.header.command.iter().map(|word| quoted(word)).collect();
            say(format!("erprof {}", self.header.collector_version));
            say(format!("Command: {}", command.join(" ")));
            self.destination
                .free_name()
                .iter()
                .for_each(|name| say(format!("Experiment: {}", name.display())));
            self.describe(engine).iter().for_each(|(name, value)| say(format!("{name}: {value}")));
            self.header.comments.iter().for_each(|comment| say(format!("Comment: {comment}")));
        }
        !options.dry_run
    }

    /// Starts perf if it may be used, and otherwise makes sure that ptrace may.
    fn engine(
        &self,
        session: &Session<'_>,
        pace: &Pace,
        watch: impl FnOnce(&mut Perf) -> Result<(), Refusal>,
    ) -> Result<Engine> {
        let refusal = match &self.perf_access {
            Some(Ok(sees_kernel)) => match Perf::open(&self.settings, pace, *sees_kernel)
                .and_then(|mut perf| watch(&mut perf).map(|()| perf))
            {
                Ok(perf) => return Ok(Engine::Perf(Box::new(perf))),
                Err(refusal) if needs_perf(&self.settings) => bail!(refusal),
                Err(refusal) => format!("{refusal}; and "),
            },
            Some(Err(refusal)) => format!("{refusal}; and "),
            None => String::new(),
        };
        if self.settings.interval.is_some() {
            let thread = procfs::threads(session.pid).last().unwrap_or(TaskId::main(session.pid));
            probe::test(thread).map_err(|cause| {
                anyhow!("{refusal}ptrace is refused ({}): {}", cause.desc(), ptrace_remedy(&session.target))
            })?;
        }
        Ok(Engine::Ptrace(Poller::new(
            matches!(session.target, Target::Child(_)).then(|| session.children.strangers.clone()),
        )))
    }

    fn header(&self, pid: Pid, engine: &Engine) -> Header {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Header {
            pid: pid as u32,
            directory: std::fs::read_link(format!("/proc/{pid}/cwd"))
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            start_unix_ns: since_epoch.as_nanos() as u64,
            settings: self.describe(if matches!(engine, Engine::Perf(_)) {
                EngineKind::Perf
            } else {
                EngineKind::Ptrace
            }),
            ..self.header.clone()
        }
    }
}

fn needs_perf(settings: &Settings) -> bool {
    settings.options.engine == Some(EngineKind::Perf) || !settings.counters.is_empty()
}

fn ptrace_remedy(target: &Target) -> &'static str {
    match (procfs::setting("kernel/yama/ptrace_scope"), target) {
        (Some(2..), Target::Child(_)) => "set the sysctl kernel.yama.ptrace_scope to 1 or less",
        (Some(1..), Target::Attached { .. }) => {
            "set the sysctl kernel.yama.ptrace_scope to 0, or run with CAP_SYS_PTRACE"
        }
        (_, Target::Attached { .. }) => {
            "run as the user who owns the process, with no debugger attached to it"
        }
        _ => "allow it in the container's seccomp profile, or add the capability CAP_SYS_PTRACE",
    }
}

fn host() -> Result<Host> {
    let names = nix::sys::utsname::uname()?;
    Ok(Host {
        name: names.nodename().to_string_lossy().into_owned(),
        os: format!("{} {}", names.sysname().display(), names.release().display()),
        architecture: names.machine().to_string_lossy().into_owned(),
        cpus: procfs::online_cpus().len() as u32,
        page_size: procfs::page_size() as u32,
    })
}

/// Asks for a short time slice, which from Linux 6.12 lets us preempt a busy thread as we wake.
/// Otherwise we run when its slice ends, and that favours some places in its code over others.
fn wake_promptly() {
    const KEEP_POLICY: u64 = 0x08;
    // SAFETY: the structure is valid when zeroed, and its size is given.
    unsafe {
        let (mut attributes, size) = (std::mem::zeroed::<libc::sched_attr>(), size_of::<libc::sched_attr>());
        if libc::syscall(libc::SYS_sched_getattr, 0, &mut attributes, size, 0) == 0 {
            (attributes.sched_flags, attributes.sched_runtime) = (KEEP_POLICY, 100 * MICROSECOND);
            libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0);
            // Where it is allowed, a higher priority keeps a crowd of threads from starving us.
            libc::nice(-10);
        }
    }
}

impl<'a> Session<'a> {
    fn new(
        settings: &'a Settings,
        pid: Pid,
        target: Target,
        signals: impl Iterator<Item = i32>,
    ) -> Result<Self> {
        // We hold a descriptor for each thread and each binary.
        let _ = getrlimit(Resource::RLIMIT_NOFILE)
            .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
        wake_promptly();
        let mut strangers = procfs::children_of(TaskId::main(std::process::id() as Pid));
        strangers.retain(|&child| child != pid);
        Ok(Self {
            settings,
            clock: Clock::start(),
            pid,
            target,
            inbox: Inbox::open(signals.chain(settings.control_signals()))?,
            prober: Prober::default(),
            children: Children::new(strangers),
            api: None,
            recording: None,
            summary: None,
            outcome: None,
            is_held: settings.options.toggle.is_some_and(|toggle| !toggle.starts_recording),
            sample_points: Timer { deadline: settings.options.sample_period.0.unwrap_or(0) },
            next_snapshot: settings.snapshot_period(),
        })
    }

    /// Has the signals of `-l`, `-y` and `--snapshot` come to us when they are sent to the target.
    fn intercept(&mut self, program: &Program) {
        let signals = self.settings.control_signals();
        if signals.is_empty() {
            return;
        }
        let obstacle = program
            .shuns_tracers
            .or_else(|| self.prober.intercept(self.pid, signals).err().map(|_| "ptrace is refused"));
        if let Some(obstacle) = obstacle {
            say(format!(
                "the target cannot be traced for its signals, as {obstacle}; send the signal to process {}",
                std::process::id()
            ));
        }
    }

    fn record(
        &mut self,
        (experiment, writer): (Experiment, Writer),
        start: Start,
        tracer: Tracer,
    ) -> Result<()> {
        say(format!("recording to {} (Process ID: {})", experiment.path().display(), self.pid));
        let recorder = Recorder::begin(experiment, writer, self.settings, start)?;
        self.recording = Some(Recording::start(recorder, tracer, self.clock, self.settings));
        Ok(())
    }
}

/// `collect app`
pub fn launch(App { options, trace, jvm_options, snapshots, command }: App) -> Result<Ending> {
    let trace = trace.for_snapshots(&snapshots)?;
    let settings = Settings::check(options, snapshots)?;
    let trace = trace.for_java(settings.profiles_java())?;
    let Launch { command, mut environment, jvm_options } =
        Launch::prepare(&settings.options.java, &jvm_options, command)?;
    let program = Program::find(&command[0])?;
    let words = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let plan = Plan::new(settings, &trace, Rank::from_environment(), words)?;
    if !plan.announce() {
        return Ok(None);
    }
    let settings = &plan.settings;
    let mut tracer = Tracer::prepare(&trace, program.imports_api, &jvm_options)?;
    tracer.set_paused(settings.starts_paused());
    environment.extend(tracer.environment(&program.path));
    let held = Held::fork(&program, &command, &environment, &settings.control_signals())?;
    let pid = held.pid;
    tracer.expect(pid, &program.path);
    // The usage of orphans then comes to us, and ptrace may still reach them.
    nix::sys::prctl::set_child_subreaper(true)?;
    let mut session = Session::new(settings, pid, Target::Child(Relay::new(pid)?), Relay::signals())?;
    let pace = Pace::new(settings.interval.unwrap_or(NORMAL_RATE));
    let engine = plan.engine(&session, &pace, |perf| perf.await_exec(pid))?;
    session.intercept(&program);
    session.api = Api::listen().inspect_err(|cause| say(format!("the collector API is off: {cause}"))).ok();

    let header = plan.header(pid, &engine);
    let begun =
        (!plan.destination.is_occupied()).then(|| plan.destination.begin(header.clone())).transpose()?;
    session.clock = Clock::start();
    held.release(|| session.reap())
        .inspect_err(|_| begun.iter().for_each(|(experiment, _)| plan.destination.abandon(experiment)))?;

    // The target is running, so from here on no failure of ours may end it.
    let start = Start {
        engine,
        pace,
        clock: session.clock,
        target: pid,
        running: Vec::new(),
        is_tracing: trace.is_on(),
    };
    let begun = begun.map_or_else(|| plan.destination.begin(header), Ok);
    session.summary = begun.and_then(|begun| session.record(begun, start, tracer)).err().map(Err);
    inherited::release_descriptors();
    Ok(Some(session.run()))
}

/// `collect pid`
pub fn attach(Attach { options, pid }: Attach) -> Result<Ending> {
    let settings = Settings::check(options, Vec::new())?;
    let pid = procfs::process_of(pid).with_context(|| format!("there is no process {pid}"))?;
    let birth = Stat::of_process(pid).map_or(0, |stat| stat.birth);
    let command = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    ensure!(
        !command.is_empty() || procfs::thread_count(pid) > Some(1),
        "process {pid} has ended, or belongs to the kernel"
    );
    ensure!(pid != std::process::id() as Pid, "collect cannot attach to itself");
    let words = String::from_utf8_lossy(&command).split_terminator('\0').map(str::to_owned).collect();
    let trace = TraceOptions::default();
    let plan = Plan::new(settings, &trace, None, words)?;
    if !plan.announce() {
        return Ok(None);
    }
    let settings = &plan.settings;
    let endings = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    // Stopped in the middle of a probe, we would leave a thread stopped too.
    crate::target::signals::set_disposition(libc::SIGTSTP, libc::SIG_IGN);
    let mut session = Session::new(settings, pid, Target::Attached { birth }, endings.into_iter())?;
    let pace = Pace::new(settings.interval.unwrap_or(NORMAL_RATE));
    let list = || family(pid, !matches!(settings.follow, Follow::None));
    let engine = plan.engine(&session, &pace, |perf| perf.attach(list))?;
    let begun = plan.destination.begin(plan.header(pid, &engine))?;
    session.intercept(&Program::inspect(format!("/proc/{pid}/exe").into()));
    session.clock = Clock::start();
    let start = Start { engine, pace, clock: session.clock, target: pid, running: list(), is_tracing: false };
    session.record(begun, start, Tracer::prepare(&trace, false, &[])?)?;
    Ok(Some(session.run()))
}

/// The threads of a process, then those of its descendants other than ourselves.
fn family(pid: Pid, with_descendants: bool) -> Vec<TaskId> {
    let mut threads: Vec<TaskId> = procfs::threads(pid).collect();
    let mut next = 0;
    while let Some(&thread) = threads.get(next).filter(|_| with_descendants) {
        let children =
            procfs::children_of(thread).into_iter().filter(|&child| child != std::process::id() as Pid);
        threads.extend(children.flat_map(procfs::threads));
        next += 1;
    }
    threads
}
