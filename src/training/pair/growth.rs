//! Initializes a larger network from the weights of a smaller one (Net2Net: Chen et al., 2016).

use itertools::{Itertools, iproduct};
use rand::{Rng, RngExt};

use crate::error::{Result, bail};
use crate::models::pair::{Network, NetworkConfig};
use crate::tensor::Weights;

/// Relative noise on each weight, which breaks the symmetry between a channel and its copies.
const SYMMETRY_BREAKING_NOISE: f32 = 0.05;

/// Weights for `large` that approximate the function of `small`: its channels are replicated evenly, and
/// the added blocks start as the identity.
pub fn grow_weights(
    small: &Network,
    weights: &Weights,
    large: &Network,
    rng: &mut impl Rng,
) -> Result<Weights> {
    let list_sizes =
        |NetworkConfig { channels, trunk_blocks, refiner_blocks }| [channels, trunk_blocks, refiner_blocks];
    if list_sizes(large.config).iter().zip(list_sizes(small.config)).any(|(&new, old)| new < old) {
        bail!("[network] is smaller than that of the model in start_from: it can only grow");
    }
    let mut large_weights = large.layout.sample_weights(rng);
    for (spec, layer) in large.layout.layers.iter().zip(&mut large_weights.layers) {
        let mut small_layers = small.layout.layers.iter().zip(&weights.layers);
        let Some((small_spec, small_layer)) =
            small_layers.find(|(small_spec, _)| small_spec.name == spec.name)
        else {
            continue;
        };
        let rows = (0..spec.inputs).map(|row| row * small_spec.inputs / spec.inputs).collect_vec();
        let columns =
            (0..spec.outputs).map(|column| column * small_spec.outputs / spec.outputs).collect_vec();
        let (copy_counts, [weight, bias]) = (rows.iter().counts(), small_spec.extract_values(small_layer));
        let sample_entry = |(row, column): (&usize, &usize)| {
            let noise = rng.random_range(-SYMMETRY_BREAKING_NOISE..SYMMETRY_BREAKING_NOISE);
            weight[row * small_spec.outputs + column] / copy_counts[row] as f32 * (1.0 + noise)
        };
        let bias = columns.iter().map(|&column| bias[column]).collect_vec();
        *layer = spec.create_layer(&iproduct!(&rows, &columns).map(sample_entry).collect_vec(), &bias);
    }
    Ok(large_weights)
}
