"""Approximate TS geometries, the seeds of saddle searches, from RDKit's distance geometry."""

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdForceFieldHelpers, rdMolTransforms

from .bonding import copy_with_positions, find_metals, remove_metal_bonds
from .bounds import BoundsBuilder, build_ligand_molecule
from .errors import SearchError
from .geometry import Coordinate, FloatArray, compute_torsions, list_bonds, list_torsions
from .proposal import Proposal

# Embeddings made for each seed after the first, from which the most diverse are selected.
EMBEDDINGS_PER_SEED = 4
MAX_EMBEDDING_ITERATIONS = 10
# kcal/mol per squared degree.
UFF_RESTRAINT_CONSTANT = 1.0
MAX_UFF_ITERATIONS = 500


def _build_union_molecule(proposal: Proposal, builder: BoundsBuilder) -> Chem.Mol:
    """The ligand molecule with the forming bonds added, which determines ETKDG's torsion terms."""
    union, step = Chem.RWMol(builder.molecule), proposal.step
    Chem.Kekulize(union)
    forming = remove_metal_bonds(proposal.symbols, step.product_graph & ~step.reactant_graph)
    for i, j in list_bonds(forming):
        union.AddBond(i, j, Chem.BondType.SINGLE)
    reacting_atoms = {atom for pair in step.changing_bonds for atom in pair}
    # RDKit would keep these atoms planar or linear, as they are in the reactant.
    for atom in map(union.GetAtomWithIdx, reacting_atoms.union(*builder.reacting_rings)):
        if atom.GetHybridization() == Chem.HybridizationType.SP or atom.GetDegree() > 3:
            atom.SetHybridization(Chem.HybridizationType.SP3)
            for bond in atom.GetBonds():
                bond.SetBondType(Chem.BondType.SINGLE)
    for atom in union.GetAtoms():
        atom.SetNoImplicit(True)
        if atom.GetIdx() in reacting_atoms:
            atom.SetHybridization(Chem.HybridizationType.SP3)
            atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    union.UpdatePropertyCache(strict=False)
    return union.GetMol()


def _restrain_angles(molecule: Chem.Mol, angles: dict[Coordinate, float]) -> None:
    """Minimizes each conformer with UFF, with `angles` restrained to their values."""
    for conformer in molecule.GetConformers():
        for atoms, angle in angles.items():
            bonds = list(map(molecule.GetBondBetweenAtoms, atoms, atoms[1:]))
            if len(atoms) == 4 and all(bonds) and not bonds[1].IsInRing():
                rdMolTransforms.SetDihedralDeg(conformer, *atoms, angle)
        field = rdForceFieldHelpers.UFFGetMoleculeForceField(molecule, confId=conformer.GetId())
        for atoms, angle in angles.items():
            add = field.UFFAddAngleConstraint if len(atoms) == 3 else field.UFFAddTorsionConstraint
            add(*atoms, False, angle, angle, UFF_RESTRAINT_CONSTANT)
        field.Minimize(maxIts=MAX_UFF_ITERATIONS)


def _select_diverse(
    proposal: Proposal, candidates: list[FloatArray], count: int
) -> list[FloatArray]:
    """Farthest-point selection in torsion space. Mirror images are at distance zero."""
    step = proposal.step
    graph = step.reactant_graph | step.product_graph
    is_reacting = (step.reactant_graph ^ step.product_graph).sum(axis=0) > 0
    is_relevant = is_reacting | (np.array(proposal.symbols) != "H")
    # A torsion about a metal–ligand bond would mostly measure the rotation of a symmetric ligand.
    is_relevant &= is_reacting | ~find_metals(proposal.symbols)
    graph &= np.outer(is_relevant, is_relevant)
    quadruples = list_torsions(graph, list_bonds(graph))
    weights = [1.0 if is_reacting[list(atoms[1:3])].any() else 0.5 for atoms in quadruples]
    torsions = np.radians([compute_torsions(xyz, quadruples) for xyz in candidates])
    points = np.exp(1j * torsions) * weights
    distances = np.min(
        [np.linalg.norm(points[:, None] - image, axis=2) for image in (points, points.conj())], 0
    )
    selected = [0]
    while len(selected) < min(count, len(candidates)):
        nearest = distances[selected].min(axis=0)
        nearest[selected] = -1
        selected.append(int(nearest.argmax()))
    return [candidates[index] for index in selected]


def _identify_diastereomer(molecule: Chem.Mol, xyz: FloatArray) -> str:
    return min(str(Chem.MolToSmiles(copy_with_positions(molecule, s * xyz))) for s in (1, -1))


def embed_seeds(proposal: Proposal, count: int, random_seed: int) -> list[FloatArray]:
    """Up to `count` diverse geometries, all from one diastereomer of the reactants."""
    molecule = build_ligand_molecule(proposal.reactants)
    if (reference := proposal.stereo_reference) is not None:
        molecule = copy_with_positions(molecule, reference)
    builder = BoundsBuilder(proposal, molecule)
    union = _build_union_molecule(proposal, builder)
    parameters = rdDistGeom.ETKDGv3()
    parameters.SetBoundsMat(builder.build())
    parameters.randomSeed = random_seed
    parameters.useRandomCoords = True
    parameters.embedFragmentsSeparately = False
    parameters.maxIterations = MAX_EMBEDDING_ITERATIONS
    # A proposal needs a second embedding where the first can fail or give another diastereomer.
    has_spare = proposal.step.has_metal or reference is not None
    embedding_count = 1 + has_spare + EMBEDDINGS_PER_SEED * (count - 1)
    rdDistGeom.EmbedMultipleConfs(union, embedding_count, parameters)
    by_diastereomer: dict[str, list[FloatArray]] = {}
    diastereomers = [
        _identify_diastereomer(molecule, conformer.GetPositions())
        for conformer in union.GetConformers()
    ]
    if proposal.angles and diastereomers:
        Chem.SanitizeMol(union)
        _restrain_angles(union, proposal.angles)
    for diastereomer, conformer in zip(diastereomers, union.GetConformers(), strict=True):
        by_diastereomer.setdefault(diastereomer, []).append(conformer.GetPositions())
    if reference is None:
        candidates = max(by_diastereomer.values(), key=len, default=[])
    else:
        candidates = by_diastereomer.get(_identify_diastereomer(molecule, reference), [])
    if not candidates:
        raise SearchError("embedding")
    return _select_diverse(proposal, candidates, count)
