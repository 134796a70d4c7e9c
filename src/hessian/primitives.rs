//! Primitive internal coordinates and their Cartesian derivatives (rows of Wilson's B matrix).

use std::f64::consts::TAU;

use crate::chemistry::Point;

/// Lower bound on denominators, so that collinear or coincident atoms give finite derivatives.
const MIN_DENOMINATOR: f64 = 1e-10;

#[derive(Clone, Copy, Debug)]
pub enum Primitive {
    /// `(1 - exp(-decay * (r - reference))) / decay` for the distance `r`: the coordinate in which a
    /// Morse potential is harmonic. `reference` is in Å and `decay` in 1/Å; `decay` 0 gives `r - reference`.
    Stretch { atoms: [usize; 2], reference: f64, decay: f64 },
    /// The angle at the middle atom, in radians.
    Bend { atoms: [usize; 3] },
    /// The deviation of a nearly straight angle along the unit vector `axis`, in radians to first order.
    LinearBend { atoms: [usize; 3], axis: Point },
    /// The dihedral angle in radians, with the IUPAC sign.
    Torsion { atoms: [usize; 4] },
}

/// The value of a primitive, and its derivative by the position of each of its atoms.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub value: f64,
    pub derivatives: [Point; 4],
}

/// The unit vector from atom `from` to atom `to`, and their distance.
pub fn compute_bond_vector(positions: &[Point], from: usize, to: usize) -> (Point, f64) {
    let vector = positions[to] - positions[from];
    let length = vector.norm().max(MIN_DENOMINATOR);
    (vector * length.recip(), length)
}

impl Primitive {
    pub fn atoms(&self) -> &[usize] {
        match self {
            Self::Stretch { atoms, .. } => atoms,
            Self::Bend { atoms } | Self::LinearBend { atoms, .. } => atoms,
            Self::Torsion { atoms } => atoms,
        }
    }

    /// `after - before`, wrapped into ±π for a torsion.
    pub fn subtract_values(&self, after: f64, before: f64) -> f64 {
        let difference = after - before;
        match self {
            Self::Torsion { .. } if difference.abs() > TAU / 2.0 => {
                difference - TAU * (difference / TAU).round()
            }
            _ => difference,
        }
    }

    #[inline(always)]
    pub fn compute_row(&self, positions: &[Point]) -> Row {
        let zero = Point::zeros();
        match *self {
            Self::Stretch { atoms: [a, b], reference, decay } => {
                let (direction, length) = compute_bond_vector(positions, b, a);
                let (value, slope) = if decay == 0.0 {
                    (length - reference, 1.0)
                } else {
                    let slope = (decay * (reference - length)).exp();
                    ((1.0 - slope) / decay, slope)
                };
                Row { value, derivatives: [slope * direction, -slope * direction, zero, zero] }
            }
            Self::Bend { atoms: [a, centre, b] } => {
                let (u, u_length) = compute_bond_vector(positions, centre, a);
                let (v, v_length) = compute_bond_vector(positions, centre, b);
                let cosine = u.dot(&v).clamp(-1.0, 1.0);
                let sine = (1.0 - cosine * cosine).max(MIN_DENOMINATOR).sqrt();
                let on_a = (cosine * u - v) * (u_length * sine).recip();
                let on_b = (cosine * v - u) * (v_length * sine).recip();
                Row { value: cosine.acos(), derivatives: [on_a, -on_a - on_b, on_b, zero] }
            }
            Self::LinearBend { atoms: [a, centre, b], axis } => {
                let (u, u_length) = compute_bond_vector(positions, centre, a);
                let (v, v_length) = compute_bond_vector(positions, centre, b);
                let on_a = (axis - axis.dot(&u) * u) / u_length;
                let on_b = (axis - axis.dot(&v) * v) / v_length;
                Row { value: axis.dot(&(u + v)), derivatives: [on_a, -on_a - on_b, on_b, zero] }
            }
            // Blondel and Karplus, J. Comput. Chem. 17, 1132 (1996).
            Self::Torsion { atoms: [a, b, c, d] } => {
                let (axis, length) = compute_bond_vector(positions, c, b);
                let (first, last) = (positions[a] - positions[b], positions[d] - positions[c]);
                let (m, n) = (first.cross(&axis), last.cross(&axis));
                let on_a = m * -(m.norm_squared() + MIN_DENOMINATOR).recip();
                let on_d = n * (n.norm_squared() + MIN_DENOMINATOR).recip();
                let shift = on_a * (-first.dot(&axis) / length) - on_d * (last.dot(&axis) / length);
                let value = n.cross(&m).dot(&axis).atan2(m.dot(&n));
                Row { value, derivatives: [on_a, shift - on_a, -shift - on_d, on_d] }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn derivatives_match_finite_differences() {
        let positions =
            [[1.0, 0.1, -0.3], [0.0, 0.0, 0.0], [-0.2, 0.1, 1.4], [0.3, 1.1, 1.9]].map(Point::from);
        for primitive in [
            Primitive::Stretch { atoms: [0, 2], reference: 1.5, decay: 2.0 },
            Primitive::Stretch { atoms: [3, 1], reference: 0.0, decay: 0.0 },
            Primitive::Bend { atoms: [0, 1, 2] },
            Primitive::LinearBend { atoms: [1, 2, 3], axis: Point::x() },
            Primitive::Torsion { atoms: [0, 1, 2, 3] },
        ] {
            let row = primitive.compute_row(&positions);
            for (&atom, derivative) in primitive.atoms().iter().zip(row.derivatives) {
                for axis in 0..3 {
                    let [forward, backward] = [1e-6, -1e-6].map(|shift| {
                        let mut displaced = positions;
                        displaced[atom][axis] += shift;
                        primitive.compute_row(&displaced).value
                    });
                    assert_abs_diff_eq!((forward - backward) / 2e-6, derivative[axis], epsilon = 1e-7);
                }
            }
        }
    }

    #[test]
    fn clockwise_torsion_is_positive() {
        let positions = [[1.0, 0.0, 0.0], [0.0; 3], [0.0, 0.0, 1.0], [0.0, 1.0, 1.0]].map(Point::from);
        let row = Primitive::Torsion { atoms: [0, 1, 2, 3] }.compute_row(&positions);
        assert_abs_diff_eq!(row.value, TAU / 4.0, epsilon = 1e-12);
    }
}
