//! The forward pass of the object-aware LEFTNet, on dense tensors.
//!
//! Edges within an object are `[B, 3, j, i, C]`. So are the edges between objects, with j running over the
//! 2N atoms of the other two. Those have no geometry, so they carry no equivariant messages, and before
//! the first layer they all have the same state, `[1, C]`.

use std::f64::consts::FRAC_1_SQRT_2;

use tch::{Kind, Tensor};

use super::batch::Batch;
use super::frames::Frames;
use super::layers::{ConfidenceNetwork, Convolution, Linear, Message, Mlp, Network, NoiseNetwork, Update};
use crate::error::Result;
use crate::tensor::{LayerId, Torch};

const NORM_EPSILON: f64 = 1e-5;
/// Keeps the tails of the radial basis from becoming subnormal, which is slow.
const MIN_RADIAL_EXPONENT: f64 = -50.0;

/// The data types of node operations and of edge operations, which are nearly all of the cost.
#[derive(Clone, Copy, Debug)]
pub struct Precision {
    pub nodes: Kind,
    pub edges: Kind,
}

impl Precision {
    pub const SINGLE: Self = Self { nodes: Kind::Float, edges: Kind::Float };

    /// bfloat16 on the edges if the device supports it natively, and otherwise float32.
    pub fn select_fastest(device: tch::Device) -> Self {
        #[cfg(target_arch = "x86_64")]
        let cpu_has_bfloat16 = is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        let cpu_has_bfloat16 = false;
        if device.is_cuda() || cpu_has_bfloat16 {
            Self { edges: Kind::BFloat16, ..Self::SINGLE }
        } else {
            Self::SINGLE
        }
    }
}

/// The input of one forward pass.
pub struct Input<'a> {
    pub batch: &'a Batch,
    /// `[B, 3, N, 3]`
    pub positions: &'a Tensor,
    /// From 0 to 1; it broadcasts to `[B, 1, 1, 1]`.
    pub time: &'a Tensor,
    pub precision: Precision,
}

pub struct Prediction {
    /// The noise or the velocity, `[B, 3, N, 3]` in float64, with each group centered.
    pub vectors: Tensor,
    /// For each layer, `[B, 3, 2N, N, 1]`: each node's attention to the other objects' nodes, before SiLU.
    pub attention: Vec<Tensor>,
}

impl NoiseNetwork {
    pub fn predict(&self, backend: &Torch, input: &Input) -> Result<Prediction> {
        let (State { scalars, vectors, attention, .. }, head) = (self.run_trunk(backend, input)?, &self.head);
        let magnitudes = head.magnitudes.apply(backend, &vectors)?.f_norm_scalaropt_dim(2, [-2], false)?;
        let gate =
            head.gate.apply(backend, &Tensor::f_cat(&[scalars, magnitudes], -1)?)?.f_narrow(-1, 1, 1)?;
        let vectors = head.direction.apply(backend, &vectors)?.f_squeeze_dim(-1)?.f_mul(&gate)?;
        Ok(Prediction { vectors: input.batch.center_groups(&vectors)?, attention })
    }
}

impl ConfidenceNetwork {
    /// `[B]`: a classifier's logit, or a regressor's scaled log error.
    pub fn predict(&self, backend: &Torch, batch: &Batch, precision: Precision) -> Result<Tensor> {
        let time = Tensor::f_zeros([1], (Kind::Double, batch.positions.device()))?;
        let input = Input { batch, positions: &batch.positions, time: &time, precision };
        let scalars = self.run_trunk(backend, &input)?.scalars;
        let atom_mask = batch.atom_mask.f_to_kind(precision.nodes)?;
        let sum_over_nodes = |x: &Tensor| x.f_sum_dim_intlist(&[1i64, 2][..], false, None);
        let mean = sum_over_nodes(&scalars.f_mul(&atom_mask)?)?.f_div(&sum_over_nodes(&atom_mask)?)?;
        let gate = self.head.gate.apply(backend, &mean)?.f_sigmoid()?;
        Ok(self.head.value.apply(backend, &mean)?.f_mul(&gate)?.f_squeeze_dim(-1)?)
    }
}

struct State {
    /// `[B, 3, N, H]`
    scalars: Tensor,
    /// `[B, 3, N, 3, H]`
    vectors: Tensor,
    within: Tensor,
    between: Tensor,
    attention: Vec<Tensor>,
}

/// The inputs that all layers share.
struct Context<'a> {
    backend: &'a Torch,
    precision: Precision,
    channels: i64,
    chiral: bool,
    radial: Tensor,
    /// Which edges exist, within and between objects.
    is_edge: [Tensor; 2],
    /// The reciprocal of each node's edge count.
    inverse_degree: Tensor,
    /// `[B, 3, j, 7, i]`: the edge mask and the first two axes, so that one product sums all parts of a message.
    aggregation_weights: Tensor,
    outward: Tensor,
}

impl<Head> Network<Head> {
    fn run_trunk(&self, backend: &Torch, input: &Input) -> Result<State> {
        let Precision { nodes, edges } = input.precision;
        backend.debug_assert_on_device(&[input.positions, input.time, &input.batch.atoms]);
        let frames = Frames::new(input.batch, input.positions, &self.config)?;
        let [betas, means] = backend.get_layer(self.embedding.radial_basis).each_ref().map(|x| x.f_detach());
        let offset = frames.distance.f_neg()?.f_exp()?.f_to_kind(nodes)?.f_sub(&means?)?;
        let radial = offset.f_square()?.f_mul(&betas?.f_neg()?)?.f_clamp_min(MIN_RADIAL_EXPONENT)?.f_exp()?;
        let atom_mask = input.batch.atom_mask.f_to_kind(edges)?;
        let aggregation_weights = Tensor::f_cat(&[&frames.is_edge, &frames.axes[0], &frames.axes[1]], -1)?;
        let context = Context {
            backend,
            precision: input.precision,
            channels: self.config.channels as i64,
            chiral: self.config.chiral,
            radial: radial.f_mul(&frames.radial_envelope.f_to_kind(nodes)?)?.f_to_kind(edges)?,
            is_edge: [frames.is_edge.f_to_kind(edges)?, gather_other_objects(&atom_mask)?.f_unsqueeze(3)?],
            inverse_degree: frames.node_counts.f_sub_scalar(1.0)?.f_reciprocal()?.f_to_kind(nodes)?,
            aggregation_weights: aggregation_weights.f_to_kind(edges)?.f_transpose(3, 4)?.f_contiguous()?,
            outward: frames.outward.f_to_kind(nodes)?,
        };
        let mut state = self.embed_inputs(&context, input, &frames)?;
        let position = self.embedding.position.apply(backend, &frames.radius.f_to_kind(nodes)?)?;
        for (index, block) in self.blocks.iter().enumerate() {
            state.scalars = state.scalars.f_add(&position)?;
            block.convolution.apply(&context, &mut state, index + 1 == self.blocks.len())?;
            block.message.apply(&context, &mut state, index == 0)?;
            block.update.apply(&context, &mut state)?;
        }
        Ok(state)
    }

    /// `[B, 3, N, 8]`: each atom's encoding, the time, and 1 if its object is clean or −1 if it is anchored.
    fn encode_nodes(&self, backend: &Torch, input: &Input) -> Result<Tensor> {
        let (kind, encoders) = (input.precision.nodes, &self.embedding.encoders);
        let objects = input.batch.atoms.f_to_kind(kind)?.f_unbind(1)?;
        let codes = objects.iter().zip(encoders.iter().cycle()).map(|(atoms, mlp)| mlp.apply(backend, atoms));
        let codes = Tensor::f_stack(&codes.collect::<Result<Vec<_>>>()?, 1)?;
        let ones = input.batch.atom_mask.f_ones_like()?;
        let is_clean =
            ones.f_mul(&input.batch.is_known)?.f_mul_scalar(f64::from(u8::from(self.config.clean_ends)))?;
        let time = ones.f_sub(&is_clean)?.f_mul(input.time)?;
        let condition = is_clean.f_masked_fill(&input.batch.is_anchored, -1.0)?;
        Ok(Tensor::f_cat(&[codes, time.f_to_kind(kind)?, condition.f_to_kind(kind)?], -1)?)
    }

    fn embed_inputs(&self, context: &Context, input: &Input, frames: &Frames) -> Result<State> {
        let (backend, layers, Precision { nodes, edges }) =
            (context.backend, &self.embedding, context.precision);
        let codes = self.encode_nodes(backend, input)?;
        let envelope = frames.envelope.f_to_kind(edges)?;
        let filters = layers.radial.apply(backend, &context.radial)?.f_mul(&envelope)?;
        let create_zeros = |width: usize| Tensor::f_zeros([1, width as i64], (edges, codes.device()));
        let masked_filter = layers.radial.apply(backend, &create_zeros(self.config.radial)?)?;
        let apply_filters = |x: &Tensor| filters.f_mul(&x.f_to_kind(edges)?.f_unsqueeze(2)?);

        let neighbors = apply_layer_norm(&layers.neighbor.apply(backend, &codes)?)?;
        let other_object_neighbors =
            gather_other_objects(&neighbors.f_mul(&input.batch.atom_mask.f_to_kind(nodes)?)?)?;
        let scalars = (layers.self_embedding.apply(backend, &codes)?)
            .f_add(&apply_filters(&neighbors)?.f_sum_dim_intlist(3, false, None)?)?
            .f_add(&other_object_neighbors.f_sum_dim_intlist(2, true, None)?.f_mul(&masked_filter)?)?;
        let sources =
            apply_filters(&apply_layer_norm(&layers.to_vectors.apply(backend, &scalars)?)?.f_silu()?)?;
        let local = context.aggregation_weights.f_narrow(3, 1, 3)?.f_matmul(&sources)?;

        let at_j = self.scalarize_vectors(context, &local, &frames.axes)?;
        let transposed_axes = frames.axes.each_ref().map(|axis| axis.f_transpose(2, 3));
        let [first, second, third] = transposed_axes;
        let at_i = self.scalarize_vectors(context, &local, &[first?, second?, third?])?.f_transpose(2, 3)?;
        let within = [&at_i.f_mul(&envelope)?, &at_j.f_mul(&envelope)?, &filters, &context.radial];
        let masked_scalars = layers
            .from_frames
            .apply(backend, &create_zeros(3)?)?
            .f_expand([1, 2 * context.channels], false)?;
        Ok(State {
            vectors: local.f_zeros_like()?.f_to_kind(nodes)?,
            scalars,
            attention: Vec::new(),
            within: Tensor::f_cat(&within, -1)?,
            between: Tensor::f_cat(&[masked_scalars, masked_filter, create_zeros(self.config.radial)?], -1)?,
        })
    }

    /// At `[a, b]`, one scalar for each of node a's vectors, from its components along the axes at `[a, b]`.
    fn scalarize_vectors(&self, context: &Context, vectors: &Tensor, axes: &[Tensor; 3]) -> Result<Tensor> {
        let project_on = |axis: &Tensor| axis.f_to_kind(vectors.kind())?.f_matmul(vectors);
        let (first, second) = (project_on(&axes[0])?, project_on(&axes[1])?);
        let second = if context.chiral { second } else { second.f_abs()? };
        let components = Tensor::f_stack(&[&first, &second, &project_on(&axes[2])?], 0)?.f_view([3, -1])?;
        let scalarized = self.embedding.from_frames.apply_to_columns(context.backend, components)?;
        Ok(scalarized.f_view_as(&first)?.f_add(&first)?)
    }
}

impl Convolution {
    fn apply(&self, context: &Context, state: &mut State, is_last: bool) -> Result<()> {
        let (backend, channels, edges) = (context.backend, context.channels, context.precision.edges);
        let y = apply_affine_layer_norm(backend, self.norm, &state.scalars)?;
        let [weight, bias] = backend.get_layer(self.edge[0].id);
        let parts = weight.f_split_with_sizes([channels, channels, weight.size()[0] - 2 * channels], 0)?;
        let multiply_part = |x: &Tensor, part: usize| x.f_matmul(&parts[part].f_to_kind(x.kind())?);
        let term_i = multiply_part(&y, 0)?.f_add(bias)?.f_to_kind(edges)?.f_unsqueeze(2)?;
        let term_j = multiply_part(&y, 1)?.f_to_kind(edges)?;

        let compute_messages = |edge: &Tensor, term_j: &Tensor, is_edge: &Tensor| -> Result<_> {
            let hidden = match edge.dim() {
                2 => term_i.f_add(&multiply_part(edge, 2)?)?.f_add(&term_j.f_unsqueeze(3)?)?,
                _ => add_product(&term_i.f_add(&term_j.f_unsqueeze(3)?)?, edge, &parts[2].f_to_kind(edges)?)?,
            };
            let message = self.edge[1].apply(backend, &hidden.f_silu()?)?.f_silu()?;
            let attention = self.attention.apply(backend, &message)?;
            Ok((message.f_mul(&attention.f_silu()?.f_mul(is_edge)?)?, attention))
        };
        let (within, _) = compute_messages(&state.within, &term_j, &context.is_edge[0])?;
        let (between, attention) =
            compute_messages(&state.between, &gather_other_objects(&term_j)?, &context.is_edge[1])?;
        state.attention.push(attention);
        let sum_over_sources =
            |messages: &Tensor| messages.f_sum_dim_intlist(2, false, None)?.f_to_kind(y.kind());
        let mean =
            sum_over_sources(&within)?.f_add(&sum_over_sources(&between)?)?.f_mul(&context.inverse_degree)?;
        state.scalars = self.node.apply(backend, &Tensor::f_cat(&[&y, &mean], -1)?)?.f_add(&y)?;

        state.within = self.edge_update.apply(backend, &within)?.f_silu()?.f_add(&state.within)?;
        if !is_last {
            state.between = self.edge_update.apply(backend, &between)?.f_silu()?.f_add(&state.between)?;
        }
        Ok(())
    }
}

impl Message {
    fn apply(&self, context: &Context, state: &mut State, vectors_are_zero: bool) -> Result<()> {
        let (backend, channels, Precision { nodes, edges }) =
            (context.backend, context.channels, context.precision);
        let y = self
            .node
            .apply(backend, &apply_affine_layer_norm(backend, self.norm, &state.scalars)?)?
            .f_to_kind(edges)?;
        let messages = (y.f_unsqueeze(2)?.f_add(&y.f_unsqueeze(3)?)?)
            .f_mul(&self.radial.apply(backend, &context.radial)?)?
            .f_mul(&self.edge.apply(backend, &state.within)?)?;
        let sums = context.aggregation_weights.f_matmul(&messages)?.f_to_kind(nodes)?;
        let select_sum =
            |row, rows, part: i64| sums.f_narrow(3, row, rows)?.f_narrow(4, part * channels, channels);

        let mut vectors = select_sum(1, 3, 2)?;
        if context.chiral {
            vectors = vectors.f_add(&select_sum(4, 3, 0)?)?;
        }
        if !vectors_are_zero {
            let sources =
                state.vectors.f_mul_scalar(3f64.sqrt().recip())?.f_to_kind(edges)?.f_unsqueeze(2)?;
            let transported = messages.f_narrow(4, channels, channels)?.f_unsqueeze(4)?.f_mul(&sources)?;
            vectors = vectors.f_add(&transported.f_sum_dim_intlist(3, false, None)?)?;
        }
        state.scalars =
            state.scalars.f_add(&select_sum(0, 1, 0)?.f_squeeze_dim(3)?)?.f_mul_scalar(FRAC_1_SQRT_2)?;
        state.vectors = state.vectors.f_add(&vectors.f_div_scalar((channels as f64).sqrt())?)?;
        Ok(())
    }
}

impl Update {
    fn apply(&self, context: &Context, state: &mut State) -> Result<()> {
        let (backend, Precision { nodes, edges }) = (context.backend, context.precision);
        let halves = self.vectors.apply(backend, &state.vectors)?.f_chunk(2, -1)?;
        let dot = |other: &Tensor| halves[0].f_mul(other)?.f_sum_dim_intlist(3, false, None);
        let outward = dot(&context.outward)?.f_to_kind(edges)?;
        let scalarized = self.from_frame.apply_to_columns(backend, outward.f_view([1, -1])?)?;
        let joined =
            Tensor::f_cat(&[&state.scalars, &scalarized.f_view_as(&outward)?.f_to_kind(nodes)?], -1)?;
        let mixed = self.mixer.apply(backend, &joined)?.f_chunk(3, -1)?;

        let inner_product = dot(&halves[1])?.f_div_scalar((context.channels as f64).sqrt())?;
        let change = mixed[0].f_add(&mixed[1])?.f_add(&inner_product)?.f_mul_scalar(FRAC_1_SQRT_2)?;
        state.scalars = state.scalars.f_add(&change)?;
        state.vectors = state.vectors.f_addcmul(&mixed[2].f_unsqueeze(3)?, &halves[1])?;
        Ok(())
    }
}

impl Linear {
    /// The weight and the bias in the data type of `x`. Inputs beyond `inputs` are treated as zero.
    fn cast_parameters(self, backend: &Torch, x: &Tensor, inputs: i64) -> Result<(Tensor, Option<Tensor>)> {
        let [weight, bias] = backend.get_layer(self.id);
        let weight = weight.f_to_kind(x.kind())?;
        let weight = if weight.size()[0] == inputs { weight } else { weight.f_narrow(0, 0, inputs)? };
        Ok((weight, self.biased.then(|| bias.f_to_kind(x.kind())).transpose()?))
    }

    fn apply(self, backend: &Torch, x: &Tensor) -> Result<Tensor> {
        let (weight, bias) = self.cast_parameters(backend, x, x.size()[x.dim() - 1])?;
        match bias {
            Some(bias) => add_product(&bias, x, &weight),
            None => Ok(x.f_matmul(&weight)?),
        }
    }
}

impl Mlp {
    fn apply(&self, backend: &Torch, x: &Tensor) -> Result<Tensor> {
        let first = self.0[0].apply(backend, x)?;
        self.0[1..].iter().try_fold(first, |x, layer| layer.apply(backend, &x.f_silu()?))
    }

    /// For `x` of shape `[inputs, count]`, a layout that vectorizes well although there are few channels.
    fn apply_to_columns(&self, backend: &Torch, mut x: Tensor) -> Result<Tensor> {
        for (index, layer) in self.0.iter().enumerate() {
            let (weight, bias) = layer.cast_parameters(backend, &x, x.size()[0])?;
            let (weight, input) = (weight.f_tr()?, if index > 0 { x.f_silu()? } else { x });
            x = match bias {
                Some(bias) => bias.f_tr()?.f_addmm(&weight, &input)?,
                None => weight.f_mm(&input)?,
            };
        }
        Ok(x)
    }
}

/// `addend + x·weight` in one kernel. `addend` is one row, or has a row for each row of `x`.
fn add_product(addend: &Tensor, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let mut config = x.size();
    config[x.dim() - 1] = -1;
    // With a one-dimensional bias, cuBLAS adds it in the product's epilogue.
    let addend = addend.f_flatten(0, -2)?.f_squeeze_dim(0)?;
    Ok(addend.f_addmm(&x.f_flatten(0, -2)?, weight)?.f_view(&config[..])?)
}

/// `[B, 3, N, C]` to `[B, 3, 2N, C]`: for each object, the nodes of the other two.
pub fn gather_other_objects(x: &Tensor) -> Result<Tensor> {
    Ok(Tensor::f_cat(&[x.f_roll([1], [1])?, x.f_roll([2], [1])?], 2)?)
}

fn apply_layer_norm(x: &Tensor) -> Result<Tensor> {
    Ok(x.f_layer_norm([x.size()[x.dim() - 1]], None::<Tensor>, None, NORM_EPSILON, false)?)
}

fn apply_affine_layer_norm(backend: &Torch, layer: LayerId, x: &Tensor) -> Result<Tensor> {
    let [scale, shift] = backend.get_layer(layer);
    Ok(shift.f_addcmul(&apply_layer_norm(x)?, scale)?)
}
