"""Everything that is computed for one proposal."""

import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

from rdkit import Chem

from . import competing
from .attempts import FOUND, UNPLANNED, Attempt
from .embedding import embed_seeds
from .endpoints import separate_endpoints
from .enumeration import ENUMERATED, ENUMERATED_RANDOM
from .errors import SearchError
from .geometry import measure_coordinate
from .guess import request_guess
from .proposal import FollowUp, Proposal
from .reaction import Reaction
from .records import build_records, format_energy_difference, get_compounds_key
from .run import Outcome, measure_cpu_seconds
from .search import SaddleSearch
from .ts_conformers import derive_proposal, search_conformers
from .verification import Pathway


def _is_enumerated(proposal: Proposal) -> bool:
    return proposal.mechanism in (ENUMERATED, ENUMERATED_RANDOM)


def _search_from_embeddings(proposal: Proposal, oard: Path | None = None) -> SaddleSearch:
    search = SaddleSearch(proposal.step)
    with search.record_failure():
        seeds = embed_seeds(proposal, proposal.seed_count, int(proposal.step.key[:7], 16))
        relaxed = search.relax_seeds(seeds, proposal.constraints)
        search.search_from_seeds(relaxed)
        if oard and relaxed and not search.pathways and _is_enumerated(proposal):
            xyz = request_guess(oard, proposal, relaxed[0].xyz)
            lengths = {atoms: measure_coordinate(xyz, atoms) for atoms in proposal.constraints}
            search.search_from_seeds(search.relax_seeds([xyz], lengths))
    return search


def _compute_conformers(proposal: Proposal, pathways: list[Pathway]) -> list[Reaction]:
    if (conformers := search_conformers(proposal, pathways)) is None:
        return build_records(pathways)
    with suppress(SearchError):
        return build_records(
            separate_endpoints(conformers), conformer_search="T", endpoints="separate"
        )
    return build_records(conformers, conformer_search="T")


def _compute_competing_mechanisms(proposal: Proposal, pathways: list[Pathway]) -> list[Reaction]:
    """The given mechanism, and each other one that is found between the same compounds."""
    random, compounds_key = Random(proposal.step.key), get_compounds_key(pathways[0])
    # Each candidate has the catalyst that it adds to the reactants, if any.
    candidates: list[tuple[Proposal, str | None]] = [
        (alternative, None)
        for alternative in competing.propose_alternative_mappings(proposal, random)
    ]
    catalyst_count = min(competing.CATALYST_COUNT, len(proposal.catalysts))
    for smiles in random.sample(proposal.catalysts, catalyst_count):
        if relay := competing.propose_relay(proposal, smiles, random):
            candidates.append((relay, smiles))
    # By reaction key: the conformers, and the energy of the isolated catalyst.
    mechanisms = {proposal.step.key: (pathways, 0.0)}
    for candidate, catalyst in candidates:
        for key, found in _search_from_embeddings(candidate).pathways.items():
            if key not in mechanisms and get_compounds_key(found[0]) == compounds_key:
                with suppress(SearchError):
                    solvent = proposal.solvent
                    energy = competing.compute_catalyst_energy(catalyst, solvent) if catalyst else 0
                    mechanisms[key] = found, energy
    if len(mechanisms) == 1:
        return build_records(pathways)
    lowest = min(found[0].saddle.energy - energy for found, energy in mechanisms.values())
    reactions = []
    for found, energy in mechanisms.values():
        for pathway, reaction in zip(found, build_records(found), strict=True):
            difference = format_energy_difference(pathway.saddle.energy - energy, lowest)
            reaction.ts.info.update(compounds=compounds_key, mechanism_energy=difference)
            reactions.append(reaction)
    return reactions


def _compute_reactions(proposal: Proposal, oard: Path | None) -> tuple[str, list[Reaction]]:
    """The outcome code and the saddles."""
    key = proposal.step.key
    if proposal.follow_up is FollowUp.COMPETING_MECHANISMS:
        proposal = replace(proposal, seed_count=max(proposal.seed_count, competing.SEED_COUNT))
    search = _search_from_embeddings(proposal, oard)
    reactions: list[Reaction] = []
    # The proposed reaction comes first, since its competing mechanisms can include the others.
    for found_key in sorted(search.pathways, key=lambda found_key: found_key != key):
        pathways = search.pathways[found_key]
        if any(found_key == reaction.ts.info["group"] for reaction in reactions):
            continue
        derived = None if reactions else derive_proposal(proposal, pathways[0])
        if found_key != key and not _is_enumerated(proposal):
            reactions += build_records(pathways, mechanism=UNPLANNED)
        elif derived and proposal.follow_up is FollowUp.CONFORMERS:
            reactions += _compute_conformers(derived, pathways)
        elif derived and proposal.follow_up is FollowUp.COMPETING_MECHANISMS:
            reactions += _compute_competing_mechanisms(derived, pathways)
        else:
            reactions += build_records(pathways)
    outcome = FOUND if search.is_found else UNPLANNED if search.pathways else search.failures[0]
    return outcome, reactions


def search_proposal(proposal: Proposal, oard: Path | None = None) -> Outcome:
    """`oard` is the executable whose guess is tried when an enumerated change finds no saddle."""
    start_seconds = measure_cpu_seconds()
    try:
        outcome, reactions = _compute_reactions(proposal, oard)
    except (RuntimeError, ValueError):
        # RDKit raises these for rare molecules, which must not end a run of many hours.
        print(f"while searching {Chem.MolToSmiles(proposal.reactants)}:", file=sys.stderr)
        traceback.print_exc()
        outcome, reactions = "error", []
    seconds = round(measure_cpu_seconds() - start_seconds, 2)
    return Attempt(proposal.step.key, proposal.mechanism, outcome, seconds), reactions
