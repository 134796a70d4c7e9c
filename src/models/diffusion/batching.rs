//! Divides work on reactions into batches that suit the device, and runs them.

use rayon::prelude::*;

use crate::error::Result;
use crate::tensor::disable_intraop_threads;

/// The sum of squared atom counts in one batch, for a network of `REFERENCE_CHANNELS`: on a CPU,
/// small enough for the cache, and on a GPU large enough to hide the kernel launches.
const CPU_BATCH_PAIRS: usize = 1600;
const GPU_BATCH_PAIRS: usize = 200_000;
const REFERENCE_CHANNELS: usize = 48;

/// Where a network runs, and how wide it is, which together determine the size of a batch.
#[derive(Clone, Copy)]
pub struct BatchPolicy {
    pub device: tch::Device,
    pub channels: usize,
}

impl BatchPolicy {
    /// Splits `items` into consecutive batches. On a CPU, a batch has one atom count and no padding.
    pub fn split_batches<Item>(self, items: &[Item], count_atoms: impl Fn(&Item) -> usize) -> Vec<&[Item]> {
        let is_cuda = self.device.is_cuda();
        let capacity =
            if is_cuda { GPU_BATCH_PAIRS } else { CPU_BATCH_PAIRS } * REFERENCE_CHANNELS / self.channels;
        let mut runs: Vec<_> = items.chunk_by(|a, b| count_atoms(a) == count_atoms(b)).collect();
        if is_cuda {
            runs = merge_runs(items, &runs, capacity, &count_atoms);
        }
        runs.into_iter()
            .flat_map(|run| {
                let batch_count = count_padded_pairs(run, &count_atoms).div_ceil(capacity);
                run.chunks(run.len().div_ceil(batch_count))
            })
            .collect()
    }

    /// Applies `process_batch` to each batch, in order on a GPU and concurrently on a CPU.
    ///
    /// It must run in a thread pool that oard owns; see [`disable_intraop_threads`].
    pub fn map_batches<Item: Sync, Output: Send>(
        self,
        items: &[Item],
        count_atoms: impl Fn(&Item) -> usize,
        process_batch: impl Fn(&[Item]) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let batches = self.split_batches(items, count_atoms);
        let process_on_one_thread = |batch| {
            disable_intraop_threads();
            process_batch(batch)
        };
        if self.device.is_cuda() {
            batches.into_iter().map(process_on_one_thread).collect()
        } else {
            batches.into_par_iter().with_max_len(1).map(process_on_one_thread).collect()
        }
    }
}

fn count_padded_pairs<Item>(items: &[Item], count_atoms: impl Fn(&Item) -> usize) -> usize {
    items.len() * items.iter().map(count_atoms).max().unwrap_or(1).pow(2)
}

/// Joins consecutive `runs` of `items` for as long as the padded result is within `capacity`.
fn merge_runs<'a, Item>(
    items: &'a [Item],
    runs: &[&[Item]],
    capacity: usize,
    count_atoms: impl Fn(&Item) -> usize,
) -> Vec<&'a [Item]> {
    let (mut merged, mut start, mut end) = (Vec::new(), 0, 0);
    for run in runs {
        if end > start && count_padded_pairs(&items[start..end + run.len()], &count_atoms) > capacity {
            merged.push(&items[start..end]);
            start = end;
        }
        end += run.len();
    }
    merged.extend((end > start).then(|| &items[start..end]));
    merged
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::create_rng;

    #[test]
    fn batches_keep_the_order_and_stay_near_the_capacity() {
        let rng = &mut create_rng(1, 0);
        let sizes: Vec<usize> =
            (0..60).flat_map(|_| vec![rng.random_range(2..40); rng.random_range(1..400)]).collect();
        for (device, capacity) in
            [(tch::Device::Cpu, CPU_BATCH_PAIRS), (tch::Device::Cuda(0), GPU_BATCH_PAIRS)]
        {
            let batches =
                BatchPolicy { device, channels: REFERENCE_CHANNELS }.split_batches(&sizes, |&size| size);
            assert_eq!(batches.concat(), sizes);
            assert!(batches.iter().all(|batch| count_padded_pairs(batch, |&size| size) < capacity + 40 * 40));
            let has_padding = batches.iter().any(|batch| batch.iter().any(|&size| size != batch[0]));
            assert_eq!(has_padding, device.is_cuda());
        }
    }
}
