//! Starting geometries for saddle optimizations.

use itertools::Itertools;

use super::result::Source;
use crate::chemistry::{Bond, BondGraph, Point, Structure, gather};
use crate::error::Result;
use crate::geometry::alignment::fit_rigid_transform;
use crate::reaction_path::Handover;
use crate::{Guess, Reaction};

#[derive(Clone, Debug)]
pub struct Candidate {
    pub source: Source,
    pub confidence: Option<f64>,
    pub positions: Vec<Point>,
    /// The Cartesian direction toward the product, of any length.
    pub mode: Vec<Point>,
    /// The reactant and the product of its mechanism, in the reactant's atom order.
    pub endpoints: [Structure; 2],
    pub changing_bonds: Vec<Bond>,
}

impl Candidate {
    pub fn new(source: Source, positions: Vec<Point>, mode: Vec<Point>, endpoints: [Structure; 2]) -> Self {
        let [before, after] = endpoints.each_ref().map(BondGraph::from_structure);
        let changing_bonds = [before.find_bonds_absent_from(&after), after.find_bonds_absent_from(&before)];
        Self { source, confidence: None, positions, mode, endpoints, changing_bonds: changing_bonds.concat() }
    }

    pub fn from_guess(source: Source, reaction: &Reaction, guess: &Guess) -> Result<Self> {
        let handover = Handover::new(reaction, guess)?;
        let mode = handover.mode().into_iter().map(Point::from).collect();
        let candidate = Self::new(source, guess.structure.positions.clone(), mode, handover.ends().clone());
        Ok(Self { confidence: (source != Source::Start).then_some(guess.confidence), ..candidate })
    }

    /// The same mechanism from another geometry.
    pub fn with_geometry(&self, source: Source, positions: Vec<Point>, mode: Vec<Point>) -> Self {
        Self { source, confidence: None, positions, mode, ..self.clone() }
    }

    /// Another conformer of this geometry. Each atom's part of the mode rotates with its surroundings.
    pub fn with_conformer(&self, source: Source, positions: Vec<Point>) -> Self {
        let [before, after] = self.endpoints.each_ref().map(BondGraph::from_structure);
        let graph = before.union(&after);
        let rotate = |(atom, displacement): (usize, &Point)| {
            let distances = graph.compute_distances_from([atom]);
            // Fewer than four atoms may lie on a line, which leaves a rotation undetermined.
            let radius = if graph.neighbors(atom).len() >= 3 { 1 } else { 2 };
            let nearby = distances.into_iter().positions(|distance| distance <= radius).collect_vec();
            let transform =
                fit_rigid_transform(&gather(&self.positions, &nearby), &gather(&positions, &nearby));
            transform(displacement) - transform(&Point::zeros())
        };
        let mode = self.mode.iter().enumerate().map(rotate).collect();
        self.with_geometry(source, positions, mode)
    }
}
