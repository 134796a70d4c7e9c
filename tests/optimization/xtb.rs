//! These pass with tblite and with libxtb; `OARD_XTB_LIBRARY` selects one.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use oard::optimization::*;
use oard::{Element, State, Unit};

use super::surfaces::{compute_distance, create_points, parse_elements};

const SINGLET: State = State { charge: 0, multiplicity: 1 };
const WATER: [[f64; 3]; 3] = [[0.0, 0.0, 0.0], [0.96, 0.0, 0.0], [-0.24, 0.93, 0.0]];

fn create_xtb(elements: &[Element], state: State) -> Xtb {
    Xtb::new(elements, &XtbSettings::new(state)).unwrap()
}

/// The saddle, and the minima in the forward and reverse directions.
fn find_reaction(
    symbols: &str,
    charge: i32,
    start: &[[f64; 3]],
    settings: Settings,
) -> (Saddle, [Sample; 2]) {
    let elements = parse_elements(symbols);
    let mut xtb = create_xtb(&elements, State { charge, ..SINGLET });
    let saddle =
        find_saddle(&mut xtb, &elements, &get_standard_masses(&elements), &create_points(start), &settings);
    let saddle = saddle.unwrap();
    let minima = [IrcDirection::Forward, IrcDirection::Reverse].map(|direction| {
        let path =
            follow_irc(&mut xtb, &saddle, direction, &IrcSettings::default(), |_| IrcControl::Continue);
        assert_eq!(path.end, IrcEnd::Minimum);
        path.minimum.unwrap()
    });
    (saddle, minima)
}

fn create_settings(
    changing_bonds: &[(usize, usize)],
    atom_count: usize,
    moving_atom: usize,
    axis: Point,
) -> Settings {
    let mode = (0..atom_count).map(|atom| if atom == moving_atom { axis } else { Point::zeros() }).collect();
    Settings { changing_bonds: changing_bonds.to_vec(), mode: Some(mode), ..Settings::new(Target::Saddle) }
}

#[test]
fn the_gradient_is_the_derivative_of_the_energy() {
    for (state, solvent) in
        [(SINGLET, None), (SINGLET, Some("Water")), (State { charge: 1, multiplicity: 2 }, None)]
    {
        let settings = XtbSettings { solvent: solvent.map(Into::into), ..XtbSettings::new(state) };
        let mut xtb = Xtb::new(&parse_elements("O H H"), &settings).unwrap();
        let [forward, backward, centre] = [1e-3, -1e-3, 0.0].map(|shift| {
            let mut positions = create_points(&WATER);
            positions[1].x += 0.1 + shift;
            xtb.evaluate(&positions).unwrap()
        });
        let expected = (forward.energy - backward.energy) / 2e-3;
        assert_relative_eq!(centre.to_gradient(Unit::Angstrom)[1][0], expected, max_relative = 3e-3);
    }
}

#[test]
fn every_listed_solvent_changes_the_energy_and_others_are_refused() {
    let (elements, positions) = (parse_elements("O H H"), create_points(&WATER));
    let create = |name: &str| {
        Xtb::new(&elements, &XtbSettings { solvent: Some(name.into()), ..XtbSettings::new(SINGLET) })
    };
    let gas_energy = create_xtb(&elements, SINGLET).evaluate(&positions).unwrap().energy;
    assert_abs_diff_eq!(gas_energy, -5.0704, epsilon = 1e-3);
    for name in XtbLibrary::find().unwrap().solvent_names().iter().chain(&["Diethyl ether", "n-hexane"]) {
        let energy = create(name).unwrap().evaluate(&positions).unwrap().energy;
        assert!((energy - gas_energy).abs() > 1e-5, "{name}");
    }
    let message = create("wine").err().unwrap().to_string();
    assert!(message.contains("wine") && message.contains("toluene"), "{message}");
}

#[test]
fn bad_input_is_an_error_and_the_next_evaluation_works() {
    let elements = parse_elements("O H H");
    for (charge, multiplicity) in [(0, 2), (0, 0), (12, 1), (0, 11), (-20, 1)] {
        let result = Xtb::new(&elements, &XtbSettings::new(State { charge, multiplicity }));
        assert!(result.is_err(), "charge {charge}, multiplicity {multiplicity}");
    }
    let mut xtb = create_xtb(&elements, SINGLET);
    assert!(matches!(xtb.evaluate(&[Point::zeros(); 3]), Err(PotentialError::Failed(_))));
    assert!(xtb.evaluate(&create_points(&WATER)).is_ok());
    let message = XtbLibrary::open("no-such-library.so".as_ref()).err().unwrap().to_string();
    assert!(message.contains("no-such-library.so"), "{message}");
}

#[test]
fn singlet_oxygen_has_two_excess_unpaired_electrons() {
    for (multiplicity, expected) in [(1, 2.0), (3, 0.0)] {
        let mut xtb = create_xtb(&parse_elements("O O"), State { charge: 0, multiplicity });
        assert_eq!(xtb.count_excess_unpaired_electrons(), None);
        xtb.evaluate(&create_points(&[[0.0; 3], [0.0, 0.0, 1.2]])).unwrap();
        assert_abs_diff_eq!(xtb.count_excess_unpaired_electrons().unwrap(), expected, epsilon = 0.05);
    }
}

#[test]
fn threads_give_the_serial_result() {
    let minimize = |charge: i32| {
        let elements = parse_elements("O H H");
        let mut xtb = create_xtb(&elements, State { charge, multiplicity: 1 + charge as u32 });
        optimize(&mut xtb, &elements, &create_points(&WATER), &Settings::new(Target::Minimum)).unwrap()
    };
    let charges = [0, 1, 0, 1];
    let parallel = charges
        .map(|charge| std::thread::spawn(move || minimize(charge)))
        .map(|thread| thread.join().unwrap());
    for (parallel, serial) in parallel.into_iter().zip(charges.map(minimize)) {
        assert_abs_diff_eq!(parallel.evaluation.energy, serial.evaluation.energy, epsilon = 1e-10);
    }
}

#[test]
fn hydrogen_cyanide_isomerizes_between_linear_molecules() {
    let start = [[0.3, 1.1, 0.0], [0.0; 3], [1.2, 0.0, 0.0]];
    let (saddle, [hnc, hcn]) =
        find_reaction("H C N", 0, &start, create_settings(&[(0, 1), (0, 2)], 3, 0, Point::x()));
    assert_relative_eq!(saddle.mode.wavenumber, -1426.0, max_relative = 0.03);
    assert!(Coordinate::Angle([0, 2, 1]).compute_value(&hnc.positions) > 3.1);
    assert!(Coordinate::Angle([0, 1, 2]).compute_value(&hcn.positions) > 3.1);
}

#[test]
fn an_anionic_substitution_passes_through_a_linear_group() {
    let start = [
        [0.0; 3],
        [0.1, 0.0, -2.15],
        [0.0, 0.0, 2.4],
        [1.07, 0.0, 0.1],
        [-0.53, 0.93, 0.1],
        [-0.53, -0.93, 0.1],
    ];
    let (saddle, [forward, reverse]) =
        find_reaction("C Cl Cl H H H", -1, &start, create_settings(&[(0, 1), (0, 2)], 6, 0, Point::z()));
    let positions = &saddle.sample.positions;
    assert_abs_diff_eq!(compute_distance(positions, 0, 1), compute_distance(positions, 0, 2), epsilon = 0.03);
    assert!(
        compute_distance(&forward.positions, 0, 1) > 2.6 && compute_distance(&reverse.positions, 0, 2) > 2.6
    );
}

#[test]
fn ammonia_inverts_with_no_changing_bond() {
    let start = [[0.0, 0.0, 0.1], [1.0, 0.0, 0.0], [-0.5, 0.87, 0.0], [-0.5, -0.87, 0.0]];
    let (saddle, minima) = find_reaction("N H H H", 0, &start, create_settings(&[], 4, 0, Point::z()));
    let measure = |sample: &Sample| Coordinate::Dihedral([1, 0, 2, 3]).compute_value(&sample.positions).sin();
    assert_abs_diff_eq!(measure(&saddle.sample), 0.0, epsilon = 0.03);
    assert!(measure(&minima[0]) * measure(&minima[1]) < -0.6);
}

#[test]
fn nickel_tetracarbonyl_relaxes_to_a_tetrahedron() {
    let elements = parse_elements("Ni C C C C O O O O");
    let axes = create_points(&[[1.0, 1.0, 0.5], [-1.0, -0.8, 1.0], [-1.0, 1.0, -1.2], [0.7, -1.0, -1.0]]);
    let ligands =
        [1.95, 3.15].into_iter().flat_map(|length| axes.iter().map(move |axis| length * axis.normalize()));
    let positions = Vec::from_iter([Point::zeros()].into_iter().chain(ligands));
    let mut optimizer = Optimizer::new(&elements, &positions, &Settings::new(Target::Minimum)).unwrap();
    assert_eq!(optimizer.run(&mut create_xtb(&elements, SINGLET)), &Status::Converged);
    assert!(optimizer.gradient_count() < 30, "{} gradients", optimizer.gradient_count());
    assert_abs_diff_eq!(
        Coordinate::Angle([1, 0, 2]).compute_value(optimizer.positions()),
        1.911,
        epsilon = 0.04
    );
}
