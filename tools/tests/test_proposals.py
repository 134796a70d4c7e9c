from collections import Counter
from random import Random

import numpy as np
import pytest
from oard_generate.chemistry_file import load_chemistry
from oard_generate.competing import propose_alternative_mappings, propose_relay
from oard_generate.embedding import embed_seeds
from oard_generate.enumeration import ENUMERATED, sample_bond_changes
from oard_generate.errors import InputError
from oard_generate.geometry import count_molecules, measure_coordinate
from oard_generate.keys import compute_compounds_key
from oard_generate.proposal import parse_smiles
from oard_generate.quotas import predict_traits
from oard_generate.scheduler import QuotaScheduler
from oard_generate.store import Results
from rdkit import Chem

TEMPLATE = '[templates.t]\nreactants = ["[Cl-:1].[CH3:2][Br:3]"]\nform = { 1-2 = 1.3 }\n'
VALID_FILE = "[quotas]\ntotal = 1\n" + TEMPLATE


def test_built_in_proposals_are_connected_and_have_consistent_spin(chemistry):
    random = Random(1)
    for name in chemistry.mechanisms * 12:
        if proposal := chemistry.sample_proposal(name, random):
            step = proposal.step
            assert count_molecules(step.reactant_graph | step.product_graph) == 1, name
            radical_count = sum(a.GetNumRadicalElectrons() for a in proposal.reactants.GetAtoms())
            if step.has_metal:
                assert step.system.multiplicity == 1, Chem.MolToSmiles(proposal.reactants)
            elif not name.startswith(("carbene", "triplet")):
                assert radical_count == step.system.multiplicity - 1, name


def test_random_molecules_are_distinct_and_cover_sizes_and_topologies(chemistry):
    random = Random(0)
    samples = [chemistry.random_molecules.sample_reactants(random) for _ in range(500)]
    molecules = [molecule for molecule in samples if molecule]
    assert len({Chem.MolToSmiles(molecule) for molecule in molecules}) > 0.98 * len(molecules)
    assert {molecule.GetNumHeavyAtoms() for molecule in molecules} == set(range(6, 18))
    assert 0.3 < np.mean([molecule.GetRingInfo().NumRings() > 0 for molecule in molecules]) < 0.8
    assert 0.2 < np.mean([len(Chem.GetMolFrags(molecule)) == 2 for molecule in molecules]) < 0.5


@pytest.mark.parametrize("seed", range(30))
def test_enumeration_conserves_valences(seed):
    proposal = sample_bond_changes(ENUMERATED, parse_smiles("C=CCC(=O)NCC#N"), Random(seed))
    limits = {"H": (1, 1), "C": (2, 4), "N": (1, 3), "O": (1, 2)}
    for symbol, degree in zip(proposal.symbols, proposal.step.product_graph.sum(0), strict=True):
        assert limits[symbol][0] <= degree <= limits[symbol][1]


def test_enumeration_is_limited_to_17_heavy_atoms():
    assert sample_bond_changes(ENUMERATED, parse_smiles("C=C" + "C" * 15), Random(0))
    assert sample_bond_changes(ENUMERATED, parse_smiles("C=C" + "C" * 16), Random(0)) is None


def test_pi_ligands_bind_through_all_their_atoms(propose):
    smiles = "[Ru:1](C1C=CC=C1)(<-P)([H:4])<-[CH2:2]=[CH2:3]"
    assert propose("hydride_insertion", smiles).step.reactant_graph[0].sum() == 5 + 1 + 1 + 2


@pytest.mark.parametrize(
    ("name", "smiles"),
    [
        ("diels_alder", "[CH:1]1=CC=[CH:2]C1.[CH2:3]=[CH:4]C#N"),
        ("reductive_elimination", "[Pd:1]1(<-PCCP->1)([CH3:2])[CH3:3]"),
        ("sigma_bond_metathesis", "[Sc:1](C1C=CC=C1)(C1C=CC=C1)[CH3:3].[H:4][CH3:2]"),
        ("conjugated_rotation", "[O:1]=[CH:2][O:3][CH2:4]C"),
    ],
)
def test_seeds_satisfy_template_constraints(name, smiles, propose):
    proposal = propose(name, smiles)
    seeds = embed_seeds(proposal, 3, random_seed=1)
    assert len(seeds) == 3
    for xyz in seeds:
        for atoms, expected in proposal.constraints.items():
            tolerance = 0.25 if len(atoms) == 2 else 2
            assert measure_coordinate(xyz, atoms) == pytest.approx(expected, abs=tolerance)


def test_competing_proposals_connect_same_compounds_by_other_bond_changes(chemistry):
    def compute_key(step):
        symbols = step.system.symbols
        return compute_compounds_key((symbols, step.reactant_graph), (symbols, step.product_graph))

    random, counts = Random(0), Counter()
    for name in ["acyl_substitution", "baeyer_villiger", "enumerated_random", "aldol"] * 10:
        if proposal := chemistry.sample_proposal(name, random):
            relay = propose_relay(proposal, random.choice(chemistry.catalysts), random)
            others = [*propose_alternative_mappings(proposal, random), *filter(None, [relay])]
            counts.update(other.mechanism for other in others)
            assert len({other.step.key for other in [proposal, *others]}) == 1 + len(others)
            assert {compute_key(other.step) for other in others} <= {compute_key(proposal.step)}
    assert min(counts["alternative_mapping"], counts["catalyzed"]) > 20


def test_scheduler_keeps_proportions_despite_unequal_yields(chemistry):
    scheduler, random = QuotaScheduler(chemistry, Results(), scale=1, seed=0), Random(0)
    keys = Counter()
    while scheduler.counts["total"] < 600:
        proposal = scheduler.choose_proposal()
        keys[proposal.step.key] += 1
        is_difficult = proposal.step.has_metal or proposal.mechanism == "enumerated_random"
        if random.random() < (0.4 if is_difficult else 0.9):
            traits = predict_traits(proposal)
            scheduler.counts.update([*traits, *(f"{trait}_saddles" for trait in [*traits] * 2)])
    assert max(keys.values()) == 1
    progress = scheduler.counts["total"] / scheduler.targets["total"]
    for name, target in scheduler.targets.items():
        if target >= 1000:
            assert scheduler.counts[name] >= 0.8 * progress * target, name
    assert np.mean([scheduler.counts[name] > 0 for name in scheduler.targets]) > 0.9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[quotas", "Expected"),
        (TEMPLATE, "quotas"),
        ("[quotas]\ntotal = 1\n", "templates or molecules"),
        (VALID_FILE.replace("total = 1", "total = 1\nU = 1"), "unknown quota U"),
        (VALID_FILE.replace("total = 1", "total = 0"), "quotas"),
        (VALID_FILE.replace("[Br:3]", "{missing}"), "unknown group missing"),
        (VALID_FILE.replace("[Br:3]", "C("), "not valid SMILES"),
        (VALID_FILE.replace("[Br:3]", "[U]C"), "contains U"),
        (VALID_FILE.replace("1-2", "1-7"), "does not name 2 numbered atoms"),
        (VALID_FILE.replace("1-2", "2-3"), "cannot form bond 2-3"),
        (VALID_FILE.replace("form", "cleave"), "cannot cleave bond 1-2"),
        (VALID_FILE.replace("form", "from"), "unknown field `from`"),
        (VALID_FILE.replace("1.3", "13"), "form"),
        (
            VALID_FILE.replace("form = { 1-2 = 1.3 }", ""),
            "either bonds to form or cleave, or angles",
        ),
        (VALID_FILE.replace("templates.t", 'templates."a b"'), "cannot be named"),
        (VALID_FILE + 'solvent = "soup"', "unknown solvent soup"),
        (VALID_FILE + "multiplicity = 2", "multiplicity 2 is impossible"),
        (VALID_FILE + "[random_molecules]\nelements = { Fe = 1 }", "element Fe is not one of"),
        ('catalysts = ["O"]\n' + VALID_FILE, "catalyst O must be SMILES with map numbers"),
        ('include = ["included.toml"]\n' + VALID_FILE, "included.toml: t is already defined"),
    ],
)
def test_invalid_chemistry_file_is_reported(text, message, tmp_path):
    (tmp_path / "invalid.toml").write_text(text)
    (tmp_path / "included.toml").write_text(TEMPLATE)
    with pytest.raises(InputError, match=f"invalid.toml: .*{message}"):
        load_chemistry(tmp_path / "invalid.toml")
