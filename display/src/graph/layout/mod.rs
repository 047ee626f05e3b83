//! Draws a directed graph in layers, from the top down.
//!
//! Boxes lie in the even layers and labels in the odd ones. A link has a slot of its own in every
//! layer that it passes, so it crosses no box and no label.

mod order;
mod route;
mod simplex;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;
use std::io;

use simplex::Constraint;

const MAX_BOXES: usize = 2000;
const MAX_SLOTS: usize = 200_000;
const LABEL_HEIGHT: f64 = 12.;
const GAP_BETWEEN_BOXES: f64 = 18.;
const GAP_BESIDE_LINKS: f64 = 11.;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.1},{:.1}", self.x, self.y)
    }
}

/// A box, and the room that it needs on its right.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub width: f64,
    pub height: f64,
    pub aside: f64,
}

/// An arrow between two different boxes.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    /// From 0 to 1: how much it matters that it is short and straight.
    pub share: f64,
    pub label_width: f64,
}

impl Link {
    fn weight(&self) -> i64 {
        1 + (24. * self.share.sqrt()) as i64
    }
}

/// The way of a link. Its last curve is straight and upright.
#[derive(Clone, Debug)]
pub struct Route {
    pub start: Point,
    /// Cubic Bézier curves: two control points and the end.
    pub curves: Vec<[Point; 3]>,
    /// The point on it that has room for the label on its right.
    pub label: Point,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub width: f64,
    pub height: f64,
    /// Of each box.
    pub centres: Vec<Point>,
    /// Of each link.
    pub routes: Vec<Route>,
}

/// A place in a layer: a box, or a link that passes.
#[derive(Default)]
struct Slot {
    layer: usize,
    shape: Shape,
    /// The slots that it is joined to in the layer above and in the layer below, with weights.
    joined: [Vec<(usize, i64)>; 2],
}

const ABOVE: usize = 0;
const BELOW: usize = 1;

/// The slots of a link from its upper box to its lower.
struct Chain {
    slots: Vec<usize>,
    label: usize,
    points_up: bool,
}

impl Layout {
    /// The links come heaviest first.
    pub fn new(boxes: &[Shape], links: &[Link]) -> io::Result<Self> {
        let too_large = || {
            io::Error::other(format!(
                "the graph is too large to draw; show fewer nodes, at most {MAX_BOXES}, or write it as dot"
            ))
        };
        if boxes.len() > MAX_BOXES || links.len() > MAX_SLOTS {
            return Err(too_large());
        }
        let downward = without_cycles(boxes.len(), links);
        let ranks = simplex::solve(boxes.len(), downward.clone());
        if downward.iter().map(|link| 2 * (ranks[link.high] - ranks[link.low]) as usize).sum::<usize>()
            > MAX_SLOTS
        {
            return Err(too_large());
        }
        let slot =
            |(&shape, rank): (&Shape, i64)| Slot { layer: 2 * rank as usize, shape, ..Slot::default() };
        let mut slots: Vec<_> = boxes.iter().zip(ranks).map(slot).collect();
        let chains: Vec<_> =
            links.iter().zip(&downward).map(|(link, ends)| chain(link, ends, &mut slots)).collect();
        let layers = order::with_few_crossings(&slots);
        let xs = abscissas(&slots, boxes.len(), &layers);
        Ok(route::finish(&slots, boxes.len(), &layers, &chains, xs))
    }
}

/// The links by which each box is best reached from the top, and then the others, heaviest first.
fn by_precedence(boxes: usize, links: &[Link]) -> Vec<usize> {
    let (mut outgoing, mut starts) =
        (vec![Vec::new(); boxes], Vec::from_iter((0..boxes).map(|index| (false, index))));
    for (index, link) in links.iter().enumerate() {
        outgoing[link.from].push(Reverse(index));
        starts[link.to].0 = true;
    }
    starts.sort_unstable();
    let (mut is_reached, mut is_spare) = (vec![false; boxes], vec![true; links.len()]);
    for (_, start) in starts {
        let mut ways = BinaryHeap::from(std::mem::take(&mut outgoing[start]));
        is_reached[start] = true;
        while let Some(Reverse(index)) = ways.pop() {
            is_spare[index] = std::mem::replace(&mut is_reached[links[index].to], true);
            ways.extend(std::mem::take(&mut outgoing[links[index].to]));
        }
    }
    let mut order = Vec::from_iter(0..links.len());
    order.sort_by_key(|&index| is_spare[index]);
    order
}

/// Each link as a demand on the layers. One that would close a cycle points up.
fn without_cycles(boxes: usize, links: &[Link]) -> Vec<Constraint> {
    // For each box, a bit for itself and for each box that lies below it.
    let mut below = vec![vec![0u64; boxes.div_ceil(64)]; boxes];
    (0..boxes).for_each(|index| below[index][index / 64] = 1 << (index % 64));
    let holds = |set: &[u64], index: usize| set[index / 64] >> (index % 64) & 1 == 1;
    let demand = |index: usize| {
        let link = &links[index];
        let (low, high) =
            if holds(&below[link.to], link.from) { (link.to, link.from) } else { (link.from, link.to) };
        if !holds(&below[low], high) {
            let added = below[high].clone();
            for set in below.iter_mut().filter(|set| holds(set, low)) {
                set.iter_mut().zip(&added).for_each(|(word, more)| *word |= more);
            }
        }
        (index, Constraint { low, high, gap: 1, weight: link.weight() })
    };
    let demands: BTreeMap<_, _> = by_precedence(boxes, links).into_iter().map(demand).collect();
    demands.into_values().collect()
}

/// Adds a slot for each layer that a link passes.
fn chain(link: &Link, &Constraint { low, high, weight, .. }: &Constraint, slots: &mut Vec<Slot>) -> Chain {
    let first = slots.len();
    let passed = slots[low].layer + 1..slots[high].layer;
    slots.extend(passed.map(|layer| Slot { layer, ..Slot::default() }));
    let label = first + (slots.len() - first) / 4 * 2;
    slots[label].shape = Shape { width: 0., height: LABEL_HEIGHT, aside: link.label_width };
    let path: Vec<_> = [low].into_iter().chain(first..slots.len()).chain([high]).collect();
    for pair in path.windows(2) {
        slots[pair[0]].joined[BELOW].push((pair[1], weight));
        slots[pair[1]].joined[ABOVE].push((pair[0], weight));
    }
    Chain { slots: path, label, points_up: low != link.from }
}

/// The middle of each slot, such that links are as upright as they can be.
fn abscissas(slots: &[Slot], boxes: usize, layers: &[Vec<usize>]) -> Vec<f64> {
    let mut constraints = Vec::new();
    for pair in layers.iter().flat_map(|layer| layer.windows(2)) {
        let (left, right) = (&slots[pair[0]].shape, &slots[pair[1]].shape);
        let space = if pair[0].max(pair[1]) < boxes { GAP_BETWEEN_BOXES } else { GAP_BESIDE_LINKS };
        let gap = (left.width / 2. + left.aside + space + right.width / 2.).ceil() as i64;
        constraints.push(Constraint { low: pair[0], high: pair[1], gap, weight: 0 });
    }
    // An extra item that stays left of both ends of a stretch, and is drawn to both, pulls them together.
    let mut items = slots.len();
    for (upper, slot) in slots.iter().enumerate() {
        for &(lower, weight) in &slot.joined[BELOW] {
            // A bend looks best as a link leaves its box, and worst in its middle.
            let stiffness = if upper < boxes {
                2
            } else if lower < boxes {
                3
            } else {
                8
            };
            let pull = |high| Constraint { low: items, high, gap: 0, weight: weight * stiffness };
            constraints.extend([pull(upper), pull(lower)]);
            items += 1;
        }
    }
    let xs = simplex::solve(items, constraints);
    let edge = |(&x, slot): (&i64, &Slot)| x as f64 - slot.shape.width / 2.;
    let left = xs.iter().zip(slots).map(edge).fold(f64::INFINITY, f64::min);
    xs[..slots.len()].iter().map(|&x| x as f64 - left).collect()
}
