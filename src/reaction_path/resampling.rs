//! Evenly spaced images along a path.

use itertools::Itertools;

use super::ReactionPath;
use crate::chemistry::Point;
use crate::geometry::alignment::compute_rmsd;

/// Returns `image_count` images, at least 3, that include the endpoints and the transition state of `path`.
pub fn resample_path(path: &ReactionPath, image_count: usize) -> ReactionPath {
    let positions = path.images.iter().map(|image| image.positions.clone()).collect_vec();
    let segments = [&positions[..=path.ts], &positions[path.ts..]];
    let step_counts =
        divide_steps(segments.map(|segment| compute_arc_lengths(segment)[segment.len() - 1]), image_count);
    let mut images = vec![positions[0].clone()];
    for (segment, step_count) in segments.into_iter().zip(step_counts) {
        images.extend(sample_evenly(segment, step_count).into_iter().map(|(_, image)| image));
        images.extend(segment.last().cloned());
    }
    let images = images.into_iter().map(|image| path.images[path.ts].with_positions(image));
    ReactionPath { images: images.collect(), ts: step_counts[0] }
}

/// Divides the steps between `image_count` images among two segments, in proportion to their `lengths`.
pub fn divide_steps(lengths: [f64; 2], image_count: usize) -> [usize; 2] {
    let [first, second] = lengths.map(|length| length + 1e-9);
    let step_count = image_count - 1;
    let first_count =
        ((first / (first + second) * step_count as f64).round() as usize).clamp(1, step_count - 1);
    [first_count, step_count - first_count]
}

/// Returns the `step_count - 1` points that divide the polyline through at least two `images` into
/// steps of equal length, each with its fractional index in `images`.
pub fn sample_evenly(images: &[Vec<Point>], step_count: usize) -> Vec<(f64, Vec<Point>)> {
    let (arc_lengths, last) = (compute_arc_lengths(images), images.len() - 1);
    let sample_step = |step: usize| {
        let arc_length = arc_lengths[last] * step as f64 / step_count as f64;
        let index = arc_lengths.partition_point(|&length| length <= arc_length).clamp(1, last) - 1;
        let interval = (arc_lengths[index + 1] - arc_lengths[index]).max(f64::MIN_POSITIVE);
        let fraction = (arc_length - arc_lengths[index]) / interval;
        (index as f64 + fraction, interpolate_linearly(&images[index], &images[index + 1], fraction))
    };
    (1..step_count).map(sample_step).collect()
}

pub fn interpolate_linearly(from: &[Point], to: &[Point], fraction: f64) -> Vec<Point> {
    from.iter().zip(to).map(|(from, to)| from.lerp(to, fraction)).collect()
}

/// Returns the cumulative RMSD in Å from the first image to each image.
fn compute_arc_lengths(images: &[Vec<Point>]) -> Vec<f64> {
    let mut lengths = vec![0.0];
    for (from, to) in images.iter().tuple_windows() {
        lengths.push(lengths[lengths.len() - 1] + compute_rmsd(from, to));
    }
    lengths
}
