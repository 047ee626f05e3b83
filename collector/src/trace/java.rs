//! The methods and classes that the Java agent names in one process.

use std::sync::atomic::Ordering::Relaxed;

use erprof_format::{Frame, JAVA_METHODS, Symbol, SymbolId};
use erprof_hotspot::{LineTable, MethodText, type_name};
use erprof_trace_protocol::{Entry, JavaFrame, TEXT_SEPARATOR};
use rustc_hash::FxHashMap;

use crate::catalog::Catalog;

/// A method has no more bytecodes.
const MOST_LINES: usize = 1 << 16;

#[derive(Default)]
pub struct JavaNames {
    methods: FxHashMap<u64, (SymbolId, LineTable)>,
    classes: FxHashMap<u64, String>,
}

fn text_of(entry: &Entry) -> String {
    String::from_utf8_lossy(&entry.text().collect::<Vec<_>>()).into_owned()
}

/// Adds the tail of a `JavaLines` record to a table.
pub fn add_lines(lines: &mut LineTable, entry: &Entry) {
    let words = entry.tail.iter().map(|word| word.load(Relaxed)).take(MOST_LINES - lines.0.len());
    lines.0.extend(words.map(|word| ((word >> 32) as u32, word as u32)));
}

impl JavaNames {
    pub fn define_method(&mut self, id: u64, entry: &Entry, lines: LineTable, catalog: &mut Catalog) {
        let text = text_of(entry);
        let mut parts = text.split(char::from(TEXT_SEPARATOR));
        let [class, name, file, descriptor] = [(); 4].map(|()| parts.next().unwrap_or_default());
        let class = class.strip_prefix('L').unwrap_or(class).trim_end_matches(';');
        let method = MethodText { class, name, descriptor, file };
        self.methods
            .insert(id, (catalog.symbol(JAVA_METHODS, |object| method.symbol(object, &lines)), lines));
    }

    pub fn define_class(&mut self, id: u64, entry: &Entry) {
        self.classes.insert(id, type_name(&text_of(entry)));
    }

    /// A symbol that is called as a class is, after a `prefix`.
    pub fn class(&self, id: u64, prefix: &str, catalog: &mut Catalog) -> SymbolId {
        let name = format!("{prefix}{}", self.classes.get(&id).map_or("<Unknown>", String::as_str));
        catalog.symbol(JAVA_METHODS, |object| Symbol::plain(object, &name))
    }

    pub fn frame(&self, frame: JavaFrame, catalog: &mut Catalog) -> Option<Frame> {
        let (symbol, line) = match frame {
            JavaFrame::Method { id, bytecode } => {
                self.methods.get(&id).map(|(symbol, lines)| (*symbol, lines.line_at(bytecode.into())))?
            }
            JavaFrame::New { class } => (self.class(class, "new ", catalog), 0),
        };
        Some(Frame::Named { symbol, line, address: 0, is_inlined: false })
    }
}
