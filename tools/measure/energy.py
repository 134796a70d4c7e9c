"""The DFT energy of a guess against that of the true transition state."""

import numpy as np
from oard_generate.potential import KCAL_PER_HARTREE
from oard_generate.xyz import Frame
from pyscf import dft, gto

from .program import Program
from .reactions import Json, Reaction, compute_median, get_state


def _compute_energy(frame: Frame) -> float:
    """ωB97X/6-31G(d) in kcal/mol, with density fitting and a coarse grid; inf if unconverged."""
    charge, multiplicity = get_state(frame)
    atoms = list(zip(frame.symbols, frame.xyz, strict=True))
    molecule = gto.M(atom=atoms, basis="6-31g*", charge=charge, spin=multiplicity - 1, verbose=0)
    mean_field = dft.KS(molecule, xc="wb97x").density_fit()
    mean_field.grids.level, mean_field.conv_tol = 2, 1e-6
    energy = mean_field.kernel()
    return float(energy) * KCAL_PER_HARTREE if mean_field.converged else np.inf


def measure_energy_error(program: Program, reactions: list[Reaction]) -> Json:
    """the absolute ωB97X/6-31G(d) energy difference between guess and true TS, in kcal/mol"""
    errors = []
    for reaction in reactions:
        guess = reaction.create_frame(program.generate_guess(reaction)["coordinates"])
        if np.isfinite(reference := _compute_energy(reaction["ts"])):
            errors.append(abs(_compute_energy(guess) - reference))
    small_count = sum(error < 1 for error in errors)
    return {"reactions": len(errors), "median": compute_median(errors), "under_1_kcal": small_count}
