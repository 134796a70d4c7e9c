"""The xTB counterpart of a reaction from another level of theory."""

from .attempts import FOUND, UNPLANNED, Attempt
from .geometry import measure_coordinate
from .keys import compute_digest
from .potential import System
from .proposal import Step
from .reaction import Reaction
from .records import build_records
from .run import Outcome, measure_cpu_seconds
from .search import SaddleSearch

REOPTIMIZED = "reoptimized"


def compute_source_key(reaction: Reaction) -> str:
    return compute_digest(reaction.ts.info["id"])


def reoptimize_reaction(reaction: Reaction) -> Outcome:
    """Searches from the reaction's TS, and keeps only a saddle with the same bond changes."""
    start_seconds, (info, symbols, xyz) = measure_cpu_seconds(), reaction.ts
    state = reaction.reactant.info | info
    system = System(symbols, int(state.get("charge", 0)), int(state.get("multiplicity", 1)))
    search = SaddleSearch(step := Step(REOPTIMIZED, system, *reaction.graphs))
    if step.changing_bonds:
        search.search_from(xyz)
        if not search.is_found:
            lengths = {tuple(pair): measure_coordinate(xyz, pair) for pair in step.changing_bonds}
            search.search_from_seeds(search.relax_seeds([xyz], lengths))
    pathways = search.pathways.get(step.key)
    reactions = build_records(pathways, source=info["id"]) if pathways else []
    failure = UNPLANNED if search.pathways else next(iter(search.failures), "no-reaction")
    outcome, seconds = FOUND if reactions else failure, measure_cpu_seconds() - start_seconds
    return Attempt(compute_source_key(reaction), REOPTIMIZED, outcome, round(seconds, 2)), reactions
