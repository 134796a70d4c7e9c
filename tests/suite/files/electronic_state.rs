//! The total charge and multiplicity of a reaction whose endpoints are several files.

use super::*;

const NO_OVERRIDES: StatedState = StatedState { charge: None, multiplicity: None };

/// The charge, the multiplicity, and whether that was assumed.
fn summarize(reaction: Result<Reaction>) -> (i32, u32, bool) {
    let reaction = reaction.unwrap();
    (reaction.state().charge, reaction.state().multiplicity, reaction.multiplicity_assumption().is_some())
}

fn parse_molfiles(reactants: &[&str], products: &[&str], overrides: StatedState) -> Result<Reaction> {
    let load =
        |names: &[&str]| names.iter().map(|name| load_sample(&format!("states/{name}.mol"))).collect_vec();
    let (reactants, products) = (load(reactants), load(products));
    let [reactants, products] =
        [&reactants, &products].map(|texts| texts.iter().map(String::as_str).collect_vec());
    parse_reaction(&reactants, &products, overrides)
}

/// OH + OH on both endpoints, with these comments.
fn parse_hydroxyl_pairs(comments: [&str; 4], overrides: StatedState) -> Result<Reaction> {
    let [a, b, c, d] = comments.map(|comment| replace_comment(HYDROXYL, comment));
    parse_reaction(&[&a, &b], &[&c, &d], overrides)
}

#[test]
fn spins_couple_on_both_endpoints() {
    let resolve = |reactants, products| summarize(parse_molfiles(reactants, products, NO_OVERRIDES));
    assert_eq!(resolve(&["methane", "o2"], &["methyl", "ho2"]), (0, 3, false));
    assert_eq!(resolve(&["methyl", "ho2"], &["methane", "o2"]), (0, 3, false));
    assert_eq!(resolve(&["n", "h2"], &["nh", "h"]), (0, 4, false));
    assert_eq!(resolve(&["h", "h"], &["h2"]), (0, 1, false));
    assert_eq!(resolve(&["nh", "h"], &["h", "nh"]), (0, 2, true));
    assert_eq!(resolve(&["n", "h"], &["h", "n"]), (0, 3, true));
    assert_eq!(resolve(&["n", "h"], &["nh"]), (0, 3, false));
    assert_error(
        parse_hydroxyl_pairs(["0 2", "0 2", "0 6", "0 2"], NO_OVERRIDES),
        "1 or 3 but the product has multiplicity 5 or 7",
    );
    assert_error(
        parse_hydroxyl_pairs(["0 2", "charge=0 mult=1", "", ""], NO_OVERRIDES),
        "reactant 2: multiplicity 1 is impossible",
    );
}

#[test]
fn an_unstated_charge_is_not_zero() {
    let water = replace_comment(WATER, "charge=0");
    assert_error(parse_reaction(&[&water, HYDROXYL], &[WATER, HYDROXYL], NO_OVERRIDES), "odd electron count");
    assert_error(parse_hydroxyl_pairs(["charge=-1", "", "", ""], NO_OVERRIDES), "odd electron count");
    assert_error(
        parse_hydroxyl_pairs(["-1 1", "-1 1", "-1 1", "1 1"], NO_OVERRIDES),
        "charge -2 but the product has charge 0",
    );

    let hydroxide = replace_comment(HYDROXYL, "charge=-1");
    let reaction = parse_reaction(&[&water, HYDROXYL], &[&hydroxide, WATER], NO_OVERRIDES).unwrap();
    assert_eq!(
        [reaction.find_stated_charge(&[0, 1, 2]), reaction.find_stated_charge(&[4, 3])],
        [Some(0), Some(-1)]
    );
    assert_eq!(summarize(Ok(reaction)), (-1, 1, false));
    let radical = replace_comment(HYDROXYL, "doublet");
    assert_eq!(
        summarize(parse_reaction(&[WATER, &radical], &[WATER, HYDROXYL], NO_OVERRIDES)),
        (0, 2, false)
    );
}

#[test]
fn an_assumed_multiplicity_is_reported() {
    let dioxygen = "2\n\nO 0 0 0\nO 0 0 1.21\n";
    assert_eq!(summarize(parse_reaction(&[WATER], &[WATER], NO_OVERRIDES)), (0, 1, false));
    assert_eq!(summarize(parse_reaction(&[WATER, dioxygen], &[dioxygen, WATER], NO_OVERRIDES)), (0, 1, true));
    let [methane, methyl, hydroperoxyl] =
        ["methane", "methyl", "ho2"].map(|name| load_sample(&format!("states/{name}.mol")));
    assert_eq!(
        summarize(parse_reaction(&[&methane, dioxygen], &[&methyl, &hydroperoxyl], NO_OVERRIDES)),
        (0, 3, true)
    );
    assert_eq!(summarize(parse_hydroxyl_pairs([""; 4], NO_OVERRIDES)), (0, 1, true));
    assert_eq!(summarize(parse_hydroxyl_pairs(["0 2", "", "", ""], NO_OVERRIDES)), (0, 1, true));
    let triplet = StatedState { multiplicity: Some(3), ..NO_OVERRIDES };
    assert_eq!(summarize(parse_hydroxyl_pairs(["0 2"; 4], triplet)), (0, 3, false));
    // The stated singlet belongs to the neutral molecule.
    let (water, cation) = (replace_comment(WATER, "0 1"), StatedState { charge: Some(1), ..NO_OVERRIDES });
    assert_eq!(summarize(parse_reaction(&[&water], &[&water], cation)), (1, 2, true));
}

#[test]
fn a_molfile_from_xtb_has_its_total_charge_on_the_first_atom() {
    for overrides in [NO_OVERRIDES, StatedState { charge: Some(-1), ..NO_OVERRIDES }] {
        let names = ["xtb-methoxide", "methane"];
        assert_eq!(summarize(parse_molfiles(&names, &names, overrides)), (-1, 1, false));
    }
    let unmarked = load_sample("states/xtb-methoxide.mol").replace("M  CHG  1   1  -1\n", "");
    assert_error(parse_reaction(&[&unmarked], &[&unmarked], NO_OVERRIDES), "hydrogens are missing, as at O2");
    let doublet = StatedState { multiplicity: Some(2), ..NO_OVERRIDES };
    assert_eq!(summarize(parse_reaction(&[&unmarked], &[&unmarked], doublet)), (0, 2, false));
}

#[test]
fn rdkit_carbenes_with_a_donor_are_singlets() {
    let format_carbene = |program: &str, substituent: &str, length: f64| {
        let format_atom = |x: f64, y: f64, symbol: &str| format!("{x:10.4}{y:10.4}    0.1000 {symbol}\n");
        let atoms = [(0.0, 0.0, "C"), (0.8, 0.6, substituent), (-0.8, 0.6, substituent)];
        let atoms = atoms.map(|(x, y, symbol)| format_atom(length * x, length * y, symbol)).concat();
        format!("\n{program}\n\n  3  2  0999 V2000\n{atoms}  1  2  1\n  1  3  1\nM  RAD  1   1   3\nM  END\n")
    };
    let files = [("RDKit", "Cl", 1.72), ("RDKit", "H", 1.08), ("Marvin", "Cl", 1.72)];
    let multiplicities = files.map(|(program, substituent, length)| {
        parse_file(format_carbene(program, substituent, length)).unwrap().state.multiplicity
    });
    assert_eq!(multiplicities, [1, 3, 3].map(Some));
}

#[test]
fn the_public_fields_of_each_file_give_the_same_decision() {
    let rebuild = |name: &str| {
        let stated = parse_file(load_sample(&format!("states/{name}.mol"))).unwrap();
        StatedStructure::new(stated.structure, stated.state)
    };
    let reaction =
        Reaction::from_stated(&["methane", "o2"].map(rebuild), &["methyl", "ho2"].map(rebuild), NO_OVERRIDES);
    assert_eq!(summarize(reaction), (0, 3, false));
}
