//! Analytic potentials, in Hartree and Å.

use oard::optimization::{Evaluation, Point, PotentialError, Settings, Target};
use oard::{Element, Unit};

pub type EvaluationResult = Result<Evaluation, PotentialError>;

pub const MORSE_DEPTH: f64 = 0.04;
pub const MORSE_EXPONENT: f64 = 1.4;
pub const MORSE_LENGTH: f64 = 2.5;

pub fn parse_elements(symbols: &str) -> Vec<Element> {
    symbols.split(' ').map(|symbol| symbol.parse().unwrap()).collect()
}

pub fn create_points(coordinates: &[[f64; 3]]) -> Vec<Point> {
    coordinates.iter().copied().map(Point::from).collect()
}

pub fn compute_distance(positions: &[Point], i: usize, j: usize) -> f64 {
    (positions[i] - positions[j]).norm()
}

/// A Morse potential between every two atoms, as in a copper cluster.
pub fn evaluate_morse(positions: &[Point]) -> EvaluationResult {
    let (mut energy, mut gradient) = (0.0, vec![Point::zeros(); positions.len()]);
    for i in 0..positions.len() {
        for j in 0..i {
            let vector = positions[i] - positions[j];
            let decay = (MORSE_EXPONENT * (MORSE_LENGTH - vector.norm())).exp();
            energy += MORSE_DEPTH * decay * (decay - 2.0);
            let force = 2.0 * MORSE_DEPTH * MORSE_EXPONENT * decay * (1.0 - decay) * vector.normalize();
            gradient[i] += force;
            gradient[j] -= force;
        }
    }
    Ok(Evaluation::new(energy, &Vec::from_iter(gradient.into_iter().map(Into::into)), Unit::Angstrom))
}

/// The London–Eyring–Polanyi–Sato energy of three hydrogen atoms.
fn compute_leps_energy(positions: &[Point], sato: f64) -> f64 {
    let integrals = [(0, 1), (1, 2), (0, 2)].map(|(i, j)| {
        let decay = (1.94 * (0.742 - compute_distance(positions, i, j))).exp();
        let scale = 0.1745 / (4.0 * (1.0 + sato));
        let coulomb = scale * decay * ((3.0 + sato) * decay - 2.0 - 6.0 * sato);
        (coulomb, scale * decay * ((1.0 + 3.0 * sato) * decay - 6.0 - 2.0 * sato))
    });
    let exchange: f64 = (0..3).map(|i| (integrals[i].1 - integrals[(i + 1) % 3].1).powi(2)).sum();
    integrals.iter().map(|(coulomb, _)| coulomb).sum::<f64>() - (exchange / 2.0).sqrt()
}

pub fn evaluate_leps_with(positions: &[Point], sato: f64) -> EvaluationResult {
    let differentiate = |atom: usize, axis: usize| {
        let [forward, backward] = [1e-5, -1e-5].map(|shift| {
            let mut displaced = positions.to_vec();
            displaced[atom][axis] += shift;
            compute_leps_energy(&displaced, sato)
        });
        (forward - backward) / 2e-5
    };
    let gradient = [0, 1, 2].map(|atom| [0, 1, 2].map(|axis| differentiate(atom, axis)));
    Ok(Evaluation::new(compute_leps_energy(positions, sato), &gradient, Unit::Angstrom))
}

/// H + H₂, whose saddle is linear and symmetric.
pub fn evaluate_leps(positions: &[Point]) -> EvaluationResult {
    evaluate_leps_with(positions, 0.15)
}

pub struct Problem {
    pub elements: Vec<Element>,
    pub positions: Vec<Point>,
    pub settings: Settings,
}

/// A bent, asymmetric guess of the saddle of [`evaluate_leps`].
pub fn create_exchange_problem() -> Problem {
    Problem {
        elements: parse_elements("H H H"),
        positions: create_points(&[[-0.85, 0.0, 0.0], [0.0, 0.2, 0.0], [1.1, 0.0, 0.1]]),
        settings: Settings {
            changing_bonds: vec![(0, 1), (1, 2)],
            mode: Some(create_points(&[[-0.5, 0.0, 0.0], [1.0, 0.0, 0.0], [-0.5, 0.0, 0.0]])),
            ..Settings::new(Target::Saddle)
        },
    }
}

/// A distorted tetrahedron for [`evaluate_morse`], whose minimum has six bonds of [`MORSE_LENGTH`].
pub fn create_cluster_problem() -> Problem {
    Problem {
        elements: parse_elements("Cu Cu Cu Cu"),
        positions: create_points(&[[0.0, 0.0, 0.0], [2.9, 0.1, 0.0], [1.1, 2.0, 0.3], [1.4, 0.2, 2.4]]),
        settings: Settings::new(Target::Minimum),
    }
}
