"""Export small models with tf2onnx, each with Keras's result at another batch size and length.

Needs tensorflow, keras 3, tf_keras and tf2onnx.
"""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
import tf_keras
from tf_keras.layers import LSTM, Bidirectional, Dense, Masking, RepeatVector


def export(name: str, model: Any, x: Any, batch: int | None, steps: int | None) -> None:
    """Write NAME.onnx and, unless the name starts with "refused", NAME.npz."""
    model(x)
    rng = np.random.default_rng(0)
    model.set_weights([rng.uniform(-1, 1, w.shape) for w in model.get_weights()])
    path = Path(__file__).parent / "graphs" / name
    spec = tf.TensorSpec((batch, steps, *x.shape[2:]), name="x")
    function = tf.function(lambda x: model(x))
    tf2onnx.convert.from_function(function, [spec], output_path=f"{path}.onnx")
    if not name.startswith("refused"):
        np.savez(path, y=model(x).numpy(), **{"x" if x.ndim == 3 else "ids": x})


def case(name: str, batch: int | None, steps: int | None, *layers: Any) -> None:
    x = np.random.default_rng(1).normal(size=(4, 5, 3)).astype(np.float32)
    export(
        name, tf_keras.Sequential([tf_keras.Input((None, 3)), *layers]), x, batch, steps
    )


def sequences(**options: Any) -> LSTM:
    return LSTM(3, return_sequences=True, **options)


case("keras-two-way", None, None, Bidirectional(sequences()), Bidirectional(LSTM(3)))
case("keras-average-of-one-step", 1, 1, Bidirectional(LSTM(3), merge_mode="ave"))
case("keras-backwards", None, 3, sequences(go_backwards=True), Dense(3, "softmax"))
case("keras-repeat", 1, 3, LSTM(3, activation="relu"), RepeatVector(3), sequences())
case("refused-masking", None, 3, Masking(), LSTM(3))
words = keras.Sequential([keras.layers.Embedding(7, 3), keras.layers.LSTM(3)])
export("keras3-words", words, np.arange(20).reshape(4, 5) % 7, None, 5)
