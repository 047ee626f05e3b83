//! Dominators, paths and conditions on random graphs, each against its definition.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use erprof_heap_graph::*;
use proptest::prelude::*;

const CLASSES: [&str; 3] = ["A", "B", "C"];

type Group = BTreeSet<ObjectId>;

#[derive(Clone, Debug)]
struct Graph {
    edges: Vec<Vec<ObjectId>>,
    roots: Vec<ObjectId>,
}

fn class_of(object: ObjectId) -> &'static str {
    CLASSES[object as usize % CLASSES.len()]
}

fn size_of(object: ObjectId) -> u64 {
    u64::from(object * 7 % 11)
}

fn tally(objects: &Group) -> Tally {
    objects.iter().map(|&object| Tally::one(size_of(object))).sum()
}

impl Source for Graph {
    fn objects(&self, _: usize) -> Result<Objects> {
        Ok(Objects {
            class_names: CLASSES.map(Arc::from).into(),
            classes: self.all().map(|object| object % CLASSES.len() as u32).collect(),
            sizes: self.all().map(size_of).collect(),
            keys: Vec::new(),
        })
    }

    fn references(&self, _: usize, _: &Objects) -> Result<References> {
        let edges = Edges::new(self.edges.iter().map(|targets| targets.len() as u32), self.edges.concat())?;
        let roots = self.roots.iter().map(|&object| Root { origin: 0, object }).collect();
        Ok(References::new(edges, roots, vec!["<root>".into()]))
    }

    fn allocations(&self, _: usize, _: &Objects) -> Result<Allocations> {
        bail!("there are none")
    }

    fn counterparts(&self, _: (usize, &Objects), _: (usize, &Objects)) -> Result<Vec<ObjectId>> {
        bail!("there is one snapshot")
    }
}

impl Graph {
    fn all(&self) -> std::ops::Range<ObjectId> {
        0..self.edges.len() as ObjectId
    }

    fn of_class(&self, class: &str) -> Group {
        self.all().filter(|&object| class_of(object) == class).collect()
    }

    fn sets(&self) -> Sets {
        let total = self.all().map(|object| Tally::one(size_of(object))).sum();
        Sets::new(Heap::new(vec![Summary { total, ..Summary::default() }], self.clone()))
    }

    /// The objects at each distance from `starts`, on paths that avoid the `removed`.
    fn layers(&self, starts: &[ObjectId], removed: &Group) -> Vec<Group> {
        let (mut layers, mut seen) = (Vec::new(), removed.clone());
        let mut next: Group = starts.iter().copied().collect();
        while !next.is_subset(&seen) {
            let layer = &next - &seen;
            seen.extend(&layer);
            next = layer.iter().flat_map(|&object| self.edges[object as usize].clone()).collect();
            layers.push(layer);
        }
        layers
    }

    fn reached(&self, starts: &[ObjectId], removed: &Group) -> Group {
        self.layers(starts, removed).into_iter().flatten().collect()
    }

    /// What no path leads to without the `removed`. Lost objects hang from the `leaders`.
    fn freed_with(&self, removed: &Group, leaders: &[ObjectId]) -> Group {
        let reachable = self.reached(&self.roots, &Group::new());
        let kept = &self.reached(&self.roots, removed) | &self.reached(leaders, &(removed | &reachable));
        &self.all().collect::<Group>() - &kept
    }

    /// The lost tops of a forest.
    fn leaders(&self, forest: &Forest) -> Vec<ObjectId> {
        let reachable = self.reached(&self.roots, &Group::new());
        let tops = self.all().filter(|&object| forest.descent(forest.place_of(object)).count() == 1);
        let is_source = |&top: &ObjectId| {
            let downstream = self.reached(&[top], &reachable);
            self.all().all(|other| {
                downstream.contains(&other) || !self.reached(&[other], &reachable).contains(&top)
            })
        };
        tops.filter(|top| !reachable.contains(top)).filter(is_source).collect()
    }
}

fn graphs() -> impl Strategy<Value = Graph> {
    (1..32_u32, 2..5_usize).prop_flat_map(|(count, degree)| {
        let some = |most| prop::collection::vec(0..count, 0..most);
        (prop::collection::vec(some(degree), count as usize), some(4))
            .prop_map(|(edges, roots)| Graph { edges, roots })
    })
}

fn members(sets: &mut Sets, parent: SetId, condition: Condition) -> Group {
    let set = sets.refine(parent, condition).unwrap();
    let members: Group =
        sets.select(set).members().unwrap().ones().map(|object| object as ObjectId).collect();
    assert_eq!(sets[set].total, tally(&members));
    members
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_object_dominates_what_is_freed_with_it(graph in graphs()) {
        let sets = graph.sets();
        let dominators = sets.heap.snapshot(0).dominators().unwrap();
        let (forest, leaders) = (&dominators.forest, graph.leaders(&dominators.forest));
        for object in graph.all() {
            let freed = graph.freed_with(&[object].into(), &leaders);
            let place = forest.place_of(object);
            prop_assert_eq!(&Group::from_iter(forest.objects()[forest.subtree(place)].to_vec()), &freed);
            prop_assert_eq!(dominators.retained(place), tally(&freed));
            let below: usize = forest.children(place).map(|child| forest.subtree(child).len()).sum();
            prop_assert_eq!(below + 1, freed.len());
        }
    }

    #[test]
    fn a_class_retains_each_object_once(graph in graphs()) {
        let mut sets = graph.sets();
        let leaders = graph.leaders(&sets.heap.snapshot(0).dominators().unwrap().forest);
        let (_, classes) = sets.select(0).retention().unwrap();
        prop_assert_eq!(classes.len(), graph.edges.len().min(CLASSES.len()));
        for (class, retention) in classes {
            let own = graph.of_class(&class);
            let freed = own.iter().flat_map(|&object| graph.freed_with(&[object].into(), &leaders)).collect();
            prop_assert_eq!(retention, Retention { own: tally(&own), retained: tally(&freed) });
            let set = sets.refine(0, Condition::Class(class.to_string())).unwrap();
            let outline = sets.select(set).dominator_outline().unwrap();
            prop_assert_eq!(outline[0].retention.retained, tally(&freed));
            prop_assert_eq!(outline[1..].iter().map(|branch| branch.retention.own).sum::<Tally>(), tally(&freed));
            let weight = |branch: &Branch| branch.retention.retained.bytes;
            prop_assert!(outline.iter().all(|branch| weight(branch) <= weight(&outline[branch.parent])));
        }
    }

    #[test]
    fn paths_are_real_and_shortest(graph in graphs()) {
        let mut sets = graph.sets();
        let forest = sets.heap.snapshot(0).paths().unwrap();
        for (distance, layer) in graph.layers(&graph.roots, &Group::new()).into_iter().enumerate() {
            for object in layer {
                let path: Vec<_> = forest.descent(forest.place_of(object)).map(|place| forest.objects()[place]).collect();
                prop_assert_eq!((path.len(), path.last()), (distance + 1, Some(&object)));
                prop_assert!(graph.roots.contains(&path[0]));
                prop_assert!(path.windows(2).all(|step| graph.edges[step[0] as usize].contains(&step[1])));
            }
        }
        let set = sets.refine(0, Condition::Class("A".into())).unwrap();
        let outline = sets.select(set).path_outline().unwrap();
        let (wanted, reachable) = (graph.of_class("A"), graph.reached(&graph.roots, &Group::new()));
        for (name, expected) in [("<root>", &wanted & &reachable), (LOST, &wanted - &reachable)] {
            let branch = outline.iter().find(|branch| *branch.name == *name);
            prop_assert_eq!(branch.map(|branch| branch.retention.retained).unwrap_or_default(), tally(&expected));
        }
    }

    #[test]
    fn conditions_mean_what_they_say(graph in graphs()) {
        let mut sets = graph.sets();
        let (a, b) = (graph.of_class("A"), graph.of_class("B"));
        let [set_a, set_b] = ["A", "B"].map(|class| sets.refine(0, Condition::Class(class.into())).unwrap());
        let refers = |from: &ObjectId, to: &ObjectId| graph.edges[*from as usize].contains(to);
        let referencing: Group = a.iter().copied().filter(|from| b.iter().any(|to| refers(from, to))).collect();
        let referenced: Group = a.iter().copied().filter(|to| b.iter().any(|from| refers(from, to))).collect();
        let leaders = graph.leaders(&sets.heap.snapshot(0).dominators().unwrap().forest);
        let other = sets.refine(set_a, Condition::Referencing(set_b)).unwrap();
        for (condition, expected) in [
            (Condition::ReferencingClass("B".into()), referencing.clone()),
            (Condition::ReferencedByClass("B".into()), referenced.clone()),
            (Condition::ReferencedBy(set_b), referenced),
            (Condition::NotIn(other), &a - &referencing),
            (Condition::In(other), referencing),
            (Condition::Lost, &a - &graph.reached(&graph.roots, &Group::new())),
            (Condition::RetainedBy(set_b), &a & &graph.freed_with(&b, &leaders)),
        ] {
            prop_assert_eq!(members(&mut sets, set_a, condition.clone()), expected, "{:?}", condition);
        }
    }
}

/// A walk that recursed would overflow the stack, and one that took quadratic time would not end.
#[test]
fn a_long_list_whose_items_are_also_in_a_table() {
    const LINKS: u32 = 1_000_000;
    let link = |at: u32| vec![at.saturating_sub(1), (at + 1).min(LINKS - 1), LINKS + at];
    let table = 2 * LINKS;
    let edges = (0..LINKS).map(link).chain((0..LINKS).map(|_| vec![])).chain([(LINKS..table).collect()]);
    let sets = Graph { edges: edges.collect(), roots: vec![0, table] }.sets();
    let snapshot = sets.heap.snapshot(0);
    let (dominators, paths) = (snapshot.dominators().unwrap(), snapshot.paths().unwrap());
    let retained = |object| dominators.retained(dominators.forest.place_of(object)).objects;
    assert_eq!([0, LINKS - 10, table].map(retained), [LINKS.into(), 10, 1]);
    assert_eq!(paths.descent(paths.place_of(LINKS - 1)).count(), LINKS as usize);
    assert!(sets.select(0).dominator_outline().unwrap().len() < 10);
}
