//! `oard saddle` and `oard batch --saddle`.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use oard::io::{Frame, Frames, format_frame};
use serde_json::Value;

use crate::support::*;

fn read_frames(path: &str) -> Vec<Frame> {
    Frames::open(Path::new(path)).unwrap().map(Result::unwrap).collect()
}

fn search_as_json(arguments: &[&str]) -> Value {
    serde_json::from_str(&get_oard_output(&[&["saddle", REACTANT, PRODUCT, "--json"], arguments].concat()))
        .unwrap()
}

#[test]
fn the_saddle_is_written_with_its_path_endpoints_and_profile() {
    let directory = TestDirectory::new();
    let [output, path, reactant, product, profile] =
        ["ts.xyz", "path.xyz", "r.xyz", "p.xyz", "profile.svg"].map(|name| directory.path(name));
    let exports = ["-o", &output, "--path", &path, "--ends", &reactant, &product, "--profile", &profile];
    let run = run_oard(&[&["saddle", REACTANT, PRODUCT][..], &exports].concat());
    assert!(run.succeeded && run.stderr.contains("guess 1 (confidence 0.97): confirmed"), "{}", run.stderr);

    let [Frame { fields, .. }] = &read_frames(&output)[..] else { panic!("expected one frame") };
    let get_number = |key| fields.number(key).unwrap();
    approx::assert_abs_diff_eq!(get_number("energy"), -17.5291, epsilon = 2e-4);
    approx::assert_abs_diff_eq!(get_number("barrier"), 51.7, epsilon = 0.3);
    approx::assert_abs_diff_eq!(get_number("reverse_barrier"), 19.2, epsilon = 0.5);
    approx::assert_abs_diff_eq!(get_number("imaginary"), 1176.0, epsilon = 60.0);
    assert!((20.0..200.0).contains(&get_number("gradients")));
    assert_eq!([fields.get("broken"), fields.get("formed")], [Some("3-4,5-9"), Some("1-9")]);

    let images = read_frames(&path).into_iter().map(|frame| frame.structure.unwrap()).collect_vec();
    assert!(
        images.len() == 11
            && compute_rmsd(&images[0], &read_geometry(&reactant)) < 1e-4
            && compute_rmsd(&images[10], &read_geometry(&product)) < 1e-4
    );
    assert!(read_text(&profile).contains("saddle 1: 51."));
}

#[test]
fn a_solvent_changes_the_surface_and_an_unknown_one_is_refused() {
    let [gas, water] = [&[][..], &["--solvent", "water"]].map(search_as_json);
    let get_energy = |result: &Value| result["saddles"][0]["energy"].as_f64().unwrap();
    assert!(get_energy(&water) < get_energy(&gas) - 1e-3);
    assert!(gas["level"] == "gfn2-xtb" && water["level"].as_str().unwrap().ends_with("-water"));
    let run = run_oard(&["saddle", REACTANT, PRODUCT, "--solvent", "treacle"]);
    assert!(!run.succeeded && run.stderr.contains("treacle") && run.stderr.contains("toluene"));
}

#[test]
fn a_dft_input_gets_the_xtb_hessian() {
    let directory = TestDirectory::new();
    let input = directory.path("job.inp");
    get_oard_output(&["saddle", REACTANT, PRODUCT, "--write", "orca", "-o", &input]);
    let file_name = read_text(&input).split('"').find(|word| word.ends_with(".hess")).unwrap().to_owned();
    assert!(read_text(&directory.path(&file_name)).contains("$hessian\n33\n"));
}

#[test]
fn a_failed_search_explains_itself_and_keeps_the_old_output() {
    let directory = TestDirectory::new();
    let output = directory.write("ts.xyz", "old");
    let run = run_oard(&["saddle", REACTANT, PRODUCT, "--max-gradients", "3", "-o", &output]);
    assert!(!run.succeeded && run.stdout.is_empty() && read_text(&output) == "old");
    assert!(
        run.stderr.contains("guess 1") && run.stderr.contains("no saddle was confirmed"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_missing_xtb_library_is_named() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_oard"));
    let output = command
        .args(["saddle", REACTANT, PRODUCT])
        .env("OARD_XTB_LIBRARY", "/absent/libtblite.so")
        .output()
        .unwrap();
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("/absent/libtblite.so")
    );
}

#[test]
fn a_batch_reaches_the_stored_saddles_on_any_thread_count_and_in_shards() {
    let is_small_and_neutral = |reference: &oard::io::Reference| {
        reference.level.as_deref() == Some("gfn2-xtb") && reference.ts.elements().len() <= 12
    };
    let references =
        read_references(REACTIONS).into_iter().filter(is_small_and_neutral).take(4).collect_vec();
    let format_endpoints = |reference: &oard::io::Reference| {
        let (reaction, charge) = (&reference.reaction, reference.reaction.state().charge.to_string());
        [("reactant", reaction.reactant()), ("product", reaction.product())]
            .map(|(role, structure)| {
                format_frame(structure, &[("id", &reference.id), ("role", role), ("charge", &charge)])
            })
            .concat()
    };
    let directory = TestDirectory::new();
    let set = directory.write("set.xyz", references.iter().map(format_endpoints).collect::<String>());
    let run_batch = |arguments: &[&str]| get_oard_output(&[&["batch", &set, "--saddle"], arguments].concat());

    let whole = run_batch(&["--threads", "2"]);
    let saddles = read_frames(&directory.write("saddles.xyz", &whole));
    assert_eq!(saddles.len(), 4);
    for (saddle, reference) in saddles.iter().zip(&references) {
        let is_stored = |frame: &&Frame| {
            frame.fields.get("id") == Some(&reference.id) && frame.fields.get("role") == Some("ts")
        };
        let stored_energy =
            read_frames(REACTIONS).iter().find(is_stored).unwrap().fields.number("energy").unwrap();
        assert_eq!(saddle.fields.get("id"), Some(&reference.id[..]));
        assert!(saddle.fields.number("energy").unwrap() < stored_energy + 1e-3, "{}", reference.id);
    }
    let shard = run_batch(&["--threads", "1", "--shard", "4/4"]);
    assert!(!shard.is_empty() && whole.ends_with(&shard));
    assert!(run_oard(&["batch", &set, "--first"]).stderr.contains("--saddle"));
}
