//! Gives the layers their heights, and the links their curves.

use super::{ABOVE, BELOW, Chain, Layout, Point, Route, Slot};

/// The straight end of a link, which holds its arrow's head.
const STEM: f64 = 11.;
const PORT_SPACING: f64 = 13.;
const MIN_GAP: f64 = 8.;
const MAX_GAP: f64 = 90.;

/// The top and bottom of a layer.
type Band = (f64, f64);

pub fn finish(slots: &[Slot], boxes: usize, layers: &[Vec<usize>], chains: &[Chain], xs: Vec<f64>) -> Layout {
    let ports = ports(slots, boxes, chains, &xs);
    let bands = bands(slots, layers, &xs);
    let middle = |slot: usize| {
        let (top, bottom) = bands[slots[slot].layer];
        Point { x: xs[slot], y: (top + bottom) / 2. }
    };
    let route = |(chain, ports): (&Chain, [f64; 2])| {
        let last = chain.slots.len() - 1;
        // Where it enters and leaves each layer, through which it runs upright.
        let mut points = Vec::new();
        for (index, &slot) in chain.slots.iter().enumerate() {
            let ((top, bottom), half) = (bands[slots[slot].layer], slots[slot].shape.height / 2.);
            let stem = |has_head: bool| if has_head { STEM } else { 0. };
            let (x, from, to) = if index == 0 {
                let edge = middle(slot).y + half;
                (ports[0], edge, bottom.max(edge + stem(chain.points_up)))
            } else if index == last {
                let edge = middle(slot).y - half;
                (ports[1], top.min(edge - stem(!chain.points_up)), edge)
            } else {
                (xs[slot], top, bottom)
            };
            points.extend([Point { x, y: from }, Point { x, y: to }]);
        }
        if chain.points_up {
            points.reverse();
        }
        Route { start: points[0], curves: curves(points), label: middle(chain.label) }
    };
    let right = |(slot, x): (&Slot, &f64)| x + slot.shape.width / 2. + slot.shape.aside;
    Layout {
        width: slots.iter().zip(&xs).map(right).fold(0., f64::max),
        height: bands.last().map_or(0., |band| band.1),
        centres: (0..boxes).map(middle).collect(),
        routes: chains.iter().zip(ports).map(route).collect(),
    }
}

/// Joins points by curves that are upright at both ends. Points within a straight run are dropped.
fn curves(points: Vec<Point>) -> Vec<[Point; 3]> {
    let is_corner = |index: &usize| {
        index + 2 >= points.len()
            || points[index - 1].x != points[index + 1].x
            || points[*index].x != points[index + 1].x
    };
    let mut from = points[0];
    let curve = |index: usize| {
        let (to, y) = (points[index], (from.y + points[index].y) / 2.);
        [Point { y, ..std::mem::replace(&mut from, to) }, Point { y, ..to }, to]
    };
    (1..points.len()).filter(is_corner).map(curve).collect()
}

/// Links that run far sideways need more height to be told apart.
fn bands(slots: &[Slot], layers: &[Vec<usize>], xs: &[f64]) -> Vec<Band> {
    let mut top = 0.;
    let band = |(index, layer): (usize, &Vec<usize>)| {
        let height = layer.iter().map(|&slot| slots[slot].shape.height).fold(0., f64::max);
        let runs = layer.iter().flat_map(|&slot| {
            slots[slot].joined[BELOW].iter().map(move |&(lower, _)| (xs[slot] - xs[lower]).abs())
        });
        let gap = (MIN_GAP + 1.6 * runs.map(|run| run.powi(2)).sum::<f64>().powf(0.25)).min(MAX_GAP);
        let band = (top, top + height);
        top += height + gap + if index % 2 == 1 { STEM } else { STEM / 2. };
        band
    };
    layers.iter().enumerate().map(band).collect()
}

/// Where each link meets its upper and its lower box: as near to its next slot as the others allow.
fn ports(slots: &[Slot], boxes: usize, chains: &[Chain], xs: &[f64]) -> Vec<[f64; 2]> {
    let mut sides = vec![[Vec::new(), Vec::new()]; boxes];
    for (index, Chain { slots: path, .. }) in chains.iter().enumerate() {
        sides[path[0]][BELOW].push((xs[path[1]], index));
        sides[path[path.len() - 1]][ABOVE].push((xs[path[path.len() - 2]], index));
    }
    let mut ports = vec![[0.; 2]; chains.len()];
    for (owner, sides) in sides.into_iter().enumerate() {
        let reach = 0.38 * slots[owner].shape.width;
        for (side, mut ends) in sides.into_iter().enumerate() {
            ends.sort_by(|a, b| a.0.total_cmp(&b.0));
            let spacing = PORT_SPACING.min(2. * reach / ends.len() as f64);
            let mut least = xs[owner] - reach;
            for (index, &(wanted, chain)) in ends.iter().enumerate() {
                let most = xs[owner] + reach - spacing * (ends.len() - 1 - index) as f64;
                ports[chain][1 - side] = wanted.max(least).min(most);
                least = ports[chain][1 - side] + spacing;
            }
        }
    }
    ports
}
