//! The choice of the viewing direction for a depiction.

use std::f64::consts::PI;

use itertools::Itertools;
use nalgebra::{Matrix2, Rotation3};

use crate::chemistry::{Bond, Point, Structure};
use crate::geometry::alignment;
use crate::geometry::springs::for_each_close_pair;

/// The number of viewing directions that are tried.
const DIRECTION_COUNT: usize = 300;
/// The projected distance in Å below which two atoms overlap.
const OVERLAP_DISTANCE: f64 = 0.9;
/// The penalty of a changing bond along the line of sight, relative to 1 for two coincident atoms.
const FORESHORTENING_PENALTY: f64 = 1.5;

/// Returns the rotation that minimizes atom overlap and the foreshortening of `changing_bonds` in the
/// projection along z, and puts the major axis of the second structure along x.
pub fn find_clearest_view(structures: [&Structure; 3], changing_bonds: &[Bond]) -> Rotation3<f64> {
    let compute_penalty = |rotation: &Rotation3<f64>| {
        let mut penalty = 0.0;
        for structure in structures {
            let projected =
                structure.positions.iter().map(|position| (rotation * position).xy().push(0.0)).collect_vec();
            for_each_close_pair(&projected, OVERLAP_DISTANCE, |_, squared_distance| {
                penalty += (1.0 - squared_distance.sqrt() / OVERLAP_DISTANCE).powi(2)
            });
            let compute_foreshortening =
                |&(i, j): &Bond| 1.0 - (projected[i] - projected[j]).norm() / structure.distance(i, j);
            penalty +=
                FORESHORTENING_PENALTY * changing_bonds.iter().map(compute_foreshortening).sum::<f64>();
        }
        penalty
    };
    // A Fibonacci spiral over one hemisphere.
    let rotations = (0..DIRECTION_COUNT).map(|step| {
        let (polar_angle, azimuth) =
            ((1.0 - step as f64 / DIRECTION_COUNT as f64).acos(), step as f64 * PI * (3.0 - 5f64.sqrt()));
        Rotation3::new(polar_angle * Point::x()) * Rotation3::new(azimuth * Point::z())
    });
    let best =
        rotations.map(|rotation| (compute_penalty(&rotation), rotation)).min_by(|a, b| a.0.total_cmp(&b.0));
    let rotation = best.map_or_else(Rotation3::identity, |(_, rotation)| rotation);

    let offsets =
        alignment::center_points(&structures[1].positions).into_iter().map(|offset| (rotation * offset).xy());
    let covariance: Matrix2<f64> = offsets.map(|offset| offset * offset.transpose()).sum();
    let major_axis_angle = 0.5 * (2.0 * covariance.m12).atan2(covariance.m11 - covariance.m22);
    Rotation3::new(-major_axis_angle * Point::z()) * rotation
}
