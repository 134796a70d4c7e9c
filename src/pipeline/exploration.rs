//! The input and the result of an exploration, which proposes reactions without a given product.

use itertools::Itertools;

use super::guess::Guess;
use crate::chemistry::{Element, Reaction, Structure, check_atom_count};
use crate::error::{Result, bail};

/// The input of an exploration. The proposed reactions are neutral and closed-shell.
#[derive(Clone, Debug)]
pub enum Start {
    Reactant(Structure),
    /// Only the elements of the atoms.
    Formula(Vec<Element>),
}

impl Start {
    /// Parses a formula such as `C2H4O` or `CH3CHO`.
    pub fn formula(text: &str) -> Result<Self> {
        let (mut rest, mut elements) = (text.trim(), Vec::new());
        while !rest.is_empty() {
            let Some(after_initial) = rest.strip_prefix(|c: char| c.is_ascii_uppercase()) else {
                bail!("the formula {text:.40?} is not made of element symbols and counts, such as C2H4O");
            };
            let after_symbol = after_initial.trim_start_matches(|c: char| c.is_ascii_lowercase());
            let element: Element = rest[..rest.len() - after_symbol.len()].parse()?;
            rest = after_symbol.trim_start_matches(|c: char| c.is_ascii_digit());
            let count = match &after_symbol[..after_symbol.len() - rest.len()] {
                "" => 1,
                digits if digits.starts_with('0') => {
                    bail!("the formula {text:.40?} has a 0 where a count or the letter O belongs")
                }
                digits => digits.parse().unwrap_or(usize::MAX),
            };
            check_atom_count(count.saturating_add(elements.len()))?;
            elements.extend(std::iter::repeat_n(element, count));
            rest = rest.trim_start();
        }
        Ok(Self::Formula(elements.into_iter().sorted_by_key(|&element| element == Element::H).collect()))
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exploration {
    /// At least one distinct reaction, by descending confidence.
    pub discoveries: Vec<Discovery>,
    /// The number of samples drawn.
    pub sampled: usize,
    /// The number of samples with valid valences in both endpoints.
    pub sane: usize,
}

/// A proposed elementary step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// Both endpoints in one atom order: that of the reactant, if it was given.
    pub reaction: Reaction,
    pub guess: Guess,
    /// The number of samples that gave this reaction.
    pub samples: usize,
}
