"""Writes pytorch.zip: short runs of PyTorch in float64, for package train to repeat.

Run it in this directory with PyTorch and safetensors.
"""

import copy
import itertools
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

COUNT, TIME, FEATURES, HIDDEN, OUTPUTS, STEPS = 5, 7, 2, 4, 3, 8
LENGTHS = torch.tensor([7, 2, 5, 6, 4])
ADAM = {"algorithm": "adam", "rate": 0.01, "beta1": 0.8, "beta2": 0.99, "epsilon": 1e-4}
SGD = {"algorithm": "sgd", "rate": 0.2}
PLAIN = {"loss": "mse", "optimizer": ADAM, "batch_size": 2, "in_order": True}
ENTROPY = {"loss": "cross-entropy"}

# The end of the chain, the kind of target, whether it is for every step, and the recipe.
RUNS: dict[str, tuple[str, str, bool, dict[str, Any]]] = {
    "sgd": ("", "values", True, {"optimizer": SGD}),
    "momentum": ("", "values", True, {"optimizer": {**SGD, "momentum": 0.9, "weight_decay": 0.1}}),
    "adam-decay": ("", "values", False, {"optimizer": {**ADAM, "weight_decay": 0.1}}),
    "adamw": (",last", "values", False, {"optimizer": {**ADAM, "algorithm": "adamw", "weight_decay": 0.5}}),
    "clip": ("", "values", True, {"optimizer": SGD, "clip_norm": 0.5}),
    "frozen-clip": ("", "values", True, {"optimizer": SGD, "clip_norm": 0.1, "frozen": ["lstm"]}),
    "mse-sigmoid": (",sigmoid", "values", True, {}),
    "logits": ("", "classes", True, ENTROPY),
    "softmax-last": (",softmax,last", "classes", False, ENTROPY),
    "log-softmax": (",log-softmax", "distribution", True, ENTROPY),
    "sigmoid": (",last,sigmoid", "labels", False, ENTROPY),
    "truncated": (",softmax", "classes", True, {**ENTROPY, "truncate": 3}),
    "truncated-last": (",last", "values", False, {"truncate": 3}),
    "validation": ("", "values", True, {"truncate": 4, "validation": 0.4}),
}


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(FEATURES, HIDDEN, 2, batch_first=True)
        self.fc = nn.Linear(HIDDEN, OUTPUTS)


def make_optimizer(net: Net, recipe: dict[str, Any]) -> torch.optim.Optimizer:
    net.lstm.requires_grad_("frozen" not in recipe)
    o = recipe["optimizer"]
    shared = {"lr": o["rate"], "weight_decay": o.get("weight_decay", 0)}
    if o["algorithm"] == "sgd":
        return torch.optim.SGD(net.parameters(), momentum=o.get("momentum", 0), **shared)
    kind = torch.optim.AdamW if o["algorithm"] == "adamw" else torch.optim.Adam
    return kind(net.parameters(), betas=(o["beta1"], o["beta2"]), eps=o["epsilon"], **shared)


def make_target(kind: str, every_step: bool) -> Tensor:
    values = torch.randn(COUNT, TIME, OUTPUTS) if every_step else torch.randn(COUNT, OUTPUTS)
    if kind == "classes":
        return values.argmax(-1)
    return {"values": values, "distribution": values.softmax(-1), "labels": values.sigmoid()}[kind].double()


class Run:
    def __init__(self, net: Net, data: dict[str, Tensor], name: str) -> None:
        self.end, self.kind, self.every_step, changes = RUNS[name]
        self.net, self.data, self.recipe = copy.deepcopy(net).double(), data, {**PLAIN, **changes}
        self.target = make_target(self.kind, self.every_step)

    def loss(self, y: Tensor, target: Tensor) -> Tensor:
        if self.kind == "values":
            return functional.mse_loss(y.sigmoid() if "sigmoid" in self.end else y, target)
        if self.kind == "labels":
            return functional.binary_cross_entropy_with_logits(y, target)
        return functional.cross_entropy(y, target)

    def losses(self, rows: slice, window: int) -> Iterator[Tensor]:
        """Gives the loss of each window of a batch that holds a target."""
        state = (self.data["h"][:, rows].double(), self.data["c"][:, rows].double())
        for start in range(0, TIME, window):
            span = slice(start, start + window)
            h, state = self.net.lstm(self.data["x"][rows, span].double(), state)
            state = (state[0].detach(), state[1].detach())
            times, last = torch.arange(TIME)[span], LENGTHS[rows, None] - 1
            scored = times <= last if self.every_step else times == last
            target = self.target[rows, span][scored] if self.every_step else self.target[rows][scored.any(1)]
            if scored.any():
                yield self.loss(self.net.fc(h)[scored], target)

    def train(self) -> dict[str, Any]:
        recipe, optimizer = self.recipe, make_optimizer(self.net, self.recipe)
        kept, size = COUNT - round(COUNT * recipe.get("validation", 0)), recipe["batch_size"]
        batches = itertools.cycle([slice(first, min(first + size, kept)) for first in range(0, kept, size)])
        windows = (loss for rows in batches for loss in self.losses(rows, recipe.get("truncate", TIME)))
        losses = []
        for loss in itertools.islice(windows, STEPS):
            optimizer.zero_grad()
            loss.backward()
            if "clip_norm" in recipe:
                nn.utils.clip_grad_norm_(self.net.parameters(), recipe["clip_norm"])
            optimizer.step()
            losses.append(loss.item())
        states = [{"H": flat(h), "C": flat(c)} for h, c in zip(self.data["h"], self.data["c"])]
        data = {"X": flat(self.data["x"]), "Batch": COUNT, "Steps": TIME, "Lengths": flat(LENGTHS), "State": states}
        data["Classes" if self.kind == "classes" else "Targets"] = flat(self.target)
        result = {"chain": "lstm,dense:fc" + self.end, "recipe": recipe, "data": data, "losses": losses}
        if kept < COUNT:
            result["validation"] = next(self.losses(slice(kept, COUNT), TIME)).item()
        return result


def flat(values: Tensor) -> list[float]:
    return values.flatten().tolist()


def main() -> None:
    torch.manual_seed(1)
    net = Net()
    data = {"x": torch.randn(COUNT, TIME, FEATURES), "h": torch.randn(2, COUNT, HIDDEN), "c": torch.randn(2, COUNT, HIDDEN)}
    with zipfile.ZipFile("pytorch.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("start.safetensors", save(net.state_dict()))
        for name in RUNS:
            run = Run(net, data, name)
            archive.writestr(f"{name}/run.json", json.dumps(run.train()))
            archive.writestr(f"{name}/end.safetensors", save(run.net.float().state_dict()))


if __name__ == "__main__":
    main()
