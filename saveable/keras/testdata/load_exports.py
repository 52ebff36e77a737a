"""Runs DIRECTORY/N.keras in Keras 3 on entry N of DIRECTORY/inputs.json, and prints the results."""

import json
import sys
from pathlib import Path

import keras
import numpy as np

directory = Path(sys.argv[1])
results = []
for i, given in enumerate(json.loads((directory / "inputs.json").read_text())):
    model = keras.saving.load_model(directory / f"{i}.keras")
    shape = (given["Batch"], given["Steps"])
    if given["IDs"]:
        x = np.array(given["IDs"], "int32").reshape(shape)
    else:
        x = np.array(given["X"], "float32").reshape(*shape, -1)
    y = np.asarray(model(x))
    names = [layer.name for layer in model.layers]
    results.append({"Y": y.ravel().tolist(), "Shape": y.shape, "Names": names})
json.dump(results, sys.stdout)
