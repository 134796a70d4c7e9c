//! Bond constraints: the bonds that the user requires to form or break.

use super::bond_changes::BondChanges;
use crate::chemistry::{Bond, BondGraph, Element, Endpoint, make_bond};
use crate::error::{Result, bail};

/// Refuses an atom index out of range, a bond to form that exists, and a bond to break that does not.
pub fn validate_constraints(
    reactant: &Endpoint,
    forming: &[[usize; 2]],
    breaking: &[[usize; 2]],
) -> Result<BondChanges> {
    let validate_bond = |&[i, j]: &[usize; 2], verb: &str, must_be_bonded: bool| -> Result<Bond> {
        let subject = format!("the bond to {verb}, {}-{},", i.wrapping_add(1), j.wrapping_add(1));
        if i == j || i.max(j) >= reactant.atom_count() {
            bail!("{subject} must join two different atoms from 1 to {}", reactant.atom_count());
        }
        match (must_be_bonded, reactant.graph.are_bonded(i, j)) {
            (true, false) => bail!("{subject} is not a bond of the reactant"),
            (false, true) => bail!("{subject} is already a bond of the reactant"),
            _ => Ok(make_bond(i, j)),
        }
    };
    Ok(BondChanges {
        formed: forming.iter().map(|bond| validate_bond(bond, "form", false)).collect::<Result<_>>()?,
        broken: breaking.iter().map(|bond| validate_bond(bond, "break", true)).collect::<Result<_>>()?,
    })
}

/// The reactant's graph after the constrained changes. A hydrogen that gains a bond loses its old one.
pub fn apply_constraints(reactant: &Endpoint, constraints: &BondChanges) -> BondGraph {
    let is_transferred = |atom: usize| {
        reactant.structure.elements[atom] == Element::H
            && constraints.formed.iter().any(|&(i, j)| i == atom || j == atom)
    };
    let is_retained =
        |&(i, j): &Bond| !constraints.broken.contains(&(i, j)) && !is_transferred(i) && !is_transferred(j);
    BondGraph::new(
        reactant.atom_count(),
        reactant.graph.bonds().filter(is_retained).chain(constraints.formed.iter().copied()),
    )
}
