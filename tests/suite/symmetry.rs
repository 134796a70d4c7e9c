//! Invariance of the first guess to rigid transforms, atom order and the direction of the reaction.

use oard::io::Reference;
use oard::{Mapping, Options, Reaction};
use rand_chacha::ChaCha8Rng;

use crate::support::*;

/// The fraction of reactions whose first guess stays within 0.02 Å under `change`.
fn compute_invariant_fraction(
    references: &[Reference],
    options: &Options,
    change: fn(&Reaction, &mut ChaCha8Rng) -> Reaction,
) -> f64 {
    let rng = &mut create_rng(0);
    let is_invariant = |reference: &&Reference| {
        let [original, changed] = [&reference.reaction, &change(&reference.reaction, rng)]
            .map(|reaction| generate_first_guess_with(reaction, options));
        compute_rmsd(&original.structure, &changed.structure) < 0.02
    };
    references.iter().filter(is_invariant).count() as f64 / references.len() as f64
}

fn assert_invariant(references: &[Reference], min_fraction: f64) {
    let scatter = |reaction: &Reaction, rng: &mut ChaCha8Rng| {
        replace_endpoints(
            reaction,
            scatter_molecules(reaction.reactant(), rng),
            scatter_molecules(reaction.product(), rng),
        )
    };
    let shuffle = |reaction: &Reaction, rng: &mut ChaCha8Rng| {
        replace_product(reaction, shuffle_atoms(reaction.product(), rng))
    };
    let swap = |reaction: &Reaction, _: &mut ChaCha8Rng| {
        replace_endpoints(reaction, reaction.product().clone(), reaction.reactant().clone())
    };
    let (auto, search) = (Options::default(), build_mapping_options(Mapping::Search));
    let fractions = [
        compute_invariant_fraction(references, &auto, scatter),
        compute_invariant_fraction(references, &search, shuffle),
        compute_invariant_fraction(references, &auto, swap),
        compute_invariant_fraction(references, &search, swap),
    ];
    assert!(
        fractions.iter().all(|&fraction| fraction >= min_fraction),
        "moved, reordered, swapped, swapped and searched: {fractions:?}"
    );
}

#[test]
fn the_guess_is_invariant_to_placement_atom_order_and_direction() {
    assert_invariant(&read_references(REACTIONS), 0.95);
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn the_guess_is_invariant_for_99_percent_of_rdb7() {
    assert_invariant(&read_references("../shared/data/rdb7-valid.xyz"), 0.99);
}
