//! Puts the tracing variables into the environment of a new program, or takes them out.

use crate::sys;

/// A variable's name, and the item that tracing adds to its list.
pub type Variable<'a> = (&'static str, &'a [u8]);

/// A null-terminated array of C strings, or null.
#[derive(Clone, Copy)]
pub struct Environment(usize);

/// A variable's new value in pieces, of which all are empty if it is to go.
type Value<'a> = [&'a [u8]; 3];

/// Memory that holds a changed environment, which begins at its start.
pub struct Changed {
    pub address: usize,
    pub bytes: usize,
}

fn items(list: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    list.split(|byte| b": ".contains(byte))
}

fn value_in<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

impl Environment {
    /// # Safety
    /// The array must be as described, and stay unchanged while this is in use.
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    /// As the kernel laid it out: after the count of arguments, the arguments and a null.
    pub fn initial() -> Self {
        let arguments = Self(sys::main_stack_top() + size_of::<usize>());
        // SAFETY: the count is the word before the arguments.
        let count = unsafe { *(sys::main_stack_top() as *const usize) };
        Self(arguments.0 + (count + 1) * size_of::<usize>())
    }

    fn entries<'a>(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let slots =
            (0..).take_while(move |_| self.0 != 0).map(move |index| self.0 + index * size_of::<usize>());
        // SAFETY: the array holds C strings up to its null.
        slots.map_while(|slot| unsafe {
            Some(*(slot as *const usize)).filter(|&text| text != 0).map(|text| sys::bytes_of(text))
        })
    }

    fn value<'a>(self, name: &str) -> Option<&'a [u8]> {
        self.entries().filter_map(|entry| value_in(entry, name)).last()
    }

    pub fn first_item<'a>(self, name: &str) -> Option<&'a [u8]> {
        items(self.value(name)?).next()
    }

    fn adding<'a>(self, (name, item): Variable<'a>) -> Option<Value<'a>> {
        let list = self.value(name).unwrap_or_default();
        (items(list).next() != Some(item)).then_some([item, if list.is_empty() { b"" } else { b":" }, list])
    }

    /// Removes the last copy: a collector that runs under this one adds its own in front.
    fn removing<'a>(self, (name, item): Variable<'a>) -> Option<Value<'a>> {
        let list = self.value(name)?;
        let start = items(list).rfind(|&other| other == item)?.as_ptr().addr() - list.as_ptr().addr();
        let (before, after) = (&list[..start], &list[start + item.len()..]);
        Some(match (before, after) {
            (_, [_, rest @ ..]) => [before, rest, b""],
            ([rest @ .., _], []) => [rest, b"", b""],
            ([], []) => Value::default(),
        })
    }

    /// A copy with the variables, or without them; nothing if it is right as it is.
    pub fn changed<const N: usize>(self, variables: [Variable<'_>; N], wanted: bool) -> Option<Changed> {
        let change = |variable| if wanted { self.adding(variable) } else { self.removing(variable) };
        let changes = variables.map(|variable| Some((variable.0, change(variable)?)));
        let changes = changes.iter().flatten();
        changes.clone().next()?;
        let kept =
            self.entries().filter(|entry| changes.clone().all(|(name, _)| value_in(entry, name).is_none()));
        let new = changes.clone().filter(|(_, value)| value.iter().any(|piece| !piece.is_empty()));
        let new = new.map(|&(name, [a, b, c])| [name.as_bytes(), b"=", a, b, c, b"\0"]);

        let slots = kept.clone().count() + N + 1;
        let text_bytes: usize = new.clone().flatten().map(<[u8]>::len).sum();
        let bytes = slots * size_of::<usize>() + text_bytes;
        let address = sys::map(bytes, None)?;
        // SAFETY: the new, zeroed memory has room for both.
        let (array, mut text) = unsafe {
            let array = core::slice::from_raw_parts_mut(address as *mut usize, slots);
            let text = core::slice::from_raw_parts_mut(array.as_mut_ptr_range().end.cast::<u8>(), text_bytes);
            (array, text.iter_mut())
        };
        let written = new.map(|pieces| {
            let start = text.as_slice().as_ptr();
            pieces.into_iter().flatten().zip(&mut text).for_each(|(&byte, slot)| *slot = byte);
            start
        });
        kept.map(<[u8]>::as_ptr).chain(written).zip(array).for_each(|(entry, slot)| *slot = entry as usize);
        Some(Changed { address, bytes })
    }
}
