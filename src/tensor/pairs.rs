//! The atom pair that each row of a tensor represents.

use std::ops::Range;

/// The pairs of one or more systems of any sizes, concatenated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pairs {
    /// The atoms i ≤ j of each row, indexed across all systems.
    pub list: Vec<(usize, usize)>,
    /// The row of (i, i) for each atom.
    pub diagonal: Vec<usize>,
    pub systems: Vec<System>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct System {
    pub atoms: Range<usize>,
    pub rows: Range<usize>,
}

impl Pairs {
    /// All pairs of each system, in the order of [`Self::enumerate_pairs`].
    pub fn complete(atom_counts: impl IntoIterator<Item = usize>) -> Self {
        let mut pairs = Self::default();
        for atom_count in atom_counts {
            pairs.push(atom_count, Self::enumerate_pairs(atom_count));
        }
        pairs
    }

    pub fn enumerate_pairs(atom_count: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..atom_count).flat_map(move |i| (i..atom_count).map(move |j| (i, j)))
    }

    /// Appends a system with the given `pairs`, which are in ascending order and include every (i, i).
    pub fn push(&mut self, atom_count: usize, pairs: impl IntoIterator<Item = (usize, usize)>) {
        let (first_atom, first_row) = (self.diagonal.len(), self.list.len());
        for (i, j) in pairs {
            if i == j {
                self.diagonal.push(self.list.len());
            }
            self.list.push((first_atom + i, first_atom + j));
        }
        assert_eq!(self.diagonal.len(), first_atom + atom_count, "every atom needs its diagonal pair");
        self.systems
            .push(System { atoms: first_atom..first_atom + atom_count, rows: first_row..self.list.len() });
    }

    /// `(row, i, j)` for each row of `system`, with the atoms indexed within it.
    pub fn enumerate_rows(&self, system: &System) -> impl Iterator<Item = (usize, usize, usize)> {
        let first_atom = system.atoms.start;
        system
            .rows
            .clone()
            .map(move |row| (row, self.list[row].0 - first_atom, self.list[row].1 - first_atom))
    }
}
