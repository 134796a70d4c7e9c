//! Self-distillation: a loss that keeps the fine-tuned network (the student) close to the starting
//! model (the teacher) on the replay set. Its gradient is zero where the two agree.

use itertools::Itertools;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::augmentation::Augmenter;
use super::losses::{compute_distance_errors, run_forward_pass};
use crate::error::Result;
use crate::models::input::Level;
use crate::models::pair::{GlobalOutput, Network, PairModel, barrier, set_global_output_gradient};
use crate::tensor::{AutodiffBackend, Native, Weights};
use crate::training::data_loader::Example;
use crate::training::replay_set::ReplaySet;
use crate::training::selection::compute_weighted_mean;

/// The student has regressed if its error on the replay validation set exceeds the teacher's by this factor.
const MAX_ERROR_RATIO: f64 = 1.03;
/// In Å: the largest noise on the replayed endpoints, which widens the range of inputs that they cover.
const MAX_INPUT_NOISE: f64 = 0.05;
/// The Huber loss on each global output: its largest slope, and the difference at which that is
/// reached, in the output's own unit. The slopes are about those of the supervised losses.
const GLOBAL_OUTPUT_LOSSES: [(GlobalOutput, f32, f32); 6] = [
    (GlobalOutput::Preference, 0.05, 1.0),
    (GlobalOutput::Familiarity, 0.03, 2.0),
    (GlobalOutput::Barrier(Level::Dft), 0.6, 0.2),
    (GlobalOutput::BarrierScale(Level::Dft), 0.05, 1.0),
    (GlobalOutput::Barrier(Level::Semiempirical), 0.1, 0.5),
    (GlobalOutput::BarrierScale(Level::Semiempirical), 0.01, 2.0),
];

pub struct Distillation<'a> {
    teacher: &'a PairModel,
    augmenter: Augmenter<'a>,
    validation: &'a [Example],
    /// In Å: the teacher's mean distance error on `validation`.
    teacher_error: Option<f64>,
    loss_weight: f32,
}

impl<'a> Distillation<'a> {
    pub fn new(teacher: &'a PairModel, replay_set: &'a ReplaySet, loss_weight: f32) -> Result<Self> {
        let validation = &replay_set.validation;
        let teacher_errors = compute_distance_errors(&teacher.network, &teacher.weights, validation)?;
        let augmenter = Augmenter::new(&replay_set.training, MAX_INPUT_NOISE);
        Ok(Self {
            teacher,
            augmenter,
            validation,
            teacher_error: compute_weighted_mean(&teacher_errors),
            loss_weight,
        })
    }

    /// Samples one replay example per generator, and backpropagates their loss.
    ///
    /// With `trains_dft_barriers`, the student's barrier domain will grow past the teacher's. Where the
    /// teacher gives no estimate, the student is then trained to give none, and its value is unconstrained.
    pub fn accumulate_gradient(
        &self,
        backend: &mut impl AutodiffBackend,
        network: &Network,
        rngs: &mut [ChaCha8Rng],
        trains_dft_barriers: bool,
    ) -> Result<()> {
        let sample_example = |rng: &mut ChaCha8Rng| {
            let index = rng.random_range(0..self.augmenter.get_example_count());
            let mut example = self.augmenter.augment_example(index, rng);
            // A wrong mapping is a further reaction, and needs no label here.
            if let Some(input) = example.wrongly_mapped_input.take() {
                example.input = input;
            }
            example
        };
        let examples = rngs.iter_mut().map(sample_example).collect_vec();
        let inputs = examples.iter().map(|example| &example.input).collect_vec();
        let (teacher, teacher_refined) =
            run_forward_pass(&mut Native(&self.teacher.weights), &self.teacher.network, &examples, None)?;
        let (student, student_refined) = run_forward_pass(backend, network, &examples, None)?;

        let pairs = &student.pass.pairs;
        let [mut trunk_gradient, mut refiner_gradient] =
            [(&student.trunk, &teacher.trunk), (&student_refined, &teacher_refined)].map(
                |(student, teacher)| {
                    student.compute_distillation_gradient(pairs, &inputs, &teacher.estimates).0
                },
            );
        for (system, input) in inputs.iter().enumerate() {
            let get_student_output = |output| student.trunk.get_global_output(pairs, system, output);
            let get_teacher_output = |output| teacher.trunk.get_global_output(pairs, system, output);
            let mut set_slope =
                |output, slope| set_global_output_gradient(&mut trunk_gradient, pairs, system, output, slope);
            for (output, max_slope, huber_delta) in GLOBAL_OUTPUT_LOSSES {
                let difference = get_student_output(output) - get_teacher_output(output);
                set_slope(output, max_slope * (difference / huber_delta).clamp(-1.0, 1.0));
            }
            let teacher_estimate = self
                .teacher
                .barriers
                .as_ref()
                .and_then(|domain| domain.estimate_barrier(input, get_teacher_output));
            if trains_dft_barriers && teacher_estimate.is_none() {
                set_slope(GlobalOutput::Barrier(Level::Dft), 0.0);
                set_slope(GlobalOutput::BarrierScale(Level::Dft), 0.0);
                for (output, slope) in barrier::compute_loss_gradients(get_student_output, Level::Dft, None) {
                    set_slope(output, slope);
                }
            }
        }
        trunk_gradient.scale(self.loss_weight);
        refiner_gradient.scale(self.loss_weight);
        backend.backward(vec![
            (student_refined.outputs.distances, refiner_gradient),
            (student.trunk.outputs.distances, trunk_gradient),
        ])
    }

    /// Compares the errors against the reference geometries, so a student that improves on its teacher passes.
    pub fn detect_regression(&self, network: &Network, weights: &Weights) -> Result<bool> {
        let error = compute_weighted_mean(&compute_distance_errors(network, weights, self.validation)?);
        Ok(error
            .zip(self.teacher_error)
            .is_some_and(|(error, teacher_error)| error.is_nan() || error > MAX_ERROR_RATIO * teacher_error))
    }
}
