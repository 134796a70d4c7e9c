"""The conformer search of a TS that has one verified saddle."""

from dataclasses import replace
from random import Random

import numpy as np

from .bonding import list_rings, remove_metal_bonds
from .embedding import embed_seeds
from .geometry import AtomPair, Coordinate, compute_length_ratios
from .potential import XtbPotential
from .proposal import Proposal
from .rotamers import find_rotors, sample_rotamers
from .search import SaddleSearch
from .verification import Pathway

# Embedded seeds: for a TS with a puckered ring or a metal, for each rotor, and at the most.
RING_SEED_COUNT = 4
SEEDS_PER_ROTOR = 1
MAX_EMBEDDED_SEED_COUNT = 8
# Rotamers of the lowest saddle that are relaxed: for each rotor, and at the most.
ROTAMERS_PER_ROTOR = 2
MAX_ROTAMER_COUNT = 8
# Rotamers that are ranked by a single-point energy for each one that is relaxed.
ROTAMER_OVERSAMPLING = 3
# Å by which one changing bond is lengthened, and another shortened, in an asynchronous seed.
ASYNCHRONICITY = 0.3


def derive_proposal(proposal: Proposal, pathway: Pathway) -> Proposal | None:
    """The proposal for the pathway's own bond changes and lengths; None if its reactant differs."""
    step = pathway.step
    if not np.array_equal(step.reactant_graph, proposal.step.reactant_graph):
        return None
    ratios = compute_length_ratios(proposal.symbols, pathway.saddle.xyz)
    is_as_proposed = step.changing_bonds == proposal.step.changing_bonds
    contacts = proposal.contact_ratios if is_as_proposed else {}
    return replace(
        proposal,
        length_ratios={pair: float(ratios[pair]) for pair in step.changing_bonds},
        contact_ratios={pair: float(ratios[pair]) for pair in contacts},
        linear_angles=proposal.linear_angles if is_as_proposed else (),
        stereo_reference=pathway.reactant.xyz,
    )


def _has_puckered_ring(proposal: Proposal) -> bool:
    step = proposal.step
    graph = remove_metal_bonds(proposal.symbols, step.reactant_graph | step.product_graph)
    degrees = graph.sum(axis=0)
    return any(len(ring) > 4 and degrees[list(ring)].max() > 3 for ring in list_rings(graph))


def _list_asynchronous_constraints(proposal: Proposal) -> list[dict[Coordinate, float]]:
    """Constraints that advance one changing heavy-atom bond and delay another."""
    step, lengths = proposal.step, proposal.lengths
    pairs: list[AtomPair] = [
        pair for pair in step.changing_bonds if all(proposal.symbols[atom] != "H" for atom in pair)
    ]
    if len(pairs) != 2 or step.has_metal or set(pairs[0]) & set(pairs[1]):
        return []
    # The change of each length that advances the reaction.
    first, second = (ASYNCHRONICITY * (1 if step.reactant_graph[pair] else -1) for pair in pairs)
    return [
        proposal.constraints
        | {pairs[0]: lengths[pairs[0]] + sign * first, pairs[1]: lengths[pairs[1]] - sign * second}
        for sign in (1, -1)
    ]


def search_conformers(proposal: Proposal, pathways: list[Pathway]) -> list[Pathway] | None:
    """All distinct saddles in the energy window, or None if the TS is rigid.

    `proposal` comes from `derive_proposal` for `pathways[0]`. The seeds are new embeddings, which
    vary rings and the approach of molecules; then rotamers of the lowest saddle; then that saddle
    made asynchronous in both directions.
    """
    step, random = proposal.step, Random(proposal.step.key)
    symbols, graph = proposal.symbols, step.reactant_graph | step.product_graph
    rotor_count = len(find_rotors(symbols, pathways[0].saddle.xyz, graph))
    has_ring = _has_puckered_ring(proposal)
    if not rotor_count and not has_ring:
        return None
    search = SaddleSearch(step)
    for pathway in pathways:
        search.add_pathway(pathway)
    conformers = search.pathways[step.key]

    seed_count = RING_SEED_COUNT * (has_ring or step.has_metal) + SEEDS_PER_ROTOR * rotor_count
    seeds = [conformers[0].saddle.xyz]
    with search.record_failure():
        count = min(seed_count, MAX_EMBEDDED_SEED_COUNT)
        seeds += embed_seeds(proposal, count, random.getrandbits(28))
    search.search_from_seeds(search.relax_seeds(seeds, proposal.constraints))

    # A symmetry-equivalent saddle, in which other atoms react, does not match `graph`.
    matching = (p for p in conformers if p.step.changing_bonds == step.changing_bonds)
    xyz = next(matching, pathways[0]).saddle.xyz
    count = min(ROTAMERS_PER_ROTOR * rotor_count, MAX_ROTAMER_COUNT)
    rotamers = sample_rotamers(symbols, xyz, graph, ROTAMER_OVERSAMPLING * count, random)
    with search.record_failure():
        potential = XtbPotential(step.system, xyz)
        rotamers.sort(key=potential.compute_energy)
    search.search_from_seeds(search.relax_seeds([xyz, *rotamers[:count]], proposal.constraints))

    for constraints in _list_asynchronous_constraints(proposal):
        search.search_from_seeds(search.relax_seeds([xyz], constraints))
    return conformers
