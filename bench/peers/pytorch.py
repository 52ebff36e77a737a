"""Run FOLDER's model.pt on its input.npz into output.npz, on THREADS threads, then time that call."""

import sys
from pathlib import Path

import numpy as np
import torch
from pytorch_call import load_lstm, load_state, load_time_major
from worker import take_orders

folder = Path(sys.argv[1])
torch.set_num_threads(int(sys.argv[2]))

lstm = load_lstm(folder).eval()
directions = 2 if lstm.bidirectional else 1

with torch.inference_mode():
    x, state = load_time_major(folder, "x"), load_state(folder, lstm.num_layers)
    y, final = lstm(x, state)
    results = {f"{part}_{k}": layer.numpy() for part, whole in zip("hc", final) for k, layer in enumerate(whole.split(directions))}
    np.savez(folder / "output.npz", y=y.transpose(0, 1).contiguous().numpy(), **results)
    take_orders(lambda: lstm(x, state))
