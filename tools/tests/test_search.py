import sys
from dataclasses import replace

import numpy as np
import pytest
from oard_generate.bonding import perceive_bonds
from oard_generate.errors import SearchError
from oard_generate.geometry import (
    compute_distances,
    compute_torsions,
    count_molecules,
    measure_coordinate,
)
from oard_generate.guess import request_guess
from oard_generate.optimizer import find_saddle
from oard_generate.potential import KCAL_PER_HARTREE, XtbPotential
from oard_generate.verification import verify_saddle
from oard_generate.workflow import search_proposal
from oard_generate.xyz import read_frames


def test_sn2_has_backside_attack_and_proposed_endpoints(sn2):
    proposal, attempt, (reaction,) = sn2
    assert attempt.outcome == "found"
    step = proposal.step
    assert np.array_equal(reaction.graphs, (step.reactant_graph, step.product_graph))
    assert [count_molecules(graph) for graph in reaction.graphs] == [2, 2]
    distances = compute_distances(reaction.ts.xyz)
    assert distances[0, 2] == pytest.approx(distances[0, 1] + distances[1, 2], abs=0.01)


def test_frames_record_their_state_and_energy(sn2):
    proposal, _, (reaction,) = sn2
    energies = []
    for info, _, xyz in (reaction.reactant, reaction.ts, reaction.product):
        assert (info["charge"], info["multiplicity"], info["level"]) == ("-1", "1", "gfn2-xtb")
        energy, gradient = XtbPotential(proposal.step.system, xyz, accuracy=0.1)(xyz)
        assert energy == pytest.approx(float(info["energy"]), abs=2e-6)
        # The convergence threshold, plus the force from rounding to three decimal places.
        assert np.abs(gradient).max() < 2.5e-3
        energies.append(energy * KCAL_PER_HARTREE)
    assert float(reaction.ts.info["barrier"]) == pytest.approx(energies[1] - energies[0], abs=0.01)


def test_claisen_chair_is_lower_than_boat(claisen):
    _, _, (chair, boat) = claisen
    assert chair.ts.info["group"] == boat.ts.info["group"]
    assert float(chair.ts.info["relative_energy"]) == 0
    assert 2 < float(boat.ts.info["relative_energy"]) < 10
    # The two central carbons face each other in the boat.
    assert compute_distances(boat.ts.xyz)[1, 4] < compute_distances(chair.ts.xyz)[1, 4]


def test_higher_conformer_is_not_recorded_when_lowest_fails(propose):
    # GFN2-xTB has a saddle for the boat of this reaction, but none for the lower chair.
    attempt, reactions = search_proposal(propose("cope", "[CH2:1]=C[CH2:2][CH2:3]C=[CH2:4]"))
    assert attempt.outcome != "found"
    assert not reactions


def test_level_states_spin_polarization_and_solvent(propose):
    _, (radical,) = search_proposal(propose("hydrogen_abstraction", "[CH3:1].[H:2][CH3:3]"))
    assert (radical.ts.info["level"], radical.ts.info["multiplicity"]) == ("spgfn2-xtb", "2")
    _, (solvated, *_) = search_proposal(propose("e2", "[OH-:1].[H:2][CH2:4][CH2:5][Cl:3]"))
    assert solvated.ts.info["level"] == "gfn2-xtb/alpb-water"
    assert count_molecules(solvated.graphs[1]) == 3


def test_endpoint_may_contain_dihydrogen(propose):
    proposal = propose("dihydrogen_elimination", "[H:1][CH:2]1C=C[CH:3]([H:4])C=C1")
    attempt, (reaction, *_) = search_proposal(proposal)
    assert attempt.outcome == "found"
    assert count_molecules(reaction.graphs[1]) == 2


def test_reductive_elimination_forms_ethane_at_intact_complex(propose):
    proposal = propose("reductive_elimination", "[Pd:1](<-P)(<-P)([CH3:2])[CH3:3]")
    attempt, (reaction, *_) = search_proposal(proposal)
    assert attempt.outcome == "found"
    assert [graph[0].sum() for graph in reaction.graphs] == [4, 2]
    assert 1.7 < measure_coordinate(reaction.ts.xyz, (3, 4)) < 2.3


@pytest.mark.parametrize(
    ("name", "smiles", "barrier_range"),
    [
        ("amide_rotation_syn", "[O:1]=[CH:2][N:3]([H:5])[CH3:4]", (12, 28)),
        ("imine_inversion", "[CH:1](C)=[N:2][CH3:3]", (12, 35)),
        ("heavy_atom_inversion", "[CH3:1][P:2]([CH3:3])[H:4]", (20, 50)),
        ("chair_flip", "[CH2:1]1[CH2:2][CH2:3][CH2:4][O:5][CH2:6]1", (5, 14)),
    ],
)
def test_conformational_step_has_saddle_at_proposed_angle(name, smiles, barrier_range, propose):
    proposal = propose(name, smiles)
    _, (reaction, *_) = search_proposal(proposal)
    assert np.array_equal(*reaction.graphs)
    atoms, expected = next(iter(proposal.angles.items()))
    assert reaction.ts.info["coordinate"] == "-".join(str(atom + 1) for atom in atoms)
    if name == "chair_flip":
        # A half-chair has four coplanar atoms, at any position in the ring.
        torsions = compute_torsions(reaction.ts.xyz, [np.arange(i, i + 4) % 6 for i in range(6)])
        assert np.abs(torsions).min() < 20
    else:
        assert abs(measure_coordinate(reaction.ts.xyz, atoms)) == pytest.approx(expected, abs=20)
    saddle_energy = float(reaction.ts.info["energy"])
    lower_energy = min(float(f.info["energy"]) for f in (reaction.reactant, reaction.product))
    assert barrier_range[0] < (saddle_energy - lower_energy) * KCAL_PER_HARTREE < barrier_range[1]


def test_endpoints_follow_from_saddle_and_not_from_proposal(sn2):
    proposal, _, (reaction,) = sn2
    incomplete = replace(proposal, length_ratios={(0, 1): 1.3}).step
    pathway = verify_saddle(incomplete, find_saddle(incomplete, reaction.ts.xyz))
    assert np.array_equal(pathway.step.product_graph, proposal.step.product_graph)
    assert not np.array_equal(pathway.step.product_graph, incomplete.product_graph)


def test_minimum_is_rejected(claisen):
    proposal, _, (reaction, _) = claisen
    with pytest.raises(SearchError, match="no-reaction-mode|saddle-lost"):
        verify_saddle(proposal.step, find_saddle(proposal.step, reaction.product.xyz))


def write_mock_oard(directory, body):
    path = directory / "oard"
    path.write_text(f"#!{sys.executable}\nimport pathlib, shutil, sys\n{body}\n")
    path.chmod(0o755)
    return path


def test_guess_passes_both_endpoints_and_reads_output(claisen, tmp_path):
    proposal, _, (reaction, _) = claisen
    body = f"shutil.copy(sys.argv[2], {str(tmp_path / 'input.xyz')!r})\n"
    body += f"pathlib.Path(sys.argv[4]).write_text({reaction.ts.to_text()!r})"
    xyz = request_guess(write_mock_oard(tmp_path, body), proposal, reaction.ts.xyz)
    assert np.allclose(xyz, reaction.ts.xyz)
    frames = read_frames(tmp_path / "input.xyz")
    graphs = {frame.info["role"]: perceive_bonds(frame.symbols, frame.xyz) for frame in frames}
    assert np.array_equal((graphs["reactant"], graphs["product"]), reaction.graphs)


def test_guess_fails_when_oard_exits_with_error(claisen, tmp_path):
    proposal, _, (reaction, _) = claisen
    with pytest.raises(SearchError, match="no-guess"):
        request_guess(write_mock_oard(tmp_path, "sys.exit(1)"), proposal, reaction.ts.xyz)


def test_rdkit_exception_is_reported_and_recorded(sn2, monkeypatch, capsys):
    def raise_error(*arguments):
        raise RuntimeError("Invariant Violation")

    monkeypatch.setattr("oard_generate.workflow.embed_seeds", raise_error)
    attempt, reactions = search_proposal(sn2[0])
    assert (attempt.outcome, reactions) == ("error", [])
    assert "Invariant Violation" in capsys.readouterr().err
