//! The main loop: waits for the target, and for signals, requests and timers meanwhile.

mod children;
mod recording;
mod setup;

use std::time::Duration;

use erprof_format::Outcome;
use nix::poll::{PollFd, PollFlags, ppoll};

use children::Children;
use recording::Recording;
pub use setup::{attach, launch};

use crate::api::{Api, Request};
use crate::clock::{Clock, MICROSECOND, MILLISECOND, SECOND, Timer};
use crate::message::say;
use crate::options::Settings;
use crate::options::values::signal_name;
use crate::probe::{News, Prober};
use crate::procfs::{Pid, Stat};
use crate::recorder::Summary;
use crate::snapshot::When;
use crate::target::signals::{Inbox, Received, Relay};

/// A running thread stops within microseconds. If we slept meanwhile, it would wait for us to wake.
const SPIN: u64 = 60 * MICROSECOND;
/// How long to wait for a thread that is blocked in a transfer, or cannot be stopped.
const PATIENCE: u64 = SECOND;
const NAP: Duration = Duration::from_nanos(MILLISECOND / 10);

enum Target {
    /// Our child, for whose signals and exit status we stand.
    Child(Relay),
    /// A process that we attached to, known by its time of birth.
    Attached { birth: u64 },
}

struct Session<'a> {
    settings: &'a Settings,
    clock: Clock,
    pid: Pid,
    target: Target,
    inbox: Inbox,
    prober: Prober,
    children: Children,
    api: Option<Api>,
    /// Absent before the target has started, and once recording has ended.
    recording: Option<Recording>,
    summary: Option<anyhow::Result<Summary>>,
    outcome: Option<Outcome>,
    /// Paused by `-y` or the API. `-t` pauses on its own account.
    is_held: bool,
    sample_points: Timer,
    /// Absent without a period, and while a snapshot is under way.
    next_snapshot: Option<u64>,
}

impl Session<'_> {
    /// Runs until the target ends or, for one that we attached to, until recording does.
    fn run(mut self) -> (Outcome, anyhow::Result<Summary>) {
        let (mut spin_until, mut has_mail) = (0, true);
        while self.outcome.is_none() {
            let now = self.clock.now();
            if self.prober.expects_stop && now < spin_until {
                self.reap();
                continue;
            }
            self.prober.expects_stop = false;
            if has_mail {
                self.take_mail();
            }
            self.attend();
            has_mail = self.wait();
            if let Some(recording) = &mut self.recording
                && self.clock.now() >= recording.recorder.deadline()
            {
                recording.recorder.work(&mut self.prober);
                spin_until = self.clock.now() + SPIN;
            }
            self.reap();
        }
        let outcome = self.outcome.unwrap_or(Outcome::Ended);
        self.end_recording(outcome);
        self.prober.give_up();
        self.await_probes();
        (outcome, self.summary.unwrap_or_else(|| Err(anyhow::anyhow!("nothing was recorded"))))
    }

    /// The times at which `-t`, `-S` and `--snapshot` next act.
    fn alarms(&self) -> impl Iterator<Item = u64> {
        let (window, now) = (self.settings.options.window.unwrap_or_default(), self.clock.now());
        let sample_point = self.settings.options.sample_period.0.map(|_| self.sample_points.deadline);
        let snapshot = self.recording.as_ref().and_then(|recording| recording.snapshots.as_ref()?.deadline());
        let start = Some(window.start).filter(|&start| start > now);
        [start, window.end, sample_point, snapshot, self.next_snapshot].into_iter().flatten()
    }

    /// Tells whether a signal or a request may have come.
    fn wait(&mut self) -> bool {
        let now = self.clock.now();
        // `reap` may have left some children for later, so no wait is endless.
        let deadline = self
            .recording
            .as_ref()
            .map_or(now + SECOND, |recording| self.alarms().fold(recording.recorder.deadline(), u64::min));
        let timeout = Duration::from_nanos(deadline.saturating_sub(now));
        let descriptors = self.api.iter().flat_map(Api::descriptors).chain([self.inbox.descriptor()]);
        let mut watched: Vec<_> =
            descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        self.outcome.is_none() && ppoll(&mut watched, Some(timeout.into()), None) != Ok(0)
    }

    fn take_mail(&mut self) {
        self.inbox.take().into_iter().for_each(|signal| self.on_signal(signal));
        for (request, caller) in self.api.as_mut().map(Api::take).unwrap_or_default() {
            match request {
                Request::Pause | Request::Resume => self.hold(request == Request::Pause),
                Request::Sample(label) => self.sample_point(&label),
                Request::Terminate => self.end_recording(Outcome::LeftRunning),
                Request::Code(pid, entry) => {
                    if let Some(recording) = &mut self.recording {
                        recording.recorder.name_code(pid, entry);
                    }
                }
                Request::Break(pid) => {
                    let snapshots = self.recording.iter_mut().flat_map(|recording| &mut recording.snapshots);
                    snapshots.for_each(|snapshots| _ = snapshots.sharing_break.insert(pid));
                }
                Request::Snapshot(pid, occasion) => {
                    if let Some(recording) = &mut self.recording {
                        recording.snapshot(pid, occasion, Some(caller));
                    }
                }
            }
        }
    }

    /// Deals with all that is due, but for the sampling itself.
    fn attend(&mut self) {
        let (options, now) = (&self.settings.options, self.clock.now());
        if options.window.and_then(|window| window.end).is_some_and(|end| now >= end) {
            self.end_recording(Outcome::LeftRunning);
        }
        self.hold(self.is_held);
        if options.sample_period.0.is_some_and(|period| self.sample_points.fires(now, period)) {
            self.sample_point("periodic");
        }
        if self.recording.as_mut().is_some_and(|recording| recording.keep_up().is_err()) {
            say("the experiment cannot be written, so recording has ended; the program runs on");
            self.end_recording(Outcome::LeftRunning);
        }
        if let Target::Attached { birth } = self.target {
            let is_alive = |stat: Stat| {
                stat.birth == birth && (!stat.is_dead() || crate::procfs::thread_count(self.pid) > Some(1))
            };
            if !Stat::of_process(self.pid).is_some_and(is_alive) {
                self.outcome.get_or_insert(Outcome::Ended);
            } else if self.recording.is_none() {
                self.outcome.get_or_insert(Outcome::LeftRunning);
            }
        }
        // Taking the signals may have swallowed the news of a child.
        self.reap();
        self.tend_snapshots();
    }

    /// The period counts from the end of the last snapshot, so that the target always gets to run.
    fn tend_snapshots(&mut self) {
        let (Some(recording), now) = (&mut self.recording, self.clock.now()) else { return };
        if self.next_snapshot.take_if(|time| now >= *time).is_some() {
            recording.snapshot_all("periodic");
        }
        let Some(snapshots) = &mut recording.snapshots else { return };
        snapshots.advance(&mut self.prober);
        if self.next_snapshot.is_none() && snapshots.is_idle() {
            self.next_snapshot = self.settings.snapshot_period().map(|period| now.saturating_add(period));
        }
    }

    fn on_signal(&mut self, signal: Received) {
        let is_control = self.settings.control_signals().contains(&signal.number);
        match &mut self.target {
            // Sent to the whole group, it will also be intercepted on its way to the target.
            Target::Child(relay) if is_control => {
                if !(relay.reached_target(signal.number) && self.prober.is_intercepting()) {
                    self.on_control(signal.number);
                }
            }
            Target::Child(relay) => relay.pass_on(signal),
            Target::Attached { .. } if is_control => self.on_control(signal.number),
            Target::Attached { .. } => self.end_recording(Outcome::LeftRunning),
        }
    }

    fn on_control(&mut self, signal: i32) {
        if self.settings.options.sample_signal == Some(signal) {
            self.sample_point("signal");
        } else if self.settings.snapshots.contains(&When::Signal(signal)) {
            self.recording.iter_mut().for_each(|recording| recording.snapshot_all(&signal_name(signal)));
        } else {
            self.hold(!self.is_held);
        }
    }

    fn hold(&mut self, is_held: bool) {
        self.is_held = is_held;
        let is_early = self.settings.options.window.is_some_and(|window| self.clock.now() < window.start);
        self.recording.iter_mut().for_each(|recording| recording.set_paused(is_held || is_early));
    }

    fn sample_point(&mut self, label: &str) {
        if let Some(recording) = &mut self.recording {
            recording.recorder.sample_point(label);
        }
    }

    /// Deals with each child or traced thread that has stopped or ended.
    fn reap(&mut self) {
        let recorder = self.recording.as_mut().map(|recording| &mut recording.recorder);
        let (outcome, news) = self.children.reap(self.pid, &mut self.prober, recorder);
        self.outcome = self.outcome.or(outcome);
        for (tid, news) in news {
            match (news, &mut self.target) {
                (News::Control(signal), _) => self.on_control(signal),
                (News::Stopped(signal), Target::Child(relay)) if tid == self.pid => {
                    // The signal that stopped it has reached us too, or is about to.
                    self.inbox.take().into_iter().for_each(|signal| relay.pass_on(signal));
                    let is_alone = self
                        .recording
                        .as_ref()
                        .is_none_or(|recording| recording.recorder.living_processes().len() <= 1);
                    relay.target_stopped(signal, is_alone && !self.prober.is_intercepting());
                }
                (News::Stopped(_), _) => {}
            }
        }
    }

    /// Serves the probes and transfers that are under way, for a while.
    fn await_probes(&mut self) {
        let deadline = self.clock.now() + PATIENCE;
        while self.prober.is_busy() && self.clock.now() < deadline {
            std::thread::sleep(NAP);
            self.reap();
        }
    }

    /// Completes the snapshot for which a process is stopped, and drops those that are queued.
    fn await_snapshot(&mut self) {
        while let Some(recording) = &mut self.recording
            && let Some(snapshots) = &mut recording.snapshots
        {
            snapshots.cancel_orders();
            snapshots.advance(&mut self.prober);
            if !snapshots.holds_a_process() {
                return;
            }
            let _ = recording.keep_up();
            std::thread::sleep(NAP);
            self.reap();
        }
    }

    fn end_recording(&mut self, outcome: Outcome) {
        self.await_snapshot();
        if self.recording.is_some() {
            self.await_probes();
        }
        self.api = None;
        if let Some(recording) = self.recording.take() {
            self.summary = Some(recording.finish(outcome));
        }
    }
}
