//! The layers of the pair network, generic over the tensor backend. The state has one row for each
//! atom pair i ≤ j, and the diagonal pairs represent the atoms.

use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::distances::OUTPUT_WIDTH;
use super::features::{ATOM_FEATURE_WIDTH, GEOMETRY_FEATURE_WIDTH, PAIR_FEATURE_WIDTH};
use crate::error::{Result, bail};
use crate::tensor::{LANES, LayerId, Layout, Matrix, Pairs, Role, TensorBackend};

const MAX_CHANNELS: usize = 1024;
const MAX_BLOCKS: usize = 64;

/// The width and depth of a pair network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    pub channels: usize,
    pub trunk_blocks: usize,
    pub refiner_blocks: usize,
}

impl Default for NetworkConfig {
    fn default() -> Self {
        Self { channels: 64, trunk_blocks: 8, refiner_blocks: 3 }
    }
}

/// Zeroes each hidden activation with probability `rate`, in training.
pub struct Dropout {
    pub rate: f32,
    pub rng: ChaCha8Rng,
}

/// The context of one forward pass: the row layout of the batch, and the dropout.
pub struct ForwardPass {
    pub pairs: Pairs,
    pub dropout: Option<Dropout>,
}

impl ForwardPass {
    fn apply_dropout<B: TensorBackend>(
        &mut self,
        backend: &mut B,
        x: B::Tensor,
        width: usize,
    ) -> Result<B::Tensor> {
        let Some(Dropout { rate, rng }) = &mut self.dropout else {
            return Ok(x);
        };
        backend.apply_dropout(&x, [self.pairs.list.len(), width], *rate, rng)
    }
}

/// A gated triangle update followed by a two-layer perceptron, each with a residual connection.
struct Block {
    channels: usize,
    edge: LayerId,
    edge_gate: LayerId,
    via: LayerId,
    triangle_gate: LayerId,
    triangle_out: LayerId,
    atom_up: LayerId,
    pair_up: LayerId,
    down: LayerId,
}

impl Block {
    fn new(layout: &mut Layout, prefix: &str, channels: usize) -> Self {
        let mut add_layer =
            |name: &str, shape, gain| layout.add_layer(format!("{prefix}.{name}"), shape, gain, Role::Hidden);
        Self {
            channels,
            edge: add_layer("edge", [channels, channels], 1.0),
            edge_gate: add_layer("edge_gate", [channels, channels], 1.0),
            via: add_layer("via", [channels, channels], 0.3),
            triangle_gate: add_layer("triangle_gate", [channels, channels / 2], 1.0),
            triangle_out: add_layer("triangle_out", [channels / 2, channels], 0.0),
            atom_up: add_layer("atom_up", [channels, 2 * channels], 1.0),
            pair_up: add_layer("pair_up", [channels, 2 * channels], 1.0),
            down: add_layer("down", [2 * channels, channels], 0.0),
        }
    }

    fn apply<B: TensorBackend>(
        &self,
        backend: &mut B,
        pass: &mut ForwardPass,
        z: &B::Tensor,
    ) -> Result<B::Tensor> {
        let y = backend.apply_layer_norm(z)?;
        let atoms = backend.gather_diagonal(&y, &pass.pairs)?;

        // Reassigning `x` frees each buffer early, so that it is reused while it is still in the cache.
        let mut x = backend.apply_linear(self.edge, &y, None)?;
        x = backend.apply_linear_gate(&x, self.edge_gate, &y)?;
        let via = backend.apply_linear(self.via, &atoms, None)?;
        x = backend.multiply_triangles(&x, &via, &pass.pairs)?;
        x = backend.apply_layer_norm(&x)?;
        x = backend.apply_linear_gate(&x, self.triangle_gate, &y)?;
        x = pass.apply_dropout(backend, x, self.channels / 2)?;
        drop(y);
        let z = backend.apply_linear(self.triangle_out, &x, Some(z))?;

        x = backend.apply_layer_norm(&z)?;
        let atoms = backend.apply_linear(self.atom_up, &atoms, None)?;
        x = backend.apply_pair_linear(self.pair_up, &x, &atoms, &pass.pairs)?;
        x = pass.apply_dropout(backend, x, 2 * self.channels)?;
        backend.apply_linear(self.down, &x, Some(&z))
    }
}

/// An input layer, blocks, and an output layer: the trunk, or the refiner.
struct Stack {
    input: LayerId,
    blocks: Vec<Block>,
    output: LayerId,
}

/// The result of a stack, with one row for each pair.
pub struct Outputs<T> {
    /// Shape `[pair_count, channels]`.
    pub state: T,
    /// Shape `[pair_count, OUTPUTS]`, decoded by [`Sources`](super::distances::Sources).
    pub distances: T,
}

impl Stack {
    fn new(layout: &mut Layout, prefix: &str, inputs: usize, channels: usize, blocks: usize) -> Self {
        Self {
            input: layout.add_layer(format!("{prefix}.input"), [inputs, channels], 1.0, Role::InputOrOutput),
            blocks: (0..blocks)
                .map(|index| Block::new(layout, &format!("{prefix}.{index}"), channels))
                .collect(),
            output: layout.add_layer(
                format!("{prefix}.output"),
                [channels, OUTPUT_WIDTH],
                0.0,
                Role::InputOrOutput,
            ),
        }
    }

    fn apply<B: TensorBackend>(
        &self,
        backend: &mut B,
        pass: &mut ForwardPass,
        inputs: Matrix,
        residual: &B::Tensor,
    ) -> Result<Outputs<B::Tensor>> {
        let inputs = backend.upload_matrix(inputs)?;
        let mut state = backend.apply_linear(self.input, &inputs, Some(residual))?;
        for block in &self.blocks {
            state = block.apply(backend, pass, &state)?;
        }
        let y = backend.apply_layer_norm(&state)?;
        Ok(Outputs { distances: backend.apply_linear(self.output, &y, None)?, state })
    }
}

pub struct Network {
    pub config: NetworkConfig,
    pub layout: Layout,
    atom_input: LayerId,
    trunk: Stack,
    refiner: Stack,
}

impl Network {
    pub fn new(shape: NetworkConfig) -> Result<Self> {
        let NetworkConfig { channels, trunk_blocks, refiner_blocks } = shape;
        if !(1..=MAX_CHANNELS).contains(&channels) || !channels.is_multiple_of(2 * LANES) {
            bail!("channels is {channels}, but must be a multiple of {} up to {MAX_CHANNELS}", 2 * LANES);
        }
        if ![trunk_blocks, refiner_blocks].iter().all(|blocks| (1..=MAX_BLOCKS).contains(blocks)) {
            bail!("trunk_blocks and refiner_blocks must each be from 1 to {MAX_BLOCKS}");
        }
        let mut layout = Layout::default();
        Ok(Self {
            config: shape,
            // Zero-initialized, so that an element or charge absent from training has no effect.
            atom_input: layout.add_layer(
                "atom_input",
                [ATOM_FEATURE_WIDTH, channels],
                0.0,
                Role::InputOrOutput,
            ),
            trunk: Stack::new(&mut layout, "trunk", PAIR_FEATURE_WIDTH, channels, trunk_blocks),
            refiner: Stack::new(&mut layout, "refiner", GEOMETRY_FEATURE_WIDTH, channels, refiner_blocks),
            layout,
        })
    }

    /// Runs the trunk on the atom and pair features.
    pub fn run_trunk<B: TensorBackend>(
        &self,
        backend: &mut B,
        pass: &mut ForwardPass,
        atoms: Matrix,
        pairs: Matrix,
    ) -> Result<Outputs<B::Tensor>> {
        let atoms = backend.upload_matrix(atoms)?;
        let atoms = backend.apply_linear(self.atom_input, &atoms, None)?;
        let pair_embedding = backend.broadcast_atoms(&atoms, &pass.pairs)?;
        self.trunk.apply(backend, pass, pairs, &pair_embedding)
    }

    /// Runs the refiner on the features of a geometry and on the trunk's final state.
    pub fn run_refiner<B: TensorBackend>(
        &self,
        backend: &mut B,
        pass: &mut ForwardPass,
        geometry: Matrix,
        trunk: &B::Tensor,
    ) -> Result<Outputs<B::Tensor>> {
        self.refiner.apply(backend, pass, geometry, trunk)
    }
}
