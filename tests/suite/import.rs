//! `oard import`, on small files that `tests/data/import/make.py` wrote in each publisher's layout.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use oard::import::import;
use oard::io::format_frame;
use proptest::prelude::*;
use safetensors::SafeTensors;

use crate::support::*;

const DATA_DIRECTORY: &str = "tests/data/import";

/// Imports a file, and checks that it gives the reactions of `source.xyz` at `expected_indices`. Returns the output.
fn assert_imports(input: &str, arguments: &[&str], expected_indices: &[usize]) -> String {
    let (directory, source) = (TestDirectory::new(), read_references(format!("{DATA_DIRECTORY}/source.xyz")));
    let output = directory.path("set.xyz");
    get_oard_output(&[&["import", input, "-o", &output], arguments].concat());
    for (actual, &index) in read_references(&output).iter().zip_eq(expected_indices) {
        let get_frames = |reference: &oard::io::Reference| {
            [reference.reaction.reactant(), &reference.ts, reference.reaction.product()].map(Clone::clone)
        };
        for (actual, expected) in get_frames(actual).iter().zip(&get_frames(&source[index])) {
            assert_eq!(actual.elements(), expected.elements());
            assert!(
                get_points(actual).iter().zip(get_points(expected)).all(|(a, b)| (a - b).norm() < 1e-5),
                "{input}"
            );
        }
    }
    read_text(&output)
}

#[test]
fn transition1x_defaults_to_the_training_split() {
    let file = &format!("{DATA_DIRECTORY}/transition1x.h5");
    let text = assert_imports(file, &[], &[0, 1]);
    assert!(text.contains("id=formula1-rxn0001 role=ts") && text.contains("barrier=62.751"), "{text}");
    assert_imports(file, &["--split", "test"], &[2]);
    assert_imports(file, &["--split", "all"], &[0, 1, 2]);
    assert!(
        run_oard(&["import", file, "-o", "unwritten.xyz", "--split", "val"]).stderr.contains("no such split")
    );
}

#[test]
fn rgd1_labels_only_the_ts_as_dft_and_reports_invalid_reactions() {
    let file = &format!("{DATA_DIRECTORY}/rgd1.h5");
    let text = assert_imports(file, &[], &[0, 1, 2]);
    for comment in text.lines().filter(|line| line.contains("role=")) {
        let is_ts = comment.contains("role=ts");
        assert_eq!(comment.contains("B3LYP-D3/TZVP"), is_ts, "{comment}");
        assert_eq!(comment.contains("barrier=62.751"), is_ts, "{comment}");
        assert_eq!(comment.contains("geometry=unoptimized"), !is_ts, "{comment}");
    }
    assert!(
        run_oard(&["import", file, "-o", &TestDirectory::new().path("set.xyz")])
            .stderr
            .contains("skipped: reaction MR_9_0")
    );
}

#[test]
fn pickles_of_lists_and_arrays_default_to_their_own_split() {
    for protocol in [2, 4, 5] {
        let file = &format!("{DATA_DIRECTORY}/protocol-{protocol}.pkl");
        assert!(assert_imports(file, &[], &[0, 1]).contains("id=formula1-rxn0001 "));
        assert_imports(file, &["--split", "all"], &[0, 1, 2]);
    }
}

#[test]
fn directories_yield_one_reaction_per_file_triple() {
    let directory = TestDirectory::new();
    let layouts = [
        ["a/r.xyz", "a/ts.xyz", "a/p.xyz"],
        ["b c/R001.xyz", "b c/TS001.XYZ", "b c/P001.xyz"],
        ["reactant_7.xyz", "ts_7.xyz", "product_7.xyz"],
    ];
    for (reference, names) in read_references(format!("{DATA_DIRECTORY}/source.xyz")).iter().zip(layouts) {
        for (structure, name) in
            [reference.reaction.reactant(), &reference.ts, reference.reaction.product()].iter().zip(names)
        {
            fs::create_dir_all(Path::new(&directory.path(name)).parent().unwrap()).unwrap();
            directory.write(
                name,
                format_frame(structure, &[("level", "PM7"), ("energy", "-1.5"), ("barrier", "12.5")]),
            );
        }
    }
    directory.write("a/r2.xyz", read_text(REACTANT));
    let text = assert_imports(&directory.path(""), &[], &[2, 0, 1]);
    assert!(
        text.contains("id=\"b c-001\"") && text.contains("level=PM7 energy=-1.50000000 barrier=12.500"),
        "{text}"
    );

    let (input, contents) = (directory.path("a/ts.xyz"), read_text(&directory.path("a/ts.xyz")));
    let result = run_oard(&["import", &directory.path(""), "-o", &input]);
    assert!(!result.succeeded && result.stderr.contains("would be overwritten"), "{}", result.stderr);
    assert_eq!(read_text(&input), contents);
}

#[test]
fn level_and_energies_are_recorded_only_where_known() {
    let directory = TestDirectory::new();
    let output = directory.path("set.xyz");
    // The energies in make.py are 0.1 Hartree above the reactant and 0.12 Hartree above the product.
    let barriers = [Some(62.751), Some(75.301)];
    for (name, arguments, level, has_energies, expected_barriers) in [
        ("transition1x.h5", &[][..], Some("wB97X/6-31G(d)"), true, barriers),
        ("protocol-5.pkl", &[], Some("wB97X/6-31G(d)"), true, barriers),
        ("protocol-4.pkl", &[], Some("GFN2-xTB"), true, [None; 2]),
        ("protocol-2.pkl", &[], None, false, [None; 2]),
        ("protocol-2.pkl", &["--level", "PBE0/def2-SV(P) D3"], Some("PBE0/def2-SV(P) D3"), false, [None; 2]),
        ("rgd1.h5", &[], Some("B3LYP-D3/TZVP"), false, [barriers[0], None]),
    ] {
        let result =
            run_oard(&[&["import", &format!("{DATA_DIRECTORY}/{name}"), "-o", &output], arguments].concat());
        assert_eq!(result.stderr.contains("--level"), level.is_none(), "{name}: {}", result.stderr);
        let reference = read_references(&output).remove(0);
        assert_eq!(reference.level.as_deref(), level, "{name}");
        assert_eq!(read_text(&output).contains("energy=-2721.1386"), has_energies, "{name}");
        let rounded_barriers =
            reference.energies.barriers.map(|barrier| Some((barrier? * 1e3).round() / 1e3));
        assert_eq!(rounded_barriers, expected_barriers, "{name}");
    }
}

#[test]
fn checkpoint_weights_are_imported_without_executing_code() {
    let directory = TestDirectory::new();
    get_oard_output(&["import", &format!("{DATA_DIRECTORY}/lightning.ckpt"), "-o", &directory.path("model")]);
    let files = [directory.path("model"), format!("{DATA_DIRECTORY}/authors.safetensors")]
        .map(|path| fs::read(path).unwrap());
    let [actual, expected] = files.each_ref().map(|bytes| SafeTensors::deserialize(bytes).unwrap());
    assert_eq!(actual.len(), expected.len());
    expected.iter().for_each(|(name, tensor)| assert_eq!(actual.tensor(name).unwrap(), tensor, "{name}"));
    assert!(!Path::new("the-pickle-was-run").exists());
}

#[test]
fn invalid_input_is_reported_and_leaves_the_output_unchanged() {
    let directory = TestDirectory::new();
    let output = directory.write("kept.xyz", "kept");
    let truncate =
        |name: &str| directory.write(name, &fs::read(format!("{DATA_DIRECTORY}/{name}")).unwrap()[..900]);
    let cases = [
        (REACTANT.to_owned(), "not a PyTorch checkpoint, an HDF5 file, a pickle or a directory"),
        (directory.write("pointer.ckpt", "version https://git-lfs.github.com/spec/v1"), "Git LFS"),
        (directory.write("list.pkl", b"\x80\x02]."), "not an OA-ReactDiff data set"),
        (truncate("lightning.ckpt"), "truncated"),
        (truncate("protocol-4.pkl"), "truncated"),
        (truncate("rgd1.h5"), "HDF5"),
        ("src".to_owned(), "no valid reaction"),
        (output.clone(), "would be overwritten"),
    ];
    for (input, cause) in cases {
        let result = run_oard(&["import", &input, "-o", &output]);
        assert!(!result.succeeded && result.stderr.contains(cause), "{input}: {}", result.stderr);
        assert_eq!(read_text(&output), "kept");
    }
    let unconverted =
        run_oard(&["ts", REACTANT, PRODUCT, "--model", &format!("{DATA_DIRECTORY}/lightning.ckpt")]);
    assert!(unconverted.stderr.contains("oard import"), "{}", unconverted.stderr);
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn corrupt_file_gives_an_error_or_a_readable_set(
        name in prop::sample::select(vec!["protocol-2.pkl", "protocol-4.pkl", "protocol-5.pkl", "rgd1.h5"]),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let (directory, mut bytes) = (TestDirectory::new(), fs::read(format!("{DATA_DIRECTORY}/{name}")).unwrap());
        changes.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
        let (input, output) = (directory.write(name, bytes), directory.path("set.xyz"));
        match import(Path::new(&input), Path::new(&output), None, |_| {}) {
            Ok(_) => prop_assert!(!read_references(&output).is_empty()),
            Err(_) => prop_assert!(!Path::new(&output).exists()),
        }
    }
}
