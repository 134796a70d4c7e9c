import oard
import pytest

COPE = (
    "[CH2:1]=[CH:2][CH2:3][CH2:4][CH:5]=[CH2:6]>>[CH2:3]=[CH:2][CH2:1][CH2:6][CH:5]=[CH2:4]",
    [(2, 3)],
    [(0, 5)],
)
RELAY = (
    "[CH3:1][CH:2]=[O:3].[H:5][OH:4]>>[CH2:1]=[CH:2][O:3][H:5].[OH2:4]",
    [(0, 7), (3, 4)],
    [(2, 3), (4, 7)],
)


def test_unmapped_reaction_is_searched(model: oard.Model) -> None:
    (guess,) = model.generate(oard.Reaction.from_smiles("C=CC=C.C=C>[Al]>C1=CCCCC1"))
    assert not guess.mapping_given
    assert guess.broken == []
    assert sorted(guess.formed) in ([(0, 4), (3, 5)], [(0, 5), (3, 4)])
    assert guess.confidence > 0.5


def test_embedding_is_retried_after_stretched_bond(model: oard.Model) -> None:
    (guess,) = model.generate(oard.Reaction.from_smiles("CC(=O)CC(C)C.O>>C=C(O)CC(C)C.O"))
    assert (len(guess.broken), len(guess.formed)) == (1, 1)


@pytest.mark.parametrize(("smiles", "broken", "formed"), [COPE, RELAY])
def test_atom_map_is_kept(
    model: oard.Model, smiles: str, broken: list[tuple[int, int]], formed: list[tuple[int, int]]
) -> None:
    (guess,) = model.generate(oard.Reaction.from_smiles(smiles), mapping="given")
    assert (guess.broken, guess.formed) == (broken, formed)
    (guess,) = model.generate(oard.Reaction.from_smiles(smiles))
    assert guess.mapping_given
    assert (len(guess.broken), len(guess.formed)) == (len(broken), len(formed))


def test_seed_determines_conformer() -> None:
    first, repeated, other = (
        oard.Reaction.from_smiles(COPE[0], seed=seed).reactant.coordinates for seed in (0, 0, 1)
    )
    assert (first == repeated).all()
    assert (first != other).any()


@pytest.mark.parametrize(
    ("smiles", "message"),
    [
        ("CC=O", "not a reaction SMILES"),
        ("C(C>>CC", "not a valid SMILES"),
        (">>CC", "not a valid SMILES"),
        ("[OH-]>>[OH]", "charge"),
        ("CC>>C=C", "different atoms"),
        ("[CH3:1][CH3:2]>>[CH2:1]=[CH2:2]", "different atoms"),
        ("[CH3:1]C=O>>[CH2:1]=CO", "all heavy atoms"),
        ("[CH3:1][CH:1]=[O:3]>>[CH2:1]=[CH:2][OH:3]", "twice"),
        ("[CH3:1][CH:2]=[O:3]>>[CH2:1]=[CH:3][OH:2]", "on one element"),
    ],
)
def test_invalid_smiles_is_reported(model: oard.Model, smiles: str, message: str) -> None:
    with pytest.raises(oard.Error, match=message):
        model.generate(oard.Reaction.from_smiles(smiles))
