//! Comparisons with the outputs of the authors' program, which are in `../shared/reference`.

use std::path::Path;

use itertools::Itertools;
use safetensors::SafeTensors;
use serde_json::{Value, from_value};

use super::{DOUBLE, compute_relative_error, predict_vectors};
use crate::chemistry::{Element, Point, Structure};
use crate::models::diffusion::batch::{Batch, Object, Objects};
use crate::models::diffusion::leftnet::Precision;
use crate::models::diffusion::schedule::{Curve, Transition};
use crate::models::diffusion::{ConfidenceNetwork, LeftNetConfig, NoiseNetwork, Sampling};
use crate::models::model_file::ModelFile;
use crate::tensor::{TorchWeights, get_test_device};

const REFERENCE_DIRECTORY: &str = "../shared/reference";

fn read_expected_values() -> Value {
    serde_json::from_slice(&std::fs::read(Path::new(REFERENCE_DIRECTORY).join("expected.json")).unwrap())
        .unwrap()
}

fn parse_points(value: &Value) -> [Vec<Point>; 3] {
    from_value::<[Vec<[f64; 3]>; 3]>(value.clone())
        .unwrap()
        .map(|rows| rows.into_iter().map(Point::from).collect())
}

fn parse_objects(case: &Value) -> Objects {
    let numbers: Vec<i64> = from_value(case["numbers"].clone()).unwrap();
    let elements = numbers.into_iter().map(|number| Element::from_number(number).unwrap()).collect_vec();
    parse_points(&case["positions"])
        .map(|positions| Object::new_generated(&Structure::from_parts(elements.clone(), positions)))
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "needs ../shared/reference")]
fn the_imported_checkpoint_predicts_the_authors_noise() {
    let expected = read_expected_values();
    let file = tempfile::NamedTempFile::new().unwrap();
    crate::import::import(
        &Path::new(REFERENCE_DIRECTORY).join("small-lightning.ckpt"),
        file.path(),
        None,
        |_| {},
    )
    .unwrap();
    let Ok(ModelFile::Diffusion(model)) = ModelFile::open(file.path()) else {
        panic!("no diffusion model was written")
    };
    assert_eq!(model.network.config, LeftNetConfig::authors(32, 2, 16));

    let cases = expected["denoiser"].as_array().unwrap();
    for (chiral, key) in [(false, "eps"), (true, "eps_chiral")] {
        let network = NoiseNetwork::new(LeftNetConfig { chiral, ..model.network.config }).unwrap();
        for (case, (precision, tolerance)) in
            cases.iter().cartesian_product([(DOUBLE, 1e-9), (Precision::SINGLE, 1e-4)])
        {
            // The largest case is in every batch, so that the others are padded.
            let reactions = [parse_objects(case), parse_objects(&cases[5])];
            let actual =
                predict_vectors(&network, &model.weights, &reactions, case["t"].as_f64().unwrap(), precision);
            let error = compute_relative_error(&actual[0].concat(), &parse_points(&case[key]).concat());
            assert!(error < tolerance, "{key} at t = {}: {error:e}", case["t"]);
        }
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "needs ../shared/reference")]
fn the_confidence_network_gives_the_authors_logits() {
    let expected = read_expected_values();
    let bytes = std::fs::read(Path::new(REFERENCE_DIRECTORY).join("small-confidence.safetensors")).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap();
    let network = ConfidenceNetwork::new(LeftNetConfig::authors(32, 2, 16)).unwrap();
    let tensor = |name: &str, _: &[usize]| {
        Ok(bytemuck::pod_collect_to_vec(tensors.tensor(&format!("confidence.{name}")).unwrap().data()))
    };
    let weights = TorchWeights::new(
        &network.layout,
        &network.convert_authors_weights(tensor).unwrap(),
        get_test_device(),
    )
    .unwrap();

    let cases = expected["denoiser"].as_array().unwrap();
    let batch = Batch::new(&cases.iter().map(parse_objects).collect_vec(), &network.config, weights.device())
        .unwrap();
    let logits =
        Vec::<f64>::try_from(&network.predict(&weights.create_backend(), &batch, DOUBLE).unwrap()).unwrap();
    for (logit, case) in logits.into_iter().zip_eq(cases) {
        approx::assert_relative_eq!(logit, case["confidence_logit"].as_f64().unwrap(), max_relative = 1e-9);
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "needs ../shared/reference")]
fn the_schedules_and_runs_are_the_authors() {
    let expected = read_expected_values();
    for (name, table) in expected["gamma"].as_object().unwrap() {
        let (curve, timesteps) = name.split_once("/T=").unwrap();
        let curve = curve
            .strip_prefix("polynomial_")
            .map_or(Curve::Cosine, |power| Curve::Polynomial(power.parse().unwrap()));
        for (level, gamma) in
            curve.compute_levels(timesteps.parse().unwrap()).into_iter().zip_eq(table.as_array().unwrap())
        {
            assert_eq!(
                (2.0 * (level.sigma / level.alpha).ln()) as f32,
                gamma.as_f64().unwrap() as f32,
                "{name}"
            );
        }
    }
    for case in expected["repaint"].as_array().unwrap() {
        let [steps, resamplings, jump] =
            ["timesteps", "resamplings", "jump_length"].map(|key| case[key].as_u64().unwrap() as usize);
        let sampling = Sampling { timesteps: steps, steps, resamplings, jump, ..Sampling::AUTHORS };
        assert_eq!(sampling.compute_run_lengths(), from_value::<Vec<usize>>(case["runs"].clone()).unwrap());
    }
}

#[test]
fn any_sampling_ends_at_the_lowest_level_after_the_stated_calls() {
    for (steps, resamplings, jump) in itertools::iproduct!([1, 2, 7, 150], [1, 2, 10], [1, 3, 10, 200]) {
        let (_, transitions) = Sampling { steps, resamplings, jump, ..Sampling::AUTHORS }.plan_transitions();
        let calls = transitions.iter().filter(|step| matches!(step, Transition::Denoise { .. })).count();
        assert_eq!(calls, steps + (resamplings - 1) * jump * (steps.div_ceil(jump) - 1));
        assert!(matches!(transitions.last(), Some(Transition::Denoise { to, .. }) if to.time == 0.0));
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "needs ../shared/reference")]
fn the_full_size_network_has_the_published_tensors() {
    let table =
        std::fs::read_to_string(Path::new(REFERENCE_DIRECTORY).join("published-tensors.tsv")).unwrap();
    let mut unread = table.lines().filter_map(|line| line.strip_prefix("ddpm.dynamics.")).collect_vec();
    let tensor = |name: &str, shape: &[usize]| {
        let line = format!("{name}\t{}", shape.iter().join("x"));
        unread.remove(unread.iter().position(|published| *published == line).expect(&line));
        Ok(vec![0.0; shape.iter().product()])
    };
    NoiseNetwork::new(LeftNetConfig::authors(196, 6, 96)).unwrap().convert_authors_weights(tensor).unwrap();
    let unused = ["embedding_out", "distance_embedding", "last_layer", "decoders"];
    assert!(unread.iter().all(|line| unused.iter().any(|name| line.contains(name))), "{unread:?}");
}
