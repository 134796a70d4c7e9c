"""The benchmark's tables."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import oard
from ase import Atoms
from ase.io import read, write
from measure import peers

from .reactions import Reaction, build_ester_pyrolysis, build_mapping_stress_tests
from .timing import (
    CORES,
    Command,
    format_milliseconds,
    format_timing,
    measure_min_seconds,
    print_header,
    print_row,
    read_metric,
    set_core_count,
    time_command,
    time_fastest_run,
)

SIZES = (14, 50, 140, 500)
SADDLE_SIZES = (14, 29, 50)
BUILD_DIRECTORY = Path("build/bench")
OARD, WITH_TORCH = Path("target/release/oard"), Path("target/torch/release/oard")
SPEED, SPEED_WITH_TORCH = BUILD_DIRECTORY / "speed", BUILD_DIRECTORY / "speed-with-torch"


@dataclass(frozen=True)
class Benchmark:
    set_path: Path
    """A reaction set."""
    max_peer_atoms: int

    def _write_endpoints(self, reaction: Reaction) -> list[Path]:
        paths = [BUILD_DIRECTORY / "reactant.xyz", BUILD_DIRECTORY / "product.xyz"]
        for path, endpoint in zip(paths, (reaction.reactant, reaction.product), strict=True):
            write(path, endpoint, format="xyz")
        return paths

    def _write_set(self, reactions: list[Reaction], count: int) -> Path:
        with (BUILD_DIRECTORY / "set.xyz").open("w") as file:
            for index, reaction in enumerate(islice(cycle(reactions), count)):
                for role, endpoint in (
                    ("reactant", reaction.reactant),
                    ("product", reaction.product),
                ):
                    write(file, endpoint, format="xyz", comment=f"id={index} role={role}")
        return BUILD_DIRECTORY / "set.xyz"

    def time_commands(self) -> None:
        print_header("Atoms", "Product", "`oard ts`", "`oard score`", "`oard batch`, for each")
        for size in SIZES:
            mapped = build_ester_pyrolysis(size)
            for order, reaction in (("mapped", mapped), ("scrambled", mapped.scramble())):
                endpoints, guess, count = (
                    self._write_endpoints(reaction),
                    BUILD_DIRECTORY / "guess.xyz",
                    2000 // size,
                )
                ts = time_fastest_run([OARD, "ts", *endpoints, "-o", guess])
                score = time_fastest_run([OARD, "score", *endpoints, guess])
                batch = time_fastest_run(
                    [OARD, "batch", self._write_set([reaction], count), "--threads", 1]
                )
                print_row(
                    size,
                    order,
                    format_timing(ts),
                    format_timing(score),
                    format_timing(batch._replace(seconds=batch.seconds / count)),
                )

    def time_bindings(self) -> None:
        print_header("Atoms", "Product", "A call from Rust", "C", "Fortran", "Python")
        model = oard.Model()
        for size in SIZES:
            mapped = build_ester_pyrolysis(size)
            for order, reaction in (("mapped", mapped), ("scrambled", mapped.scramble())):
                endpoints = self._write_endpoints(reaction)
                programs = (
                    [SPEED, "call"],
                    [BUILD_DIRECTORY / "call_c"],
                    [BUILD_DIRECTORY / "call_fortran"],
                )
                timers = [
                    partial(read_metric, [*program, *endpoints], "seconds") for program in programs
                ]
                call = partial(model.generate, oard.Reaction(*map(read, endpoints)))
                # Interleaved, since the machine's speed drifts by more than a binding's overhead.
                rounds = [
                    [timer() for timer in timers] + [measure_min_seconds(call)] for _ in range(3)
                ]
                rust, *others = np.min(rounds, axis=0)
                print_row(
                    size,
                    order,
                    format_milliseconds(rust),
                    *(f"{other / rust - 1:+.1%}" for other in others),
                )

    def time_saddle(self) -> None:
        print_header(
            "Atoms", "`oard saddle`, scrambled", "Gradients", "With `--first`", "Gradients"
        )
        for size in SADDLE_SIZES:
            endpoints = self._write_endpoints(build_ester_pyrolysis(size).scramble())
            cells: list[object] = [size]
            for limit in ([], ["--first"]):
                result = BUILD_DIRECTORY / "saddle.json"
                timing = time_fastest_run([OARD, "saddle", *endpoints, *limit, "-o", result])
                cells += [format_timing(timing), json.loads(result.read_text())["gradients"]]
            print_row(*cells)

    def time_mapping(self) -> None:
        print_header("Hard to map", "Atoms", "`oard ts`, as built", "Scrambled")
        for reaction in build_mapping_stress_tests():
            runs = [
                time_fastest_run([OARD, "ts", *self._write_endpoints(c)], may_fail=True)
                for c in (reaction, reaction.scramble())
            ]
            print_row(reaction.name, len(reaction.reactant), *map(format_timing, runs))

    def time_peers(self) -> None:
        print_header("For each reaction", "oard, scrambled", "geodesic-interpolate", "ASE's IDPP")
        frames = read(self.set_path, ":")
        endpoints = [
            [f for f in frames if f.info["role"] == role] for role in ("reactant", "product")
        ]
        sample = [Reaction("", *pair) for pair in zip(*endpoints, strict=True)]
        sample = sample[:: max(len(sample) // 30, 1)][:30]
        groups = {f"{len(sample)} of {self.set_path.name}": sample}
        groups |= {
            f"{n} atoms": [build_ester_pyrolysis(n)] for n in SIZES if n <= self.max_peer_atoms
        }
        for name, reactions in groups.items():
            scrambled = self._write_set(
                [reaction.scramble() for reaction in reactions], len(reactions)
            )
            oard_seconds = 1 / read_metric(
                [SPEED, "batch", scrambled, len(reactions)], "reactions_per_second"
            )

            def interpolate_all(
                peer: "peers.Interpolator", reactions: list[Reaction] = reactions
            ) -> None:
                for reaction in reactions:
                    peer(reaction.reactant, reaction.product)

            times = [
                measure_min_seconds(partial(interpolate_all, peer), 1) / len(reactions)
                for peer in (peers.interpolate_geodesic, peers.interpolate_idpp)
            ]
            print_row(
                name,
                format_milliseconds(oard_seconds),
                *(
                    f"{format_milliseconds(time)}, {time / oard_seconds:.0f} times"
                    for time in times
                ),
            )

    def time_network(self) -> None:
        print_header(
            "Atoms", "Native trunk", "Of a large product's rate", "Over LibTorch on the CPU"
        )
        matrix = np.ones((2048, 2048), np.float32)
        peak = 2 * len(matrix) ** 3 / measure_min_seconds(lambda: matrix @ matrix) / 1e9
        for size in (14, 30, 64):
            native = read_metric([SPEED, "network", size], "gflops")
            torch = read_metric([SPEED_WITH_TORCH, "network", size, "--libtorch"], "gflops")
            print_row(
                size,
                f"{native:.0f} GFLOP/s",
                f"{native / peak:.0%} of {peak:.0f}",
                f"{native / torch:.1f} times",
            )

    def time_scaling(self) -> None:
        print_header(self.set_path.name, "Reactions a second")
        for cores in sorted({1, min(2, len(CORES)), len(CORES)}):
            set_core_count(cores)
            batch: Command = [SPEED, "batch", self.set_path, 1000, "--threads", cores]
            print_row(
                f"{cores} of {len(CORES)} cores",
                f"{read_metric(batch, 'reactions_per_second'):.0f}",
            )
        set_core_count(1)

    def time_memory(self) -> None:
        print_header("`oard batch` of HCN to HNC", "Time and peak memory")
        endpoints = (Atoms("HCN", [[x, 0, 0], [0, 0, 0], [1.16, 0, 0]]) for x in (-1.07, 2.16))
        reaction = Reaction("", *endpoints)
        for count in (1000, 100_000):
            batch: Command = [
                OARD,
                "batch",
                self._write_set([reaction], count),
                "-o",
                BUILD_DIRECTORY / "out.xyz",
                "--threads",
                1,
            ]
            print_row(f"{count} reactions", format_timing(time_command(batch)))

    def time_diffusion(self) -> None:
        print_header("Diffusion model, 14 atoms", "Time")
        reaction, torch = build_ester_pyrolysis(14), [WITH_TORCH]
        reactant, product = self._write_endpoints(reaction)
        commands: dict[str, Command] = {
            "`oard ts --model diffusion`, 8 samples": [
                "ts",
                reactant,
                product,
                "--model",
                "diffusion",
            ],
            "`oard explore R.xyz`, 64 samples": ["explore", reactant],
            "`oard explore --formula C4H8O2`, 64 samples": ["explore", "--formula", "C4H8O2"],
        }
        for name, command in commands.items():
            print_row(
                name,
                format_timing(time_fastest_run([*torch, *command, "--threads", 1], may_fail=True)),
            )
        for name, samples in (("singly", 1), ("in a batch of 8", 8)):
            command = [SPEED_WITH_TORCH, "full-size", self._write_set([reaction], 1), samples]
            print_row(
                f"A call of the full-size network, {name}",
                format_milliseconds(read_metric(command, "seconds_per_call")),
            )

    def time_training(self) -> None:
        print_header(
            f"A training step of 32 reactions of {self.set_path.name}", "Time and peak memory"
        )
        for name, program, network, steps in (
            ("Pair", OARD, "", 40),
            ("Diffusion", WITH_TORCH, "diffusion = {}", 10),
        ):
            runs = []
            for count in (1, 1 + steps):
                (BUILD_DIRECTORY / "model.geometry.checkpoint").unlink(missing_ok=True)
                (BUILD_DIRECTORY / "data.xyz").write_bytes(self.set_path.read_bytes())
                (BUILD_DIRECTORY / "run.toml").write_text(
                    f"output = 'model'\nheld_out = 0\ndata = [{{ path = 'data.xyz' }}]\n{network}\n"
                    f"geometry.steps = {count}\nconfidence.steps = 0\n"
                )
                runs.append(
                    time_command([program, "train", BUILD_DIRECTORY / "run.toml", "--threads", 1])
                )
            print_row(
                f"{name} model",
                format_timing(
                    runs[1]._replace(seconds=(runs[1].seconds - runs[0].seconds) / steps)
                ),
            )
