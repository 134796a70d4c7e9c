//! The endpoints, reaction mode and path around a transition state.

mod conformer;
mod endpoints;
mod interpolation;
mod reaction_mode;
mod resampling;

use itertools::Itertools;
use nalgebra::DMatrix;

pub use self::interpolation::MAX_IMAGES;
use crate::chemistry::{Bond, BondGraph, Point, Reaction, State, Structure};
use crate::error::{Result, bail};
use crate::geometry::alignment;
use crate::pipeline::guess::{Guess, NoteCode};

/// The RMSD in Å below which two endpoints with the same bonds are one structure.
const MIN_ENDPOINT_RMSD: f64 = 1e-3;
/// The closest approach of nonbonded atoms in an endpoint, in Å beyond their covalent radii.
const CONTACT_GAP: f64 = 1.5;

/// Geometries from the reactant to the product, in the reactant's atom order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReactionPath {
    /// The first and the last are the endpoints.
    pub images: Vec<Structure>,
    /// The index of the transition state in `images`.
    pub ts: usize,
}

/// The input of a saddle search: a guess or a saddle between its endpoints, in the reactant's atom order.
#[derive(Clone, Debug)]
pub struct Handover {
    pub(crate) ts: Structure,
    /// The reactant and the product.
    pub(crate) endpoints: [Structure; 2],
    /// The bond graphs of `endpoints`.
    pub(crate) graphs: [BondGraph; 2],
    pub(crate) state: State,
    /// The confidence of a guess; `None` for a saddle.
    pub(crate) confidence: Option<f64>,
    /// Cartesian, `[3n][3n]` in Hartree/Bohr².
    pub(crate) hessian: Option<DMatrix<f64>>,
    /// The mode and the path that were computed on an energy surface. Without them, they are estimated.
    computed_mode: Option<Vec<Point>>,
    computed_path: Option<ReactionPath>,
}

impl Handover {
    /// Refuses a guess that was made for another reaction, and endpoints that do not differ.
    pub fn new(reaction: &Reaction, guess: &Guess) -> Result<Self> {
        let given = [reaction.reactant.clone(), map_product(reaction, guess)?];
        let graphs = given.each_ref().map(BondGraph::from_structure);
        let endpoints = [0, 1].map(|index| {
            endpoints::assemble_endpoint(&given[index], &graphs[index], &graphs[1 - index], &guess.structure)
        });
        if graphs[0] == graphs[1]
            && alignment::compute_rmsd(&endpoints[0].positions, &endpoints[1].positions) < MIN_ENDPOINT_RMSD
        {
            bail!("the reactant and the product are the same structure, so nothing reacts");
        }
        Ok(Self {
            ts: guess.structure.clone(),
            endpoints,
            graphs,
            state: reaction.state,
            confidence: Some(guess.confidence),
            hessian: None,
            computed_mode: None,
            computed_path: None,
        })
    }

    /// Takes an optimized `saddle` with its reactant and product, all in one atom order and frame.
    /// `mode` is the Cartesian displacement of each atom in the imaginary mode, of any length and sign.
    pub fn from_saddle(
        saddle: Structure,
        endpoints: [Structure; 2],
        state: State,
        mode: &[[f64; 3]],
    ) -> Result<Self> {
        check_atoms(&saddle, &endpoints, "an endpoint")?;
        let norm = mode.as_flattened().iter().map(|component| component * component).sum::<f64>().sqrt();
        if mode.len() != saddle.atom_count() || !norm.is_normal() {
            bail!(
                "the mode must be a finite, nonzero displacement of the saddle's {} atoms",
                saddle.atom_count()
            );
        }
        let mut handover = Self {
            graphs: endpoints.each_ref().map(BondGraph::from_structure),
            ts: saddle,
            endpoints,
            state,
            confidence: None,
            hessian: None,
            computed_mode: None,
            computed_path: None,
        };
        let mode = mode.iter().map(|&displacement| Point::from(displacement) / norm).collect_vec();
        // The estimated mode points toward the product.
        let overlap: f64 =
            reaction_mode::estimate_mode(&handover).iter().zip(&mode).map(|(a, b)| a.dot(b)).sum();
        handover.computed_mode =
            Some(mode.into_iter().map(|displacement| overlap.signum() * displacement).collect());
        Ok(handover)
    }

    /// Adds the Cartesian Hessian at the transition state, `[3n][3n]` in Hartree/Bohr². Input files
    /// then start from it instead of computing one.
    pub fn with_hessian(self, hessian: &[f64]) -> Result<Self> {
        let dimension = 3 * self.ts.atom_count();
        if hessian.len() != dimension * dimension || !hessian.iter().all(|value| value.is_finite()) {
            bail!("the Hessian must have {dimension} × {dimension} finite values, but has {}", hessian.len());
        }
        let matrix = DMatrix::from_row_slice(dimension, dimension, hessian);
        Ok(Self { hessian: Some((&matrix + matrix.transpose()) / 2.0), ..self })
    }

    /// Adds a computed path from the reactant to the product, which [`path`](Self::path) then resamples.
    /// `images[ts_index]` is the transition state.
    pub fn with_path(self, images: Vec<Structure>, ts_index: usize) -> Result<Self> {
        check_atoms(&self.ts, &images, "an image of the path")?;
        if !(1..images.len().saturating_sub(1)).contains(&ts_index) {
            bail!(
                "ts_index is {ts_index}, but must lie between the first and the last of {} images",
                images.len()
            );
        }
        Ok(Self { computed_path: Some(ReactionPath { images, ts: ts_index }), ..self })
    }

    /// The reactant and the product in the transition state's atom order and frame, as QST3 and NEB-TS
    /// need them.
    pub fn ends(&self) -> &[Structure; 2] {
        &self.endpoints
    }

    /// The reaction mode: the Cartesian displacement of each atom toward the product. It has unit norm,
    /// is not mass-weighted, and contains no translation or rotation.
    pub fn mode(&self) -> Vec<[f64; 3]> {
        let mode = self.computed_mode.clone().unwrap_or_else(|| reaction_mode::estimate_mode(self));
        mode.into_iter().map(Into::into).collect()
    }

    /// A smooth path of 3 to [`MAX_IMAGES`] images from the reactant through the transition state to
    /// the product.
    pub fn path(&self, images: usize) -> Result<ReactionPath> {
        if !(3..=MAX_IMAGES).contains(&images) {
            bail!("the number of images is {images}, but must be from 3 to {MAX_IMAGES}");
        }
        Ok(match &self.computed_path {
            Some(path) => resampling::resample_path(path, images),
            None => interpolation::interpolate_path(self, images),
        })
    }

    /// Returns the bonds that break and the bonds that form.
    pub(crate) fn find_changing_bonds(&self) -> [Vec<Bond>; 2] {
        [0, 1].map(|index| self.graphs[index].find_bonds_absent_from(&self.graphs[1 - index]))
    }

    /// Returns the graph of the bonds of either endpoint.
    fn merge_graphs(&self) -> BondGraph {
        self.graphs[0].union(&self.graphs[1])
    }
}

/// Returns `decay`ᵈ for each atom, where d is its graph distance from the nearest atom whose bonds
/// change. If no bond changes, all weights are 1.
fn compute_proximity_weights(graph: &BondGraph, other: &BondGraph, decay: f64) -> Vec<f64> {
    if graph == other {
        return vec![1.0; graph.len()];
    }
    let distances = graph.compute_distances_from_changes(other);
    distances.into_iter().map(|distance| decay.powi(distance.into())).collect()
}

fn check_atoms(ts: &Structure, structures: &[Structure], description: &str) -> Result<()> {
    if structures.iter().any(|structure| structure.elements != ts.elements) {
        bail!("{description} does not have the transition state's atoms in the same order");
    }
    Ok(())
}

/// Returns the product in the reactant's atom order, mirrored if the guess was made for its mirror image.
fn map_product(reaction: &Reaction, guess: &Guess) -> Result<Structure> {
    let elements = &reaction.reactant.elements;
    let is_permutation = guess.mapping.iter().copied().sorted_unstable().eq(0..elements.len());
    let product = is_permutation.then(|| reaction.product.select_atoms(&guess.mapping));
    let Some(product) =
        product.filter(|product| product.elements == *elements && guess.structure.elements == *elements)
    else {
        bail!("the guess is not one of this reaction: their atoms differ");
    };
    let is_mirrored = guess.notes.iter().any(|note| note.code == NoteCode::ProductMirrored);
    Ok(if is_mirrored { product.mirrored() } else { product })
}
