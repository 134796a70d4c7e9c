//! The size and the variant of an object-aware LEFTNet.

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};

/// The first three switches are where the paper differs from its authors' program; the last three speed
/// up training. All six are false in the authors' checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LeftNetConfig {
    pub channels: usize,
    pub layers: usize,
    /// The number of radial basis functions.
    pub radial: usize,
    /// The reactant and the product share one encoder.
    pub shared_ends: bool,
    /// The network distinguishes mirror images.
    pub chiral: bool,
    /// Each molecule of a known endpoint is masked and centered separately.
    pub free_molecules: bool,
    /// A known endpoint is passed to the network without noise.
    pub clean_ends: bool,
    /// The network predicts α·noise − σ·positions instead of the noise.
    pub velocity: bool,
    /// Generated objects are diffused about a known endpoint. Requires `clean_ends` and `velocity`.
    pub anchored: bool,
}

impl Default for LeftNetConfig {
    fn default() -> Self {
        Self {
            channels: 48,
            layers: 4,
            radial: 16,
            shared_ends: true,
            chiral: true,
            free_molecules: true,
            clean_ends: true,
            velocity: true,
            anchored: true,
        }
    }
}

impl LeftNetConfig {
    /// The network of the authors' program.
    pub fn authors(channels: usize, layers: usize, radial: usize) -> Self {
        Self {
            channels,
            layers,
            radial,
            shared_ends: false,
            chiral: false,
            free_molecules: false,
            clean_ends: false,
            velocity: false,
            anchored: false,
        }
    }

    pub(super) fn check_values(&self) -> Result<()> {
        let sizes = [
            ("channels", self.channels, 4, 512),
            ("layers", self.layers, 1, 16),
            ("radial", self.radial, 2, 256),
        ];
        for (key, value, min, max) in sizes {
            if !(min..=max).contains(&value) {
                bail!("{key} is {value}, but must be from {min} to {max}");
            }
        }
        if self.anchored && !(self.clean_ends && self.velocity) {
            bail!("anchored = true requires clean_ends = true and velocity = true");
        }
        Ok(())
    }

    /// The channel count of an edge's state.
    pub(super) fn count_edge_channels(&self) -> usize {
        3 * self.channels + self.radial
    }
}
