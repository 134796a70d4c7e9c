use approx::{assert_abs_diff_eq, assert_relative_eq};
use nalgebra::{DMatrix, DVector};
use oard::Unit;
use oard::optimization::*;

use super::surfaces::*;

fn minimize_tightly(problem: &Problem) -> Sample {
    let settings =
        Settings { gradient_tolerance: GradientTolerance::new(1e-7, Unit::Bohr), ..problem.settings.clone() };
    optimize(&mut evaluate_morse, &problem.elements, &problem.positions, &settings).unwrap()
}

/// The wavenumber in cm⁻¹ of one Morse bond on `mass` daltons, from SI constants.
fn compute_morse_wavenumber(mass: f64) -> f64 {
    let force_constant = 2.0 * MORSE_DEPTH * MORSE_EXPONENT.powi(2) * 4.359_744_722e-18 / 1e-20;
    (force_constant / (mass * 1.660_539_069e-27)).sqrt() / (std::f64::consts::TAU * 2.997_924_58e10)
}

#[test]
fn a_diatomic_has_its_analytic_frequency_for_each_isotope() {
    let (elements, positions) = (parse_elements("Cu Cu"), create_points(&[[0.0; 3], [1.5, 2.0, 0.0]]));
    for (masses, frozen_atoms, reduced_mass) in
        [([63.0, 63.0], &[][..], 31.5), ([60.0, 120.0], &[], 40.0), ([63.0, 65.0], &[0], 65.0)]
    {
        let hessian = compute_hessian(
            &mut evaluate_morse,
            &elements,
            &positions,
            frozen_atoms,
            DifferenceScheme::Central,
        );
        let modes =
            compute_normal_modes(&hessian.unwrap(), &elements, &masses, &positions, frozen_atoms).unwrap();
        assert_eq!(modes.len(), 1);
        assert_relative_eq!(modes[0].wavenumber, compute_morse_wavenumber(reduced_mass), max_relative = 1e-4);
    }
}

#[test]
fn a_tetrahedron_has_its_analytic_frequencies_by_every_method() {
    let problem = create_cluster_problem();
    let (elements, masses, minimum) = (&problem.elements, [63.0; 4], minimize_tightly(&problem));
    let expected = [1.0, 1.0, 2.0, 2.0, 2.0, 4.0].map(|factor| compute_morse_wavenumber(63.0 / factor));
    for (scheme, gradient_count, tolerance) in
        [(DifferenceScheme::Central, 12, 1e-3), (DifferenceScheme::Forward, 7, 1e-2)]
    {
        let mut surface = evaluate_morse;
        let mut potential = CountingPotential::new(&mut surface);
        let hessian = compute_hessian(&mut potential, elements, &minimum.positions, &[], scheme).unwrap();
        assert_eq!(potential.gradient_count, gradient_count);
        let modes = compute_normal_modes(&hessian, elements, &masses, &minimum.positions, &[]).unwrap();
        assert_eq!(modes.len(), 6);
        for (mode, expected) in modes.iter().zip(expected) {
            assert_relative_eq!(mode.wavenumber, expected, max_relative = tolerance);
        }
    }
    let modes = find_lowest_modes(&mut evaluate_morse, elements, &masses, &minimum, &[], 3).unwrap();
    assert_eq!(modes.len(), 3);
    for (mode, expected) in modes.iter().zip(expected) {
        assert_relative_eq!(mode.wavenumber, expected, max_relative = 0.02);
    }
}

#[test]
fn verification_agrees_with_the_full_hessian() {
    let Problem { elements, positions, settings } = create_exchange_problem();
    let masses = get_standard_masses(&elements);
    let saddle = find_saddle(&mut evaluate_leps, &elements, &masses, &positions, &settings).unwrap();
    let positions = &saddle.sample.positions;
    let hessian =
        compute_hessian(&mut evaluate_leps, &elements, positions, &[], DifferenceScheme::Central).unwrap();
    let modes = compute_normal_modes(&hessian, &elements, &masses, positions, &[]).unwrap();
    assert_relative_eq!(saddle.mode.wavenumber, modes[0].wavenumber, max_relative = 0.02);
    assert!(saddle.mode.displacement[1].x > 0.7);
    // A search leaves the molecule slightly bent, which must not cost it one of its two bends.
    assert_eq!(modes.len(), 4);
    assert_relative_eq!(modes[1].wavenumber, modes[2].wavenumber, max_relative = 0.02);
}

#[test]
fn a_minimum_is_no_saddle() {
    let problem = create_cluster_problem();
    let minimum = minimize_tightly(&problem);
    let result =
        verify_saddle(&mut evaluate_morse, &problem.elements, &[63.0; 4], &minimum, &problem.settings);
    assert!(matches!(result, Err(Failure::NoImaginaryFrequency(wavenumber)) if wavenumber > 100.0));
}

#[test]
fn a_symmetric_start_leaves_a_second_order_saddle() {
    let (elements, masses) = (parse_elements("Cu Cu Cu Cu"), [10.0; 4]);
    let square = create_points(&[[1.7, 0.0, 0.0], [0.0, 1.7, 0.0], [-1.7, 0.0, 0.0], [0.0, -1.7, 0.0]]);
    let pucker = [1.0, -1.0, 1.0, -1.0].map(|sign| sign * Point::z());
    let settings = Settings { mode: Some(pucker.to_vec()), ..Settings::new(Target::Saddle) };
    let stationary =
        optimize(&mut evaluate_morse, &elements, &square, &Settings::new(Target::Minimum)).unwrap();
    let result = verify_saddle(&mut evaluate_morse, &elements, &masses, &stationary, &settings);
    assert!(matches!(result, Err(Failure::SecondImaginaryFrequency(_))), "{result:?}");

    let rhombus = find_saddle(&mut evaluate_morse, &elements, &masses, &square, &settings).unwrap().sample;
    let short_diagonal =
        compute_distance(&rhombus.positions, 0, 2).min(compute_distance(&rhombus.positions, 1, 3));
    assert_abs_diff_eq!(short_diagonal, MORSE_LENGTH, epsilon = 0.1);
}

#[test]
fn the_guess_hessian_has_one_negative_eigenvalue_along_the_mode() {
    let Problem { elements, settings, .. } = create_exchange_problem();
    let mode = settings.mode.unwrap();
    for offset in [0.0, 0.3] {
        let positions = create_points(&[[-0.93, 0.0, 0.0], [0.0, offset, 0.0], [0.93, 0.0, 0.0]]);
        let hessian = compute_guess_hessian(&elements, &positions, &settings.changing_bonds, &mode).unwrap();
        let eigen = DMatrix::from_vec(9, 9, hessian.to_values(Unit::Bohr)).symmetric_eigen();
        assert_eq!(eigen.eigenvalues.iter().filter(|&&value| value < 0.0).count(), 1);
        let rigid_count = eigen.eigenvalues.iter().filter(|value| value.abs() < 1e-8).count();
        assert_eq!(rigid_count, if offset == 0.0 { 5 } else { 6 });
        let direction = DVector::from_iterator(9, mode.iter().flatten().copied()).normalize();
        assert!(eigen.eigenvectors.column(eigen.eigenvalues.imin()).dot(&direction).abs() > 0.98);
        assert!(compute_guess_hessian(&elements, &positions, &[], &[Point::x(); 3]).is_err());
    }
}

#[test]
fn units_convert_on_entry_and_exit() {
    let bohr = Unit::Bohr.in_angstrom();
    assert_relative_eq!(
        Hessian::new(1, &[1.0; 9], Unit::Angstrom).unwrap().to_values(Unit::Bohr)[0],
        bohr * bohr
    );
    assert_relative_eq!(
        Evaluation::new(0.0, &[[1.0; 3]], Unit::Bohr).to_gradient(Unit::Angstrom)[0][0],
        1.0 / bohr
    );
    assert_relative_eq!(GradientTolerance::new(1.0, Unit::Angstrom).to_value(Unit::Bohr), bohr);
    assert_relative_eq!(convert_to_points(&[[1.0; 3]], Unit::Bohr)[0].x, bohr);
}
