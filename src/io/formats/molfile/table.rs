//! A connection table: its validation, and the charge and spin that it implies.

use itertools::Itertools;

use crate::chemistry::{
    BondGraph, Element, MAX_ATOMS, Point, SpinRange, StatedState, Structure, Unit, check_atom_count,
    count_electrons, get_max_bond_length, has_triplet_ground_state,
};
use crate::error::{Result, bail};
use crate::io::formats::atom_list::{AtomList, Nuclide};
use crate::io::formats::state_comment::ParsedState;
use crate::io::formats::{DRAWING_MESSAGE, Geometry};

const MAX_BONDS: usize = 8 * MAX_ATOMS;
/// The elements whose free valences the format fills with implicit hydrogens.
const NONMETALS: [&str; 13] = ["B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "As", "Se", "Br", "I"];
/// Real bonds lie in this range of fractions of their maximum length.
const BOND_LENGTH_RATIOS: std::ops::Range<f64> = 0.6..1.0;
/// The most atoms that an error message lists.
const MAX_LISTED_ATOMS: usize = 5;

pub struct Atom {
    pub nuclide: Nuclide,
    pub position: [f64; 3],
    pub charge: i8,
    /// 0 for none; otherwise the multiplicity, with 1 for a singlet carbene.
    pub radical: u8,
    /// The stated total bond order, including implicit hydrogens.
    pub valence: Option<i32>,
}

impl Atom {
    /// The total bond order of a closed-shell main-group atom with this charge.
    fn get_default_valence(&self, charge: i8) -> Option<i32> {
        let element = self.nuclide.0;
        let shell_size = if element.period() == 1 { 2 } else { 8 };
        let electron_count = element.valence_electrons()? as i32 - i32::from(charge);
        Some(electron_count.min(shell_size - electron_count))
    }
}

#[derive(Default)]
pub struct Table {
    pub atoms: Vec<Atom>,
    /// Zero-based atom indices and the bond order, which is infinite for a query or a coordinate bond.
    pub bonds: Vec<([usize; 2], f64)>,
}

impl Table {
    pub fn add_atom(&mut self, atom: Atom) -> Result<()> {
        self.atoms.push(atom);
        check_atom_count(self.atoms.len())
    }

    /// `number` is one-based.
    pub fn get_atom(&mut self, number: usize) -> Result<&mut Atom> {
        match self.atoms.get_mut(number.wrapping_sub(1)) {
            Some(atom) => Ok(atom),
            None => bail!("it names an atom that the record does not have"),
        }
    }

    pub fn add_bond(&mut self, numbers: [usize; 2], bond_type: usize) -> Result<()> {
        numbers.iter().try_for_each(|&number| self.get_atom(number).map(drop))?;
        if self.bonds.len() == MAX_BONDS {
            bail!("there are more bonds than the limit of {MAX_BONDS}");
        }
        let order = match bond_type {
            1..=3 => bond_type as f64,
            4 => 1.5,
            _ => f64::INFINITY,
        };
        self.bonds.push((numbers.map(|number| number - 1), order));
        Ok(())
    }

    /// `text` is the record's header and its data items on the charge and spin.
    pub fn into_geometry(
        mut self,
        is_marked_2d: bool,
        text: &str,
        overrides: StatedState,
    ) -> Result<Geometry> {
        if self.is_drawing(is_marked_2d) {
            bail!("{DRAWING_MESSAGE}");
        }
        if text.contains("RDKit") {
            self.mark_singlet_carbenes();
        }
        let mut atoms = AtomList::default();
        self.atoms.iter().try_for_each(|atom| atoms.push(atom.nuclide, atom.position))?;
        let structure = atoms.into_structure(Unit::Angstrom)?;

        let formal_charges = self.atoms.iter().map(|atom| i32::from(atom.charge)).collect_vec();
        let formal_charge: i32 = formal_charges.iter().sum();
        let mut state = ParsedState::from_title(text, count_electrons(&structure, 0), Some(formal_charge));
        if formal_charge != 0 || state.charge == Ok(None) {
            state.merge_charge(formal_charge, "the atoms' charges");
        }
        let stated = StatedState {
            charge: state.charge.clone().ok().flatten(),
            multiplicity: state.multiplicity.clone().ok().flatten(),
        };
        let is_consistent = self.count_implicit_hydrogens(true).all(|count| count == 0);
        // A charge or spin that is stated apart from the atoms accounts for free valences too. So does a
        // charge on atom 1 alone, which is where xtb writes the total charge.
        if !is_consistent {
            let uses_formal_charges = formal_charges[1..].iter().any(|&charge| charge != 0);
            let StatedState { charge, multiplicity } = stated.or(overrides);
            let charge = charge.filter(|&charge| charge != 0).or(overrides.charge).unwrap_or(0);
            let unlocalized_charge = charge.abs_diff(if uses_formal_charges { formal_charge } else { 0 });
            let explained_count =
                u64::from(unlocalized_charge) + u64::from(multiplicity.unwrap_or(1).saturating_sub(1));
            let count = |uses_charges| self.count_implicit_hydrogens(uses_charges).sum::<u64>();
            if count(uses_formal_charges) > explained_count {
                let labels = self
                    .count_implicit_hydrogens(true)
                    .positions(|count| count > 0)
                    .map(|atom| structure.label(atom));
                bail!(
                    "hydrogens are missing, as at {}: add them all, or mark the atom as charged or a radical",
                    labels.take(MAX_LISTED_ATOMS).join(", ")
                );
            }
        }

        let is_localized = is_consistent && stated.charge == Some(formal_charge);
        let multiplicities = self.list_multiplicities(&structure, stated.charge.unwrap_or(formal_charge));
        let mut geometry = Geometry::new(structure, state);
        if is_localized {
            geometry.set_formal_charges(&formal_charges);
        } else if stated.charge == Some(0) {
            // The free valences are explained by an override, which may be a charge on this molecule.
            geometry.state.charge = Ok(None);
        }
        if let Some(multiplicities) = multiplicities.filter(|_| geometry.state.multiplicity == Ok(None)) {
            let SpinRange { lowest, highest } = SpinRange::from_coupling(&multiplicities);
            // Where spins may couple in several ways, the lowest is stated only if it is not the default.
            if lowest == highest || lowest > 1 {
                geometry.state.multiplicity = Ok(Some(lowest as u32 + 1));
            } else {
                geometry.stated.molecule_multiplicities = multiplicities;
            }
        }
        Ok(geometry)
    }

    /// RDKit marks every carbene as a triplet, but one with a π donor, such as CCl₂ or an NHC, is a singlet.
    fn mark_singlet_carbenes(&mut self) {
        for &([i, j], _) in &self.bonds {
            for (center, donor) in [(i, j), (j, i)] {
                let is_donor = self.atoms[donor].nuclide.0.valence_electrons() >= Some(5);
                let atom = &mut self.atoms[center];
                if is_donor && atom.radical == 3 && atom.nuclide.0.valence_electrons() == Some(4) {
                    atom.radical = 1;
                }
            }
        }
    }

    /// The multiplicity of each molecule, whose radical centers are taken as high-spin. `None` if the table
    /// does not determine them: for a transition metal, for O=O, or if they contradict the electron count.
    fn list_multiplicities(&self, structure: &Structure, charge: i32) -> Option<Vec<u32>> {
        let mut multiplicities = Vec::new();
        for atoms in BondGraph::from_structure(structure).find_molecules() {
            let unpaired_count: u32 = atoms.iter().map(|&atom| self.count_unpaired_electrons(atom)).sum();
            let is_marked = atoms.iter().any(|&atom| self.atoms[atom].radical != 0);
            let is_neutral = atoms.iter().all(|&atom| self.atoms[atom].charge == 0);
            let molecule = structure.select_atoms(&atoms);
            let is_undetermined = molecule.elements.iter().any(|element| element.is_transition_metal())
                || unpaired_count == 0 && is_neutral && has_triplet_ground_state(&molecule);
            if is_undetermined && !is_marked {
                return None;
            }
            multiplicities.push(unpaired_count + 1);
        }
        let has_right_parity =
            (SpinRange::from_coupling(&multiplicities).highest - count_electrons(structure, charge)) % 2 == 0;
        has_right_parity.then_some(multiplicities)
    }

    fn count_unpaired_electrons(&self, index: usize) -> u32 {
        let atom = &self.atoms[index];
        if atom.radical > 0 {
            return u32::from(atom.radical) - 1;
        }
        // RDKit marks the radical electrons of an isolated atom only by a reduced valence.
        let free_count = match (atom.valence, atom.get_default_valence(atom.charge)) {
            (Some(valence), Some(default)) if !atom.nuclide.0.is_metal() => {
                default.saturating_sub(valence).max(0) as u32
            }
            _ => 0,
        };
        // Below a half-filled shell, two of the free electrons of an atom pair in its s orbital.
        let is_less_than_half_filled = atom
            .nuclide
            .0
            .valence_electrons()
            .is_some_and(|count| count as i32 - i32::from(atom.charge) <= 4);
        if free_count > 2 && is_less_than_half_filled { free_count - 2 } else { free_count }
    }

    /// Real molecules may be planar too, but not with four bonds at a carbon or with bonds out of scale.
    fn is_drawing(&self, is_marked_2d: bool) -> bool {
        let is_out_of_scale = |&([i, j], order): &([usize; 2], f64)| {
            let [a, b] = [&self.atoms[i], &self.atoms[j]];
            let length = (Point::from(a.position) - Point::from(b.position)).norm();
            order.is_finite()
                && !BOND_LENGTH_RATIOS.contains(&(length / get_max_bond_length(a.nuclide.0, b.nuclide.0)))
        };
        let is_tetrahedral = |atom: usize| {
            self.atoms[atom].nuclide.0 == Element::C && self.list_bond_orders(atom).count() >= 4
        };
        self.atoms.len() > 1
            && self.atoms.iter().all(|atom| atom.position[2] == 0.0)
            && (is_marked_2d
                || self.bonds.iter().any(is_out_of_scale)
                || (0..self.atoms.len()).any(is_tetrahedral))
    }

    fn list_bond_orders(&self, atom: usize) -> impl Iterator<Item = f64> {
        self.bonds.iter().filter(move |(atoms, _)| atoms.contains(&atom)).map(|&(_, order)| order)
    }

    /// The number of implicit hydrogens at each atom, with or without regard to the formal charges.
    fn count_implicit_hydrogens(&self, uses_formal_charges: bool) -> impl Iterator<Item = u64> {
        self.atoms.iter().enumerate().map(move |(index, atom)| {
            let nonbonding_count = [0, 2, 1, 2].get(usize::from(atom.radical)).unwrap_or(&0);
            let default = atom
                .get_default_valence(if uses_formal_charges { atom.charge } else { 0 })
                .filter(|_| NONMETALS.contains(&atom.nuclide.0.symbol()))
                .map(|valence| valence - nonbonding_count);
            (f64::from(atom.valence.or(default).unwrap_or(0)) - self.list_bond_orders(index).sum::<f64>())
                as u64
        })
    }
}
