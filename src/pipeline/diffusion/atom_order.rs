//! Permutes a sample's atoms, whose order is arbitrary, into the order of a known structure.

use itertools::{Itertools, iproduct};
use nalgebra::DMatrix;
use rand::RngExt;

use crate::chemistry::stereochemistry::StereoElement;
use crate::chemistry::{BondGraph, Element, Endpoint, Structure, enumerate_atom_pairs, gather};
use crate::geometry::alignment;
use crate::random::create_rng;

const RESTART_COUNT: u64 = 3;
/// The initial inverse temperature of graduated assignment, its factor per round, and the number of rounds.
const ANNEALING: (f64, f64, i32) = (1.0, 1.12, 36);
/// The range of the uniform noise on the assignment's logits, which breaks ties between equivalent atoms.
const ASSIGNMENT_NOISE: f64 = 0.3;
/// Keeps every row and column of the assignment from underflowing to zero.
const MIN_EXPONENT: f64 = -300.0;
const SINKHORN_ITERATIONS: usize = 8;
/// Beyond the sum of covalent radii, proximity falls by a factor of e over this distance, in Å.
const PROXIMITY_DECAY_LENGTH: f64 = 0.8;

/// For each atom pair, 1 up to the sum of the covalent radii, and decaying exponentially beyond it.
pub fn compute_proximity(structure: &Structure) -> DMatrix<f64> {
    let radius = |atom: usize| structure.elements[atom].radius();
    DMatrix::from_fn(structure.atom_count(), structure.atom_count(), |i, j| match i == j {
        true => 0.0,
        false => {
            (-(structure.distance(i, j) - radius(i) - radius(j)).max(0.0) / PROXIMITY_DECAY_LENGTH).exp()
        }
    })
}

/// As [`compute_proximity`], but 0 between molecules, whose placement is arbitrary.
pub fn compute_intramolecular_proximity(endpoint: &Endpoint) -> DMatrix<f64> {
    compute_proximity(&endpoint.structure)
        .map_with_location(|i, j, value| if endpoint.is_same_molecule(i, j) { value } else { 0.0 })
}

/// Permutes `sample` within each element so that its proximity matrix is nearest to `target`, by graduated
/// assignment (Gold and Rangarajan, 1996). Returns the positions on the atoms of `reference`, with their
/// isotopes, and the squared Frobenius error.
pub fn assign_atom_order(
    sample: &Structure,
    reference: &Structure,
    target: &DMatrix<f64>,
) -> (Structure, f64) {
    let elements = &reference.elements;
    let (sample_proximity, atom_count) = (compute_proximity(sample), sample.atom_count());
    let is_same_element = DMatrix::from_fn(atom_count, atom_count, |i, k| {
        f64::from(u8::from(elements[i] == sample.elements[k]))
    });
    let run_annealing = |restart| {
        let rng = &mut create_rng(0, restart);
        let mut assignment = normalize_sinkhorn(is_same_element.clone());
        for round in 0..ANNEALING.2 {
            let gains = target * &assignment * &sample_proximity;
            let (inverse_temperature, max_gain) = (ANNEALING.0 * ANNEALING.1.powi(round), gains.max());
            let weights = gains.map(|gain| {
                (inverse_temperature * (gain - max_gain) + rng.random_range(0.0..ASSIGNMENT_NOISE))
                    .max(MIN_EXPONENT)
                    .exp()
            });
            assignment = normalize_sinkhorn(weights.component_mul(&is_same_element));
        }
        let costs = iproduct!(0..atom_count, 0..atom_count)
            .map(|index| -assignment[index] - 2.0 * atom_count as f64 * is_same_element[index])
            .collect();
        let order = lsap::solve(atom_count, atom_count, &costs, false)
            .map_or_else(|_| (0..atom_count).collect(), |solution| solution.1);
        let order = refine_by_swaps(order, elements, target, &sample_proximity);
        let sample = reference.with_positions(gather(&sample.positions, &order));
        let squared_error = (compute_proximity(&sample) - target).norm_squared();
        (sample, squared_error)
    };
    (0..RESTART_COUNT).map(run_annealing).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a start")
}

/// Scales rows and columns towards sums of one.
fn normalize_sinkhorn(mut assignment: DMatrix<f64>) -> DMatrix<f64> {
    for _ in 0..SINKHORN_ITERATIONS {
        assignment.column_iter_mut().for_each(|mut column| column /= column.sum());
        assignment.row_iter_mut().for_each(|mut row| row /= row.sum());
    }
    assignment
}

/// Swaps pairs of atoms of one element until no swap lowers the error.
fn refine_by_swaps(
    mut order: Vec<usize>,
    elements: &[Element],
    target: &DMatrix<f64>,
    sample_proximity: &DMatrix<f64>,
) -> Vec<usize> {
    let atom_count = order.len();
    let is_improvement = |order: &[usize], (i, j): (usize, usize)| {
        let gain = |k: usize| {
            (target[(i, k)] - target[(j, k)])
                * (sample_proximity[(order[j], order[k])] - sample_proximity[(order[i], order[k])])
        };
        elements[i] == elements[j]
            && (0..atom_count).filter(|&k| k != i && k != j).map(gain).sum::<f64>() > 1e-9
    };
    while let Some((i, j)) = enumerate_atom_pairs(atom_count).find(|&pair| is_improvement(&order, pair)) {
        order.swap(i, j);
    }
    order
}

/// Gives `sample`, which has the reactant's atom order, the reactant's configurations, as far as mirroring
/// and swapping equivalent terminal atoms can. Also returns whether it then preserves every stereo element
/// that the reaction does not change.
pub fn match_chirality(sample: &Structure, reactant: &Endpoint, product: &BondGraph) -> (Structure, bool) {
    let union_graph = reactant.graph.union(product);
    let compute_color = |atom: usize| {
        let degrees = [&reactant.graph, product].map(|graph| graph.neighbors(atom).len() as u64);
        u64::from(sample.elements[atom].number()) << 32 | degrees[0] << 16 | degrees[1]
    };
    let classes = union_graph.compute_symmetry_classes((0..sample.atom_count()).map(compute_color).collect());
    let mut preserved_stereo = StereoElement::find_all(reactant);
    preserved_stereo
        .retain(|stereo| stereo.is_unchanged(&reactant.graph, product) && !stereo.is_labile(reactant, true));

    let fix_configurations = |mut sample: Structure| {
        let mut inverted_count = 0;
        for stereo in &preserved_stereo {
            let sign = stereo.compute_measure(stereo.atoms().map(|atom| sample.positions[atom])).0 > 0.0;
            if stereo.compute_sign(reactant) == Some(sign) {
                continue;
            }
            let list_substituents = |&atom: &usize| {
                union_graph
                    .neighbors(atom)
                    .iter()
                    .copied()
                    .filter(|next| !stereo.central_atoms().contains(next))
            };
            let equivalent_pair = stereo
                .central_atoms()
                .iter()
                .flat_map(|atom| list_substituents(atom).collect_vec().into_iter().array_combinations())
                .map(|[a, b]| (a, b))
                .filter(|&(a, b)| classes[a] == classes[b])
                .min_by_key(|&(a, _)| union_graph.neighbors(a).len());
            match equivalent_pair {
                Some((a, b)) if union_graph.neighbors(a).len() == 1 => sample.positions.swap(a, b),
                Some(_) => {}
                None => inverted_count += 1,
            }
        }
        let distance = alignment::compute_rmsd(
            &alignment::superimpose(&sample.positions, reactant.positions()),
            reactant.positions(),
        );
        (sample, inverted_count, distance)
    };
    let [original, mirrored] = [sample.clone(), sample.mirrored()].map(fix_configurations);
    let (sample, inverted_count, _) =
        if (mirrored.1, mirrored.2) < (original.1, original.2) { mirrored } else { original };
    (sample, inverted_count == 0)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use rand::seq::SliceRandom;

    use super::*;
    use crate::io::ReactionSet;
    use crate::random::add_gaussian_noise;

    #[test]
    fn a_permuted_and_mirrored_saddle_recovers_its_bonds_and_chirality() {
        let references =
            ReactionSet::open(Path::new("tests/data/reactions.xyz")).unwrap().references().unwrap();
        for (reference, seed) in references.into_iter().zip(0..) {
            let (rng, ts) = (&mut create_rng(seed, 0), reference.ts);
            let [reactant, product] =
                [reference.reaction.reactant, reference.reaction.product].map(Endpoint::new);
            let mut order = (0..ts.atom_count()).collect_vec();
            order.shuffle(rng);
            let sample = ts
                .with_positions(add_gaussian_noise(&ts.positions, 0.03, rng))
                .select_atoms(&order)
                .mirrored();

            let mean_proximity = (compute_intramolecular_proximity(&reactant)
                + compute_intramolecular_proximity(&product))
                / 2.0;
            let (actual, keeps_stereo) = match_chirality(
                &assign_atom_order(&sample, &ts, &mean_proximity).0,
                &reactant,
                &product.graph,
            );
            assert!(keeps_stereo && actual.elements == ts.elements, "{}", reference.id);
            let mut unchanged_bonds = reactant.graph.bonds().filter(|&(i, j)| product.graph.are_bonded(i, j));
            assert!(
                unchanged_bonds.all(|(i, j)| (actual.distance(i, j) - ts.distance(i, j)).abs() < 0.35),
                "{}",
                reference.id
            );
        }
    }
}
