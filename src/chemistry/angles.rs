//! Signed volumes and dihedral angles.

use super::Point;

/// The unit vector from `from` to `to`; zero if they coincide.
pub fn compute_direction(from: Point, to: Point) -> Point {
    (to - from).try_normalize(1e-9).unwrap_or_default()
}

/// The signed volume of the unit vectors from `center` to three atoms: ±0.77 if it is tetrahedral.
pub fn compute_signed_volume(positions: &[Point], center: usize, neighbors: [usize; 3]) -> f64 {
    let [a, b, c] = neighbors.map(|atom| compute_direction(positions[center], positions[atom]));
    a.dot(&b.cross(&c))
}

/// The cosine and sine of a dihedral angle, each multiplied by the sines of its two bond angles.
pub fn compute_dihedral(positions: &[Point], atoms: [usize; 4]) -> [f64; 2] {
    let [a, b, c, d] = atoms.map(|atom| positions[atom]);
    let axis = compute_direction(b, c);
    let (first_normal, second_normal) =
        (axis.cross(&compute_direction(b, a)), axis.cross(&compute_direction(c, d)));
    [first_normal.dot(&second_normal), axis.dot(&first_normal.cross(&second_normal))]
}
