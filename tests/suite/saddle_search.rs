//! `Model::find_ts` on GFN2-xTB.

use itertools::Itertools;
use oard::optimization::{
    DifferenceScheme, Potential, PotentialError, Xtb, XtbMethod, XtbSettings, compute_hessian,
    compute_normal_modes, get_standard_masses,
};
use oard::search::{ConfirmedSaddle, Outcome, Role, SearchNote, SearchOptions, SearchResult, Source};
use oard::{Mapping, Options, Reaction, Structure, Unit};

use crate::support::*;

fn create_xtb(reaction: &Reaction) -> Xtb {
    Xtb::new(reaction.reactant().elements(), &XtbSettings::new(reaction.state())).unwrap()
}

fn search_on(
    reaction: &Reaction,
    options: &Options,
    potential: &mut dyn Potential,
    configure: impl FnOnce(&mut SearchOptions),
) -> SearchResult {
    let mut search_options = SearchOptions::default();
    configure(&mut search_options);
    MODEL.find_ts(reaction, options, &search_options, potential, None, &mut |_| ()).unwrap()
}

fn search_with(reaction: &Reaction, options: &Options) -> SearchResult {
    search_on(reaction, options, &mut create_xtb(reaction), |_| ())
}

fn search(reaction: &Reaction) -> SearchResult {
    search_with(reaction, &Options::default())
}

fn get_lowest(result: &SearchResult) -> &ConfirmedSaddle {
    result.saddles.first().unwrap_or_else(|| panic!("{}", result.describe_failure()))
}

/// Reads `tests/data/saddles/NAME-r1.xyz` and so on.
fn read_case(name: &str, molecule_count: usize) -> Reaction {
    let list_paths = |prefix: &str| {
        (1..=molecule_count)
            .map(|number| format!("tests/data/saddles/{name}-{prefix}{number}.xyz").into())
            .collect_vec()
    };
    oard::io::read_reaction(&list_paths("r"), &list_paths("p"), None, None).unwrap()
}

fn measure_dihedral(structure: &Structure, atoms: [usize; 4]) -> f64 {
    let [a, b, c, d] = atoms.map(|atom| get_points(structure)[atom]);
    (b - a).cross(&(c - b)).angle(&(c - b).cross(&(d - c))).to_degrees()
}

#[test]
fn a_confirmed_saddle_is_stationary_with_one_imaginary_mode_between_the_endpoints() {
    let reaction = read_example_reaction();
    let result = search(&reaction);
    let saddle = get_lowest(&result);
    let (elements, positions, xtb) =
        (saddle.structure.elements(), get_points(&saddle.structure), &mut create_xtb(&reaction));
    let evaluation = xtb.evaluate(&positions).unwrap();
    approx::assert_abs_diff_eq!(evaluation.energy, saddle.energy, epsilon = 1e-6);
    assert!(evaluation.to_gradient(Unit::Bohr).as_flattened().iter().all(|component| component.abs() < 5e-4));

    let hessian = compute_hessian(xtb, elements, &positions, &[], DifferenceScheme::Central).unwrap();
    let modes =
        compute_normal_modes(&hessian, elements, &get_standard_masses(elements), &positions, &[]).unwrap();
    approx::assert_relative_eq!(-modes[0].wavenumber, saddle.imaginary_wavenumber, max_relative = 0.05);
    assert!(modes[1].wavenumber > 0.0);

    assert_eq!(list_bonds(&saddle.endpoints[0]), list_bonds(reaction.reactant()));
    assert_eq!(saddle.endpoints[1].molecular_formulas(), ["CH2O2", "C2H4"]);
    assert!((45.0..60.0).contains(&saddle.barrier) && (15.0..25.0).contains(&saddle.reverse_barrier));
    let (before, after) = saddle.path.split_at(saddle.path_index);
    assert!(
        before.is_sorted_by(|a, b| a.energy <= b.energy + 1e-5)
            && after.is_sorted_by(|a, b| a.energy + 1e-5 >= b.energy)
    );
    assert!(
        saddle.path.is_sorted_by(|a, b| a.coordinate <= b.coordinate)
            && after[0].structure == saddle.structure
    );

    let [i, j] = saddle.formed[0];
    let displacement = Point::from(saddle.mode[i]) - Point::from(saddle.mode[j]);
    assert!(displacement.dot(&(positions[i] - positions[j])) < 0.0, "the mode must shorten the forming bond");
}

#[test]
fn the_result_does_not_depend_on_atom_order_placement_or_direction() {
    let reaction = read_example_reaction();
    let expected = get_lowest(&search(&reaction)).clone();
    for seed in 0..3 {
        let rng = &mut create_rng(seed);
        let [reactant, product] = [reaction.reactant(), reaction.product()]
            .map(|it| shuffle_atoms(&scatter_molecules(it, rng), rng));
        let result = search(&replace_endpoints(&reaction, product.clone(), reactant));
        let saddle = get_lowest(&result);
        approx::assert_abs_diff_eq!(saddle.energy, expected.energy, epsilon = 1e-4);
        approx::assert_abs_diff_eq!(saddle.reverse_barrier, expected.barrier, epsilon = 0.2);
        assert_eq!(list_bonds(&saddle.endpoints[0]), list_bonds(&product));
    }
}

#[test]
fn the_lowest_mechanism_comes_first_and_a_bond_constraint_selects_another() {
    let reaction = read_case("ester-hydrolysis", 2);
    let (acyl_attack, methyl_attack) = ([1, 11], [4, 11]);
    let result = search_with(&reaction, &build_options(|options| options.guesses = 2));
    assert!(get_lowest(&result).formed.contains(&acyl_attack));
    assert!(result.saddles.len() == 2 && result.saddles[0].energy < result.saddles[1].energy);

    let constrained = search_with(&reaction, &build_options(|options| options.forming = vec![methyl_attack]));
    assert!(get_lowest(&constrained).formed.contains(&methyl_attack));
    assert!(get_lowest(&constrained).energy > result.saddles[0].energy + 0.03);
}

#[test]
fn a_supplied_acid_relays_the_proton_of_a_tautomerization() {
    let acid = "examples/geometries/formic-acid.xyz";
    let [reactant, product] = ["acetaldehyde", "vinyl-alcohol"]
        .map(|name| [format!("examples/geometries/{name}.xyz").into(), acid.into()]);
    let result = search_with(
        &oard::io::read_reaction(&reactant, &product, None, None).unwrap(),
        &build_mapping_options(Mapping::Search),
    );
    // The four-center saddle is 67 kcal/mol above acetaldehyde.
    assert!(get_lowest(&result).formed.len() == 2 && get_lowest(&result).barrier < 30.0);
}

#[test]
fn a_distant_spectator_is_docked() {
    let reaction = read_example_reaction();
    let add_anion =
        |structure: &Structure| Structure::join(&[structure.clone(), parse_structure("Cl 0 0 40")]).unwrap();
    let solvated =
        Reaction::new(add_anion(reaction.reactant()), add_anion(reaction.product()), Some(-1), None).unwrap();
    let result =
        search_on(&solvated, &Options::default(), &mut create_xtb(&solvated), |it| it.max_conformers = 3);
    assert!((0..11).any(|atom| get_lowest(&result).structure.distance(atom, 11) < 3.0));
}

#[test]
fn an_identity_substitution_exchanges_the_given_bonds() {
    let reaction = read_named_reaction("identity-sn2");
    let (guess, result) =
        (generate_first_guess(&reaction), search_with(&reaction, &build_mapping_options(Mapping::Given)));
    assert_eq!((&get_lowest(&result).broken, &get_lowest(&result).formed), (&guess.broken, &guess.formed));
}

#[test]
fn a_saddle_toward_another_stereoisomer_is_not_confirmed() {
    let (inversion, retention) = (read_named_reaction("sn2"), read_named_reaction("sn2-retention"));
    let backside = get_lowest(&search(&inversion)).structure.clone();
    let start_at_backside =
        |search_options: &mut SearchOptions| search_options.start = Some(backside.clone());
    let result = search_on(&retention, &Options::default(), &mut create_xtb(&retention), start_at_backside);
    assert!(result.saddles.is_empty());
    assert!(matches!(result.attempts[0].outcome, Outcome::OtherStereoisomer(_)), "{}", result.attempts[0]);
}

#[test]
fn an_amide_rotates_through_a_perpendicular_saddle_that_the_path_method_finds() {
    let result = search(&read_case("amide-rotation", 1));
    let saddle = get_lowest(&result);
    assert!((50.0..130.0).contains(&measure_dihedral(&saddle.structure, [0, 1, 3, 4])));
    assert!((12.0..25.0).contains(&saddle.barrier) && saddle.broken.is_empty() && saddle.formed.is_empty());
}

/// GFN2-xTB has a shallow minimum at the cyclohexane-1,4-diyl.
#[test]
fn a_two_step_reaction_reports_its_intermediate_and_both_saddles() {
    let reaction = read_named_reaction("cope");
    let result =
        search_on(&reaction, &Options::default(), &mut create_xtb(&reaction), |it| it.max_candidates = 1);
    let intermediate = &result.intermediates[0];
    assert!(result.saddles.is_empty() && intermediate.broken.is_empty());
    assert_eq!(intermediate.formed, generate_first_guess(&reaction).formed);
    assert!(intermediate.saddle_energies.iter().all(|&energy| energy > Some(intermediate.energy)));
}

#[test]
fn a_ring_flip_reports_its_twist_boat() {
    let reaction = read_case("ring-flip", 1);
    let result =
        search_on(&reaction, &Options::default(), &mut create_xtb(&reaction), |it| it.max_candidates = 2);
    assert!(result.saddles.is_empty());
    assert!((2.0..8.0).contains(&result.intermediates[0].relative_energy));
    assert!(
        result.describe_failure().contains("met an intermediate: C7H14"),
        "{}",
        result.describe_failure()
    );
}

#[test]
fn a_barrierless_association_is_reported() {
    let ammonia = "N 0 0 0; H 0.94 0 -0.38; H -0.47 0.814 -0.38; H -0.47 -0.814 -0.38";
    let apart = parse_structure(&format!("{ammonia}; B 0 0 6; H -1.19 0 6; H 0.595 1.03 6; H 0.595 -1.03 6"));
    let adduct = parse_structure(&format!(
        "{ammonia}; B 0 0 1.65; H -1.17 0 1.96; H 0.585 1.013 1.96; H 0.585 -1.013 1.96"
    ));
    let reaction = Reaction::new(apart, adduct, None, None).unwrap();
    let result =
        search_on(&reaction, &Options::default(), &mut create_xtb(&reaction), |it| it.max_candidates = 1);
    assert!(result.saddles.is_empty());
    assert!(matches!(result.notes[..], [SearchNote::NoBarrier(Role::Reactant)]), "{:?}", result.notes);
}

#[test]
fn a_lower_conformer_displaces_the_first_saddle() {
    let reaction = read_reaction_from_set("tests/data/textbook.xyz", "oxy-cope");
    let several = search_with(&reaction, &build_options(|options| options.guesses = 3));
    assert!(several.saddles.len() == 3 && several.saddles.is_sorted_by(|a, b| a.energy <= b.energy));
    assert!(several.attempts.iter().any(|attempt| matches!(attempt.source, Source::Conformer(_))));
    assert!(
        several
            .saddles
            .iter()
            .array_combinations()
            .all(|[a, b]| compute_rmsd(&a.structure, &b.structure) > 0.05)
    );
    approx::assert_abs_diff_eq!(
        get_lowest(&search(&reaction)).energy,
        several.saddles[0].energy,
        epsilon = 3e-4
    );
}

#[test]
fn failed_evaluations_are_survived_and_a_stop_ends_the_search() {
    let reaction = read_example_reaction();
    let (mut xtb, mut call_count) = (create_xtb(&reaction), 0);
    let mut unreliable = |positions: &[Point]| {
        call_count += 1;
        if call_count % 7 == 3 {
            Err(PotentialError::Failed("no SCF".into()))
        } else {
            xtb.evaluate(positions)
        }
    };
    let result = search_on(&reaction, &Options::default(), &mut unreliable, |_| ());
    assert_eq!((result.saddles.len(), result.gradient_count), (1, call_count));

    let mut call_count = 0;
    let mut stopping = |positions: &[Point]| {
        call_count += 1;
        if call_count == 5 { Err(PotentialError::Stopped) } else { xtb.evaluate(positions) }
    };
    let stopped = search_on(&reaction, &Options::default(), &mut stopping, |_| ());
    assert!(stopped.was_stopped && stopped.saddles.is_empty() && call_count == 5);

    let limited = search_on(&reaction, &Options::default(), &mut xtb, |it| it.max_gradients = Some(10));
    assert!(limited.was_stopped && limited.describe_failure().contains("stopped after 10 gradients"));
}

#[test]
fn a_screening_potential_takes_the_search_and_the_main_one_confirms() {
    let reaction = read_case("ester-hydrolysis", 2);
    let settings = XtbSettings { method: XtbMethod::Gfn1, ..XtbSettings::new(reaction.state()) };
    let mut cheap = Xtb::new(reaction.reactant().elements(), &settings).unwrap();
    let (options, search_options) = (Options::default(), SearchOptions::default());
    let screened = MODEL
        .find_ts(
            &reaction,
            &options,
            &search_options,
            &mut create_xtb(&reaction),
            Some(&mut cheap),
            &mut |_| (),
        )
        .unwrap();
    let direct = search(&reaction);
    approx::assert_abs_diff_eq!(get_lowest(&screened).energy, get_lowest(&direct).energy, epsilon = 3e-3);
    assert!(screened.gradient_count < direct.gradient_count && screened.screening_gradient_count > 0);
}
