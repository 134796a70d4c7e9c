//! The files that `oard ts` and `oard eval` write beside their results.

use std::path::Path;

use itertools::Itertools;
use oard::Unit;
use oard::handover::Handover;
use oard::io::Frames;
use serde_json::{Value, json};

use crate::geometry::list_edge_cases;
use crate::support::*;

fn run_ts(arguments: &[&str]) -> ProgramRun {
    run_oard(&[&["ts", REACTANT, PRODUCT], arguments].concat())
}

#[test]
fn json_has_the_mode_and_the_endpoints() {
    let result: Value = serde_json::from_str(&run_ts(&["--json"]).stdout).unwrap();
    let handover =
        Handover::new(&read_example_reaction(), &generate_first_guess(&read_example_reaction())).unwrap();
    let [reactant, product] = handover.ends().each_ref().map(|end| end.coordinates(Unit::Angstrom));
    for (key, expected) in [("mode", handover.mode()), ("reactant", reactant), ("product", product)] {
        let actual: Vec<[f64; 3]> = serde_json::from_value(result["guesses"][0][key].clone()).unwrap();
        assert!(
            actual.concat().into_iter().zip_eq(expected.concat()).all(|(a, b)| (a - b).abs() < 1e-9),
            "{key}"
        );
    }
}

#[test]
fn the_path_endpoints_and_depiction_are_written_with_the_guess() {
    let directory = TestDirectory::new();
    let [path, reactant, product, picture] =
        ["path.xyz", "r.xyz", "p.xyz", "ts.svg"].map(|name| directory.path(name));
    let run =
        run_ts(&["--path", &path, "--images", "7", "--ends", &reactant, &product, "--picture", &picture]);
    assert_eq!(run.stdout, run_ts(&[]).stdout);

    let frames = Frames::open(Path::new(&path)).unwrap().map(Result::unwrap).collect_vec();
    let roles = frames.iter().map(|frame| frame.fields.get("role").unwrap()).dedup().join(" ");
    assert_eq!((frames.len(), &*roles), (7, "reactant image ts image product"));
    assert!(
        read_text(&path).starts_with(&read_text(&reactant))
            && read_text(&path).ends_with(&read_text(&product))
    );
    let rerun: Value =
        serde_json::from_str(&get_oard_output(&["ts", &reactant, &product, "--json"])).unwrap();
    assert_eq!(rerun["guesses"][0]["mapping_origin"], json!("given"));

    let picture = read_text(&picture);
    assert_eq!((picture.matches("<circle").count(), picture.matches("dasharray").count()), (33, 3));
}

#[test]
fn edge_case_reactions_are_drawn() {
    for (name, reaction) in list_edge_cases() {
        let picture = Handover::new(&reaction, &generate_first_guess(&reaction)).unwrap().picture();
        assert_eq!(picture.matches("<circle").count(), 3 * reaction.reactant().elements().len(), "{name}");
        assert!(!picture.contains("NaN") && !picture.contains("inf"), "{name}");
    }
}

#[test]
fn an_input_is_for_the_guess_picked_and_named_after_its_file() {
    let directory = TestDirectory::new();
    let file = directory.path("my_job.gjf");
    assert!(run_ts(&["--write", "Gaussian", "--guesses", "2", "--pick", "2", "-o", &file]).succeeded);
    let guesses = run_ts(&["--guesses", "2"]).stdout;
    assert!(
        read_text(&file).starts_with("%Chk=my_job.chk")
            && read_text(&file).contains(&guesses.lines().skip(15).join("\n"))
    );
}

#[test]
fn resource_and_solvent_options_reach_the_input() {
    let input =
        run_ts(&["--write", "gaussian", "--cores", "8", "--memory", "1.5 tb", "--solvent", "THF"]).stdout;
    assert!(input.contains("%Mem=1500000MB\n%NProcShared=8\n") && input.contains("Solvent=TetraHydroFuran"));
}

#[test]
fn a_refused_request_writes_nothing() {
    let directory = TestDirectory::new();
    let (existing, input) =
        (directory.write("existing", "old"), directory.write("r.xyz", read_text(REACTANT)));
    for (arguments, expected) in [
        (&["--path", &directory.path("./existing")][..], "two results"),
        (&["--path", &input], "is an input"),
        (&["--picture", &directory.path("absent/ts.svg")], "absent"),
        (&["--path", &directory.path("new"), "--images", "2"], "from 3 to"),
        (&["--write", "orca", "--pick", "2"], "--pick 2"),
        (&["--write", "molpro"], "use orca, gaussian"),
        (&["--write", "orca", "--json"], "cannot be used with"),
        (&["--method", "pbe"], "--write"),
        (&["--solvent", "water"], "--write"),
        (&["--write", "orca", "--solvent", "water) Opt"], "unknown solvent"),
        (&["--write", "orca", "--memory", "16"], "unit MB, GB"),
        (&["--write", "orca", "--memory=-1GB"], "positive size"),
        (&["--write", "orca", "--cores", "0"], "number of cores"),
        (&["--write", "orca", "--cores", "64", "--memory", "4GB"], "per core"),
    ] {
        let run = run_oard(&[&["ts", &input, PRODUCT, "-o", &existing], arguments].concat());
        assert!(!run.succeeded && run.stderr.contains(expected), "{expected:?} is not in: {}", run.stderr);
        assert_eq!((read_text(&existing), read_text(&input)), ("old".into(), read_text(REACTANT)));
        assert_eq!(std::fs::read_dir(directory.path("")).unwrap().count(), 2);
    }
    assert!(run_oard(&["ts", REACTANT, REACTANT, "--write", "orca"]).stderr.contains("the same structure"));
}

#[test]
fn eval_plots_what_it_measured() {
    let directory = TestDirectory::new();
    let [errors, confidence] = ["errors.svg", "confidence.svg"].map(|name| directory.path(name));
    let printed =
        get_oard_output(&["eval", REACTIONS, "--plot-errors", &errors, "--plot-confidence", &confidence]);
    let summary: Value = serde_json::from_str(&printed).unwrap();
    let read_plotted = |label: &str| -> f64 {
        read_text(&errors).split_once(label).unwrap().1.split(' ').next().unwrap().parse().unwrap()
    };
    assert!((read_plotted("median ") - summary["paper_rmsd_median"].as_f64().unwrap()).abs() < 1e-3);
    assert!((read_plotted("mean ") - summary["paper_rmsd_mean"].as_f64().unwrap()).abs() < 1e-3);
    assert!(read_text(&confidence).contains(&format!("{} reactions", summary["reactions"])));

    let run = run_oard(&["eval", REACTIONS, REACTIONS, "--plot-confidence", &confidence]);
    assert!(!run.succeeded && run.stderr.contains("confidence=") && run.stdout.contains("rmsd_mean"));
}
