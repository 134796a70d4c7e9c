//! The native kernels, compiled for each instruction set and selected at run time.

mod linear;
mod product;
mod rowwise;
mod triangle;

pub use linear::{Activation, Residual, apply_linear};
pub use product::{Left, multiply_add};
pub use rowwise::*;
pub use triangle::{backpropagate_triangles, multiply_triangles};

/// Compiles scalar loops for the widest vector instructions that the processor has.
macro_rules! vectorized {
    ($($body:tt)*) => {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || { $($body)* },
        )
    };
}
use vectorized;
