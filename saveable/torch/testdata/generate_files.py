"""Save one model in the many ways that people do, into files/. Run it in this directory."""

import argparse
import copy
import os
import pickle
import zipfile
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch
from safetensors.torch import save_file, save_model
from torch import nn
from torch.nn.utils import prune, spectral_norm, weight_norm

StateDict = dict[str, torch.Tensor]


class Model(nn.Module):
    """A language model whose head is tied to its embedding."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(5, 2)
        self.rnn = nn.LSTM(2, 3, proj_size=2, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(2, 5))
        self.head[1].weight = self.embedding.weight

    def forward(self, ids: torch.Tensor) -> Any:
        return self.head(self.rnn(self.embedding(ids))[0])


class OwnCell(nn.Module):
    """Has the tensors of nn.LSTMCell, and may compute anything with them."""

    def __init__(self) -> None:
        super().__init__()
        self.weight_ih = nn.Parameter(torch.zeros(4, 1))
        self.weight_hh = nn.Parameter(torch.zeros(4, 1))


class Sub(torch.Tensor):
    """A tensor subclass."""


def each(change: Callable[[torch.Tensor], torch.Tensor]) -> StateDict:
    return {name: change(t) for name, t in state.items()}


def strided(t: torch.Tensor) -> torch.Tensor:
    """The same values, column-major and with gaps, some way into a storage."""
    wide = torch.zeros([2 * size + 1 for size in reversed(t.shape)])
    view = wide[1::2] if t.dim() == 1 else wide[1::2, 1::2].T
    return view.copy_(t)


def rezip(source: str, target: str, change: Callable[[str, bytes], bytes]) -> None:
    with (
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))


def big_endian(name: str, data: bytes) -> bytes:
    if "/data/" in name:
        return np.frombuffer(data, "<f4").astype(">f4").tobytes()
    return b"big" if name.endswith("/byteorder") else data


def save_legacy(value: object, name: str) -> None:
    """Leaves out the source of each module's class, which the format would copy."""
    source = ["class Source: ..."], 1, "source.py"
    with mock.patch("torch.serialization.get_source_lines_and_file", lambda _: source):
        torch.save(value, name, _use_new_zipfile_serialization=False)


os.chdir("files")
torch.manual_seed(1)
model, other = Model().eval(), Model().eval()
ids = torch.randint(5, (2, 3))
optimizer = torch.optim.Adam(model.parameters())
model(ids).sum().backward()
optimizer.step()
state = model.state_dict()
cycle: list[object] = []
cycle.append(cycle)

torch.save(state, "plain.pt")
save_legacy(state, "legacy.pt")
for protocol in 3, 4, 5:
    torch.save(state, f"protocol{protocol}.pt", pickle_protocol=protocol)
with open("pickle-dump.pkl", "wb") as out:
    pickle.dump(state, out)
torch.save(each(strided), "strided.pt")
torch.save(each(lambda t: t.as_subclass(Sub)), "subclass.pt")
rezip("plain.pt", "big-endian.pt", big_endian)
assert torch.load("big-endian.pt")["rnn.bias_ih_l0"].equal(state["rnn.bias_ih_l0"])
save_model(model, "tied.safetensors")
torch.save(nn.DataParallel(torch.compile(model)).state_dict(), "wrapped.pt")
torch.save((7, [state]), "tuple.pt")
torch.save(
    {
        "model_state_dict": state,
        "optimizer": optimizer.state_dict(),
        "criterion": nn.CrossEntropyLoss(torch.ones(5)).state_dict(),
        "rng": torch.zeros(4, dtype=torch.uint8),
        "mean": torch.zeros(2, 2),
        "args": argparse.Namespace(device=torch.device("cpu"), best=np.float64(1)),
        "history": np.arange(3),
        "cycle": cycle,
    },
    "training.pt",
)
torch.save(
    {
        "pytorch-lightning_version": "2.5.0",
        "state_dict": state,
        "optimizer_states": [optimizer.state_dict()],
        "hyper_parameters": {"rnn": model.rnn},
    },
    "lightning.ckpt",
)
torch.save({"model": state, "ema": other.state_dict()}, "ema.pt")
torch.save(
    {"model": model.rnn.state_dict(), "head": model.head.state_dict()}, "head.pt"
)
torch.save({name: m.state_dict() for name, m in model.named_children()}, "parts.pt")

whole = copy.deepcopy(model)
whole.register_buffer("cache", torch.zeros(2, 2), persistent=False)
object.__setattr__(whole.rnn, "owner", whole)
torch.save(whole, "whole.pt")
torch.save(
    {"model": whole, "state_dict": whole.state_dict()},
    "whole-twice.pt",
    pickle_protocol=4,
)
save_legacy(nn.ModuleDict(dict(model.named_children())), "whole-legacy.pt")

layers = nn.ModuleList(
    [nn.LSTM(2, 3, batch_first=True), nn.LSTM(3, 1, batch_first=True)]
)
torch.save(
    nn.ModuleDict({"embedding": model.embedding, "rnns": layers}).state_dict(),
    "list.pt",
)

lstm = nn.LSTM(2, 1)
raw = lstm.state_dict()
refused = {
    "gru": nn.GRU(2, 4),
    "own": OwnCell(),
    "pruned": prune.identity(nn.LSTM(2, 1), "weight_hh_l0"),
    "normed": weight_norm(nn.LSTM(2, 1), "weight_hh_l0"),
    "spectral": spectral_norm(nn.LSTM(2, 1), "weight_hh_l0"),
    "meta": nn.LSTM(2, 1, device="meta"),
    "lstm": lstm,
    "bounded": nn.Embedding(3, 2, max_norm=1),
    "bag": nn.EmbeddingBag(3, 2),
    "fc": prune.identity(nn.Linear(1, 1), "bias"),
}
torch.save(nn.ModuleDict(refused), "refused.pt")
torch.save(
    {"rnn.weight_hh_l0_raw": raw["weight_hh_l0"]}
    | lstm.state_dict(prefix="rnn.module."),
    "weight-drop.pt",
)
torch.save(raw | {"weight_hh_l0": raw["weight_hh_l0"].to_sparse()}, "sparse.pt")
torch.save({name: t.long() for name, t in raw.items()}, "integers.pt")
huge = torch.zeros(1).expand(1 << 16, 1 << 14)
torch.save({"weight_ih_l0": huge[:, :1], "weight_hh_l0": huge}, "huge.pt")
quantized = torch.ao.quantization.quantize_dynamic(nn.Sequential(lstm), {nn.LSTM})
torch.save(quantized.state_dict(), "quantized.pt")
torch.save(quantized, "quantized-whole.pt")
torch.jit.save(torch.jit.trace(nn.ReLU(), torch.zeros(1)), "script.pt")
torch.export.save(torch.export.export(nn.ReLU(), (torch.zeros(1),)), "exported.pt2")
# Both record where their code was, and the tests need only the members' names.
for archive in "script.pt", "exported.pt2":
    rezip(archive, "emptied", lambda name, data: b"")
    os.replace("emptied", archive)

kinds = "e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"
every_byte = torch.arange(256, dtype=torch.uint8)[:, None]
float8 = {
    kind: every_byte.clone().view(getattr(torch, "float8_" + kind)) for kind in kinds
}
float8_file = nn.LSTM(1, 1).state_dict() | {k + ".weight": t for k, t in float8.items()}
torch.save(float8_file, "float8.pt")
save_file(
    {k: t for k, t in float8_file.items() if "fnuz" not in k}, "float8.safetensors"
)

torch.serialization.set_crc32_options(False)
torch.save(state, "no-checksums.pt")

outputs = {
    "ids": ids,
    "y": model(ids),
    "ema": other(ids),
    "list": layers[1](layers[0](model.embedding(ids))[0])[0],
} | {kind: t.float() for kind, t in float8.items()}
np.savez(
    "outputs.npz",
    allow_pickle=False,
    **{k: t.detach().numpy() for k, t in outputs.items()},
)
