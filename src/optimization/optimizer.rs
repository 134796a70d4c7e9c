//! The optimiser, as a reverse-communication state machine.

use std::sync::Arc;

use super::potential::{
    Evaluation, Failure, NOT_FINITE_REASON, Potential, PotentialError, Sample, evaluate_checked,
};
use super::saddle::ModeSelection;
use super::settings::{Settings, Target};
use super::trust_region::{compute_step_length, solve_trust_region};
use crate::chemistry::{Element, Point, Unit};
use crate::error::{Error, bail};
use crate::hessian::{
    HessianEstimate, ModelHessian, Subspace, UpdateFormula, Vector, compute_max_atom_norm, flatten_points,
    split_into_points,
};

/// Trust radii, in square roots of a Hartree.
const SADDLE_INITIAL_RADIUS: f64 = 0.1;
const SADDLE_MAX_RADIUS: f64 = 0.14;
const MINIMUM_INITIAL_RADIUS: f64 = 0.2;
const MINIMUM_MAX_RADIUS: f64 = 0.3;
const MIN_RADIUS: f64 = 0.004;
/// The factors on the radius after a step whose result was well or badly predicted.
const RADIUS_GROWTH: f64 = 1.5;
const RADIUS_SHRINKAGE: f64 = 0.5;
/// The relative errors of the predicted energy change below which a step counts as well predicted, and
/// above which as badly.
const GOOD_PREDICTION_ERROR: f64 = 0.4;
const BAD_PREDICTION_ERROR: f64 = 1.0;
/// In Å: the largest displacement of an atom in one step.
const MAX_DISPLACEMENT: f64 = 0.5;
/// In Hartree: energy differences below this are SCF noise.
pub(super) const ENERGY_NOISE: f64 = 2e-6;
/// The assumed curvature along the given mode, relative to the model's.
const INITIAL_MODE_CURVATURE: f64 = -0.6;
/// The search fails after this many failed evaluations in a row.
pub(super) const MAX_CONSECUTIVE_FAILURES: usize = 6;
/// In square roots of a Hartree: the displacement of a starting geometry whose evaluation failed.
const START_PERTURBATION: f64 = 0.01;
/// The Davidson iterations before the first step, if neither a mode nor a changing bond is given.
const UNGUIDED_PROBE_COUNT: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// [`Optimizer::positions`] must be evaluated next.
    Running,
    Converged,
    Failed(Failure),
}

/// One geometry that was handed out, and the answer to it.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub positions: Vec<Point>,
    pub result: Result<Evaluation, PotentialError>,
}

/// What the requested geometry is for.
#[derive(Clone, Debug)]
enum Request {
    /// A geometry that no quadratic model predicted: the start, or one from a surrogate.
    Jump,
    /// A finite-difference measurement of the Hessian, after which the search stays where it is.
    Probe(Vector),
    Step {
        step: Vector,
        predicted_change: f64,
        change_scale: f64,
    },
}

/// The latest accepted geometry.
#[derive(Clone, Debug)]
pub(super) struct Iterate {
    pub sample: Sample,
    pub estimate: HessianEstimate,
}

/// Searches for a minimum or a first-order saddle. The caller evaluates [`Self::positions`] and passes the
/// result to [`Self::step`], until the status is no longer [`Status::Running`].
///
/// The sequence of geometries is a function of the settings and the evaluations alone.
#[derive(Clone, Debug)]
pub struct Optimizer {
    pub(super) settings: Settings,
    /// At the starting geometry, which satisfies the constraints.
    pub(super) start: ModelHessian,
    pub(super) records: Vec<Record>,
    pub(super) iterate: Option<Iterate>,
    pub(super) positions: Vec<Point>,
    pub(super) status: Status,
    request: Request,
    radius: f64,
    /// The directions probed so far, or `None` once probing has ended.
    probes: Option<Subspace>,
    failure_count: usize,
}

impl Optimizer {
    /// `positions` is the starting geometry in Å.
    pub fn new(elements: &[Element], positions: &[Point], settings: &Settings) -> Result<Self, Error> {
        let system = Arc::new(settings.build_system(elements, positions)?);
        let start = ModelHessian::new(system, positions.to_vec()).satisfy_constraints()?;
        if settings.target == Target::Saddle && start.count_degrees_of_freedom() == 0 {
            bail!("a saddle search needs an internal coordinate that is neither frozen nor constrained");
        }
        Ok(Self {
            settings: settings.clone(),
            records: Vec::new(),
            iterate: None,
            positions: start.positions.clone(),
            start,
            status: Status::Running,
            request: Request::Jump,
            radius: match settings.target {
                Target::Minimum => MINIMUM_INITIAL_RADIUS,
                Target::Saddle => SADDLE_INITIAL_RADIUS,
            },
            probes: (settings.target == Target::Saddle && settings.hessian.is_none()).then(Subspace::default),
            failure_count: 0,
        })
    }

    pub fn elements(&self) -> &[Element] {
        &self.start.system.elements
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// In Å: the geometry to evaluate next or, once the search has ended, its last accepted geometry.
    pub fn positions(&self) -> &[Point] {
        &self.positions
    }

    /// The last accepted geometry, if any evaluation has succeeded.
    pub fn sample(&self) -> Option<&Sample> {
        self.iterate.as_ref().map(|iterate| &iterate.sample)
    }

    /// The number of evaluations so far, the failed ones included.
    pub fn gradient_count(&self) -> usize {
        self.records.len()
    }

    /// The figure that is compared with the gradient tolerance at [`Self::sample`], in Hartree per `unit`.
    pub fn compute_max_gradient(&self, unit: Unit) -> Option<f64> {
        Some(self.iterate.as_ref()?.estimate.gradient.amax() * unit.in_angstrom())
    }

    /// The Cartesian direction that a saddle search currently follows, normalised.
    pub fn compute_mode(&self) -> Option<Vec<Point>> {
        Some(split_into_points(&self.iterate.as_ref()?.estimate.mode.as_ref()?.normalize()))
    }

    /// The converged geometry, or why there is none.
    pub fn to_result(&self) -> Result<Sample, Failure> {
        match (&self.status, self.sample()) {
            (Status::Converged, Some(sample)) => Ok(sample.clone()),
            (Status::Failed(failure), _) => Err(failure.clone()),
            _ => Err(Failure::GradientLimit(self.gradient_count())),
        }
    }

    /// Takes the evaluation of [`Self::positions`] and chooses the next geometry. A value that is not
    /// finite counts as a failure, after which the step is shortened.
    ///
    /// A gradient of the wrong shape, or a call after the end, is an error that leaves the state unchanged.
    pub fn step(&mut self, result: Result<Evaluation, PotentialError>) -> Result<&Status, Error> {
        if self.status != Status::Running {
            bail!("the optimisation has ended, and takes no further gradient");
        }
        if let Some(row_count) = result.as_ref().ok().map(|evaluation| evaluation.gradient.len())
            && row_count != self.positions.len()
        {
            bail!("gradient has {row_count} rows, but there are {} atoms", self.positions.len());
        }
        self.record_result(result);
        Ok(&self.status)
    }

    /// Evaluates `potential` until the search ends.
    pub fn run(&mut self, potential: &mut dyn Potential) -> &Status {
        while self.status == Status::Running {
            self.record_result(evaluate_checked(potential, &self.positions));
        }
        &self.status
    }

    /// Replaces the requested geometry.
    pub(super) fn request_positions(&mut self, positions: Vec<Point>) {
        if positions != self.positions {
            (self.positions, self.request, self.probes) = (positions, Request::Jump, None);
        }
    }

    pub(super) fn record_result(&mut self, result: Result<Evaluation, PotentialError>) {
        let result = match result {
            Ok(evaluation) if !evaluation.is_finite() => {
                Err(PotentialError::Failed(NOT_FINITE_REASON.into()))
            }
            result => result,
        };
        self.records.push(Record { positions: self.positions.clone(), result: result.clone() });
        self.status = match result {
            Ok(evaluation) => {
                self.failure_count = 0;
                self.accept_sample(Sample { positions: self.positions.clone(), evaluation });
                self.request_next_geometry()
            }
            Err(PotentialError::Failed(_)) if self.failure_count + 1 < MAX_CONSECUTIVE_FAILURES => {
                self.failure_count += 1;
                self.shorten_request();
                Status::Running
            }
            Err(error) => Status::Failed(error.into()),
        };
        if self.status == Status::Running && self.records.len() >= self.settings.max_gradient_count {
            self.status = Status::Failed(Failure::GradientLimit(self.records.len()));
        }
        if self.status != Status::Running {
            self.positions = self.sample().map_or(&self.start.positions, |sample| &sample.positions).clone();
        }
    }

    /// Halves the step whose evaluation failed, or perturbs the starting geometry.
    fn shorten_request(&mut self) {
        let Some(Iterate { estimate, .. }) = &self.iterate else {
            let direction = self.start.draw_random_direction(self.failure_count as u64);
            let scale = START_PERTURBATION / compute_step_length(&self.start, &direction).max(f64::EPSILON);
            self.positions = self.start.apply_step(&(scale * direction));
            return;
        };
        let model = &estimate.model;
        let step = match &mut self.request {
            Request::Probe(step) => {
                *step *= -0.8;
                step.clone()
            }
            _ => {
                let step = 0.5 * model.compute_tangent(&self.positions);
                self.radius = self.radius.min(compute_step_length(model, &step)).max(MIN_RADIUS);
                self.request = Request::Jump;
                step
            }
        };
        self.positions = model.apply_step(&step);
    }

    fn create_estimate(&self, sample: &Sample) -> HessianEstimate {
        let model = if sample.positions == self.start.positions {
            self.start.clone()
        } else {
            ModelHessian::new(self.start.system.clone(), sample.positions.clone())
        };
        let mut estimate = HessianEstimate::new(model, &sample.evaluation.gradient);
        if let Some(hessian) = &self.settings.hessian {
            estimate.set_cartesian_hessian(&hessian.0);
        }
        if let (Target::Saddle, Some(mode)) = (self.settings.target, &self.settings.mode) {
            let mode = flatten_points(mode);
            estimate.mode = estimate.model.project(mode.clone()).try_normalize(1e-8 * mode.norm());
        }
        if let (None, Some(mode)) = (&self.settings.hessian, estimate.mode.clone()) {
            let product = INITIAL_MODE_CURVATURE * (&estimate.model.matrix * &mode);
            estimate.add_secant(mode, product);
        }
        estimate
    }

    /// Learns from `sample`, adapts the trust radius, and moves there unless it is a probe or raises the
    /// energy of a minimisation.
    fn accept_sample(&mut self, sample: Sample) {
        let Some(iterate) = &mut self.iterate else {
            self.iterate = Some(Iterate { estimate: self.create_estimate(&sample), sample });
            return;
        };
        let change = sample.evaluation.energy - iterate.sample.evaluation.energy;
        let is_minimization = self.settings.target == Target::Minimum;
        let mut is_accepted = !matches!(self.request, Request::Probe(_));
        if let Request::Step { step, predicted_change, change_scale } = &self.request {
            let length = compute_step_length(&iterate.estimate.model, step);
            let excess = change - predicted_change;
            let error = if is_minimization { excess } else { excess.abs() } / (change_scale + ENERGY_NOISE);
            let max_radius = if is_minimization { MINIMUM_MAX_RADIUS } else { SADDLE_MAX_RADIUS };
            is_accepted = !is_minimization || change < ENERGY_NOISE || length < 1.01 * MIN_RADIUS;
            if error > BAD_PREDICTION_ERROR || !is_accepted {
                self.radius = (RADIUS_SHRINKAGE * length).max(MIN_RADIUS);
            } else if error < GOOD_PREDICTION_ERROR {
                self.radius = self.radius.max(RADIUS_GROWTH * length).min(max_radius);
            }
        }
        if is_accepted {
            iterate.estimate.advance(&sample.positions, &sample.evaluation.gradient);
            iterate.sample = sample;
        } else {
            iterate.estimate.add_sample(&sample.positions, &sample.evaluation.gradient);
        }
    }

    /// The next finite-difference step at the start of a saddle search: along the given mode, or else along
    /// each changing bond and the residual of the lowest mode.
    fn choose_probe(&mut self) -> Option<Vector> {
        let (estimate, mut probes) = (&self.iterate.as_ref()?.estimate, self.probes.take()?);
        let (model, index) = (&estimate.model, probes.vectors.len());
        let bonds = &model.system.changing_bonds;
        let force = match (&estimate.mode, bonds.get(index)) {
            (Some(mode), _) => (index == 0).then(|| &model.matrix * mode)?,
            (None, Some(&(i, j))) => {
                let mut force = vec![Point::zeros(); model.positions.len()];
                force[i] = model.positions[i] - model.positions[j];
                force[j] = -force[i];
                flatten_points(&force)
            }
            (None, None) if index < if bonds.is_empty() { UNGUIDED_PROBE_COUNT } else { bonds.len() + 1 } => {
                let hessian = estimate.compute_matrix(UpdateFormula::Bofill);
                if index == 0 {
                    &model.matrix * model.draw_random_direction(0)
                } else {
                    &hessian * &ModeSelection::new(estimate, &hessian)?.followed().vector
                }
            }
            (None, None) => return None,
        };
        let direction = probes.orthonormalize(model, model.project(model.solve(&model.project(force))))?;
        let step = model.compute_probe_scale(&direction) * &direction;
        probes.push(model, direction);
        self.probes = Some(probes);
        Some(step)
    }

    fn find_drift_failure(&self, positions: &[Point]) -> Option<Failure> {
        let limit = self.settings.max_bond_drift?;
        let measure = |positions: &[Point], (i, j): (usize, usize)| (positions[i] - positions[j]).norm();
        let has_drifted =
            |&bond| (measure(positions, bond) - measure(&self.start.positions, bond)).abs() > limit;
        self.settings.changing_bonds.iter().any(has_drifted).then_some(Failure::BondDrift(limit))
    }

    fn request_next_geometry(&mut self) -> Status {
        if let Some(failure) = self.sample().and_then(|sample| self.find_drift_failure(&sample.positions)) {
            return Status::Failed(failure);
        }
        let probe = self.choose_probe();
        let Some(Iterate { estimate, .. }) = &mut self.iterate else { return Status::Running };
        if let Some(step) = probe {
            self.positions = estimate.model.apply_step(&step);
            self.request = Request::Probe(step);
            return Status::Running;
        }
        let is_saddle_search = self.settings.target == Target::Saddle;
        let hessian = estimate.compute_matrix(if is_saddle_search {
            UpdateFormula::Bofill
        } else {
            UpdateFormula::Bfgs
        });
        let selection = is_saddle_search.then(|| ModeSelection::new(estimate, &hessian)).flatten();
        let mut step = match &selection {
            Some(selection) => selection.compute_step(estimate, &hessian, self.radius),
            None => solve_trust_region(&estimate.model, &hessian, &estimate.gradient, self.radius),
        };
        let displacement = compute_max_atom_norm(&step);
        if estimate.gradient.amax() < self.settings.gradient_tolerance.0
            && self.settings.displacement_tolerance.is_none_or(|tolerance| displacement < tolerance)
        {
            match selection.as_ref().map(ModeSelection::followed) {
                // Near a minimum the gradient gives no direction, so the step follows the mode alone.
                Some(mode) if mode.value >= 0.0 => {
                    let length = compute_step_length(&estimate.model, &mode.vector);
                    step =
                        &mode.vector * (self.radius / length).copysign(mode.vector.dot(&estimate.gradient));
                }
                _ => return Status::Converged,
            }
        }
        step *= (MAX_DISPLACEMENT / compute_max_atom_norm(&step)).min(1.0);

        let predicted_change = step.dot(&(&estimate.gradient + 0.5 * (&hessian * &step)));
        let mut uphill_change = 0.0;
        if let Some(mode) = selection.as_ref().map(ModeSelection::followed) {
            let amplitude = mode.dual.dot(&step);
            uphill_change = amplitude * (mode.vector.dot(&estimate.gradient) + 0.5 * mode.value * amplitude);
            estimate.mode = Some(mode.vector.clone());
        }
        let change_scale = uphill_change.abs() + (predicted_change - uphill_change).abs();
        self.positions = estimate.model.apply_step(&step);
        self.request = Request::Step { step, predicted_change, change_scale };
        Status::Running
    }
}

/// Runs an [`Optimizer`] on `potential` from `positions`, in Å.
pub fn optimize(
    potential: &mut dyn Potential,
    elements: &[Element],
    positions: &[Point],
    settings: &Settings,
) -> Result<Sample, Failure> {
    let mut optimizer = Optimizer::new(elements, positions, settings)?;
    optimizer.run(potential);
    optimizer.to_result()
}
