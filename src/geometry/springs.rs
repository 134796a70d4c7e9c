//! Harmonic penalties on atom positions and interatomic distances. Lengths are in Å, and
//! stiffnesses in units of cost per Å².

use itertools::Itertools;

use crate::chemistry::{Bond, Point};

/// Added to a distance in Å, so that coincident atoms give a finite gradient.
pub const DISTANCE_EPSILON: f64 = 1e-12;

/// An accumulator for a cost at fixed `positions`, and for its gradient with respect to them.
pub struct PenaltySum<'a> {
    pub positions: &'a [Point],
    pub cost: f64,
    pub gradient: Vec<Point>,
}

impl<'a> PenaltySum<'a> {
    pub fn new(positions: &'a [Point]) -> Self {
        Self { positions, cost: 0.0, gradient: vec![Point::zeros(); positions.len()] }
    }

    /// Adds `stiffness·|x − target|²` for the position x of `atom`.
    pub fn add_tether(&mut self, atom: usize, target: Point, stiffness: f64) {
        let offset = self.positions[atom] - target;
        self.cost += stiffness * offset.norm_squared();
        self.gradient[atom] += 2.0 * stiffness * offset;
    }

    /// Adds `stiffness·(d − length)²` for the distance d between two atoms.
    pub fn add_spring(&mut self, (i, j): Bond, length: f64, stiffness: f64) {
        let offset = self.positions[i] - self.positions[j];
        let distance = offset.norm() + DISTANCE_EPSILON;
        self.cost += stiffness * (distance - length).powi(2);
        let pair_gradient = offset * (2.0 * stiffness * (distance - length) / distance);
        self.gradient[i] += pair_gradient;
        self.gradient[j] -= pair_gradient;
    }

    /// Adds a spring to each pair that is nearer than its contact distance, which must not exceed `cutoff`.
    pub fn add_repulsion(&mut self, cutoff: f64, get_contact_distance: impl Fn(Bond) -> f64, stiffness: f64) {
        for_each_close_pair(self.positions, cutoff, |pair, squared_distance| {
            let contact_distance = get_contact_distance(pair);
            if squared_distance < contact_distance * contact_distance {
                self.add_spring(pair, contact_distance, stiffness);
            }
        });
    }
}

/// Calls `visit` with each pair within `cutoff` and its squared distance, found by a sweep along x.
pub fn for_each_close_pair(positions: &[Point], cutoff: f64, mut visit: impl FnMut(Bond, f64)) {
    let sorted = positions
        .iter()
        .copied()
        .enumerate()
        .sorted_unstable_by(|a, b| a.1.x.total_cmp(&b.1.x))
        .collect_vec();
    for (index, &(i, from)) in sorted.iter().enumerate() {
        for &(j, to) in sorted[index + 1..].iter().take_while(|(_, to)| to.x - from.x < cutoff) {
            let squared_distance = (to - from).norm_squared();
            if squared_distance < cutoff * cutoff {
                visit((i, j), squared_distance);
            }
        }
    }
}
