//! The chains of inlined functions at the addresses of one unit.

use gimli::{AttributeValue, UnitOffset};
use rustc_hash::FxHashMap;

use super::describe::Describer;
use super::entry::Entry;
use super::lines::Lines;
use super::outline::is_class;
use super::session::Session;
use super::unit::Unit;
use super::walk::Walk;
use crate::draft::{Description, Draft, MAX_INLINE_DEPTH};
use crate::symbols::Symbols;
use crate::{Detail, Frame, Line, paths};

/// The entry of a function or an inlined call that holds some of the addresses.
#[derive(Clone, Copy)]
struct Node {
    entry: UnitOffset,
    parent: Option<usize>,
}

struct Tree<'t> {
    addresses: &'t [u64],
    first_code_address: u64,
    nodes: Vec<Node>,
    /// For each address, the deepest node that holds it.
    innermost: Vec<Option<usize>>,
    unplaced: usize,
}

/// `addresses` are sorted.
pub(super) fn draft<'a>(
    session: &Session<'a>,
    unit: Unit<'a>,
    addresses: &[u64],
    detail: Detail,
    symbols: &Symbols,
) -> Draft {
    let unit = session.debug.split.complete(&session.debug.main, unit);
    let tree = Tree::find(&unit, addresses, session.debug.first_code_address);
    let lines = (detail == Detail::Lines).then(|| Lines::new(unit.with_lines())).flatten();
    let describer = Describer { session, unit: &unit, symbols };
    let mut draft = Draft::default();
    let calls = inlined_calls(&tree.nodes, &describer, detail, &mut draft);
    let mut files = FxHashMap::default();
    let mut frames = Vec::new();
    for (&address, mut node) in addresses.iter().zip(tree.innermost) {
        let mut line = lines.as_ref().and_then(|lines| lines.at(address)).map(|(path, number)| Line {
            file: *files.entry(path).or_insert_with(|| draft.file(paths::join(&[path]))),
            number,
        });
        while let Some((index, call)) = node.and_then(|index| Some((index, calls[index]?))) {
            frames.push(Frame { function: call.function, line });
            (line, node) = (call.line, tree.nodes[index].parent);
        }
        let function = draft.real(symbols.body_at(address).code.start, || {
            match node.and_then(|index| Entry::read(&unit, tree.nodes[index].entry)) {
                Some(entry) => describer.real(entry),
                None => Description { source: unit.source(), ..Description::default() },
            }
        });
        frames.push(Frame { function, line });
        draft.add_chain(address, frames.drain(..).rev());
    }
    draft
}

/// For each node that is an inlined call: the function called, and the line of the call.
fn inlined_calls(
    nodes: &[Node],
    describer: &Describer,
    detail: Detail,
    draft: &mut Draft,
) -> Vec<Option<Frame>> {
    let unit = describer.unit;
    let (mut functions, mut files) = (FxHashMap::default(), FxHashMap::default());
    let call = |node: &Node| {
        let entry = node.parent.and_then(|_| Entry::read(unit, node.entry))?;
        let line = match (entry.value(gimli::DW_AT_call_file), entry.number(gimli::DW_AT_call_line)) {
            (Some(AttributeValue::FileIndex(index)), Some(number @ 1..)) if detail == Detail::Lines => {
                let file =
                    files.entry(index).or_insert_with(|| unit.file(index).map(|path| draft.file(path)));
                file.map(|file| Line { file, number: number as u32 })
            }
            _ => None,
        };
        let origin = entry.value(gimli::DW_AT_abstract_origin).and_then(|origin| unit.locate(origin));
        let origin = origin.or_else(|| unit.locate(AttributeValue::UnitRef(node.entry)))?;
        let function =
            functions.entry(origin).or_insert_with(|| draft.inlined(describer.inlined(entry, origin)));
        Some(Frame { function: *function, line })
    };
    nodes.iter().map(call).collect()
}

impl<'t> Tree<'t> {
    fn find(unit: &Unit, addresses: &'t [u64], first_code_address: u64) -> Self {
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
    fn claim(&mut self, code: std::ops::Range<u64>, parent: Option<usize>) -> bool {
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
