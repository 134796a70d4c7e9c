//! Conversion of Z-matrix rows to Cartesian coordinates.

use itertools::Itertools;

use super::atom_list::{AtomList, Nuclide};
use crate::chemistry::{MAX_ATOMS, Point, Structure, Unit};
use crate::error::{Result, bail};

/// A sine under this makes an angle linear.
const LINEARITY_TOLERANCE: f64 = 1e-5;
/// The limit on atoms and dummy centers together.
const MAX_CENTERS: usize = 4 * MAX_ATOMS;

/// The centers of a molecule specification, which later rows refer to by index.
#[derive(Default)]
pub struct CenterList {
    positions: Vec<Point>,
    atoms: AtomList,
}

impl CenterList {
    pub fn count_atoms(&self) -> usize {
        self.atoms.len()
    }

    /// `nuclide` is `None` for a dummy or ghost center, which is left out of the structure.
    pub fn push_cartesian(&mut self, nuclide: Option<Nuclide>, position: [f64; 3]) -> Result<()> {
        if self.positions.len() == MAX_CENTERS {
            bail!("there are more atoms and dummy atoms than the limit of {MAX_CENTERS}");
        }
        self.positions.push(position.into());
        nuclide.map_or(Ok(()), |nuclide| self.atoms.push(nuclide, position))
    }

    /// `references` has up to three one-based center numbers, with the bond length, the bond angle and the
    /// dihedral angle to them. Angles are in radians.
    pub fn push_internal(&mut self, nuclide: Option<Nuclide>, references: &[(usize, f64)]) -> Result<()> {
        let (count, expected_count) = (self.positions.len(), self.positions.len().min(3));
        if references.len() != expected_count {
            bail!(
                "Z-matrix row {} must refer to {expected_count} atoms, but refers to {}",
                count + 1,
                references.len()
            );
        }
        let mut numbers = references.iter().map(|&(number, _)| number);
        if !numbers.clone().all_unique() || numbers.any(|number| !(1..=count).contains(&number)) {
            bail!("Z-matrix row {} must refer to different atoms from 1 to {count}", count + 1);
        }
        let points =
            references.iter().map(|&(number, value)| (self.positions[number - 1], value)).collect_vec();
        let position = match points[..] {
            [] => Point::zeros(),
            [(origin, length)] => origin + length * Point::z(),
            [(origin, length), (second, angle), ref third @ ..] => {
                let axis = (origin - second).normalize();
                let (reference, dihedral) = match *third {
                    [(point, dihedral)] => ((second - point).normalize(), dihedral),
                    _ => (if axis.x.abs() < 0.5 { -Point::x() } else { -Point::y() }, 0.0),
                };
                let normal = match reference.cross(&axis).try_normalize(LINEARITY_TOLERANCE) {
                    Some(normal) => normal,
                    None if angle.sin().abs() < LINEARITY_TOLERANCE => Point::zeros(),
                    None => bail!(
                        "the dihedral angle of Z-matrix row {} is undefined: its reference atoms are collinear",
                        count + 1
                    ),
                };
                let radial = dihedral.cos() * normal.cross(&axis) + dihedral.sin() * normal;
                origin + length * (angle.sin() * radial - angle.cos() * axis)
            }
        };
        self.push_cartesian(nuclide, position.into())
    }

    pub fn into_structure(self, unit: Unit) -> Result<Structure> {
        self.atoms.into_structure(unit)
    }
}
