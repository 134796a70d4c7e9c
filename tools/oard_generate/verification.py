"""Verification of a saddle: its electronic state, and the two minima that it connects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .bonding import find_metals, list_rings, perceive_bonds, remove_metal_bonds
from .errors import SearchError
from .geometry import (
    BondMatrix,
    FloatArray,
    compute_distances,
    compute_torsions,
    count_molecules,
    list_bonds,
    list_torsions,
    measure_coordinate,
    wrap_angles,
)
from .optimizer import Saddle
from .potential import KCAL_PER_HARTREE, Point, System, XtbPotential
from .proposal import Step
from .xyz import DECIMAL_PLACES

# cm⁻¹. The least imaginary wavenumber of a step that changes bonds.
MIN_REACTION_WAVENUMBER = 80.0
# kcal/mol, in both directions.
MIN_BARRIER = 0.5
MAX_BARRIER = 120.0
# kcal/mol between a fresh SCF and the optimizer's, beyond which they are different solutions.
MAX_SCF_DISCREPANCY = 0.1
MAX_EXCESS_UNPAIRED_ELECTRONS = 0.2
# Å. A bond whose length changes by less has only crossed the threshold of the bond rule.
MIN_LENGTH_CHANGE = 0.35
# Proposals may have more, as relays do.
MAX_UNPLANNED_BOND_CHANGES = 6
MAX_MOLECULE_COUNT = 4
# Not counting metals. Other elements may have 6.
MAX_NEIGHBOR_COUNTS = {"H": 1, "B": 4, "C": 4, "N": 4, "O": 3, "F": 1, "Cl": 2, "Br": 2, "I": 3}
# Degrees, for a step that changes no bond: the largest deviation of the saddle from the proposed
# angles, and the least change of a torsion between the endpoints.
MAX_ANGLE_DEVIATION = 40.0
MIN_TORSION_CHANGE = 30.0


class Pathway(NamedTuple):
    step: Step
    """The step that the saddle belongs to, which need not be the proposed one."""
    reactant: Point
    saddle: Point
    product: Point
    imaginary_wavenumber: float
    """In cm⁻¹, positive."""


def round_coordinates(xyz: FloatArray) -> FloatArray:
    """Centered, and rounded as in a shard."""
    return np.asarray(np.round(xyz - xyz.mean(axis=0), DECIMAL_PLACES))


def recompute_point(system: System, point: Point) -> Point:
    """The point with rounded coordinates, and the energy of a fresh, tightly converged SCF."""
    xyz = round_coordinates(point.xyz)
    potential = XtbPotential(system, xyz)
    recomputed = Point(xyz, potential.compute_energy(xyz))
    if abs(recomputed.energy - point.energy) * KCAL_PER_HARTREE > MAX_SCF_DISCREPANCY:
        raise SearchError("scf")
    if potential.count_excess_unpaired_electrons() > MAX_EXCESS_UNPAIRED_ELECTRONS:
        raise SearchError("diradical")
    return recomputed


def _check_valences(system: System, graph: BondMatrix) -> None:
    limits = [MAX_NEIGHBOR_COUNTS.get(symbol, 6) for symbol in system.symbols]
    is_hypervalent = remove_metal_bonds(system.symbols, graph).sum(axis=0) > limits
    free_hydrogen_count = ((np.array(system.symbols) == "H") & ~graph.any(axis=0)).sum()
    if is_hypervalent.any() or free_hydrogen_count >= system.multiplicity:
        raise SearchError("odd-end")
    if count_molecules(graph) > MAX_MOLECULE_COUNT:
        raise SearchError("odd-end")


def _check_bond_changes(proposed: Step, found: Step, length_changes: FloatArray) -> None:
    is_changed = found.reactant_graph ^ found.product_graph
    if not is_changed.any():
        raise SearchError("no-reaction")
    if length_changes[is_changed].min() < MIN_LENGTH_CHANGE:
        raise SearchError("unclear-bond")
    max_change_count = max(MAX_UNPLANNED_BOND_CHANGES, len(proposed.changing_bonds))
    has_spectator = count_molecules(found.reactant_graph | found.product_graph) > 1
    if len(found.changing_bonds) > max_change_count or has_spectator:
        raise SearchError("not-one-step")


def _check_metal_step(proposed: Step, found: Step, length_changes: FloatArray) -> None:
    """The ligands must react as proposed and stay bound. Their weak contacts may differ."""
    symbols = proposed.system.symbols
    for expected, actual in (
        (proposed.reactant_graph, found.reactant_graph),
        (proposed.product_graph, found.product_graph),
    ):
        if remove_metal_bonds(symbols, expected ^ actual).any():
            raise SearchError("other-reaction")
        if count_molecules(actual) > count_molecules(expected):
            raise SearchError("ligand-lost")
    is_changed = proposed.reactant_graph ^ proposed.product_graph
    if not (is_decisive := remove_metal_bonds(symbols, is_changed)).any():
        # A transmetalation changes only metal–ligand bonds; the transferred group must move.
        is_decisive = is_changed & np.outer(find_metals(symbols), np.array(symbols) == "C")
        is_decisive = is_decisive if is_decisive.any() else is_changed
    if length_changes[is_decisive].min() < MIN_LENGTH_CHANGE:
        raise SearchError("unclear-bond")


def _check_angles(proposed: Step, saddle: Point) -> None:
    """Ring torsions are exempt, since a ring's saddles lie anywhere along its pseudorotation."""
    for atoms, angle in proposed.angles.items():
        deviation = abs(wrap_angles(measure_coordinate(saddle.xyz, atoms) - angle))
        if deviation > MAX_ANGLE_DEVIATION and not any(
            ring.issuperset(atoms) for ring in list_rings(proposed.reactant_graph)
        ):
            raise SearchError("saddle-lost")


def _check_conformational_step(proposed: Step, found: Step, endpoints: list[Point]) -> None:
    graph = proposed.reactant_graph
    if (found.reactant_graph ^ graph).any() or (found.product_graph ^ graph).any():
        raise SearchError("other-reaction")
    axes = [pair for pair in list_bonds(graph) if not set(pair).isdisjoint(proposed.centers)]
    quadruples = list_torsions(graph, axes) + [a for a in proposed.angles if len(a) == 4]
    before, after = (compute_torsions(endpoint.xyz, quadruples) for endpoint in endpoints)
    if np.abs(wrap_angles(after - before)).max(initial=0) < MIN_TORSION_CHANGE:
        raise SearchError("no-reaction")


def verify_saddle(proposed: Step, saddle: Saddle) -> Pathway:
    """The endpoint whose bonds are closer to the proposed reactant's becomes the reactant."""
    system = proposed.system
    # These checks cost far less than the reaction path.
    wavenumber = saddle.result.imaginary_wavenumber
    if wavenumber < MIN_REACTION_WAVENUMBER and not proposed.angles:
        raise SearchError("no-reaction-mode")
    _check_angles(proposed, saddle.point)
    saddle_point = recompute_point(system, saddle.point)

    def count_differences(endpoint: Point) -> tuple[int, int]:
        differences = perceive_bonds(system.symbols, endpoint.xyz) ^ proposed.reactant_graph
        return int(remove_metal_bonds(system.symbols, differences).sum()), int(differences.sum())

    endpoints = [recompute_point(system, p) for p in saddle.trace_endpoints()]
    reactant, product = sorted(endpoints, key=count_differences)
    graphs = [perceive_bonds(system.symbols, point.xyz) for point in (reactant, product)]
    found = replace(proposed, reactant_graph=graphs[0], product_graph=graphs[1])
    length_changes = np.abs(compute_distances(reactant.xyz) - compute_distances(product.xyz))
    if proposed.angles:
        _check_conformational_step(proposed, found, endpoints)
    elif proposed.has_metal:
        _check_metal_step(proposed, found, length_changes)
        found = proposed
    else:
        _check_bond_changes(proposed, found, length_changes)
    for endpoint, graph in zip((reactant, product), graphs, strict=True):
        _check_valences(system, graph)
        barrier = (saddle_point.energy - endpoint.energy) * KCAL_PER_HARTREE
        if not MIN_BARRIER < barrier < MAX_BARRIER:
            raise SearchError("low-barrier" if barrier <= MIN_BARRIER else "high-barrier")
    return Pathway(found, reactant, saddle_point, product, wavenumber)
