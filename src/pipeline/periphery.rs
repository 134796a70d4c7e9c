//! Reattaches the atoms that cropping removed to a geometry of the core. They are copied from one
//! endpoint, so that they form a real conformer and not the mean of two.

use std::f64::consts::TAU;

use itertools::Itertools;

use super::parameters::PARAMETERS;
use crate::chemistry::{Bond, BondGraph, Endpoint, Point, gather};
use crate::conformers::torsions::create_bond_rotation;
use crate::error::Result;
use crate::geometry::alignment;
use crate::models::pair::distances::DistanceEstimate;
use crate::models::pair::fit::GeometryFit;
use crate::models::pair::stereoelectronics::Arrangement;
use crate::tensor::Pairs;

pub struct Periphery {
    /// The reacting molecules before cropping. All indices below refer to them.
    pub endpoints: [Endpoint; 2],
    /// The atoms of the core, in ascending order.
    core_atoms: Vec<usize>,
    fragments: Vec<Fragment>,
}

/// A connected set of atoms outside the core, with the boundary atoms of the core that it is bonded to.
struct Fragment {
    /// In ascending order.
    atoms: Vec<usize>,
    /// The core atoms within two bonds, on which the fragment is superimposed.
    anchors: Vec<usize>,
    /// The bond from the core's interior to the fragment, if there is exactly one.
    attachment: Option<Bond>,
}

impl Periphery {
    pub fn new(endpoints: [Endpoint; 2], core_atoms: Vec<usize>) -> Self {
        let graph = &endpoints[0].graph;
        let is_in_core = |atom: &usize| core_atoms.binary_search(atom).is_ok();
        let is_interior = (0..graph.len())
            .map(|atom| is_in_core(&atom) && graph.neighbors(atom).iter().all(is_in_core))
            .collect_vec();
        let create_fragment = |atoms: Vec<usize>| {
            let distances = graph.compute_distances_from(atoms.iter().copied());
            let anchors = core_atoms.iter().copied().filter(|&atom| distances[atom] <= 2).collect();
            let bonds = atoms
                .iter()
                .flat_map(|&outer| graph.neighbors(outer).iter().map(move |&inner| (inner, outer)));
            let attachment = bonds.filter(|&(inner, _)| is_interior[inner]).exactly_one().ok();
            Fragment { atoms, anchors, attachment }
        };
        let outer_bonds = graph.bonds().filter(|&(i, j)| !is_interior[i] && !is_interior[j]);
        let components = BondGraph::new(graph.len(), outer_bonds).find_molecules();
        let fragments =
            components.into_iter().filter(|atoms| !is_interior[atoms[0]]).map(create_fragment).collect();
        Self { endpoints, core_atoms, fragments }
    }

    /// Returns the positions of all atoms, given those of the core.
    pub fn reattach(&self, core_positions: &[Point]) -> Result<Vec<Point>> {
        let source = self.select_source(core_positions);
        let mut start = self.superimpose_fragments(core_positions, source);
        self.fragments.iter().for_each(|fragment| fragment.rotate_to_minimize_overlap(source, &mut start));
        let targets = self.create_distance_targets(source, core_positions, &start);
        let arrangement = Arrangement::find_favored(&self.endpoints);
        Ok(GeometryFit::new(&self.endpoints, arrangement, &targets, &PARAMETERS.sampler.fit)?.relax(&start))
    }

    /// The factor on the confidence of `positions`. It is 1 if every fragment has the conformer that
    /// it has in both endpoints.
    pub fn compute_confidence_factor(&self, positions: &[Point]) -> f64 {
        let sum_squared_deviations = |endpoint: &Endpoint, Fragment { atoms, anchors, .. }: &Fragment| {
            let compared = atoms.iter().chain(anchors).copied().unique().collect_vec();
            let (reference, actual) = (gather(endpoint.positions(), &compared), gather(positions, &compared));
            alignment::compute_rmsd(&alignment::superimpose(&reference, &actual), &actual).powi(2)
                * atoms.len() as f64
        };
        let [a, b] = self.endpoints.each_ref().map(|endpoint| {
            let sum: f64 =
                self.fragments.iter().map(|fragment| sum_squared_deviations(endpoint, fragment)).sum();
            (sum / positions.len() as f64).sqrt()
        });
        let parameters = &PARAMETERS.confidence;
        let (nearer, farther) =
            (a.min(b) / parameters.nearer_periphery_rmsd, a.max(b) / parameters.farther_periphery_rmsd);
        (-nearer.powi(2) - farther.powi(2)).exp()
    }

    /// The endpoint with fewer molecules, whose fragments are known to fit together, or else the one
    /// whose core distances are nearer to those of `core_positions`.
    fn select_source(&self, core_positions: &[Point]) -> &Endpoint {
        let compute_sort_key = |endpoint: &Endpoint| {
            let pairs = self.core_atoms.iter().zip(core_positions).array_combinations();
            let deviation: f64 = pairs
                .filter(|&[(&i, _), (&j, _)]| {
                    self.endpoints.iter().all(|endpoint| endpoint.is_same_molecule(i, j))
                })
                .map(|[(&i, a), (&j, b)]| (endpoint.structure.distance(i, j) - (a - b).norm()).abs())
                .sum();
            (endpoint.graph.find_molecules().len(), deviation)
        };
        let [reactant, product] = &self.endpoints;
        if compute_sort_key(product) < compute_sort_key(reactant) { product } else { reactant }
    }

    /// Places each fragment of `source` on the core as a rigid body.
    fn superimpose_fragments(&self, core_positions: &[Point], source: &Endpoint) -> Vec<Point> {
        let mut targets = vec![Point::zeros(); source.atom_count()];
        self.core_atoms.iter().zip(core_positions).for_each(|(&atom, &position)| targets[atom] = position);
        let mut positions = targets.clone();
        for Fragment { atoms, anchors, .. } in &self.fragments {
            let transform = alignment::fit_rigid_transform(
                &gather(source.positions(), anchors),
                &gather(&targets, anchors),
            );
            atoms.iter().for_each(|&atom| positions[atom] = transform(&source.positions()[atom]));
        }
        positions
    }

    /// The targets of the final fit: from the core within it, from `source` within a fragment and
    /// across one or two bonds, and from `start` otherwise.
    fn create_distance_targets(
        &self,
        source: &Endpoint,
        core_positions: &[Point],
        start: &[Point],
    ) -> Vec<DistanceEstimate> {
        let parameters = &PARAMETERS.periphery;
        let mut core_position_of = vec![None; source.atom_count()];
        self.core_atoms
            .iter()
            .zip(core_positions)
            .for_each(|(&atom, position)| core_position_of[atom] = Some(position));
        let mut fragment_of = vec![None; source.atom_count()];
        for (index, fragment) in self.fragments.iter().enumerate() {
            fragment.atoms.iter().for_each(|&atom| fragment_of[atom] = Some(index));
        }
        let graph_distances =
            self.endpoints[0].graph.union(&self.endpoints[1].graph).compute_distance_matrix();
        let create_target = |(i, j): (usize, usize)| {
            let bond_count = graph_distances[(i, j)];
            let distance = match core_position_of[i].zip(core_position_of[j]) {
                _ if fragment_of[i].is_some() && fragment_of[i] == fragment_of[j] => {
                    source.structure.distance(i, j)
                }
                Some((a, b)) => (a - b).norm(),
                None if bond_count <= 2 => source.structure.distance(i, j),
                None if bond_count == 3 => (start[i] - start[j]).norm(),
                None => {
                    let distance = (start[i] - start[j]).norm().max(parameters.min_nonbonded_distance) as f32;
                    return DistanceEstimate { distance, scale: parameters.nonbonded_scale };
                }
            } as f32;
            let scale =
                if bond_count <= 2 { parameters.local_scale } else { parameters.relative_scale * distance };
            DistanceEstimate { distance, scale }
        };
        Pairs::enumerate_pairs(source.atom_count()).map(create_target).collect()
    }
}

impl Fragment {
    /// Rotates the fragment about its attachment, if that is a single bond and the reduction of the
    /// overlap with the other atoms exceeds the cost of the rotation.
    fn rotate_to_minimize_overlap(&self, source: &Endpoint, positions: &mut [Point]) {
        let Some(bond) = self.attachment.filter(|&(i, j)| source.is_single_bond(i, j)) else {
            return;
        };
        let (parameters, contact_gap) = (&PARAMETERS.periphery, PARAMETERS.sampler.fit.distances.contact_gap);
        let elements = &source.structure.elements;
        let other_atoms =
            (0..source.atom_count()).filter(|atom| self.atoms.binary_search(atom).is_err()).collect_vec();
        let evaluate_rotation = |step: usize| {
            let rotate =
                create_bond_rotation(positions, bond, TAU * step as f64 / parameters.rotation_steps as f64);
            let rotated = self.atoms.iter().map(|&atom| rotate(positions[atom])).collect_vec();
            let pairs = self.atoms.iter().zip(&rotated).cartesian_product(&other_atoms);
            let overlap: f64 = pairs
                .filter(|&((&i, _), &j)| source.graph_distances[(i, j)] > 3)
                .map(|((&i, position), &j)| {
                    let contact_distance = elements[i].radius() + elements[j].radius() + contact_gap;
                    (contact_distance - (position - positions[j]).norm()).max(0.0).powi(2)
                })
                .sum();
            let rotation_cost = match step {
                0 => 0.0,
                _ if step.is_multiple_of(parameters.rotation_steps / 3) => parameters.staggered_rotation_cost,
                _ => parameters.other_rotation_cost,
            };
            (overlap + rotation_cost, rotated)
        };
        let rotations = (0..parameters.rotation_steps).map(evaluate_rotation);
        let (_, best) = rotations.min_by(|a, b| a.0.total_cmp(&b.0)).expect("rotation_steps is positive");
        self.atoms.iter().zip(best).for_each(|(&atom, position)| positions[atom] = position);
    }
}
