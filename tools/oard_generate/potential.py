"""The GFN2-xTB potential energy surface, in Hartree and Å."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from tblite.exceptions import TBLiteRuntimeError
from tblite.interface import Calculator, Result

from .elements import ATOMIC_NUMBERS
from .errors import InputError, SearchError
from .geometry import FloatArray

ANGSTROM_PER_BOHR = 0.529177210903
KCAL_PER_HARTREE = 627.509474
# tblite's `accuracy` multiplies its SCF thresholds, so a larger value is looser.
MINIMIZATION_ACCURACY = 30.0
SADDLE_ACCURACY = 8.0
TIGHT_ACCURACY = 1.0
MAX_SCF_ITERATIONS = 60
# Hartree; 300 K, which is tblite's default.
ELECTRONIC_TEMPERATURE = 9.5e-4
# The (electronic temperature, mixer damping) of each restart after a failed SCF.
SCF_RETRIES = ((ELECTRONIC_TEMPERATURE, 0.4), (10 * ELECTRONIC_TEMPERATURE, 0.2))


class System(NamedTuple):
    """The inputs of a calculation, other than the geometry."""

    symbols: tuple[str, ...]
    charge: int
    multiplicity: int
    solvent: str | None = None

    @property
    def level(self) -> str:
        """The level of theory, as the shards state it."""
        method = "spgfn2-xtb" if self.multiplicity > 1 else "gfn2-xtb"
        return f"{method}/alpb-{self.solvent}" if self.solvent else method


def compute_lowest_multiplicity(symbols: tuple[str, ...], charge: int) -> int:
    return 1 + (sum(ATOMIC_NUMBERS[symbol] for symbol in symbols) - charge) % 2


class Point(NamedTuple):
    xyz: FloatArray
    energy: float


class XtbPotential:
    """Each evaluation starts its SCF from the previous wavefunction."""

    def __init__(self, system: System, xyz: FloatArray, accuracy: float = TIGHT_ACCURACY) -> None:
        self.unpaired_count = system.multiplicity - 1
        numbers = np.array([ATOMIC_NUMBERS[symbol] for symbol in system.symbols])
        self.calculator = Calculator(
            "GFN2-xTB", numbers, xyz / ANGSTROM_PER_BOHR, system.charge, self.unpaired_count
        )
        self.calculator.set("verbosity", 0)
        self.set_accuracy(accuracy)
        self.calculator.set("max-iter", MAX_SCF_ITERATIONS)
        if self.unpaired_count:
            # Without spin polarization, most radical reactions have no barrier.
            self.calculator.add("spin-polarization", 1.0)
        if system.solvent:
            self.calculator.add("alpb-solvation", system.solvent)
        self.result = Result()

    def __call__(self, xyz: FloatArray) -> tuple[float, FloatArray]:
        """The energy and the gradient."""
        try:
            self.calculator.update(xyz / ANGSTROM_PER_BOHR)
            self.calculator.singlepoint(self.result)
        except TBLiteRuntimeError:
            self.result = self._restart_scf()
        energy, gradient = self.result.get("energy"), self.result.get("gradient")
        return float(energy), gradient / ANGSTROM_PER_BOHR

    def compute_energy(self, xyz: FloatArray) -> float:
        return self(xyz)[0]

    def set_accuracy(self, accuracy: float) -> None:
        self.calculator.set("accuracy", accuracy)

    def _restart_scf(self) -> Result:
        for temperature, damping in SCF_RETRIES:
            with suppress(TBLiteRuntimeError):
                self.calculator.set("mixer-damping", damping)
                self.calculator.set("temperature", temperature)
                initial_guess = self.calculator.singlepoint()
                self.calculator.set("temperature", ELECTRONIC_TEMPERATURE)
                return self.calculator.singlepoint(initial_guess)
        raise SearchError("scf")

    def get_charges(self) -> FloatArray:
        """The partial atomic charges of the last evaluation."""
        return np.asarray(self.result.get("charges"))

    def count_excess_unpaired_electrons(self) -> float:
        """Unpaired electrons beyond the multiplicity's in the last evaluation; 2 in a diradical."""
        occupations = np.atleast_2d(self.result.get("orbital-occupations")).sum(axis=0)
        return float(np.minimum(occupations, 2 - occupations).sum()) - self.unpaired_count


def check_solvent(solvent: str) -> None:
    try:
        XtbPotential(System(("H",), -1, 1, solvent), np.zeros((1, 3)))
    except (TBLiteRuntimeError, UnicodeEncodeError):
        raise InputError(f"unknown solvent {solvent}: tblite has no ALPB parameters") from None
