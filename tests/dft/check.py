"""Runs the input files that oard writes for HCN -> HNC, and checks each program's results."""

import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

REACTION = Path(__file__).resolve().with_name("hcn.xyz")
# The ranges of the saddle's H-C and H-N distances in Å, at any reasonable level of theory.
SADDLE_DISTANCE_RANGES = ((1.12, 1.28), (1.30, 1.48))
# The ranges of the imaginary wavenumber in cm⁻¹, which deuterium lowers by a factor of 1.3.
WAVENUMBER_RANGES = {"H": (-1350, -1020), "D": (-1010, -750)}
MAX_HYDROGEN_BOND_LENGTH = 1.15
TIMEOUT_SECONDS = 1800
PARALLEL_JOBS = 2


class Results(NamedTuple):
    """The geometries are the last frames of XYZ files."""

    saddle: Path
    wavenumbers: list[float]
    endpoints: list[Path]


class Job(NamedTuple):
    command: str
    options: str
    hydrogen_isotope: str = "H"


def run_command(directory: Path, *command: str | Path) -> str:
    result = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, check=False, timeout=TIMEOUT_SECONDS
    )
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}")
    return result.stdout


def parse_wavenumbers(label: str, text: str) -> list[float]:
    words = " ".join(re.findall(f"{re.escape(label)}(.*)", text)).split()
    return [-float(word[:-1]) if word.endswith("i") else float(word) for word in words]


def run_nwchem(input_file: Path) -> Results:
    directory = input_file.parent
    output = run_command(directory, "nwchem", input_file.name)
    assert "Using Cartesian Hessian" in output, "the initial Hessian was not read"
    # NWChem also prints the translations and rotations, as zeros.
    wavenumbers = [value for value in parse_wavenumbers("P.Frequency", output) if abs(value) > 1]
    saddle = max(directory.glob("ts-search-*.xyz"))
    return Results(saddle, wavenumbers, [directory / "ts.fxyz", directory / "ts.bxyz"])


def collect_script_results(directory: Path, wavenumbers: list[float]) -> Results:
    endpoints = [directory / "ts-forward.xyz", directory / "ts-backward.xyz"]
    return Results(directory / "ts-saddle.xyz", wavenumbers, endpoints)


def run_pyscf(input_file: Path) -> Results:
    output = run_command(input_file.parent, sys.executable, input_file.name)
    wavenumbers = parse_wavenumbers("Frequencies in cm-1:", output)
    return collect_script_results(input_file.parent, wavenumbers)


def run_psi4(input_file: Path) -> Results:
    output = run_command(input_file.parent, "psi4", input_file.name, "stdout")
    return collect_script_results(input_file.parent, parse_wavenumbers("Freq [cm^-1]", output)[-3:])


def run_cp2k(input_file: Path) -> Results:
    run_command(input_file.parent, "cp2k", "-i", input_file.name)
    text = input_file.read_text()
    input_file.write_text(text.replace("@SET FREQUENCIES 0", "@SET FREQUENCIES 1"))
    output = run_command(input_file.parent, "cp2k", "-i", input_file.name)
    wavenumbers = parse_wavenumbers("Frequency (cm^-1)", output)
    return Results(input_file.with_name("ts-pos-1.xyz"), wavenumbers, [])


# The default functional, from the xTB saddle and Hessian.
FROM_SADDLE = Job("saddle", "--basis 3-21G --no-irc")
# Hartree-Fock is fast enough for the many steps of the IRC.
FROM_GUESS = Job("ts", "--method hf --basis 3-21G")
IN_SOLVENT = Job(
    "ts", "--method hf --basis 3-21G --no-irc --solvent thf --memory 1GB --cores 1", "D"
)
PROGRAMS: dict[str, tuple[Callable[[Path], Results], list[Job]]] = {
    "nwchem": (run_nwchem, [FROM_SADDLE, FROM_GUESS, IN_SOLVENT]),
    "pyscf": (run_pyscf, [FROM_SADDLE, FROM_GUESS, IN_SOLVENT]),
    "psi4": (run_psi4, [FROM_SADDLE, FROM_GUESS, IN_SOLVENT]),
    "cp2k": (run_cp2k, [Job("ts", "--method xtb --no-irc")]),
}


def measure_hydrogen_distances(path: Path) -> list[float]:
    """Returns the H-C and H-N distances in Å."""
    rows = path.read_text().strip().splitlines()[-3:]
    hydrogen, *others = ([float(word) for word in row.split()[1:4]] for row in rows)
    return [math.dist(hydrogen, other) for other in others]


def check_job(oard: Path, program: str, job: Job) -> None:
    with tempfile.TemporaryDirectory() as name:
        reaction, input_file = Path(name, "reaction.xyz"), Path(name, "ts.inp")
        reaction.write_text(REACTION.read_text().replace("\nH ", f"\n{job.hydrogen_isotope} "))
        options = ["--write", program, *job.options.split(), "-o", str(input_file)]
        run_command(input_file.parent, oard, job.command, reaction, *options)
        if job.command == "saddle":
            assert "initial Hessian" in input_file.read_text(), "the input lacks the xTB Hessian"
        results = PROGRAMS[program][0](input_file)
        distances = measure_hydrogen_distances(results.saddle)
        has_irc = "--no-irc" not in options
        endpoints = [measure_hydrogen_distances(path) for path in results.endpoints if has_irc]
    summary = f"H-C {distances[0]:.3f} Å, H-N {distances[1]:.3f} Å, {results.wavenumbers} cm-1"
    print(f"{program} {' '.join(job)}: {summary}")
    for distance, (low, high) in zip(distances, SADDLE_DISTANCE_RANGES, strict=True):
        assert low < distance < high, "the geometry is not the saddle"
    imaginary, *real = sorted(results.wavenumbers)
    low, high = WAVENUMBER_RANGES[job.hydrogen_isotope]
    assert low < imaginary < high, "the imaginary wavenumber is not that of the reaction"
    assert min(real) > 0, "a second frequency is imaginary"
    if has_irc:
        bonds = sorted([value < MAX_HYDROGEN_BOND_LENGTH for value in pair] for pair in endpoints)
        assert bonds == [[False, True], [True, False]], f"not HCN and HNC: {endpoints}"


def main() -> None:
    oard, *arguments = sys.argv[1:]
    skipped = [] if "--solvent" in arguments else [IN_SOLVENT]
    with ThreadPoolExecutor(PARALLEL_JOBS) as executor:
        futures = [
            executor.submit(check_job, Path(oard).resolve(), program, job)
            for program in arguments
            if program != "--solvent"
            for job in PROGRAMS[program][1]
            if job not in skipped
        ]
    for future in futures:
        future.result()


if __name__ == "__main__":
    main()
