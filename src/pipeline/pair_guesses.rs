//! The pipeline on the pair model: ranked guesses for a reaction, and the confidence of a geometry.

use itertools::Itertools;

use super::alternatives::AlternativeMapping;
use super::guess::{Guess, NoteCode, Options};
use super::mapped_reaction::MappedReaction;
use super::parameters::PARAMETERS;
use super::ranking::{ScoredMapping, find_best_fitting_mapping, list_alternatives, score_mappings};
use super::shortlist::{build_cropped_reactions, build_mapped_reactions};
use crate::chemistry::{Point, Reaction, Structure};
use crate::conformers::clustering::is_duplicate;
use crate::error::Result;
use crate::mapping::{Mapper, MappingCandidate};
use crate::models::pair::confidence::ConfidencePrediction;
use crate::models::pair::{Barrier, Engine, PairModel};
use crate::random::create_rng;

/// A guess with one of these notes gets no barrier. The estimate was calibrated on the true mappings of
/// elementary steps with no other molecule present.
const NOTES_WITHOUT_BARRIER: [NoteCode; 3] =
    [NoteCode::LowConfidence, NoteCode::NotOneStep, NoteCode::Spectator];

impl PairModel {
    /// Returns at most `options.guesses` distinct guesses. The first does not depend on that count.
    /// Without `sample_conformers`, each guess is the most likely geometry of its own mapping.
    pub fn generate<E: Engine>(
        &self,
        engine: &mut E,
        reaction: &Reaction,
        options: &Options,
        sample_conformers: bool,
    ) -> Result<Vec<Guess>> {
        let mapper = Mapper::new(reaction, options.mapping, &options.forming, &options.breaking)?;
        let context = Context { reaction, options, mapper };
        let minimal =
            context.build_shortlist(context.mapper.find_candidates(context.mapper.reactant.positions())?)?;
        let mut mappings = score_mappings(engine, &self.network, &minimal)?;
        let mut predictor = Predictor { model: self, engine, alternatives: list_alternatives(&mappings) };
        let mut leading = predictor.predict_each(&mut mappings[..1])?;
        if options.guesses == 1 {
            return context.assemble_guesses(self, &leading);
        }

        let mut later = predictor.predict_each(&mut mappings[1..])?;
        if sample_conformers {
            later.extend(predictor.sample_conformers(&mut mappings, options)?);
        }
        let [non_minimal, relayed] = context.find_further_mechanisms(&leading[0].reaction.candidate);
        later.extend(predictor.predict_further_mechanisms(&non_minimal, non_minimal.len())?);
        leading.extend(predictor.predict_further_mechanisms(&relayed, 1)?);
        context.assemble_guesses(self, context.rank_geometries(&leading, &later))
    }

    /// The confidence of `ts` under the mapping that fits it best.
    pub fn score<E: Engine>(
        &self,
        engine: &mut E,
        reaction: &Reaction,
        ts: &Structure,
        options: &Options,
    ) -> Result<f64> {
        reaction.check_ts(ts)?;
        let mapper = Mapper::new(reaction, options.mapping, &options.forming, &options.breaking)?;
        let build_shortlist = |reference| {
            let candidates = mapper.find_candidates(reference);
            candidates.map(|candidates| {
                build_mapped_reactions(&mapper, candidates, reaction.state, options.use_placement)
            })
        };
        // The mappings that `generate` ranks, followed by any others that are near `ts`.
        let mut reactions = build_shortlist(mapper.reactant.positions())?;
        let ranked_permutations =
            reactions.iter().map(|mapped| mapped.candidate.permutation.clone()).collect_vec();
        let is_ranked = |mapped: &MappedReaction| ranked_permutations.contains(&mapped.candidate.permutation);
        reactions.extend(build_shortlist(&ts.positions)?.into_iter().filter(|mapped| !is_ranked(mapped)));
        let reactions =
            MappedReaction::prepare_for_network(reactions, &mapper.reactant, Some(&ts.positions))?;
        let (ranked, near_ts) = reactions.split_at(reactions.partition_point(is_ranked));

        let mut mappings = score_mappings(engine, &self.network, ranked)?;
        let alternatives = list_alternatives(&mappings);
        mappings.extend(score_mappings(engine, &self.network, near_ts)?);
        let (mapping, positions) = find_best_fitting_mapping(&mut mappings, &ts.positions);
        let geometry = Predictor { model: self, engine, alternatives }.score_geometry(mapping, positions)?;
        Ok(geometry.confidence * geometry.reaction.compute_confidence_factor(ts))
    }
}

/// A geometry of a mapped reaction's input atoms, with the model's assessment.
struct ScoredGeometry<'a> {
    reaction: &'a MappedReaction,
    positions: Vec<Point>,
    /// From the confidence head, before the pipeline's factors.
    confidence: f64,
    /// Orders the guesses after the first. Higher is better.
    score: f64,
    /// `None` for a conformer sample or a non-minimal mapping, on which it was not calibrated.
    barrier: Option<Barrier>,
}

/// The steps that run the network.
struct Predictor<'a, E> {
    model: &'a PairModel,
    engine: &'a mut E,
    /// The shortlisted minimal mappings, with which the confidence head compares each geometry.
    alternatives: Vec<AlternativeMapping>,
}

impl<'a, E: Engine> Predictor<'a, E> {
    /// The most likely geometry of each of `mappings`.
    fn predict_each<'m>(
        &mut self,
        mappings: &mut [ScoredMapping<'m, E::State>],
    ) -> Result<Vec<ScoredGeometry<'m>>> {
        let predict = |mapping: &mut ScoredMapping<'m, E::State>| {
            let positions = mapping.sampler.predict_geometry(self.engine)?;
            self.score_geometry(mapping, positions)
        };
        mappings.iter_mut().map(predict).collect()
    }

    /// Ranks `reactions`, which are not minimal, and predicts the geometries of the first `max_count`.
    fn predict_further_mechanisms<'m>(
        &mut self,
        reactions: &'m [MappedReaction],
        max_count: usize,
    ) -> Result<Vec<ScoredGeometry<'m>>>
    where
        'a: 'm,
    {
        let mut mappings = score_mappings(self.engine, &self.model.network, reactions)?;
        mappings.truncate(max_count);
        let geometries = self.predict_each(&mut mappings)?;
        Ok(geometries.into_iter().map(|geometry| ScoredGeometry { barrier: None, ..geometry }).collect())
    }

    /// Samples other conformers of the top-ranked `mappings` in turn.
    fn sample_conformers<'m>(
        &mut self,
        mappings: &mut [ScoredMapping<'m, E::State>],
        options: &Options,
    ) -> Result<Vec<ScoredGeometry<'m>>> {
        let parameters = &PARAMETERS.later_guesses;
        let sample = |index: usize| {
            let mapping = &mut mappings[index % mappings.len().min(parameters.max_sampled_mappings)];
            let positions =
                mapping.sampler.sample_geometry(self.engine, &mut create_rng(options.seed, index as u64))?;
            let geometry = self.score_geometry(mapping, positions)?;
            Ok(ScoredGeometry {
                score: geometry.score - parameters.sample_penalty,
                barrier: None,
                ..geometry
            })
        };
        (0..parameters.samples_per_guess * options.guesses).map(sample).collect()
    }

    fn score_geometry<'m>(
        &mut self,
        mapping: &mut ScoredMapping<'m, E::State>,
        positions: Vec<Point>,
    ) -> Result<ScoredGeometry<'m>> {
        let (model, weights) = (self.model, &PARAMETERS.later_guesses);
        let features = mapping.compute_confidence_features(self.engine, &positions, &self.alternatives)?;
        let ConfidencePrediction { confidence, score } =
            model.head.predict(&model.head_weights, &features)?;
        let score = score
            - weights.mapping_penalty_weight * mapping.alternative.penalty
            - weights.barrier_weight * mapping.sampler.get_mean_barrier();
        let barrier = model.barriers.as_ref().and_then(|domain| mapping.sampler.estimate_barrier(domain));
        Ok(ScoredGeometry { reaction: mapping.reaction, positions, confidence, score, barrier })
    }
}

/// The inputs of one call, for the steps that do not run the network.
struct Context<'a> {
    reaction: &'a Reaction,
    options: &'a Options,
    mapper: Mapper,
}

impl Context<'_> {
    fn build_shortlist(&self, candidates: Vec<MappingCandidate>) -> Result<Vec<MappedReaction>> {
        build_cropped_reactions(&self.mapper, candidates, self.reaction.state, self.options.use_placement)
    }

    /// Returns the non-minimal mappings, unless `best` is the given one, and the proton relays of `best`.
    fn find_further_mechanisms(&self, best: &MappingCandidate) -> [Vec<MappedReaction>; 2] {
        let non_minimal = match best.is_given {
            true => Vec::new(),
            false => self.mapper.find_non_minimal_candidates(self.mapper.reactant.positions()),
        };
        // A core that is too large only rules out these optional mechanisms.
        [non_minimal, self.mapper.find_relay_candidates(best)]
            .map(|candidates| self.build_shortlist(candidates).unwrap_or_default())
    }

    /// Orders the geometries: `leading`, then the best of each mechanism with as many bond changes as
    /// the first, then the rest by ascending bond changes and descending score. Some appear twice.
    fn rank_geometries<'g, 'm>(
        &self,
        leading: &'g [ScoredGeometry<'m>],
        later: &'g [ScoredGeometry<'m>],
    ) -> Vec<&'g ScoredGeometry<'m>> {
        let classes = self.mapper.reactant.compute_symmetry_classes();
        let count_changes = |geometry: &ScoredGeometry| geometry.reaction.candidate.changes.count();
        let later = later
            .iter()
            .sorted_by(|a, b| count_changes(a).cmp(&count_changes(b)).then(b.score.total_cmp(&a.score)))
            .collect_vec();
        let best_of_each_mechanism = leading
            .iter()
            .chain(later.iter().copied())
            .unique_by(|geometry| geometry.reaction.candidate.changes.compute_mechanism_key(&classes))
            .filter(|geometry| count_changes(geometry) == count_changes(&leading[0]));
        leading.iter().chain(best_of_each_mechanism).chain(later.iter().copied()).collect()
    }

    /// Converts `geometries` in order, skipping duplicates, until there are `options.guesses` guesses.
    fn assemble_guesses<'g>(
        &self,
        model: &PairModel,
        geometries: impl IntoIterator<Item = &'g ScoredGeometry<'g>>,
    ) -> Result<Vec<Guess>> {
        let mut guesses: Vec<Guess> = Vec::new();
        for ScoredGeometry { reaction: mapped, positions, confidence, barrier, .. } in geometries {
            let structure = mapped.assemble_structure(&self.reaction.reactant, positions)?;
            if guesses.iter().any(|guess| is_duplicate(&guess.structure, &structure)) {
                continue;
            }
            // The confidence of a guess is capped by that of the one ranked above it.
            let max_confidence = guesses.last().map_or(1.0, |previous| previous.confidence);
            let confidence = max_confidence.min(confidence * mapped.compute_confidence_factor(&structure));
            let guess = mapped.create_guess(
                self.reaction,
                &self.mapper.reactant,
                &model.domain,
                structure,
                confidence,
            );
            let is_calibrated = !guess.notes.iter().any(|note| NOTES_WITHOUT_BARRIER.contains(&note.code));
            guesses.push(Guess { barrier: barrier.filter(|_| is_calibrated), ..guess });
            if guesses.len() == self.options.guesses {
                break;
            }
        }
        Ok(guesses)
    }
}
