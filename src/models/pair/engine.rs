//! The executor of the pair network: a tensor backend directly, or a queue that batches calls.

use super::network::{ForwardPass, Network, Outputs};
use crate::error::Result;
use crate::tensor::{Matrix, TensorBackend};

/// The inputs of the trunk, or of the refiner.
pub enum Call<T> {
    Trunk { atoms: Matrix, pairs: Matrix },
    Refiner { geometry: Matrix, trunk: T },
}

pub trait Engine {
    /// The tensor type of the hidden state.
    type State;

    /// Returns the outputs, and a host copy of their `distances`.
    fn run(
        &mut self,
        network: &Network,
        pass: &mut ForwardPass,
        call: Call<&Self::State>,
    ) -> Result<(Outputs<Self::State>, Matrix)>;
}

impl<B: TensorBackend> Engine for B {
    type State = B::Tensor;

    fn run(
        &mut self,
        network: &Network,
        pass: &mut ForwardPass,
        call: Call<&B::Tensor>,
    ) -> Result<(Outputs<B::Tensor>, Matrix)> {
        let outputs = match call {
            Call::Trunk { atoms, pairs } => network.run_trunk(self, pass, atoms, pairs)?,
            Call::Refiner { geometry, trunk } => network.run_refiner(self, pass, geometry, trunk)?,
        };
        let values = self.download_matrix(&outputs.distances)?;
        Ok((outputs, values))
    }
}
