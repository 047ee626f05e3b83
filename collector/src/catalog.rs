//! The recording as it is being written, shared by the samplers and the trace intake.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use erprof_format::{Frame, Identity, LoadObject, ObjectId, StackId, Writer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::archive::{Archiver, Contents};
use crate::message::say;

pub struct Catalog {
    pub writer: Writer,
    pub archiver: Archiver,
    objects: FxHashMap<(String, Identity), ObjectId>,
    notices: FxHashSet<String>,
}

impl Catalog {
    /// The id of a load object. `contents` is what to archive, if the object is new.
    pub fn object(&mut self, object: LoadObject, contents: Option<Contents>) -> ObjectId {
        *self.objects.entry((object.path.clone(), object.identity.clone())).or_insert_with(|| {
            let id = self.writer.object(object.clone());
            if let Some(contents) = contents {
                self.archiver.offer(id, object, contents);
            }
            id
        })
    }

    /// Interns a stack, given outermost frame first, and has the files that it refers to archived.
    pub fn stack(&mut self, frames: impl Iterator<Item = Frame>) -> StackId {
        self.writer.stack(frames.inspect(|frame| {
            if let Frame::Code { object, .. } = frame {
                self.archiver.need(*object);
            }
        }))
    }

    /// Tells the user now, and in every report. Each text is given once.
    pub fn notice(&mut self, text: &str) {
        if self.notices.insert(text.to_owned()) {
            say(text);
            self.writer.notice(text);
        }
    }
}

#[derive(Clone)]
pub struct SharedCatalog(Arc<Mutex<Catalog>>);

impl SharedCatalog {
    pub fn new(writer: Writer, archiver: Archiver) -> Self {
        let catalog =
            Catalog { writer, archiver, objects: FxHashMap::default(), notices: FxHashSet::default() };
        Self(Arc::new(Mutex::new(catalog)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Catalog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The catalog, once nobody else holds it.
    pub fn into_inner(self) -> Option<Catalog> {
        Some(Arc::into_inner(self.0)?.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
