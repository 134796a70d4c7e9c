//! The pair network alone, for the benchmarks. It is not part of the stable interface.

use crate::error::Result;
use crate::models::model_file::BuiltIn;
use crate::models::pair::{ATOM_FEATURE_WIDTH, Call, Engine, ForwardPass, PAIR_FEATURE_WIDTH, PairModel};
use crate::tensor::{BufferPoolGuard, Matrix, Native, Pairs};

/// Returns the floating-point operation count of the matrix products in one pass of the built-in trunk over
/// both directions of a reaction, and a function that runs that pass on the CPU.
pub fn create_trunk_workload(atoms: usize, on_libtorch: bool) -> Result<(f64, impl FnMut() -> Result<()>)> {
    let PairModel { network, weights, .. } = BuiltIn::Pair.read()?.into_pair_model()?;
    let mut pass = ForwardPass { pairs: Pairs::complete([atoms; 2]), dropout: None };
    let rows = pass.pairs.list.len();

    let is_per_atom =
        |name: &str| ["via", "atom_up", "atom_input"].iter().any(|suffix| name.ends_with(suffix));
    let layers = network.layout.layers.iter().filter(|layer| !layer.name.starts_with("refiner"));
    let linear: usize = layers
        .map(|layer| layer.inputs * layer.outputs * if is_per_atom(&layer.name) { 2 * atoms } else { rows })
        .sum();
    let triangles = network.config.trunk_blocks * network.config.channels * atoms.pow(3);

    #[cfg(feature = "torch")]
    let torch = crate::tensor::TorchWeights::new(&network.layout, &weights, crate::Device::Cpu)?;
    let buffer_pool = BufferPoolGuard::start();
    let run = move || {
        // As in a guess, all passes share one buffer pool.
        let _ = &buffer_pool;
        let (atoms, pairs) =
            (Matrix::zeros(2 * atoms, ATOM_FEATURE_WIDTH), Matrix::zeros(rows, PAIR_FEATURE_WIDTH));
        match on_libtorch {
            false => Native(&weights).run(&network, &mut pass, Call::Trunk { atoms, pairs }).map(drop),
            #[cfg(feature = "torch")]
            true => torch.create_backend().run(&network, &mut pass, Call::Trunk { atoms, pairs }).map(drop),
            #[cfg(not(feature = "torch"))]
            true => Err(crate::tensor::make_missing_torch_error("the LibTorch back end")),
        }
    };
    Ok((2.0 * (linear + triangles) as f64, run))
}
