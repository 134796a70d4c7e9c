"""The frames and comment fields that the shards hold for the saddles of one reaction."""

from .bonding import perceive_bonds
from .keys import compute_compounds_key, compute_core_key, compute_stereo_key
from .potential import KCAL_PER_HARTREE, Point
from .reaction import Reaction
from .verification import Pathway
from .xyz import Frame


def format_energy_difference(energy: float, reference: float) -> str:
    """From Hartree to kcal/mol."""
    return f"{(energy - reference) * KCAL_PER_HARTREE:.2f}"


def get_compounds_key(pathway: Pathway) -> str:
    step = pathway.step
    graphs = step.reactant_graph, step.product_graph
    return compute_compounds_key(*((step.system.symbols, graph) for graph in graphs))


def _build_record(pathway: Pathway, rank: int, lowest: Point, fields: dict[str, str]) -> Reaction:
    step, reactant, saddle, product, imaginary_wavenumber = pathway
    system, symbols = step.system, step.system.symbols

    def build_frame(role: str, point: Point, extra_fields: dict[str, str]) -> Frame:
        info = {
            "id": f"xtb-{step.key}-{rank}",
            "role": role,
            "charge": str(system.charge),
            "multiplicity": str(system.multiplicity),
            "level": system.level,
            "energy": f"{point.energy:.6f}",
        }
        return Frame(info | extra_fields, symbols, point.xyz)

    endpoints = [(perceive_bonds(symbols, point.xyz), point.xyz) for point in (reactant, product)]
    ts_fields = {
        "barrier": format_energy_difference(saddle.energy, reactant.energy),
        "imaginary": f"{imaginary_wavenumber:.0f}",
        "mechanism": step.mechanism,
        "group": step.key,
        "stereo": compute_stereo_key(symbols, endpoints),
        "relative_energy": format_energy_difference(saddle.energy, lowest.energy),
        "core": compute_core_key(symbols, step.reactant_graph, step.product_graph, step.centers),
    }
    if step.angles:
        ts_fields["coordinate"] = "-".join(str(atom + 1) for atom in next(iter(step.angles)))
    return Reaction(
        build_frame("reactant", reactant, {}),
        build_frame("ts", saddle, ts_fields | fields),
        build_frame("product", product, {}),
    )


def build_records(conformers: list[Pathway], **fields: str) -> list[Reaction]:
    """`conformers` are in order of energy. `fields` are added to each `ts` frame, or override."""
    lowest = conformers[0].saddle
    return [_build_record(pathway, rank, lowest, fields) for rank, pathway in enumerate(conformers)]
