//! The barrier estimate, and where it is withheld.

use serde_json::Value;

use crate::support::*;

#[test]
fn the_examples_barrier_is_near_the_measured_one() {
    // Ethyl formate's pyrolysis has a measured activation energy of about 48 kcal/mol.
    let barrier = generate_first_guess(&read_example_reaction()).barrier.unwrap();
    assert!((barrier.height - 48.0).abs() < 8.0 && (0.5..8.0).contains(&barrier.uncertainty), "{barrier:?}");

    let json: Value = serde_json::from_str(&get_oard_output(&["ts", REACTANT, PRODUCT, "--json"])).unwrap();
    approx::assert_abs_diff_eq!(
        json["guesses"][0]["barrier"]["height"].as_f64().unwrap(),
        barrier.height,
        epsilon = 1e-9
    );
    assert!(
        get_oard_output(&["ts", REACTANT, PRODUCT])
            .contains(&format!("barrier_estimate={:.2}", barrier.height))
    );
}

#[test]
fn the_barrier_is_withheld_outside_its_training_domain() {
    let forward = read_example_reaction();
    let addition = replace_endpoints(&forward, forward.product().clone(), forward.reactant().clone());
    let others = ["sn2", "thiol", "abstraction", "water-relay", "steroid"].map(read_named_reaction);
    for reaction in
        others.iter().chain([&addition, &read_reaction_from_set("tests/data/textbook.xyz", "aryl-claisen")])
    {
        assert_eq!(generate_first_guess(reaction).barrier, None, "{}", reaction.reactant().formula());
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn the_uncertainty_equals_the_mean_absolute_error() {
    let set = "../shared/data/rdb7-valid.xyz";
    let compute_normalized_error = |reference: &oard::io::Reference| {
        let barrier = generate_first_guess(&reference.reaction).barrier?;
        Some((barrier.height - reference.energies.barriers[0]?).abs() / barrier.uncertainty)
    };
    let normalized_errors: Vec<f64> =
        read_references(set).iter().step_by(4).filter_map(compute_normalized_error).collect();
    let mean = normalized_errors.iter().sum::<f64>() / normalized_errors.len() as f64;
    assert!(
        normalized_errors.len() > 250 && (0.75..1.3).contains(&mean),
        "{} with a mean of {mean}",
        normalized_errors.len()
    );
}

#[test]
fn a_sets_energies_give_the_reverse_barrier_in_any_unit() {
    let frame =
        |fields: &str, hydrogen: &str| format!("3\nid=a {fields}\nH {hydrogen} 0\nC 0 0 0\nN 1.16 0 0\n");
    let set = frame("role=reactant energy=-10.0", "-1.07 0")
        + &frame("role=ts energy=-8.0 barrier=48", "0.3 1.15")
        + &frame("role=product energy=-9.5", "2.16 0");
    assert_eq!(
        read_references(TestDirectory::new().write("set.xyz", set))[0].energies.barriers,
        [Some(48.0), Some(36.0)]
    );
}

#[test]
fn no_bimolecular_reactant_gets_a_barrier() {
    let mut bimolecular_count = 0;
    for oard::io::Reference { id, reaction, .. } in read_references(REACTIONS) {
        let reverse = replace_endpoints(&reaction, reaction.product().clone(), reaction.reactant().clone());
        for reaction in
            [reaction, reverse].iter().filter(|reaction| reaction.reactant().molecular_formulas().len() > 1)
        {
            assert_eq!(generate_first_guess(reaction).barrier, None, "{id}");
            bimolecular_count += 1;
        }
    }
    assert!(bimolecular_count >= 3, "{bimolecular_count}");
}

#[test]
fn only_confident_guesses_of_minimal_mappings_get_a_barrier() {
    let guesses =
        MODEL.generate(&read_example_reaction(), &build_options(|options| options.guesses = 20)).unwrap();
    let is_excluded =
        |guess: &&oard::Guess| guess.confidence < 0.5 || guess.broken.len() + guess.formed.len() > 3;
    assert!(guesses[0].barrier.is_some() && guesses.iter().filter(is_excluded).count() >= 2);
    assert!(guesses.iter().filter(is_excluded).all(|guess| guess.barrier.is_none()));
}
