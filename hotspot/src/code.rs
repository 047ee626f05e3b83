//! The code cache: which compiled method or stub lies at an address, and what is inlined there.

use std::collections::BTreeMap;
use std::ops::Range;

use erprof_format::Frame;
use rustc_hash::FxHashMap;

use crate::layout::{Error, Layout};
use crate::methods::Methods;
use crate::numbers::Numbers;
use crate::remote::{Field, Remote};
use crate::walk::{Context, Trust};

const MOST_HEAPS: u64 = 8;
const MOST_INLINING: usize = 256;
/// In a heap's map, a segment that no block has.
const FREE_SEGMENT: u8 = 0xff;
/// How much of the map is read at once.
const MAP_WINDOW: u64 = 256;

/// One of the areas that hold code. Its map has a byte for each segment: how many segments to go
/// back on the way to the start of the block.
struct Heap {
    extent: Range<u64>,
    map: u64,
    segment_bits: u32,
}

impl Heap {
    fn block_around(&self, address: u64, memory: &dyn Remote) -> Option<u64> {
        let mut segment = (address - self.extent.start).checked_shr(self.segment_bits)?;
        loop {
            let first = segment.saturating_sub(MAP_WINDOW);
            let window = memory.bytes(self.map.wrapping_add(first), segment - first + 1)?;
            while let Some(index) = segment.checked_sub(first) {
                match window[index as usize] {
                    0 => return Some(self.extent.start + (segment << self.segment_bits)),
                    FREE_SEGMENT => return None,
                    back => segment = segment.checked_sub(back.into())?,
                }
            }
        }
    }
}

/// A place that some releases give as an address, and others as a distance from the blob.
#[derive(Clone, Copy)]
enum Place {
    Address(Field),
    Distance(Field),
}

impl Place {
    fn find(layout: &Layout, address: &str, distance: &str) -> Result<Self, Error> {
        layout
            .optional(address)
            .map_or_else(|| layout.field(distance).map(Self::Distance), |field| Ok(Self::Address(field)))
    }

    fn of(self, start: u64, header: &[u8]) -> u64 {
        match self {
            Self::Address(field) => field.of(header),
            Self::Distance(field) => start.wrapping_add(field.of(header)),
        }
    }
}

/// The sum of some fields of a header and, if the first is no address, of the blob's own.
struct Sum(Place, Option<Field>);

impl Sum {
    fn of(&self, start: u64, header: &[u8]) -> u64 {
        self.0.of(start, header).wrapping_add(self.1.map_or(0, |field| field.of(header)))
    }
}

/// Where the bounds of a compiled method's instruction records, those of its scopes, and its table
/// of methods are. Java 23 moved the first two out of the code cache, and Java 25 the last.
fn tables(layout: &Layout) -> Result<[Sum; 5], Error> {
    use Place::{Address, Distance};
    let own = |name| layout.field(&format!("nmethod::{name}"));
    let (records, metadata) = (own("_scopes_pcs_offset")?, own("_metadata_offset"));
    let Ok(outside) = own("_immutable_data") else {
        let scopes = Address(layout.field("CompiledMethod::_scopes_data_begin")?);
        let places = [
            Distance(records),
            Distance(own("_dependencies_offset")?),
            scopes,
            Distance(records),
            Distance(metadata?),
        ];
        return Ok(places.map(|place| Sum(place, None)));
    };
    let methods = match layout.optional("CodeBlob::_mutable_data") {
        Some(data) => Sum(Address(data), Some(layout.field("CodeBlob::_relocation_size")?)),
        None => Sum(Distance(layout.field("CodeBlob::_data_offset")?), Some(metadata?)),
    };
    let (scopes, end) = (own("_scopes_data_offset")?, own("_immutable_data_size")?);
    let [a, b, c, d] = [records, scopes, scopes, end].map(|offset| Sum(Address(outside), Some(offset)));
    Ok([a, b, c, d, methods])
}

/// The layout of a block of the code cache.
struct Headers {
    block_size: u64,
    is_used: Field,
    /// That of a compiled method, which is the longest.
    size: u64,
    common: [Field; 4],
    code: Place,
    method: Field,
    compile_id: Field,
    original_pc: Field,
    deoptimizers: Vec<Place>,
    tables: [Sum; 5],
    record: (usize, [Field; 2]),
    excess: u8,
}

/// What a walk needs to know of the code around an address.
#[derive(Clone, Copy)]
pub struct Shape {
    pub is_method: bool,
    /// Whether it is among the stubs that fetch a virtual thread's frames from the heap.
    pub is_continuation: bool,
    /// The size of its frame with the return address, or 0 if it has none or does not say.
    pub frame_bytes: u64,
    /// Its frame is still being built before this address.
    pub complete_from: u64,
    /// If the address is where a deoptimized frame returns to: where in the frame the true one is.
    pub original_pc: Option<u64>,
}

/// A compiled method or a stub.
struct Blob {
    end: u64,
    /// From the start of its block.
    header: Vec<u8>,
    /// Absent for a method.
    stub: Option<Frame>,
    is_continuation: bool,
    trust: Trust,
    /// The frames at each address that was asked for, innermost first.
    chains: FxHashMap<u64, Vec<Frame>>,
}

pub struct Code {
    heaps: Vec<Heap>,
    headers: Headers,
    blobs: BTreeMap<u64, Blob>,
}

impl Code {
    pub fn new(layout: &Layout, memory: &dyn Remote) -> Result<Self, Error> {
        let list = layout.value(memory, "CodeCache::_heaps")?;
        let count = layout.field("GrowableArrayBase::_len|GenericGrowableArray::_len")?;
        let items = layout.field("GrowableArray<int>::_data")?;
        let [space, map, bits] = layout.fields("CodeHeap", ["_memory", "_segmap", "_log2_segment_size"])?;
        let [low, high] = layout.fields("VirtualSpace", ["_low_boundary", "_high_boundary"])?;
        let heap = |index: u64| {
            let heap = memory.word(memory.field(list, items)?.wrapping_add(8 * index))?;
            let bound = |space: Field, bound| memory.field(heap.wrapping_add(space.offset), bound);
            let extent = bound(space, low)?..bound(space, high)?;
            Some(Heap { extent, map: bound(map, low)?, segment_bits: memory.field(heap, bits)? as u32 })
        };
        let heaps =
            memory.field(list, count).and_then(|count| (0..count.min(MOST_HEAPS)).map(heap).collect());
        let deoptimizer = |name| {
            let distance = format!("nmethod::_deopt_{name}_entry_offset|nmethod::_deopt_{name}_offset");
            Place::find(layout, &format!("CompiledMethod::_deopt_{name}_begin"), &distance)
        };
        let headers = Headers {
            block_size: layout.size("HeapBlock")?,
            is_used: layout.field("HeapBlock::Header::_used")?,
            size: layout.size("nmethod")?,
            common: layout.fields("CodeBlob", ["_name", "_size", "_frame_size", "_frame_complete_offset"])?,
            code: Place::find(layout, "CodeBlob::_code_begin", "CodeBlob::_code_offset")?,
            method: layout.field("CompiledMethod::_method|nmethod::_method")?,
            compile_id: layout.field("nmethod::_compile_id")?,
            original_pc: layout.field("nmethod::_orig_pc_offset")?,
            deoptimizers: ["handler", "mh_handler"].into_iter().flat_map(deoptimizer).collect(),
            tables: tables(layout)?,
            record: (
                layout.size("PcDesc")?.max(1) as usize,
                layout.fields("PcDesc", ["_pc_offset", "_scope_decode_offset"])?,
            ),
            excess: layout.byte_excess(),
        };
        Ok(Self { heaps: heaps.ok_or(Error::Unreadable)?, headers, blobs: BTreeMap::new() })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.extent.contains(&address))
    }

    /// The start of the blob around an address, which is then among `blobs`.
    fn find(&mut self, address: u64, context: &mut Context<'_>) -> Option<u64> {
        let Self { heaps, headers, blobs } = self;
        if let Some((&start, blob)) =
            blobs.range_mut(..=address).next_back().filter(|(_, blob)| address < blob.end)
        {
            let is_same = |header: Vec<u8>| headers.identity(&header) == headers.identity(&blob.header);
            // Memory that is gone has not been reused.
            if !blob.trust.is_due(context.now) || headers.read(start, context.memory).is_none_or(is_same) {
                return Some(start);
            }
            blobs.remove(&start);
        }
        let heap = heaps.iter().find(|heap| heap.extent.contains(&address))?;
        let start = heap.block_around(address, context.memory)?.checked_add(headers.block_size)?;
        let header = headers.read(start, context.memory)?;
        let [name, size, ..] = headers.common.map(|field| field.of(headers.of_blob(&header)));
        let end = start.checked_add(size).filter(|&end| (start..end).contains(&address))?;
        let name = context.memory.c_string(name)?;
        let stub = (!name.ends_with("nmethod")).then(|| context.stub(&name));
        let is_continuation = name.contains("continuation");
        blobs.extract_if(start..end, |_, _| true).for_each(drop);
        blobs.insert(
            start,
            Blob {
                end,
                header,
                stub,
                is_continuation,
                trust: Trust::new(context.now),
                chains: FxHashMap::default(),
            },
        );
        Some(start)
    }

    pub fn shape(&mut self, address: u64, context: &mut Context<'_>) -> Option<Shape> {
        let start = self.find(address, context)?;
        let (headers, blob) = (&self.headers, self.blobs.get(&start)?);
        let (header, [.., words, complete]) = (headers.of_blob(&blob.header), headers.common);
        let is_method = blob.stub.is_none();
        let is_deoptimizer =
            is_method && headers.deoptimizers.iter().any(|place| place.of(start, header) == address);
        Some(Shape {
            is_method,
            is_continuation: blob.is_continuation,
            frame_bytes: words.unless_negative(header).unwrap_or(0).saturating_mul(8),
            complete_from: headers
                .code
                .of(start, header)
                .wrapping_add(complete.unless_negative(header).unwrap_or(0)),
            original_pc: is_deoptimizer.then(|| headers.original_pc.of(header)),
        })
    }

    /// The frames of the instruction that ends at or runs through `address`, innermost first.
    pub fn frames(
        &mut self,
        address: u64,
        methods: &mut Methods,
        context: &mut Context<'_>,
    ) -> Option<&[Frame]> {
        let start = self.find(address, context)?;
        let (headers, blob) = (&self.headers, self.blobs.get_mut(&start)?);
        if blob.stub.is_some() {
            return Some(blob.stub.as_slice());
        }
        if !blob.chains.contains_key(&address) {
            let header = headers.of_blob(&blob.header);
            let chain = headers.scopes(start, header, address, methods, context);
            let whole = || Some(vec![methods.at(headers.method.of(header), context)?.frame(0, false)]);
            blob.chains.insert(address, chain.or_else(whole)?);
        }
        blob.chains.get(&address).map(Vec::as_slice)
    }
}

impl Headers {
    fn read(&self, start: u64, memory: &dyn Remote) -> Option<Vec<u8>> {
        memory.bytes(start.checked_sub(self.block_size)?, self.block_size.checked_add(self.size)?)
    }

    fn of_blob<'a>(&self, header: &'a [u8]) -> &'a [u8] {
        &header[self.block_size as usize..]
    }

    /// What differs once the block has been freed, or given to other code.
    fn identity(&self, header: &[u8]) -> [u64; 4] {
        let ([name, size, ..], blob) = (self.common, self.of_blob(header));
        [self.is_used.of(header), name.of(blob), size.of(blob), self.compile_id.of(blob)]
    }

    /// Each record of a compiled method marks the end of some instructions, and leads to the
    /// innermost of their scopes. A scope gives its caller's, its method and its bytecode.
    fn scopes(
        &self,
        start: u64,
        header: &[u8],
        address: u64,
        methods: &mut Methods,
        context: &mut Context<'_>,
    ) -> Option<Vec<Frame>> {
        let memory = context.memory;
        let [records, records_end, scopes, scopes_end, table] =
            self.tables.each_ref().map(|sum| sum.of(start, header));
        let offset = address.checked_sub(self.code.of(start, header))?;
        (Some(offset) >= self.common[3].unless_negative(header)).then_some(())?;
        let records = memory.bytes(records, records_end.checked_sub(records)?)?;
        let (size, [end, scope]) = self.record;
        let later = records.chunks(size).skip_while(|record| end.unless_negative(record) < Some(offset));
        let mut next = later.map(|record| scope.of(record)).find(|&scope| scope != 0)?;
        // A caller's scope is written before its callee's, and the three numbers are short.
        let scopes = memory.bytes(scopes, scopes_end.checked_sub(scopes)?.min(next.saturating_add(16)))?;
        let mut frames = Vec::new();
        while next != 0 && frames.len() < MOST_INLINING {
            let mut numbers = Numbers { bytes: scopes.get(next as usize..)?, excess: self.excess };
            let (caller, method, bytecode) = (numbers.unsigned()?, numbers.unsigned()?, numbers.unsigned()?);
            // Both are counted from 1, where a bytecode of 0 stands for the method's entry.
            let method = memory.word(table.wrapping_add(8 * u64::from(method.checked_sub(1)?)))?;
            frames.push(methods.at(method, context)?.frame(bytecode.saturating_sub(1), caller != 0));
            next = caller.into();
        }
        (next == 0).then_some(frames)
    }
}
