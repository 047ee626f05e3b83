//! Single objects. Each goes by its position in its snapshot, counted from 1.

use anyhow::{Context, Result};
use erprof_heap_graph::{LOST, Members, ObjectId, Snapshot};

use super::report::{self, Request, bytes};
use crate::table::{Cell, Layout, Row, Table};

const HEADINGS: [&str; 3] = ["Object", "Bytes", "Retained"];

fn number(object: ObjectId) -> Cell {
    Cell::count(u64::from(object) + 1)
}

fn find(snapshot: Snapshot, word: &str) -> Result<ObjectId> {
    let count = snapshot.objects()?.count();
    let number = word.parse::<ObjectId>().ok().filter(|&number| (1..=count).contains(&(number as usize)));
    number.map(|number| number - 1).with_context(|| {
        format!("there is no object `{word}`; those of this snapshot go from 1 to {count}, and `objects` lists them")
    })
}

fn set_of(objects: impl IntoIterator<Item = ObjectId>) -> Members {
    objects.into_iter().map(|object| object as usize).collect()
}

/// Adds the members that retain most, each after the cells of `lead`.
fn push_heaviest(table: &mut Table, request: &Request, lead: &[Cell], members: &Members) -> Result<()> {
    let snapshot = request.selection.snapshot;
    let (objects, dominators) = (snapshot.objects()?, snapshot.dominators()?);
    for place in snapshot.heaviest(members, request.bounded_limit())? {
        let object = dominators.forest.objects()[place];
        let own = [
            number(object),
            bytes(objects.tally(object).bytes),
            bytes(dominators.retained(place).bytes),
            Cell::Text(objects.class_name(object).clone()),
        ];
        table.rows.push(Row::item([lead, &own].concat()));
    }
    Ok(())
}

fn list(title: String, request: &Request, members: &Members) -> Result<Table> {
    let mut table = report::table(Layout::List, title, &HEADINGS);
    push_heaviest(&mut table, request, &[], members)?;
    report::note_cut(&mut table, request.bounded_limit(), members.count_ones(..));
    if table.rows.is_empty() {
        table.title.push("There are none".into());
    }
    Ok(table)
}

pub fn members(request: &Request) -> Result<Table> {
    list(format!("Objects in {}, by retained size", request.subject), request, &*request.selection.members()?)
}

pub fn dominated(request: &Request, word: &str) -> Result<Table> {
    let snapshot = request.selection.snapshot;
    let (object, forest) = (find(snapshot, word)?, &snapshot.dominators()?.forest);
    let children = forest.children(forest.place_of(object)).map(|place| forest.objects()[place]);
    list(format!("Objects that object {word} immediately dominates"), request, &set_of(children))
}

/// The names of the roots that refer to an object.
fn roots_of(snapshot: Snapshot<'_>, object: ObjectId) -> Result<impl Iterator<Item = Cell>> {
    let references = snapshot.references()?;
    let roots = references.roots.iter().filter(move |root| root.object == object);
    Ok(roots.map(|root| Cell::Text(references.origins[root.origin as usize].clone())))
}

pub fn references(request: &Request, word: &str) -> Result<Table> {
    let snapshot = request.selection.snapshot;
    let (object, forest) = (find(snapshot, word)?, &snapshot.dominators()?.forest);
    let headings = [&["Relation"][..], &HEADINGS].concat();
    let mut table = report::table(Layout::Plain, format!("Object {word} and its references"), &headings);
    push_heaviest(&mut table, request, &[Cell::text("self")], &set_of([object]))?;
    let root_row = |name| Row::item([Cell::text("root"), Cell::Empty, Cell::Empty, Cell::Empty, name]);
    table.rows.extend(roots_of(snapshot, object)?.map(root_row));
    let above = forest.descent(forest.place_of(object)).map(|place| forest.objects()[place]);
    for (relation, members) in [
        ("dominator", set_of(above.filter(|&other| other != object).last())),
        ("referrer", snapshot.referrers(object)?),
        ("referent", set_of(snapshot.references()?.edges.of(object).iter().copied())),
    ] {
        push_heaviest(&mut table, request, &[Cell::text(relation)], &members)?;
        let (shown, all) = (request.bounded_limit(), members.count_ones(..));
        table
            .title
            .extend((shown < all).then(|| format!("The largest {shown} of {all} {relation}s; see `limit`")));
    }
    Ok(table)
}

pub fn path(request: &Request, word: &str) -> Result<Table> {
    let snapshot = request.selection.snapshot;
    let (target, objects, forest) = (find(snapshot, word)?, snapshot.objects()?, snapshot.paths()?);
    let path: Vec<_> = forest.descent(forest.place_of(target)).map(|place| forest.objects()[place]).collect();
    let title = format!("A shortest path from a root to object {word}");
    let mut table = report::table(Layout::List, title, &["Object", "Objects"]);
    let root = roots_of(snapshot, path[0])?.next().unwrap_or(Cell::text(LOST));
    table.rows.push(Row::item([Cell::Empty, Cell::Empty, root]));
    // A run of one class is one row, under its first object. The target always has its own.
    let runs =
        || path.chunk_by(|&a, &b| objects.classes[a as usize] == objects.classes[b as usize] && b != target);
    let row = |run: &[ObjectId]| {
        Row::item([
            number(run[0]),
            Cell::count(run.len() as u64),
            Cell::Text(objects.class_name(run[0]).clone()),
        ])
    };
    let (count, limit) = (runs().count(), request.bounded_limit());
    let (head, omitted) = (limit.min(count) / 2, count.saturating_sub(limit));
    table.rows.extend(runs().take(head).map(row));
    if omitted > 0 {
        let objects = runs().skip(head).take(omitted).map(|run| run.len() as u64).sum();
        table.rows.push(Row::item([
            Cell::Empty,
            Cell::count(objects),
            Cell::text("<Left out; see `limit`>"),
        ]));
    }
    table.rows.extend(runs().skip(head + omitted).map(row));
    Ok(table)
}
