//! The entries of the functions and inlined calls that hold a unit's addresses.

use std::ops::Range;

use gimli::UnitOffset;

use super::outline::is_class;
use super::unit::Unit;
use super::walk::Walk;
use crate::draft::MAX_INLINE_DEPTH;

/// A function, or with a parent an inlined call.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub entry: UnitOffset,
    pub parent: Option<usize>,
}

pub(super) struct Tree<'t> {
    addresses: &'t [u64],
    first_code_address: u64,
    pub nodes: Vec<Node>,
    /// For each address, the deepest node that holds it.
    pub innermost: Vec<Option<usize>>,
    unplaced: usize,
}

impl<'t> Tree<'t> {
    /// `addresses` are sorted.
    pub fn find(unit: &Unit, addresses: &'t [u64], first_code_address: u64) -> Self {
        let innermost = vec![None; addresses.len()];
        let mut tree =
            Self { addresses, first_code_address, nodes: Vec::new(), innermost, unplaced: addresses.len() };
        // Few functions are nested in a class or in another function, so first those are passed over.
        let mut has_skipped = false;
        tree.grow(unit, Some(&mut has_skipped));
        if tree.unplaced > 0 && has_skipped {
            tree.grow(unit, None);
        }
        tree
    }

    fn grow(&mut self, unit: &Unit, mut has_skipped: Option<&mut bool>) -> Option<()> {
        let mut walk = Walk::new(unit)?;
        // The enclosing functions and calls, by depth. Those without a node hold no address.
        let mut open: Vec<(isize, Option<usize>)> = Vec::new();
        loop {
            let step = walk.next()?;
            while open.pop_if(|(depth, _)| *depth >= step.depth).is_some() {}
            if open.is_empty() && self.unplaced == 0 {
                return Some(());
            }
            let parent = open.last().and_then(|&(_, node)| node).filter(|_| open.len() < MAX_INLINE_DEPTH);
            let parent = match step.tag() {
                gimli::DW_TAG_subprogram => None,
                gimli::DW_TAG_inlined_subroutine if parent.is_some() => parent,
                tag if is_class(tag) && step.has_children() => None,
                _ => {
                    walk.skip_attributes(&step)?;
                    continue;
                }
            };
            let attributes = walk.read_attributes(&step)?;
            let mut node = None;
            attributes.for_each_range(unit, |code| {
                if self.claim(code, parent) {
                    node = Some(self.nodes.len());
                }
            });
            if node.is_some() {
                self.nodes.push(Node { entry: step.offset, parent });
            } else if let Some(has_skipped) = &mut has_skipped
                && walk.try_skip_children(&step, &attributes)
            {
                **has_skipped = true;
            }
            open.push((step.depth, node));
        }
    }

    /// Hands the addresses in `code` that `parent` holds to the next node. Whether there were any.
    fn claim(&mut self, code: Range<u64>, parent: Option<usize>) -> bool {
        if code.start < self.first_code_address {
            return false;
        }
        let first = self.addresses.partition_point(|&address| address < code.start);
        let within = self.addresses[first..].iter().take_while(|&&address| address < code.end);
        let mut claimed = 0;
        for (_, holder) in within.zip(&mut self.innermost[first..]).filter(|(_, holder)| **holder == parent) {
            *holder = Some(self.nodes.len());
            claimed += 1;
        }
        if parent.is_none() {
            self.unplaced -= claimed;
        }
        claimed > 0
    }
}
