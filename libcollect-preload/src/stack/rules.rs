//! For each return address, how to step over its frame: one word, found with one load.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use erprof_unwind::{FP, Rule, SP, Site};

use crate::sys;

const INDEX_BITS: u32 = 15;
const WAYS: usize = 4;

/// `frame bytes:24 | words from the frame's end to the saved frame pointer:6 | kind:2`
#[derive(Clone, Copy)]
pub struct Quick(u32);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The frame ends at a distance from the stack pointer.
    FromStack = 0,
    /// The frame ends at a distance from the frame pointer.
    FromFrame = 1,
    /// There is no caller. The size is 1 where the address follows no call.
    Outermost = 2,
    /// Only the general walker can go on.
    Hard = 3,
}

impl Quick {
    pub const HARD: Self = Self::new(Kind::Hard, 0, 0);

    const fn new(kind: Kind, bytes: u32, saved_words: u32) -> Self {
        Self(bytes << 8 | saved_words << 2 | kind as u32)
    }

    /// The rule for a return address, which its module counts as `address`.
    pub fn of(site: Site, address: u64) -> Self {
        match site.rule {
            Rule::Outermost => Self::new(Kind::Outermost, (site.address == address).into(), 0),
            Rule::Step(step) => {
                let (bytes, saved) = (step.offset, -i32::from(step.saved[0]));
                let fits = (8..1 << 24).contains(&bytes) && (0..=bytes.min(504)).contains(&saved);
                match step.base {
                    _ if !fits || saved % 8 != 0 => Self::HARD,
                    SP => Self::new(Kind::FromStack, bytes as u32, saved as u32 / 8),
                    FP if saved != 0 => Self::new(Kind::FromFrame, bytes as u32, saved as u32 / 8),
                    _ => Self::HARD,
                }
            }
            _ => Self::HARD,
        }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        [Kind::FromStack, Kind::FromFrame, Kind::Outermost, Kind::Hard][self.0 as usize & 3]
    }

    #[inline]
    pub fn is_from_stack(self) -> bool {
        self.0 & 3 == Kind::FromStack as u32
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        (self.0 >> 8).into()
    }

    /// How far below the frame's end the caller's frame pointer is saved; 0 if it is unchanged.
    #[inline]
    pub fn saved_at(self) -> u64 {
        u64::from(self.0 & 0xfc) * 2
    }
}

/// The low bits of an address are its index, and the rest lie beside its rule. An entry is one
/// word, so threads share the table without a lock.
#[repr(C, align(4096))]
pub struct Rules([[AtomicU64; 1 << INDEX_BITS]; WAYS]);

impl Rules {
    #[inline]
    fn ways(&self, address: u64) -> impl Iterator<Item = &AtomicU64> {
        self.0.iter().map(move |way| &way[address as usize % way.len()])
    }

    #[inline(always)]
    pub fn get(&self, address: u64) -> Option<Quick> {
        let mut entries = self.ways(address).map(|slot| slot.load(Acquire));
        entries.find(|entry| entry >> 32 == address >> INDEX_BITS).map(|entry| Quick(entry as u32))
    }

    pub fn insert(&self, address: u64, rule: Quick) {
        let tag = address >> INDEX_BITS;
        let empty = self.ways(address).find(|slot| slot.load(Relaxed) == 0);
        if let Some(slot) = empty.or_else(|| self.ways(address).nth(tag as usize % WAYS))
            && tag >> 32 == 0
        {
            slot.store(tag << 32 | u64::from(rule.0), Release);
        }
    }

    pub fn clear(&self) {
        // SAFETY: the table fills whole pages, which come back as zeros: empty entries.
        if !unsafe { sys::advise(&raw const *self as usize, size_of::<Self>(), libc::MADV_DONTNEED) } {
            self.0.as_flattened().iter().for_each(|slot| slot.store(0, Relaxed));
        }
    }
}
