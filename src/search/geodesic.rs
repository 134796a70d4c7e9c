//! Geodesic interpolation between two geometries (Zhu, Thompson and Martínez, J. Chem. Phys. 150,
//! 164103, 2019): the shortest path in the space of scaled interatomic distances. It needs neither a
//! guess nor an energy.

use itertools::{Itertools, izip};

use crate::chemistry::{Point, Structure, enumerate_atom_pairs};
use crate::geometry::alignment::superimpose;
use crate::geometry::lbfgs::{Coordinates, minimize, to_matrix, to_points};
use crate::random::{add_gaussian_noise, create_rng};

/// The paper's α and β in the coordinate `exp(−α·(r − rₑ)/rₑ) + β·rₑ/r`, where rₑ is the sum of the
/// covalent radii.
const MORSE_EXPONENT: f64 = 1.7;
const COULOMB_WEIGHT: f64 = 0.01;
/// In Å: pairs that are further apart than this in every starting image are left out of the metric.
const PAIR_CUTOFF: f64 = 5.0;
/// In Å⁻²: the weight of the Cartesian path length, which fixes translation and rotation.
const CARTESIAN_WEIGHT: f64 = 1e-4;
/// In Å: the noise on a new image, which lets it leave a plane or an axis of symmetry.
const IMAGE_NOISE: f64 = 0.1;
/// How often the number of segments is doubled: 3 gives 9 images.
const BISECTION_COUNT: usize = 3;

/// Nine images from `reactant` to `product`, which have the same atom order. The product is
/// superimposed on the reactant. Another `seed` may give another way round a symmetric obstacle.
pub fn interpolate_geodesic(reactant: &Structure, product: &Structure, seed: u64) -> Vec<Vec<Point>> {
    let mut images = vec![reactant.positions.clone(), superimpose(&product.positions, &reactant.positions)];
    let mut rng = create_rng(seed, 0);
    for _ in 0..BISECTION_COUNT {
        let midpoints = images.array_windows().map(|[before, after]| compute_midpoint(before, after));
        let noisy = midpoints.map(|image| add_gaussian_noise(&image, IMAGE_NOISE, &mut rng)).collect_vec();
        images = images.into_iter().interleave(noisy).collect();
        Metric::new(reactant, &images).shorten_path(&mut images);
    }
    images
}

fn compute_midpoint(before: &[Point], after: &[Point]) -> Vec<Point> {
    before.iter().zip(after).map(|(before, after)| before.lerp(after, 0.5)).collect()
}

struct Metric {
    /// Atom indices, and the sum of their covalent radii in Å.
    pairs: Vec<(usize, usize, f64)>,
}

impl Metric {
    fn new(structure: &Structure, images: &[Vec<Point>]) -> Self {
        let is_close = |&(i, j): &(usize, usize)| images.iter().any(|x| (x[i] - x[j]).norm() < PAIR_CUTOFF);
        let pairs = enumerate_atom_pairs(structure.atom_count()).filter(is_close);
        let elements = &structure.elements;
        Self { pairs: pairs.map(|(i, j)| (i, j, elements[i].radius() + elements[j].radius())).collect() }
    }

    /// Each pair's scaled distance, and its gradient with respect to the position of atom `i`.
    fn compute_coordinates(&self, positions: &[Point]) -> Vec<(f64, Point)> {
        let compute = |&(i, j, radii): &(usize, usize, f64)| {
            let offset = positions[i] - positions[j];
            let distance = offset.norm() + 1e-6;
            let morse = (-MORSE_EXPONENT * (distance / radii - 1.0)).exp();
            let coulomb = COULOMB_WEIGHT * radii / distance;
            let derivative = -MORSE_EXPONENT / radii * morse - coulomb / distance;
            (morse + coulomb, offset * (derivative / distance))
        };
        self.pairs.iter().map(compute).collect()
    }

    /// Moves all images but the first and the last.
    fn shorten_path(&self, images: &mut [Vec<Point>]) {
        let (atom_count, last) = (images[0].len(), images.len() - 1);
        let compute_cost = |x: &Coordinates| {
            let inner = to_points(x);
            let path = [&images[0][..]].into_iter().chain(inner.chunks(atom_count));
            let (cost, gradient) = self.compute_path_energy(&path.chain([&images[last][..]]).collect_vec());
            (cost, to_matrix(&gradient[1..last].concat()))
        };
        let mut x = to_matrix(&images[1..last].concat());
        minimize(&mut x, compute_cost, |_| ());
        for (image, moved) in images[1..last].iter_mut().zip(to_points(&x).chunks(atom_count)) {
            image.copy_from_slice(moved);
        }
    }

    /// The sum of squared segment lengths, whose minimum is an evenly spaced geodesic, and its gradient
    /// for each image. Segments are measured through their Cartesian midpoints, so that atoms cannot
    /// pass through each other between two images.
    fn compute_path_energy(&self, images: &[&[Point]]) -> (f64, Vec<Vec<Point>>) {
        let midpoints = images.array_windows().map(|[before, after]| compute_midpoint(before, after));
        let nodes = images.iter().map(|image| image.to_vec()).interleave(midpoints).collect_vec();
        let coordinates = nodes.iter().map(|node| self.compute_coordinates(node)).collect_vec();
        let mut node_gradients = vec![vec![Point::zeros(); images[0].len()]; nodes.len()];
        let (mut energy, scale) = (0.0, nodes.len() as f64);
        for (index, [before, after]) in coordinates.array_windows().enumerate() {
            let [before_gradient, after_gradient] =
                node_gradients.get_disjoint_mut([index, index + 1]).expect("the indices differ");
            for (&(i, j, _), before, after) in izip!(&self.pairs, before, after) {
                let change = after.0 - before.0;
                energy += scale * change * change;
                let [on_before, on_after] = [-before.1, after.1].map(|axis| 2.0 * scale * change * axis);
                before_gradient[i] += on_before;
                before_gradient[j] -= on_before;
                after_gradient[i] += on_after;
                after_gradient[j] -= on_after;
            }
            for (atom, (before, after)) in nodes[index].iter().zip(&nodes[index + 1]).enumerate() {
                let step = after - before;
                energy += scale * CARTESIAN_WEIGHT * step.norm_squared();
                before_gradient[atom] -= 2.0 * scale * CARTESIAN_WEIGHT * step;
                after_gradient[atom] += 2.0 * scale * CARTESIAN_WEIGHT * step;
            }
        }
        let mut gradients = node_gradients.iter().step_by(2).cloned().collect_vec();
        for (segment, at_midpoint) in node_gradients.iter().skip(1).step_by(2).enumerate() {
            for gradient in &mut gradients[segment..=segment + 1] {
                gradient.iter_mut().zip(at_midpoint).for_each(|(sum, term)| *sum += 0.5 * term);
            }
        }
        (energy, gradients)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chemistry::Unit;

    fn create_hcn(hydrogen_x: f64) -> Structure {
        let elements = ["H", "C", "N"].map(|symbol| symbol.parse().unwrap()).to_vec();
        let coordinates = [[hydrogen_x, 0.0, 0.0], [0.0; 3], [1.16, 0.0, 0.0]];
        Structure::new(elements, &coordinates, Unit::Angstrom).unwrap()
    }

    #[test]
    fn hydrogen_passes_around_a_linear_molecule() {
        let reactant = create_hcn(-1.07);
        let images = interpolate_geodesic(&reactant, &create_hcn(2.16), 0);
        assert_eq!((images.len(), &images[0]), (9, &reactant.positions));
        for image in &images {
            let distances = enumerate_atom_pairs(3).map(|(i, j)| (image[i] - image[j]).norm());
            assert!(distances.fold(f64::MAX, f64::min) > 0.9, "{image:?}");
        }
    }

    #[test]
    fn path_energy_gradient_matches_finite_differences() {
        let (structure, mut rng) = (create_hcn(-1.07), create_rng(1, 0));
        let images = [(); 3].map(|()| add_gaussian_noise(&structure.positions, 0.3, &mut rng));
        let metric = Metric::new(&structure, &images);
        let evaluate = |shift: f64| {
            let mut middle = images[1].clone();
            middle[0].y += shift;
            metric.compute_path_energy(&[&images[0], &middle, &images[2]])
        };
        let expected = (evaluate(1e-5).0 - evaluate(-1e-5).0) / 2e-5;
        approx::assert_relative_eq!(evaluate(0.0).1[1][0].y, expected, max_relative = 1e-4);
    }
}
