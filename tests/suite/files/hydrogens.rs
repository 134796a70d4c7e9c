//! Structures without their hydrogens, and unsaturated species that resemble them.

use oard::Element;

use super::*;

fn validate(structure: Structure) -> Result<Reaction> {
    Reaction::new(structure.clone(), structure, Some(0), None)
}

#[test]
fn structures_without_hydrogens_are_rejected() {
    let remove_hydrogens = |structure: &Structure| {
        build_structure(
            structure
                .elements()
                .iter()
                .copied()
                .zip(get_points(structure))
                .filter(|(element, _)| *element != Element::H),
        )
    };
    for path in [REACTANT, PRODUCT] {
        assert_error(validate(remove_hydrogens(&read_geometry(path))), "hydrogens are missing");
    }
    for atoms in [
        // Benzene, methyl chloride, and ethanol with only its polar hydrogen.
        "C 1.39 0 0; C 0.695 1.204 0; C -0.695 1.204 0; C -1.39 0 0; C -0.695 -1.204 0; C 0.695 -1.204 0",
        "C 0 0 0; Cl 1.78 0 0",
        "C 1.17 -0.4 0; C 0 0.56 0; O -1.19 -0.23 0; H -1.95 0.38 0",
    ] {
        assert_error(validate(parse_structure(atoms)), "hydrogens are missing");
    }
}

#[test]
fn carbenes_radicals_and_carbon_oxides_are_accepted() {
    for atoms in [
        "O -2.45 0 0; C -1.29 0 0; C 0 0 0; C 1.29 0 0; O 2.45 0 0",
        "C 0 0 0; O 1.13 0 0",
        "C 0 0 0; N 1.17 0 0",
        // Acetylide and cyanide with the bond lengths that force fields may give.
        "H -1.06 0 0; C 0 0 0; C 1.52 0 0",
        "C 0 0 0; N 1.46 0 0",
        "C 0 0 0; C 1.24 0 0",
        "C -1.29 0 0; C 0 0 0; C 1.29 0 0",
        "C 0 0 0; Cl 1.41 0.99 0; Cl -1.41 0.99 0",
        "C 0 0 0; F 1.27 0 0",
        "C 0 0 0; Cl 1.65 0 0",
        "C 0 0 0.33; F 1.26 0 -0.07; F -0.63 1.09 -0.07; F -0.63 -1.09 -0.07",
        "C 0 0 0; C 1.34 0 0; F 2.06 1.1 0; F 2.06 -1.1 0",
        "C 0 0 0; O 1.04 0.81 0; O -1.04 0.81 0; H 1.86 0.3 0; H -1.86 0.3 0",
        "O 0 0 0; O 1.09 0.67 0; O -1.09 0.67 0",
        "Ru 0 0 0; C 1.63 0 0; Cl 0 2.35 0; Cl 0 -2.35 0",
    ] {
        validate(parse_structure(atoms)).expect(atoms);
    }
}
