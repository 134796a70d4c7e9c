"""Reading and validation of chemistry files."""

import re
from pathlib import Path
from random import Random

import msgspec

from .attempts import UNPLANNED
from .chemistry import EACH_TEMPLATE, PLACEHOLDER, Chemistry, Patterns, Template
from .competing import ALTERNATIVE_MAPPING, CATALYZED, parse_catalyst
from .enumeration import ENUMERATED, ENUMERATED_RANDOM
from .errors import InputError
from .potential import check_solvent
from .quotas import SADDLES_SUFFIX, TOTAL, TRAITS

BUILT_IN_PATH = Path(__file__).with_name("chemistry.toml")
RESERVED_NAMES = {
    *TRAITS, EACH_TEMPLATE, ENUMERATED, ENUMERATED_RANDOM, UNPLANNED, ALTERNATIVE_MAPPING, CATALYZED
}  # fmt: skip
# Proposals sampled from each mechanism, to detect invalid SMILES before a run starts.
VALIDATION_SAMPLE_COUNT = 5


def _check_template(name: str, template: Template) -> None:
    if name in RESERVED_NAMES or not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"a template cannot be named {name!r}")
    if bool(template.form or template.cleave) == bool(template.angles):
        raise InputError(f"template {name} needs either bonds to form or cleave, or angles")
    if template.solvent:
        check_solvent(template.solvent)


def _check_chemistry(chemistry: Chemistry) -> None:
    if TOTAL not in chemistry.quotas or not chemistry.mechanisms:
        raise InputError(f"[quotas] must set {TOTAL}, and there must be templates or molecules")
    countable = {*TRAITS, *chemistry.mechanisms}
    allowed = {EACH_TEMPLATE, *countable, *(name + SADDLES_SUFFIX for name in countable)}
    if unknown := set(chemistry.quotas) - allowed:
        raise InputError(f"unknown quota {min(unknown)}")
    pattern_lists = [chemistry.molecules, *chemistry.groups.values()]
    pattern_lists += [template.reactants for template in chemistry.templates.values()]
    placeholders = PLACEHOLDER.findall(" ".join(map(" ".join, pattern_lists)))
    if unknown := set(placeholders) - set(chemistry.groups):
        raise InputError(f"unknown group {min(unknown)}")
    for name, template in chemistry.templates.items():
        _check_template(name, template)
    for smiles in chemistry.catalysts:
        parse_catalyst(smiles)
    random = Random(0)
    for mechanism in chemistry.mechanisms * VALIDATION_SAMPLE_COUNT:
        chemistry.sample_proposal(mechanism, random)


class _IncludedFile(msgspec.Struct, forbid_unknown_fields=True):
    groups: dict[str, Patterns] = msgspec.field(default_factory=dict)
    templates: dict[str, Template] = msgspec.field(default_factory=dict)


def _merge_included_file(chemistry: Chemistry, path: Path) -> None:
    try:
        included = msgspec.toml.decode(path.read_bytes(), type=_IncludedFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    duplicates = included.groups.keys() & chemistry.groups.keys()
    if duplicates := duplicates | (included.templates.keys() & chemistry.templates.keys()):
        raise InputError(f"{path}: {min(duplicates)} is already defined")
    chemistry.groups |= included.groups
    chemistry.templates |= included.templates


def load_chemistry(path: Path) -> Chemistry:
    try:
        chemistry = msgspec.toml.decode(path.read_bytes(), type=Chemistry)
        for name in chemistry.include:
            _merge_included_file(chemistry, path.parent / name)
        _check_chemistry(chemistry)
    except (InputError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    return chemistry
