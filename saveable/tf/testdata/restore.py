"""Restores exported checkpoints in TensorFlow 1.14, into the graphs that their advice spells.

Reads a JSON list of jobs from the file that its argument names, and prints each one's output.
"""

# TensorFlow 1.14 runs on Python 3.7, which lacks the newer type syntax.
# ruff: noqa: UP006, UP035

import json
import sys
from typing import Any, Dict, List

import numpy as np
import tensorflow as tf
from tensorflow.contrib.cudnn_rnn.python.ops import cudnn_rnn_ops

Job = Dict[str, Any]


def build(job: Job) -> Any:
    """Runs the advice, and returns the graph's output."""
    tf.reset_default_graph()
    x = tf.constant(
        job["X"] or job["IDs"], tf.float32 if job["X"] else tf.int32, job["Shape"]
    )
    names = {"tf": tf, "x": x, "lengths": tf.constant(job["Lengths"], tf.int32)}
    exec(job["Code"], names)  # noqa: S102
    return names["x"]


def run(job: Job) -> List[float]:
    """Restores every variable with a default Saver, and computes."""
    y = build(job)
    with tf.Session() as session:
        tf.train.Saver().restore(session, job["Prefix"])
        return [float(v) for v in session.run(y).ravel()]


def check_opaque(job: Job) -> List[float]:
    """Does what a CPU can for a CudnnLSTM, and returns how far each buffer is from its canonical form."""
    build(job)
    tf.train.Saver()
    graph, reader = tf.get_default_graph(), tf.train.NewCheckpointReader(job["Prefix"])
    saver = next(op for op in graph.get_operations() if op.type == "SaveV2")
    wanted = {name.decode() for name in tf.contrib.util.constant_value(saver.inputs[1])}
    if wanted != set(reader.get_variable_to_shape_map()):
        sys.exit(
            f"a default Saver restores {sorted(wanted)}, but got {reader.debug_string()}"
        )
    distances = []
    for saveable in tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS):
        canonical = [reader.get_tensor(spec.name) for spec in saveable.specs]
        stored = reader.get_tensor(saveable._variables.op.name)
        geometry = saveable._num_layers, saveable._num_units, saveable._input_size
        with tf.Graph().as_default(), tf.Session() as session:
            converter = cudnn_rnn_ops.CudnnParamsFormatConverterLSTM(
                *geometry, direction=saveable._direction
            )
            weights, biases = session.run(
                converter._tf_canonical_to_cu_canonical(
                    [tf.constant(c) for c in canonical]
                )
            )
        flat = np.concatenate([w.ravel() for w in weights])
        # The canonical form has only the sum of a cell's two biases.
        sums = [
            np.reshape(b, (-1, 2, 4 * geometry[1])).sum(1)
            for b in (biases, stored[flat.size :])
        ]
        distances += [
            float(np.abs(flat - stored[: flat.size]).max()),
            float(np.abs(sums[0] - sums[1]).max()),
        ]
    return distances


def main() -> None:
    """Prints the results as JSON."""
    with open(sys.argv[1]) as file:
        jobs = json.load(file)
    print(
        json.dumps(
            [
                check_opaque(job) if "CudnnLSTM" in job["Code"] else run(job)
                for job in jobs
            ]
        )
    )


if __name__ == "__main__":
    main()
