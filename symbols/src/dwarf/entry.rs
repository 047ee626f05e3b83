//! A debugging information entry, read whole.

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset};

use super::Slice;
use super::session::Session;
use super::unit::Unit;

/// Real chains have up to three links: instance, abstract definition, declaration.
const MAX_ORIGIN_LINKS: usize = 8;

#[derive(Clone)]
pub(super) struct Entry<'s, 'a> {
    pub unit: &'s Unit<'a>,
    inner: DebuggingInformationEntry<Slice<'a>>,
}

impl<'s, 'a> Entry<'s, 'a> {
    pub fn read(unit: &'s Unit<'a>, offset: UnitOffset) -> Option<Self> {
        Some(Self { unit, inner: unit.inner.entry(offset).ok()? })
    }

    pub fn tag(&self) -> DwTag {
        self.inner.tag()
    }

    pub fn offset(&self) -> UnitOffset {
        self.inner.offset()
    }

    pub fn value(&self, attribute: DwAt) -> Option<AttributeValue<Slice<'a>>> {
        self.inner.attr_value(attribute)
    }

    pub fn has(&self, attribute: DwAt) -> bool {
        self.inner.has_attr(attribute)
    }

    pub fn number(&self, attribute: DwAt) -> Option<u64> {
        self.inner.attr(attribute)?.udata_value()
    }

    pub fn name(&self) -> Option<String> {
        self.unit.string(self.value(gimli::DW_AT_name)?)
    }

    pub fn linkage_name(&self) -> Option<String> {
        let value =
            self.value(gimli::DW_AT_linkage_name).or_else(|| self.value(gimli::DW_AT_MIPS_linkage_name));
        self.unit.string(value?)
    }

    pub fn follow(&self, session: &'s Session<'a>, attribute: DwAt) -> Option<Self> {
        session.follow(self.unit, self.value(attribute)?)
    }

    /// This entry, then each that the one before completes. The last is the declaration.
    pub fn with_origins(self, session: &'s Session<'a>) -> impl Iterator<Item = Self> {
        let origin = |entry: &Self| {
            let origin = entry.follow(session, gimli::DW_AT_abstract_origin);
            origin.or_else(|| entry.follow(session, gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self), origin).take(MAX_ORIGIN_LINKS)
    }

    /// Whether both are instances of one function.
    pub fn is_same_function(&self, other: &Self, session: &'s Session<'a>) -> bool {
        let declaration = |entry: &Self| {
            let declaration = entry.clone().with_origins(session).last()?;
            declaration.unit.locate(AttributeValue::UnitRef(declaration.offset()))
        };
        declaration(self) == declaration(other)
    }

    /// The namespace, class, module or function in which it is declared.
    pub fn scope(&self) -> Option<Self> {
        Self::read(self.unit, self.unit.outline().scope_of(self.offset())?)
    }

    pub fn children(&self) -> impl Iterator<Item = Self> + use<'s, 'a> {
        let unit = self.unit;
        let mut cursor =
            unit.inner.entries_at_offset(self.offset()).ok().filter(|_| self.inner.has_children());
        let mut is_first = true;
        std::iter::from_fn(move || {
            let cursor = cursor.as_mut()?;
            if std::mem::take(&mut is_first) {
                cursor.next_entry().and_then(|_| cursor.next_entry()).ok()?;
            } else {
                cursor.next_sibling().ok()?;
            }
            Some(Self { unit, inner: cursor.current()?.clone() })
        })
    }
}
