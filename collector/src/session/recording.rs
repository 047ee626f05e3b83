//! The sampler and the tracer, as one.

use anyhow::Result;
use erprof_format::Outcome;

use crate::clock::Clock;
use crate::link::Desk;
use crate::recorder::{Recorder, Summary};
use crate::trace::Tracer;

pub struct Recording {
    pub recorder: Recorder,
    tracer: Tracer,
    desk: Desk,
    is_paused: bool,
}

impl Recording {
    pub fn start(recorder: Recorder, mut tracer: Tracer, clock: Clock, is_paused: bool) -> Self {
        let (desk, link) = Desk::open(&recorder, clock);
        if let Err(cause) = tracer.start(link) {
            recorder.catalog().lock().notice(&format!("nothing was traced: {cause:#}"));
        }
        Self { recorder, tracer, desk, is_paused }
    }

    /// Fails if the experiment cannot be written.
    pub fn keep_up(&mut self) -> std::io::Result<()> {
        self.desk.answer_waiting(&mut self.recorder);
        self.recorder.keep_books()
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.tracer.set_paused(is_paused);
            self.recorder.set_paused(is_paused);
        }
    }

    pub fn finish(self, outcome: Outcome) -> Result<Summary> {
        let Self { mut recorder, tracer, desk, .. } = self;
        let end = std::thread::scope(|scope| {
            scope.spawn(|| tracer.finish());
            let end = recorder.stop(outcome);
            desk.answer_all(&mut recorder);
            end
        });
        recorder.finish(end)
    }
}
