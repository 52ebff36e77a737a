"""Check lstmrt against torch.nn.LSTM, then time both from host memory to host memory, in float32."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

ROUNDS = 3
SECONDS = 0.15  # for each contender, shape and round
# Without a card, as in a rehearsal, PyTorch runs on the CPU.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Run = Callable[[], object]


class Case:
    """One shape's model and input."""

    def __init__(self, shape: str) -> None:
        inputs, hidden, layers, directions, batch, steps = map(int, shape.split(","))
        self.lstm = torch.nn.LSTM(inputs, hidden, layers, batch_first=True, bidirectional=directions == 2).to(DEVICE).eval()
        self.x = torch.rand(batch, steps, inputs) * 2 - 1
        # A stream's state stays on the card, which favours PyTorch: lstmrt moves it both ways.
        self.state = tuple(torch.rand(layers * directions, batch, hidden, device=DEVICE) for _ in "hc") if steps == 1 else None

    def plain(self) -> torch.Tensor:
        """The call as users write it."""
        y: torch.Tensor = self.lstm(self.x.to(DEVICE), self.state)[0]
        return y.cpu()

    def pinned(self, graph: bool) -> Run:
        """The call as an expert writes it, with x and y kept in pinned memory."""
        x, y = self.x.pin_memory(), self.plain().contiguous().pin_memory()

        def enqueue() -> None:
            y.copy_(self.lstm(x.to(DEVICE, non_blocking=True), self.state)[0], non_blocking=True)

        recorded = torch.cuda.CUDAGraph()
        if graph:
            with torch.cuda.graph(recorded):
                enqueue()
        launch = recorded.replay if graph else enqueue

        def call() -> object:
            launch()
            torch.cuda.synchronize()
            return x, y  # a graph does not keep them alive

        return call

    def contenders(self) -> dict[str, Run]:
        if DEVICE == "cpu":
            return {"torch": self.plain}
        return {"torch": self.plain, "torch pinned": self.pinned(False), "torch graph": self.pinned(True)}

    def distance(self, folder: Path) -> float:
        """How far lstmrt's y lies from PyTorch's, on the same weights."""
        write_safetensors(folder / "model.safetensors", self.lstm.state_dict())
        np.save(folder / "x.npy", self.x.numpy())
        lstmrt("run", f"{folder}/model.safetensors", "--input", f"{folder}/x.npy", "--output", f"{folder}/y.npz", "--backend", "cudnn")
        return float(np.abs(np.load(folder / "y.npz")["y"] - self.lstm(self.x.to(DEVICE))[0].cpu().numpy()).max())


def write_safetensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    """The machine is only known to have PyTorch, not the safetensors package."""
    header, data = {}, b""
    for name, tensor in tensors.items():
        values = tensor.cpu().numpy().tobytes()
        header[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def lstmrt(*arguments: str) -> str:
    return subprocess.run(["./lstmrt", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def time_lstmrt(shapes: list[str], flags: list[str]) -> list[float]:
    report = lstmrt("bench", "--json", f"--time={SECONDS}s", *flags, *(f"--shape={shape}" for shape in shapes))
    return [result["timings"][0]["seconds"] for result in json.loads(report)["results"]]


def time_torch(call: Run) -> float:
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) < SECONDS:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def measure(shapes: dict[str, str], cases: dict[str, Case]) -> dict[str, dict[str, float]]:
    """Give the median seconds, by shape and contender, of rounds in which all take turns."""
    ours = {
        "lstmrt": ["--backend=cudnn"],
        "lstmrt untuned": ["--backend=cudnn", "--no-gpu-tuning", "--no-gpu-graphs"],
        "lstmrt auto": ["--backend=auto"],
        "lstmrt cpu": ["--backend=cpu"],
    }
    theirs = {name: case.contenders() for name, case in cases.items()}
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in shapes}
    for turn in range(ROUNDS):
        for contender, flags in ours.items():
            if turn == 0 or contender == "lstmrt":
                for name, seconds in zip(shapes, time_lstmrt(list(shapes.values()), flags)):
                    samples[name][contender].append(seconds)
        for name, contenders in theirs.items():
            for contender, call in contenders.items():
                samples[name][contender].append(time_torch(call))
    return {name: {contender: statistics.median(times) for contender, times in row.items()} for name, row in samples.items()}


def print_table(times: dict[str, dict[str, float]], distances: dict[str, float]) -> None:
    columns = list(next(iter(times.values())))
    peers = [column for column in columns if column.startswith("torch")]
    print(f"{'microseconds':20}", *(f"{column:>15}" for column in columns), *(f"{'x ' + peer:>15}" for peer in peers), "  y off by")
    for name, row in times.items():
        ratios = (f"{row[peer] / row['lstmrt']:15.2f}" for peer in peers)
        print(f"{name:20}", *(f"{row[column] * 1e6:15.1f}" for column in columns), *ratios, f"{distances[name]:10.1e}")
    means = (statistics.geometric_mean(row[peer] / row["lstmrt"] for row in times.values()) for peer in peers)
    print(f"{'geometric mean':20}", *(" " * 15 for _ in columns), *(f"{mean:15.2f}" for mean in means))


def main() -> int:
    shapes: dict[str, str] = json.loads(sys.argv[1])
    if DEVICE == "cpu" and "lstmrt stand-in" not in lstmrt("doctor"):
        sys.exit("This PyTorch sees no GPU: install a build for CUDA.")
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the CPU'}, TF32 off")
    cases = {name: Case(shape) for name, shape in shapes.items()}
    with tempfile.TemporaryDirectory() as folder:
        distances = {name: case.distance(Path(folder)) for name, case in cases.items()}
    print_table(measure(shapes, cases), distances)
    return 0 if all(distance <= 1e-5 for distance in distances.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
