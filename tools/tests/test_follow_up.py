"""Conformer searches, separate endpoints and competing mechanisms."""

from random import Random

import numpy as np
import pytest
from oard_generate.bonding import perceive_bonds
from oard_generate.geometry import (
    compute_distances,
    compute_torsions,
    list_molecules,
    measure_coordinate,
)
from oard_generate.molecule_conformers import Molecule, find_lowest_conformer, transfer_conformer
from oard_generate.potential import KCAL_PER_HARTREE, System, XtbPotential
from oard_generate.proposal import FollowUp, build_bond_matrix, parse_smiles
from oard_generate.rotamers import find_rotors, sample_rotamers
from oard_generate.workflow import search_proposal
from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdMolTransforms


def embed_molecule(smiles, seed=1, torsion=None):
    """`torsion` is set for the first four atoms."""
    molecule = parse_smiles(smiles)
    rdDistGeom.EmbedMolecule(molecule, randomSeed=seed)
    if torsion is not None:
        rdMolTransforms.SetDihedralDeg(molecule.GetConformer(), 0, 1, 2, 3, torsion)
    system = System(
        tuple(a.GetSymbol() for a in molecule.GetAtoms()), Chem.GetFormalCharge(molecule), 1
    )
    return Molecule(system, build_bond_matrix(molecule), molecule.GetConformer().GetPositions())


@pytest.mark.parametrize(
    ("smiles", "expected_count"),
    [
        ("CC", 0),
        ("CCCC", 1),
        ("CCO", 1),
        ("CC=CC", 0),
        ("CCC#N", 0),
        ("CCC(C)(C)C", 0),
        ("C1CCC1", 0),
    ],
)
def test_rotor_count(smiles, expected_count):
    system, graph, xyz = embed_molecule(smiles)
    assert len(find_rotors(system.symbols, xyz, graph)) == expected_count


def test_rotamers_keep_bond_lengths():
    system, graph, xyz = embed_molecule("CCC(O)CC=O")
    rotamers = sample_rotamers(system.symbols, xyz, graph, 10, Random(0))
    assert len(rotamers) == 10
    for rotamer in rotamers:
        assert np.allclose(compute_distances(rotamer)[graph], compute_distances(xyz)[graph])
        assert np.array_equal(perceive_bonds(system.symbols, rotamer), graph)


def test_lowest_conformer_of_gauche_butane_is_anti():
    lowest = find_lowest_conformer(embed_molecule("CCCC", torsion=60))
    assert abs(compute_torsions(lowest.xyz, [(0, 1, 2, 3)])[0]) > 170


@pytest.mark.parametrize("seed", range(6))
def test_transferred_conformer_has_target_configuration(seed):
    source = embed_molecule("C[C@H](O)CC(C)(C)/C=C/CC=C", seed)
    target = embed_molecule("C=CC/C=C/C(C)(C)CC(O)C", seed + 10)
    xyz = transfer_conformer(source, target)
    assert np.allclose(*(np.sort(compute_distances(x), axis=None) for x in (xyz, source.xyz)))
    assert np.array_equal(perceive_bonds(target.system.symbols, xyz), target.graph)
    for center in np.flatnonzero(target.graph.sum(axis=0) == 4):
        neighbors = np.flatnonzero(target.graph[center])[:3]
        assert np.prod([np.linalg.det(x[neighbors] - x[center]) for x in (xyz, target.xyz)]) > 0


def test_conformer_of_other_diastereomer_is_not_transferred():
    assert transfer_conformer(embed_molecule("C/C=C/F"), embed_molecule("C/C=C\\F")) is None


def test_conformer_search_gives_distinct_saddles_and_separate_endpoints(propose):
    smiles = "[Cl-:1].[CH2:2](CCF)[Br:3]"
    _, reactions = search_proposal(propose("sn2_halide", smiles, follow_up=FollowUp.CONFORMERS))
    energies = [float(reaction.ts.info["relative_energy"]) for reaction in reactions]
    assert len(set(energies)) == len(energies) >= 3
    assert energies == sorted(energies)
    assert energies[-1] <= 10
    assert {reaction.ts.info["endpoints"] for reaction in reactions} == {"separate"}
    assert len({reaction.reactant.info["energy"] for reaction in reactions}) == 1

    info, symbols, xyz = reactions[-1].reactant
    chloride, substrate = list_molecules(reactions[-1].graphs[0])
    assert compute_distances(xyz)[chloride[0], substrate].min() > 10
    energy = sum(
        XtbPotential(
            System(tuple(symbols[a] for a in atoms), charge, 1), xyz[atoms]
        ).compute_energy(xyz[atoms])
        for atoms, charge in ((chloride, -1), (substrate, 0))
    )
    assert (energy - float(info["energy"])) * KCAL_PER_HARTREE == pytest.approx(0, abs=0.01)


def test_competing_mechanisms_of_ester_hydrolysis_are_ranked(propose):
    proposal = propose(
        "acyl_substitution",
        "[OH:1][H:2].[CH:4](=O)[O:3]C",
        follow_up=FollowUp.COMPETING_MECHANISMS,
        catalysts=("[OH:1][H:2]",),
    )
    infos = [reaction.ts.info for reaction in search_proposal(proposal)[1]]
    assert len({info["compounds"] for info in infos}) == 1
    energies = {}
    for info in sorted(infos, key=lambda info: float(info["mechanism_energy"])):
        energies.setdefault(info["mechanism"], float(info["mechanism_energy"]))
    assert energies["catalyzed"] == 0
    assert energies["acyl_substitution"] > 5
    assert "alternative_mapping" in energies


def test_separate_endpoints_let_complex_rearrange(propose):
    smiles = "[Pd:1](<-P)(<-P)([CH2:2]O)[CH3:3]"
    proposal = propose("reductive_elimination", smiles, follow_up=FollowUp.CONFORMERS, seed_count=1)
    _, (reaction, *_) = search_proposal(proposal)
    assert reaction.ts.info["endpoints"] == "separate"
    assert len(list_molecules(reaction.graphs[1])) == 2
    assert measure_coordinate(reaction.product.xyz, (1, 0, 2)) > 150
