"""Run FOLDER's model.pt on its input.npz into output.npz, on THREADS threads, then time that call."""

import sys
from pathlib import Path

import numpy as np
import torch
from worker import take_orders

folder = Path(sys.argv[1])
torch.set_num_threads(int(sys.argv[2]))

weights = {name.rpartition(".")[2]: value for name, value in torch.load(folder / "model.pt", weights_only=True).items()}
directions = 2 if "weight_ih_l0_reverse" in weights else 1
layers = sum(name.startswith("weight_ih") for name in weights) // directions
lstm = torch.nn.LSTM(weights["weight_ih_l0"].shape[1], weights["weight_hh_l0"].shape[1], layers, bidirectional=directions == 2)
lstm.load_state_dict(weights)
lstm.eval()

with np.load(folder / "input.npz") as arrays, torch.inference_mode():
    x = torch.from_numpy(arrays["x"]).transpose(0, 1).contiguous()
    state = None
    if "h_0" in arrays:
        state = tuple(torch.cat([torch.from_numpy(arrays[f"{part}_{k}"]) for k in range(layers)]) for part in "hc")
    y, final = lstm(x, state)
    results = {f"{part}_{k}": layer.numpy() for part, whole in zip("hc", final) for k, layer in enumerate(whole.split(directions))}
    np.savez(folder / "output.npz", y=y.transpose(0, 1).contiguous().numpy(), **results)
    take_orders(lambda: lstm(x, state))
