//! The built-in model's accuracy, and `oard eval` against the independent scorer.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// Runs a Python script in the environment of the tools, which has NumPy and SciPy.
const RUN_IN_TOOLS_ENVIRONMENT: &str =
    r#"set -e; root=$PWD; source tools/environment.sh; exec python -B "$0" "$@""#;

fn evaluate(arguments: &[&str]) -> Value {
    serde_json::from_str(&get_oard_output(&[&["eval"], arguments].concat())).unwrap()
}

/// The RMSD bounds are in Å, in the measure of the OA-ReactDiff paper.
fn assert_accuracy(metrics: &Value, max_mean_rmsd: f64, max_median_rmsd: f64) {
    let get_metric = |name: &str| metrics[name].as_f64().unwrap();
    assert_eq!(get_metric("missing"), 0.0);
    assert!(get_metric("paper_rmsd_mean") <= max_mean_rmsd, "{metrics}");
    assert!(get_metric("paper_rmsd_median") <= max_median_rmsd, "{metrics}");
    assert!(get_metric("stereo_kept") >= 0.995 && get_metric("confidence_auroc") >= 0.81, "{metrics}");
}

#[test]
fn held_out_template_reactions_are_within_the_rmsd_bounds() {
    assert_accuracy(&evaluate(&["data/xtb-valid-001.xyz.gz"]), 0.165, 0.102);
}

#[test]
fn held_out_enumerated_reactions_are_within_the_rmsd_bounds() {
    assert_accuracy(&evaluate(&["data/xtb-valid-006.xyz.gz"]), 0.255, 0.2);
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn rdb7_is_within_the_rmsd_bounds() {
    assert_accuracy(&evaluate(&["../shared/data/rdb7-valid.xyz"]), 0.105, 0.062);
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn scrambled_rdb7_is_within_the_rmsd_bounds_and_eval_agrees_with_the_independent_scorer() {
    let run_scorer = |arguments: &[&str]| {
        let script = ["-c", RUN_IN_TOOLS_ENVIRONMENT, "../shared/tools/score.py"];
        let output = Command::new("bash").args(script).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let directory = TestDirectory::new();
    let [inputs, references, guesses] = ["inputs", "references", "guesses"].map(|name| directory.path(name));
    run_scorer(&["scramble", "../shared/data/rdb7-valid.xyz", &inputs, &references]);
    get_oard_output(&["batch", &inputs, "-o", &guesses]);
    let expected: Value = serde_json::from_slice(&run_scorer(&["score", &references, &guesses])).unwrap();
    assert_accuracy(&expected, 0.122, 0.067);

    let actual = evaluate(&[&references, &guesses]);
    for (name, value) in expected.as_object().unwrap() {
        approx::assert_abs_diff_eq!(actual[name].as_f64().unwrap(), value.as_f64().unwrap(), epsilon = 2e-4);
    }
}

#[test]
fn eval_counts_a_missing_guess_as_two_angstrom() {
    let (directory, references) = (TestDirectory::new(), read_references(REACTIONS));
    let format_guess = |reference: &oard::io::Reference| {
        oard::io::format_frame(
            &create_mirror_image(&reference.ts),
            &[("id", &reference.id), ("confidence", "1")],
        )
    };
    let guesses = directory.write("guesses", references[1..].iter().map(format_guess).collect::<String>());
    let metrics = evaluate(&[REACTIONS, &guesses]);
    assert_eq!((&metrics["missing"], &metrics["rmsd_median"]), (&1.into(), &0.0.into()));
    approx::assert_abs_diff_eq!(
        metrics["rmsd_mean"].as_f64().unwrap(),
        2.0 / references.len() as f64,
        epsilon = 1e-4
    );
    assert_eq!((&metrics["confidence_auroc"], &metrics["confidence_ece"]), (&1.0.into(), &0.0.into()));
}
