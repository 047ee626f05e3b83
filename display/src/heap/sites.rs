//! Names the stacks of an experiment.

use std::sync::Arc;

use erprof_format::StackId as RecordedStack;
use erprof_heap_graph::{Frame, Owner, StackId, Stacks};
use erprof_symbols::Function as Body;
use rustc_hash::FxHashMap;

use crate::analysis::Analysis;
use crate::code::{FunctionId, Line, Lines};
use crate::interner::Interner;
use crate::load::Part;
use crate::lookup::Pattern;
use crate::owner::owners;

/// The stacks of all recordings, and for each recording what its own stacks are among them.
pub fn name_stacks(analysis: &Analysis, wrappers: Option<&Pattern>) -> (Arc<Stacks>, Vec<Vec<StackId>>) {
    let (dataset, lines) = (&analysis.dataset, analysis.lines());
    let mut levels = Interner::default();
    let chain = |location| -> Vec<usize> {
        let pairs = analysis.code().chain(location).iter().zip(lines.chain(location));
        pairs.map(|(&function, &line)| levels.intern((function, line))).collect()
    };
    let chains: Vec<_> = (0..dataset.locations.values.len()).map(chain).collect();
    let mut stacks = Stacks::default();
    let owners = owners(analysis, wrappers);
    let frames: Vec<_> =
        frames(analysis, &lines, &owners, &levels.values).map(|frame| stacks.frame(frame)).collect();
    let of_nodes = dataset.tree.inherit(Stacks::EMPTY, |caller, node| {
        chains[dataset.tree.key(node)]
            .iter()
            .fold(caller, |caller, &level| stacks.call(caller, frames[level]))
    });
    let of_part = |part: &Part| {
        (0..part.recording.stack_count() as u32)
            .map(|stack| of_nodes[part.node(RecordedStack(stack))])
            .collect()
    };
    (stacks.into(), dataset.parts.iter().map(of_part).collect())
}

fn frames(
    analysis: &Analysis,
    lines: &Lines,
    owners: &[Owner],
    levels: &[(FunctionId, Option<Line>)],
) -> impl Iterator<Item = Frame> {
    let (mut functions, mut places) = (Vec::new(), Vec::new());
    for &(function, line) in levels {
        let (owner, function) = (owners[function], &analysis.code().functions[function]);
        let object = function.object.map_or("", |object| analysis.dataset.objects[object].record.name());
        let Body { name, short_name, source, .. } = &function.body;
        let in_full = format!("{name} at {}", source.as_deref().unwrap_or(object));
        // A library's templates have long names, and are no sites that would need telling apart.
        let long_name = if owner == Owner::Program { name } else { short_name };
        places.push(match line {
            Some(Line { file, number }) => {
                let path = lines.files.values[file].as_str();
                let file = path.rsplit('/').next().unwrap_or(path);
                [(short_name, file), (long_name, file), (long_name, path)]
                    .map(|(name, file)| format!("{name} at {file}:{number}"))
            }
            None => [short_name.clone(), long_name.clone(), format!("{long_name} at {object}")],
        });
        functions.push([name.clone(), in_full]);
    }
    let names = shortest(&functions).into_iter().zip(shortest(&places));
    names.zip(levels).map(|((function, place), &(id, _))| Frame { function, place, owner: owners[id] })
}

/// Takes ever fuller names for each thing, and gives the first that no other thing has.
fn shortest<const N: usize>(things: &[[String; N]]) -> Vec<Arc<str>> {
    let mut meanings: FxHashMap<&str, Option<&str>> = FxHashMap::default();
    for names in things {
        let fullest = names[N - 1].as_str();
        for name in names {
            meanings.entry(name).or_insert(Some(fullest)).take_if(|meaning| *meaning != fullest);
        }
    }
    let choose = |names: &[String; N]| {
        Arc::from(
            names.iter().find(|name| meanings[name.as_str()].is_some()).unwrap_or(&names[N - 1]).as_str(),
        )
    };
    things.iter().map(choose).collect()
}
