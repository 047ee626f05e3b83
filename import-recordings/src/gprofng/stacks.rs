//! `data.frameinfo`: the call stacks that events refer to. A stack may continue in another.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::packets;
use crate::bytes::{u32_at, u64_at};

const FRAME_PACKET: u16 = 11;
const STACK_PACKET: u16 = 17;
const NATIVE: u32 = 1;
const LINKED: u32 = 1 << 31;
const RECORD_HEADER_BYTES: usize = 16;
/// Twice what gprofng records at most, so only links that form a cycle reach it.
const MAX_DEPTH: usize = 16_384;

/// In place of an address: the rest of the stack is unknown.
pub const CUT: u64 = -2i64 as u64;

#[derive(Clone, Copy)]
struct Piece<'a> {
    addresses: &'a [u8],
    rest: Option<u64>,
}

pub struct Stacks<'a> {
    word_bytes: usize,
    /// The first piece for each id that events use.
    starts: FxHashMap<u64, Option<u64>>,
    pieces: FxHashMap<u64, Piece<'a>>,
}

impl<'a> Stacks<'a> {
    pub fn parse(file: &'a [u8], word_bytes: usize) -> Result<Self> {
        let mut stacks = Self { word_bytes, starts: FxHashMap::default(), pieces: FxHashMap::default() };
        packets::each(file, |kind, packet| match kind {
            FRAME_PACKET => stacks.add_frame(packet),
            STACK_PACKET => stacks.add_piece(packet).map(drop),
            _ => Some(()),
        })?;
        Ok(stacks)
    }

    fn add_frame(&mut self, packet: &'a [u8]) -> Option<()> {
        let (mut records, mut start) = (packet.get(u32_at(packet, 4)? as usize..)?, None);
        while let Some(length) = u32_at(records, 0) {
            let record;
            (record, records) = records.split_at_checked(length as usize)?;
            if u32_at(record, 4)? & !LINKED == NATIVE {
                start = Some(self.add_piece(record)?);
            }
        }
        self.starts.insert(u64_at(packet, 8)?, start);
        Some(())
    }

    /// A piece without addresses only refers to another of its id.
    fn add_piece(&mut self, record: &'a [u8]) -> Option<u64> {
        let (id, payload) = (u64_at(record, 8)?, record.get(RECORD_HEADER_BYTES..)?);
        let piece = match payload.split_last_chunk() {
            Some((addresses, &rest)) if u32_at(record, 4)? & LINKED != 0 => {
                Piece { addresses, rest: Some(u64::from_le_bytes(rest)) }
            }
            _ => Piece { addresses: payload, rest: None },
        };
        if !piece.addresses.is_empty() {
            self.pieces.entry(id).or_insert(piece);
        }
        Some(id)
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.starts.keys().copied()
    }

    /// Innermost first, each within its instruction. `None` if the file lacks the id.
    pub fn addresses(&self, id: u64) -> Option<Vec<u64>> {
        let (mut addresses, mut next) = (Vec::new(), *self.starts.get(&id)?);
        while let Some(id) = next {
            let Some(piece) = self.pieces.get(&id).filter(|_| addresses.len() < MAX_DEPTH) else {
                addresses.push(CUT);
                break;
            };
            addresses.extend(piece.addresses.chunks(self.word_bytes).map(address));
            next = piece.rest;
        }
        Some(addresses)
    }
}

/// Small negative numbers are marks, at either width.
fn address(word: &[u8]) -> u64 {
    match (u64_at(word, 0), u32_at(word, 0)) {
        (Some(address), _) if !(-3..0).contains(&address.cast_signed()) => address,
        (None, Some(address)) if !(-3..0).contains(&address.cast_signed()) => address.into(),
        _ => CUT,
    }
}
