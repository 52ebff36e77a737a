#!/usr/bin/env python3
"""Test and time lstmrt's GPU backend beside PyTorch, and write one report."""

import argparse
import gzip
import importlib.util
import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TIME_LIMIT = 460  # seconds for the whole suite

# INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS
SHAPES = {
    "step-128": "32,128,1,1,1,1",
    "step-256x2": "64,256,2,1,1,1",
    "seq-32": "8,32,1,1,1,100",
    "seq-128": "32,128,1,1,1,100",
    "seq-bi-256x2": "128,256,2,2,1,100",
    "seq-512": "512,512,1,1,1,25",
    "batch-50": "10,50,2,1,8,60",
    "batch-128": "32,128,1,1,32,100",
    "batch-512x2": "256,512,2,1,64,50",
}


@dataclass
class Item:
    """One process of the suite. Each has its own, because a device error can last until it ends."""

    name: str
    folder: str
    command: list[str]
    limit: float = 90


def items(shapes: dict[str, str]) -> list[Item]:
    def test(name: str, package: str, pattern: str, *flags: str) -> Item:
        return Item(name, package, ["./test", "-test.run", pattern, *flags])

    survey = ["-test.v", "-survey", " ".join(shapes.values())]
    return [
        Item("versions", ".", ["./lstmrt", "doctor"]),
        test("offsets", "cudnn", "Offsets", "-test.v"),
        test("gradients", "cudnn", "Gradients"),
        test("backend", "cudnn", ".", "-test.skip", "Offsets|Gradients|MayFail"),
        test("auto", "internal/engine", "."),
        test("corpus", "cmd/lstmrt", "CasesOnTheGPU"),
        test("training", "train", "OnTheCard"),
        test("clip", "cudnn", "SurveyClip", *survey),
        test("arguments", "cudnn", "SurveyArguments", *survey),
        test("repeatability", "cudnn", "SurveyRepeatability|SurveyMemory", *survey),
        Item("timing", ".", [sys.executable, "versus_torch.py", json.dumps(shapes)], 240),
        test("algorithms", "cudnn", "SurveyAlgorithms", *survey),
    ]


def environment() -> dict[str, str]:
    """Put the cuDNN and cuBLAS of PyTorch's wheels on the library path, after any already there."""
    wheels = importlib.util.find_spec("nvidia")
    roots = wheels.submodule_search_locations if wheels else None
    folders = [str(lib) for root in roots or [] for lib in sorted(Path(root).glob("*/lib"))]
    path = os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))
    return {**os.environ, "LD_LIBRARY_PATH": path, "LSTMRT_NEED_GPU": "1", "PYTHONUNBUFFERED": "1"}


def unpack_programs() -> None:
    for packed in HERE.rglob("*.gz"):
        program = packed.with_suffix("")
        program.write_bytes(gzip.decompress(packed.read_bytes()))
        program.chmod(0o755)


def run(item: Item, limit: float) -> tuple[str, str]:
    """Return the item's outcome and output."""
    try:
        done = subprocess.run(
            item.command, cwd=HERE / item.folder, env=environment(), timeout=max(limit, 0),
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False,
        )
    except subprocess.TimeoutExpired as late:
        return "TIMED OUT", (late.output or b"").decode(errors="replace")
    except OSError as error:
        return "FAILED", str(error)
    return "FAILED" if done.returncode else "passed", done.stdout.decode(errors="replace")


def heading(versions: str) -> str:
    if "lstmrt stand-in" in versions:
        return "# GPU suite: a rehearsal on the stand-in\n\nNo GPU ran any of this, and the times mean nothing."
    return "# GPU suite\n\nThe stand-in was not used. The section on versions names the card."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--only", nargs="+", choices=[item.name for item in items(SHAPES)], help="run only these items")
    parser.add_argument("--shapes", nargs="+", metavar="SHAPE", help="standard names, or INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS")
    arguments = parser.parse_args()
    shapes = {name: SHAPES.get(name, name) for name in arguments.shapes or SHAPES}

    unpack_programs()
    deadline = time.monotonic() + TIME_LIMIT
    results: dict[str, tuple[str, str]] = {}
    for item in items(shapes):
        if arguments.only and item.name not in ["versions", *arguments.only]:
            continue
        start = time.monotonic()
        outcome, output = run(item, min(item.limit, deadline - start))
        title = f"{item.name}: {outcome} in {time.monotonic() - start:.0f} s"
        print(title, flush=True)
        results[item.name] = outcome, f"## {title}\n\n```\n{output.strip()}\n```"
        sections = [heading(results["versions"][1]), f"C library: {' '.join(platform.libc_ver())}"]
        arguments.report.write_text("\n\n".join(sections + [text for _, text in results.values()]) + "\n")
    print(f"wrote {arguments.report}")
    return 0 if all(outcome == "passed" for outcome, _ in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
