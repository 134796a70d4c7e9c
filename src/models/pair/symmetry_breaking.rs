//! Symmetric endpoints may have an asynchronous transition state, as in H₂ loss from formaldehyde.
//! A permutation-equivariant network predicts the mean of its two forms, which is not a saddle, so
//! the symmetry is broken explicitly and the refiner decides whether it stays broken.

use itertools::Itertools;

use super::distances::DistanceEstimate;
use crate::chemistry::{Bond, Endpoint, Point};
use crate::mapping::BondChanges;
use crate::tensor::Pairs;

#[derive(Clone, Copy, Debug)]
pub struct SymmetryBreakingParameters {
    /// Two equivalent changing bonds are synchronous if the ratio of their lengths is under this.
    pub max_synchronous_ratio: f64,
    /// The fraction by which one of them is lengthened and the other shortened.
    pub perturbation: f32,
    /// The perturbed geometry is kept if the ratio is above this after refinement.
    pub min_refined_ratio: f64,
}

/// Two bonds that both break or both form, and that are symmetry-equivalent in both endpoints. The
/// longer one is first.
#[derive(Clone, Copy)]
pub struct EquivalentBondPair([Bond; 2]);

impl EquivalentBondPair {
    /// Among the pairs whose length ratio in `positions` is under `max_ratio`, finds the most uncertain.
    pub fn find_synchronous(
        positions: &[Point],
        endpoints: &[Endpoint; 2],
        estimates: &[DistanceEstimate],
        max_ratio: f64,
    ) -> Option<Self> {
        let BondChanges { broken, formed } =
            BondChanges::from_graphs(&endpoints[0].graph, &endpoints[1].graph);
        let bond_pairs =
            broken.into_iter().array_combinations().chain(formed.into_iter().array_combinations());
        let sort_by_length = |[a, b]: [Bond; 2]| {
            Self(if Self([a, b]).compute_length_ratio(positions) < 1.0 { [b, a] } else { [a, b] })
        };
        let sum_scales = |bonds: &Self| -> f32 {
            let estimates = Pairs::enumerate_pairs(positions.len()).zip(estimates);
            estimates.filter(|(pair, _)| bonds.0.contains(pair)).map(|(_, estimate)| estimate.scale).sum()
        };
        bond_pairs
            .map(sort_by_length)
            .filter(|bonds| {
                bonds.compute_length_ratio(positions) < max_ratio && bonds.is_equivalent(endpoints)
            })
            .max_by(|a, b| sum_scales(a).total_cmp(&sum_scales(b)))
    }

    /// Returns the distances of `positions` with the scales of `estimates`, except that the first bond
    /// is lengthened and the second shortened by the fraction `perturbation`, at full weight.
    pub fn perturb_distances(
        self,
        positions: &[Point],
        estimates: &[DistanceEstimate],
        perturbation: f32,
    ) -> Vec<DistanceEstimate> {
        let create_target = |((i, j), estimate): (Bond, &DistanceEstimate)| {
            let distance = (positions[i] - positions[j]).norm() as f32;
            match self.0.iter().position(|&bond| bond == (i, j)) {
                Some(index) => DistanceEstimate {
                    distance: distance * (1.0 + [perturbation, -perturbation][index]),
                    scale: 0.0,
                },
                None => DistanceEstimate { distance, ..*estimate },
            }
        };
        Pairs::enumerate_pairs(positions.len()).zip(estimates).map(create_target).collect()
    }

    /// The length of the first bond over that of the second.
    pub fn compute_length_ratio(self, positions: &[Point]) -> f64 {
        let [first, second] = self.0.map(|(i, j)| (positions[i] - positions[j]).norm());
        first / second
    }

    fn is_equivalent(self, endpoints: &[Endpoint; 2]) -> bool {
        // Isotopes are ignored, as they are by the network.
        let atomic_numbers = endpoints[0].structure.elements.iter().map(|element| element.number().into());
        let [before, after] = endpoints
            .each_ref()
            .map(|endpoint| endpoint.graph.compute_symmetry_classes(atomic_numbers.clone().collect()));
        let get_classes = |(i, j): Bond| [i, j].map(|atom| (before[atom], after[atom])).into_iter().sorted();
        get_classes(self.0[0]).eq(get_classes(self.0[1]))
    }
}
