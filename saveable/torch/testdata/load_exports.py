"""Load each export in a directory as its advice says, and run it.

NAME.py is the advice's code for the file NAME, and NAME.npz the input. The output
goes to NAME.out.npz. If NAME.original exists, the export must equal that state dict.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

for code in Path(sys.argv[1]).glob("*.py"):
    file = code.with_suffix("")
    scope: dict[str, Any] = {"FILE": str(file), "safetensors": safetensors}
    exec(code.read_text(encoding="utf-8"), scope)  # noqa: S102
    model = scope["model"]
    if file.suffix == ".pt":
        model.load_state_dict(torch.load(file, weights_only=True, mmap=True))
    original = Path(f"{file}.original")
    if original.exists():
        torch.testing.assert_close(
            model.state_dict(), torch.load(original), rtol=0, atol=0
        )
    with torch.no_grad():
        y = model(torch.from_numpy(np.load(f"{file}.npz")["x"]))
    np.savez(f"{file}.out.npz", y=y.contiguous().numpy())
