//! The recording as it is being written, shared by the samplers and the trace intake.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use erprof_format::{Frame, Identity, LoadObject, ObjectId, ProcessId, StackId, Symbol, SymbolId, Writer};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::archive::{Archiver, Contents};
use crate::jit::Jit;
use crate::message::say;
use crate::procfs::Pid;

pub struct Catalog {
    pub writer: Writer,
    pub archiver: Archiver,
    objects: FxHashMap<(String, Identity), ObjectId>,
    symbols: FxHashMap<Symbol, SymbolId>,
    jits: FxHashMap<ProcessId, Jit>,
    notices: FxHashSet<String>,
    /// What can wait is kept from the middle of the target's own output.
    unsaid: Vec<String>,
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

    /// The id of an object that is no file.
    pub fn nominal(&mut self, name: &str) -> ObjectId {
        self.object(LoadObject { path: name.to_owned(), identity: Identity::Nominal }, None)
    }

    /// The id of a function in such an object.
    pub fn symbol(&mut self, object: &str, symbol: impl FnOnce(ObjectId) -> Symbol) -> SymbolId {
        let symbol = symbol(self.nominal(object));
        *self.symbols.entry(symbol).or_insert_with_key(|symbol| self.writer.symbol(symbol.clone()))
    }

    /// Lends `work` the names of a process's generated code.
    pub fn with_jit(&mut self, pid: Pid, process: ProcessId, work: impl FnOnce(&mut Jit, &mut Self)) {
        let mut jit = self.jits.remove(&process).unwrap_or_else(|| Jit::new(pid, process));
        work(&mut jit, self);
        self.jits.insert(process, jit);
    }

    /// Says that a program has begun, as [`Jit::past_stale_map`] takes it.
    pub fn open_jit(&mut self, pid: Pid, process: ProcessId, replaced: Option<u64>) {
        self.jits.extend(Jit::past_stale_map(pid, process, replaced).map(|jit| (process, jit)));
    }

    /// Says that a process has ended.
    pub fn close_jit(&mut self, process: ProcessId) {
        self.jits.remove(&process).into_iter().for_each(|jit| jit.close(self));
    }

    /// Interns a stack, given outermost frame first, and has the files that it refers to archived.
    pub fn stack(&mut self, frames: impl Iterator<Item = Frame>) -> StackId {
        self.writer.stack(frames.inspect(|frame| {
            if let Frame::Code { object, .. } = frame {
                self.archiver.need(*object);
            }
        }))
    }

    /// Tells the user now, and in the reports that it bears on. Each text is given once.
    pub fn notice(&mut self, text: &str) {
        self.note(text, Writer::notice);
        self.speak();
    }

    /// Has `store` put a text into the recording, once. The user hears of it with the next notice, or at the end.
    pub fn note(&mut self, text: &str, store: fn(&mut Writer, &str)) {
        if self.notices.insert(text.to_owned()) {
            self.unsaid.push(text.to_owned());
            store(&mut self.writer, text);
        }
    }

    /// Tells the user what has been noticed since the last time.
    pub fn speak(&mut self) {
        self.unsaid.drain(..).for_each(say);
    }
}

#[derive(Clone)]
pub struct SharedCatalog(Arc<Mutex<Catalog>>);

impl SharedCatalog {
    pub fn new(writer: Writer, archiver: Archiver) -> Self {
        let catalog = Catalog {
            writer,
            archiver,
            objects: FxHashMap::default(),
            symbols: FxHashMap::default(),
            jits: FxHashMap::default(),
            notices: FxHashSet::default(),
            unsaid: Vec::new(),
        };
        Self(Arc::new(Mutex::new(catalog)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Catalog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The catalog, once nobody else holds it.
    pub fn into_inner(self) -> Option<Catalog> {
        let mut catalog = Arc::into_inner(self.0)?.into_inner().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut catalog.jits).into_values().for_each(|jit| jit.close(&mut catalog));
        catalog.speak();
        Some(catalog)
    }
}
