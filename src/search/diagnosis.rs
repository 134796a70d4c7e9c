//! Why a step has no saddle of its own: it has no barrier, an endpoint is unstable, or it has two steps.

use itertools::Itertools;

use super::attempt::minimize_within_limit;
use super::candidate::Candidate;
use super::downhill::DownhillPaths;
use super::options::SearchOptions;
use super::problem::{Problem, is_sub_multiset};
use super::result::{Intermediate, Role, SearchNote, Source};
use super::strategy::Search;
use crate::chemistry::{Bond, Element, Structure};
use crate::mapping::BondChanges;
use crate::optimization::{Potential, Sample, Settings, Target};
use crate::units::KCAL_PER_HARTREE;
use crate::{NoteCode, Options, Reaction};

/// The guesses that are tried for the second step of a two-step reaction.
const SECOND_STEP_CANDIDATES: usize = 3;

/// A saddle between one endpoint and a minimum that is neither endpoint.
pub struct SideStep {
    minimum: Intermediate,
    /// The same for minima with the same constitution.
    constitution: Vec<u64>,
    /// Whether its bond changes between heavy atoms, or else all of them, are among those of its candidate.
    is_on_the_way: bool,
}

/// A user's endpoint after a minimization on the potential.
#[derive(Clone)]
pub struct RelaxedEndpoint {
    pub structure: Structure,
    /// In Hartree; infinite if the minimization failed.
    pub energy: f64,
}

impl Search<'_> {
    /// `paths` start at the endpoint `role`.
    pub(super) fn record_side_step(&mut self, candidate: &Candidate, paths: &DownhillPaths, role: Role) {
        let compounds = &self.problem.compounds;
        let ([start, end], [broken, formed]) = (paths.get_minima(), paths.list_bond_changes());
        let mut saddle_energies = [None; 2];
        saddle_energies[role as usize] = Some(paths.points[paths.saddle_index].energy);
        let minimum = Intermediate {
            structure: end.structure.clone(),
            energy: end.energy,
            saddle_energies,
            reference: role,
            relative_energy: (end.energy - start.energy) * KCAL_PER_HARTREE,
            broken,
            formed,
        };

        let elements = self.problem.elements();
        let compute_keys = |from: &Structure, to: &Structure| {
            let origin = compounds.perceive_colored_graph(from);
            let all = BondChanges::from_graphs(&origin.graph, &compounds.perceive_bonds(to));
            let is_heavy = |&(i, j): &Bond| elements[i] != Element::H && elements[j] != Element::H;
            let [broken, formed] =
                [&all.broken, &all.formed].map(|bonds| bonds.iter().copied().filter(is_heavy).collect());
            [BondChanges { broken, formed }, all].map(|changes| changes.compute_mechanism_key(&origin.colors))
        };
        let actual = compute_keys(&start.structure, &end.structure);
        let expected =
            compute_keys(&candidate.endpoints[role as usize], &candidate.endpoints[role.opposite() as usize]);
        let is_part = |(step, whole): (&Vec<_>, &Vec<_>)| !step.is_empty() && is_sub_multiset(step, whole);
        let is_on_the_way = match compounds.is_conformational() {
            true => actual[1].is_empty(),
            false => actual.iter().zip(&expected).any(is_part),
        };
        let constitution =
            compounds.perceive_colored_graph(&end.structure).colors.into_iter().sorted_unstable().collect();
        self.side_steps.push(SideStep { minimum, constitution, is_on_the_way });
    }

    /// The first guess's endpoints, each minimized once. One whose minimization fails stays as it is.
    pub(super) fn relax_endpoints(&mut self) -> [RelaxedEndpoint; 2] {
        let (problem, potential) = (self.problem, &mut self.potential);
        let mut relax = |endpoint: &Structure| {
            potential.reset_guess();
            let settings = Settings::new(Target::Minimum);
            let minimum =
                minimize_within_limit(potential, problem.elements(), &endpoint.positions, &settings);
            match minimum {
                Ok(Sample { positions, evaluation }) => RelaxedEndpoint {
                    structure: endpoint.with_positions(positions),
                    energy: evaluation.energy,
                },
                Err(_) => RelaxedEndpoint { structure: endpoint.clone(), energy: f64::INFINITY },
            }
        };
        self.relaxed_endpoints
            .get_or_insert_with(|| problem.first_candidate.endpoints.each_ref().map(&mut relax))
            .clone()
    }

    pub(super) fn add_notes(&mut self) {
        let concerns_input = |code| matches!(code, NoteCode::MultiplicityAssumed | NoteCode::ProductMirrored);
        let guess_notes = self.problem.first_guess.notes.iter().filter(|note| concerns_input(note.code));
        self.result.notes.extend(guess_notes.cloned().map(SearchNote::Guess));

        self.result.intermediates = self.collect_intermediates();
        let has_failed = self.result.saddles.is_empty() && !self.is_stopped() && !self.is_screening;
        if has_failed && self.problem.first_candidate.source != Source::Start {
            self.search_second_step();
            self.diagnose_endpoints();
        }
        let lowest = self.result.intermediates.first();
        self.result
            .notes
            .extend(lowest.map(|intermediate| SearchNote::Intermediate(intermediate.to_string())));
    }

    /// One for each constitution that lies on the way, or that saddles join to both endpoints.
    fn collect_intermediates(&mut self) -> Vec<Intermediate> {
        let steps = std::mem::take(&mut self.side_steps);
        let merge = |steps: Vec<SideStep>| {
            let saddle_energies = [0, 1].map(|index| {
                steps.iter().filter_map(|step| step.minimum.saddle_energies[index]).min_by(f64::total_cmp)
            });
            let is_intermediate =
                saddle_energies.iter().all(Option::is_some) || steps.iter().any(|step| step.is_on_the_way);
            let minima = steps.into_iter().map(|step| step.minimum);
            let preferred = minima.min_by(|a, b| {
                (a.reference as u8).cmp(&(b.reference as u8)).then(a.energy.total_cmp(&b.energy))
            });
            preferred.filter(|_| is_intermediate).map(|minimum| Intermediate { saddle_energies, ..minimum })
        };
        let groups = steps.into_iter().into_group_map_by(|step| step.constitution.clone());
        groups.into_values().filter_map(merge).sorted_by(|a, b| a.energy.total_cmp(&b.energy)).collect()
    }

    /// Looks for the saddle between the lowest intermediate and the endpoint that it is not yet joined to.
    fn search_second_step(&mut self) {
        let problem = self.problem;
        let Some(intermediate) = self.result.intermediates.first_mut() else { return };
        let Some(missing) = intermediate.saddle_energies.iter().position(Option::is_none) else { return };
        let endpoint = problem.first_candidate.endpoints[missing].clone();
        let reaction =
            Reaction::from_parts(intermediate.structure.clone(), endpoint, problem.reaction.state());
        let options = Options { seed: problem.options.seed, ..Options::default() };
        let search_options = SearchOptions {
            max_candidates: SECOND_STEP_CANDIDATES,
            stop_at_first: true,
            ..SearchOptions::default()
        };
        if let Ok(step) = Problem::new(problem.model, &reaction, &options, &search_options) {
            let mut ignore_attempt = |_: &_| ();
            let surrogate = self.surrogate.as_mut().map(|surrogate| surrogate as &mut dyn Potential);
            let mut search = Search::new(&step, &mut self.potential, surrogate, &mut ignore_attempt);
            search.search_saddles();
            intermediate.saddle_energies[missing] = search.result.saddles.first().map(|saddle| saddle.energy);
        }
    }

    fn diagnose_endpoints(&mut self) {
        let (compounds, minima) = (&self.problem.compounds, self.relax_endpoints().map(|it| it.structure));
        let has_constitution =
            |role: Role, minimum| compounds.match_constitution(role as usize, minimum).is_some();
        let diagnose = |(role, minimum): (Role, _)| {
            (!has_constitution(role, minimum)).then(|| match has_constitution(role.opposite(), minimum) {
                true => SearchNote::NoBarrier(role),
                false => SearchNote::UnstableEndpoint(role, minimum.molecular_formulas().join(" + ")),
            })
        };
        let notes = Role::BOTH.into_iter().zip(&minima).filter_map(diagnose).collect_vec();
        let from_scan =
            self.downhill_scan.filter(|_| notes.is_empty() && self.result.intermediates.is_empty());
        self.result.notes.extend(notes.into_iter().chain(from_scan.map(SearchNote::NoBarrier)));
    }
}
