//! Frequencies, and the proof that a stationary point is a first-order saddle.

use std::sync::Arc;

use super::optimizer::{Iterate, Optimizer};
use super::potential::{Failure, Potential, Sample, evaluate_with_retries};
use super::settings::{Settings, Target};
use crate::chemistry::{Element, Point};
use crate::hessian::{
    DifferenceScheme, Hessian, HessianEstimate, ModeSearch, ModelHessian, NormalMode, Vector, check_points,
    compute_max_atom_norm, diagonalize_hessian, differentiate_gradient, expand_masses, flatten_points,
    split_into_points,
};

/// In cm⁻¹: an imaginary frequency below this size is within the noise of the gradients.
const NOISE_WAVENUMBER: f64 = 30.0;
/// How often [`find_saddle`] restarts from a displacement along a second imaginary mode.
const MAX_RESTART_COUNT: usize = 2;
/// In Å: the largest displacement of an atom at such a restart.
const RESTART_DISPLACEMENT: f64 = 0.25;

/// A verified first-order saddle.
#[derive(Clone, Debug)]
pub struct Saddle {
    pub sample: Sample,
    /// The imaginary mode, whose wavenumber is negative. It points the way of [`Settings::mode`].
    pub mode: NormalMode,
    pub(super) estimate: HessianEstimate,
    /// In daltons, one for each coordinate.
    pub(super) masses: Vector,
}

/// The mass in daltons of each element.
pub fn get_standard_masses(elements: &[Element]) -> Vec<f64> {
    elements.iter().map(|element| element.mass()).collect()
}

/// The model of `settings`, without its constraints.
fn build_model(
    elements: &[Element],
    positions: &[Point],
    settings: &Settings,
) -> Result<ModelHessian, Failure> {
    let mut system = settings.build_system(elements, positions)?;
    system.constraints.clear();
    Ok(ModelHessian::new(Arc::new(system), positions.to_vec()))
}

fn build_frozen_model(
    elements: &[Element],
    positions: &[Point],
    frozen_atoms: &[usize],
) -> Result<ModelHessian, Failure> {
    let settings = Settings { frozen_atoms: frozen_atoms.to_vec(), ..Settings::new(Target::Minimum) };
    build_model(elements, positions, &settings)
}

fn compute_gradient(potential: &mut dyn Potential, positions: &[Point]) -> Result<Vec<Point>, Failure> {
    Ok(evaluate_with_retries(potential, positions)?.gradient)
}

/// The Cartesian Hessian at `positions`, by finite differences. It is zero along overall translation and
/// rotation, and for `frozen_atoms`.
pub fn compute_hessian(
    potential: &mut dyn Potential,
    elements: &[Element],
    positions: &[Point],
    frozen_atoms: &[usize],
    scheme: DifferenceScheme,
) -> Result<Hessian, Failure> {
    let model = build_frozen_model(elements, positions, frozen_atoms)?;
    differentiate_gradient(&model, scheme, |positions| compute_gradient(potential, positions)).map(Hessian)
}

/// All vibrations of `hessian`, in ascending order.
pub fn compute_normal_modes(
    hessian: &Hessian,
    elements: &[Element],
    masses: &[f64],
    positions: &[Point],
    frozen_atoms: &[usize],
) -> Result<Vec<NormalMode>, Failure> {
    let model = build_frozen_model(elements, positions, frozen_atoms)?;
    if hessian.atom_count() != elements.len() {
        let message =
            format!("hessian is for {} atoms, but there are {}", hessian.atom_count(), elements.len());
        return Err(Failure::Input(message));
    }
    Ok(diagonalize_hessian(&hessian.0, &model, &expand_masses(masses, elements.len())?))
}

/// The `mode_count` lowest vibrations at a stationary point, in ascending order, without a full Hessian.
pub fn find_lowest_modes(
    potential: &mut dyn Potential,
    elements: &[Element],
    masses: &[f64],
    sample: &Sample,
    frozen_atoms: &[usize],
    mode_count: usize,
) -> Result<Vec<NormalMode>, Failure> {
    let model = build_frozen_model(elements, &sample.positions, frozen_atoms)?;
    let masses = expand_masses(masses, elements.len())?;
    let mode_count = mode_count.min(model.count_degrees_of_freedom());
    let gradient = &sample.evaluation.gradient;
    check_points("gradient", gradient, elements.len())?;
    let mut estimate = HessianEstimate::new(model, gradient);
    let mut search =
        ModeSearch::new(&mut estimate, gradient, &masses, |x: &[Point]| compute_gradient(potential, x));
    for index in 0..mode_count {
        search.search_negative_mode(index, f64::NEG_INFINITY)?;
        search.converge_mode(index)?;
    }
    Ok(search.collect_modes().into_iter().take(mode_count).collect())
}

/// A stationary point with its lowest modes: the first converged, the second an upper bound.
struct Analysis {
    saddle: Saddle,
    second_mode: Option<NormalMode>,
}

impl Analysis {
    fn new(
        potential: &mut dyn Potential,
        iterate: Iterate,
        masses: &Vector,
        reference_mode: Option<&[Point]>,
    ) -> Result<Self, Failure> {
        let Iterate { sample, mut estimate } = iterate;
        let start_vector = estimate.mode.clone();
        let evaluate = |positions: &[Point]| compute_gradient(potential, positions);
        let mut search = ModeSearch::new(&mut estimate, &sample.evaluation.gradient, masses, evaluate);
        if let Some(vector) = start_vector {
            search.probe_direction(vector)?;
        }
        if search.collect_modes().first().is_none_or(|mode| mode.wavenumber > -NOISE_WAVENUMBER) {
            search.search_negative_mode(0, -NOISE_WAVENUMBER)?;
        }
        search.converge_mode(0)?;
        if search.collect_modes().first().is_some_and(|mode| mode.wavenumber < -NOISE_WAVENUMBER) {
            search.search_negative_mode(1, -NOISE_WAVENUMBER)?;
        }
        let mut modes = search.collect_modes().into_iter();
        let mut mode = modes.next().ok_or(Failure::NoImaginaryFrequency(0.0))?;
        if mode.wavenumber > -NOISE_WAVENUMBER {
            return Err(Failure::NoImaginaryFrequency(mode.wavenumber));
        }
        let overlap = |reference| flatten_points(reference).dot(&flatten_points(&mode.displacement));
        if reference_mode.is_some_and(|reference| overlap(reference) < 0.0) {
            mode.displacement.iter_mut().for_each(|vector| vector.neg_mut());
        }
        let second_mode = modes.next().filter(|mode| mode.wavenumber < -NOISE_WAVENUMBER);
        Ok(Self { saddle: Saddle { sample, mode, estimate, masses: masses.clone() }, second_mode })
    }
}

/// Checks that the stationary point `sample` has exactly one imaginary frequency.
///
/// Of `settings`, this uses the frozen atoms, the changing bonds and the mode.
pub fn verify_saddle(
    potential: &mut dyn Potential,
    elements: &[Element],
    masses: &[f64],
    sample: &Sample,
    settings: &Settings,
) -> Result<Saddle, Failure> {
    let model = build_model(elements, &sample.positions, settings)?;
    check_points("gradient", &sample.evaluation.gradient, elements.len())?;
    let mut estimate = HessianEstimate::new(model, &sample.evaluation.gradient);
    estimate.mode = settings.mode.as_deref().map(flatten_points);
    let iterate = Iterate { sample: sample.clone(), estimate };
    let analysis =
        Analysis::new(potential, iterate, &expand_masses(masses, elements.len())?, settings.mode.as_deref())?;
    match analysis.second_mode {
        Some(mode) => Err(Failure::SecondImaginaryFrequency(mode.wavenumber)),
        None => Ok(analysis.saddle),
    }
}

/// Searches for a saddle from `positions` and verifies it. From a second-order saddle, to which a symmetric
/// start can lead, the search continues down the second mode.
pub fn find_saddle(
    potential: &mut dyn Potential,
    elements: &[Element],
    masses: &[f64],
    positions: &[Point],
    settings: &Settings,
) -> Result<Saddle, Failure> {
    if settings.target != Target::Saddle || !settings.constraints.is_empty() {
        return Err(Failure::Input("find_saddle needs the target Saddle and no constraints".into()));
    }
    let masses = expand_masses(masses, elements.len())?;
    let mut optimizer = Optimizer::new(elements, positions, settings)?;
    let mut restart_count = 0;
    loop {
        optimizer.run(potential);
        optimizer.to_result()?;
        let iterate = optimizer.iterate.take().expect("a converged search has an accepted geometry");
        let Analysis { saddle, second_mode } =
            Analysis::new(potential, iterate, &masses, settings.mode.as_deref())?;
        let Some(second_mode) = second_mode else { return Ok(saddle) };
        if restart_count == MAX_RESTART_COUNT {
            return Err(Failure::SecondImaginaryFrequency(second_mode.wavenumber));
        }
        restart_count += 1;
        // The reaction mode is the one nearer to the followed direction, and need not be the lower.
        let model = &saddle.estimate.model;
        let mut modes =
            [saddle.mode, second_mode].map(|mode| model.project(flatten_points(&mode.displacement)));
        if let Some(followed) = &saddle.estimate.mode {
            let dual = &model.matrix * followed;
            let compute_overlap = |mode: &Vector| dual.dot(mode).abs() / model.compute_norm(mode);
            modes.sort_by(|a, b| compute_overlap(b).total_cmp(&compute_overlap(a)));
        }
        let [reaction_mode, other_mode] = modes;
        let positions =
            model.apply_step(&(RESTART_DISPLACEMENT / compute_max_atom_norm(&other_mode) * other_mode));
        let mode = Some(split_into_points(&reaction_mode));
        optimizer =
            Optimizer::new(elements, &positions, &Settings { mode, hessian: None, ..settings.clone() })?;
    }
}
