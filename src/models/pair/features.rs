//! The input features of the trunk and the refiner. They are invariant to a reflection of the whole
//! reaction and, unless the placement is used, to rigid transforms of each molecule.
//!
//! Every number here defines the network's input: changing one invalidates the stored weights.

use itertools::{Itertools, iproduct};

use super::distances::{DistanceEstimate, ReferenceDistances};
use crate::chemistry::angles::{compute_dihedral, compute_signed_volume};
use crate::chemistry::{DISCONNECTED, Element, Point, State};
use crate::models::input::{Level, ModelInput};
use crate::tensor::{Matrix, Pairs};

/// Row widths of the atom features, the pair features and the refiner's features, with padding.
pub const ATOM_FEATURE_WIDTH: usize = 80;
pub const PAIR_FEATURE_WIDTH: usize = 112;
pub const GEOMETRY_FEATURE_WIDTH: usize = 32;

/// Factor on every feature, so that the input layers learn as fast as the others.
const INPUT_GAIN: f32 = 3.0;
/// Graph distances are clamped to this, as is that between disconnected atoms.
const MAX_GRAPH_DISTANCE: usize = 6;
/// Number of Gaussians of ln d, evenly spaced from 0.8 to 8 Å, each as wide as their spacing.
const RADIAL_BASIS_SIZE: usize = 20;
const FIRST_BASIS_CENTER: f32 = 0.8;
/// Number of scalar distance features that follow the Gaussians.
const SCALAR_DISTANCE_FEATURES: usize = 4;
/// H to I, without the d block.
const MAIN_GROUP_ELEMENT_COUNT: usize = 33;

/// The trunk's input for one direction of a reaction.
pub struct Features {
    /// Shape `[atom_count, ATOM_INPUTS]`.
    pub atoms: Matrix,
    /// Shape `[pair_count, PAIR_INPUTS]`, in the order of [`Pairs::enumerate_pairs`].
    pub pairs: Matrix,
    /// One for each pair.
    pub sources: Vec<ReferenceDistances>,
}

impl ModelInput {
    /// With `backward`, the product takes the reactant's role.
    pub fn compute_features(&self, backward: bool) -> Features {
        let endpoint_order = if backward { [1, 0] } else { [0, 1] };
        let [from, to] = endpoint_order.map(|index| &self.endpoints[index]);
        let union_distances = from.graph.union(&to.graph).compute_distance_matrix();
        let center_distances = from.graph.compute_distances_from_changes(&to.graph);

        let mut atoms = Matrix::zeros(self.atom_count(), ATOM_FEATURE_WIDTH);
        for (atom, &element) in self.elements().iter().enumerate() {
            let mut row = RowWriter(atoms.row_mut(atom));
            row.push_element(element);
            row.push_one_hot(7, from.graph.neighbors(atom).len() + self.cut_bond_counts[atom]);
            row.push_one_hot(7, to.graph.neighbors(atom).len() + self.cut_bond_counts[atom]);
            row.push_one_hot(5, center_distances[atom].into());
            row.push(self.compute_retention(atom));
            row.push_state_and_level(self.state, self.level);
            row.push_flag(self.cut_bond_counts[atom] > 0);
        }

        let mut pairs = Matrix::zeros(Pairs::enumerate_pairs(self.atom_count()).count(), PAIR_FEATURE_WIDTH);
        let mut sources = Vec::with_capacity(pairs.row_count());
        let class_count = MAX_GRAPH_DISTANCE + 1;
        for (index, (i, j)) in Pairs::enumerate_pairs(self.atom_count()).enumerate() {
            let mut row = RowWriter(pairs.row_mut(index));
            let radius_sum = self.sum_radii(i, j);
            let distances = endpoint_order.map(|index| self.get_known_distance(index, i, j));
            let [bonds_before, bonds_after] =
                [from, to].map(|endpoint| MAX_GRAPH_DISTANCE.min(endpoint.graph_distances[(i, j)].into()));
            row.push_one_hot(class_count.pow(2), bonds_before * class_count + bonds_after);
            row.push_one_hot(class_count, union_distances[(i, j)].into());
            for (endpoint, distance) in [from, to].into_iter().zip(distances) {
                row.push_distance(distance.filter(|_| i != j), radius_sum);
                row.push_flag(distance.is_some() && !endpoint.is_same_molecule(i, j));
            }
            let both_distances = distances[0].zip(distances[1]);
            row.push(both_distances.map_or(0.0, |(before, after)| (2.0 * (before - after)).tanh()));
            let is_retained_bond = (bonds_before, bonds_after) == (1, 1);
            row.push(if is_retained_bond { self.compute_torsion_agreement(i, j) } else { 0.0 });
            let graph_estimate = estimate_distance_from_graph(union_distances[(i, j)], radius_sum);
            sources.push(ReferenceDistances::for_trunk(distances, graph_estimate));
        }
        Features { atoms, pairs, sources }
    }

    /// The refiner's input, of shape `[pair_count, GEOMETRY_INPUTS]`, for `positions` whose assumed
    /// error is `noise` Å per coordinate.
    pub fn compute_geometry_features(
        &self,
        positions: &[Point],
        noise: f32,
        trunk: &[DistanceEstimate],
    ) -> Matrix {
        let mut features = Matrix::zeros(trunk.len(), GEOMETRY_FEATURE_WIDTH);
        let noise_level = noise.ln() / 2.0;
        for (index, (i, j)) in Pairs::enumerate_pairs(self.atom_count()).enumerate() {
            let mut row = RowWriter(features.row_mut(index));
            row.push(noise_level);
            row.push(noise_level * noise_level);
            if i != j {
                let distance = (positions[i] - positions[j]).norm() as f32;
                let residual = distance - trunk[index].distance;
                row.push_distance(Some(distance), self.sum_radii(i, j));
                row.push((residual / (2.0 * noise)).tanh());
                row.push(residual.tanh());
            }
        }
        features
    }

    /// The atoms bonded to `atom` in both endpoints.
    fn find_retained_neighbors(&self, atom: usize) -> impl Iterator<Item = usize> + Clone {
        let [reactant, product] = &self.endpoints;
        reactant
            .graph
            .neighbors(atom)
            .iter()
            .copied()
            .filter(move |&other| product.graph.are_bonded(atom, other))
    }

    /// Near 1 if the retained bonds of `atom` keep their configuration, and near −1 if they invert.
    /// Distances alone do not distinguish the two.
    fn compute_retention(&self, atom: usize) -> f32 {
        let multiply_volumes = |neighbors: [usize; 3]| {
            self.endpoints
                .iter()
                .map(|endpoint| compute_signed_volume(endpoint.positions(), atom, neighbors))
                .product()
        };
        (4.0 * compute_mean(self.find_retained_neighbors(atom).array_combinations().map(multiply_volumes)))
            .tanh()
    }

    /// The mean cosine of the change in the dihedral angles about the retained bond i–j.
    fn compute_torsion_agreement(&self, i: usize, j: usize) -> f32 {
        let substituents = iproduct!(self.find_retained_neighbors(i), self.find_retained_neighbors(j));
        compute_mean(substituents.filter(|&(a, b)| a != j && b != i && a != b).map(|(a, b)| {
            let [before, after] = self
                .endpoints
                .each_ref()
                .map(|endpoint| compute_dihedral(endpoint.positions(), [a, i, j, b]));
            before[0] * after[0] + before[1] * after[1]
        }))
    }
}

/// Returns 0 for no values.
fn compute_mean(values: impl Iterator<Item = f64>) -> f32 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (sum / f64::from(count.max(1))) as f32
}

/// A rough distance in Å: linear in the bond count for short paths, and a random coil's square root for long ones.
fn estimate_distance_from_graph(graph_distance: u16, radius_sum: f32) -> f32 {
    let max_count = MAX_GRAPH_DISTANCE as f32;
    let bond_count = if graph_distance == DISCONNECTED { max_count } else { graph_distance.into() };
    radius_sum + 1.2 * (bond_count.min((max_count * bond_count).sqrt()) - 0.5).max(0.0)
}

/// Appends features to a zero-initialized row. It holds the part that is not written yet.
pub struct RowWriter<'a>(pub &'a mut [f32]);

impl RowWriter<'_> {
    pub fn push(&mut self, value: f32) {
        self.take_columns(1)[0] = INPUT_GAIN * value;
    }

    pub fn push_all(&mut self, values: impl IntoIterator<Item = f32>) {
        values.into_iter().for_each(|value| self.push(value));
    }

    /// A `class` out of range is clamped to the last.
    pub fn push_one_hot(&mut self, class_count: usize, class: usize) {
        self.take_columns(class_count)[class.min(class_count - 1)] = INPUT_GAIN;
    }

    fn take_columns(&mut self, count: usize) -> &mut [f32] {
        self.0.split_off_mut(..count).expect("the row is at least as wide as its features")
    }

    fn push_flag(&mut self, is_set: bool) {
        self.push(is_set.into());
    }

    /// All columns stay zero if `class` is `None` or out of range.
    fn push_optional_one_hot(&mut self, class_count: usize, class: Option<usize>) {
        let columns = self.take_columns(class_count);
        if let Some(column) = class.and_then(|class| columns.get_mut(class)) {
            *column = INPUT_GAIN;
        }
    }

    /// The element, its group, its period and its covalent radius. The last three generalize to
    /// elements that training did not include.
    fn push_element(&mut self, element: Element) {
        let (period, electrons) = (element.period(), element.valence_electrons());
        let period_offset = if period == 1 { 0 } else { 2 + 8 * (period - 2) };
        self.push_optional_one_hot(
            MAIN_GROUP_ELEMENT_COUNT,
            electrons.map(|count| period_offset + count - 1),
        );
        self.push_optional_one_hot(8, electrons.filter(|_| period > 1).map(|count| count - 1));
        self.push_one_hot(5, period - 1);
        self.push(element.radius() as f32);
    }

    /// All zero for a neutral singlet at the DFT level, so that the weights of unseen states stay zero.
    fn push_state_and_level(&mut self, state: State, level: Level) {
        self.push_flag(state.charge < 0);
        self.push_flag(state.charge > 0);
        self.push((state.charge - state.charge.signum()).clamp(-2, 2) as f32);
        self.push_flag(state.multiplicity == 2);
        self.push_flag(state.multiplicity > 2);
        self.push_flag(level == Level::Semiempirical);
    }

    /// The radial basis, a bond order, a bond indicator, a saturating distance and a presence flag.
    fn push_distance(&mut self, distance: Option<f32>, radius_sum: f32) {
        let Some(distance) = distance else {
            self.take_columns(RADIAL_BASIS_SIZE + SCALAR_DISTANCE_FEATURES);
            return;
        };
        let basis_position =
            (distance / FIRST_BASIS_CENTER).ln() * ((RADIAL_BASIS_SIZE - 1) as f32 / std::f32::consts::LN_10);
        for (center, column) in self.take_columns(RADIAL_BASIS_SIZE).iter_mut().enumerate() {
            let offset = basis_position - center as f32;
            if offset.abs() < 4.5 {
                *column = INPUT_GAIN * (-0.5 * offset * offset).exp();
            }
        }
        let stretch = (distance - radius_sum).max(-0.5);
        self.push((-stretch / 0.35).exp());
        self.push((5.0 * stretch).tanh());
        self.push(distance / (4.0 + distance / 4.0));
        self.push(1.0);
    }
}
