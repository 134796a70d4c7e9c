//! The error of each guess, and the metrics of a reaction set.

use itertools::Itertools;
use serde::Serialize;

use super::checks::Comparison;
use crate::chemistry::{Structure, enumerate_atom_pairs};
use crate::geometry::alignment::{self, SUCCESS_RMSD};

/// The RMSD in Å that a missing guess counts as.
const MISSING_GUESS_RMSD: f64 = 2.0;
/// The cap on the OA-ReactDiff paper's RMSD, in Å.
const MAX_PAPER_RMSD: f64 = 1.0;
const CALIBRATION_BINS: usize = 10;

/// The errors of one reaction's guess.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Per atom in Å, minimized over rigid transforms, reflection and permutations within each element.
    pub rmsd: f64,
    pub confidence: f64,
    /// The mean absolute error of all interatomic distances in Å; `None` for a missing guess.
    pub distance_error: Option<f64>,
    pub stereo_kept: bool,
    pub order_kept: bool,
    /// In kcal/mol, where a barrier is both known and estimated.
    pub barrier_error: Option<f64>,
}

impl Outcome {
    /// Takes a guess with its confidence. One that is not in the reactant's atom order counts as missing.
    pub fn new(reactant: &Structure, reference: &Structure, guess: Option<(&Structure, f64)>) -> Self {
        let has_reactant_order = |other: &Structure| other.elements == reactant.elements;
        let Some((guess, confidence)) =
            guess.filter(|(guess, _)| has_reactant_order(guess) && has_reactant_order(reference))
        else {
            return Self {
                rmsd: MISSING_GUESS_RMSD,
                confidence: 0.0,
                distance_error: None,
                stereo_kept: false,
                order_kept: false,
                barrier_error: None,
            };
        };
        let comparison = Comparison::new([reactant, reference, guess]);
        let errors = enumerate_atom_pairs(reference.atom_count())
            .map(|(i, j)| (guess.distance(i, j) - reference.distance(i, j)).abs());
        Self {
            rmsd: alignment::compute_minimum_rmsd(
                &reference.elements,
                &guess.positions,
                &reference.positions,
            ),
            confidence,
            distance_error: Some(compute_mean(errors)),
            stereo_kept: comparison.keeps_stereochemistry(),
            order_kept: comparison.keeps_atom_order(),
            barrier_error: None,
        }
    }

    pub fn with_barrier(self, reference: Option<f64>, estimate: Option<f64>) -> Self {
        Self {
            barrier_error: reference.zip(estimate).map(|(reference, estimate)| (estimate - reference).abs()),
            ..self
        }
    }

    /// The RMSD in Å as the OA-ReactDiff paper defines it: per coordinate instead of per atom, and capped.
    pub fn paper_rmsd(&self) -> f64 {
        convert_to_paper_rmsd(self.rmsd)
    }

    pub(super) fn has_confidence(&self) -> bool {
        (0.0..=1.0).contains(&self.confidence)
    }

    fn is_success(&self) -> bool {
        self.rmsd < SUCCESS_RMSD
    }
}

pub(super) fn convert_to_paper_rmsd(rmsd: f64) -> f64 {
    (rmsd / 3f64.sqrt()).min(MAX_PAPER_RMSD)
}

/// The metrics of a reaction set. `docs/command-line.md` defines each; one that is undefined is NaN.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    pub reactions: usize,
    pub missing: usize,
    pub rmsd_mean: f64,
    pub rmsd_median: f64,
    pub paper_rmsd_mean: f64,
    pub paper_rmsd_median: f64,
    pub distance_mae: f64,
    pub stereo_kept: f64,
    pub order_kept: f64,
    pub good_share: f64,
    pub confidence_auroc: f64,
    pub confidence_ece: f64,
    pub barriers: usize,
    pub barrier_mae: f64,
}

impl Summary {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let map_outcomes = |get_metric: fn(&Outcome) -> f64| outcomes.iter().map(get_metric);
        let compute_fraction = |predicate: fn(&Outcome) -> bool| {
            compute_mean(outcomes.iter().map(|outcome| f64::from(u8::from(predicate(outcome)))))
        };
        let has_confidences = outcomes.iter().all(Outcome::has_confidence);
        let barrier_errors = outcomes.iter().filter_map(|outcome| outcome.barrier_error);
        Self {
            reactions: outcomes.len(),
            missing: outcomes.iter().filter(|outcome| outcome.distance_error.is_none()).count(),
            rmsd_mean: compute_mean(map_outcomes(|outcome| outcome.rmsd)),
            rmsd_median: compute_median(map_outcomes(|outcome| outcome.rmsd)),
            paper_rmsd_mean: compute_mean(map_outcomes(Outcome::paper_rmsd)),
            paper_rmsd_median: compute_median(map_outcomes(Outcome::paper_rmsd)),
            distance_mae: compute_mean(outcomes.iter().filter_map(|outcome| outcome.distance_error)),
            stereo_kept: compute_fraction(|outcome| outcome.stereo_kept),
            order_kept: compute_fraction(|outcome| outcome.order_kept),
            good_share: compute_fraction(Outcome::is_success),
            confidence_auroc: if has_confidences { compute_auroc(outcomes) } else { f64::NAN },
            confidence_ece: if has_confidences { compute_calibration_error(outcomes) } else { f64::NAN },
            barriers: barrier_errors.clone().count(),
            barrier_mae: compute_mean(barrier_errors),
        }
    }
}

pub(super) fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub(super) fn compute_median(values: impl Iterator<Item = f64>) -> f64 {
    let sorted = values.sorted_by(f64::total_cmp).collect_vec();
    let middle = sorted.len().saturating_sub(1) / 2..=sorted.len() / 2;
    compute_mean(middle.filter_map(|index| sorted.get(index).copied()))
}

/// Returns the probability that a successful guess has a higher confidence than a failed one.
fn compute_auroc(outcomes: &[Outcome]) -> f64 {
    let (successes, failures): (Vec<&Outcome>, Vec<_>) =
        outcomes.iter().partition(|outcome| outcome.is_success());
    let failures = failures.iter().map(|outcome| outcome.confidence).sorted_by(f64::total_cmp).collect_vec();
    compute_mean(successes.iter().map(|success| {
        let (below, at_or_below) = (
            failures.partition_point(|&c| c < success.confidence),
            failures.partition_point(|&c| c <= success.confidence),
        );
        (below + at_or_below) as f64 / (2 * failures.len()) as f64
    }))
}

/// Returns the expected calibration error, over bins of equal width.
fn compute_calibration_error(outcomes: &[Outcome]) -> f64 {
    let mut overconfidence = [0.0; CALIBRATION_BINS];
    for outcome in outcomes {
        let bin = ((outcome.confidence * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1);
        overconfidence[bin] += outcome.confidence - f64::from(u8::from(outcome.is_success()));
    }
    overconfidence.iter().map(|overconfidence| overconfidence.abs()).sum::<f64>() / outcomes.len() as f64
}
