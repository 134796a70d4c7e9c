//! Per-atom columns, periodic cells and quoting.

use oard::io::format_frame;

use super::*;

fn format_water(properties: &str, columns: [&str; 3]) -> String {
    let rows = WATER.lines().skip(2).zip(columns).map(|(atom, extra)| format!("{atom} {extra}\n")).join("");
    format!("3\nProperties=species:S:1:pos:R:3:{properties}\n{rows}")
}

#[test]
fn properties_name_the_columns() {
    let rows = "15.999 0 0 0.12 8\n1.008 0 0.76 -0.47 1\n1.008 0 -0.76 -0.47 1\n";
    assert_eq!(parse_xyz(format!("3\nProperties=mass:R:1:pos:R:3:Z:I:1\n{rows}")), parse_xyz(WATER));
    assert_error(
        parse_file(format_water("forces:R:3", ["0 0 0", "0 0", "0 0 0"])),
        "line 4: Properties declares 7 columns",
    );
    assert_error(parse_file(replace_comment(WATER, "Properties=species:S:1:forces:R:3")), "pos:R:3");
}

#[test]
fn per_atom_charges_and_moments_give_the_state() {
    for (properties, columns, expected) in [
        ("initial_magmoms:R:1", ["1.0", "1.0", "0.0"], (None, Some(3))),
        ("initial_magmoms:R:1", ["0.0", "1.0", "-1.0"], (None, Some(1))),
        ("initial_magmoms:R:3", ["0 0 -1", "0 0 -1", "0 0 0"], (None, Some(3))),
        ("initial_charges:R:1", ["-1.0", "0.0", "0.0"], (Some(-1), None)),
        ("initial_charges:R:1:initial_magmoms:R:1", ["0 0"; 3], (None, None)),
        ("charges:R:1", ["0.12", "0.44", "0.439"], (Some(1), None)),
        ("initial_charges:R:1 charge=2", ["0"; 3], (Some(2), None)),
    ] {
        let state = parse_file(format_water(properties, columns)).unwrap().state;
        assert_eq!((state.charge, state.multiplicity), expected, "{properties}");
    }
    assert_error(parse_file(format_water("initial_charges:R:1", ["0.5", "0", "0"])), "add up to 0.500");
    assert_error(parse_file(format_water("initial_charges:R:1 charge=0", ["-1", "0", "0"])), "add up to -1");
    assert_error(parse_file(format_water("initial_magmoms:R:1 mult=1", ["2", "0", "0"])), "multiplicity 3");
}

#[test]
fn a_system_bonded_through_its_cell_is_rejected() {
    let format_chain =
        |keys: &str| format!("2\nLattice=\"2.56 0 0 0 9 0 0 0 9\" {keys}\nC 0 0 0\nC 1.2 0 0\n");
    assert_error(parse_file(format_chain("")), "bonded through the cell");
    assert_error(parse_file(format_chain("pbc=[T, F, F]")), "bonded through the cell");
    assert!(parse_file(format_chain("pbc=\"F T T\"")).is_ok());
    assert_error(
        parse_file("1\nLattice=[[0,1.8,1.8],[1.8,0,1.8],[1.8,1.8,0]]\nCu 0 0 0\n"),
        "bonded through the cell",
    );
    assert_error(parse_file(replace_comment(WATER, "Lattice=\"9 0 0 9 0 0 0 0 9\"")), "linearly independent");
}

#[test]
fn values_are_quoted_where_the_specification_requires() {
    let frame =
        format_frame(&parse_xyz(WATER), &[("id", "3',5'-cAMP"), ("formed", "1-11,4-12"), ("role", "ts")]);
    assert_eq!(
        frame.lines().nth(1),
        Some(r#"id="3',5'-cAMP" formed="1-11,4-12" role=ts Properties=species:S:1:pos:R:3"#)
    );
}

#[test]
fn quoted_and_unquoted_ids_are_read() {
    for (text, expected) in [
        ("id=3',5'-cAMP", "3',5'-cAMP"),
        (r"id=C/C=C\C", r"C/C=C\C"),
        ("id=[3,3]-shift", "[3,3]-shift"),
        ("id=[OH-].CCl", "[OH-].CCl"),
        ("id=5\"", "5\""),
        ("id=my reaction 1", "my reaction 1"),
        ("id=\"a\" free text", "a"),
        ("id='a b'", "a b"),
        ("ID = \"a \\\"b\\\" \\\\\"", "a \"b\" \\"),
        ("\"id\"=#1", "#1"),
    ] {
        let fields = parse_frames(replace_comment(WATER, &format!("{text} formed=1-11,4-12 role=ts")))
            .remove(0)
            .fields;
        assert_eq!(
            [fields.get("id"), fields.get("formed"), fields.get("role")],
            [expected, "1-11,4-12", "ts"].map(Some)
        );
    }
}

proptest! {
    #![proptest_config(create_seeded_config(128))]

    #[test]
    fn any_id_survives_a_round_trip(id in "[ -~é\n]{0,12}") {
        let frame = parse_frames(format_frame(&parse_xyz(WATER), &[("id", &id), ("role", "ts")])).remove(0);
        prop_assert_eq!((frame.fields.get("id"), frame.fields.get("role")), (Some(&id[..]), Some("ts")));
        prop_assert_eq!((frame.fields.charge().unwrap(), frame.fields.multiplicity().unwrap()), (None, None));
    }

    #[test]
    fn wrapped_molecules_are_made_whole(offset in prop::array::uniform3(-20.0..20.0), skew in -5.0..5.0) {
        let lattice = nalgebra::Matrix3::new(18.0, skew, 0.0, 0.0, 17.0, skew, 0.0, 0.0, 19.0);
        let water = parse_structure("O 2 0 3.6; H 2 0.76 4.2; H 2 -0.76 4.2");
        let complex = Structure::join(&[read_geometry(REACTANT), water]).unwrap();
        let wrap = |point: Point| lattice * (lattice.try_inverse().unwrap() * point).map(|x: f64| x.rem_euclid(1.0));
        let wrapped = transform_positions(&complex, |_, point| wrap(point + Point::from(offset)));
        let frame = format_frame(&wrapped, &[("Lattice", &lattice.iter().join(" "))]);
        assert_same_distances(&parse_xyz(frame), &complex);
    }
}
