//! Reverse-mode automatic differentiation for the native backend.

use super::kernels;
use super::kernels::{Left, add_rows};
use crate::error::Result;
use crate::tensor::{AutodiffBackend, LayerId, Matrix, Native, Pairs, TensorBackend, Weights};

/// The index of a recorded value.
pub type Node = usize;

enum Operation {
    Input,
    Linear { layer: LayerId, x: Node, residual: Option<Node> },
    Norm { x: Node, inverse_deviations: Vec<f32> },
    Gated { x: Node, gate: Node },
    Masked { x: Node, mask: Matrix },
    Diagonal(Node),
    AtomSum(Node),
    Mean(Node),
    Triangle([Node; 2]),
}

/// The transposed weight matrices, for [`Tape::new`].
pub fn transpose_weights(weights: &Weights) -> Vec<Matrix> {
    weights.layers.iter().map(|layer| layer.weight.transpose()).collect()
}

/// Between two calls of `backward`, all operations must use the same [`Pairs`].
pub struct Tape<'a> {
    native: Native<'a>,
    transposed: &'a [Matrix],
    gradient: Weights,
    values: Vec<Matrix>,
    operations: Vec<Operation>,
    pairs: Option<Pairs>,
}

impl<'a> Tape<'a> {
    pub fn into_gradient(self) -> Weights {
        self.gradient
    }

    pub fn new(weights: &'a Weights, transposed: &'a [Matrix]) -> Self {
        let gradient = Weights::zeros_like(weights);
        Self {
            native: Native(weights),
            transposed,
            gradient,
            values: Vec::new(),
            operations: Vec::new(),
            pairs: None,
        }
    }

    fn record(&mut self, value: Matrix, operation: Operation) -> Result<Node> {
        self.values.push(value);
        self.operations.push(operation);
        Ok(self.values.len() - 1)
    }

    fn record_pair_operation(&mut self, pairs: &Pairs, value: Matrix, operation: Operation) -> Result<Node> {
        self.pairs.get_or_insert_with(|| pairs.clone());
        self.record(value, operation)
    }

    /// Propagates `gradient`, at the output `y` of `operation`, to its inputs and its layer.
    fn backpropagate_node(
        &mut self,
        y: &Matrix,
        operation: Operation,
        mut gradient: Matrix,
        pairs: &Pairs,
        node_gradients: &mut NodeGradients,
    ) {
        let values = &self.values;
        match operation {
            Operation::Input => {}
            Operation::Linear { layer, x, residual } => {
                let layer_gradient = &mut self.gradient.layers[layer.0];
                kernels::multiply_add(&mut layer_gradient.weight, Left::Transposed(&values[x]), &gradient);
                add_rows(
                    &mut layer_gradient.bias,
                    1.0,
                    &gradient,
                    (0..gradient.row_count()).map(|row| (0, row)),
                );
                if !matches!(self.operations[x], Operation::Input) {
                    kernels::multiply_add(
                        node_gradients.get_or_zero(x, values),
                        Left::Plain(&gradient),
                        &self.transposed[layer.0],
                    );
                }
                if let Some(residual) = residual {
                    node_gradients.add(residual, gradient);
                }
            }
            Operation::Norm { x, inverse_deviations } => {
                kernels::backpropagate_normalization(&mut gradient, y, &inverse_deviations);
                node_gradients.add(x, gradient);
            }
            Operation::Gated { x, gate } => {
                node_gradients
                    .add(gate, kernels::backpropagate_gate(&mut gradient, &values[x], &values[gate]));
                node_gradients.add(x, gradient);
            }
            Operation::Masked { x, mask } => {
                kernels::multiply_elements(&mut gradient, &mask);
                node_gradients.add(x, gradient);
            }
            Operation::Diagonal(z) => add_rows(
                node_gradients.get_or_zero(z, values),
                1.0,
                &gradient,
                pairs.diagonal.iter().copied().zip(0..),
            ),
            Operation::AtomSum(e) => {
                add_rows(
                    node_gradients.get_or_zero(e, values),
                    1.0,
                    &gradient,
                    pairs.list.iter().map(|pair| pair.0).zip(0..),
                );
                add_rows(
                    node_gradients.get_or_zero(e, values),
                    1.0,
                    &gradient,
                    pairs.list.iter().map(|pair| pair.1).zip(0..),
                );
            }
            Operation::Mean(z) => {
                for (index, system) in pairs.systems.iter().enumerate() {
                    let weight = 1.0 / system.rows.len() as f32;
                    add_rows(
                        node_gradients.get_or_zero(z, values),
                        weight,
                        &gradient,
                        system.rows.clone().map(|row| (row, index)),
                    );
                }
            }
            Operation::Triangle(inputs) => {
                let gradients =
                    kernels::backpropagate_triangles(&gradient, inputs.map(|input| &values[input]), pairs);
                inputs
                    .into_iter()
                    .zip(gradients)
                    .for_each(|(input, gradient)| node_gradients.add(input, gradient));
            }
        }
    }
}

/// The gradient accumulated so far at each node.
struct NodeGradients(Vec<Option<Matrix>>);

impl NodeGradients {
    fn get_or_zero(&mut self, node: Node, values: &[Matrix]) -> &mut Matrix {
        self.0[node].get_or_insert_with(|| Matrix::zeros_like(&values[node]))
    }

    fn add(&mut self, node: Node, term: Matrix) {
        match &mut self.0[node] {
            Some(sum) => sum.add_scaled(1.0, &term),
            empty => *empty = Some(term),
        }
    }
}

impl TensorBackend for Tape<'_> {
    type Tensor = Node;

    fn upload_matrix(&mut self, values: Matrix) -> Result<Node> {
        self.record(values, Operation::Input)
    }

    fn download_matrix(&mut self, &x: &Node) -> Result<Matrix> {
        Ok(self.values[x].clone())
    }

    fn apply_linear(&mut self, layer: LayerId, &x: &Node, residual: Option<&Node>) -> Result<Node> {
        let y = self.native.apply_linear(
            layer,
            &self.values[x],
            residual.map(|&residual| &self.values[residual]),
        )?;
        self.record(y, Operation::Linear { layer, x, residual: residual.copied() })
    }

    fn apply_layer_norm(&mut self, &x: &Node) -> Result<Node> {
        let mut y = self.values[x].clone();
        let inverse_deviations = kernels::normalize_rows(&mut y);
        self.record(y, Operation::Norm { x, inverse_deviations })
    }

    fn apply_gate(&mut self, &x: &Node, &gate: &Node) -> Result<Node> {
        let y = self.native.apply_gate(&self.values[x], &self.values[gate])?;
        self.record(y, Operation::Gated { x, gate })
    }

    fn apply_mask(&mut self, &x: &Node, mask: Matrix) -> Result<Node> {
        let y = self.native.apply_mask(&self.values[x], mask.clone())?;
        self.record(y, Operation::Masked { x, mask })
    }

    fn gather_diagonal(&mut self, &z: &Node, pairs: &Pairs) -> Result<Node> {
        let y = self.native.gather_diagonal(&self.values[z], pairs)?;
        self.record_pair_operation(pairs, y, Operation::Diagonal(z))
    }

    fn broadcast_atoms(&mut self, &e: &Node, pairs: &Pairs) -> Result<Node> {
        let y = self.native.broadcast_atoms(&self.values[e], pairs)?;
        self.record_pair_operation(pairs, y, Operation::AtomSum(e))
    }

    fn pool_systems(&mut self, &z: &Node, pairs: &Pairs) -> Result<Node> {
        let y = self.native.pool_systems(&self.values[z], pairs)?;
        self.record_pair_operation(pairs, y, Operation::Mean(z))
    }

    fn multiply_triangles(&mut self, &edges: &Node, &via: &Node, pairs: &Pairs) -> Result<Node> {
        let y = self.native.multiply_triangles(&self.values[edges], &self.values[via], pairs)?;
        self.record_pair_operation(pairs, y, Operation::Triangle([edges, via]))
    }
}

impl AutodiffBackend for Tape<'_> {
    fn backward(&mut self, outputs: Vec<(Node, Matrix)>) -> Result<()> {
        let pairs = self.pairs.take().unwrap_or_default();
        let mut node_gradients = NodeGradients(vec![None; self.values.len()]);
        outputs.into_iter().for_each(|(node, gradient)| node_gradients.add(node, gradient));
        while let Some((y, operation)) = self.values.pop().zip(self.operations.pop()) {
            if let Some(gradient) = node_gradients.0.pop().flatten() {
                self.backpropagate_node(&y, operation, gradient, &pairs, &mut node_gradients);
            }
        }
        Ok(())
    }
}
