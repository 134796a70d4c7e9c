use oard::Unit;
use oard::optimization::*;

use super::surfaces::*;

/// Unequal masses, so that the path differs from the Cartesian steepest descent.
const MASSES: [f64; 3] = [12.0, 1.0, 3.0];

fn find_exchange_saddle() -> Saddle {
    let Problem { elements, positions, mut settings } = create_exchange_problem();
    settings.gradient_tolerance = GradientTolerance::new(1e-6, Unit::Bohr);
    find_saddle(&mut evaluate_leps, &elements, &MASSES, &positions, &settings).unwrap()
}

/// The two bond lengths along the IRC, by explicit Euler steps of 0.002 Å √Da.
fn integrate_reference_path(saddle: &Saddle, sign: f64) -> Vec<[f64; 2]> {
    let displaced = saddle.sample.positions.iter().zip(&saddle.mode.displacement);
    let mut positions: Vec<Point> =
        displaced.map(|(position, mode)| position + sign * 0.005 * mode).collect();
    let mut path = Vec::new();
    for _ in 0..2500 {
        let gradient = convert_to_points(
            &evaluate_leps(&positions).unwrap().to_gradient(Unit::Angstrom),
            Unit::Angstrom,
        );
        let slope = gradient
            .iter()
            .zip(MASSES)
            .map(|(vector, mass)| vector.norm_squared() / mass)
            .sum::<f64>()
            .sqrt();
        (0..3).for_each(|atom| positions[atom] -= 0.002 / (slope * MASSES[atom]) * gradient[atom]);
        path.push([0, 2].map(|atom| compute_distance(&positions, 1, atom)));
    }
    path
}

#[test]
fn the_path_follows_the_mass_weighted_steepest_descent() {
    let saddle = find_exchange_saddle();
    let cases = [(IrcDirection::Forward, 1.0, 0), (IrcDirection::Reverse, -1.0, 2)];
    for ((direction, sign, leaving_atom), path_tolerance) in itertools::iproduct!(cases, [0.04, 0.005]) {
        let settings = IrcSettings { path_tolerance, minimization_tolerance: None, ..IrcSettings::default() };
        let path = follow_irc(&mut evaluate_leps, &saddle, direction, &settings, |_| IrcControl::Continue);
        assert_eq!(path.end, IrcEnd::PathEnd);
        assert!(path.samples.len() < 30, "{} points", path.samples.len());
        assert!(path.samples.is_sorted_by(|a, b| a.evaluation.energy > b.evaluation.energy));
        assert!(path.arc_lengths.is_sorted() && path.arc_lengths.len() == path.samples.len());
        assert!(compute_distance(&path.last_sample().positions, 1, leaving_atom) > 1.5);
        let reference = integrate_reference_path(&saddle, sign);
        for sample in &path.samples[1..] {
            let [first, second] = [0, 2].map(|atom| compute_distance(&sample.positions, 1, atom));
            let deviation =
                reference.iter().map(|[a, b]| (a - first).hypot(b - second)).fold(f64::MAX, f64::min);
            assert!(deviation < 2.0 * path_tolerance, "{deviation} Å off the path at {first}, {second}");
        }
    }
}

#[test]
fn the_caller_and_the_potential_can_end_the_path() {
    let (saddle, settings) = (find_exchange_saddle(), IrcSettings::default());
    let follow =
        |control| follow_irc(&mut evaluate_leps, &saddle, IrcDirection::Forward, &settings, |_| control);
    let (stopped, finished) = (follow(IrcControl::Stop), follow(IrcControl::Finish));
    assert_eq!((stopped.samples.len(), stopped.end, stopped.minimum), (2, IrcEnd::PathEnd, None));
    assert_eq!((finished.samples.len(), &finished.end), (2, &IrcEnd::Minimum));
    approx::assert_abs_diff_eq!(
        compute_distance(&finished.last_sample().positions, 1, 2),
        0.742,
        epsilon = 0.005
    );

    let mut call_count = 0;
    let mut potential = |positions: &[Point]| {
        call_count += 1;
        match call_count {
            2 => Err(PotentialError::Failed("SCF".into())),
            5 => Err(PotentialError::Stopped),
            _ => evaluate_leps(positions),
        }
    };
    let path =
        follow_irc(&mut potential, &saddle, IrcDirection::Forward, &settings, |_| IrcControl::Continue);
    assert_eq!((path.samples.len(), path.end), (4, IrcEnd::Failed(Failure::Stopped)));
}
