//! `oard ts`, `oard batch` and `oard score`.

use itertools::Itertools;
use oard::io::format_frame;
use serde_json::{Value, json};

use crate::support::*;

fn list_comment_lines(xyz: &str) -> Vec<&str> {
    xyz.lines().filter(|line| line.contains("role=")).collect()
}

#[test]
fn ts_prints_the_guess_and_summarizes_the_reaction() {
    let (result, directory) = (run_oard(&["ts", REACTANT, PRODUCT]), TestDirectory::new());
    assert!(
        compute_rmsd(
            &read_geometry(&directory.write("guess.xyz", &result.stdout)),
            &generate_first_guess(&read_example_reaction()).structure
        ) < 1e-5
    );
    for expected in [
        "C3H6O2, charge 0, multiplicity 1",
        "confidence 0.",
        "mapping found",
        "breaks O3-C4 at ",
        "forms  O1-H",
    ] {
        assert!(result.stderr.contains(expected), "{expected:?} is not in: {}", result.stderr);
    }
    assert_eq!(get_oard_output(&["ts", REACTANT, PRODUCT, "-o", &directory.path("guess.xyz")]), "");
    assert_eq!(read_text(&directory.path("guess.xyz")), result.stdout);
    assert_eq!(
        get_oard_output(&["ts", &directory.write("both.xyz", read_text(REACTANT) + &read_text(PRODUCT))]),
        result.stdout
    );
}

#[test]
fn an_endpoint_may_be_several_overlapping_files() {
    let files = ["examples/geometries/formic-acid.xyz", "examples/geometries/ethylene.xyz"];
    let directory = TestDirectory::new();
    let guess = read_geometry(
        &directory.write("guess.xyz", get_oard_output(&["ts", "-r", files[0], files[1], "-p", REACTANT])),
    );
    assert_eq!(
        guess.elements(),
        [read_geometry(files[0]).elements(), read_geometry(files[1]).elements()].concat()
    );
    assert!((0..2).cartesian_product(5..7).all(|(i, j)| guess.distance(i, j) > 1.5));
    assert!((0..3).cartesian_product(5..7).any(|(i, j)| guess.distance(i, j) < 2.3));
}

#[test]
fn json_numbers_atoms_from_one() {
    let result: Value = serde_json::from_str(&get_oard_output(&[
        "ts",
        REACTANT,
        PRODUCT,
        "--json",
        "--form",
        "3-9",
        "--guesses",
        "2",
    ]))
    .unwrap();
    assert_eq!(
        (&result["charge"], &result["multiplicity"], &result["elements"][0]),
        (&json!(0), &json!(1), &json!("O"))
    );
    for guess in result["guesses"].as_array().unwrap() {
        assert!(guess["formed"].as_array().unwrap().iter().any(|bond| bond["atoms"] == json!([3, 9])));
        let mapping = guess["mapping"].as_array().unwrap().iter().map(|atom| atom.as_u64().unwrap());
        assert!(mapping.sorted().eq(1..=11));
        assert_eq!(guess["coordinates"].as_array().unwrap().len(), 11);
    }
}

#[test]
fn the_charge_comes_from_the_files_unless_it_is_given() {
    let (directory, reaction) = (TestDirectory::new(), read_named_reaction("sn2"));
    let reactant = directory.write("r.xyz", format_frame(reaction.reactant(), &[("charge", "-1")]));
    let product = directory.write("p.xyz", format_frame(reaction.product(), &[]));
    assert!(get_oard_output(&["ts", &reactant, &product]).contains("charge=-1 multiplicity=1"));
    assert!(
        get_oard_output(&["ts", &reactant, &product, "--charge", "0"]).contains("charge=0 multiplicity=2")
    );
    assert!(run_oard(&["ts", &product, &product]).stderr.contains("odd electron count"));
}

#[test]
fn score_prints_only_the_confidence() {
    let score = |ts| get_oard_output(&["score", REACTANT, PRODUCT, ts]).trim().parse::<f64>().unwrap();
    assert!(score(SADDLE) > 0.7 && score(REACTANT) < 0.1);
}

#[test]
fn batch_reports_a_bad_reaction_by_id_and_continues() {
    let directory = TestDirectory::new();
    let output = directory.path("out.xyz");
    let result = run_oard(&["batch", "tests/data/ends.xyz", "-o", &output]);
    assert!(
        !result.succeeded
            && result.stderr.contains("reaction epimer: ")
            && result.stderr.contains("2 of 14 reactions failed")
    );
    let written = read_text(&output);
    assert_eq!(list_comment_lines(&written).len(), 12);
    assert!(list_comment_lines(&written)[0].starts_with("id=cope role=ts confidence="));
}

#[test]
fn batch_notes_an_impossible_multiplicity_and_still_guesses() {
    let frames = read_text(REACTIONS).replace("multiplicity=1", "multiplicity=2");
    let written =
        get_oard_output(&["batch", &TestDirectory::new().write("set.xyz", frames), "--shard", "1/9"]);
    assert!(
        !written.is_empty()
            && list_comment_lines(&written).iter().all(|comment| comment.contains("impossible_spin"))
    );
}

#[test]
fn shards_and_threads_reproduce_a_serial_run() {
    let run_batch = |arguments: &[&str]| {
        let text = get_oard_output(&[&["batch", REACTIONS], arguments].concat());
        let is_count = |line: &&str| line.parse::<usize>().is_ok();
        text.lines().collect_vec().split(is_count).skip(1).map(|frame| frame.join("\n")).collect_vec()
    };
    let serial = run_batch(&["--threads", "1"]);
    assert_eq!(serial.len(), read_references(REACTIONS).len());
    assert_eq!(run_batch(&["--threads", "3"]), serial);
    assert_eq!(run_batch(&["--shard", "0/4"]), run_batch(&["--shard", "4/4"]));
    assert_eq!(
        run_batch(&["--shard", "1/2"]).into_iter().interleave(run_batch(&["--shard", "2/2"])).collect_vec(),
        serial
    );
}

#[test]
fn eval_measures_the_closest_guess_only_when_asked() {
    let (directory, reference) = (TestDirectory::new(), read_references(REACTIONS).remove(0));
    let format_role = |structure, role| oard::io::format_frame(structure, &[("id", "one"), ("role", role)]);
    let (reactant, ts) = (reference.reaction.reactant(), &reference.ts);
    let set = directory.write("set.xyz", format_role(reactant, "reactant") + &format_role(ts, "ts"));
    let guesses = directory.write("guesses.xyz", format_role(reactant, "ts") + &format_role(ts, "ts"));
    let is_exact = |options: &[&str]| {
        get_oard_output(&[&["eval", &set, &guesses], options].concat()).contains("\"rmsd_mean\": 0.0,")
    };
    assert!(!is_exact(&[]) && is_exact(&["--closest"]));
}
