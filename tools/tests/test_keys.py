from random import Random

import numpy as np
import pytest
from oard_generate.keys import (
    compute_compounds_key,
    compute_core_key,
    compute_endpoints_key,
    compute_reaction_key,
    compute_stereo_key,
)
from oard_generate.proposal import build_bond_matrix, parse_smiles
from rdkit.Chem import rdDistGeom


def compute_keys(symbols, reactant, product, centers=()):
    return [
        compute_reaction_key(symbols, reactant, product, 0, centers),
        compute_core_key(symbols, reactant, product, centers),
        compute_endpoints_key(symbols, reactant, product),
        compute_compounds_key((symbols, reactant), (symbols, product)),
    ]


def compute_step_keys(step):
    return compute_keys(step.system.symbols, step.reactant_graph, step.product_graph, step.centers)


def get_constitution(molecule):
    return [atom.GetSymbol() for atom in molecule.GetAtoms()], build_bond_matrix(molecule)


def test_keys_are_independent_of_atom_order_and_direction(chemistry):
    random = Random(0)
    mechanisms = chemistry.mechanisms + ["enumerated_random"] * 60
    for proposal in filter(None, (chemistry.sample_proposal(m, random) for m in mechanisms)):
        step, order = proposal.step, random.sample(range(n := len(proposal.symbols)), n)
        block, centers = np.ix_(order, order), [order.index(atom) for atom in step.centers]
        symbols = [proposal.symbols[atom] for atom in order]
        permuted = symbols, step.product_graph[block], step.reactant_graph[block], centers
        assert compute_keys(*permuted) == compute_step_keys(step), step.mechanism


def test_core_key_includes_only_first_atom_of_each_substituent(propose):
    ethyl, propyl, methyl = (
        compute_step_keys(propose("sn2_halide", f"[Cl-:1].[CH2:2]({group})[Br:3]").step)
        for group in ("C", "CC", "[H]")
    )
    assert ethyl[1] == propyl[1] != methyl[1]
    assert len({ethyl[0], propyl[0], methyl[0]}) == 3


def test_reaction_key_distinguishes_rotations_about_different_bonds(propose):
    central = propose("eclipsed_rotation", "[CH3:1][CH2:2][CH2:3][CH2:4]F")
    terminal = propose("eclipsed_rotation", "C[CH2:1][CH2:2][CH2:3][F:4]")
    assert central.step.key != terminal.step.key


def test_compounds_key_ignores_catalyst():
    def compute_key(reaction):
        endpoints = (get_constitution(parse_smiles(smiles)) for smiles in reaction.split(">>"))
        return compute_compounds_key(*endpoints)

    assert compute_key("C=CO>>CC=O") == compute_key("O.CC=O>>C=CO.O") != compute_key("C=CO>>C1OC1")
    assert compute_key("CCO>>CCO") != compute_key("COC>>COC")


def compute_smiles_stereo_key(smiles):
    molecule = parse_smiles(smiles)
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    symbols, graph = get_constitution(molecule)
    return compute_stereo_key(symbols, [(graph, molecule.GetConformer().GetPositions())])


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("C[C@H](F)O", "C[C@@H](F)O", True),
        ("C[C@H](F)[C@H](O)C", "C[C@@H](F)[C@H](O)C", False),
        ("C/C=C/F", "C/C=C\\F", False),
        ("C/C=C/F", "F/C=C/C", True),
    ],
)
def test_stereo_key_distinguishes_diastereomers_but_not_enantiomers(first, second, is_equal):
    assert (compute_smiles_stereo_key(first) == compute_smiles_stereo_key(second)) == is_equal


def test_stereo_key_distinguishes_cis_and_trans_complexes():
    symbols = ["Pt", "Cl", "Cl", "H", "H"]
    graph = np.zeros((5, 5), bool)
    graph[0, 1:] = graph[1:, 0] = True
    cis = np.array([[0, 0, 0], [2.3, 0, 0], [0, 2.3, 0], [-1.6, 0, 0], [0, -1.6, 0]])
    trans = np.array([[0, 0, 0], [2.3, 0, 0], [-2.3, 0, 0], [0, 1.6, 0], [0, -1.6, 0]])
    assert compute_stereo_key(symbols, [(graph, cis)]) != compute_stereo_key(
        symbols, [(graph, trans)]
    )
