"""Distance bounds of a TS, from the union of the reactant's and the product's bonds."""

from functools import cached_property
from itertools import combinations

import numpy as np
from rdkit import Chem, DistanceGeometry
from rdkit.Chem import rdDistGeom

from .bonding import find_metals, list_rings, remove_metal_bonds
from .errors import SearchError
from .geometry import (
    FloatArray,
    compute_path_lengths,
    compute_radius_sums,
    label_molecules,
    list_bonds,
    list_neighbors,
    set_bonds,
)
from .proposal import Proposal

AngleRange = tuple[float, float]
"""In degrees."""

# Larger rings are treated as chains.
MAX_REACTING_RING_SIZE = 8
# The interior angles of a ring that contains a changing bond, by ring size.
RING_ANGLES = {4: (60, 115), 5: (85, 130)}
LARGE_RING_ANGLES = (95, 135)
# The smallest angle between two ligands, by the number of spectator ligands (1 to 4 or more).
MIN_LIGAND_ANGLES = (105, 90, 86, 80)
CHELATE_MIN_ANGLE = 68
# The angle metal–donor–substituent, by the donor's number of substituents (1 to 3 or more).
DONOR_ANGLES = ((105, 150), (112, 130), (104, 120))
HAPTIC_DONOR_ANGLES = (95, 130)
# Metal–ligand lengths over the summed covalent radii.
SIGMA_DONOR_RATIO = 0.95
HAPTIC_DONOR_RATIO = 1.0
# Å.
LENGTH_TOLERANCE = 0.02
UNBOUNDED = 100.0
SMOOTHING_TOLERANCE = 0.05


def build_ligand_molecule(reactants: Chem.Mol) -> Chem.Mol:
    """The reactants without their metal–ligand bonds. Each covalent ligand becomes an anion."""
    is_metal = find_metals([atom.GetSymbol() for atom in reactants.GetAtoms()])
    if not is_metal.any():
        return reactants
    molecule = Chem.RWMol(reactants)
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    for bond in reactants.GetBonds():
        atoms = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        if is_metal[list(atoms)].any():
            for atom in map(molecule.GetAtomWithIdx, atoms):
                atom.SetNoImplicit(True)
                if bond.GetBondType() != Chem.BondType.DATIVE and not is_metal[atom.GetIdx()]:
                    atom.SetFormalCharge(atom.GetFormalCharge() - int(bond.GetBondTypeAsDouble()))
            molecule.RemoveBond(*atoms)
    Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES)
    return molecule.GetMol()


class BoundsBuilder:
    """Starts from RDKit's bounds for the reactants, and replaces those near the reacting atoms."""

    def __init__(self, proposal: Proposal, ligand_molecule: Chem.Mol) -> None:
        self.proposal, self.molecule, step = proposal, ligand_molecule, proposal.step
        self.is_metal = find_metals(proposal.symbols)
        self.radius_sums = compute_radius_sums(proposal.symbols)
        self.graph = set_bonds(step.reactant_graph, proposal.lengths)
        self.is_partial = set_bonds(np.zeros_like(self.graph), proposal.lengths)
        self.ligand_graph = remove_metal_bonds(proposal.symbols, step.reactant_graph)
        self.ligand_labels = label_molecules(self.ligand_graph)
        # RDKit stores upper bounds above the diagonal and lower bounds below it.
        packed = rdDistGeom.GetMoleculeBoundsMatrix(ligand_molecule, doTriangleSmoothing=False)
        self.upper = np.triu(packed) + np.triu(packed).T
        self.lower = np.tril(packed) + np.tril(packed).T

    @cached_property
    def reacting_rings(self) -> list[set[int]]:
        """The rings of the union graph that contain a partial bond."""
        return [
            ring
            for ring in list_rings(self.graph)
            if len(ring) <= MAX_REACTING_RING_SIZE
            and any({*pair} <= ring for pair in self.proposal.lengths)
        ]

    def _set_bounds(self, i: int, j: int, lower: float, upper: float) -> None:
        self.lower[i, j] = self.lower[j, i] = lower
        self.upper[i, j] = self.upper[j, i] = upper

    def _get_length(self, i: int, j: int) -> float:
        return float(self.lower[i, j] + self.upper[i, j]) / 2

    def _is_haptic(self, metal: int, donor: int) -> bool:
        return bool((self.ligand_graph[donor] & self.proposal.step.reactant_graph[metal]).any())

    def _release_remote_pairs(self) -> None:
        """Leaves only a clash limit between atoms whose torsions the reaction frees."""
        path_lengths = compute_path_lengths(self.graph)
        ring_pairs = (pair for ring in self.reacting_rings for pair in combinations(ring, 2))
        is_released = np.zeros_like(self.graph)
        if self.is_metal.any():
            is_released |= np.not_equal.outer(self.ligand_labels, self.ligand_labels)
        for i, j in list_bonds(set_bonds(self.is_partial, ring_pairs) & self.graph):
            bond = self.molecule.GetBondBetweenAtoms(i, j)
            if self.is_partial[i, j] or (bond and not bond.IsInRing()):
                is_released |= np.add.outer(path_lengths[i], path_lengths[j]) + 1 == path_lengths
        is_released = (is_released | is_released.T) & (path_lengths > 2)
        clash_limits = self.radius_sums + np.minimum(path_lengths / 2 - 0.5, 1.6)
        self.upper[is_released] = UNBOUNDED
        self.lower[is_released] = clash_limits[is_released]

    def _set_bond_lengths(self) -> None:
        lengths = {}
        for i, j in list_bonds(self.proposal.step.reactant_graph & ~self.ligand_graph):
            is_haptic = self._is_haptic(i, j) if self.is_metal[i] else self._is_haptic(j, i)
            ratio = HAPTIC_DONOR_RATIO if is_haptic else SIGMA_DONOR_RATIO
            lengths[i, j] = ratio * float(self.radius_sums[i, j])
        for (i, j), length in (lengths | self.proposal.lengths).items():
            self._set_bounds(i, j, length - LENGTH_TOLERANCE, length + LENGTH_TOLERANCE)

    def _get_metal_angles(self, a: int, metal: int, b: int) -> AngleRange:
        """Only lower limits, so that every coordination isomer can be embedded."""
        if any({a, metal, b} <= ring for ring in self.reacting_rings):
            return 55, 105
        if self.ligand_labels[a] == self.ligand_labels[b]:
            return (30, 90) if self._is_haptic(metal, a) else (CHELATE_MIN_ANGLE, 180)
        is_reacting = self.is_partial.sum(axis=0) > 0
        donors = list_neighbors(self.graph, metal)
        haptic_labels = {self.ligand_labels[d] for d in donors if self._is_haptic(metal, d)}
        if haptic_labels & {self.ligand_labels[a], self.ligand_labels[b]}:
            return 72, 180
        if (is_reacting[a] and is_reacting[b]) or len(haptic_labels) > 1:
            return 60, 180
        spectator_count = sum(not is_reacting[donor] for donor in donors)
        return MIN_LIGAND_ANGLES[min(spectator_count, len(MIN_LIGAND_ANGLES)) - 1], 180

    def _get_donor_angles(self, metal: int, donor: int) -> AngleRange:
        """The range of the angle from `metal` through `donor` to a substituent."""
        atom = self.molecule.GetAtomWithIdx(donor)
        if self.is_partial[donor].any():
            return 78, 160
        if self._is_haptic(metal, donor):
            return HAPTIC_DONOR_ANGLES
        if any(bond.GetBondType() == Chem.BondType.TRIPLE for bond in atom.GetBonds()):
            return 168, 180
        return DONOR_ANGLES[min(atom.GetDegree(), len(DONOR_ANGLES)) - 1]

    def _get_angles(self, a: int, center: int, b: int) -> AngleRange | None:
        """The range of the angle a–center–b; None where the reactant's bounds apply."""
        for first, middle, last in self.proposal.linear_angles:
            if middle == center:
                return {2: (160, 180), 1: (80, 105), 0: (85, 180)}[len({a, b} & {first, last})]
        if self.is_metal[center]:
            return self._get_metal_angles(a, center, b)
        partial_count = int(self.is_partial[center, [a, b]].sum())
        is_linear = self.molecule.GetAtomWithIdx(center).GetHybridization().name == "SP"
        is_hydrogen = self.proposal.symbols[center] == "H"
        if sizes := [len(ring) for ring in self.reacting_rings if {a, center, b} <= ring]:
            lower, upper = RING_ANGLES.get(min(sizes), LARGE_RING_ANGLES)
            is_wide = (is_linear and not partial_count) or is_hydrogen
            return (lower + 25, upper + 35) if is_wide else (lower, upper)
        if is_hydrogen:
            return 130, 180
        if self.is_metal[a] or self.is_metal[b]:
            return self._get_donor_angles(a if self.is_metal[a] else b, center)
        if self.is_partial[center].sum() > 1:
            return {2: (60, 170), 1: (80, 140), 0: (105, 150 if is_linear else 125)}[partial_count]
        if partial_count:
            return 92, 125
        if self.is_partial[center].any():
            return (135, 165) if is_linear else (104, 124)
        return None

    def _set_angles(self) -> None:
        # Metals come first: in a chelate ring of four atoms, the ligand's own angle must prevail.
        original_bounds = self.lower.copy(), self.upper.copy()
        for center in np.argsort(~self.is_metal, kind="stable").tolist():
            for a, b in combinations(list_neighbors(self.graph, center), 2):
                if self.graph[a, b]:
                    continue
                if angles := self._get_angles(a, center, b):
                    u, v = self._get_length(center, a), self._get_length(center, b)
                    cosines = np.cos(np.radians(angles))
                    self._set_bounds(a, b, *np.sqrt(u * u + v * v - 2 * u * v * cosines))
                elif self.is_metal.any():
                    self._set_bounds(a, b, *(bounds[a, b] for bounds in original_bounds))

    def _flatten_fused_triangles(self) -> None:
        """Makes the four atoms of an insertion or a σ-bond metathesis coplanar."""
        for metal in np.flatnonzero(self.is_metal).tolist():
            for hinge in list_neighbors(self.is_partial, metal):
                tips = np.flatnonzero(self.graph[metal] & self.graph[hinge]).tolist()
                if len(tips) == 2 and not self.graph[*tips]:
                    base = self._get_length(metal, hinge)
                    sides = np.array([self._get_length(metal, tip) for tip in tips])
                    opposite = np.array([self._get_length(hinge, tip) for tip in tips])
                    cosines = (base**2 + sides**2 - opposite**2) / (2 * base * sides)
                    angle = np.arccos(np.clip(cosines, -1, 1)).sum()
                    length = float(np.sqrt(sides @ sides - 2 * sides.prod() * np.cos(angle)))
                    self._set_bounds(tips[0], tips[1], 0.98 * length, length)

    def build(self) -> FloatArray:
        """The smoothed bounds, in RDKit's layout."""
        self._release_remote_pairs()
        self._set_bond_lengths()
        self._set_angles()
        self._flatten_fused_triangles()
        bounds = np.triu(self.upper, 1) + np.tril(self.lower, -1)
        if not DistanceGeometry.DoTriangleSmoothing(bounds, SMOOTHING_TOLERANCE):
            raise SearchError("embedding")
        return np.asarray(bounds)
