//! Geometries for one mapped reaction: the trunk's estimates are fitted to coordinates, and the
//! refiner and the fit then alternate.

use rand::Rng;

use super::barrier::{Barrier, BarrierDomain, decode_barrier};
use super::confidence::ConfidenceFeatures;
use super::distances::{DistanceEstimate, GlobalOutput, zip_directions};
use super::engine::Engine;
use super::fit::{FitParameters, GeometryFit};
use super::network::Network;
use super::prediction::Batch;
use super::stereoelectronics::Arrangement;
use super::symmetry_breaking::{EquivalentBondPair, SymmetryBreakingParameters};
use crate::chemistry::Point;
use crate::error::Result;
use crate::models::input::{Level, ModelInput};
use crate::random::add_gaussian_noise;
use crate::tensor::Pairs;

/// Batch indices of the two directions of the reaction.
const FORWARD: usize = 0;
const BACKWARD: usize = 1;
/// The noise level in Å of the refiner pass that feeds the confidence head, whose weights depend on it.
const CONFIDENCE_NOISE: f32 = 0.5;

/// A noise schedule has one entry for each refiner pass: the assumed error of its input, in Å.
#[derive(Clone, Copy, Debug)]
pub struct SamplerParameters {
    /// The schedule for the most likely geometry.
    pub refinement_schedule: [f32; 3],
    /// The schedule after symmetry breaking. It starts low, or the refiner would remove the
    /// perturbation as noise.
    pub symmetry_breaking_schedule: [f32; 3],
    /// The schedule for sampling conformers. This much Gaussian noise is also added before each pass.
    pub sampling_schedule: [f32; 4],
    pub symmetry_breaking: SymmetryBreakingParameters,
    pub fit: FitParameters,
}

/// A mapped reaction with the trunk's result in both directions.
pub struct Sampler<'a, T> {
    input: &'a ModelInput,
    parameters: &'a SamplerParameters,
    arrangement: Option<Arrangement>,
    batch: Batch<'a, T>,
    /// The trunk's estimates, combined over both directions.
    trunk_estimates: Vec<DistanceEstimate>,
    /// The cached result of [`Self::predict_geometry`].
    predicted_geometry: Option<Vec<Point>>,
}

impl<'a, T> Sampler<'a, T> {
    /// Runs the trunk.
    pub fn new(
        engine: &mut impl Engine<State = T>,
        network: &'a Network,
        input: &'a ModelInput,
        parameters: &'a SamplerParameters,
    ) -> Result<Self> {
        let batch = Batch::new(engine, network, &[(input, false), (input, true)], None)?;
        Ok(Self {
            input,
            parameters,
            arrangement: Arrangement::find_favored(&input.endpoints),
            trunk_estimates: combine_directions(&batch.trunk.estimates),
            batch,
            predicted_geometry: None,
        })
    }

    /// The trunk's distances in Å, in the order of [`Pairs::enumerate_pairs`].
    pub fn get_trunk_distances(&self) -> impl Iterator<Item = f32> {
        self.trunk_estimates.iter().map(|estimate| estimate.distance)
    }

    /// Mean of ln b over all atom pairs, where b is the trunk's Laplace scale in Å.
    pub fn compute_mean_log_scale(&self) -> f64 {
        self.compute_pair_mean(|_, estimate| estimate.scale.ln())
    }

    /// The logit that this is the true atom mapping, up to a constant for the reaction.
    pub fn get_mapping_logit(&self) -> f64 {
        let get_logit = |direction| self.get_global_output(direction, GlobalOutput::Preference);
        f64::from(get_logit(FORWARD) + get_logit(BACKWARD)) / 2.0
    }

    /// The mean of the forward and reverse semiempirical barriers, in kcal/mol. It is rough, but it
    /// was trained on a far wider range of chemistry than the DFT barrier.
    pub fn get_mean_barrier(&self) -> f64 {
        let get_height = |direction| {
            decode_barrier(|output| self.get_global_output(direction, output), Level::Semiempirical).0
        };
        f64::from(get_height(FORWARD) + get_height(BACKWARD)) / 2.0
    }

    /// The forward DFT barrier, if the reaction is inside `domain`.
    pub fn estimate_barrier(&self, domain: &BarrierDomain) -> Option<Barrier> {
        domain.estimate_barrier(self.input, |output| self.get_global_output(FORWARD, output))
    }

    /// The mean negative log-likelihood of the distances of `positions` under the trunk's estimates.
    pub fn compute_negative_log_likelihood(&self, positions: &[Point]) -> f64 {
        let compute_normalized_error = |(i, j): (usize, usize), estimate: DistanceEstimate| {
            ((positions[i] - positions[j]).norm() as f32 - estimate.distance).abs() / estimate.scale
        };
        self.compute_mean_log_scale() + self.compute_pair_mean(compute_normalized_error)
    }

    /// Whether the reaction type has a favored [`Arrangement`] that the predicted geometry lacks.
    pub fn violates_arrangement(&mut self, engine: &mut impl Engine<State = T>) -> Result<bool> {
        let Some(arrangement) = self.arrangement else {
            return Ok(false);
        };
        Ok(!arrangement.is_satisfied(&self.predict_geometry(engine)?, &self.parameters.fit.arrangement))
    }

    /// The most likely geometry. It is deterministic.
    pub fn predict_geometry(&mut self, engine: &mut impl Engine<State = T>) -> Result<Vec<Point>> {
        if let Some(geometry) = &self.predicted_geometry {
            return Ok(geometry.clone());
        }
        let start = self.create_fit(&self.trunk_estimates)?.embed();
        let refined = self.refine(engine, start, self.parameters.refinement_schedule)?;
        let geometry = self.break_symmetry(engine, &refined)?.unwrap_or(refined);
        Ok(self.predicted_geometry.insert(geometry).clone())
    }

    /// Perturbs the most likely geometry at random and refines it, which may give another conformer.
    pub fn sample_geometry(
        &mut self,
        engine: &mut impl Engine<State = T>,
        rng: &mut impl Rng,
    ) -> Result<Vec<Point>> {
        let start = self.predict_geometry(engine)?;
        self.parameters.sampling_schedule.into_iter().try_fold(start, |positions, noise| {
            self.refine_once(engine, &add_gaussian_noise(&positions, noise.into(), rng), noise)
        })
    }

    /// Runs the refiner once on `positions`. See [`ConfidenceFeatures::new`] for `disagreement`.
    pub fn compute_confidence_features(
        &mut self,
        engine: &mut impl Engine<State = T>,
        positions: &[Point],
        disagreement: [f32; 2],
    ) -> Result<ConfidenceFeatures> {
        let refined = self.batch.refine(engine, &[(positions, CONFIDENCE_NOISE); 2])?;
        let estimates = [&self.batch.trunk.estimates[..], &refined.estimates];
        Ok(ConfidenceFeatures::new(
            self.input,
            positions,
            estimates,
            self.get_mapping_logit() as f32,
            disagreement,
        ))
    }

    /// Returns an asynchronous form of `positions`, if there is one that survives refinement.
    fn break_symmetry(
        &mut self,
        engine: &mut impl Engine<State = T>,
        positions: &[Point],
    ) -> Result<Option<Vec<Point>>> {
        let SymmetryBreakingParameters { max_synchronous_ratio, perturbation, min_refined_ratio } =
            self.parameters.symmetry_breaking;
        let (endpoints, estimates) = (&self.input.endpoints, &self.trunk_estimates);
        let Some(bonds) =
            EquivalentBondPair::find_synchronous(positions, endpoints, estimates, max_synchronous_ratio)
        else {
            return Ok(None);
        };
        let perturbed =
            self.create_fit(&bonds.perturb_distances(positions, estimates, perturbation))?.relax(positions);
        let refined = self.refine(engine, perturbed, self.parameters.symmetry_breaking_schedule)?;
        Ok((bonds.compute_length_ratio(&refined) > min_refined_ratio).then_some(refined))
    }

    fn refine(
        &mut self,
        engine: &mut impl Engine<State = T>,
        start: Vec<Point>,
        schedule: [f32; 3],
    ) -> Result<Vec<Point>> {
        schedule.into_iter().try_fold(start, |positions, noise| self.refine_once(engine, &positions, noise))
    }

    fn refine_once(
        &mut self,
        engine: &mut impl Engine<State = T>,
        positions: &[Point],
        noise: f32,
    ) -> Result<Vec<Point>> {
        let refined = self.batch.refine(engine, &[(positions, noise); 2])?;
        Ok(self.create_fit(&combine_directions(&refined.estimates))?.relax(positions))
    }

    fn create_fit(&self, estimates: &[DistanceEstimate]) -> Result<GeometryFit<'a>> {
        GeometryFit::new(&self.input.endpoints, self.arrangement, estimates, &self.parameters.fit)
    }

    fn get_global_output(&self, direction: usize, output: GlobalOutput) -> f32 {
        self.batch.trunk.get_global_output(&self.batch.pass.pairs, direction, output)
    }

    /// The mean of `compute_term` over the trunk's estimates for all pairs i < j.
    fn compute_pair_mean(&self, compute_term: impl Fn((usize, usize), DistanceEstimate) -> f32) -> f64 {
        let atom_count = self.input.atom_count();
        let pairs =
            Pairs::enumerate_pairs(atom_count).zip(&self.trunk_estimates).filter(|((i, j), _)| i != j);
        pairs.map(|(pair, &estimate)| f64::from(compute_term(pair, estimate))).sum::<f64>()
            / (self.trunk_estimates.len() - atom_count) as f64
    }
}

fn combine_directions(estimates: &[DistanceEstimate]) -> Vec<DistanceEstimate> {
    zip_directions(estimates).map(|(forward, backward)| forward.combine(backward)).collect()
}
