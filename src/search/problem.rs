//! What a search must connect, and the guesses that it starts from.

use itertools::Itertools;

use super::candidate::Candidate;
use super::compounds::Compounds;
use super::options::SearchOptions;
use super::result::Source;
use crate::chemistry::{BondGraph, Element, Point, make_bond};
use crate::error::Result;
use crate::mapping::{BondChanges, Mapper};
use crate::{Guess, Mapping, Model, NoteCode, Options, Reaction, Structure};

/// The model is asked for this many guesses when it samples conformers.
const SAMPLING_GUESS_COUNT: usize = 8;

/// Bond changes up to the symmetry of the reactant: whether each bond forms, and its atoms' classes.
pub type MechanismKey = Vec<(bool, [u64; 2])>;

pub struct Problem<'a> {
    pub model: &'a Model,
    pub reaction: &'a Reaction,
    pub options: &'a Options,
    pub search_options: &'a SearchOptions,
    /// In daltons.
    pub masses: Vec<f64>,
    pub first_guess: Guess,
    pub first_candidate: Candidate,
    pub compounds: Compounds,
}

/// How a saddle's bond changes compare with those that the user asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    Accepted,
    /// The input's atom order shows other changes, but may be accidental.
    Reserve,
    Rejected,
}

impl<'a> Problem<'a> {
    pub fn new(
        model: &'a Model,
        reaction: &'a Reaction,
        options: &'a Options,
        search_options: &'a SearchOptions,
    ) -> Result<Self> {
        reaction.check_multiplicity()?;
        let mut first_guess = model.generate(reaction, &Options { guesses: 1, ..options.clone() })?.remove(0);
        let mut source = Source::Guess(1);
        if let Some(start) = &search_options.start {
            reaction.check_ts(start)?;
            map_to_start(&mut first_guess, reaction, options, start)?;
            source = Source::Start;
        }
        let first_candidate = Candidate::from_guess(source, reaction, &first_guess)?;
        let reactant = reaction.reactant();
        Ok(Self {
            model,
            reaction,
            options,
            search_options,
            masses: (0..reactant.atom_count()).map(|atom| reactant.mass(atom)).collect(),
            compounds: Compounds::new(&first_candidate.endpoints),
            first_guess,
            first_candidate,
        })
    }

    pub fn elements(&self) -> &[Element] {
        self.reaction.reactant().elements()
    }

    pub fn create_structure(&self, positions: &[Point]) -> Structure {
        self.reaction.reactant().with_positions(positions.to_vec())
    }

    /// The most likely geometry of each atom mapping after the first guess's.
    pub fn generate_other_mappings(&self) -> Vec<Candidate> {
        self.create_candidates(self.generate_guesses(self.search_options.max_candidates, false), 2)
    }

    /// The model's random conformers of its likeliest mappings, numbered after `other_mappings`.
    pub fn generate_sampled_guesses(&self, other_mappings: &[Candidate]) -> Vec<Candidate> {
        let tried = || other_mappings.iter().chain([&self.first_candidate]);
        let remaining = self.search_options.max_candidates.saturating_sub(tried().count());
        if remaining == 0 {
            return Vec::new();
        }
        let mut guesses = self.generate_guesses(SAMPLING_GUESS_COUNT, true);
        guesses.retain(|guess| tried().all(|candidate| candidate.positions != guess.structure.positions));
        guesses.truncate(remaining);
        self.create_candidates(guesses, tried().count() + 1)
    }

    /// The guesses after the first of `count`. There are none if the model fails.
    fn generate_guesses(&self, count: usize, sample_conformers: bool) -> Vec<Guess> {
        let options = Options { guesses: count, ..self.options.clone() };
        let guesses = self.model.generate_guesses(self.reaction, &options, sample_conformers);
        guesses.into_iter().flatten().skip(1).collect()
    }

    fn create_candidates(&self, guesses: Vec<Guess>, first_number: usize) -> Vec<Candidate> {
        let create =
            |(guess, number)| Candidate::from_guess(Source::Guess(number), self.reaction, guess).ok();
        guesses.iter().zip(first_number..).filter_map(create).collect()
    }

    /// `product` has the reactant's atom order.
    pub fn compute_mechanism_key(&self, product: &BondGraph) -> MechanismKey {
        let reactant = &self.compounds.graphs[0];
        BondChanges::from_graphs(&reactant.graph, product).compute_mechanism_key(&reactant.colors)
    }

    pub fn check_mechanism(&self, key: &MechanismKey) -> Agreement {
        let [reactant, product] = &self.compounds.graphs;
        // Bonds to metals that the comparison of compounds leaves out cannot be required of a saddle.
        let expected = BondChanges::from_graphs(&reactant.graph, &product.graph);
        let select = |bonds: &[[usize; 2]]| {
            bonds
                .iter()
                .map(|&[i, j]| make_bond(i, j))
                .filter(|bond| expected.bonds().contains(bond))
                .unique()
                .collect()
        };
        let constraints =
            BondChanges { broken: select(&self.options.breaking), formed: select(&self.options.forming) };
        if !is_sub_multiset(&constraints.compute_mechanism_key(&reactant.colors), key) {
            Agreement::Rejected
        } else if !self.first_guess.mapping_given || *key == expected.compute_mechanism_key(&reactant.colors)
        {
            Agreement::Accepted
        } else if self.options.mapping == Mapping::Given || self.compounds.is_degenerate() {
            Agreement::Rejected
        } else {
            Agreement::Reserve
        }
    }
}

pub fn is_sub_multiset<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let count = |items: &[T], item: &T| items.iter().filter(|other| *other == item).count();
    part.iter().all(|item| count(part, item) <= count(whole, item))
}

/// Gives `guess` the geometry `start`, with the atom mapping that fits that geometry best.
fn map_to_start(guess: &mut Guess, reaction: &Reaction, options: &Options, start: &Structure) -> Result<()> {
    let mapper = Mapper::new(reaction, options.mapping, &options.forming, &options.breaking)?;
    let is_mirrored = guess.notes.iter().any(|note| note.code == NoteCode::ProductMirrored);
    let compute_span =
        |changes: &BondChanges| changes.formed.iter().map(|&(i, j)| start.distance(i, j)).sum::<f64>();
    let nearest = mapper
        .find_candidates(&start.positions)?
        .into_iter()
        .filter(|candidate| candidate.is_mirrored == is_mirrored)
        .min_by(|a, b| compute_span(&a.changes).total_cmp(&compute_span(&b.changes)));
    if let Some(candidate) = nearest {
        guess.mapping = candidate.permutation;
    }
    guess.structure = reaction.reactant().with_positions(start.positions.clone());
    Ok(())
}
