//! Places things on a line so that the weighted distances between them are least: the network
//! simplex method of Gansner, Koutsofios, North and Vo, "A Technique for Drawing Directed Graphs".

/// After looking at this many constraints, the answer so far will do. It always meets them all.
const PATIENCE: usize = 60_000_000;

/// `high` lies at least `gap` after `low`, and each step between them costs `weight`.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub low: usize,
    pub high: usize,
    pub gap: i64,
    pub weight: i64,
}

impl Constraint {
    fn other(&self, end: usize) -> usize {
        self.low + self.high - end
    }
}

/// A spanning tree of constraints that have no slack, rooted in an extra item at position 0.
struct Solver {
    constraints: Vec<Constraint>,
    /// The constraints on each item.
    incident: Vec<Vec<usize>>,
    positions: Vec<i64>,
    /// The constraint by which each item hangs from its parent.
    hanger: Vec<usize>,
    /// What it would cost to move each item up a step, with all that hangs from it.
    pull: Vec<i64>,
    is_moving: Vec<bool>,
    work: usize,
}

/// A position from 0 up for each of `count` items. The constraints must form no cycle.
pub fn solve(count: usize, mut constraints: Vec<Constraint>) -> Vec<i64> {
    constraints.extend((0..count).map(|high| Constraint { low: count, high, gap: 0, weight: 0 }));
    let mut solver = Solver::packed(count, constraints);
    let (mut item, mut settled) = (0, 0);
    while settled < count && solver.work < PATIENCE {
        settled = if solver.improve(item) { 0 } else { settled + 1 };
        item = (item + 1) % count;
    }
    let lowest = solver.positions[..count].iter().copied().min().unwrap_or(0);
    solver.positions[..count].iter().map(|position| position - lowest).collect()
}

impl Solver {
    /// Puts every item as low as it can go.
    fn packed(root: usize, constraints: Vec<Constraint>) -> Self {
        let count = root + 1;
        let (mut incident, mut waiting, mut pull) = (vec![Vec::new(); count], vec![0; count], vec![0; count]);
        for (index, &Constraint { low, high, weight, .. }) in constraints.iter().enumerate() {
            incident[low].push(index);
            incident[high].push(index);
            waiting[high] += 1;
            pull[low] -= weight;
            pull[high] += weight;
        }
        let (mut positions, mut hanger) = (vec![0; count], vec![usize::MAX; count]);
        let (mut ready, mut placed) = (vec![root], Vec::new());
        while let Some(item) = ready.pop() {
            placed.push(item);
            for &index in incident[item].iter().filter(|&&index| constraints[index].low == item) {
                let Constraint { high, gap, .. } = constraints[index];
                if positions[item] + gap >= positions[high] {
                    (positions[high], hanger[high]) = (positions[item] + gap, index);
                }
                waiting[high] -= 1;
                ready.extend((waiting[high] == 0).then_some(high));
            }
        }
        for &item in placed[1..].iter().rev() {
            pull[constraints[hanger[item]].low] += pull[item];
        }
        Self { constraints, incident, positions, hanger, pull, is_moving: vec![false; count], work: 0 }
    }

    fn parent(&self, item: usize) -> Option<usize> {
        self.constraints.get(self.hanger[item]).map(|hanger| hanger.other(item))
    }

    /// Moves an item and all that hangs from it away from its parent, if that pays, until
    /// another constraint stops them. They then hang from that one.
    fn improve(&mut self, top: usize) -> bool {
        self.work += 1;
        let rises = self.constraints[self.hanger[top]].high == top;
        let direction = if rises { 1 } else { -1 };
        if self.pull[top] * direction >= 0 {
            return false;
        }
        let moving = self.hanging_from(top);
        moving.iter().for_each(|&item| self.is_moving[item] = true);
        let mut stop = (i64::MAX, 0, top);
        for &item in &moving {
            self.work += self.incident[item].len();
            for &index in &self.incident[item] {
                let Constraint { low, high, gap, .. } = self.constraints[index];
                if !self.is_moving[if rises { high } else { low }] {
                    stop = stop.min((self.positions[high] - self.positions[low] - gap, index, item));
                }
            }
        }
        let (slack, hanger, new_top) = stop;
        for item in moving {
            self.is_moving[item] = false;
            self.positions[item] += slack * direction;
        }
        self.rehang(top, new_top, hanger);
        true
    }

    fn hanging_from(&self, top: usize) -> Vec<usize> {
        let (mut items, mut next) = (vec![top], 0);
        while let Some(&item) = items.get(next) {
            let neighbours =
                self.incident[item].iter().map(|&index| (self.constraints[index].other(item), index));
            items.extend(
                neighbours.filter(|&(other, index)| self.hanger[other] == index).map(|(other, _)| other),
            );
            next += 1;
        }
        items
    }

    fn rehang(&mut self, old_top: usize, new_top: usize, hanger: usize) {
        let whole = self.pull[old_top];
        self.add_above(old_top, -whole);
        // The path between the two tops turns over.
        let (mut item, mut hanger, mut pull) = (new_top, hanger, whole);
        loop {
            hanger = std::mem::replace(&mut self.hanger[item], hanger);
            pull = whole - std::mem::replace(&mut self.pull[item], pull);
            if item == old_top {
                break;
            }
            item = self.constraints[hanger].other(item);
        }
        self.add_above(new_top, whole);
    }

    fn add_above(&mut self, mut item: usize, pull: i64) {
        while let Some(parent) = self.parent(item) {
            self.pull[parent] += pull;
            self.work += 1;
            item = parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const ITEMS: usize = 5;

    fn cost(constraints: &[Constraint], at: &[i64]) -> Option<i64> {
        let of = |c: &Constraint| {
            Some(at[c.high] - at[c.low]).filter(|&span| span >= c.gap).map(|span| span * c.weight)
        };
        constraints.iter().map(of).sum()
    }

    proptest! {
        #[test]
        fn no_placement_is_cheaper(pairs in vec((0..ITEMS, 0..ITEMS, 0..2i64, 0..9i64), 0..10)) {
            let constraint = |(a, b, gap, weight): (usize, usize, _, _)| Constraint { low: a.min(b), high: a.max(b), gap, weight };
            let constraints: Vec<_> = pairs.into_iter().filter(|pair| pair.0 != pair.1).map(constraint).collect();
            let placement = |digits: i64| [0, 1, 2, 3, 4].map(|place| digits / 5i64.pow(place) % 5);
            let least = (0..5i64.pow(5)).filter_map(|digits| cost(&constraints, &placement(digits))).min();
            prop_assert_eq!(cost(&constraints, &solve(ITEMS, constraints.clone())), least);
        }
    }
}
