//! Gaussian, ORCA, PDB and mol2 files.

use super::*;

const SAMPLES: [&str; 8] = [
    "ethyl-formate.gjf",
    "ethyl-formate-z-matrix.gjf",
    "ethyl-formate.log",
    "ethyl-formate.inp",
    "ethyl-formate-internal.inp",
    "ethyl-formate.out",
    "ethyl-formate.pdb",
    "ethyl-formate.mol2",
];
const WATER_ATOMS: &str = "O 0 0 0.12\nH 0 0.76 -0.47\nH 0 -0.76 -0.47\n";

fn parse_state(text: &str) -> (Option<i32>, Option<u32>) {
    let state = parse_file(text).expect(text).state;
    (state.charge, state.multiplicity)
}

fn format_gaussian(route: &str, molecule: &str) -> String {
    format!("! comment\n%chk=a.chk\n#p {route}\n\ntitle\n\n{molecule}\n")
}

#[test]
fn every_format_gives_the_same_geometry_and_chirality() {
    let expected = read_geometry(REACTANT);
    for text in SAMPLES.map(load_sample) {
        for variant in [
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}"),
            format!("\n{text}\n\n"),
            text.trim_end().into(),
            text,
        ] {
            let actual = parse_file(&variant).expect(&variant).structure;
            assert_same_distances(&actual, &expected);
            assert!(
                (compute_signed_volume(&actual, [4, 8, 9, 10])
                    - compute_signed_volume(&expected, [4, 8, 9, 10]))
                .abs()
                    < 0.01
            );
        }
    }
}

#[test]
fn gaussian_molecule_specifications_are_read() {
    for (route, molecule) in [
        ("hf", format!("1 2\n{WATER_ATOMS}\n--Link1--\n# geom=check\n\ntitle\n\n0 1\n")),
        ("hf", "1,2\n8,0,0.,0.,0.12\n1,-1,0.,0.76,-0.47 ! frozen\nBq 0 0 5\n1,0,0.,-0.76,-0.47".into()),
        (
            "oniom(hf:uff)",
            "1 2 0 1 0 1\nO-O_3--0.8 0 0 0 0.12 H\nH-H_ 0 0.76 -0.47 L H-H_ 1\nH 0 0. -0.76 -0.47 L".into(),
        ),
        ("hf units=au", "1 2\nO 0 0 0.2268\nH 0 y z\nH 0 -y z\n\ny=1.4362\n\nz=-0.8882".into()),
        (
            "hf",
            "1 2\nO\nX 1 1.\nH 1 r 2 a\nH 1 r 2 a 3 180. 0\n  Variables:\nr 0.96213\n  Constants:\na 52.177"
                .into(),
        ),
    ] {
        let text = format_gaussian(route, &molecule);
        assert_same_distances(&parse_file(&text).expect(&text).structure, &parse_xyz(WATER));
        assert_eq!(parse_state(&text), (Some(1), Some(2)));
    }
    for (molecule, expected) in [
        ("0 1\nO\nH 1 r", "line 9: the variable r has no value"),
        ("0 1\nO\nH 2 1.0", "must refer to different atoms from 1 to 1"),
        ("0 1\nHe 0 0 0\nTv 3 0 0", "periodic"),
        ("0 1", "checkpoint"),
    ] {
        assert_error(parse_file(format_gaussian("hf", molecule)), expected);
    }
}

#[test]
fn a_qst2_input_has_both_endpoints_and_fragments_have_charges() {
    let molecule = "-1 1 -1 1 0 1\nF(Fragment=1) 0 0 3\nO(Fragment=2) 0 0 0.12\nH(Fragment=2) 0 0.76 -0.47\nH(Fragment=2) 0 -0.76 -0.47\n";
    let text = format_gaussian(
        "opt=QST2",
        &format!("{molecule}\nproduct\n\n{}", molecule.replace("0 0 3", "0 0 4")),
    );
    let reaction = parse_reaction(&[&text], &[], StatedState::default()).unwrap();
    assert_eq!(
        [reaction.reactant(), reaction.product()].map(|endpoint| get_points(endpoint)[0].z),
        [3.0, 4.0]
    );
    assert_eq!(
        [reaction.find_stated_charge(&[0]), reaction.find_stated_charge(&[1, 2, 3])],
        [Some(-1), Some(0)]
    );
}

#[test]
fn outputs_give_the_state_of_the_whole_system() {
    let fragments =
        " Charge = -1 Multiplicity = 2 in supermolecule\n Charge =  0 Multiplicity = 1 in fragment  1.";
    assert_eq!(
        parse_state(&load_sample("ethyl-formate.log").replace(" Charge =  0 Multiplicity = 1", fragments)),
        (Some(-1), Some(2))
    );
    let orca = load_sample("ethyl-formate.out");
    assert_eq!(parse_state(&orca.replace("....    1", "....    3")), (Some(0), Some(3)));
    assert_eq!(
        parse_state(&orca.replace("....", "").replace("xyzfile 0 1", "xyzfile 1 2")),
        (Some(1), Some(2))
    );
}

#[test]
fn orca_coordinate_blocks_are_read() {
    let directory = TestDirectory::new();
    directory.write("water 1.xyz", WATER);
    for text in [
        format!("*XYZ 1 2 # cation\n{}*", WATER_ATOMS.trim_end()),
        format!("%coords\n CTyp xyz\n Charge 1\n Mult=2;\n coords\n{WATER_ATOMS} end\nend\n"),
        "* xyz 1 2\nO(1) 0$ 0 0.2268\n newgto\n S 1\n 1 0.3 1.0\n end\nH 0 1.4362 -0.8882\nDA 0 0 3\nO : 0 0 6\nQ -1 0 0 9\nH 0 -1.4362 -0.8882\n*\n! Bohrs\n".into(),
        "* gzmt 1 2\nO\nH 1 0.96213\nH 1 0.96213 2 104.354\n*\n".into(),
        "! HF\n* xyzfile 1 2 water 1.xyz\n".into(),
    ] {
        let stated = read_stated_structure(Path::new(&directory.write("job.inp", &text)), StatedState::default()).expect(&text);
        assert_same_distances(&stated.structure, &parse_xyz(WATER));
        assert_eq!(stated.state, StatedState { charge: Some(1), multiplicity: Some(2) });
    }
    assert_error(parse_file("* xyzfile 0 1 absent.xyz\n"), "absent.xyz");
}

#[test]
fn pdb_records_are_read() {
    let text = load_sample("ethyl-formate.pdb");
    let first_atom = text.lines().nth(2).unwrap();
    let format_location = |code: &str| first_atom.replace(" UNL", &format!("{code}UNL"));
    let wrapped = first_atom.replace("   4.764", "  -5.236");
    for variant in [
        text.lines().map(|line| line.get(..54).unwrap_or(line)).join("\n"),
        text.replace(first_atom, &format!("{}\n{}", format_location("A"), format_location("B"))),
        text.replace("    1.000", "   10.000").replace(first_atom, &wrapped),
    ] {
        assert_same_distances(&parse_file(&variant).expect(&variant).structure, &read_geometry(REACTANT));
    }
    assert_eq!(parse_state(&text), (None, None));
    assert_eq!(parse_state(&text.replace(first_atom, &format!("{first_atom}1-"))), (Some(-1), None));
    assert_eq!(parse_state(&format!("REMARK   1 charge=1 mult=2\n{text}")), (Some(1), Some(2)));
    let models = format!("MODEL        1\n{}", text.replace("END", "ENDMDL")).repeat(2) + "END\n";
    assert_eq!(
        parse_reaction(&[&models], &[], StatedState::default()).unwrap().product().formula(),
        "C3H6O2"
    );
    assert_error(parse_file(format!("{}CA  {}", &first_atom[..12], &first_atom[16..54])), "may be Ca or C");
}

#[test]
fn mol2_types_and_charges_are_read() {
    let text = load_sample("ethyl-formate.mol2");
    let gaff = text
        .replace("O.3", "os ")
        .replace("C.2", "ca ")
        .replace("C.3", "c3 ")
        .replace(" H     1", " ho    1");
    assert_same_distances(&parse_file(gaff).unwrap().structure, &read_geometry(REACTANT));
    assert_eq!(parse_state(&text), (None, None));
    assert_eq!(parse_state(&text.replacen("UNL1  0.0000", "UNL1 -0.4990", 2)), (Some(-1), None));
    assert_eq!(parse_state(&format!("{text}@<TRIPOS>UNITY_ATOM_ATTR\n1 1\ncharge 1\n")), (Some(1), None));
}

#[test]
fn a_truncated_file_gives_all_atoms_or_an_error() {
    // A Gaussian input or a PDB file has no atom count or terminator; the other endpoint's formula exposes it.
    for text in SAMPLES
        .iter()
        .filter(|name| !name.ends_with(".gjf") && !name.ends_with(".pdb"))
        .map(|name| load_sample(name))
    {
        for length in (0..text.len()).step_by(11) {
            assert!(
                parse_file(&text[..length]).ok().is_none_or(|stated| stated.structure.formula() == "C3H6O2"),
                "{}",
                &text[..length]
            );
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(1000))]

    #[test]
    fn a_mutated_file_gives_finite_coordinates_or_an_error(
        sample: prop::sample::Index,
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6_usize, "[-0-9 \n.=*()é]{0,3}|-?[0-9]{9,20}|nan|1e308"), 1..4),
    ) {
        let others = ["ethyl-formate.sdf", "ketyl-v3000.mol", "coord", "states/n.mol"];
        let mut samples = SAMPLES.iter().chain(&others).map(|name| load_sample(name)).collect_vec();
        samples.push("1\nLattice=\"9 0 0 0 9 0 0 0 9\" Properties=Z:I:1:pos:R:3:masses:R:1 charge=-1 spin=1 0 3\n9 0 0 0 19\n".into());
        let mut characters = sample.get(&samples).chars().collect_vec();
        for (position, length, replacement) in edits {
            let start = position.index(characters.len());
            characters.splice(start..(start + length).min(characters.len()), replacement.chars());
        }
        let text: String = characters.into_iter().collect();
        if let Ok(reaction) = parse_reaction(&[&text], &[&text], StatedState::default()) {
            prop_assert!(get_points(reaction.reactant()).iter().all(|point| point.norm().is_finite()));
        }
    }
}
