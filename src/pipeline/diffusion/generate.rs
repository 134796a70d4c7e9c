//! Ranked guesses for a reaction with both endpoints known, and the confidence of a geometry.

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::atom_order::{assign_atom_order, compute_intramolecular_proximity, match_chirality};
use super::loaded::LoadedDiffusionModel;
use crate::chemistry::{Reaction, Structure};
use crate::conformers::clustering::is_duplicate;
use crate::error::{Error, Result};
use crate::mapping::Mapper;
use crate::models::diffusion::batch::{Object, Objects, TS};
use crate::models::diffusion::layers::check_atoms;
use crate::pipeline::guess::{Guess, Options};
use crate::pipeline::mapped_reaction::MappedReaction;
use crate::pipeline::shortlist::build_mapped_reactions;

const DEFAULT_SAMPLE_COUNT: usize = 8;

/// A reaction with its likely atom mappings. The network is given only the reacting molecules, which all
/// mappings share; the mappings determine the atom order of its samples.
struct Request<'a> {
    reaction: &'a Reaction,
    mapper: Mapper,
    mappings: Vec<MappedReaction>,
    /// The reacting molecules alone.
    reacting: Reaction,
}

impl<'a> Request<'a> {
    fn new(reaction: &'a Reaction, options: &Options) -> Result<Self> {
        let mapper = Mapper::new(reaction, options.mapping, &options.forming, &options.breaking)?;
        let mut mappings = build_mapped_reactions(
            &mapper,
            mapper.find_candidates(mapper.reactant.positions())?,
            reaction.state,
            false,
        );
        let atoms = mappings[0].atoms.clone();
        mappings.retain(|mapped| mapped.atoms == atoms);
        let input = &mappings[0].input;
        check_atoms(input.elements())?;
        let [reactant, product] = input.endpoints.each_ref().map(|endpoint| endpoint.structure.clone());
        Ok(Self {
            reaction,
            reacting: Reaction::from_parts(reactant, product, input.state),
            mapper,
            mappings,
        })
    }

    fn create_objects(&self) -> Objects {
        let Reaction { reactant, product, .. } = &self.reacting;
        [Object::new_known(reactant), Object::new_generated(reactant), Object::new_known(product)]
    }

    /// The mapping that fits `sample` best, the sample in the reactant's atom order, and whether it preserves
    /// the stereo elements.
    fn match_sample(&self, sample: &Structure) -> (&MappedReaction, Structure, bool) {
        let fit = |mapped: &MappedReaction| {
            let mean_proximity =
                mapped.input.endpoints.iter().map(compute_intramolecular_proximity).sum::<DMatrix<f64>>()
                    / 2.0;
            assign_atom_order(sample, &mapped.input.endpoints[0].structure, &mean_proximity)
        };
        let fits = self.mappings.iter().map(|mapped| (mapped, fit(mapped)));
        let (mapped, (sample, _)) = fits.min_by(|a, b| a.1.1.total_cmp(&b.1.1)).expect("there is a mapping");
        let [reactant, product] = &mapped.input.endpoints;
        let (sample, keeps_stereo) = match_chirality(&sample, reactant, &product.graph);
        (mapped, sample, keeps_stereo)
    }
}

impl LoadedDiffusionModel {
    /// The samples of all the reactions share their batches.
    pub fn generate(&self, reactions: &[&Reaction], options: &Options) -> Result<Vec<Result<Vec<Guess>>>> {
        let requests: Vec<_> = reactions.par_iter().map(|reaction| Request::new(reaction, options)).collect();
        let count = options.samples.unwrap_or(DEFAULT_SAMPLE_COUNT.max(options.guesses));
        let mut samples = self
            .sample_reactions(
                &requests.iter().flatten().map(Request::create_objects).collect_vec(),
                count,
                options,
            )?
            .into_iter();
        let sampled = requests
            .into_iter()
            .map(|request| Ok((request?, samples.next().unwrap_or_default())))
            .collect_vec();
        let rank_samples = |sampled: Result<(Request, Vec<Objects>)>| {
            sampled.and_then(|(request, samples)| self.rank_samples(&request, &samples, options.guesses))
        };
        Ok(sampled.into_par_iter().map(rank_samples).collect())
    }

    pub fn score(&self, reaction: &Reaction, ts: &Structure, options: &Options) -> Result<f64> {
        reaction.check_ts(ts)?;
        let request = Request::new(reaction, options)?;
        Ok(self.score_samples(&[(&request.reacting, &ts.select_atoms(&request.mappings[0].atoms))])?[0])
    }

    fn rank_samples(&self, request: &Request, samples: &[Objects], count: usize) -> Result<Vec<Guess>> {
        let matched =
            samples.iter().map(|objects| request.match_sample(&objects[TS].structure)).collect_vec();
        let confidences = self
            .score_samples(&matched.iter().map(|(_, sample, _)| (&request.reacting, sample)).collect_vec())?;
        // A sample with an inverted stereo element belongs to another compound.
        let scored =
            matched.into_iter().zip(confidences).map(|((mapped, sample, keeps_stereo), confidence)| {
                (mapped, sample, if keeps_stereo { confidence } else { 0.0 }, confidence)
            });

        let mut guesses: Vec<Guess> = Vec::new();
        for (mapped, sample, confidence, _) in
            scored.sorted_by(|a, b| b.2.total_cmp(&a.2).then(b.3.total_cmp(&a.3)))
        {
            let structure = mapped.assemble_structure(&request.reaction.reactant, &sample.positions)?;
            // Samples with overlapping atoms rank last, and are returned only if there is no other.
            let is_valid = guesses.is_empty() || structure.check_positions().is_ok();
            if is_valid
                && guesses.len() < count
                && !guesses.iter().any(|guess| is_duplicate(&guess.structure, &structure))
            {
                guesses.push(mapped.create_guess(
                    request.reaction,
                    &request.mapper.reactant,
                    &self.model.domain,
                    structure,
                    confidence,
                ));
            }
        }
        if guesses.is_empty() {
            return Err(Error::Model(
                "every sample diverged: increase steps, or use another model for this reaction".into(),
            ));
        }
        Ok(guesses)
    }
}
