//! The events in a buffer of a log.
//!
//! Each is a tag, the time since the event before, and fields that depend on the tag. They have no
//! lengths, so even those that no snapshot needs must be understood.

use super::log::Buffer;

/// What happens seldom enough to be kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    SnapshotStart,
    SnapshotEnd,
    CollectionStart,
    Class { class: u64, name: String },
    Vtable { vtable: u64, class: u64 },
    Method { method: u64, name: String },
    RootsAdded { start: u64, range: RootRange },
    RootsRemoved { start: u64 },
}

/// Memory in which the collector looks for roots.
#[derive(Clone, Debug, PartialEq)]
pub struct RootRange {
    pub size: u64,
    pub source: u8,
    /// For static fields, the vtable of their class.
    pub key: u64,
}

/// Takes the events that it cares for; the compiler then drops the decoding of the others' fields.
///
/// An object's address is in words of 8 bytes.
#[allow(unused_variables)]
pub trait Visitor {
    /// An object of a snapshot. If its size is 0, this is the last one again, for more references.
    fn object(&mut self, time: u64, address: u64, vtable: u64, size: u64) {}
    /// A reference from the last object.
    fn reference(&mut self, target: u64) {}
    fn root(&mut self, time: u64, slot: u64, target: u64) {}
    fn moved(&mut self, time: u64, from: u64, to: u64) {}
    /// The methods are outermost first.
    fn allocated(&mut self, time: u64, address: u64, methods: &[u64]) {}
    fn note(&mut self, time: u64, note: Note) {}
}

const HEAP_OBJECT: u8 = 0x26;
const PHASE_START: u8 = 0;
const NAMED_SECTION: u64 = 0x8000;
const NAMED_CODE: u8 = 5;
const METADATA_NAME: u8 = 0x02;
const METADATA_LOAD: u8 = 0x22;

/// Shows a visitor the events of a buffer. Fails with the time of the last that could be read.
pub fn decode(buffer: &Buffer, bytes: &[u8], visitor: &mut impl Visitor) -> Result<(), u64> {
    let (time, method) = (buffer.time_base, buffer.method_base);
    let mut decoder = Decoder { buffer, fields: Fields(bytes), time, method, methods: Vec::new() };
    loop {
        decoder.objects(visitor).ok_or(decoder.time)?;
        let Some(tag) = decoder.fields.byte() else { return Ok(()) };
        let time = decoder.time;
        decoder.event(tag, visitor).ok_or(time)?;
    }
}

#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A LEB128 number, and how many bits it gave.
    #[inline(always)]
    fn bits(&mut self) -> Option<(u64, u32)> {
        let mut byte = self.byte()?;
        let (mut value, mut bits) = (u64::from(byte & 0x7f), 7_u32);
        while byte >= 0x80 {
            byte = self.byte()?;
            value |= u64::from(byte & 0x7f).wrapping_shl(bits);
            bits = bits.wrapping_add(7);
        }
        Some((value, bits))
    }

    #[inline(always)]
    fn unsigned(&mut self) -> Option<u64> {
        self.bits().map(|(value, _)| value)
    }

    /// A signed number, added to a base.
    #[inline(always)]
    fn relative(&mut self, base: u64) -> Option<u64> {
        let (value, bits) = self.bits()?;
        let unused = u64::BITS.saturating_sub(bits);
        Some(base.wrapping_add_signed((value.wrapping_shl(unused) as i64).wrapping_shr(unused)))
    }

    fn skip_numbers(&mut self, count: u64) -> Option<()> {
        (0..count).try_for_each(|_| self.bits().map(drop))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.0.split_off(..self.0.iter().position(|&byte| byte == 0)?)?;
        self.byte().map(|_| text)
    }

    fn name(&mut self) -> Option<String> {
        self.text().map(|text| String::from_utf8_lossy(text).into_owned())
    }

    /// Skips fields: `b` is a byte, `n` a number and `z` a text.
    fn skip(&mut self, fields: &str) -> Option<()> {
        fields.bytes().try_for_each(|field| match field {
            b'b' => self.byte().map(drop),
            b'z' => self.text().map(drop),
            _ => self.bits().map(drop),
        })
    }
}

struct Decoder<'a> {
    buffer: &'a Buffer,
    fields: Fields<'a>,
    time: u64,
    /// The last method named, from which the next is counted.
    method: u64,
    /// The last backtrace.
    methods: Vec<u64>,
}

impl Decoder<'_> {
    /// Reads a run of a snapshot's objects. Most of a log is these, so the state stays in registers.
    fn objects(&mut self, visitor: &mut impl Visitor) -> Option<()> {
        let Buffer { pointer_base, object_base, .. } = *self.buffer;
        let (mut fields, mut time) = (self.fields, self.time);
        while let [HEAP_OBJECT, rest @ ..] = fields.0 {
            fields.0 = rest;
            time = time.wrapping_add(fields.unsigned()?);
            let (address, vtable) = (fields.relative(object_base)?, fields.relative(pointer_base)?);
            let (size, _generation) = (fields.unsigned()?, fields.byte()?);
            visitor.object(time, address, vtable, size);
            for _ in 0..fields.unsigned()? {
                let _offset = fields.unsigned()?;
                visitor.reference(fields.relative(object_base)?);
            }
        }
        (self.fields, self.time) = (fields, time);
        Some(())
    }

    #[inline(always)]
    fn pointer(&mut self) -> Option<u64> {
        self.fields.relative(self.buffer.pointer_base)
    }

    #[inline(always)]
    fn address(&mut self) -> Option<u64> {
        self.fields.relative(self.buffer.object_base)
    }

    fn method(&mut self) -> Option<u64> {
        self.method = self.fields.relative(self.method)?;
        Some(self.method)
    }

    fn backtrace(&mut self) -> Option<()> {
        self.methods.clear();
        for _ in 0..self.fields.unsigned()? {
            let method = self.method()?;
            self.methods.push(method);
        }
        Some(())
    }

    fn event(&mut self, tag: u8, visitor: &mut impl Visitor) -> Option<()> {
        // Some events are written late, with a step back in time.
        self.time = self.time.wrapping_add(self.fields.unsigned()?);
        let time = self.time;
        match tag {
            0x00 | 0x10 => {
                let (_vtable, address, _size) = (self.pointer()?, self.address()?, self.fields.unsigned()?);
                self.methods.clear();
                if tag == 0x10 {
                    self.backtrace()?;
                }
                visitor.allocated(time, address, &self.methods);
            }
            0x11 => {
                if let (PHASE_START, _generation) = (self.fields.byte()?, self.fields.byte()?) {
                    visitor.note(time, Note::CollectionStart);
                }
            }
            0x31 => {
                let mut fields = self.fields;
                for _ in 0..fields.unsigned()? / 2 {
                    let base = self.buffer.object_base;
                    visitor.moved(time, fields.relative(base)?, fields.relative(base)?);
                }
                self.fields = fields;
            }
            METADATA_NAME | METADATA_LOAD | 0x42 => {
                if let Some(note) = self.metadata(tag)?.filter(|_| tag == METADATA_LOAD) {
                    visitor.note(time, note);
                }
            }
            0x43 => {
                let (method, _code_and_size) = (self.method()?, self.fields.skip("nn")?);
                visitor.note(time, Note::Method { method, name: self.fields.name()? });
            }
            0x06 => visitor.note(time, Note::SnapshotStart),
            0x16 => visitor.note(time, Note::SnapshotEnd),
            0x36 => {
                for _ in 0..self.fields.unsigned()? {
                    visitor.root(time, self.pointer()?, self.address()?);
                }
            }
            0x46 => {
                let (start, size, source) = (self.pointer()?, self.fields.unsigned()?, self.fields.byte()?);
                let (key, _description) = (self.pointer()?, self.fields.text()?);
                visitor.note(time, Note::RootsAdded { start, range: RootRange { size, source, key } });
            }
            0x56 => visitor.note(time, Note::RootsRemoved { start: self.pointer()? }),
            _ => self.skip_event(tag)?,
        }
        Some(())
    }

    fn metadata(&mut self, tag: u8) -> Option<Option<Note>> {
        let (kind, id) = (self.fields.byte()?, self.pointer()?);
        let skipped = match kind {
            1 => return Some(Some(Note::Class { class: id, name: self.pointer().and(self.fields.name())? })),
            2 if tag == METADATA_LOAD => "zz", // image
            2 => "z",
            3 => "nz",                            // assembly
            4 | 5 if tag == METADATA_NAME => "z", // domain, thread
            4 | 5 => "",
            6 => "n", // context
            7 => return Some(Some(Note::Vtable { vtable: id, class: self.pointer().and(self.pointer())? })),
            _ => return None,
        };
        self.fields.skip(skipped).map(|()| None)
    }

    fn skip_event(&mut self, tag: u8) -> Option<()> {
        let fields = &mut self.fields;
        match tag {
            0x21 => fields.skip("n"),   // heap resized
            0x41 => fields.skip("nnn"), // handle created
            0x61 => fields.skip("nnn").and_then(|()| self.backtrace()),
            0x51 => fields.skip("nn"), // handle destroyed
            0x71 => fields.skip("nn").and_then(|()| self.backtrace()),
            0x81 | 0x91 => Some(()),                       // finalizers
            0xa1 | 0xb1 => fields.skip("n"),               // one finalizer
            0x13 | 0x23 | 0x33 => self.method().map(drop), // method entered or left
            0x04 => fields.skip("n"),                      // exception thrown
            0x84 => fields.skip("n").and_then(|()| self.backtrace()),
            0x14 => {
                // exception clause
                fields.skip("bn")?;
                self.method().and(self.fields.skip("n"))
            }
            0x05 => fields.skip("bn"), // monitor
            0x85 => fields.skip("bn").and_then(|()| self.backtrace()),
            0x07 => {
                // sample
                let (_thread, addresses) = (fields.unsigned()?, fields.unsigned()?);
                fields.skip_numbers(addresses).and_then(|()| self.backtrace())
            }
            0x17 => fields.skip("nnz"), // native symbol
            0x37 => (0..fields.unsigned()?).try_for_each(|_| {
                // counters described
                let section = fields.unsigned()?;
                fields.skip(if section == NAMED_SECTION { "zznnnn" } else { "znnnn" })
            }),
            0x47 => skip_counter_values(fields),
            0x18 => {
                // code buffer
                let kind = fields.byte()?;
                fields.skip(if kind == NAMED_CODE { "nnz" } else { "nn" })
            }
            0x0a => fields.skip("b"), // synchronisation point
            0x1a => fields.skip("z"), // id of ahead-of-time code
            _ => None,
        }
    }
}

fn skip_counter_values(fields: &mut Fields) -> Option<()> {
    const DOUBLE: u64 = 5;
    const STRING: u64 = 6;
    while fields.unsigned()? != 0 {
        match fields.unsigned()? {
            DOUBLE => fields.skip("bbbbbbbb")?,
            STRING if fields.byte()? == 0 => {}
            STRING => fields.skip("z")?,
            _ => fields.skip("n")?,
        }
    }
    Some(())
}
