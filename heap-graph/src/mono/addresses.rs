//! Finds an object by its address.

use rustc_hash::FxHashMap;

use crate::graph::{NONE, ObjectId};

/// 64 consecutive addresses.
#[derive(Clone, Copy, Default)]
struct Granule {
    present: u64,
    /// Where its objects begin in [`AddressIndex::objects`].
    first: u32,
}

impl Granule {
    fn slot(&self, address: u64) -> usize {
        self.first as usize + (self.present & (bit(address) - 1)).count_ones() as usize
    }
}

fn granule_of(address: u64) -> u64 {
    address / 64
}

fn bit(address: u64) -> u64 {
    1 << (address % 64)
}

/// Addresses come in dense runs, and are sought near one another. So a bit for each address takes less room
/// than a hash table of them, and misses the cache far less often.
pub struct AddressIndex {
    granules: FxHashMap<u64, Granule>,
    objects: Vec<ObjectId>,
}

impl AddressIndex {
    pub fn new(addresses: &[u64]) -> Self {
        let runs = || addresses.chunk_by(|&a, &b| granule_of(a) == granule_of(b));
        let mut granules: FxHashMap<u64, Granule> = FxHashMap::default();
        for run in runs() {
            let present = run.iter().fold(0, |bits, &address| bits | bit(address));
            granules.entry(granule_of(run[0])).or_default().present |= present;
        }
        let (mut objects, mut used, mut next) = (vec![NONE; addresses.len() + 1], 1, 0..);
        for run in runs() {
            let granule = granules.entry(granule_of(run[0])).or_default();
            if granule.first == 0 {
                granule.first = used;
                used += granule.present.count_ones();
            }
            run.iter().zip(&mut next).for_each(|(&address, object)| objects[granule.slot(address)] = object);
        }
        Self { granules, objects }
    }

    #[inline]
    pub fn find(&self, address: u64) -> Option<ObjectId> {
        let granule = self.granules.get(&granule_of(address))?;
        (granule.present & bit(address) != 0).then(|| self.objects[granule.slot(address)])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_what_a_search_finds(addresses in prop::collection::vec(0..300_u64, 0..200), base: u64) {
            let addresses: Vec<_> = addresses.iter().map(|address| address.wrapping_add(base)).collect();
            let index = AddressIndex::new(&addresses);
            for address in (0..300_u64).map(|address| address.wrapping_add(base)) {
                let position = addresses.iter().rposition(|&own| own == address);
                prop_assert_eq!(index.find(address), position.map(|position| position as ObjectId));
            }
        }
    }
}
