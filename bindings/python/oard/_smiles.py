"""Three-dimensional endpoints from a reaction SMILES, by RDKit."""

from collections import defaultdict

import numpy as np

from ._abi import Error, Status
from ._conversion import Floats
from ._reaction import Reaction
from ._structure import Structure, parse_structure

try:
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdDistGeom, rdForceFieldHelpers
except ImportError as error:
    raise ImportError("a reaction SMILES needs RDKit: pip install rdkit") from error

# In Å: the gap along x between the molecules of an endpoint.
MOLECULE_GAP = 6.0
# A bond is intact up to this factor times the sum of covalent radii, plus the margin in Å.
MAX_BOND_FACTOR = 1.12
BOND_MARGIN = 0.1
MAX_EMBEDDING_ATTEMPTS = 10
MAX_FORCE_FIELD_ITERATIONS = 2000

# A map number with the atomic number of its atom.
Label = tuple[int, int]
# The map number of a hydrogen's neighbor, with the hydrogen's mass number.
HydrogenSite = tuple[int, int]


def embed_reaction(smiles: str, seed: int) -> tuple[Structure, Structure, bool]:
    """The reactant, the product, and whether the SMILES is mapped. Agents are ignored.

    A mapped product is returned in the reactant's atom order.
    """
    parts = smiles.strip().split(">")
    if len(parts) != 3:
        raise _create_error(f"{smiles!r} is not a reaction SMILES, such as CC=O>>C=CO")
    endpoints = reactant, product = _parse_smiles(parts[0]), _parse_smiles(parts[2])
    is_mapped = any(atom.GetAtomMapNum() for endpoint in endpoints for atom in endpoint.GetAtoms())
    reactant_order = list(range(reactant.GetNumAtoms()))
    product_order = (
        _find_product_order(reactant, product) if is_mapped else list(range(product.GetNumAtoms()))
    )
    structures = [
        _embed_endpoint("reactant", reactant, reactant_order, seed),
        _embed_endpoint("product", product, product_order, seed),
    ]
    try:
        Reaction(*structures).resolve_state()
    except Error:
        # A SMILES counts nonbonding electrons but does not couple them. Where high spin contradicts
        # the other endpoint, as for a singlet carbene or diradical, that endpoint decides alone.
        index = int(_count_radical_electrons(product) > _count_radical_electrons(reactant))
        unstated = structures[index]
        unstated.multiplicity = unstated._molecule_states = None
    return structures[0], structures[1], is_mapped


def _count_radical_electrons(endpoint: Chem.Mol) -> int:
    return sum(atom.GetNumRadicalElectrons() for atom in endpoint.GetAtoms())


def _create_error(message: str) -> Error:
    return Error(message, Status.INVALID_INPUT)


def _parse_smiles(smiles: str) -> Chem.Mol:
    parameters = Chem.SmilesParserParams()
    parameters.removeHs = False
    with rdBase.BlockLogs():
        endpoint = Chem.MolFromSmiles(smiles, parameters)
    if endpoint is None or not endpoint.GetNumAtoms():
        raise _create_error(f"{smiles!r} is not a valid SMILES")
    return Chem.AddHs(endpoint)


def _list_atomic_numbers(molecule: Chem.Mol) -> list[int]:
    return [atom.GetAtomicNum() for atom in molecule.GetAtoms()]


def _find_product_order(reactant: Chem.Mol, product: Chem.Mol) -> list[int]:
    """The product index of each reactant atom.

    An unmapped hydrogen stays on its neighbor where it can, and the rest are paired by isotope.
    """
    if sorted(_list_atomic_numbers(reactant)) != sorted(_list_atomic_numbers(product)):
        raise _create_error("the endpoints have different atoms: balance the reaction")
    reactant_labels, reactant_hydrogens = _index_atoms(reactant)
    product_labels, product_hydrogens = _index_atoms(product)
    if reactant_labels.keys() != product_labels.keys():
        raise _create_error("each map number must occur in both endpoints, on one element")
    order = {atom: product_labels[label] for label, atom in reactant_labels.items()}
    for site, atoms in reactant_hydrogens.items():
        order.update(zip(atoms, product_hydrogens[site], strict=False))
    remaining = (
        _list_other_atoms(reactant, set(order)),
        _list_other_atoms(product, set(order.values())),
    )
    order.update(zip(*remaining, strict=True))
    return [order[index] for index in range(reactant.GetNumAtoms())]


def _list_other_atoms(endpoint: Chem.Mol, excluded: set[int]) -> list[int]:
    """Sorted by mass number, and then by index."""
    keys = [(atom.GetIsotope(), atom.GetIdx()) for atom in endpoint.GetAtoms()]
    return [index for _, index in sorted(keys) if index not in excluded]


def _index_atoms(endpoint: Chem.Mol) -> tuple[dict[Label, int], dict[HydrogenSite, list[int]]]:
    """The indices of the mapped atoms, and those of the unmapped hydrogens."""
    mapped_atoms: dict[Label, int] = {}
    hydrogens = defaultdict(list)
    for atom in endpoint.GetAtoms():
        if map_number := atom.GetAtomMapNum():
            if any(map_number == used for used, _ in mapped_atoms):
                raise _create_error(f"map number {map_number} occurs twice in one endpoint")
            mapped_atoms[map_number, atom.GetAtomicNum()] = atom.GetIdx()
        elif atom.GetAtomicNum() == 1:
            neighbor_number = sum(neighbor.GetAtomMapNum() for neighbor in atom.GetNeighbors())
            hydrogens[neighbor_number, atom.GetIsotope()].append(atom.GetIdx())
        else:
            raise _create_error("map all heavy atoms or none")
    return mapped_atoms, hydrogens


def _embed_molecule(molecule: Chem.Mol, seed: int) -> Floats:
    """One force-field conformer, (atoms, 3), in Å."""
    table = Chem.GetPeriodicTable()
    radii = np.array([table.GetRcovalent(number) for number in _list_atomic_numbers(molecule)])
    max_lengths = MAX_BOND_FACTOR * (radii[:, None] + radii) + BOND_MARGIN
    is_bonded = np.array(Chem.GetAdjacencyMatrix(molecule), dtype=bool)
    for attempt in range(MAX_EMBEDDING_ATTEMPTS):
        # The seed must be positive: RDKit replaces a negative one with a random one.
        attempt_seed = 1 + (seed + 997 * attempt) % 2**30
        with rdBase.BlockLogs():
            if rdDistGeom.EmbedMolecule(molecule, randomSeed=attempt_seed) < 0:
                break
            if rdForceFieldHelpers.MMFFHasAllMoleculeParams(molecule):
                rdForceFieldHelpers.MMFFOptimizeMolecule(
                    molecule, maxIters=MAX_FORCE_FIELD_ITERATIONS
                )
            elif rdForceFieldHelpers.UFFHasAllMoleculeParams(molecule):
                rdForceFieldHelpers.UFFOptimizeMolecule(
                    molecule, maxIters=MAX_FORCE_FIELD_ITERATIONS
                )
        positions: Floats = molecule.GetConformer().GetPositions()
        # The force field can converge with a stretched bond, which oard would perceive as broken.
        if (np.linalg.norm(positions[:, None] - positions, axis=2) < max_lengths)[is_bonded].all():
            return positions
    raise _create_error(f"RDKit finds no geometry for {Chem.MolToSmiles(molecule)}")


def _embed_endpoint(name: str, endpoint: Chem.Mol, order: list[int], seed: int) -> Structure:
    """Embeds each molecule separately, along x, and reorders the atoms.

    The library reads the result as a MOL file, so its formal charges, radicals and isotopes follow
    the rules of such files.
    """
    coordinates, next_x = np.zeros((endpoint.GetNumAtoms(), 3)), 0.0
    molecules = Chem.GetMolFrags(endpoint, asMols=True)
    for atoms, molecule in zip(Chem.GetMolFrags(endpoint), molecules, strict=True):
        positions = _embed_molecule(molecule, seed)
        positions[:, 0] += next_x - positions[:, 0].min()
        coordinates[list(atoms)], next_x = positions, positions[:, 0].max() + MOLECULE_GAP
    conformer = Chem.Conformer(endpoint.GetNumAtoms())
    conformer.SetPositions(coordinates)
    endpoint.AddConformer(conformer)
    block = Chem.MolToMolBlock(Chem.RenumberAtoms(endpoint, order))
    # A MOL file has only four decimals.
    return parse_structure(f"{name}.mol", block).with_coordinates(coordinates[order])
