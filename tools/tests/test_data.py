"""The committed shards."""

from pathlib import Path

import pytest
from oard_generate.bonding import find_metals, perceive_bonds
from oard_generate.keys import compute_core_key, compute_endpoints_key, compute_reaction_key
from oard_generate.reaction import read_reactions
from oard_generate.xyz import read_frames

ROOT = Path(__file__).parents[2]
SHARED_DATA = ROOT.parent / "shared/data"
MEASURE_ONLY_PATHS = sorted(SHARED_DATA.glob("*-valid.xyz"))
MAX_DATA_BYTES = 50_000_000


@pytest.fixture(scope="module")
def splits():
    return [
        [r for path in ROOT.glob(f"data/xtb-{split}-*.xyz.gz") for r in read_reactions(path)]
        for split in ("train", "valid")
    ]


def get_formula(frame):
    return tuple(sorted(frame.symbols))


def identify_endpoints(*endpoints):
    """Independent of direction, and of each endpoint's atom order."""
    graphs = ((frame.symbols, perceive_bonds(frame.symbols, frame.xyz)) for frame in endpoints)
    return frozenset(compute_endpoints_key(symbols, graph, graph) for symbols, graph in graphs)


def find_overlap(test_paths, reactions):
    """The ids of the test reactions that `reactions` also contains."""
    frames_by_id = {}
    for path in test_paths:
        for frame in read_frames(path):
            frames_by_id.setdefault(frame.info["id"], {})[frame.info["role"]] = frame
    formulas = {get_formula(frames["reactant"]) for frames in frames_by_id.values()}
    isomeric = [reaction for reaction in reactions if get_formula(reaction.ts) in formulas]
    assert isomeric
    keys = {identify_endpoints(reaction.reactant, reaction.product) for reaction in isomeric}
    return {
        name
        for name, frames in frames_by_id.items()
        if identify_endpoints(frames["reactant"], frames["product"]) in keys
    }


def test_shards_are_within_size_limit():
    assert sum(path.stat().st_size for path in ROOT.glob("data/*")) < MAX_DATA_BYTES


def test_ids_are_unique_and_splits_share_no_core(splits):
    train, valid = splits
    assert 0.05 < len(valid) / len(train + valid) < 0.15
    assert len({r.ts.info["id"] for r in train + valid}) == len(train + valid)
    assert not {r.ts.info["core"] for r in train} & {r.ts.info["core"] for r in valid}


def test_keys_and_energies_agree_with_frames(splits):
    reactions = splits[0] + splits[1]
    for reaction in reactions[:: len(reactions) // 400]:
        info, symbols, _ = reaction.ts
        assert reaction.reactant.symbols == symbols == reaction.product.symbols
        # The keys of an organometallic step come from its template's metal–ligand bonds.
        if not find_metals(symbols).any():
            centers = [int(n) - 1 for n in info.get("coordinate", "").split("-")[1:-1]]
            charge = int(info["charge"])
            assert info["group"] == compute_reaction_key(symbols, *reaction.graphs, charge, centers)
            assert info["core"] == compute_core_key(symbols, *reaction.graphs, centers)
        # Separate molecules can lie above the saddle of their complex.
        if "endpoints" not in info:
            for endpoint in (reaction.reactant, reaction.product):
                assert float(endpoint.info["energy"]) < float(info["energy"])


@pytest.mark.skipif(not MEASURE_ONLY_PATHS, reason="the measure-only sets are absent")
def test_shards_contain_no_measure_only_reaction(splits):
    assert not find_overlap(MEASURE_ONLY_PATHS, splits[0] + splits[1])


def test_training_data_contains_no_textbook_reaction(splits):
    published = [r for path in SHARED_DATA.glob("*-train.xyz*") for r in read_reactions(path)]
    assert not find_overlap([ROOT / "tests/data/textbook.xyz"], splits[0] + published)
