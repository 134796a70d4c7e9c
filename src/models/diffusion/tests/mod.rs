//! Unit tests of the network and the sampler.

mod gaussian;
mod reference;
mod symmetry;

use tch::{Kind, Tensor};

use super::batch::{Batch, Objects};
use super::layers::NoiseNetwork;
use super::leftnet::{Input, Precision};
use crate::chemistry::Point;
use crate::tensor::{TorchWeights, Weights, get_test_device};

const DOUBLE: Precision = Precision { nodes: Kind::Double, edges: Kind::Double };

fn predict_vectors(
    network: &NoiseNetwork,
    weights: &Weights,
    reactions: &[Objects],
    time: f64,
    precision: Precision,
) -> Vec<[Vec<Point>; 3]> {
    let weights = TorchWeights::new(&network.layout, weights, get_test_device()).unwrap();
    let batch = &Batch::new(reactions, &network.config, weights.device()).unwrap();
    let time = &Tensor::from(time).to(weights.device());
    let input = Input { batch, positions: &batch.positions, time, precision };
    batch.download_positions(&network.predict(&weights.create_backend(), &input).unwrap().vectors).unwrap()
}

/// ‖actual − expected‖ / ‖expected‖.
fn compute_relative_error(actual: &[Point], expected: &[Point]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let squares = actual.iter().zip(expected).map(|(a, b)| (a - b).norm_squared()).sum::<f64>();
    (squares / expected.iter().map(Point::norm_squared).sum::<f64>()).sqrt()
}
