//! Answers for the locations that carry their own names.

use std::collections::BTreeMap;

use erprof_format::Symbol;
use erprof_symbols::{Frame, Function as Body, Line, Symbolized};

use super::Answer;
use crate::interner::Interner;
use crate::load::{Dataset, Location};

/// One answer for each object that has wanted locations of that kind.
pub fn answers(dataset: &Dataset, wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = Answer> {
    let mut batches: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (index, &location) in dataset.locations.values.iter().enumerate() {
        if let Location::Named { object, symbol, line, .. } = location
            && wanted(index)
        {
            batches.entry(object).or_default().push((index, symbol, line));
        }
    }
    batches.into_iter().map(|(object, batch)| {
        let (mut symbolized, mut symbols, mut files) =
            (Symbolized::default(), Interner::default(), Interner::default());
        for &(_, symbol, number) in &batch {
            let source = dataset.symbols.values[symbol].source.as_deref().filter(|_| number > 0);
            let line = source.map(|file| Line { file: files.intern(file), number });
            symbolized.push_chain([Frame { function: symbols.intern(symbol), line }]);
        }
        symbolized.functions =
            symbols.values.iter().map(|&symbol| body(&dataset.symbols.values[symbol])).collect();
        symbolized.files = files.values.into_iter().map(str::to_owned).collect();
        Answer { object, locations: batch.iter().map(|place| place.0).collect(), symbolized: Ok(symbolized) }
    })
}

fn body(symbol: &Symbol) -> Body {
    let Symbol { name, short_name, mangled, source, .. } = symbol.clone();
    Body { name, short_name, mangled, source, aliases: Vec::new(), code: None }
}
