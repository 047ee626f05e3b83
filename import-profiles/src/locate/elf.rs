//! Where a binary's code is linked, and whether a profile's addresses can have come from it.

use std::fs::{File, Metadata};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use erprof_format::{Identity, LoadObject};
use erprof_unwind::{ends_with_call, is_signal_return};
use object::{Object, ObjectKind, ObjectSegment};

use crate::{Mapping, Place};

/// One in so many addresses may fail by accident: a coroutine's first frame follows no call.
const ODD_AMONG_FEW: usize = 5;
const ODD_AMONG_MANY: usize = 20;

struct Segment {
    addresses: Range<u64>,
    offset: u64,
    /// A file of debug information alone has none of its bytes.
    is_present: bool,
}

/// An executable or library for any processor.
pub struct Elf {
    pub path: PathBuf,
    pub metadata: Metadata,
    /// Whether erprof can read its symbols and instructions itself.
    pub is_native: bool,
    bytes: Box<dyn Deref<Target = [u8]>>,
    build_id: Option<Vec<u8>>,
    code: Vec<Segment>,
    is_fixed: bool,
    /// Go's stacks have an address for each inlined call, which follows no call instruction.
    is_go: bool,
}

impl Elf {
    /// Opens nothing but a regular file, since a profile may name any path.
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let file = File::open(path)?;
        let bytes = erprof_unwind::elf::map(&file).context("it is not an ELF file")?;
        let elf = object::File::parse(&*bytes).ok().context("it is not an ELF file")?;
        let code =
            elf.segments().filter(|segment| segment.permissions().executable()).map(|segment| Segment {
                addresses: segment.address()..segment.address().saturating_add(segment.size()),
                offset: segment.file_range().0,
                is_present: segment.file_range().1 >= segment.size(),
            });
        Ok(Self {
            path: path.canonicalize()?,
            metadata: file.metadata()?,
            is_native: erprof_symbols::Binary::open(path, path).is_ok(),
            build_id: elf.build_id().ok().flatten().map(<[u8]>::to_vec),
            code: code.collect(),
            is_fixed: elf.kind() == ObjectKind::Executable,
            is_go: elf.section_by_name(".note.go.buildid").is_some(),
            bytes: Box::new(bytes),
        })
    }

    /// For a file of debug information alone, borrows the code of the mapped file if that is the same build.
    pub fn with_code_of(self, mapping: Option<&Mapping>) -> Self {
        let lacks_code = self.build_id.is_some() && self.code.iter().any(|segment| !segment.is_present);
        let mapped =
            mapping.filter(|_| lacks_code).and_then(|mapping| Self::open(Path::new(&*mapping.path)).ok());
        match mapped.filter(|mapped| mapped.build_id == self.build_id) {
            Some(mapped) => Self { bytes: mapped.bytes, code: mapped.code, ..self },
            None => self,
        }
    }

    pub fn is_at(&self, mapping: &Mapping) -> bool {
        Path::new(&*mapping.path).canonicalize().is_ok_and(|mapped| mapped == self.path)
    }

    pub fn record(&self) -> LoadObject {
        let identity = Identity::of(self.build_id.as_deref(), &self.metadata);
        LoadObject { path: self.path.display().to_string(), identity }
    }

    /// Whether it is the file that was mapped, if build ids can tell.
    pub fn has_build_id_of(&self, mapping: &Mapping) -> Option<bool> {
        self.build_id.as_ref().filter(|_| !mapping.build_id.is_empty()).map(|id| *id == mapping.build_id)
    }

    /// The link address of code that was at `address`. Without a mapping, it was where it is linked.
    pub fn link_address(&self, address: u64, mapping: Option<&Mapping>) -> Option<u64> {
        self.code.iter().find_map(|segment| {
            let linked = match mapping.filter(|_| !self.is_fixed) {
                Some(mapping) => mapping
                    .file_offset(address)
                    .checked_sub(segment.offset)?
                    .checked_add(segment.addresses.start)?,
                None => address,
            };
            segment.addresses.contains(&linked).then_some(linked)
        })
    }

    /// The bytes of the file up to and after the return address of a call.
    fn around_return(&self, call: u64) -> Option<(&[u8], &[u8])> {
        let segment = self.code.iter().find(|segment| segment.addresses.contains(&call))?;
        let offset = segment.offset.checked_add(call - segment.addresses.start + 1)?;
        self.bytes.split_at_checked(offset.try_into().ok()?)
    }

    /// Whether what looks like a call at this link address is the kernel's way back from a signal.
    pub fn is_signal_frame(&self, call: u64) -> bool {
        self.around_return(call).is_some_and(|(_, after)| is_signal_return(after))
    }

    /// Whether the places lie in its code, with each return address after a call. A legacy profile
    /// names no build, and this tells one from another by the code itself.
    pub fn explains<'a>(&self, places: impl Iterator<Item = (&'a Place, Option<&'a Mapping>)>) -> bool {
        let is_call = |call| {
            self.around_return(call)
                .is_some_and(|(before, after)| ends_with_call(before) || is_signal_return(after))
        };
        let tests = places.filter_map(|(place, mapping)| match self.link_address(place.address, mapping) {
            Some(call) => (place.is_call && self.is_native && !self.is_go).then(|| is_call(call)),
            None => Some(false),
        });
        let (tested, failed) =
            tests.fold((0, 0), |(tested, failed), passed| (tested + 1, failed + usize::from(!passed)));
        failed * if failed > 1 { ODD_AMONG_MANY } else { ODD_AMONG_FEW } <= tested
    }
}
