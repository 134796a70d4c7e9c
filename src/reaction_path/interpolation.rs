//! An interpolated path through the transition state. Each of its two segments is an elastic band whose
//! images keep their bond lengths and angles near interpolated values, and their other atoms apart.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::resampling::{divide_steps, interpolate_linearly, sample_evenly};
use super::{Handover, ReactionPath};
use crate::chemistry::{Bond, Point, Structure, enumerate_atom_pairs, sum_covalent_radii};
use crate::geometry::alignment::compute_rmsd;
use crate::geometry::lbfgs::{Coordinates, minimize, to_matrix, to_points};
use crate::geometry::springs::PenaltySum;
use crate::random::{add_gaussian_noise, create_rng};

/// The limit on the number of images in a path.
pub const MAX_IMAGES: usize = 200;

/// The closest approach of two atoms, in Å beyond their covalent radii, unless they are closer at an
/// end of the segment.
const IMAGE_CONTACT_GAP: f64 = 1.1;
/// The stiffness of a contact. That of a restrained distance is its length in Å to the power −4.
const CONTACT_STIFFNESS: f64 = 0.6;
/// The cost of a straight, evenly spaced band. It is low, so that groups rotate instead of shrinking.
const INITIAL_TENSION: f64 = 0.005;
/// The tension is doubled while a step is longer than `MAX_STEP_RATIO` times the mean step.
const MAX_TENSION_DOUBLINGS: usize = 8;
const MAX_STEP_RATIO: f64 = 2.0;
/// The noise on a new image in Å. Without it, a planar or linear image would keep its symmetry even
/// where its atoms must pass each other.
const SYMMETRY_BREAKING_NOISE: f64 = 0.02;
/// A segment with more steps is interpolated from a band of this many, and relaxed image by image.
const MAX_BAND_STEPS: usize = 12;
/// The stiffness that holds such an image near its interpolated position. It is near that of a bond,
/// so that an inverting center does not collapse to either configuration.
const REFINEMENT_STIFFNESS: f64 = 0.3;

/// `image_count` is at least 3.
pub fn interpolate_path(handover: &Handover, image_count: usize) -> ReactionPath {
    let Handover { ts, endpoints, .. } = handover;
    let lengths = endpoints.each_ref().map(|endpoint| compute_rmsd(&endpoint.positions, &ts.positions));
    let step_counts = divide_steps(lengths, image_count);
    let graph_distances = handover.merge_graphs().compute_distance_matrix();
    let restrained_pairs =
        enumerate_atom_pairs(ts.atom_count()).filter(|&pair| graph_distances[pair] <= 2).collect_vec();
    let [backward, forward] = [0, 1].map(|index| {
        let step_ratio = step_counts[index] as f64 / step_counts[1 - index] as f64;
        Segment::new(ts, &endpoints[index], &endpoints[1 - index], step_ratio, &restrained_pairs)
            .compute_images(step_counts[index])
    });
    let images = backward.into_iter().rev().chain(forward.into_iter().skip(1));
    ReactionPath {
        images: images.map(|positions| ts.with_positions(positions)).collect(),
        ts: step_counts[0],
    }
}

/// A distance in Å as a quadratic in the progress, from 0 at the transition state to 1 at the endpoint.
struct DistanceProfile {
    pair: Bond,
    initial: f64,
    initial_derivative: f64,
    total_change: f64,
}

impl DistanceProfile {
    fn evaluate(&self, progress: f64) -> f64 {
        self.initial
            + progress * (self.initial_derivative + progress * (self.total_change - self.initial_derivative))
    }
}

/// The part of a path between the transition state and one endpoint.
struct Segment<'a> {
    ts: &'a [Point],
    endpoint: &'a [Point],
    profiles: Vec<DistanceProfile>,
    /// The minimum distance of each atom pair in Å, and the largest of these.
    contacts: DMatrix<f64>,
    cutoff: f64,
    tension: f64,
}

impl<'a> Segment<'a> {
    /// `step_ratio` is this segment's number of steps over that of the segment to `other_endpoint`.
    fn new(
        ts: &'a Structure,
        endpoint: &'a Structure,
        other_endpoint: &Structure,
        step_ratio: f64,
        pairs: &[Bond],
    ) -> Self {
        let create_profile = |&pair @ (i, j): &Bond| {
            let initial = ts.distance(i, j);
            let outgoing = endpoint.distance(i, j) - initial;
            let incoming = step_ratio * (initial - other_endpoint.distance(i, j));
            // The harmonic mean gives both segments the same derivative, and keeps each profile monotonic.
            let initial_derivative = if outgoing * incoming > 0.0 {
                2.0 * outgoing * incoming / (outgoing + incoming)
            } else {
                0.0
            };
            DistanceProfile { pair, initial, initial_derivative, total_change: outgoing }
        };
        let contacts = DMatrix::from_fn(ts.atom_count(), ts.atom_count(), |i, j| {
            let default = sum_covalent_radii(ts.elements[i], ts.elements[j]) + IMAGE_CONTACT_GAP;
            default.min(ts.distance(i, j)).min(endpoint.distance(i, j))
        });
        let squared_length =
            compute_rmsd(&ts.positions, &endpoint.positions).powi(2) * ts.atom_count() as f64;
        Self {
            ts: &ts.positions,
            endpoint: &endpoint.positions,
            profiles: pairs.iter().map(create_profile).collect(),
            cutoff: contacts.max(),
            contacts,
            tension: INITIAL_TENSION / squared_length.max(1.0),
        }
    }

    /// Returns `step_count + 1` images, from the transition state to the endpoint.
    fn compute_images(mut self, step_count: usize) -> Vec<Vec<Point>> {
        if step_count > MAX_BAND_STEPS {
            let initial_tension = self.tension;
            let band = self.optimize_band(MAX_BAND_STEPS);
            let inner_images = sample_evenly(&band, step_count)
                .into_iter()
                .map(|(index, image)| self.refine_image(&image, index / MAX_BAND_STEPS as f64));
            let images = [self.ts.to_vec()]
                .into_iter()
                .chain(inner_images)
                .chain([self.endpoint.to_vec()])
                .collect_vec();
            // Otherwise atoms pass each other within one step of the short band, and a full one is needed.
            if is_evenly_spaced(&images) {
                return images;
            }
            self.tension = initial_tension;
        }
        self.optimize_band(step_count)
    }

    fn optimize_band(&mut self, step_count: usize) -> Vec<Vec<Point>> {
        let progress = (0..=step_count).map(|step| step as f64 / step_count as f64).collect_vec();
        let mut band = vec![self.ts.to_vec()];
        // Growing the band one image at a time fixes the direction in which each group rotates.
        for step in 1..step_count {
            let (previous, remaining_steps) = (&band[step - 1], (step_count - step + 1) as f64);
            let next = interpolate_linearly(previous, self.endpoint, 1.0 / remaining_steps);
            let next = add_gaussian_noise(&next, SYMMETRY_BREAKING_NOISE, &mut create_rng(0, 0));
            let mut frontier = [previous.clone(), next, self.endpoint.to_vec()];
            self.relax_band(&mut frontier, &[progress[step - 1], progress[step], 1.0]);
            band.push(std::mem::take(&mut frontier[1]));
        }
        band.push(self.endpoint.to_vec());
        if step_count > 2 {
            // At a low tension, a center may invert within one step; a higher one spreads that out.
            for _ in 0..MAX_TENSION_DOUBLINGS {
                self.relax_band(&mut band, &progress);
                if is_evenly_spaced(&band) {
                    break;
                }
                self.tension *= 2.0;
            }
        }
        band
    }

    /// Optimizes all images of `band` but the first and the last. `progress` has a value per image.
    fn relax_band(&self, band: &mut [Vec<Point>], progress: &[f64]) {
        let (atom_count, last) = (band[0].len(), band.len() - 1);
        let compute_cost = |x: &Coordinates| {
            let inner = to_points(x);
            let images = [&band[0][..]]
                .into_iter()
                .chain(inner.chunks(atom_count))
                .chain([&band[last][..]])
                .collect_vec();
            let (mut cost, mut gradient) = (0.0, Vec::with_capacity(inner.len()));
            for index in 1..last {
                let mut strain = self.compute_strain(images[index], progress[index]);
                for neighbor in [index - 1, index + 1] {
                    let stiffness = self.tension * last as f64 / (progress[neighbor] - progress[index]).abs();
                    let cost_without_spring = strain.cost;
                    for (atom, &target) in images[neighbor].iter().enumerate() {
                        strain.add_tether(atom, target, stiffness);
                    }
                    // A spring between two inner images is visited twice, so each visit counts half.
                    if (1..last).contains(&neighbor) {
                        strain.cost = cost_without_spring.midpoint(strain.cost);
                    }
                }
                cost += strain.cost;
                gradient.extend(strain.gradient);
            }
            (cost, to_matrix(&gradient))
        };
        let mut x = to_matrix(&band[1..last].concat());
        minimize(&mut x, compute_cost, |_| ());
        for (image, relaxed) in band[1..last].iter_mut().zip(to_points(&x).chunks(atom_count)) {
            image.copy_from_slice(relaxed);
        }
    }

    /// Restores the bond lengths, angles and contacts that Cartesian interpolation has distorted in `image`.
    fn refine_image(&self, image: &[Point], progress: f64) -> Vec<Point> {
        let compute_cost = |x: &Coordinates| {
            let positions = to_points(x);
            let mut strain = self.compute_strain(&positions, progress);
            for (atom, &target) in image.iter().enumerate() {
                strain.add_tether(atom, target, REFINEMENT_STIFFNESS);
            }
            (strain.cost, to_matrix(&strain.gradient))
        };
        let mut x = to_matrix(image);
        minimize(&mut x, compute_cost, |_| ());
        to_points(&x)
    }

    fn compute_strain<'b>(&self, image: &'b [Point], progress: f64) -> PenaltySum<'b> {
        let mut strain = PenaltySum::new(image);
        for profile in &self.profiles {
            let length = profile.evaluate(progress);
            strain.add_spring(profile.pair, length, length.powi(-4));
        }
        strain.add_repulsion(self.cutoff, |pair| self.contacts[pair], CONTACT_STIFFNESS);
        strain
    }
}

fn is_evenly_spaced(images: &[Vec<Point>]) -> bool {
    let lengths = images.iter().tuple_windows().map(|(from, to)| compute_rmsd(from, to)).collect_vec();
    let max_length = MAX_STEP_RATIO * lengths.iter().sum::<f64>() / lengths.len() as f64;
    lengths.iter().all(|&length| length <= max_length)
}
