"""Export small models with torch.onnx, each with PyTorch's result at another batch size and length.

Needs torch and onnx; with the argument "dynamo", also onnxscript 0.7 or later.
"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

SIZE = 3  # of features and units, and so of most batches and lengths too


class Model(nn.Module):
    """Spare layers, and a function that connects some of them."""

    def __init__(self, connect: Callable[..., Any], **options: Any) -> None:
        super().__init__()
        self.connect = connect
        self.rnn = nn.LSTM(SIZE, SIZE, **options)
        self.decoder = nn.LSTM(SIZE, SIZE, batch_first=True)
        self.embedding = nn.Embedding(7, SIZE)
        self.fc, self.wide = nn.Linear(SIZE, 2), nn.Linear(2 * SIZE, 2)

    def forward(self, *inputs: Tensor) -> Any:
        return self.connect(self, *inputs)

    def y(self, x: Tensor) -> Tensor:
        return self.rnn(x)[0]

    def h(self, x: Tensor) -> Tensor:
        return self.rnn(x)[1][0]


def last(m: Model, x: Tensor) -> Tensor:
    return m.fc(m.y(x)[:, -1])


def both_final(m: Model, x: Tensor) -> Tensor:
    h = m.h(x)
    return m.wide(torch.cat([h[-2], h[-1]], 1))


def both_ends(m: Model, x: Tensor) -> Tensor:
    y = m.y(x)
    return torch.cat([y[:, -1, :SIZE], y[:, 0, SIZE:]], 1)


def flattened(m: Model, x: Tensor) -> Tensor:
    return m.fc(m.y(x).reshape(-1, SIZE)).view(x.size(0), x.size(1), -1).softmax(-1)


def halves(m: Model, x: Tensor) -> Tensor:
    y = m.y(x)
    return functional.silu(y[..., :SIZE] + y[..., SIZE:])


def zero_state(m: Model, x: Tensor) -> Tensor:
    zeros = torch.zeros(2, x.size(0), SIZE)
    return m.rnn(x, (zeros, zeros))[0]


def packed(m: Model, x: Tensor, lengths: Tensor, in_order: bool = False) -> Tensor:
    y = m.rnn(pack_padded_sequence(x, lengths, True, enforce_sorted=in_order))[0]
    return pad_packed_sequence(y, True)[0]


def sorted_by_hand(m: Model, x: Tensor, lengths: Tensor) -> Tensor:
    lengths, order = lengths.sort(descending=True)
    return packed(m, x[order], lengths, True)[order.sort()[1]]


def left_sorted(m: Model, x: Tensor, lengths: Tensor) -> Tensor:
    lengths, order = lengths.sort(descending=True)
    return packed(m, x[order], lengths, True)


def wrong_lengths(m: Model, x: Tensor, lengths: Tensor) -> Tensor:
    return packed(m, x, lengths.sort(descending=True)[0], True)


def pairs(m: Model, x: Tensor) -> Tensor:
    y = m.h(x)[-1]
    return y.unsqueeze(0) + y.unsqueeze(1)


def case(
    name: str,
    connect: Callable[..., Any],
    shape: tuple[int, int] = (SIZE, SIZE),
    free: bool = False,
    opset: int = 17,
    fold: bool = True,
    **options: Any,
) -> None:
    """Write NAME.onnx and, unless the name starts with "refused", NAME.npz."""
    dynamo = name.startswith("dynamo")
    if dynamo != ("dynamo" in sys.argv):
        return
    torch.manual_seed(0)
    model = Model(connect, **{"batch_first": True, **options}).eval()
    parameters = list(inspect.signature(connect).parameters.values())[1:]
    names = [p.name for p in parameters if p.default is p.empty]

    def draw(batch: int, steps: int) -> dict[str, Tensor]:
        arrays = {
            "x": torch.randn(batch, steps, SIZE),
            "ids": torch.randint(7, (batch, steps)),
            "lengths": (torch.arange(batch) * 2 - 3) % steps + 1,
            "h_0": torch.randn(1, batch, SIZE),
            "c_0": torch.randn(1, batch, SIZE),
        }
        return {name: arrays[name] for name in names}

    path = Path(__file__).parent / "graphs" / name
    axes = {names[0]: {0: "batch", 1: "steps"}, "lengths": {0: "count"}}
    program = torch.onnx.export(
        model,
        tuple(draw(*shape).values()),
        None if dynamo else f"{path}.onnx",
        input_names=names,
        dynamic_axes=axes if free else None,
        opset_version=opset,
        do_constant_folding=fold,
        dynamo=dynamo,
    )
    if program is not None:
        for node in program.model.graph:
            node.metadata_props.clear()  # it holds local paths
        program.save(f"{path}.onnx")
    if not name.startswith("refused"):
        arrays = draw(4, 5)
        y = model(*arrays.values())
        arrays["y"] = (y[-1] if isinstance(y, tuple) else y).detach().contiguous()
        np.savez(path, allow_pickle=False, **{k: v.numpy() for k, v in arrays.items()})


TWO_WAY: dict[str, Any] = {"bidirectional": True, "num_layers": 2}
case("last", last, opset=9)
case("last-of-one-step", last, (1, 1), num_layers=2)
case("last-unfolded", last, free=True, fold=False, opset=12)
case("time-major", lambda m, x: m.fc(m.y(x.transpose(0, 1))[-1]), batch_first=False)
case("backward-final", lambda m, x: m.fc(m.h(x)[-1]), (1, 4), **TWO_WAY)
case("both-final", both_final, (2, 2), **TWO_WAY)
case("both-ends", both_ends, free=True, **TWO_WAY)
case("both-ends-of-one-step", both_ends, (1, 1), bidirectional=True)
case("summed-final", lambda m, x: m.h(x).sum(0), bidirectional=True)
case("flattened", flattened, free=True, opset=11, fold=False)
case("halves", halves, bidirectional=True)
case("flipped-one-step", lambda m, x: m.y(x.flip(1)).flip(1), (SIZE, 1))
case("scaled", lambda m, x: (last(m, (x - 0.5) / 2) * 3).log_softmax(1)[:, 0])
case("words", lambda m, ids: m.fc(m.y(m.embedding(ids))), free=True, fold=False)
case("repeat", lambda m, x: m.decoder(m.h(x)[-1][:, None].repeat(1, SIZE, 1))[0])
case("two-outputs", lambda m, x: (y := m.y(x), m.fc(y)))
case("zero-state", zero_state, num_layers=2)
case("given-state", lambda m, x, h_0, c_0: m.fc(m.rnn(x, (h_0, c_0))[0]), (1, 1))
case("packed", packed, free=True, bidirectional=True)
case("packed-fixed", packed, num_layers=2)
case("packed-alone", packed, (1, SIZE))
case("sorted-by-hand", sorted_by_hand, free=True)
case("dynamo-last", last, opset=20, num_layers=2)
case("dynamo-both-final", both_final, (1, 4), opset=20, bidirectional=True)
case("refused-left-sorted", left_sorted)
case("refused-wrong-lengths", wrong_lengths)
case("refused-padding", lambda m, x, lengths: packed(m, x, lengths)[:, -1])
case("refused-pairs", pairs, free=True)
case("refused-pooling", lambda m, x: m.y(x).mean(1), (SIZE, 1))
case("refused-softmax-of-steps", lambda m, x: m.y(x).softmax(1))
case("refused-mixed-batch", lambda m, x: m.h(x).view(SIZE, -1), bidirectional=True)
case("refused-residual", lambda m, x: m.y(x) + x)
case("refused-cell-state", lambda m, x: m.fc(m.rnn(x)[1][1][-1]))
case("refused-state", lambda m, x: m.rnn(x, (torch.ones(1, SIZE, SIZE),) * 2)[0])
case("refused-decoder", lambda m, x: m.decoder(x, m.rnn(x)[1])[0])
case("refused-normalization", lambda m, x: functional.layer_norm(m.y(x), [SIZE]))
