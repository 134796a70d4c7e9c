from pathlib import Path

import numpy as np
import pytest
from oard_generate.__main__ import main
from oard_generate.reaction import Reaction
from oard_generate.store import Store

CHEMISTRY = """
[quotas]
total = 3

[groups]
X = ["Cl", "Br", "I"]

[templates.swap]
reactants = ["[{X}-:1].[CH3:2][{X}:3]"]
form = { 1-2 = 1.27 }
cleave = { 2-3 = 1.27 }
straight = ["1-2-3"]
"""
RUN_ARGUMENTS = ["run", "--chemistry", "swap.toml"]
STORE = Store(Path("data"), Path("runs/generate/data.jsonl"))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OARD", raising=False)
    Path("swap.toml").write_text(CHEMISTRY)


def read_shards():
    return {path.name: path.read_bytes() for path in STORE.data_directory.iterdir()}


@pytest.mark.parametrize("job_count", ["1", "2"])
def test_run_resumes_from_shards_and_stops_when_proposals_are_exhausted(job_count, capsys):
    assert main(RUN_ARGUMENTS) == main(["pack"]) == 0
    first_shards = read_shards()
    assert len(STORE.load().groups) == 3
    STORE.journal_path.unlink()

    assert main([*RUN_ARGUMENTS, "--scale", "10", "--jobs", job_count]) == main(["pack"]) == 0
    assert "quotas not met: total" in capsys.readouterr().err
    assert first_shards.items() < read_shards().items()
    # Three halogens make six unordered pairs.
    assert len(STORE.load().attempts) == 6

    assert main(["report", "--chemistry", "swap.toml"]) == 0
    assert "| total | 6 | 3 |" in capsys.readouterr().out


def test_pack_excludes_reversed_unmapped_reaction_without_ts_frame(sn2, claisen):
    for _, attempt, reactions in (sn2, claisen):
        STORE.append(attempt, reactions)
    reactant, product = sn2[2][0].reactant, sn2[2][0].product
    reversed_product = product._replace(symbols=product.symbols[::-1], xyz=product.xyz[::-1])
    frames = [reversed_product._replace(info=reactant.info), reactant._replace(info=product.info)]
    Path("excluded.xyz").write_text("".join(frame.to_text() for frame in frames))
    assert main(["pack", "--exclude", "excluded.xyz"]) == 0
    results = STORE.load()
    assert {key: len(group) for key, group in results.groups.items()} == {claisen[1].key: 2}
    assert sn2[1].key in results.attempts


def test_truncated_journal_entry_does_not_affect_later_entries(sn2, claisen):
    STORE.append(*sn2[1:])
    STORE.journal_path.write_text(STORE.journal_path.read_text()[:-50])
    STORE.append(*claisen[1:])
    assert list(STORE.load().groups) == [claisen[1].key]


def test_reoptimize_recovers_perturbed_saddle_and_resumes(claisen, capsys):
    chair = claisen[2][0]
    noise = np.random.default_rng(0).normal(0, 0.02, chair.ts.xyz.shape)
    frames = chair.reactant, chair.ts._replace(xyz=chair.ts.xyz + noise), chair.product
    source = Reaction(*(frame._replace(info=frame.info | {"id": "a, b"}) for frame in frames))
    Path("source.xyz").write_text(source.to_text())
    for expected_count in (1, 0):
        assert main(["reoptimize", "source.xyz", "--data", "data"]) == 0
        assert f"packed {expected_count} reactions; 0 remain" in capsys.readouterr().err
    ((reaction,),) = STORE.load().groups.values()
    assert reaction.ts.info["source"] == "a, b"
    expected_energy = float(chair.ts.info["energy"])
    assert float(reaction.ts.info["energy"]) == pytest.approx(expected_energy, abs=5e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--chemistry", "absent.toml"], "absent.toml"),
        ([*RUN_ARGUMENTS, "--oard", "absent"], "absent is not an executable file"),
        (["pack", "--exclude", "swap.toml"], "swap.toml is not extended XYZ"),
        (["pack", "--exclude", "oxygen.xyz"], "oxygen.xyz is not a reaction set"),
        (["reoptimize", "oxygen.xyz", "--data", "data"], "oxygen.xyz is not a reaction set"),
    ],
)
def test_error_message_names_invalid_input(arguments, message, capsys):
    Path("oxygen.xyz").write_text("1\noxygen\nO 0 0 0\n")
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
