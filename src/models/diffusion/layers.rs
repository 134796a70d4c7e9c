//! The layers of the object-aware LEFTNet, under the names that they have in the authors' files.

use rand::Rng;

use super::config::LeftNetConfig;
use crate::chemistry::Element;
use crate::error::{Result, bail};
use crate::tensor::{LayerId, Layout, Role, Weights};

/// The atomic numbers that the input encodes.
pub const ELEMENTS: [u8; 5] = [1, 6, 7, 8, 9];
/// One-hot element, and atomic number.
pub const ATOM_FEATURES: usize = ELEMENTS.len() + 1;
/// This layer's weight is the authors' `betas`, and its bias their `means`.
pub const RADIAL_BASIS: &str = "model.radial_emb";
/// The first and last center of a new network's radial basis, in Å. The centers are spaced geometrically.
const RADIAL_RANGE: (f32, f32) = (0.5, 7.0);
/// The limit on the standard deviation of a radial basis function, in Å.
const MAX_RADIAL_WIDTH: f32 = 0.6;
/// Muon trains a matrix whose two sizes are at least this.
const MIN_HIDDEN_SIZE: usize = 16;
/// The bound of a layer's uniform initial weights, times √inputs.
const INITIAL_GAIN: f32 = 1.5;

#[derive(Clone, Copy)]
pub struct Linear {
    pub id: LayerId,
    pub biased: bool,
}

/// Linear layers with SiLU between them.
pub struct Mlp(pub Vec<Linear>);

pub struct Embedding {
    pub encoders: Vec<Mlp>,
    pub self_embedding: Linear,
    pub neighbor: Linear,
    pub radial_basis: LayerId,
    pub radial: Mlp,
    pub to_vectors: Linear,
    pub from_frames: Mlp,
    pub position: Mlp,
}

/// Scalar messages, on the edges within and between objects.
pub struct Convolution {
    pub norm: LayerId,
    pub edge: [Linear; 2],
    pub attention: Linear,
    pub node: Mlp,
    pub edge_update: Linear,
}

/// Equivariant messages, within an object.
pub struct Message {
    pub norm: LayerId,
    pub node: Mlp,
    pub radial: Linear,
    pub edge: Mlp,
}

/// Mixes a node's scalars and vectors.
pub struct Update {
    pub vectors: Linear,
    pub from_frame: Mlp,
    pub mixer: Mlp,
}

pub struct Block {
    pub convolution: Convolution,
    pub message: Message,
    pub update: Update,
}

pub struct NoiseHead {
    pub magnitudes: Linear,
    pub direction: Linear,
    pub gate: Mlp,
}

pub struct ConfidenceHead {
    pub value: Mlp,
    pub gate: Mlp,
}

/// The trunk's layers come first in the layout, so that they have the same indices with either head.
pub struct Network<Head> {
    pub config: LeftNetConfig,
    pub layout: Layout,
    pub embedding: Embedding,
    pub blocks: Vec<Block>,
    pub head: Head,
    /// Initialized to zero.
    output_layer: LayerId,
}

pub type NoiseNetwork = Network<NoiseHead>;
pub type ConfidenceNetwork = Network<ConfidenceHead>;

impl NoiseNetwork {
    pub fn new(config: LeftNetConfig) -> Result<Self> {
        Self::with_head(config, |builder, channels| {
            let format_name = |part: &str| format!("model.out_pos.output_network.0.{part}");
            let head = NoiseHead {
                magnitudes: builder.add_linear(format_name("vec1_proj"), [channels, channels], false),
                direction: builder.add_linear(format_name("vec2_proj"), [channels, 1], false),
                gate: builder.add_sequential(&format_name("update_net"), &[2 * channels, channels, 2], true),
            };
            (head.gate.0[1].id, head)
        })
    }
}

impl ConfidenceNetwork {
    pub fn new(config: LeftNetConfig) -> Result<Self> {
        Self::with_head(config, |builder, channels| {
            let [value, gate] = ["readout.mlp", "readout.gmlp"]
                .map(|name| builder.add_mlp(name, &[channels, channels, channels, 1], true));
            (value.0[2].id, ConfidenceHead { value, gate })
        })
    }

    /// Weights with the trunk of the noise network's `noise`, and a random head.
    pub fn create_weights_from_trunk(&self, noise: &Weights, rng: &mut impl Rng) -> Weights {
        let mut weights = self.sample_weights(rng);
        let trunk_length = self.layout.layers.len() - self.head.value.0.len() - self.head.gate.0.len();
        weights.layers[..trunk_length].clone_from_slice(&noise.layers[..trunk_length]);
        weights
    }
}

impl<Head> Network<Head> {
    fn with_head(
        config: LeftNetConfig,
        head: impl FnOnce(&mut LayoutBuilder, usize) -> (LayerId, Head),
    ) -> Result<Self> {
        config.check_values()?;
        let mut builder = LayoutBuilder::default();
        let embedding = builder.add_embedding(&config);
        let blocks = (0..config.layers).map(|index| builder.add_block(index, &config)).collect();
        let (output_layer, head) = head(&mut builder, config.channels);
        Ok(Self { config, layout: builder.0, embedding, blocks, head, output_layer })
    }

    pub fn sample_weights(&self, rng: &mut impl Rng) -> Weights {
        let mut weights = self.layout.sample_weights(rng);
        weights[self.output_layer].weight.scale(0.0);
        for norm in self.blocks.iter().flat_map(|block| [block.convolution.norm, block.message.norm]) {
            weights[norm].weight.row_mut(0)[..self.config.channels].fill(1.0);
        }
        // Half of an edge's units start as functions of the difference of its two nodes, which detects
        // corresponding atoms.
        let channels = self.config.channels;
        for (block, row) in self.blocks.iter().flat_map(|block| (0..channels).map(move |row| (block, row))) {
            let weight = &mut weights[block.convolution.edge[0].id].weight;
            for column in 0..channels / 2 {
                weight.row_mut(row)[column] *= 2.0;
                weight.row_mut(channels + row)[column] = -weight.row(row)[column];
            }
        }
        // The authors space the centers evenly in exp(−d), which leaves few beyond bonding distance.
        let ratio = (RADIAL_RANGE.1 / RADIAL_RANGE.0).powf(1.0 / (self.config.radial - 1) as f32);
        let basis = &mut weights[self.embedding.radial_basis];
        for k in 0..self.config.radial {
            let center = RADIAL_RANGE.0 * ratio.powi(k as i32);
            let (mean, width) = ((-center).exp(), (center * ratio.ln()).min(MAX_RADIAL_WIDTH));
            basis.bias.row_mut(0)[k] = mean;
            basis.weight.row_mut(0)[k] = 0.5 / (width * mean).powi(2);
        }
        weights
    }
}

#[derive(Default)]
struct LayoutBuilder(Layout);

impl LayoutBuilder {
    fn add_linear(&mut self, name: impl Into<String>, sizes: [usize; 2], biased: bool) -> Linear {
        let role = if sizes.iter().all(|&size| size >= MIN_HIDDEN_SIZE) {
            Role::Hidden
        } else {
            Role::InputOrOutput
        };
        let id = self.0.add_layer(name, sizes, INITIAL_GAIN, role);
        if !biased {
            self.0.drop_bias(id);
        }
        Linear { id, biased }
    }

    fn add_layers(&mut self, name: impl Fn(usize) -> String, sizes: &[usize], biased: bool) -> Mlp {
        let add_layer =
            |(index, pair): (usize, &[usize])| self.add_linear(name(index), [pair[0], pair[1]], biased);
        Mlp(sizes.windows(2).enumerate().map(add_layer).collect())
    }

    /// Named as in the authors' `MLP` class.
    fn add_mlp(&mut self, name: &str, sizes: &[usize], biased: bool) -> Mlp {
        self.add_layers(|index| format!("{name}.mlp.{index}.linear"), sizes, biased)
    }

    /// Named as in PyTorch's `Sequential`, which numbers the activations too.
    fn add_sequential(&mut self, name: &str, sizes: &[usize], biased: bool) -> Mlp {
        self.add_layers(|index| format!("{name}.{}", 2 * index), sizes, biased)
    }

    /// Two parameters per channel, stored as a weight row and a bias.
    fn add_channel_pair(&mut self, name: impl Into<String>, width: usize) -> LayerId {
        self.0.add_layer(name, [1, width], 0.0, Role::InputOrOutput)
    }

    fn add_embedding(&mut self, config: &LeftNetConfig) -> Embedding {
        let (channels, encoded) = (config.channels, ATOM_FEATURES + 2);
        let add_encoder = |object| {
            self.add_mlp(
                &format!("encoders.{object}"),
                &[ATOM_FEATURES, 2 * ATOM_FEATURES, ATOM_FEATURES],
                true,
            )
        };
        Embedding {
            encoders: (0..if config.shared_ends { 2 } else { 3 }).map(add_encoder).collect(),
            self_embedding: self.add_linear("model.embedding", [encoded, channels], true),
            neighbor: self.add_linear("model.neighbor_emb.embedding", [encoded, channels], true),
            radial_basis: self.add_channel_pair(RADIAL_BASIS, config.radial),
            radial: self.add_sequential("model.radial_lin", &[config.radial, channels, channels], true),
            to_vectors: self.add_linear("model.s2v.lin1.0", [channels, channels], true),
            from_frames: self.add_sequential("model.lin3", &[3, channels / 4, 1], true),
            position: self.add_mlp("model.pos_expansion", &[3, channels / 2, channels], false),
        }
    }

    fn add_block(&mut self, index: usize, config: &LeftNetConfig) -> Block {
        let (channels, edge_channels) = (config.channels, config.count_edge_channels());
        let format_name = |part: &str| format!("model.gcl_layers.{index}.{part}");
        let edge = self
            .add_mlp(&format_name("edge_mlp"), &[2 * channels + edge_channels, channels, channels], true)
            .0;
        let convolution = Convolution {
            norm: self.add_channel_pair(format_name("x_layernorm"), channels),
            edge: [edge[0], edge[1]],
            attention: self.add_mlp(&format_name("att_mlp"), &[channels, 1], true).0[0],
            node: self.add_mlp(&format_name("node_mlp"), &[2 * channels, channels, channels], true),
            edge_update: self.add_mlp(&format_name("edge_out_trans"), &[channels, edge_channels], true).0[0],
        };
        let format_name = |part: &str| format!("model.message_layers.{index}.{part}");
        let message = Message {
            norm: self.add_channel_pair(format_name("x_layernorm"), channels),
            node: self.add_sequential(&format_name("x_proj"), &[channels, channels, 3 * channels], false),
            radial: self.add_linear(format_name("rbf_proj"), [config.radial, 3 * channels], false),
            edge: self.add_sequential(
                &format_name("dir_proj"),
                &[edge_channels, 3 * channels, 3 * channels],
                true,
            ),
        };
        let format_name = |part: &str| format!("model.update_layers.{index}.{part}");
        let update = Update {
            vectors: self.add_linear(format_name("vec_proj"), [channels, 2 * channels], false),
            from_frame: self.add_sequential(&format_name("lin3"), &[3, 48, 8, 1], true),
            mixer: self.add_sequential(
                &format_name("xvec_proj"),
                &[2 * channels, channels, 3 * channels],
                false,
            ),
        };
        Block { convolution, message, update }
    }
}

/// The limit on a reaction's atom count; the dense network's cost grows with its square.
pub const MAX_ATOMS: usize = 100;

/// Fails if the network cannot encode `elements`, or there are too few or too many.
pub fn check_atoms(elements: &[Element]) -> Result<()> {
    if let Some(element) = elements.iter().find(|element| !ELEMENTS.contains(&element.number())) {
        bail!(
            "the diffusion model supports only H, C, N, O and F, not {element}; the default model accepts any element"
        );
    }
    if !(2..=MAX_ATOMS).contains(&elements.len()) {
        bail!("the diffusion model takes 2 to {MAX_ATOMS} atoms, not {}", elements.len());
    }
    Ok(())
}
