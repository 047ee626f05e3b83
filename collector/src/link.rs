//! What the trace intake, on its own thread, may ask of the recorder.

use std::path::{Path, PathBuf};

use crossbeam_channel::{Receiver, Sender};
use erprof_format::{Identity, LoadObject, ObjectId, ThreadId};

use crate::archive::Contents;
use crate::catalog::SharedCatalog;
use crate::clock::Clock;
use crate::code;
use crate::procfs::{self, Pid, TaskId};
use crate::recorder::Recorder;
use crate::tasks::Scope;

struct Question {
    task: TaskId,
    time: u64,
    executable: PathBuf,
    answer: Sender<Option<ThreadId>>,
}

#[derive(Clone)]
pub struct Link {
    /// An object is archived once `Catalog::stack` or `Archiver::need` has seen it.
    pub catalog: SharedCatalog,
    pub clock: Clock,
    scope: Scope,
    questions: Sender<Question>,
}

impl Link {
    /// The load object that a process knows by this path. The catalog must not be held.
    pub fn object(&self, pid: Pid, path: &Path) -> ObjectId {
        let name = procfs::undeleted(path);
        let (object, contents) =
            match code::routes(pid, path).iter().find_map(|route| code::open(route, name)) {
                Some((object, _, file)) => (object, Some(Contents::File(file))),
                None => (
                    LoadObject { path: name.to_string_lossy().into_owned(), identity: Identity::Unreadable },
                    None,
                ),
            };
        self.catalog.lock().object(object, contents)
    }

    /// Whether `-F` lets this process be recorded.
    pub fn follows(&self, pid: Pid, program: &Path) -> bool {
        self.scope.includes(pid, &program.file_name().unwrap_or_default().to_string_lossy())
    }

    /// The thread that had this id at this time since the start, unless `-F` leaves it out.
    /// Waits for the recorder, so the catalog must not be held.
    pub fn identify(&self, task: TaskId, time: u64, executable: &Path) -> Option<ThreadId> {
        let (answer, answered) = crossbeam_channel::bounded(1);
        self.questions
            .send(Question { task, time, executable: procfs::undeleted(executable).to_owned(), answer })
            .ok()?;
        wake_recorder();
        answered.recv().ok()?
    }
}

/// Its thread waits for this signal in any case.
pub fn wake_recorder() {
    let _ = nix::sys::signal::raise(nix::sys::signal::SIGCHLD);
}

/// The recorder's end.
pub struct Desk(Receiver<Question>);

impl Desk {
    pub fn open(recorder: &Recorder, clock: Clock) -> (Self, Link) {
        let (questions, queue) = crossbeam_channel::unbounded();
        (Self(queue), Link { catalog: recorder.catalog(), clock, scope: recorder.scope().clone(), questions })
    }

    pub fn answer_waiting(&self, recorder: &mut Recorder) {
        self.0.try_iter().for_each(|question| answer(question, recorder));
    }

    /// Answers until every link has been dropped.
    pub fn answer_all(self, recorder: &mut Recorder) {
        self.0.iter().for_each(|question| answer(question, recorder));
    }
}

fn answer(Question { task, time, executable, answer }: Question, recorder: &mut Recorder) {
    let _ = answer.send(recorder.identify(task, time, &executable));
}
