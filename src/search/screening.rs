//! A search on a cheap potential whose saddles an expensive one refines and confirms.

use super::attempt::Procedure;
use super::candidate::Candidate;
use super::monitor::LimitedPotential;
use super::problem::Problem;
use super::result::{Attempt, Outcome, SearchResult, Source};
use super::strategy::Search;
use crate::chemistry::Point;
use crate::optimization::Potential;

/// Above this confidence a guess is expected to be nearer to the DFT saddle than the xTB saddle is.
const MIN_GUESS_CONFIDENCE: f64 = 0.5;
/// The screening keeps this many saddles more than were asked for, in case some fail on the main potential.
const SPARE_SADDLE_COUNT: usize = 1;

pub fn search_with_screening(
    problem: &Problem,
    potential: &mut dyn Potential,
    screening: &mut dyn Potential,
    report: &mut dyn FnMut(&Attempt),
) -> SearchResult {
    // The gradient limit applies to the main potential alone.
    let mut unused = |_: &[Point]| Err(crate::optimization::PotentialError::Stopped);
    let mut cheap_search = Search::new(problem, &mut unused, None, report);
    cheap_search.potential = LimitedPotential::new(screening, None);
    cheap_search.is_screening = true;
    cheap_search.saddle_count += SPARE_SADDLE_COUNT;
    let screened = cheap_search.run();

    let mut search = Search::new(problem, potential, Some(screening), report);
    search.result.attempts = screened.attempts;
    search.potential.is_stopped = screened.was_stopped;
    for (saddle, number) in screened.saddles.iter().zip(1..) {
        let first = &problem.first_candidate;
        let mode = saddle.mode.iter().copied().map(Point::from).collect();
        let positions = saddle.structure.positions.clone();
        let candidate = Candidate::new(Source::Screened(number), positions, mode, saddle.endpoints.clone());
        let prefers_guess = saddle.source == first.source && first.confidence > Some(MIN_GUESS_CONFIDENCE);
        for start in prefers_guess.then_some(first).into_iter().chain([&candidate]) {
            let is_complete = search.is_done() || search.result.saddles.len() >= search.saddle_count;
            if is_complete || search.try_candidate(start, Procedure::Direct).0 == Outcome::Confirmed {
                break;
            }
        }
    }
    if search.result.saddles.is_empty() && !search.is_stopped() {
        // The cheap surface may lack a saddle that the main one has.
        search.stop_at_first = true;
        search.search_saddles();
    }
    let mut result = search.finish();
    result.screening_gradient_count += screened.gradient_count;
    result
}
