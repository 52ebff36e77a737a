"""Write the PyTorch modules, and their outputs, that the tests read. Run it in this directory."""

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import parametrizations, prune

torch.manual_seed(1)
x = torch.randn(2, 3, 3)
runnable = nn.ModuleDict(
    {
        "cell": nn.LSTMCell(3, 2),
        "cell_no_bias": nn.LSTMCell(3, 2, bias=False),
        "no_bias": nn.LSTM(3, 2, 2, bias=False, batch_first=True),
        "projection": nn.LSTM(
            3, 4, 2, proj_size=3, bidirectional=True, batch_first=True
        ),
        "deep": nn.LSTM(3, 1, 11, batch_first=True),
        "in_float16": nn.LSTM(3, 2, batch_first=True).half(),
        "in_bfloat16": nn.LSTM(3, 2, batch_first=True).bfloat16(),
        "in_float64": nn.LSTM(3, 2, batch_first=True).double(),
    }
)
normalized = nn.LSTMCell(3, 2)
normalized.norm = nn.LayerNorm(8)
refused = nn.ModuleDict(
    {
        "gru": nn.GRU(3, 4),
        "gru_cell": nn.GRUCell(3, 4),
        "rnn": nn.RNN(3, 4),
        "pruned": prune.identity(
            prune.identity(nn.LSTM(3, 2), "bias_ih_l0"), "bias_hh_l0"
        ),
        "weight_norm": parametrizations.weight_norm(nn.LSTM(3, 2), "weight_hh_l0"),
        "normalized": normalized,
    }
)
save_file(
    nn.DataParallel(runnable).state_dict() | refused.state_dict(), "modules.safetensors"
)


def output(module: nn.Module) -> torch.Tensor:
    if isinstance(module, nn.LSTM):
        return torch.as_tensor(module(x)[0])
    state, steps = None, []
    for step in x.unbind(1):
        state = module(step, state)
        steps.append(state[0])
    return torch.stack(steps, 1)


outputs = {
    name: output(module.float()).detach().numpy() for name, module in runnable.items()
}
np.savez("outputs.npz", allow_pickle=False, x=x.numpy(), **outputs)
