"""Train FOLDER's model.pt on its input.npz, on THREADS threads at RATE. Print the losses of STEPS steps, then time a step."""

import sys
from pathlib import Path

import torch
from pytorch_call import load_lstm, load_state, load_time_major
from worker import take_orders

folder = Path(sys.argv[1])
torch.set_num_threads(int(sys.argv[2]))
torch.set_flush_denormal(True)

lstm = load_lstm(folder)
x, target, state = load_time_major(folder, "x"), load_time_major(folder, "target"), load_state(folder, lstm.num_layers)
optimizer = torch.optim.Adam(lstm.parameters(), lr=float(sys.argv[3]), fused=True)


def step() -> float:
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(lstm(x, state)[0], target)
    loss.backward()
    optimizer.step()
    return loss.item()


for _ in range(int(sys.argv[4])):
    print(step(), flush=True)
take_orders(step)
