//! Fine-tuning keeps the starting model's accuracy and calibration.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;

use itertools::Itertools;
use oard::io::Reference;
use oard::train::{Config, Event, Progress, Resources, train};
use oard::{Backend, Barrier, Device, Model, Options};

use crate::support::*;

/// Five GFN2-xTB reactions with no `level` field, so that their barriers pass for DFT.
const FIVE_REACTIONS: &str = "tests/data/fine-tuning.xyz";
const SMALL_MODEL: &str = "tests/data/format-1/model.safetensors";

/// Means over the first guesses for a set of reactions.
#[derive(Debug)]
struct Metrics {
    rmsd: f64,
    confidence: f64,
    barriers: Vec<Option<Barrier>>,
}

fn compute_metrics(model: &Model, references: &[Reference]) -> Metrics {
    let generate_guess =
        |reference: &Reference| model.generate(&reference.reaction, &Options::default()).unwrap().remove(0);
    let (guesses, count) = (references.iter().map(generate_guess).collect_vec(), references.len() as f64);
    let errors = guesses
        .iter()
        .zip(references)
        .map(|(guess, reference)| compute_rmsd(&guess.structure, &reference.ts));
    Metrics {
        rmsd: errors.sum::<f64>() / count,
        confidence: guesses.iter().map(|guess| guess.confidence).sum::<f64>() / count,
        barriers: guesses.iter().map(|guess| guess.barrier).collect(),
    }
}

fn load_model(path: &str) -> Model {
    Model::load(Some(Path::new(path)), Device::Cpu, Backend::Auto).unwrap()
}

/// Writes `run.toml`, with the extra keys in `settings`, and the data. Returns the path of the former.
fn write_config(directory: &TestDirectory, start: &str, data: &str, settings: &str) -> String {
    directory.write("mine.xyz", data);
    let start = fs::canonicalize(start).unwrap_or(start.into());
    let config = format!(
        "output = 'mine.safetensors'\nstart_from = {start:?}\n{settings}\n[[data]]\npath = 'mine.xyz'"
    );
    directory.write("run.toml", config)
}

/// Returns the model and the standard error of `oard train`.
fn fine_tune(directory: &TestDirectory, start: &str, data: &str, settings: &str) -> (Model, String) {
    let result = run_oard(&["train", &write_config(directory, start, data, settings)]);
    assert!(result.succeeded, "{}", result.stderr);
    (load_model(&directory.path("mine.safetensors")), result.stderr)
}

fn read_tensor_bytes(path: &str) -> Vec<u8> {
    let bytes = fs::read(path).unwrap();
    bytes[8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize..].to_vec()
}

#[test]
fn five_reactions_never_give_a_less_accurate_and_more_confident_model() {
    let directory = TestDirectory::new();
    // Without validation the starting weights cannot be selected, which makes this the hardest case.
    let data = format!("1\nid=invalid role=reactant\nXx 0 0 0\n{}", read_text(FIVE_REACTIONS));
    let (model, messages) = fine_tune(&directory, "built-in", &data, "held_out = 0");
    for expected in ["skipped", "selected step 22", "barriers: not trained on"] {
        assert!(messages.contains(expected), "{messages}");
    }
    let header = String::from_utf8_lossy(&fs::read(directory.path("mine.safetensors")).unwrap()).into_owned();
    assert!(header.contains("rdb7-train.xyz") && header.contains("mine.xyz"));
    let [before, after] =
        [&*MODEL, &model].map(|model| compute_metrics(model, &read_references(FIVE_REACTIONS)));
    assert!(after.rmsd < before.rmsd, "{before:?} {after:?}");

    let [before, after] = [&*MODEL, &model].map(|model| compute_metrics(model, &read_references(REACTIONS)));
    assert!(
        after.rmsd < 1.05 * before.rmsd && after.confidence < before.confidence + 0.01,
        "{before:?} {after:?}"
    );
    assert!(before.barriers.iter().flatten().count() >= 3);
    for barriers in before.barriers.into_iter().zip(after.barriers) {
        if let (Some(before), after) = barriers {
            let after = after.unwrap();
            assert!((after.height - before.height).abs() < 0.5 * before.uncertainty, "{before:?} {after:?}");
            assert!(after.uncertainty > 0.9 * before.uncertainty, "{before:?} {after:?}");
        }
    }
}

#[test]
fn starting_weights_are_written_if_no_checkpoint_is_better() {
    for (settings, cause) in
        [("replay = 0", "no checkpoint has a lower"), ("held_out = 0", "other chemistry")]
    {
        let directory = TestDirectory::new();
        let settings = format!(
            "{settings}\ngeometry = {{ steps = 10, batch = 2, learning_rate = 1, checkpoint_every = 10 }}"
        );
        let (_, messages) = fine_tune(&directory, SMALL_MODEL, &read_text(REACTIONS), &settings);
        assert!(messages.contains("kept the starting weights") && messages.contains(cause), "{messages}");
        assert!(read_tensor_bytes(&directory.path("mine.safetensors")) == read_tensor_bytes(SMALL_MODEL));
    }
}

#[test]
fn earlier_checkpoint_stays_selected_after_resuming() {
    let (uninterrupted, resumed) = (TestDirectory::new(), TestDirectory::new());
    // The learning rate rises during the warm-up, from a useful value to one that is far too high.
    let settings =
        "replay = 0\ngeometry = { steps = 30, batch = 4, learning_rate = 0.1, checkpoint_every = 1 }";
    let (_, messages) = fine_tune(&uninterrupted, SMALL_MODEL, &read_text(REACTIONS), settings);
    let selected_step = messages.split_once("selected step ").expect(&messages).1.split_once(':').unwrap().0;
    assert!(selected_step.parse::<u64>().unwrap() < 29, "{messages}");

    let config =
        Config::read(Path::new(&write_config(&resumed, SMALL_MODEL, &read_text(REACTIONS), settings)))
            .unwrap();
    let mut interrupt = |event| {
        if let Event::Step(Progress { step: 29, .. }) = event {
            resume_unwind(Box::new(()));
        }
    };
    assert!(catch_unwind(AssertUnwindSafe(|| train(&config, Resources::default(), &mut interrupt))).is_err());
    fine_tune(&resumed, SMALL_MODEL, &read_text(REACTIONS), settings);
    let outputs =
        [uninterrupted, resumed].map(|directory| read_tensor_bytes(&directory.path("mine.safetensors")));
    assert!(outputs[0] == outputs[1]);
}

#[test]
fn without_replay_a_degraded_model_loses_confidence_and_its_barrier() {
    let settings = "replay = 0\nheld_out = 0\ngeometry = { steps = 6, batch = 4, learning_rate = 0.2 }";
    let (model, messages) =
        fine_tune(&TestDirectory::new(), "built-in", &read_text(FIVE_REACTIONS), settings);
    let [before, after] = [&*MODEL, &model].map(|model| compute_metrics(model, &read_references(REACTIONS)));
    assert!(after.rmsd > before.rmsd && after.confidence < before.confidence, "{before:?} {after:?}");
    assert!(messages.contains("withdrew") && after.barriers.iter().all(Option::is_none), "{messages}");
}

#[test]
fn barriers_are_trained_on_only_if_they_agree_with_the_starting_model() {
    let reference = read_references("tests/data/import/source.xyz").remove(0);
    let height = generate_first_guess(&reference.reaction).barrier.unwrap().height;
    for (offset, is_trained_on) in [(0.0, true), (-15.0, false)] {
        let barrier = (height + offset).to_string();
        let frames = [
            ("reactant", reference.reaction.reactant()),
            ("ts", &reference.ts),
            ("product", reference.reaction.product()),
        ];
        let format_frame = |(index, (role, structure)): (usize, (&str, _))| {
            oard::io::format_frame(
                structure,
                &[("id", &index.to_string()), ("role", role), ("barrier", &barrier)],
            )
        };
        let data: String = (0..150).cartesian_product(frames).map(format_frame).collect();
        let directory = TestDirectory::new();
        let config =
            Config::read(Path::new(&write_config(&directory, "built-in", &data, "geometry.batch = 1")))
                .unwrap();
        // The decision is reported before the first step.
        let mut notes = String::new();
        let mut interrupt = |event| match event {
            Event::Note(note) => notes += &note,
            Event::Step(_) => resume_unwind(Box::new(())),
            _ => {}
        };
        assert!(
            catch_unwind(AssertUnwindSafe(|| train(&config, Resources::default(), &mut interrupt))).is_err()
        );
        assert_eq!(notes.contains("disagree"), !is_trained_on, "{notes}");
        assert_eq!(notes.is_empty(), is_trained_on, "{notes}");
    }
}
