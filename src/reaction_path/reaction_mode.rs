//! The reaction mode, estimated without an energy: the least-squares displacement that gives each
//! short interatomic distance its expected rate of change, regularized by the atomic masses.
//!
//! The constants were fitted to GFN2-xTB modes; `scripts/measure mode` measures the agreement.

use itertools::Itertools;
use nalgebra::Matrix3;

use super::{Handover, compute_proximity_weights};
use crate::chemistry::{Bond, Element, Point, gather, sum_covalent_radii};
use crate::geometry::alignment;
use crate::geometry::lbfgs::{Coordinates, minimize, to_matrix, to_points};
use crate::geometry::springs::{PenaltySum, for_each_close_pair};

/// The longest distance that is restrained, in Å.
const DISTANCE_CUTOFF: f64 = 6.0;
/// The elongation in Å over which a changing bond's rate rises from [`MIN_BOND_RATE`] toward 1.
const FULL_RATE_ELONGATION: f64 = 0.3;
const MIN_BOND_RATE: f64 = 0.1;
/// The factor on the rate of a changing bond to hydrogen, which moves while heavier atoms hardly do.
const HYDROGEN_RATE_FACTOR: f64 = 2.4;
/// The rate of any other distance, per Å of its change between the endpoints.
const UNBONDED_RATE_FACTOR: f64 = 0.7;
/// The weights of a 1–3 distance and of a longer one, relative to 1 for an unchanged bond.
const ANGLE_WEIGHT: f64 = 0.18;
const UNBONDED_WEIGHT: f64 = 0.6;
/// The decay length of [`UNBONDED_WEIGHT`] beyond the sum of the covalent radii, in Å.
const UNBONDED_DECAY_LENGTH: f64 = 0.35;
/// The weight of an atom's squared displacement, per Da.
const MASS_REGULARIZATION: f64 = 0.014;
/// The bias toward the difference between the endpoints, in Da/Å. It captures torsions, which change
/// short distances little.
const LINEAR_PATH_BIAS: f64 = 0.35;
/// The factor on the influence of the endpoints for each bond between an atom and the reaction center.
const PROXIMITY_DECAY: f64 = 0.5;

/// The expected rate of change of one distance.
struct RateRestraint {
    pair: Bond,
    /// The unit vector from the second atom to the first.
    axis: Point,
    rate: f64,
    weight: f64,
}

/// Returns the displacement of each atom toward the product, with unit norm overall.
pub fn estimate_mode(handover: &Handover) -> Vec<Point> {
    let Handover { ts, endpoints: [reactant, product], graphs, .. } = handover;
    let proximity = compute_proximity_weights(&graphs[0], &graphs[1], PROXIMITY_DECAY);
    let mut restraints = Vec::new();
    for_each_close_pair(&ts.positions, DISTANCE_CUTOFF, |pair, _| {
        restraints.push(create_restraint(handover, pair, &proximity));
    });

    let compute_cost = |x: &Coordinates| {
        let displacements = to_points(x);
        let mut strain = PenaltySum::new(&displacements);
        for (atom, element) in ts.elements.iter().enumerate() {
            let (mass, difference) = (element.mass(), product.positions[atom] - reactant.positions[atom]);
            strain.add_tether(
                atom,
                LINEAR_PATH_BIAS * proximity[atom] / mass * difference,
                MASS_REGULARIZATION * mass,
            );
        }
        for &RateRestraint { pair: (i, j), axis, rate, weight } in &restraints {
            let residual = axis.dot(&(displacements[i] - displacements[j])) - rate;
            strain.cost += weight * residual * residual;
            strain.gradient[i] += 2.0 * weight * residual * axis;
            strain.gradient[j] -= 2.0 * weight * residual * axis;
        }
        (strain.cost, to_matrix(&strain.gradient))
    };
    let mut x = Coordinates::zeros(ts.atom_count());
    minimize(&mut x, compute_cost, |_| ());
    // Removing one rotation from the whole system would displace a distant spectator.
    let fragments = if graphs[0] == graphs[1] {
        vec![(0..ts.atom_count()).collect()]
    } else {
        handover.merge_graphs().find_molecules()
    };
    let mut displacements = to_points(&x);
    for atoms in fragments {
        let internal = remove_rigid_motion(&gather(&displacements, &atoms), &gather(&ts.positions, &atoms));
        atoms.into_iter().zip(internal).for_each(|(atom, displacement)| displacements[atom] = displacement);
    }
    let mode = to_matrix(&displacements);
    to_points(&mode.try_normalize(0.0).unwrap_or(mode))
}

fn create_restraint(handover: &Handover, pair @ (i, j): Bond, proximity: &[f64]) -> RateRestraint {
    let Handover { ts, endpoints, graphs, .. } = handover;
    let (length, [initial, last]) =
        (ts.distance(i, j), endpoints.each_ref().map(|endpoint| endpoint.distance(i, j)));
    let elements = [ts.elements[i], ts.elements[j]];
    let is_unchanged_bond = |a, b| graphs.iter().all(|graph| graph.are_bonded(a, b));
    let is_changing_bond = graphs[0].are_bonded(i, j) != graphs[1].are_bonded(i, j);

    let rate = if is_changing_bond {
        let elongation = (length - initial.min(last)).max(0.0);
        let factor = if elements.contains(&Element::H) { HYDROGEN_RATE_FACTOR } else { 1.0 };
        factor * (MIN_BOND_RATE + elongation / FULL_RATE_ELONGATION).min(1.0).copysign(last - initial)
    } else {
        // A parabola in the distance: 1 midway between its endpoint values, and 0 at or beyond them.
        let profile =
            (4.0 * (length - initial) * (last - length)).max(0.0) / ((last - initial).powi(2) + 1e-9);
        UNBONDED_RATE_FACTOR * proximity[i].max(proximity[j]) * profile * (last - initial)
    };
    let is_apex = |&apex: &usize| is_unchanged_bond(i, apex) && is_unchanged_bond(apex, j);
    let weight = if is_unchanged_bond(i, j) {
        1.0
    } else if !is_changing_bond && graphs[0].neighbors(i).iter().any(is_apex) {
        ANGLE_WEIGHT
    } else {
        let gap = length - sum_covalent_radii(elements[0], elements[1]);
        UNBONDED_WEIGHT * (-gap.max(0.0) / UNBONDED_DECAY_LENGTH).exp()
    };
    RateRestraint { pair, axis: (ts.positions[i] - ts.positions[j]) / length.max(1e-9), rate, weight }
}

/// Projects translation and rotation, with unit masses, out of the `displacements` at `positions`.
fn remove_rigid_motion(displacements: &[Point], positions: &[Point]) -> Vec<Point> {
    let (displacements, offsets) =
        (alignment::center_points(displacements), alignment::center_points(positions));
    let pairs = offsets.iter().zip(&displacements);
    let angular_momentum: Point =
        pairs.clone().map(|(offset, displacement)| offset.cross(displacement)).sum();
    let inertia: Matrix3<f64> = offsets.iter().map(|offset| -offset.cross_matrix().pow(2)).sum();
    // The inertia tensor of a linear molecule is singular.
    let regularized = inertia + Matrix3::from_diagonal_element(1e-10);
    let angular_velocity = regularized.lu().solve(&angular_momentum).unwrap_or_default();
    pairs.map(|(offset, displacement)| displacement - angular_velocity.cross(offset)).collect_vec()
}
