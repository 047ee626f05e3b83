//! The executables and libraries of a recording. Each is sought when a frame first lies in it.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use erprof_format::{Frame, Identity, LoadObject, Marker, ObjectId, Symbol, SymbolId, Writer};
use erprof_unwind::elf::Binary;
use rustc_hash::FxHashMap;

use crate::bytes;

/// A file that a process mapped, as the recording knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub path: String,
    pub build_id: Option<Vec<u8>>,
    /// Its device's major and minor number, and its number there.
    pub inode: Option<([u32; 2], u64)>,
}

pub struct Found {
    pub binary: Binary,
    pub identity: Identity,
    pub path: PathBuf,
    /// Whether the reader must be told that it may be another build.
    pub is_doubtful: bool,
}

impl Found {
    pub fn at(path: &Path) -> Result<Self> {
        ensure!(path.exists(), "it no longer exists");
        let binary = Binary::parse(bytes::map(path)?).context("it is not a 64-bit ELF file")?;
        let identity = Identity::of(binary.build_id.as_deref(), &path.metadata()?);
        Ok(Self { binary, identity, path: path.to_owned(), is_doubtful: false })
    }

    /// For a file whose build the recording does not know: whatever is at its path, unless that cannot be it.
    pub fn on_trust(wanted: &Wanted, recorded: SystemTime) -> Result<Self> {
        let found = Self::at(wanted.path.as_ref())?;
        let file = found.path.metadata()?;
        let device = [libc::major(file.dev()), libc::minor(file.dev())];
        let is_replaced = wanted.inode.is_some_and(|(own, number)| own == device && number != file.ino());
        ensure!(file.modified()? <= recorded && !is_replaced, "it has changed since the recording");
        Ok(Self { is_doubtful: true, ..found })
    }
}

/// Finds the recorded build of a file, or tells why not.
pub type Finder<'a> = &'a dyn Fn(&Wanted) -> Result<Found>;

pub struct Object {
    pub id: ObjectId,
    /// The file, or else the one row that stands for all of it.
    pub contents: Result<Binary, Frame>,
}

pub struct Objects<'a> {
    find: Finder<'a>,
    has_doubts: bool,
    numbers: FxHashMap<Wanted, usize>,
    files: Vec<(Wanted, Option<Object>)>,
    nominal: FxHashMap<String, ObjectId>,
    symbols: FxHashMap<(ObjectId, String), SymbolId>,
    /// Where those that were found are, by their paths in the target.
    pub copies: HashMap<String, PathBuf>,
}

impl<'a> Objects<'a> {
    pub fn new(find: Finder<'a>) -> Self {
        let (numbers, files, nominal, symbols, copies) = Default::default();
        Self { find, has_doubts: false, numbers, files, nominal, symbols, copies }
    }

    /// The number by which the other methods know a file.
    pub fn number(&mut self, file: Wanted) -> usize {
        *self.numbers.entry(file).or_insert_with_key(|file| {
            self.files.push((file.clone(), None));
            self.files.len() - 1
        })
    }

    pub fn get(&mut self, number: usize, writer: &mut Writer) -> &Object {
        let (wanted, object) = &mut self.files[number];
        object.get_or_insert_with(|| {
            let mut record = LoadObject { path: wanted.path.clone(), identity: Identity::Nominal };
            match (self.find)(wanted) {
                Ok(Found { binary, identity, path, is_doubtful }) => {
                    if is_doubtful && !std::mem::replace(&mut self.has_doubts, true) {
                        writer.notice("it has no copy or build id of some binaries, so those now at their paths are taken on trust");
                    }
                    self.copies.insert(wanted.path.clone(), path);
                    record.identity = identity;
                    Object { id: writer.object(record), contents: Ok(binary) }
                }
                Err(reason) => {
                    let row = format!("<{}>", record.name());
                    writer.notice(&format!("{} is shown as one row, {row}: {reason:#}", wanted.path));
                    let id = writer.object(record);
                    Object { id, contents: Err(named_frame(writer.symbol(Symbol::plain(id, &row)), 0)) }
                }
            }
        })
    }

    /// The frame at a byte of a file.
    pub fn frame(&mut self, number: usize, offset: u64, writer: &mut Writer) -> Frame {
        let Object { id, contents } = self.get(number, writer);
        match contents.as_ref().map(|binary| binary.address_of(offset)) {
            Ok(Some(address)) => Frame::Code { object: *id, address },
            Ok(None) => Frame::Marker(Marker::Unknown),
            Err(&row) => row,
        }
    }

    /// A frame in a function that is known by name, within something that has no file.
    pub fn named(&mut self, object: &str, function: &str, address: u64, writer: &mut Writer) -> Frame {
        let define =
            |path: &String| writer.object(LoadObject { path: path.clone(), identity: Identity::Nominal });
        let object = *self.nominal.entry(object.to_owned()).or_insert_with_key(define);
        let define = || {
            let (name, short_name) = erprof_symbols::names_of(function);
            writer.symbol(Symbol { name, short_name, ..Symbol::plain(object, function) })
        };
        named_frame(*self.symbols.entry((object, function.to_owned())).or_insert_with(define), address)
    }
}

fn named_frame(symbol: SymbolId, address: u64) -> Frame {
    Frame::Named { symbol, line: 0, address, is_inlined: false }
}
