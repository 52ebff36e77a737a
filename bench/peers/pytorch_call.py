"""What writeCall in pytorch.go leaves in a folder, as PyTorch takes it."""

from pathlib import Path

import numpy as np
import torch


def load_lstm(folder: Path) -> torch.nn.LSTM:
    weights = {name.rpartition(".")[2]: value for name, value in torch.load(folder / "model.pt", weights_only=True).items()}
    directions = 2 if "weight_ih_l0_reverse" in weights else 1
    layers = sum(name.startswith("weight_ih") for name in weights) // directions
    lstm = torch.nn.LSTM(weights["weight_ih_l0"].shape[1], weights["weight_hh_l0"].shape[1], layers, bidirectional=directions == 2)
    lstm.load_state_dict(weights)
    return lstm


def load_time_major(folder: Path, name: str) -> torch.Tensor:
    with np.load(folder / "input.npz") as arrays:
        return torch.from_numpy(arrays[name]).transpose(0, 1).contiguous()


def load_state(folder: Path, layers: int) -> tuple[torch.Tensor, ...] | None:
    with np.load(folder / "input.npz") as arrays:
        if "h_0" not in arrays:
            return None
        return tuple(torch.cat([torch.from_numpy(arrays[f"{part}_{k}"]) for k in range(layers)]) for part in "hc")
