//! The two downhill paths from a saddle, and how their minima compare with the user's endpoints.

use std::cell::RefCell;

use itertools::{Itertools, iproduct};

use super::compounds::Correspondence;
use super::diagnosis::RelaxedEndpoint;
use super::problem::{MechanismKey, Problem};
use super::result::{ConfirmedSaddle, Outcome, PathPoint, Role, Source};
use crate::chemistry::{BondGraph, Element, Point, Structure, gather};
use crate::geometry::alignment::{compute_rmsd, fit_rigid_transform, superimpose};
use crate::optimization::{
    Failure, IrcControl, IrcDirection, IrcEnd, IrcSettings, Potential, Saddle, follow_irc,
};
use crate::units::KCAL_PER_HARTREE;

/// In Å: the largest RMSD between two geometries of one conformer.
const MAX_CONFORMER_RMSD: f64 = 0.25;
/// In Å: conformers whose heavy atoms differ by less than this RMSD are told apart by their hydrogens.
const MIN_HEAVY_ATOM_RMSD: f64 = 0.1;

/// In Hartree: how far a pre-reaction complex may lie above the relaxed endpoint, as its conformer may differ.
const MAX_COMPLEX_ENERGY: f64 = 5.0 / KCAL_PER_HARTREE;

/// A saddle with its path from minimum to minimum.
#[derive(Clone, Debug)]
pub struct DownhillPaths {
    pub points: Vec<PathPoint>,
    pub saddle_index: usize,
    /// Toward the last point.
    mode: Vec<Point>,
    /// In cm⁻¹, positive.
    imaginary_wavenumber: f64,
}

/// What the minima of a [`DownhillPaths`] are.
pub enum Connection {
    /// The paths run from the reactant, in its atom order, to the product.
    Both(DownhillPaths, MechanismKey),
    /// The paths run from this endpoint, in the atom order of the first guess, to a minimum that is neither.
    One(DownhillPaths, Role),
    Other(Outcome),
}

impl DownhillPaths {
    pub fn follow(
        problem: &Problem,
        potential: &mut dyn Potential,
        saddle: &Saddle,
    ) -> Result<Self, Failure> {
        let mut follow_branch = |direction: IrcDirection, sign: f64| {
            let path =
                follow_irc(potential, saddle, direction, &IrcSettings::default(), |_| IrcControl::Continue);
            // A loose complex may never meet the tolerance, but its compounds are settled by then.
            if let IrcEnd::Failed(failure) = &path.end
                && !matches!(failure, Failure::GradientLimit(_))
            {
                return Err(failure.clone());
            }
            let mut coordinates = path.arc_lengths.clone();
            if let Some((minimum, last)) = path.minimum.as_ref().zip(path.samples.last()) {
                let distance =
                    compute_mass_weighted_distance(&problem.masses, &minimum.positions, &last.positions);
                coordinates.push(coordinates[coordinates.len() - 1] + distance);
            }
            let points =
                path.samples.iter().chain(&path.minimum).zip(coordinates).map(|(sample, length)| PathPoint {
                    structure: problem.create_structure(&sample.positions),
                    energy: sample.evaluation.energy,
                    coordinate: sign * length,
                });
            Ok(points.collect_vec())
        };
        let reverse = follow_branch(IrcDirection::Reverse, -1.0)?;
        let forward = follow_branch(IrcDirection::Forward, 1.0)?;
        Ok(Self {
            saddle_index: reverse.len() - 1,
            points: reverse.into_iter().rev().chain(forward.into_iter().skip(1)).collect(),
            mode: saddle.mode.displacement.clone(),
            imaginary_wavenumber: saddle.mode.wavenumber.abs(),
        })
    }

    pub fn get_minima(&self) -> [&PathPoint; 2] {
        [&self.points[0], &self.points[self.points.len() - 1]]
    }

    /// Compares the minima with the user's compounds. `get_relaxed` gives one of the user's endpoints,
    /// relaxed on the potential, and is called only where that is needed.
    pub fn classify(
        &self,
        problem: &Problem,
        get_relaxed: impl FnMut(Role) -> RelaxedEndpoint,
    ) -> Connection {
        let get_relaxed = RefCell::new(get_relaxed);
        let get_relaxed = |role| get_relaxed.borrow_mut()(role);
        let conformers =
            problem.compounds.is_conformational().then(|| Role::BOTH.map(|role| get_relaxed(role).structure));
        let orientations = self.list_orientations();
        let match_minimum = |paths: &Self, index: usize, role: Role| {
            let PathPoint { structure: minimum, energy, .. } = paths.get_minima()[index];
            match &conformers {
                Some(conformers) => is_same_conformer(conformers, role, minimum).then(|| Correspondence {
                    images: (0..minimum.atom_count()).collect(),
                    graph: problem.compounds.graphs[0].graph.clone(),
                    has_contacts: false,
                }),
                // A pre-reaction complex is bound, so a minimum with the same contacts at a higher energy is an intermediate.
                None => problem.compounds.match_compounds(role as usize, minimum).filter(|found| {
                    !found.has_contacts || *energy < get_relaxed(role).energy + MAX_COMPLEX_ENERGY
                }),
            }
        };
        let connect = |paths: &Self| {
            let reactant = match_minimum(paths, 0, Role::Reactant)?;
            let product = match_minimum(paths, 1, Role::Product)?;
            let key = problem.compute_mechanism_key(&product.graph.select_atoms(&reactant.images));
            let moved_count =
                reactant.images.iter().enumerate().filter(|(atom, image)| atom != *image).count();
            // Between identical compounds, a rotation must not pass for the exchange of bonds.
            (conformers.is_some() || reactant.graph != product.graph)
                .then(|| (moved_count, paths.reorder_atoms(&reactant.images), key))
        };
        if let Some((_, paths, key)) = orientations.iter().filter_map(connect).min_by_key(|found| found.0) {
            return Connection::Both(paths, key);
        }
        for (role, paths) in iproduct!(Role::BOTH, &orientations) {
            let Some(start) = match_minimum(paths, 0, role) else { continue };
            let end = &paths.get_minima()[1].structure;
            let has_constitution = |role: Role| {
                problem
                    .compounds
                    .match_constitution(role as usize, end)
                    .is_some_and(|found| !found.has_contacts)
            };
            let changes_bonds = problem.compounds.perceive_bonds(end) != start.graph;
            return if conformers.is_none() && changes_bonds && has_constitution(role.opposite()) {
                Connection::Other(Outcome::OtherStereoisomer(role))
            } else if match_minimum(paths, 1, role).is_some()
                || conformers.is_none() && has_constitution(role) && !has_constitution(role.opposite())
            {
                Connection::Other(Outcome::SameEndpoint(role))
            } else {
                Connection::One(paths.reorder_atoms(&start.images), role)
            };
        }
        Connection::Other(Outcome::NeitherEndpoint)
    }

    /// The paths must run from the reactant to the product.
    pub fn into_saddle(self, reactant: &Structure, source: Source) -> ConfirmedSaddle {
        let largest_molecule =
            BondGraph::from_structure(reactant).find_molecules().into_iter().max_by_key(Vec::len);
        let anchors = largest_molecule.unwrap_or_default();
        let saddle_positions = &self.points[self.saddle_index].structure.positions;
        let transform =
            fit_rigid_transform(&gather(saddle_positions, &anchors), &gather(&reactant.positions, &anchors));
        let paths = self.map_positions(|positions| positions.iter().map(&transform).collect());

        let (saddle, minima) = (&paths.points[paths.saddle_index], paths.get_minima());
        let [barrier, reverse_barrier] =
            minima.map(|minimum| (saddle.energy - minimum.energy) * KCAL_PER_HARTREE);
        let [broken, formed] = paths.list_bond_changes();
        let norm = paths.mode.iter().map(Point::norm_squared).sum::<f64>().sqrt();
        ConfirmedSaddle {
            structure: saddle.structure.clone(),
            energy: saddle.energy,
            barrier,
            reverse_barrier,
            imaginary_wavenumber: paths.imaginary_wavenumber,
            mode: paths.mode.iter().map(|displacement| (displacement / norm).into()).collect(),
            endpoints: minima.map(|minimum| minimum.structure.clone()),
            path_index: paths.saddle_index,
            path: paths.points,
            broken,
            formed,
            source,
        }
    }

    /// The bonds that break from the first minimum to the last, and those that form.
    pub fn list_bond_changes(&self) -> [Vec<[usize; 2]>; 2] {
        let [before, after] = self.get_minima().map(|minimum| BondGraph::from_structure(&minimum.structure));
        [before.find_bonds_absent_from(&after), after.find_bonds_absent_from(&before)]
            .map(|bonds| bonds.into_iter().map(Into::into).collect())
    }

    /// Both directions, then their mirror images, which are paths of the same potential.
    fn list_orientations(&self) -> [Self; 4] {
        let mut reversed = self.clone();
        reversed.points.reverse();
        reversed.points.iter_mut().for_each(|point| point.coordinate = -point.coordinate);
        reversed.mode.iter_mut().for_each(Point::neg_mut);
        reversed.saddle_index = self.points.len() - 1 - self.saddle_index;
        let mirror =
            |paths: &Self| paths.map_positions(|positions| positions.iter().map(|point| -point).collect());
        let mirrored = [mirror(self), mirror(&reversed)];
        let [mirrored, mirrored_reversed] = mirrored;
        [self.clone(), reversed, mirrored, mirrored_reversed]
    }

    /// Atom `images[index]` becomes atom `index`. The two have the same element and isotope.
    fn reorder_atoms(&self, images: &[usize]) -> Self {
        self.map_positions(|positions| gather(positions, images))
    }

    /// Applies an affine map or a permutation to every geometry, and its linear part to the mode.
    fn map_positions(&self, map: impl Fn(&[Point]) -> Vec<Point>) -> Self {
        let map_point = |point: &PathPoint| PathPoint {
            structure: point.structure.with_positions(map(&point.structure.positions)),
            ..*point
        };
        let origins = map(&vec![Point::zeros(); self.mode.len()]);
        Self {
            points: self.points.iter().map(map_point).collect(),
            mode: map(&self.mode).into_iter().zip(origins).map(|(tip, origin)| tip - origin).collect(),
            ..*self
        }
    }
}

fn compute_mass_weighted_distance(masses: &[f64], a: &[Point], b: &[Point]) -> f64 {
    let squares =
        superimpose(a, b).into_iter().zip(b).zip(masses).map(|((a, b), mass)| mass * (a - b).norm_squared());
    squares.sum::<f64>().sqrt()
}

/// Whether `minimum` is the conformer of `role`, atom for atom, and not that of the other endpoint.
fn is_same_conformer(conformers: &[Structure; 2], role: Role, minimum: &Structure) -> bool {
    let measure = |a: &Structure, b: &Structure, atoms: &[usize]| {
        let [a, b] = [a, b].map(|structure| gather(&structure.positions, atoms));
        compute_rmsd(&superimpose(&a, &b), &b)
    };
    let mut atoms = minimum.elements.iter().positions(|&element| element != Element::H).collect_vec();
    if atoms.is_empty() || measure(&conformers[0], &conformers[1], &atoms) < MIN_HEAVY_ATOM_RMSD {
        atoms = (0..minimum.atom_count()).collect();
    }
    let separation = measure(&conformers[0], &conformers[1], &atoms);
    measure(minimum, &conformers[role as usize], &atoms) < MAX_CONFORMER_RMSD.min(separation / 3.0)
}
