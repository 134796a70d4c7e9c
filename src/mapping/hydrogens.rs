//! Extends a matching of heavy atoms to all atoms, by enumerating which hydrogens move and where to.

use itertools::Itertools;

use super::search::Matching;
use super::skeleton::Skeleton;

/// Limit for one matching. An elementary step has far fewer.
const MAX_PERMUTATIONS: usize = 72;

/// Each permutation has the product index of every reactant atom. The hydrogens that stay on their
/// heavy atom are paired arbitrarily.
pub fn enumerate_permutations(
    [reactant, product]: [&Skeleton; 2],
    matching: &Matching,
    atom_count: usize,
) -> Vec<Vec<usize>> {
    let mut heavy_permutation = vec![0; atom_count];
    // For each heavy atom or free molecule: its reactant hydrogens, and the product hydrogens that stay on it.
    let mut groups: Vec<(&[usize], &[usize])> = Vec::new();
    // The product hydrogens that come from another group.
    let mut destinations = Vec::new();
    for (atom, &partner) in matching.iter().enumerate() {
        heavy_permutation[reactant.atoms[atom]] = product.atoms[partner];
        let (before, after) = (&reactant.hydrogens[atom], &product.hydrogens[partner]);
        let (retained, gained) = after.split_at(before.len().min(after.len()));
        groups.push((before, retained));
        destinations.extend(gained);
    }
    let mut unmatched_molecules = product.free_hydrogens.iter().collect_vec();
    for molecule in &reactant.free_hydrogens {
        let index = unmatched_molecules.iter().position(|other| other.len() == molecule.len());
        groups.push((molecule, index.map_or(&[], |index| unmatched_molecules.remove(index))));
    }
    destinations.extend(unmatched_molecules.into_iter().flatten());

    let choices = groups.iter().map(|(before, retained)| before.iter().copied().combinations(retained.len()));
    let permutations = choices.multi_cartesian_product().flat_map(|choice| {
        let (mut permutation, mut moving) = (heavy_permutation.clone(), Vec::<usize>::new());
        for ((before, retained), staying) in groups.iter().zip(choice) {
            staying.iter().zip(*retained).for_each(|(&hydrogen, &partner)| permutation[hydrogen] = partner);
            moving.extend(before.iter().filter(|hydrogen| !staying.contains(hydrogen)));
        }
        destinations.iter().permutations(moving.len()).map(move |partners| {
            moving.iter().zip(partners).for_each(|(&hydrogen, &partner)| permutation[hydrogen] = partner);
            permutation.clone()
        })
    });
    permutations.take(MAX_PERMUTATIONS).collect()
}
