//! MOL, SDF and Turbomole files, and the charge and spin that files state.

use std::path::Path;

use itertools::Itertools;
use oard::io::{format_frame, read_reaction, read_structure};
use oard::{Result, Structure};
use proptest::prelude::*;

use crate::support::*;

const SAMPLES: [&str; 3] = ["ethyl-formate.sdf", "ethyl-formate-v3000.mol", "coord"];

fn load_sample(name: &str) -> String {
    read_text(&format!("tests/data/formats/{name}"))
}

/// The file's name says nothing of its format.
fn parse_file(text: &str) -> Result<Structure> {
    read_structure(Path::new(&TestDirectory::new().write("file", text)))
}

/// The charge and multiplicity of an endpoint that consists of these files.
fn parse_state(texts: &[&str]) -> Result<(i32, u32)> {
    let directory = TestDirectory::new();
    let files = texts
        .iter()
        .enumerate()
        .map(|(name, text)| directory.write(&name.to_string(), text).into())
        .collect_vec();
    read_reaction(&files, &files, None, None)
        .map(|reaction| (reaction.state().charge, reaction.state().multiplicity))
}

fn assert_rejected(text: &str, cause: &str) {
    let message = parse_state(&[text]).expect_err(text).to_string();
    assert!(message.contains(cause), "{cause:?} is not in: {message}");
}

fn is_ethyl_formate(actual: &Structure) -> bool {
    let expected = read_geometry(REACTANT);
    actual.elements() == expected.elements()
        && get_points(actual).iter().zip(get_points(&expected)).all(|(a, b)| (a - b).norm() < 1e-4)
}

/// A V2000 record with single bonds, in its exact columns.
fn format_molfile(structure: &Structure, properties: &str) -> String {
    let (atoms, bonds) = (structure.elements().iter().zip(get_points(structure)), list_bonds(structure));
    let counts = format!("{:3}{:3}  0  0  0  0  0  0  0  0999 V2000\n", atoms.len(), bonds.len());
    let atoms = atoms
        .map(|(element, p)| format!("{:10.4}{:10.4}{:10.4} {element:<3} 0  0\n", p.x, p.y, p.z))
        .join("");
    let bonds = bonds.iter().map(|[i, j]| format!("{:3}{:3}  1  0\n", i + 1, j + 1)).join("");
    format!("\n\n\n{counts}{atoms}{bonds}{properties}M  END\n")
}

#[test]
fn every_format_gives_the_same_geometry_however_it_was_saved() {
    for text in SAMPLES.map(load_sample) {
        let respaced = text.lines().map(|line| line.split_whitespace().join("\t")).join("\n");
        let others = [
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}"),
            format!("\n\n{text}\n\n"),
            text.trim().into(),
        ];
        for variant in others.into_iter().chain([respaced, text.to_lowercase(), text.to_uppercase(), text]) {
            assert!(is_ethyl_formate(&parse_file(&variant).expect(&variant)), "{variant}");
        }
    }
    let unstamped = load_sample(SAMPLES[0]).replace("999 V2000", "  1");
    assert!(!unstamped.contains("V2000") && is_ethyl_formate(&parse_file(&unstamped).unwrap()));
    let continued = load_sample(SAMPLES[1]).replace("M  V30 2 C ", "M  V30 2 C -\nM  V30 ");
    assert!(continued != load_sample(SAMPLES[1]) && is_ethyl_formate(&parse_file(&continued).unwrap()));
    let reactant = read_geometry(REACTANT);
    let rows = reactant
        .elements()
        .iter()
        .zip(get_points(&reactant))
        .map(|(element, p)| format!("{} {} {} {element} f\n", p.x, p.y, p.z));
    assert!(is_ethyl_formate(
        &parse_file(&format!("# note\n$coord angs\n{}$end", rows.collect::<String>())).unwrap()
    ));
}

#[test]
fn adjacent_fields_are_split_by_column() {
    let hydroxyl = format_molfile(
        &transform_positions(&parse_structure("O 0 0 0; H 0.97 0 0"), |_, point| point.add_scalar(-1200.0)),
        "M  RAD  1   1   2\n",
    );
    assert!((parse_file(&hydroxyl).unwrap().distance(0, 1) - 0.97).abs() < 1e-4);
    let water = parse_structure("O 0 0 0.12; H 0 0.76 -0.47; H 0 -0.76 -0.47");
    let waters = Structure::join(&vec![water; 55]).unwrap();
    let text = format_molfile(&waters, "");
    assert!(text.contains("165110  0") && text.contains("\n100101  1"));
    assert_eq!(parse_file(&text).unwrap().formula(), "H110O55");
}

#[test]
fn one_file_may_hold_both_endpoints() {
    let directory = TestDirectory::new();
    for text in SAMPLES.map(load_sample) {
        let both = directory.write("both", text.repeat(2));
        let reaction = read_reaction(&[both.clone().into()], &[], None, None).unwrap();
        assert!(is_ethyl_formate(reaction.reactant()) && is_ethyl_formate(reaction.product()));
        assert!(read_structure(Path::new(&both)).unwrap_err().to_string().contains("several frames"));
    }
}

#[test]
fn charge_and_spin_come_from_the_file() {
    let hydroxyl = parse_structure("O 0 0 0; H 0.97 0 0");
    let xyz = |comment: &str| format_frame(&hydroxyl, &[]).replacen("\n\n", &format!("\n{comment}\n"), 1);
    let coord = |groups: &str| format!("$coord\n0 0 0 o\n1.83 0 0 h\n{groups}\n$end\n");
    let anion = format_molfile(&hydroxyl, "M  CHG  1   1  -1\n");
    let radical = format_molfile(&hydroxyl, "M  RAD  1   1   2\n");
    for (text, expected) in [
        (load_sample("ketyl.mol"), (-1, 2)),
        (load_sample("ketyl-v3000.mol"), (-1, 2)),
        (anion.clone(), (-1, 1)),
        (radical.clone(), (0, 2)),
        (format_molfile(&hydroxyl, "").replace("O   0  0", "O   0  5"), (-1, 1)),
        (format_molfile(&hydroxyl, "") + ">  <Charge>  (1)\n1\n\n> <multiplicity>\n3\n\n$$$$\n", (1, 3)),
        (coord("$eht charge=1 unpaired=2"), (1, 3)),
        (coord("$chrg -1"), (-1, 1)),
        (xyz("1 3"), (1, 3)),
        (xyz("Charge: -1 energy: -75.8"), (-1, 1)),
        (xyz("chrg=1 uhf=2"), (1, 3)),
    ] {
        assert_eq!(parse_state(&[&text]).expect(&text), expected, "{text}");
    }
    assert_eq!(parse_state(&[&anion, &radical, &load_sample(SAMPLES[0])]).unwrap(), (-1, 2));
    assert_rejected(&xyz("12 500"), "odd electron count");
    assert_rejected(&coord("$eht charge=0 unpaired=0"), "impossible with 9 electrons");
    assert_rejected(&(anion + "> <charge>\n1\n"), "add up to -1");
    // A neutral molecule's file says nothing of the ion beside it.
    assert!(parse_state(&[&load_sample(SAMPLES[0]), &xyz("")]).is_err());
}

#[test]
fn invalid_records_are_rejected_with_the_cause() {
    assert_rejected(&load_sample("drawing.mol"), "flat 2D drawing");
    assert_rejected(&load_sample("drawing.mol").replace("2D", "3D"), "flat 2D drawing");
    assert_rejected(&load_sample("no-hydrogens.mol"), "hydrogens are missing, as at C2, C4, C5");
    assert_rejected(&format_molfile(&parse_structure("Cl 0 0 0"), ""), "hydrogens are missing");
    assert_rejected(&load_sample(SAMPLES[0]).replace(" C  ", " R# "), "line 6: unknown element");
    assert_rejected(&load_sample(SAMPLES[0]).replace(" 11 10", "999 10"), "limit of 500");
    assert_rejected(&load_sample(SAMPLES[1]).replace("COUNTS 11", "COUNTS 12"), "COUNTS");
    assert_rejected(&load_sample("coord").replace("$end", "$periodic 3\n$end"), "periodic");
    assert_rejected(&load_sample("coord").replace("$coord", "$coord angs"), "Bohr given as");
    assert_rejected("$title\n$coord file=coord\n$end\n", "another file");
    assert_eq!(
        parse_state(&[&format_molfile(&parse_structure("O 0 0.12 0; H 0.76 -0.47 0; H -0.76 -0.47 0"), "")])
            .unwrap(),
        (0, 1)
    );
}

proptest! {
    #![proptest_config(create_seeded_config(256))]

    #[test]
    fn a_truncated_file_is_complete_or_rejected(name in proptest::sample::select(&SAMPLES[..]), cut: prop::sample::Index) {
        let text = load_sample(name);
        prop_assert!(parse_file(&text[..cut.index(text.len())]).ok().is_none_or(|actual| is_ethyl_formate(&actual)));
    }
}
