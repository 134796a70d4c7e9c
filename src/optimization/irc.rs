//! The intrinsic reaction coordinate: steepest descent from a saddle in mass-weighted coordinates.
//!
//! Each step takes one gradient. It integrates the path on the local quadratic model (Page and McIver,
//! J. Chem. Phys. 88, 922 (1988)), here with the quasi-Newton Hessian in internal coordinates.

use super::optimizer::{ENERGY_NOISE, MAX_CONSECUTIVE_FAILURES, Optimizer};
use super::potential::{Failure, Potential, PotentialError, Sample, evaluate_checked};
use super::settings::{GradientTolerance, Settings, Target};
use super::verification::Saddle;
use crate::chemistry::Unit;
use crate::hessian::{
    HessianEstimate, MassMetric, Matrix, UpdateFormula, Vector, compute_max_atom_norm, flatten_points,
};

/// The descent in Hartree along the imaginary mode that the first step aims at, per Å √Da of path tolerance.
const DESCENT_PER_TOLERANCE: f64 = 0.025;
/// In Å √Da: bounds on the length of the first step.
const MIN_FIRST_STEP: f64 = 0.02;
const MAX_FIRST_STEP: f64 = 0.4;
/// In Å √Da: the path ends where a step this short still raises the energy.
const MIN_STEP: f64 = 0.01;
/// In Å: the largest displacement of an atom in one step.
const MAX_ATOM_DISPLACEMENT: f64 = 0.3;
/// The largest factor by which the step length changes from one step to the next.
const MAX_STEP_FACTOR: f64 = 1.8;
/// The implicit Euler steps on the quadratic model with each time step, and the number of time steps.
const SUBSTEP_COUNT: usize = 6;
const MAX_TIME_STEP_COUNT: usize = 6;
/// The factor between successive time steps.
const TIME_STEP_GROWTH: f64 = 4.0;
/// The path ends at a small gradient only once the slope is below this fraction of its steepest.
const END_SLOPE_FRACTION: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IrcDirection {
    /// Along the displacement of [`Saddle::mode`].
    Forward,
    Reverse,
}

/// What the caller decides after each point of the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IrcControl {
    Continue,
    /// Ends the path, and minimises from this point if [`IrcSettings::minimization_tolerance`] is given.
    Finish,
    /// Ends the path, with no minimisation.
    Stop,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IrcSettings {
    /// In Å √Da: the step length adapts so that each point is about this near to the valley.
    pub path_tolerance: f64,
    /// In Å √Da.
    pub max_step: f64,
    /// The path ends where the gradient falls below this.
    pub end_tolerance: GradientTolerance,
    /// The limit on the gradients of the path. A minimisation may still follow.
    pub max_gradient_count: usize,
    /// If given, a minimisation to this tolerance follows the path.
    pub minimization_tolerance: Option<GradientTolerance>,
    pub max_minimization_gradient_count: usize,
}

impl Default for IrcSettings {
    fn default() -> Self {
        Self {
            path_tolerance: 0.04,
            max_step: 0.8,
            end_tolerance: GradientTolerance::new(3e-3, Unit::Bohr),
            max_gradient_count: 60,
            minimization_tolerance: Some(GradientTolerance::default()),
            max_minimization_gradient_count: 200,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum IrcEnd {
    /// The minimisation converged at [`IrcPath::minimum`].
    Minimum,
    /// The path reached its end tolerance or the caller ended it, and no minimisation was requested.
    PathEnd,
    Failed(Failure),
}

#[derive(Clone, Debug)]
pub struct IrcPath {
    /// The points of the path in order of falling energy, starting with the saddle.
    pub samples: Vec<Sample>,
    /// In Å √Da: the arc length from the saddle to each of `samples`.
    pub arc_lengths: Vec<f64>,
    /// The lowest geometry of the minimisation, if there was one. It is converged if `end` says so.
    pub minimum: Option<Sample>,
    pub end: IrcEnd,
}

impl IrcPath {
    /// The lowest geometry that was reached.
    pub fn last_sample(&self) -> &Sample {
        self.minimum.as_ref().unwrap_or(&self.samples[self.samples.len() - 1])
    }
}

/// The end of the steepest-descent path of the quadratic model after the arc length `length`.
fn integrate_quadratic_model(
    estimate: &HessianEstimate,
    hessian: &Matrix,
    metric: &MassMetric,
    length: f64,
) -> Vector {
    let mut step = Vector::zeros(estimate.gradient.len());
    let mut remaining = length;
    let mut inverse_time_step = SUBSTEP_COUNT as f64 * metric.compute_slope(&estimate.gradient) / length;
    let mass_matrix = metric.compute_matrix();
    for _ in 0..MAX_TIME_STEP_COUNT {
        // It fails where the time step exceeds the growth time of a negative mode.
        let Some(factor) = (hessian + inverse_time_step * &mass_matrix).cholesky() else {
            if remaining < length {
                break;
            }
            inverse_time_step *= TIME_STEP_GROWTH;
            continue;
        };
        for _ in 0..SUBSTEP_COUNT {
            let substep = -factor.solve(&(&estimate.gradient + hessian * &step));
            let substep_length = metric.compute_length(&substep);
            step.axpy((remaining / substep_length).min(1.0), &substep, 1.0);
            remaining -= substep_length;
            if remaining <= 0.0 {
                return step;
            }
        }
        inverse_time_step /= TIME_STEP_GROWTH;
    }
    step
}

/// Appends points to `path` until it ends. Returns whether a minimisation may follow.
fn trace_path(
    potential: &mut dyn Potential,
    saddle: &Saddle,
    direction: IrcDirection,
    settings: &IrcSettings,
    inspect: &mut dyn FnMut(&Sample) -> IrcControl,
    path: &mut IrcPath,
) -> Result<bool, Failure> {
    let mut estimate = saddle.estimate.clone();
    estimate.mode = None;
    let descent = DESCENT_PER_TOLERANCE * settings.path_tolerance;
    let mut length = (2.0 * descent / saddle.mode.compute_curvature().abs())
        .sqrt()
        .clamp(MIN_FIRST_STEP, MAX_FIRST_STEP)
        .min(settings.max_step);
    let (mut steepest_slope, mut failure_count) = (0.0, 0);
    for _ in 0..settings.max_gradient_count {
        let metric = MassMetric::new(&estimate.model, &saddle.masses);
        let hessian = estimate.compute_matrix(UpdateFormula::Bofill);
        let is_first_step = path.samples.len() == 1;
        let mut step = if is_first_step {
            let mode = estimate.model.project(flatten_points(&saddle.mode.displacement));
            let sign = if direction == IrcDirection::Forward { 1.0 } else { -1.0 };
            sign * length / metric.compute_length(&mode) * mode
        } else {
            integrate_quadratic_model(&estimate, &hessian, &metric, length)
        };
        step *= (MAX_ATOM_DISPLACEMENT / compute_max_atom_norm(&step)).min(1.0);
        let step_length = metric.compute_length(&step);
        let positions = estimate.model.apply_step(&metric.remove_rigid_motion(&step));
        let evaluation = match evaluate_checked(potential, &positions) {
            Err(PotentialError::Failed(_)) if failure_count + 1 < MAX_CONSECUTIVE_FAILURES => {
                (failure_count, length) = (failure_count + 1, step_length / 2.0);
                continue;
            }
            result => result?,
        };
        failure_count = 0;
        if evaluation.energy
            >= path.last_sample().evaluation.energy + if is_first_step { ENERGY_NOISE } else { 0.0 }
        {
            if step_length < MIN_STEP {
                break;
            }
            estimate.add_sample(&positions, &evaluation.gradient);
            length = step_length / 2.0;
            continue;
        }
        let predicted_gradient = &estimate.gradient + &hessian * &step;
        estimate.advance(&positions, &evaluation.gradient);
        let slope = metric.compute_slope(&estimate.gradient);
        // The displacement that would cancel the error of the predicted gradient.
        let damped = &estimate.model.matrix + slope / step_length * metric.compute_matrix();
        let error = estimate.model.project(&estimate.gradient - predicted_gradient);
        let deviation = damped.cholesky().map_or(0.0, |factor| metric.compute_length(&factor.solve(&error)));
        let factor =
            (settings.path_tolerance / deviation).sqrt().clamp(MAX_STEP_FACTOR.recip(), MAX_STEP_FACTOR);
        length = (factor * step_length).clamp(MIN_STEP.min(settings.max_step), settings.max_step);

        path.arc_lengths.push(path.arc_lengths[path.samples.len() - 1] + step_length);
        path.samples.push(Sample { positions, evaluation });
        match inspect(path.last_sample()) {
            IrcControl::Continue => {}
            control => return Ok(control == IrcControl::Finish),
        }
        steepest_slope = slope.max(steepest_slope);
        if estimate.gradient.amax() < settings.end_tolerance.0 && slope < END_SLOPE_FRACTION * steepest_slope
        {
            return Ok(true);
        }
    }
    if settings.minimization_tolerance.is_none() && length >= MIN_STEP {
        return Err(Failure::GradientLimit(settings.max_gradient_count));
    }
    Ok(true)
}

fn descend(
    potential: &mut dyn Potential,
    saddle: &Saddle,
    direction: IrcDirection,
    settings: &IrcSettings,
    inspect: &mut dyn FnMut(&Sample) -> IrcControl,
    path: &mut IrcPath,
) -> Result<IrcEnd, Failure> {
    for (name, value) in [("path_tolerance", settings.path_tolerance), ("max_step", settings.max_step)] {
        if value.is_nan() || value <= 0.0 {
            return Err(Failure::Input(format!("{name} is {value} Å √Da, but must be positive")));
        }
    }
    settings.end_tolerance.check()?;
    potential.reset_guess();
    let may_minimize = trace_path(potential, saddle, direction, settings, inspect, path)?;
    let Some(gradient_tolerance) = settings.minimization_tolerance.filter(|_| may_minimize) else {
        return Ok(IrcEnd::PathEnd);
    };
    let system = &saddle.estimate.model.system;
    let minimization = Settings {
        frozen_atoms: (0..system.elements.len()).filter(|&atom| system.is_frozen[atom]).collect(),
        gradient_tolerance,
        max_gradient_count: settings.max_minimization_gradient_count,
        ..Settings::new(Target::Minimum)
    };
    let Sample { positions, evaluation } = path.last_sample();
    let mut optimizer = Optimizer::new(&system.elements, positions, &minimization)?;
    optimizer.record_result(Ok(evaluation.clone()));
    optimizer.run(potential);
    path.minimum = optimizer.sample().cloned();
    optimizer.to_result().map(|_| IrcEnd::Minimum)
}

/// Follows the IRC from `saddle` in one direction. `inspect` sees each new point and may end the path.
///
/// After a failure or a stop request, the result holds the points so far.
pub fn follow_irc(
    potential: &mut dyn Potential,
    saddle: &Saddle,
    direction: IrcDirection,
    settings: &IrcSettings,
    mut inspect: impl FnMut(&Sample) -> IrcControl,
) -> IrcPath {
    let mut path = IrcPath {
        samples: vec![saddle.sample.clone()],
        arc_lengths: vec![0.0],
        minimum: None,
        end: IrcEnd::PathEnd,
    };
    path.end = descend(potential, saddle, direction, settings, &mut inspect, &mut path)
        .unwrap_or_else(IrcEnd::Failed);
    path
}
