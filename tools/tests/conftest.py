from dataclasses import replace
from random import Random

import msgspec
import pytest
from oard_generate.chemistry_file import BUILT_IN_PATH, load_chemistry
from oard_generate.proposal import FollowUp
from oard_generate.workflow import search_proposal


@pytest.fixture(scope="session")
def chemistry():
    return load_chemistry(BUILT_IN_PATH)


@pytest.fixture(scope="session")
def propose(chemistry):
    """Applies a built-in template to the given reactants. Keywords replace proposal fields."""

    def apply_template(name, smiles, **fields):
        template = msgspec.structs.replace(chemistry.templates[name], reactants=[smiles])
        single_template = msgspec.structs.replace(chemistry, templates={name: template})
        proposal = single_template.sample_proposal(name, Random(0))
        return replace(proposal, **{"follow_up": FollowUp.NONE} | fields)

    return apply_template


@pytest.fixture(scope="session")
def sn2(propose):
    """Cl⁻ + CH₃Br: the proposal, its attempt and its reactions."""
    proposal = propose("sn2_halide", "[Cl-:1].[CH3:2][Br:3]")
    return proposal, *search_proposal(proposal)


@pytest.fixture(scope="session")
def claisen(propose):
    """Allyl vinyl ether: the proposal, its attempt and its reactions."""
    proposal = propose("claisen", "[CH2:1]=C[O:2][CH2:3]C=[CH2:4]")
    return proposal, *search_proposal(proposal)
