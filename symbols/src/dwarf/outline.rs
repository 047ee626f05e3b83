//! What entries do not say of themselves: the scope that they are in, and where their code is.

use gimli::UnitOffset;
use rustc_hash::FxHashMap;

use super::unit::{Origin, Unit};
use super::walk::{Step, Walk};

#[derive(Default)]
pub(super) struct Outline {
    /// From each offset on, entries lie in this scope. Sorted.
    scopes: Vec<(UnitOffset, Option<UnitOffset>)>,
    /// For an abstract function, the address of a copy that is not inlined.
    instances: FxHashMap<(Origin, usize), u64>,
    /// The classes that are declared in each function.
    local_classes: FxHashMap<UnitOffset, Vec<UnitOffset>>,
}

impl Outline {
    pub fn read(unit: &Unit) -> Self {
        let mut outline = Self::default();
        outline.fill(unit);
        outline
    }

    fn fill(&mut self, unit: &Unit) -> Option<()> {
        let mut walk = Walk::new(unit)?;
        let mut open: Vec<Step> = Vec::new();
        let mut current = None;
        loop {
            let step = walk.next()?;
            while open.pop_if(|scope| scope.depth >= step.depth).is_some() {}
            let scope = open.last().map(|scope| scope.offset);
            if std::mem::replace(&mut current, scope) != scope {
                self.scopes.push((step.offset, scope));
            }
            if step.tag() == gimli::DW_TAG_subprogram {
                let attributes = walk.read_attributes(&step)?;
                if let Some(origin) = attributes.origin.and_then(|origin| unit.locate(origin)) {
                    attributes
                        .for_each_range(unit, |code| _ = self.instances.entry(origin).or_insert(code.start));
                }
            } else {
                walk.skip_attributes(&step)?;
            }
            if step.has_children() && is_scope(step.tag()) {
                if let Some(function) = open.last().filter(|scope| scope.tag() == gimli::DW_TAG_subprogram)
                    && is_class(step.tag())
                {
                    self.local_classes.entry(function.offset).or_default().push(step.offset);
                }
                open.push(step);
            }
        }
    }

    pub fn scope_of(&self, entry: UnitOffset) -> Option<UnitOffset> {
        self.scopes[..self.scopes.partition_point(|&(from, _)| from <= entry)].last()?.1
    }

    pub fn classes_in(&self, function: UnitOffset) -> &[UnitOffset] {
        self.local_classes.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn instance_of(&self, function: (Origin, usize)) -> Option<u64> {
        self.instances.get(&function).copied()
    }
}

pub(super) fn is_class(tag: gimli::DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
}

fn is_scope(tag: gimli::DwTag) -> bool {
    is_class(tag) || matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_module | gimli::DW_TAG_subprogram)
}
