//! The options of a call to a model, and the guesses that it returns.

use crate::chemistry::Structure;
use crate::error::{Result, bail};
use crate::mapping::Mapping;
use crate::models::pair::Barrier;

/// The largest number of guesses that one call may request.
pub const MAX_GUESSES: usize = 100;
const MAX_SAMPLES: usize = 10_000;

/// How to map a reaction, and how many guesses to generate. Atom indices are the reactant's, from 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The maximum number of guesses. Fewer are returned if the model finds no more distinct ones.
    pub guesses: usize,
    pub mapping: Mapping,
    /// Bonds that must form.
    pub forming: Vec<[usize; 2]>,
    /// Bonds that must break.
    pub breaking: Vec<[usize; 2]>,
    /// Use the relative placement of an endpoint's molecules, if they are in contact.
    pub use_placement: bool,
    /// Seeds the conformer samples of the guesses after the first, and the diffusion model's samples.
    pub seed: u64,
    /// The number of samples that the diffusion model ranks. By default 8 or `guesses`, and 64 to explore.
    pub samples: Option<usize>,
    /// Overrides the diffusion model's number of denoising steps.
    pub steps: Option<usize>,
    /// Overrides how many times the diffusion model denoises each block of `jump` steps.
    pub resamplings: Option<usize>,
    /// Overrides the diffusion model's block length for resampling.
    pub jump: Option<usize>,
    /// The thread count for the samples of one reaction; 0 means one for each core.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            guesses: 1,
            mapping: Mapping::Auto,
            forming: Vec::new(),
            breaking: Vec::new(),
            use_placement: false,
            seed: 0,
            samples: None,
            steps: None,
            resamplings: None,
            jump: None,
            threads: 1,
        }
    }
}

impl Options {
    /// Refuses a guess or sample count that is out of range.
    pub fn check(&self) -> Result<()> {
        if !(1..=MAX_GUESSES).contains(&self.guesses) {
            bail!("the number of guesses is {}, but must be from 1 to {MAX_GUESSES}", self.guesses);
        }
        if let Some(samples) = self.samples.filter(|samples| !(1..=MAX_SAMPLES).contains(samples)) {
            bail!("the number of samples is {samples}, but must be from 1 to {MAX_SAMPLES}");
        }
        Ok(())
    }
}

/// A transition-state guess. Atom indices are the reactant's, from 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Guess {
    /// In the reactant's atom order, superimposed on the reactant, and with its chirality.
    pub structure: Structure,
    /// The probability that it lies within 0.346 Å per atom (RMSD) of the true transition state.
    pub confidence: f64,
    /// The product index of each reactant atom.
    pub mapping: Vec<usize>,
    /// Whether the bonds that change are those of the input atom order, rather than from a search.
    pub mapping_given: bool,
    pub broken: Vec<[usize; 2]>,
    pub formed: Vec<[usize; 2]>,
    pub notes: Vec<Note>,
    /// `None` outside the domain in which the estimate is calibrated.
    pub barrier: Option<Barrier>,
}

/// A diagnostic on a guess.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    pub code: NoteCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoteCode {
    /// The confidence is under 0.5.
    LowConfidence,
    /// The reaction is outside the model's training domain.
    OutsideTraining,
    /// The bond changes are too many or too far apart for one elementary step.
    NotOneStep,
    /// The product was mirrored to match the reactant.
    ProductMirrored,
    /// Another mechanism changes no more bonds, or the simplest one gives another stereoisomer.
    RivalMechanism,
    /// The multiplicity does not fit the electron count. Outside reaction sets, this is an error.
    ImpossibleSpin,
    /// The input allows several multiplicities, and one of them was chosen.
    MultiplicityAssumed,
    /// A molecule takes no part in the mechanism, and the model does not see it.
    Spectator,
}

impl NoteCode {
    /// The code's spelling in XYZ comment lines and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::LowConfidence => "low_confidence",
            Self::OutsideTraining => "outside_training",
            Self::NotOneStep => "not_one_step",
            Self::ProductMirrored => "product_mirrored",
            Self::RivalMechanism => "rival_mechanism",
            Self::ImpossibleSpin => "impossible_spin",
            Self::MultiplicityAssumed => "multiplicity_assumed",
            Self::Spectator => "spectator",
        }
    }
}
