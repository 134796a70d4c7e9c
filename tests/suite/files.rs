//! Geometry files as people save and type them.

mod comments;
mod electronic_state;
mod extended_xyz;
mod hydrogens;
mod isotopes;
mod program_files;
mod reaction_sets;

use std::io::Cursor;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use oard::io::{Frame, Frames, read_reaction, read_stated_structure};
use oard::{Reaction, Result, StatedState, StatedStructure, Structure};
use proptest::prelude::*;

use crate::support::*;

const WATER: &str = "3\nwater\nO 0.0 0.0 0.12\nH 0.0 0.76 -0.47\nH 0.0 -0.76 -0.47\n";
const HYDROXYL: &str = "2\nhydroxyl\nO 0.0 0.0 0.0\nH 0.0 0.0 0.97\n";

fn parse_frames(bytes: impl Into<Vec<u8>>) -> Vec<Frame> {
    Frames::new(Cursor::new(bytes.into()), Path::new("test")).map(Result::unwrap).collect()
}

fn parse_xyz(bytes: impl Into<Vec<u8>>) -> Structure {
    parse_frames(bytes).into_iter().exactly_one().unwrap().structure.unwrap()
}

/// Reads a file whose name does not indicate its format.
fn parse_file(bytes: impl AsRef<[u8]>) -> Result<StatedStructure> {
    read_stated_structure(Path::new(&TestDirectory::new().write("file", bytes)), StatedState::default())
}

fn load_sample(name: &str) -> String {
    read_text(&format!("tests/data/formats/{name}"))
}

fn replace_comment(xyz: &str, comment: &str) -> String {
    let (count, _, atoms) = xyz.splitn(3, '\n').collect_tuple().unwrap();
    format!("{count}\n{comment}\n{atoms}")
}

fn parse_reaction(reactants: &[&str], products: &[&str], overrides: StatedState) -> Result<Reaction> {
    let directory = TestDirectory::new();
    let write_files = |prefix: &str, texts: &[&str]| -> Vec<PathBuf> {
        texts
            .iter()
            .enumerate()
            .map(|(index, text)| directory.write(&format!("{prefix}{index}"), text).into())
            .collect()
    };
    read_reaction(
        &write_files("r", reactants),
        &write_files("p", products),
        overrides.charge,
        overrides.multiplicity,
    )
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{expected:?} is not in: {message}");
}

#[track_caller]
fn assert_same_distances(actual: &Structure, expected: &Structure) {
    assert_eq!(actual.elements(), expected.elements());
    for (i, j) in (0..actual.elements().len()).array_combinations().map(|[i, j]| (i, j)) {
        assert!((actual.distance(i, j) - expected.distance(i, j)).abs() < 2e-3, "atoms {i} and {j}");
    }
}

#[test]
fn formatting_variants_give_the_same_structure() {
    let utf16 = format!("\u{feff}{WATER}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    let latin1 = WATER.bytes().map(|byte| if byte == b'w' { 0xc5 } else { byte }).collect_vec();
    let texts = [
        WATER.replace('\n', "\r\n"),
        WATER.replace('\n', "\r"),
        format!("\u{feff}{WATER}"),
        WATER.replace(' ', "\t"),
        format!("\n\n{WATER}\n \n"),
        WATER.replace("water", ""),
        WATER.replace("water", "Bob's \"water #1"),
        WATER.replace("3\n", " 3 atoms\n"),
        WATER.trim_end().to_owned(),
        WATER.to_lowercase(),
        WATER.replace("O ", "8 ").replace("H ", "1 "),
        WATER.replace("O ", "O1 ").replace("H ", "H12 "),
        WATER.replace("0.76", "7.6D-01"),
        WATER.replace('-', "−"),
        WATER.replace("47\n", "47 0.41 extra\n"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(parse_xyz(bytes.clone()), parse_xyz(WATER), "{}", String::from_utf8_lossy(&bytes));
        assert_eq!(parse_file(&bytes).unwrap().structure, parse_xyz(WATER));
    }
}

#[test]
fn a_wrong_atom_count_invalidates_only_its_frame() {
    for invalid in [WATER.replace("3\n", "5\n"), WATER.replace("3\n", "9999999999\n")] {
        let frames = parse_frames([WATER, &invalid, WATER].concat());
        assert_eq!(frames.iter().map(|frame| frame.structure.is_ok()).collect_vec(), [true, false, true]);
    }
}

#[test]
fn gzip_and_standard_input_are_read() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(load_sample("ethyl-formate.gjf").as_bytes()).unwrap();
    let compressed = encoder.finish().unwrap();
    assert_same_distances(&parse_file(&compressed).unwrap().structure, &read_geometry(REACTANT));
    assert!(parse_file(&compressed[..compressed.len() / 2]).is_err());

    let mut command = Command::new(env!("CARGO_BIN_EXE_oard"));
    let mut child = command
        .args(["ts", "-", PRODUCT])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&compressed).unwrap();
    assert_eq!(parse_xyz(child.wait_with_output().unwrap().stdout).formula(), "C3H6O2");
    assert_error(read_reaction(&["-".into()], &["-".into()], None, None), "only once");
}

#[test]
fn an_unknown_format_lists_the_supported_ones() {
    for text in [
        "data_global\nloop_\n_atom_site.id\nATOM 1 O\n",
        "$molecule\n0 1\nHe 0 0 0\n$end\n",
        "<?xml version=\"1.0\"?>\n<molecule/>\n",
        "# Psi4\nmolecule {\n0 1\nHe 0 0 0\n}\n",
        "CCOC=O ethyl formate\n",
    ] {
        assert_error(parse_file(text), "oard reads: Gaussian input, Gaussian output, MOL and SDF, mol2");
    }
}

proptest! {
    #![proptest_config(create_seeded_config(256))]

    #[test]
    fn a_truncated_frame_is_an_error_of_the_file(length in 1..read_text(REACTANT).len() - 1) {
        let mut frames = Frames::new(Cursor::new(read_text(REACTANT)[..length].to_owned()), Path::new("test"));
        prop_assert!(frames.next().unwrap().is_err());
    }
}
