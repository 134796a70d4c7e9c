//! The embedded reactions that stand for the starting model's chemistry in fine-tuning.
//!
//! `tools/make_replay_set.py` selects them from the GFN2-xTB reactions in `data/`.

use super::data_loader::Example;
use crate::error::Result;
use crate::io::ReactionSet;
use crate::models::input::Level;

/// The `held_out` of the built-in pair model, which was therefore not trained on the validation reactions.
const VALIDATION_FRACTION: f64 = 0.06;

/// The inputs request the DFT level, as guesses do.
pub struct ReplaySet {
    /// Inputs on which the fine-tuned model is trained to match the starting model.
    pub training: Vec<Example>,
    /// Never trained on; they measure what fine-tuning has changed.
    pub validation: Vec<Example>,
}

impl ReplaySet {
    pub fn load() -> Result<Self> {
        let (mut training, mut validation) = (Vec::new(), Vec::new());
        for record in ReactionSet::from_bytes("replay.xyz.gz", include_bytes!("../../models/replay.xyz.gz"))?
        {
            let mut example = Example::from_record(record?, |_| Ok(()))?;
            example.input.level = Level::Dft;
            if example.compute_split_key() < VALIDATION_FRACTION { &mut validation } else { &mut training }
                .push(example);
        }
        Ok(Self { training, validation })
    }
}
