"""Writes the test inputs in each publisher's layout, with NumPy, h5py, PyTorch and safetensors."""

import argparse
import pickle
import shlex
from collections import OrderedDict
from pathlib import Path

import h5py
import numpy as np
import torch
from safetensors.torch import load_file

HERE = Path(__file__).parent
ROLES = {"reactant": "reactant", "ts": "transition_state", "product": "product"}
NUMBERS = {"H": 1, "C": 6, "N": 7, "O": 8}
EV_PER_HARTREE = 27.211386
# In Hartree, chosen so that each barrier is 62.751 kcal/mol.
ENERGIES = {"reactant": -100.0, "ts": -99.9, "product": -100.02}


def read_reactions():
    lines = iter((HERE / "source.xyz").read_text().splitlines())
    reactions = {}
    for count in lines:
        fields = dict(field.split("=") for field in shlex.split(next(lines)))
        rows = [next(lines).split() for _ in range(int(count))]
        reaction = reactions.setdefault(
            fields["id"], {"numbers": [NUMBERS[row[0]] for row in rows]}
        )
        reaction[fields["role"]] = np.array([row[1:] for row in rows], float)
    return list(reactions.values())


def write_transition1x(reactions):
    with h5py.File(HERE / "transition1x.h5", "w") as file:
        for index, reaction in enumerate(reactions):
            path = f"formula{index}/rxn{index:04}"
            for role, name in ROLES.items():
                group = file.create_group(f"data/{path}/{name}")
                group["atomic_numbers"] = reaction["numbers"]
                group.create_dataset("positions", data=reaction[role][None], compression="gzip")
                group["wB97x_6-31G(d).energy"] = [ENERGIES[role] * EV_PER_HARTREE]
            file[f"data/{path}/positions"] = np.stack([reaction[role] for role in ROLES])
            link = h5py.SoftLink(f"/data/{path}") if index else file[f"data/{path}"]
            file[f"{'train' if index < 2 else 'test'}/{path}"] = link


def write_rgd1(reactions):
    with h5py.File(HERE / "rgd1.h5", "w") as file:
        for index, reaction in enumerate(reactions):
            group = file.create_group(f"MR_{index}_0")
            group["elements"] = np.array(reaction["numbers"], "i4")
            group["Rsmiles"] = "not read"
            for role, short in zip(ROLES, ["R", "TS", "P"], strict=True):
                group[f"{short}G"] = reaction[role].astype("f4")
                group[f"{short}_E"] = ENERGIES[role]
        file.create_group("MR_9_0")


def write_pickle(reactions, protocol, convert_positions, convert_charges, energy_key=None):
    data = {"use_ind": [np.int64(0), 1], "single_fragment": [1] * len(reactions)}
    for role, name in ROLES.items():
        data[name] = {
            "num_atoms": [len(reaction["numbers"]) for reaction in reactions],
            "charges": convert_charges([reaction["numbers"] for reaction in reactions]),
            "positions": [convert_positions(reaction[role]) for reaction in reactions],
            "formula": [f"formula{index}" for index in range(len(reactions))],
            "rxn": [f"rxn{index:04}" for index in range(len(reactions))],
        }
        if energy_key:
            data[name][energy_key] = [np.float64(ENERGIES[role] * EV_PER_HARTREE)] * len(reactions)
    (HERE / f"protocol-{protocol}.pkl").write_bytes(pickle.dumps(data, protocol))


class CreatesFileWhenUnpickled:
    def __reduce__(self):
        return open, ("the-pickle-was-run", "w")


def write_checkpoint():
    state = OrderedDict()
    for name, tensor in load_file(HERE / "authors.safetensors").items():
        name = name.replace("denoiser.", "ddpm.dynamics.")
        name = name.replace("radial_emb.weight", "radial_emb.betas").replace(
            "radial_emb.bias", "radial_emb.means"
        )
        if tensor.dim() == 2:
            tensor = tensor[0] if "radial_emb" in name or "layernorm" in name else tensor.T
        state[name] = tensor
    # Beside the strided matrices: another type, a parameter, and a view into a larger storage.
    bias = "ddpm.dynamics.model.embedding.bias"
    state[bias] = torch.nn.Parameter(torch.cat([torch.ones(3), state[bias]]).double()[3:])
    state["ddpm.schedule.gamma_module.gamma"] = torch.zeros(5, dtype=torch.half)
    checkpoint = {
        "state_dict": state,
        "optimizer_states": [
            {"state": {0: {"step": torch.tensor(7), "seen": torch.tensor([True])}}}
        ],
        "callbacks": {
            "best": torch.tensor(0.5),
            "options": argparse.Namespace(seen={1, 2}),
            "hook": CreatesFileWhenUnpickled(),
        },
        "hyper_parameters": {
            "model_config": {
                "cutoff": 10.0,
                "num_layers": 1,
                "hidden_channels": 8,
                "num_radial": 4,
                "reflect_equiv": True,
            },
            "model": torch.nn.Linear,
        },
    }
    torch.save(checkpoint, HERE / "lightning.ckpt")


def pad_rows(rows):
    return np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows], "i1")


reactions = read_reactions()
write_transition1x(reactions)
write_rgd1(reactions)
write_pickle(reactions, 2, np.asfortranarray, pad_rows)
write_pickle(
    reactions,
    4,
    lambda xyz: xyz.tolist(),
    lambda rows: [list(np.array(row)) for row in rows],
    "GFN2-xTB.energy",
)
write_pickle(
    reactions,
    5,
    lambda xyz: xyz.astype("f4"),
    lambda rows: list(map(np.array, rows)),
    "wB97x_6-31G(d).energy",
)
write_checkpoint()
