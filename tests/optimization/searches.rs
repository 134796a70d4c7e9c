use approx::assert_abs_diff_eq;
use oard::Unit;
use oard::optimization::*;
use proptest::prelude::*;

use super::surfaces::*;

fn create_optimizer(problem: &Problem) -> Optimizer {
    Optimizer::new(&problem.elements, &problem.positions, &problem.settings).unwrap()
}

fn assert_is_exchange_saddle(positions: &[Point]) {
    let [first, second, outer] = [(0, 1), (1, 2), (0, 2)].map(|(i, j)| compute_distance(positions, i, j));
    assert_abs_diff_eq!(first, second, epsilon = 0.02);
    assert_abs_diff_eq!(first + second, outer, epsilon = 0.005);
    assert_abs_diff_eq!(first, 0.93, epsilon = 0.02);
}

#[test]
fn finds_a_linear_saddle_with_any_combination_of_hints() {
    for (has_mode, has_bonds) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut problem = create_exchange_problem();
        problem.settings.mode.take_if(|_| !has_mode);
        problem.settings.changing_bonds.retain(|_| has_bonds);
        let mut optimizer = create_optimizer(&problem);
        assert_eq!(optimizer.run(&mut evaluate_leps), &Status::Converged);
        assert_is_exchange_saddle(optimizer.positions());
        assert!(optimizer.gradient_count() <= 20, "{} gradients", optimizer.gradient_count());
    }
}

#[test]
fn a_starting_hessian_saves_gradients() {
    let mut problem = create_exchange_problem();
    problem.settings.mode = None;
    let mut without_hessian = create_optimizer(&problem);
    without_hessian.run(&mut evaluate_leps);
    let hessian =
        compute_hessian(&mut evaluate_leps, &problem.elements, &problem.positions, &[], Default::default());
    problem.settings.hessian = Some(hessian.unwrap());
    let mut with_hessian = create_optimizer(&problem);
    assert_eq!(with_hessian.run(&mut evaluate_leps), &Status::Converged);
    assert_is_exchange_saddle(with_hessian.positions());
    assert!(with_hessian.gradient_count() < without_hessian.gradient_count());
}

#[test]
fn a_surrogate_saves_gradients_and_a_failing_one_changes_nothing() {
    let problem = create_exchange_problem();
    let [mut plain, mut assisted, mut unassisted] = [(); 3].map(|_| create_optimizer(&problem));
    plain.run(&mut evaluate_leps);
    let mut cheap = |positions: &[Point]| evaluate_leps_with(positions, 0.1);
    assert_eq!(assisted.run_with_surrogate(&mut evaluate_leps, &mut cheap), &Status::Converged);
    assert_is_exchange_saddle(assisted.positions());
    assert!(assisted.gradient_count() < plain.gradient_count());

    let mut failing = |_: &[Point]| Err(PotentialError::Failed("no parameters".into()));
    unassisted.run_with_surrogate(&mut evaluate_leps, &mut failing);
    assert_eq!(unassisted.sample(), plain.sample());
}

#[test]
fn minimizes_an_atom_a_diatomic_and_two_distant_molecules() {
    let settings = Settings::new(Target::Minimum);
    let positions = create_points(&[[0.0; 3], [0.0, 0.0, 3.3], [40.0, 0.0, 0.0], [40.0, 2.2, 0.0]]);
    for atom_count in [1, 2, 4] {
        let elements = &parse_elements("Cu Cu Cu Cu")[..atom_count];
        let minimum = optimize(&mut evaluate_morse, elements, &positions[..atom_count], &settings).unwrap();
        assert_abs_diff_eq!(
            minimum.evaluation.energy,
            -MORSE_DEPTH * (atom_count / 2) as f64,
            epsilon = 1e-5
        );
    }
}

#[test]
fn frozen_atoms_do_not_move() {
    for frozen_count in 1..=4 {
        let mut problem = create_cluster_problem();
        problem.settings.frozen_atoms = (0..frozen_count).collect();
        let mut optimizer = create_optimizer(&problem);
        let mut potential = |positions: &[Point]| {
            assert_eq!(positions[..frozen_count], problem.positions[..frozen_count]);
            evaluate_morse(positions)
        };
        assert_eq!(optimizer.run(&mut potential), &Status::Converged);
        for atom in frozen_count..4 {
            assert_abs_diff_eq!(
                compute_distance(optimizer.positions(), 0, atom),
                MORSE_LENGTH,
                epsilon = 0.02
            );
        }
    }
}

#[test]
fn finds_the_hop_of_an_atom_over_a_frozen_surface() {
    let surface = [[0.0, -1.25, 0.0], [0.0, 1.25, 0.0], [-3.0, 0.0, 0.0], [3.0, 0.0, 0.0]];
    let positions = create_points(&[&surface[..], &[[0.25, 0.15, 2.3]]].concat());
    let mode = (0..5).map(|atom| if atom == 4 { Point::x() } else { Point::zeros() }).collect();
    let settings =
        Settings { frozen_atoms: vec![0, 1, 2, 3], mode: Some(mode), ..Settings::new(Target::Saddle) };
    let elements = parse_elements("Cu Cu Cu Cu Cu");
    let saddle = find_saddle(&mut evaluate_morse, &elements, &[63.5; 5], &positions, &settings).unwrap();
    assert_abs_diff_eq!(saddle.sample.positions[4].xy().norm(), 0.0, epsilon = 0.1);
    assert!(saddle.mode.displacement[4].x > 0.98);
}

#[test]
fn constraints_hold_and_the_rest_relaxes() {
    for (coordinate, value) in [
        (Coordinate::Distance([0, 1]), 3.4),
        (Coordinate::Angle([0, 2, 1]), 1.7),
        (Coordinate::Dihedral([0, 2, 3, 1]), 2.4),
    ] {
        let mut problem = create_cluster_problem();
        problem.settings.constraints = vec![Constraint { coordinate, value }];
        let mut potential = |positions: &[Point]| {
            assert_abs_diff_eq!(coordinate.compute_value(positions), value, epsilon = 1e-3);
            evaluate_morse(positions)
        };
        let minimum =
            optimize(&mut potential, &problem.elements, &problem.positions, &problem.settings).unwrap();
        assert_abs_diff_eq!(coordinate.compute_value(&minimum.positions), value, epsilon = 1e-4);
        assert_abs_diff_eq!(compute_distance(&minimum.positions, 0, 3), MORSE_LENGTH, epsilon = 0.06);
    }
}

#[test]
fn failed_evaluations_shorten_the_step() {
    let problem = create_exchange_problem();
    for failure_period in [2, 3] {
        let mut call_count = 0;
        let mut potential = |positions: &[Point]| {
            call_count += 1;
            match call_count % (2 * failure_period) {
                1 => Err(PotentialError::Failed("SCF".into())),
                remainder if remainder == failure_period + 1 => {
                    Ok(Evaluation::new(f64::NAN, &[[0.0; 3]; 3], Unit::Bohr))
                }
                _ => evaluate_leps(positions),
            }
        };
        let mut optimizer = create_optimizer(&problem);
        assert_eq!(optimizer.run(&mut potential), &Status::Converged);
        assert_is_exchange_saddle(optimizer.positions());
        assert_eq!(optimizer.gradient_count(), call_count);
    }
}

#[test]
fn an_unfinished_search_says_why_and_keeps_its_last_geometry() {
    let errors = [PotentialError::Stopped, PotentialError::Failed("SCF".into())];
    for (error, expected) in errors.into_iter().zip([Failure::Stopped, Failure::Potential("SCF".into())]) {
        let (mut optimizer, mut evaluated) = (create_optimizer(&create_exchange_problem()), Vec::new());
        let mut potential = |positions: &[Point]| {
            if evaluated.len() == 3 {
                return Err(error.clone());
            }
            evaluated.push(positions.to_vec());
            evaluate_leps(positions)
        };
        assert_eq!(optimizer.run(&mut potential), &Status::Failed(expected));
        assert_eq!(optimizer.positions(), evaluated[2]);
        assert!(optimizer.step(evaluate_leps(&evaluated[2])).is_err());
    }
    let Problem { elements, positions, settings } = create_exchange_problem();
    let search = |settings| optimize(&mut evaluate_leps, &elements, &positions, &settings);
    assert_eq!(
        search(Settings { max_gradient_count: 3, ..settings.clone() }),
        Err(Failure::GradientLimit(3))
    );
    assert_eq!(search(Settings { max_bond_drift: Some(0.05), ..settings }), Err(Failure::BondDrift(0.05)));
}

#[test]
fn a_saddle_search_does_not_converge_at_a_minimum() {
    let Problem { elements, positions, settings } = create_cluster_problem();
    let minimum = optimize(&mut evaluate_morse, &elements, &positions, &settings).unwrap();
    let mut mode = vec![Point::zeros(); 4];
    mode[0] = minimum.positions[0] - minimum.positions[1];
    let settings = Settings { mode: Some(mode), ..Settings::new(Target::Saddle) };
    let saddle = optimize(&mut evaluate_morse, &elements, &minimum.positions, &settings).unwrap();
    assert!(saddle.evaluation.energy > minimum.evaluation.energy + MORSE_DEPTH / 2.0);
}

#[test]
fn the_displacement_tolerance_tightens_the_result() {
    let mut problem = create_cluster_problem();
    problem.settings.gradient_tolerance = GradientTolerance::new(1.0, Unit::Bohr);
    problem.settings.displacement_tolerance = Some(1e-5);
    let minimum =
        optimize(&mut evaluate_morse, &problem.elements, &problem.positions, &problem.settings).unwrap();
    assert_abs_diff_eq!(compute_distance(&minimum.positions, 0, 1), MORSE_LENGTH, epsilon = 1e-4);
}

#[test]
fn bad_input_names_the_parameter() {
    let Problem { elements, positions, settings } = create_exchange_problem();
    let hold = |atoms, value| Constraint { coordinate: Coordinate::Distance(atoms), value };
    type Change<'a> = &'a dyn Fn(&mut Settings);
    let changes: [(&str, Change); 10] = [
        ("frozen_atoms", &|s| s.frozen_atoms = vec![3]),
        ("changing_bonds", &|s| s.changing_bonds = vec![(1, 1)]),
        ("mode", &|s| s.mode = Some(vec![Point::repeat(f64::NAN); 3])),
        ("hessian", &|s| s.hessian = Hessian::new(1, &[0.0; 9], Unit::Bohr).ok()),
        ("constraints", &|s| s.constraints = vec![hold([0, 1], -1.0)]),
        ("constraints", &|s| s.constraints = vec![hold([0, 1], 1.0), hold([1, 2], 1.0), hold([0, 2], 3.0)]),
        ("gradient_tolerance", &|s| s.gradient_tolerance = GradientTolerance::new(0.0, Unit::Bohr)),
        ("max_bond_drift", &|s| s.max_bond_drift = Some(f64::NAN)),
        ("max_gradient_count", &|s| s.max_gradient_count = 0),
        ("frozen", &|s| s.frozen_atoms = vec![0, 1, 2]),
    ];
    for (expected, change) in changes {
        let mut settings = settings.clone();
        change(&mut settings);
        let message = Optimizer::new(&elements, &positions, &settings).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let message = Optimizer::new(&elements, &[positions[0]; 3], &settings).unwrap_err().to_string();
    assert!(message.contains("positions"), "{message}");
    let mut optimizer = Optimizer::new(&elements, &positions, &settings).unwrap();
    assert!(optimizer.step(Ok(Evaluation::new(0.0, &[[0.0; 3]], Unit::Bohr))).is_err());
    assert_eq!(optimizer.gradient_count(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn minimizes_distorted_tetrahedra(shifts in prop::array::uniform4(prop::array::uniform3(-0.4..0.4))) {
        let Problem { elements, positions, settings } = create_cluster_problem();
        let positions = Vec::from_iter(positions.iter().zip(shifts).map(|(point, shift)| point + Point::from(shift)));
        let minimum = optimize(&mut evaluate_morse, &elements, &positions, &settings).unwrap();
        assert_abs_diff_eq!(minimum.evaluation.energy, -6.0 * MORSE_DEPTH, epsilon = 3e-5);
    }

    #[test]
    fn arbitrary_evaluations_give_finite_geometries(
        values in prop::collection::vec((prop::array::uniform3(prop::array::uniform3(-1.0..1.0)), prop_oneof![-4..4, -300..300]), 12),
        is_saddle: bool,
    ) {
        let mut problem = create_exchange_problem();
        problem.settings.target = if is_saddle { Target::Saddle } else { Target::Minimum };
        let mut optimizer = create_optimizer(&problem);
        for (gradient, exponent) in values {
            let gradient = gradient.map(|row| row.map(|value: f64| value * 10f64.powi(exponent)));
            if optimizer.status() == &Status::Running {
                optimizer.step(Ok(Evaluation::new(gradient[0][0], &gradient, Unit::Bohr))).unwrap();
            }
            prop_assert!(optimizer.positions().iter().all(|point| point.norm() < 100.0));
        }
    }
}
