//! From ranked guesses to confirmed saddles, on any [`Potential`].

mod attempt;
mod candidate;
mod compounds;
mod conformer_search;
mod diagnosis;
mod docking;
mod downhill;
mod geodesic;
mod isomorphism;
mod monitor;
mod options;
mod problem;
mod relays;
mod result;
mod screening;
mod strategy;

pub use self::options::SearchOptions;
use self::problem::Problem;
pub use self::result::{
    Attempt, ConfirmedSaddle, Intermediate, Outcome, PathPoint, Role, SearchNote, SearchResult, Source,
};
use self::strategy::Search;
use crate::error::Result;
use crate::optimization::Potential;
use crate::{Model, Options, Reaction};

impl Model {
    /// Searches for the lowest confirmed saddles of `reaction`, at most `options.guesses` of them. A saddle
    /// is confirmed if it has one imaginary frequency and its two downhill paths end at the reactant and
    /// the product. Finding none is no error: see [`SearchResult::describe_failure`].
    ///
    /// `potential` is evaluated in the reactant's atom order. If a cheaper `screening` potential is given,
    /// the search over mechanisms and conformers runs on that, and `potential` only refines and confirms
    /// its results. `report` is called after each attempt.
    pub fn find_ts(
        &self,
        reaction: &Reaction,
        options: &Options,
        search_options: &SearchOptions,
        potential: &mut dyn Potential,
        screening: Option<&mut dyn Potential>,
        report: &mut dyn FnMut(&Attempt),
    ) -> Result<SearchResult> {
        options.check()?;
        search_options.check()?;
        let problem = Problem::new(self, reaction, options, search_options)?;
        Ok(match screening {
            None => Search::new(&problem, potential, None, report).run(),
            Some(screening) => screening::search_with_screening(&problem, potential, screening, report),
        })
    }
}
