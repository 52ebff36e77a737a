"""Check each NAME.onnx in a directory, and run it in ONNX Runtime.

Each array in NAME.npz is an x, whose y goes to NAME.out.npz under the same name.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
for file in Path(sys.argv[1]).glob("*.onnx"):
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file, options)
    inputs = np.load(file.with_suffix(".npz"))
    outputs = {name: session.run(["y"], {"x": x})[0] for name, x in inputs.items()}
    np.savez(file.with_suffix(".out.npz"), **outputs)
