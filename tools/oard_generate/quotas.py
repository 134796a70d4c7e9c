"""The traits by which reactions are counted. The TS conformers of a reaction count once."""

from collections import Counter
from collections.abc import Iterable, Sequence

from .elements import COVALENT_RADII, TRANSITION_METALS
from .geometry import BondMatrix, count_molecules
from .potential import System
from .proposal import FollowUp, Proposal
from .reaction import Reaction

TOTAL = "total"
TWO_MOLECULES = "two_molecules_each_side"
IONS_OR_RADICALS = "ions_or_radicals"
OVER_25_ATOMS = "over_25_atoms"
ORGANOMETALLIC = "organometallic"
NO_BOND_CHANGE = "no_bond_change"
WITH_CONFORMERS = "with_conformers"
CONFORMER_SEARCH = "conformer_search"
COMPETING_MECHANISMS = "competing_mechanisms"
TRAITS = {
    TOTAL, TWO_MOLECULES, IONS_OR_RADICALS, OVER_25_ATOMS, ORGANOMETALLIC, NO_BOND_CHANGE,
    WITH_CONFORMERS, CONFORMER_SEARCH, COMPETING_MECHANISMS, *COVALENT_RADII,
}  # fmt: skip
# Appended to a trait or a mechanism name, it counts every TS conformer.
SADDLES_SUFFIX = "_saddles"


def _list_traits(
    mechanism: str, system: System, graphs: Sequence[BondMatrix], conditions: dict[str, bool]
) -> set[str]:
    conditions = conditions | {
        TWO_MOLECULES: all(count_molecules(graph) == 2 for graph in graphs),
        IONS_OR_RADICALS: system.charge != 0 or system.multiplicity > 1,
        OVER_25_ATOMS: len(system.symbols) > 25,
        ORGANOMETALLIC: not TRANSITION_METALS.isdisjoint(system.symbols),
    }
    return {TOTAL, mechanism, *system.symbols, *(name for name in conditions if conditions[name])}


def predict_traits(proposal: Proposal) -> set[str]:
    """The traits that the reaction will have if the search succeeds."""
    step, has_conformer_search = proposal.step, proposal.follow_up is FollowUp.CONFORMERS
    conditions = {
        NO_BOND_CHANGE: bool(proposal.angles),
        WITH_CONFORMERS: proposal.seed_count > 1 or has_conformer_search,
        CONFORMER_SEARCH: has_conformer_search,
        COMPETING_MECHANISMS: proposal.follow_up is FollowUp.COMPETING_MECHANISMS,
    }
    graphs = step.reactant_graph, step.product_graph
    return _list_traits(step.mechanism, step.system, graphs, conditions)


def count_traits(groups: Iterable[list[Reaction]]) -> Counter[str]:
    counts = Counter[str]()
    for group in groups:
        info, symbols, _ = group[0].ts
        system = System(symbols, int(info["charge"]), int(info["multiplicity"]))
        conditions = {
            NO_BOND_CHANGE: "coordinate" in info,
            WITH_CONFORMERS: len(group) > 1,
            CONFORMER_SEARCH: "conformer_search" in info,
            COMPETING_MECHANISMS: "mechanism_energy" in info,
        }
        for trait in _list_traits(info["mechanism"], system, group[0].graphs, conditions):
            counts[trait] += 1
            counts[trait + SADDLES_SUFFIX] += len(group)
    return counts
