//! How much work a search may do.

use crate::error::{Result, bail};
use crate::{MAX_GUESSES, Structure};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchOptions {
    /// The most guesses that are tried.
    pub max_candidates: usize,
    /// The most conformers of confirmed saddles that are tried; 0 for none.
    pub max_conformers: usize,
    /// The search ends with what it has after this many evaluations of the main potential.
    pub max_gradients: Option<usize>,
    /// End at the first confirmed saddle, which need not be the lowest.
    pub stop_at_first: bool,
    /// Search only from this geometry, which is in the reactant's atom order.
    pub start: Option<Structure>,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            max_candidates: 16,
            max_conformers: 24,
            max_gradients: None,
            stop_at_first: false,
            start: None,
        }
    }
}

impl SearchOptions {
    const MAX_CONFORMERS: usize = 10_000;

    pub fn check(&self) -> Result<()> {
        if !(1..=MAX_GUESSES).contains(&self.max_candidates) {
            bail!("max_candidates is {}, but must be from 1 to {MAX_GUESSES}", self.max_candidates);
        }
        if self.max_conformers > Self::MAX_CONFORMERS {
            bail!("max_conformers is {}, but must be at most {}", self.max_conformers, Self::MAX_CONFORMERS);
        }
        if self.max_gradients == Some(0) {
            bail!("max_gradients is 0, but must be at least 1");
        }
        Ok(())
    }
}
