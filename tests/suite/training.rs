//! Training from directory, checkpoints, and the files of earlier releases.

use std::collections::BTreeMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;

use itertools::Itertools;
use oard::train::{Config, Event, Progress, Resources, train};
use oard::{Backend, Device, Model, Options};
use safetensors::SafeTensors;

use crate::support::*;

pub const TINY_CONFIG: &str = r#"
output = "model.safetensors"
held_out = 0.2
network = { channels = 32, trunk_blocks = 1, refiner_blocks = 1 }
confidence = { steps = 20, batch = 8 }
data = [{ path = "reactions.xyz" }]

[geometry]
steps = 60
batch = 12
checkpoint_every = 20
"#;

pub fn run_training(
    directory: &TestDirectory,
    config: &str,
    resources: Resources,
    mut on_step: impl FnMut(Progress) + Send,
) -> oard::Result<()> {
    directory.write("reactions.xyz", read_text(REACTIONS));
    let config = Config::read(Path::new(&directory.write("run.toml", config)))?;
    train(&config, resources, &mut |event| {
        if let Event::Step(progress) = event {
            on_step(progress);
        }
    })
}

pub fn interrupt_training(
    directory: &TestDirectory,
    config: &str,
    resources: Resources,
    stage: &str,
    step: u64,
) {
    let interrupt = |progress: Progress| {
        if (progress.stage, progress.step) == (stage, step) {
            resume_unwind(Box::new(()));
        }
    };
    assert!(
        catch_unwind(AssertUnwindSafe(|| run_training(directory, config, resources, interrupt))).is_err()
    );
}

/// The geometry stage's training and validation error at each checkpoint.
pub fn collect_training_errors(directory: &TestDirectory, config: &str, resources: Resources) -> Vec<f64> {
    let mut errors = Vec::new();
    let record_errors = |step: Progress| {
        if step.saved && step.stage == "geometry" {
            errors.extend([step.training_error].into_iter().chain(step.validation_error));
        }
    };
    run_training(directory, config, resources, record_errors).unwrap();
    errors
}

fn load_output(directory: &TestDirectory) -> Model {
    Model::load(Some(Path::new(&directory.path("model.safetensors"))), Device::Cpu, Backend::Auto).unwrap()
}

fn compute_mean_rmsd(model: &Model) -> f64 {
    let references = read_references(REACTIONS);
    let generate_guess =
        |reaction| model.generate(reaction, &Options::default()).unwrap().remove(0).structure;
    references
        .iter()
        .map(|reference| compute_rmsd(&generate_guess(&reference.reaction), &reference.ts))
        .sum::<f64>()
        / references.len() as f64
}

#[test]
fn training_from_scratch_lowers_the_error() {
    let (directory, untrained) = (TestDirectory::new(), TestDirectory::new());
    let errors = collect_training_errors(
        &directory,
        &TINY_CONFIG.replace("steps = 60", "steps = 300"),
        Resources::default(),
    );
    assert!(errors[errors.len() - 2] < 0.6 * errors[0], "{errors:?}");
    collect_training_errors(
        &untrained,
        &TINY_CONFIG.replace("steps = 60", "steps = 0"),
        Resources::default(),
    );
    assert!(compute_mean_rmsd(&load_output(&directory)) < 0.8 * compute_mean_rmsd(&load_output(&untrained)));
}

#[test]
fn resumed_run_is_bit_identical_on_any_thread_count() {
    let (uninterrupted, resumed) = (TestDirectory::new(), TestDirectory::new());
    collect_training_errors(&uninterrupted, TINY_CONFIG, Resources { threads: 1, ..Resources::default() });

    interrupt_training(&resumed, TINY_CONFIG, Resources::default(), "geometry", 30);
    let mut first_step = None;
    run_training(&resumed, TINY_CONFIG, Resources { threads: 3, ..Resources::default() }, |step| {
        first_step = first_step.or(Some(step.step))
    })
    .unwrap();
    assert_eq!(first_step, Some(21));

    let read_tensor_bytes = |directory: &TestDirectory| {
        let bytes = fs::read(directory.path("model.safetensors")).unwrap();
        bytes[8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize..].to_vec()
    };
    assert!(read_tensor_bytes(&uninterrupted) == read_tensor_bytes(&resumed));

    let changed =
        run_training(&resumed, &TINY_CONFIG.replace("batch = 12", "batch = 16"), Resources::default(), drop);
    assert!(changed.unwrap_err().to_string().contains("schedule differed"));
}

#[test]
fn grown_network_keeps_its_accuracy() {
    let (small, large) = (TestDirectory::new(), TestDirectory::new());
    collect_training_errors(&small, &TINY_CONFIG.replace("steps = 60", "steps = 200"), Resources::default());
    let start = format!(
        "start_from = {:?}{}",
        small.path("model.safetensors"),
        TINY_CONFIG.replace("steps = 60", "steps = 0")
    );
    let grown = start.replace("channels = 32, trunk_blocks = 1", "channels = 96, trunk_blocks = 2");
    collect_training_errors(&large, &grown, Resources::default());
    approx::assert_abs_diff_eq!(
        compute_mean_rmsd(&load_output(&large)),
        compute_mean_rmsd(&load_output(&small)),
        epsilon = 0.01
    );

    let shrunk = format!("start_from = {:?}{TINY_CONFIG}", large.path("model.safetensors"));
    assert!(
        run_training(&TestDirectory::new(), &shrunk, Resources::default(), drop)
            .unwrap_err()
            .to_string()
            .contains("only grow")
    );
}

#[test]
fn invalid_configuration_is_reported() {
    for (from, to, cause) in [
        ("batch = 12", "bach = 12", "unknown field `bach`"),
        ("batch = 12", "batch = 0", "[geometry]: batch is 0"),
        ("channels = 32", "channels = 50", "channels is 50"),
        ("reactions.xyz", "absent.xyz", "absent.xyz"),
        ("model.safetensors", "absent/model", "absent/model"),
        ("held_out = 0.2", "held_out = 0", "no reaction is held out"),
        ("held_out = 0.2", "replay = 1", "no start_from"),
    ] {
        let error =
            run_training(&TestDirectory::new(), &TINY_CONFIG.replace(from, to), Resources::default(), drop)
                .unwrap_err()
                .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn files_of_format_version_1_still_open() {
    let stored = Path::new("tests/data/format-1");
    let model = Model::load(Some(&stored.join("model.safetensors")), Device::Cpu, Backend::Auto).unwrap();
    let guess = model.generate(&read_example_reaction(), &Options::default()).unwrap().remove(0);
    assert!(compute_rmsd(&guess.structure, &read_geometry("tests/data/format-1/guess.xyz")) < 0.02);

    let directory = TestDirectory::new();
    fs::copy(stored.join("model.geometry.checkpoint"), directory.path("model.geometry.checkpoint")).unwrap();
    let mut stages = Vec::new();
    run_training(&directory, &read_text("tests/data/format-1/run.toml"), Resources::default(), |step| {
        stages.push(step.stage)
    })
    .unwrap();
    assert!(!stages.contains(&"geometry"), "the checkpoint is of a finished stage");
    approx::assert_abs_diff_eq!(
        compute_mean_rmsd(&load_output(&directory)),
        compute_mean_rmsd(&model),
        epsilon = 0.02
    );
}

#[test]
fn checkpoint_is_rejected_after_any_label_changes() {
    let directory = TestDirectory::new();
    let config = TINY_CONFIG.replace("steps = 60", "steps = 1").replace("steps = 20,", "steps = 0,");
    run_training(&directory, &config, Resources::default(), drop).unwrap();
    let config = Config::read(Path::new(&directory.path("run.toml"))).unwrap();
    let text = read_text(REACTIONS);
    let train_on = |text: &str| {
        directory.write("reactions.xyz", text);
        train(&config, Resources::default(), &mut drop)
    };
    for (from, to) in [
        ("barrier=", "barrier=1"),
        (
            "role=product charge=0 multiplicity=1 level=gfn2-xtb energy=-",
            "role=product charge=0 multiplicity=1 level=gfn2-xtb energy=-1",
        ),
        ("relative_energy=0.00", "relative_energy=3.00"),
        ("level=gfn2-xtb", "level=b3lyp"),
        ("level=gfn2-xtb", "level=pm7"),
        ("charge=0", "charge=2"),
        ("multiplicity=1", "multiplicity=3"),
        ("\nH ", "\nD "),
        ("\nO ", "\nS "),
    ] {
        let error = train_on(&text.replace(from, to)).expect_err(to).to_string();
        assert!(error.contains("data labels differed"), "{to}: {error}");
    }
    train_on(&text.replace("mechanism=", "unread_field=")).unwrap();
}

#[test]
fn output_or_checkpoint_never_overwrites_an_input() {
    let directory = TestDirectory::new();
    let (model, data) =
        (fs::read("tests/data/format-1/model.safetensors").unwrap(), read_text(REACTIONS).into_bytes());
    let with_start = |name: &str| format!("start_from = {name:?}{TINY_CONFIG}");
    for (name, contents, config) in [
        ("reactions.xyz", &data, TINY_CONFIG.replace("model.safetensors", "./reactions.xyz")),
        (
            "model.geometry.checkpoint",
            &data,
            TINY_CONFIG.replace("reactions.xyz", "model.geometry.checkpoint"),
        ),
        ("model.safetensors", &model, with_start("model.safetensors")),
        ("model.confidence.checkpoint", &model, with_start("model.confidence.checkpoint")),
        ("other", &data, TINY_CONFIG.replace("model.safetensors", "run.toml")),
    ] {
        let path = directory.write(name, contents);
        let error = run_training(&directory, &config, Resources::default(), drop).unwrap_err().to_string();
        assert!(error.contains("would be overwritten"), "{error}");
        assert!(fs::read(path).unwrap() == *contents && read_text(&directory.path("run.toml")) == config);
    }
}

/// The settings are those that oard 0.1.0 stored for this configuration. To keep the test data small,
/// they are combined with the tensors of its other checkpoint.
#[test]
fn version_1_fine_tuning_checkpoint_resumes_and_gains_a_label_checksum() {
    let directory = TestDirectory::new();
    let bytes = fs::read("tests/data/format-1/model.geometry.checkpoint").unwrap();
    let tensors = BTreeMap::from_iter(SafeTensors::deserialize(&bytes).unwrap().tensors());
    let mut metadata = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap();
    metadata.insert("settings".into(), read_text("tests/data/format-1/fine-tuning-settings.json"));
    metadata.remove("crc32");
    let entries = metadata.iter().sorted().map(|(key, value)| [key.as_bytes(), value.as_bytes()]);
    let entries = entries.chain(tensors.iter().map(|(name, tensor)| [name.as_bytes(), tensor.data()]));
    let checksum = crc32fast::hash(&entries.flatten().collect_vec().concat());
    metadata.insert("crc32".into(), format!("{checksum:08x}"));
    directory.write("model.geometry.checkpoint", safetensors::serialize(tensors, Some(metadata)).unwrap());

    fs::copy("tests/data/format-1/model.safetensors", directory.path("start.safetensors")).unwrap();
    let config =
        "output = 'model.safetensors'\nstart_from = 'start.safetensors'\ndata = [{ path = 'reactions.xyz' }]";
    let mut first_step = None;
    let interrupt = |progress: Progress| {
        first_step = Some((progress.step, progress.steps));
        resume_unwind(Box::new(()));
    };
    assert!(
        catch_unwind(AssertUnwindSafe(|| run_training(&directory, config, Resources::default(), interrupt)))
            .is_err()
    );
    assert_eq!(first_step, Some((201, 1000)));

    directory.write("reactions.xyz", read_text(REACTIONS).replace("gfn2-xtb", "b3lyp"));
    let result = run_oard(&["train", &directory.path("run.toml")]);
    assert!(result.stderr.contains("data labels differed"), "{}", result.stderr);
}
