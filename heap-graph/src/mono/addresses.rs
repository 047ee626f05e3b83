//! Finds an object by its address.

use rustc_hash::FxHashMap;

use crate::graph::{NONE, ObjectId};

const PAGE_GRANULES: usize = 16;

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

pub fn page_of(address: u64) -> u64 {
    address / 64 / PAGE_GRANULES as u64
}

/// The position of an address's granule in its page.
fn granule_of(address: u64) -> usize {
    (address / 64) as usize % PAGE_GRANULES
}

fn bit(address: u64) -> u64 {
    1 << (address % 64)
}

/// Addresses come in dense runs, and are sought near one another. So a bit for each address takes less room
/// than a hash table of them, and misses the cache far less often.
pub struct AddressIndex {
    /// Where each page begins in `granules`.
    pages: FxHashMap<u64, usize>,
    granules: Vec<Granule>,
    objects: Vec<ObjectId>,
}

impl AddressIndex {
    pub fn new(addresses: &[u64]) -> Self {
        let runs = || addresses.chunk_by(|&a, &b| page_of(a) == page_of(b));
        let (mut pages, mut granules) = (FxHashMap::default(), Vec::<Granule>::new());
        for run in runs() {
            let page = *pages.entry(page_of(run[0])).or_insert_with(|| {
                granules.extend([Granule::default(); PAGE_GRANULES]);
                granules.len() - PAGE_GRANULES
            });
            run.iter().for_each(|&address| granules[page + granule_of(address)].present |= bit(address));
        }
        let mut used = 0;
        for granule in &mut granules {
            granule.first = used;
            used += granule.present.count_ones();
        }
        let (mut objects, mut next) = (vec![NONE; used as usize], 0..);
        for run in runs() {
            let page = &granules[pages[&page_of(run[0])]..];
            for (&address, object) in run.iter().zip(&mut next) {
                objects[page[granule_of(address)].slot(address)] = object;
            }
        }
        Self { pages, granules, objects }
    }

    #[inline]
    pub fn find(&self, address: u64) -> Option<ObjectId> {
        let granule = self.granules[self.pages.get(&page_of(address))? + granule_of(address)];
        (granule.present & bit(address) != 0).then(|| self.objects[granule.slot(address)])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_what_a_search_finds(addresses in prop::collection::vec(0..3000_u64, 0..200), base: u64) {
            let addresses: Vec<_> = addresses.iter().map(|address| address.wrapping_add(base)).collect();
            let index = AddressIndex::new(&addresses);
            for address in (0..3000_u64).map(|address| address.wrapping_add(base)) {
                let position = addresses.iter().rposition(|&own| own == address);
                prop_assert_eq!(index.find(address), position.map(|position| position as ObjectId));
            }
        }
    }
}
