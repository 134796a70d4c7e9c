//! A transition-state geometry from the network's distance estimates: distance geometry under the
//! stereochemical and stereoelectronic restraints of the reaction.

use super::distances::DistanceEstimate;
use super::stereoelectronics::{Arrangement, ArrangementParameters};
use crate::chemistry::{Endpoint, Point, gather, get_max_bond_length, mirrored};
use crate::error::{Error, Result};
use crate::geometry::alignment;
use crate::geometry::distance_geometry::{DistanceFit, DistanceFitParameters, DistanceTarget};
use crate::geometry::stereo_restraints::{StereoRestraint, StereoRestraintParameters};
use crate::random::{add_gaussian_noise, create_rng};
use crate::tensor::Pairs;

/// The mirror image must lower the cost by this much. Planar endpoints fit both images equally, and
/// rounding errors must not decide between them.
const MIRROR_TOLERANCE: f64 = 1e-3;

#[derive(Clone, Copy, Debug)]
pub struct FitParameters {
    pub distances: DistanceFitParameters,
    pub stereochemistry: StereoRestraintParameters,
    pub arrangement: ArrangementParameters,
    /// Standard deviation in Å of the noise on each start. A planar start would otherwise stay planar.
    pub start_noise: f64,
}

pub struct GeometryFit<'a> {
    endpoints: &'a [Endpoint; 2],
    distances: DistanceFit,
    restraints: Vec<StereoRestraint>,
    arrangement: Option<Arrangement>,
    parameters: &'a FitParameters,
}

impl<'a> GeometryFit<'a> {
    /// `estimates` are in the order of [`Pairs::enumerate_pairs`].
    pub fn new(
        endpoints: &'a [Endpoint; 2],
        arrangement: Option<Arrangement>,
        estimates: &[DistanceEstimate],
        parameters: &'a FitParameters,
    ) -> Result<Self> {
        let elements = &endpoints[0].structure.elements;
        let targets = Pairs::enumerate_pairs(elements.len())
            .zip(estimates)
            .filter(|((i, j), _)| i != j)
            .map(|(pair, &DistanceEstimate { distance, scale })| DistanceTarget { pair, distance, scale });
        let distances = DistanceFit::new(elements, targets, &parameters.distances)
            .ok_or_else(|| Error::Model("the model predicted distances that are not finite".into()))?;
        let are_bonded = |i: usize, j: usize| {
            distances.get_target_distance(i, j) < get_max_bond_length(elements[i], elements[j])
        };
        let restraints = StereoRestraint::find_all(endpoints, are_bonded, &parameters.stereochemistry);
        Ok(Self { endpoints, distances, restraints, arrangement, parameters })
    }

    /// Returns the lowest-cost minimum from three starts: the reactant, the product and classical scaling.
    pub fn embed(&self) -> Vec<Point> {
        let embedding = self.select_chirality(self.distances.embed_by_classical_scaling());
        let [reactant, product] =
            self.endpoints.each_ref().map(|endpoint| superimpose_molecules(endpoint, &embedding));
        let [first, rest @ ..] = [reactant, product, embedding].map(|start| {
            self.minimize(&add_gaussian_noise(&start, self.parameters.start_noise, &mut create_rng(0, 0)))
        });
        let (best, _) =
            rest.into_iter().fold(first, |best, other| if other.1 < best.1 { other } else { best });
        self.select_chirality(best)
    }

    /// Returns the local minimum nearest to `start`.
    pub fn relax(&self, start: &[Point]) -> Vec<Point> {
        self.minimize(start).0
    }

    /// The arrangement is restrained only if `start` already has it.
    fn minimize(&self, start: &[Point]) -> (Vec<Point>, f64) {
        let parameters = &self.parameters.arrangement;
        let arrangement = self.arrangement.filter(|arrangement| arrangement.is_satisfied(start, parameters));
        self.distances.minimize(start, |strain| {
            self.restraints.iter().for_each(|restraint| restraint.add_penalty(strain));
            if let Some(arrangement) = arrangement {
                arrangement.add_penalty(strain, parameters);
            }
        })
    }

    /// Returns `positions` or their mirror image, whichever has the lower sum of restraint penalties
    /// and RMSDs from the endpoints.
    fn select_chirality(&self, positions: Vec<Point>) -> Vec<Point> {
        let compute_cost = |positions: &[Point]| {
            let penalties =
                self.restraints.iter().filter_map(|restraint| restraint.compute_penalty(positions));
            let rmsds = self.endpoints.iter().map(|endpoint| {
                alignment::compute_rmsd(&superimpose_molecules(endpoint, positions), positions)
            });
            penalties.map(|(penalty, _)| penalty).chain(rmsds).sum::<f64>()
        };
        let mirror_image = mirrored(&positions);
        let is_mirror_better = compute_cost(&mirror_image) < compute_cost(&positions) - MIRROR_TOLERANCE;
        if is_mirror_better { mirror_image } else { positions }
    }
}

/// Superimposes each molecule of `endpoint` on `target` separately, which discards their placement.
fn superimpose_molecules(endpoint: &Endpoint, target: &[Point]) -> Vec<Point> {
    let mut positions = target.to_vec();
    for molecule in endpoint.graph.find_molecules() {
        let moved =
            alignment::superimpose(&gather(endpoint.positions(), &molecule), &gather(target, &molecule));
        molecule.into_iter().zip(moved).for_each(|(atom, position)| positions[atom] = position);
    }
    positions
}
