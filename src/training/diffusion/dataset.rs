//! The reactions that a diffusion model trains on: sampling by size, and augmentation.

use std::collections::BTreeMap;

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::{Rng, RngExt};
use rand_chacha::ChaCha8Rng;

use crate::chemistry::Structure;
use crate::models::diffusion::batch::{Object, Objects, TS};
use crate::random::add_gaussian_noise;
use crate::training::data_loader::Example;

/// This many consecutive examples of a batch have one atom count, so that they need no padding.
const CPU_RUN_LENGTH: usize = 8;
const GPU_RUN_LENGTH: usize = 512;

/// A reaction whose three structures have one atom order.
#[derive(Clone)]
pub struct TrainingReaction {
    pub reactant: Structure,
    pub ts: Structure,
    pub product: Structure,
    /// Relative sampling probability.
    pub weight: f64,
}

impl From<&Example> for TrainingReaction {
    fn from(example: &Example) -> Self {
        let [reactant, product] =
            example.input.endpoints.each_ref().map(|endpoint| endpoint.structure.clone());
        Self { ts: reactant.with_positions(example.ts.clone()), reactant, product, weight: example.weight }
    }
}

impl TrainingReaction {
    pub fn atom_count(&self) -> usize {
        self.ts.atom_count()
    }

    /// The known endpoints around `ts`, randomly reversed and mirrored. The endpoints get Gaussian
    /// noise whose standard deviation is uniform between 0 and `max_noise` Å.
    pub fn augment(&self, ts: &Structure, max_noise: f64, rng: &mut impl Rng) -> Objects {
        let mut objects = [&self.reactant, ts, &self.product].map(Object::new_known);
        objects[TS].is_known = false;
        if rng.random() {
            objects.reverse();
        }
        let (is_mirrored, noise) = (rng.random(), max_noise * rng.random::<f64>());
        for Object { structure, is_known, .. } in &mut objects {
            if is_mirrored {
                *structure = structure.mirrored();
            }
            if *is_known {
                structure.positions = add_gaussian_noise(&structure.positions, noise, rng);
            }
        }
        objects
    }
}

/// Samples reactions in proportion to their weights, in runs of one atom count.
pub struct BucketSampler {
    bucket_distribution: WeightedIndex<f64>,
    /// For each atom count, the indices of its reactions and their distribution.
    buckets: Vec<(Vec<usize>, WeightedIndex<f64>)>,
}

impl BucketSampler {
    /// `None` if there are no reactions.
    pub fn new<'a>(reactions: impl IntoIterator<Item = &'a TrainingReaction>) -> Option<Self> {
        let mut buckets = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (index, reaction) in reactions.into_iter().enumerate() {
            buckets.entry(reaction.atom_count()).or_default().extend([(index, reaction.weight)]);
        }
        let bucket_weights = buckets.values().map(|(_, weights)| weights.iter().sum::<f64>());
        let bucket_distribution = WeightedIndex::new(bucket_weights).ok()?;
        let create_bucket = |(indices, weights)| Some((indices, WeightedIndex::new(weights).ok()?));
        Some(Self {
            bucket_distribution,
            buckets: buckets.into_values().map(create_bucket).collect::<Option<_>>()?,
        })
    }

    /// A reaction index for each generator, and that generator after the draw.
    pub fn sample_indices(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Vec<(usize, ChaCha8Rng)> {
        let sample_run = |rngs: &[ChaCha8Rng]| {
            let mut rngs = rngs.to_vec();
            let (indices, distribution) = &self.buckets[self.bucket_distribution.sample(&mut rngs[0])];
            rngs.into_iter().map(|mut rng| (indices[distribution.sample(&mut rng)], rng))
        };
        rngs.chunks(if device.is_cuda() { GPU_RUN_LENGTH } else { CPU_RUN_LENGTH })
            .flat_map(sample_run)
            .collect()
    }
}
