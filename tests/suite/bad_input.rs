//! Bad input on the command line: an error that names the cause, and an existing output file that is unchanged.

use std::fs;

use crate::support::*;

fn assert_rejected(arguments: &[&str], cause: &str) {
    let directory = TestDirectory::new();
    let output = directory.write("output.xyz", "existing output");
    let result = run_oard(&[arguments, &["-o", &output]].concat());
    assert!(
        !result.succeeded && result.stdout.is_empty() && result.stderr.contains(cause),
        "expected {cause:?} in: {}",
        result.stderr
    );
    assert_eq!(read_text(&output), "existing output");
    assert_eq!(fs::read_dir(directory.path("")).unwrap().count(), 1);
}

#[test]
fn invalid_geometries_are_rejected() {
    let (directory, valid) = (TestDirectory::new(), read_text(REACTANT));
    let lines: Vec<&str> = valid.lines().collect();
    let with_first_atom = |atom: &str| valid.replace(lines[2], atom);
    let in_bohr = oard::io::format_frame(
        &transform_positions(&read_geometry(REACTANT), |_, point| point * 1.8897),
        &[],
    );
    let too_many_atoms: String = (0..501).map(|atom| format!("He {} 0 0\n", 3 * atom)).collect();
    for (text, cause) in [
        (
            with_first_atom(&lines[2].replace('O', "S")),
            "different atoms: the reactant is C3H6OS and the product is C3H6O2",
        ),
        (with_first_atom("Xx 0 0 0"), "line 3: unknown element \"Xx\""),
        (with_first_atom(&lines[3].replace('C', "O")), "atoms O1 and C2 overlap"),
        (with_first_atom("O 0 NaN 0"), "atom O1 has the coordinate NaN"),
        (with_first_atom("O 0 1,5 0"), "\"1,5\" is not a number"),
        (String::new(), "the file is empty"),
        (lines[..8].join("\n") + "\n", "cut off: its count says 11 atoms, but 6 follow"),
        (lines[2..].join("\n"), "expected an atom count"),
        (valid.replacen("11", "10", 1), "expected an atom count"),
        (valid.repeat(2), "several frames"),
        (in_bohr, "Bohr given as Ångström"),
        (format!("501\n\n{too_many_atoms}"), "501 atoms is more than the limit of 500"),
    ] {
        assert_rejected(&["ts", &directory.write("bad.xyz", text), PRODUCT], cause);
    }
    assert_rejected(&["ts", "absent.xyz", PRODUCT], "absent.xyz");
    assert_rejected(&["ts", "/dev/zero", PRODUCT], "too long");
    assert_rejected(&["batch", &directory.write("empty.xyz", "")], "the file is empty");
    assert_rejected(&["batch", REACTANT], "no id=");
}

#[test]
fn invalid_options_are_rejected() {
    for (options, cause) in [
        (["--guesses", "0"], "from 1 to 100"),
        (["--charge", "-99"], "cannot have a charge of -99"),
        (["--multiplicity", "2"], "multiplicity 2 is impossible"),
        (["--form", "0-1"], "atom numbers from 1"),
        (["--device", "cuda:99"], "CUDA"),
    ] {
        assert_rejected(&[&["ts", REACTANT, PRODUCT], &options[..]].concat(), cause);
    }
    assert_rejected(&["ts", REACTANT], "must have two frames");
}

#[test]
fn the_unit_is_checked_for_each_file() {
    let directory = TestDirectory::new();
    let water = directory.write("water.xyz", "3\n\nO 0 0 0\nH 1.81 0 0\nH -0.45 1.76 0\n");
    assert_rejected(&["ts", "-r", REACTANT, &water, "-p", PRODUCT, &water], "water.xyz: no two atoms");
}

#[test]
fn an_input_is_not_overwritten() {
    let directory = TestDirectory::new();
    let input = directory.write("input.xyz", read_text(REACTANT));
    assert!(run_oard(&["ts", &input, PRODUCT, "-o", &input]).stderr.contains("is an input"));
    assert_eq!(read_text(&input), read_text(REACTANT));
}

#[test]
fn corrupt_models_are_rejected() {
    let (directory, valid) = (TestDirectory::new(), fs::read("models/pair.safetensors").unwrap());
    let mut flipped = valid.clone();
    flipped[valid.len() / 2] ^= 1;
    let version = b"\"format_version\":\"";
    let mut newer = valid.clone();
    newer[valid.windows(version.len()).position(|window| window == version).unwrap() + version.len()] = b'9';
    let checkpoint = fs::read("tests/data/format-1/model.geometry.checkpoint").unwrap();
    for (bytes, cause) in [
        (&valid[..valid.len() - 1], "cut off"),
        (&[][..], "not an oard-model file"),
        (&flipped, "checksum"),
        (&newer, "version 9 needs a newer oard"),
        (&checkpoint, "its format is \"oard-checkpoint\""),
    ] {
        assert_rejected(&["ts", REACTANT, PRODUCT, "--model", &directory.write("model", bytes)], cause);
    }
}
