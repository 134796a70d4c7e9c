//! Reassembly of molecules that are wrapped into a periodic cell.

use std::collections::VecDeque;

use itertools::Itertools;
use nalgebra::Matrix3;

use crate::chemistry::{Point, Structure, get_max_bond_length};
use crate::error::{Result, bail};

/// In Å. Two images of an atom that are closer than this are the same image.
const POSITION_TOLERANCE: f64 = 1e-3;

pub struct Cell {
    /// The lattice vectors in Å as columns; zero for a direction that is not periodic.
    vectors: Matrix3<f64>,
    /// Maps a displacement to its coefficients along the periodic lattice vectors.
    pseudo_inverse: Matrix3<f64>,
    /// The lattice translations to the adjacent cells, and zero.
    translations: Vec<Point>,
}

impl Cell {
    /// A zero vector is a direction that is not periodic.
    pub fn new(vectors: [Point; 3]) -> Result<Self> {
        let is_periodic = vectors.map(|vector| vector != Point::zeros());
        let vectors = Matrix3::from_columns(&vectors);
        let padding = Matrix3::from_diagonal(&Point::from(is_periodic.map(|periodic| f64::from(!periodic))));
        let inverse = (vectors.transpose() * vectors + padding).try_inverse();
        let Some(inverse) = inverse.filter(|inverse| inverse.iter().all(|value| value.is_finite())) else {
            bail!("the lattice vectors are not finite and linearly independent");
        };
        let steps = is_periodic.map(|periodic| -i8::from(periodic)..=i8::from(periodic));
        let translate = |step: Vec<i8>| vectors * Point::from_iterator(step.into_iter().map(f64::from));
        let translations = steps.into_iter().multi_cartesian_product().map(translate).collect();
        Ok(Self { vectors, pseudo_inverse: inverse * vectors.transpose(), translations })
    }

    /// From the edge lengths in Å and the angles α, β and γ in degrees, with a along x and b in the xy plane.
    pub fn from_parameters([a, b, c]: [f64; 3], angles: [f64; 3]) -> Result<Self> {
        let [cos_alpha, cos_beta, cos_gamma] = angles.map(|angle| angle.to_radians().cos());
        let sin_gamma = angles[2].to_radians().sin();
        let y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
        let z = (1.0 - cos_beta * cos_beta - y * y).sqrt();
        Self::new([a * Point::x(), b * Point::new(cos_gamma, sin_gamma, 0.0), c * Point::new(cos_beta, y, z)])
    }

    /// Makes each molecule whole, and translates it to its image that is nearest to the preceding molecules.
    /// Fails if a molecule is bonded to its own image.
    pub fn unwrap_molecules(&self, structure: &Structure) -> Result<Structure> {
        let (elements, mut positions) = (&structure.elements, structure.positions.clone());
        let (mut is_visited, mut placed) = (vec![false; positions.len()], Vec::<usize>::new());
        while let Some(root) = is_visited.iter().position(|&visited| !visited) {
            is_visited[root] = true;
            let (mut molecule, mut queue) = (Vec::new(), VecDeque::from([root]));
            while let Some(i) = queue.pop_front() {
                molecule.push(i);
                for j in 0..positions.len() {
                    let max_length = get_max_bond_length(elements[i], elements[j]);
                    for shift in self.list_shifts(positions[j] - positions[i]) {
                        if (positions[j] + shift - positions[i]).norm() >= max_length {
                            continue;
                        }
                        if is_visited[j] && shift.norm() > POSITION_TOLERANCE {
                            bail!(
                                "the system is periodic: {} and {} are bonded through the cell, but oard takes only molecules",
                                structure.label(i),
                                structure.label(j)
                            );
                        }
                        if !std::mem::replace(&mut is_visited[j], true) {
                            positions[j] += shift;
                            queue.push_back(j);
                        }
                    }
                }
            }
            let displacements =
                placed.iter().cartesian_product(&molecule).map(|(&i, &j)| positions[j] - positions[i]);
            let images = displacements.flat_map(|displacement| {
                // The tolerance keeps the given image if another is equally near.
                let penalty = |shift: Point| shift.norm().min(POSITION_TOLERANCE);
                self.list_shifts(displacement)
                    .map(move |shift| ((displacement + shift).norm() + penalty(shift), shift))
            });
            if let Some((_, shift)) = images.min_by(|a, b| a.0.total_cmp(&b.0)) {
                molecule.iter().for_each(|&atom| positions[atom] += shift);
            }
            placed.extend(molecule);
        }
        let unwrapped = structure.with_positions(positions);
        unwrapped.check_positions()?;
        Ok(unwrapped)
    }

    /// The lattice translations that take `displacement` to its minimum image and to the images adjacent to that.
    fn list_shifts(&self, displacement: Point) -> impl Iterator<Item = Point> + use<'_> {
        let shift = -self.vectors * (self.pseudo_inverse * displacement).map(f64::round);
        self.translations.iter().map(move |translation| shift + translation)
    }
}
