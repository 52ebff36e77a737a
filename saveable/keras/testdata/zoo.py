"""Saves models as users write them, in every container, with Keras's own predictions.

Usage: zoo.py keras3|keras2|tf1 DIRECTORY [NAME...]

DIRECTORY/zoo.json lists the files. Each must run, or be refused with the words given.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

FLAVOR, DIRECTORY, *ONLY = sys.argv[1:]
keras: Any = importlib.import_module(
    {"keras3": "keras", "keras2": "tf_keras", "tf1": "tensorflow.keras"}[FLAVOR]
)
L = keras.layers
BATCH, STEPS, FEATURES, WORDS = 5, 6, 3, 11
SEQUENCE, IDS = (STEPS, FEATURES), (STEPS,)
# Masked steps at the start, in the middle, at the end, everywhere and nowhere.
MASKED = np.array(
    [
        [c == "0" for c in row]
        for row in ["001111", "110101", "111000", "000000", "111111"]
    ]
)
rng = np.random.RandomState(1)


class Model(NamedTuple):
    build: Callable[[], Any]
    refusal: str = ""
    flavors: str = "keras3 keras2 tf1"
    chain: str = ""  # if set, its weights alone are saved too
    time_major: bool = False
    tolerance: float = 1e-5  # more only where Keras computes in 16 bits
    never: str = (
        ""  # the containers that Keras cannot save it in, or that lose something
    )


def stack(*layers: Any, shape: Any = SEQUENCE) -> Any:
    return keras.Sequential([L.InputLayer(shape), *layers])


def graph(*layers: Any, shape: Any = SEQUENCE) -> Any:
    x = y = keras.Input(shape)
    for layer in layers:
        y = layer(y)
    return keras.Model(x, y)


def seq(units: int = 3, **settings: Any) -> Any:
    return L.LSTM(units, return_sequences=True, **settings)


def words() -> Any:
    return L.Embedding(WORDS, 3, mask_zero=True)


def cells(*units: int) -> list[Any]:
    return [L.LSTMCell(n) for n in units]


def frozen(layer: Any) -> Any:
    layer.trainable = False
    return layer


def half_frozen(half: str) -> Any:
    model = stack(L.Bidirectional(seq()))
    frozen(getattr(model.layers[0], half))
    return model


def twice(layer: Any) -> Any:
    return graph(seq(), layer, seq(), layer)


def reused() -> Any:
    """The second of two models that are made of the same layers."""
    layers = [L.Masking(), seq(), stack(L.LSTM(3)), L.Dense(3)]
    graph(*layers)
    return graph(*layers)


def own_mask() -> Any:
    x = keras.Input(SEQUENCE)
    mask = L.Lambda(lambda v: v[:, :, 0] > 0, output_shape=IDS)(x)
    return keras.Model(x, L.LSTM(3)(x, mask=mask))


def given_mask() -> Any:
    x, embedding = keras.Input(IDS), words()
    return keras.Model(x, L.LSTM(3)(embedding(x), mask=embedding.compute_mask(x)))


def encoder_decoder() -> Any:
    x = keras.Input(SEQUENCE)
    _, h, c = L.LSTM(3, return_state=True)(x)
    return keras.Model(x, seq()(x, initial_state=[h, c]))


def state_inputs() -> Any:
    x, h, c = keras.Input(SEQUENCE), keras.Input((3,)), keras.Input((3,))
    return keras.Model([x, h, c], seq()(x, initial_state=[h, c]))


def predict(model: Any, x: Any) -> Any:
    """Any inputs after the first are states, which get zeros."""
    states = [
        np.zeros((BATCH, 3), "float32")
        for _ in (getattr(model, "inputs", None) or [])[1:]
    ]
    if FLAVOR == "tf1":
        return model.predict_on_batch([x, *states])
    return np.asarray(
        model([tf.constant(v) for v in [x, *states]] if states else tf.constant(x))
    )


def policy(name: str) -> Any:
    return stack(L.LSTM(3, dtype=name), L.Dense(2, dtype="float32"))


class Attention(keras.layers.Layer):
    def call(self, x: Any) -> Any:
        return x * 2


class Subclass(keras.Model):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.head = L.Dense(2, name="head")
        self.rnns = [L.Bidirectional(seq(), name="lower"), seq(name="upper")]

    def call(self, x: Any) -> Any:
        return self.head(self.rnns[1](self.rnns[0](x)))


def trained(model: Any) -> Any:
    model.compile("adam", "mse", metrics=["mae"])
    model.train_on_batch(np.ones((1, *SEQUENCE)), np.ones((1, 2)))
    return model


def named_ends() -> Any:
    x = keras.Input(SEQUENCE, name="x")
    return keras.Model([x], [L.Dense(2)(L.LSTM(3)(L.Masking()(x)))])


def first_cell_frozen() -> Any:
    model = stack(L.RNN(cells(3, 3, 3)))
    frozen(model.layers[0].cell.cells[0])
    return model


def tuned() -> Any:
    model = stack(words(), L.LSTM(3), L.Dense(2), shape=IDS)
    for layer in model.layers[::2]:
        layer.enable_lora(1)
    return model


NEW = "keras3 keras2"
MODELS: dict[str, Model] = {
    "nested": Model(lambda: stack(stack(seq(), graph(seq(), L.Dense(3))), graph(L.LSTM(3), L.Dense(3)), L.Dense(2))),
    "nested-in-graph": Model(lambda: graph(graph(seq(), seq()), stack(L.Bidirectional(seq()), L.Dense(3)), L.LSTM(2))),
    "nested-frozen": Model(lambda: stack(stack(frozen(seq()), seq(), frozen(L.Dense(3)), L.Dense(3)), L.LSTM(3))),
    "nested-all-frozen": Model(lambda: stack(frozen(stack(seq(), L.Dense(3), seq())), L.LSTM(3))),
    "nested-same-names": Model(lambda: stack(stack(seq(name="a"), seq(name="b")), stack(seq(name="b"), seq(name="a"))), flavors="keras3"),
    "nested-cells-frozen": Model(lambda: stack(stack(frozen(L.RNN(cells(3, 3), return_sequences=True)), L.Bidirectional(seq()), L.TimeDistributed(L.Dense(3))))),
    "nested-mask-in": Model(lambda: stack(L.Masking(), stack(seq(), seq()), graph(seq()), L.LSTM(2))),
    "nested-mask-in-graph": Model(lambda: graph(L.Masking(), graph(seq(), seq()), stack(seq()), L.LSTM(2))),
    "nested-mask-out": Model(lambda: stack(stack(words(), seq(), shape=IDS), L.LSTM(2), shape=IDS)),
    "nested-mask-out-graph": Model(lambda: graph(graph(words(), seq(), shape=IDS), L.LSTM(2), shape=IDS)),
    "reused": Model(reused),
    "twelve": Model(lambda: stack(*[seq() for _ in range(12)])),
    "no-input-shape": Model(lambda: keras.Sequential([L.Masking(), seq(), L.LSTM(2), L.Dense(2)]), flavors=NEW),
    "free-length": Model(lambda: graph(words(), L.Bidirectional(seq()), L.LSTM(2), shape=(None,))),
    "forward-frozen": Model(lambda: half_frozen("forward_layer")),
    "backward-frozen": Model(lambda: half_frozen("backward_layer")),
    "mask-dense": Model(lambda: stack(L.Masking(), L.Dense(4, activation="tanh"), seq(), L.Dense(2, activation="softmax"))),
    "mask-late": Model(lambda: graph(L.Dense(3, use_bias=False), L.Masking(), seq(), L.LSTM(2))),
    "mask-twice": Model(lambda: stack(words(), L.Bidirectional(seq()), L.Masking(), seq(), shape=IDS)),
    "mask-replaced": Model(lambda: graph(words(), L.Masking(), seq(), shape=IDS)),
    "mask-before-ids": Model(lambda: stack(L.Masking(), L.Embedding(WORDS, 3), seq(), shape=IDS)),
    "mask-before-masked-ids": Model(lambda: stack(L.Masking(), words(), seq(), shape=IDS)),
    "mask-noise": Model(lambda: stack(words(), L.SpatialDropout1D(0.2), L.GaussianNoise(1.0), L.GaussianDropout(0.1), L.AlphaDropout(0.1), L.ActivityRegularization(0.1), L.Dropout(0.5), seq(dropout=0.2, recurrent_dropout=0.2), shape=IDS)),
    "mask-identity": Model(lambda: stack(words(), L.Identity(), seq(), shape=IDS), flavors="keras3"),
    "mask-old-identity": Model(lambda: stack(words(), L.Identity(), seq(), shape=IDS), "Identity", "keras2"),
    "mask-activations": Model(lambda: stack(words(), L.LeakyReLU(0.1), L.ELU(0.7), L.Activation("tanh"), seq(), shape=IDS)),
    "mask-relu": Model(lambda: stack(words(), L.ReLU(), seq(), shape=IDS), flavors=NEW),
    "mask-distributed": Model(lambda: stack(words(), L.TimeDistributed(L.Dense(3)), seq(), L.TimeDistributed(L.Dense(2, activation="softmax")), shape=IDS)),
    "mask-distributed-graph": Model(lambda: graph(words(), L.TimeDistributed(L.Dense(3)), seq(), L.TimeDistributed(L.Dropout(0.1)), seq(), shape=IDS)),
    "mask-distributed-model": Model(lambda: stack(L.Masking(), L.TimeDistributed(stack(L.Dense(3), L.Dense(3), shape=(3,))), seq())),
    "mask-distributed-softmax": Model(lambda: stack(L.Masking(), seq(), L.TimeDistributed(L.Softmax())), "Softmax", NEW),
    "mask-softmax": Model(lambda: stack(L.Masking(), seq(STEPS), L.Softmax()), "Softmax", "keras3"),
    "mask-reshape": Model(lambda: stack(L.Masking(), L.Reshape(SEQUENCE), seq()), "Reshape", NEW),
    "mask-zero-output": Model(lambda: stack(L.Masking(), seq(zero_output_for_mask=True), L.LSTM(2, zero_output_for_mask=True))),
    "mask-backwards": Model(lambda: stack(L.Masking(), seq(go_backwards=True), L.Dense(2))),
    "mask-backwards-last": Model(lambda: stack(L.Masking(), L.LSTM(3, go_backwards=True))),
    "mask-backwards-stacked": Model(lambda: stack(L.Masking(), seq(go_backwards=True), seq()), "go_backwards"),
    "mask-unrolled": Model(lambda: stack(L.Masking(), seq(unroll=True, zero_output_for_mask=True), L.Bidirectional(L.LSTM(2, unroll=True)))),
    "mask-unrolled-bidirectional": Model(lambda: stack(L.Masking(), L.Bidirectional(seq(unroll=True))), "unroll"),
    "mask-old-softmax": Model(lambda: stack(L.Masking(), seq(), L.Softmax()), flavors="tf1"),
    "mask-nested-dropout": Model(lambda: graph(L.Masking(), stack(L.Dropout(0.1)), graph(L.Dense(3)), seq())),
    "mask-repeat-distributed": Model(lambda: graph(L.Masking(), L.Bidirectional(L.LSTM(3)), L.RepeatVector(STEPS), L.Bidirectional(seq()))),
    "mask-state": Model(lambda: graph(L.Masking(), lambda x: L.Bidirectional(seq(return_state=True))(x)[0], seq())),
    "mask-given": Model(given_mask, flavors="keras3"),
    "named-ends": Model(named_ends),
    "first-cell-frozen": Model(first_cell_frozen),
    "lora": Model(tuned, flavors="keras3", never=".h5"),
    "lora-apart": Model(tuned, "LoRA", "keras3", never=".keras -unzipped"),
    "trained": Model(lambda: trained(stack(seq(dropout=0.1, recurrent_activation="sigmoid", name="a"), L.Dropout(0.1), L.LSTM(3, recurrent_activation="sigmoid", name="b"), L.Dense(2, name="c"))), chain="lstm:a,lstm:b,final,dense:c"),
    "subclass": Model(Subclass, "--chain", NEW, "lstm:lower,lstm:upper,dense:head", never=".h5 -objects"),
    "mixed-precision": Model(lambda: policy("mixed_float16"), flavors=NEW, tolerance=0.005),
    "float16": Model(lambda: policy("float16"), flavors=NEW, tolerance=0.005),
    "mask-autoencoder": Model(lambda: stack(L.Masking(), L.LSTM(3), L.RepeatVector(4), seq(), L.TimeDistributed(L.Dense(3)))),
    "mask-last-step": Model(lambda: graph(L.Masking(), L.Bidirectional(seq()), lambda y: y[:, -1], L.Dense(2)), flavors=NEW),
    "mask-cells": Model(lambda: stack(L.Masking(), L.RNN(cells(4, 3), return_sequences=True), L.RNN(cells(2, 3)))),
    "mask-own": Model(own_mask, "mask", "keras3"),
    "mask-bidirectional-backwards": Model(lambda: stack(L.Masking(), L.Bidirectional(seq(go_backwards=True))), flavors="keras2 tf1"),
    # TensorFlow 1.14's file cannot be told from 1.13's, which computes otherwise.
    "mask-bidirectional-zero-output": Model(lambda: stack(L.Masking(), L.Bidirectional(L.LSTM(3, zero_output_for_mask=True))), "TensorFlow 1.13" if FLAVOR == "tf1" else ""),
    "bidirectional-backwards-last": Model(lambda: stack(L.Bidirectional(L.LSTM(3, go_backwards=True))), flavors="keras2 tf1"),
    "bidirectional-cells": Model(lambda: stack(L.Masking(), L.Bidirectional(L.RNN(cells(4, 3), return_sequences=True)), L.Bidirectional(L.RNN(L.LSTMCell(2))))),
    "backward-layer": Model(lambda: stack(L.Bidirectional(seq(), backward_layer=seq(go_backwards=True, activation="relu", use_bias=False)))),
    "backward-layer-named": Model(lambda: stack(stack(L.Bidirectional(seq(name="z"), backward_layer=seq(go_backwards=True, name="a")), seq()))),
    "backward-layer-wider": Model(lambda: stack(L.Bidirectional(seq(), backward_layer=seq(4, go_backwards=True))), "backward_layer"),
    "misleading-names": Model(lambda: stack(stack(seq(name="backward_lstm"), seq(name="forward_lstm")), L.Bidirectional(seq(name="backward_x"), name="backward_b"), seq(name="optimizer"), L.Dense(2, name="metrics"))),
    "merge-none": Model(lambda: graph(L.Bidirectional(seq(), merge_mode=None)), "merge_mode|outputs"),
    "cell": Model(lambda: stack(L.RNN(L.LSTMCell(3, activation="relu", recurrent_activation="hard_sigmoid"), go_backwards=True))),
    "peepholes": Model(lambda: stack(L.Bidirectional(L.RNN([keras.experimental.PeepholeLSTMCell(3) for _ in range(2)]))), flavors="tf1"),
    "state-inputs": Model(state_inputs),
    "flip": Model(lambda: graph(seq(), lambda y: keras.ops.flip(y, axis=1), seq()), flavors="keras3"),
    "twelve-cells": Model(lambda: stack(L.RNN(L.StackedRNNCells(cells(*[3] * 12))))),
    "stateful": Model(lambda: keras.Sequential([keras.Input(SEQUENCE, batch_size=BATCH), seq(stateful=True), L.Dense(2)]), flavors=NEW),
    "time-major": Model(lambda: stack(L.Masking(), seq(time_major=True), L.Bidirectional(seq(time_major=True)), L.LSTM(2, time_major=True), L.Dense(2), shape=(None, FEATURES)), flavors="keras2", time_major=True),
    "time-major-mixed": Model(lambda: stack(seq(time_major=True), seq()), "time_major", "keras2"),
    "float64": Model(lambda: policy("float64"), flavors=NEW),
    "state-head": Model(lambda: graph(L.Masking(), lambda x: seq(return_state=True)(x)[1], L.Dense(2))),
    "state-c": Model(lambda: graph(lambda x: L.LSTM(3, return_state=True)(x)[2], L.Dense(2)), "output 2"),
    "activations": Model(lambda: stack(seq(), *[L.Dense(3, activation=a) for a in ["elu", "selu", "softplus", "softsign", "hard_sigmoid", "sigmoid", "relu"]])),
    "new-activations": Model(lambda: stack(seq(), *[L.Dense(3, activation=a) for a in ["swish", "leaky_relu", "log_softmax"]]), flavors=NEW),
    "layer-as-activation": Model(lambda: stack(seq(), L.Dense(3, activation=L.LeakyReLU(0.1)), L.Softmax()), flavors=NEW),
    "gelu": Model(lambda: stack(seq(), L.Dense(3, activation="gelu")), "gelu", NEW),
    "cell-selu": Model(lambda: stack(seq(activation="selu")), "selu"),
    "cell-linear": Model(lambda: stack(seq(activation=None), L.LSTM(2, activation="sigmoid", recurrent_activation="tanh"))),
    "relu6": Model(lambda: stack(seq(), L.ReLU(6.0)), "max_value"),
    "softmax-over-steps": Model(lambda: stack(seq(), L.Softmax(axis=1)), "axis"),
    "flatten-vector": Model(lambda: stack(L.LSTM(3), L.Flatten(), L.Dense(4), L.Reshape((1, 4)), seq())),
    "flatten-distributed": Model(lambda: stack(seq(), L.TimeDistributed(L.Flatten()), L.LSTM(2))),
    "flatten-steps": Model(lambda: stack(seq(), L.Flatten(), L.Dense(2)), "Flatten"),
    "reshape": Model(lambda: stack(L.Reshape((FEATURES, STEPS)), seq()), "Reshape"),
    "permute": Model(lambda: stack(L.Permute((2, 1)), seq()), "Permute"),
    "lambda": Model(lambda: stack(seq(), L.Lambda(lambda v: v * 100)), "Lambda"),
    "scaled": Model(lambda: graph(seq(), lambda y: y * 2), "Multiply|TFOpLambda", NEW),
    "first-step": Model(lambda: graph(seq(), lambda y: y[:, 0]), "slice", NEW),
    "pooling": Model(lambda: stack(seq(), L.GlobalMaxPooling1D()), "GlobalMaxPooling1D"),
    "normalization": Model(lambda: stack(stack(seq(), L.BatchNormalization()), seq()), "BatchNormalization"),
    "gru": Model(lambda: stack(L.Bidirectional(L.GRU(4))), "GRU"),
    "gru-cell": Model(lambda: stack(L.RNN([L.LSTMCell(3), L.GRUCell(3)])), "GRUCell"),
    "custom": Model(lambda: stack(seq(), Attention()), "Attention"),
    "residual": Model(lambda: graph(lambda x: L.Add()([x, seq()(x)])), "branches"),
    "encoder-decoder": Model(encoder_decoder, "initial_state"),
    "always-dropout": Model(lambda: graph(seq(), lambda y: L.Dropout(0.5)(y, training=True)), "training", NEW),
    "never-dropout": Model(lambda: graph(lambda x: seq(dropout=0.5)(x, training=False)), flavors=NEW),
    "shared-activation": Model(lambda: twice(L.Activation("tanh"))),
    "shared-dense": Model(lambda: twice(L.Dense(3)), "more than once"),
    "weights": Model(
        lambda: stack(L.Embedding(WORDS, 3, name="e"), L.Bidirectional(seq(recurrent_activation="sigmoid"), name="b"), L.LSTM(3, recurrent_activation="sigmoid", name="l"), L.Dense(2, name="d"), shape=IDS),
        chain="embedding:e,lstm:b,lstm:l,final,dense:d",
    ),
    "weights-nested": Model(
        lambda: graph(stack(frozen(seq(recurrent_activation="sigmoid", name="a")), seq(recurrent_activation="sigmoid", name="b")), L.TimeDistributed(L.Dense(2), name="t")),
        chain="lstm:a,lstm:b,dense:t", never="-objects",
    ),
    "weights-cells": Model(
        lambda: stack(L.Bidirectional(L.RNN([L.LSTMCell(3, recurrent_activation="sigmoid") for _ in range(2)], return_sequences=True))),
        chain="lstm", never="-objects",
    ),
    "weights-forward-frozen": Model(
        lambda: stack(L.Bidirectional(frozen(seq(recurrent_activation="sigmoid")), backward_layer=seq(recurrent_activation="sigmoid", go_backwards=True))),
        chain="lstm",
    ),
}  # fmt: skip
for merge in ["sum", "mul", "ave"]:
    MODELS["merge-" + merge] = Model(
        lambda m=merge: stack(L.Masking(), L.Bidirectional(seq(), merge_mode=m), L.Bidirectional(L.LSTM(2), merge_mode=m))  # type: ignore[misc]
    )  # fmt: skip


def containers(model: Any) -> dict[str, Callable[[str], None]]:
    """The ways to save a model, by the ending of the file's name."""
    savers = {".h5": model.save}
    if FLAVOR == "keras3":
        savers[".keras"] = model.save
        savers["-unzipped"] = lambda path: model.save(path, zipped=False)
    if FLAVOR == "keras2":
        savers[".keras"] = model.save
        savers["-saved"] = lambda path: model.save(path, save_traces=False)
    return savers


def weight_containers(model: Any) -> dict[str, Callable[[str], None]]:
    """The ways to save its weights alone."""
    if FLAVOR == "tf1":
        return {"-weights.h5": model.save_weights}
    objects = tf.train.Checkpoint(
        net=model, opt=getattr(model, "optimizer", None) or tf.Variable(0)
    )
    if FLAVOR == "keras2":
        return {
            "-weights.h5": model.save_weights,
            ".ckpt": model.save_weights,
            "-objects": objects.write,
        }
    return {
        ".weights.h5": model.save_weights,
        "-shards.weights.json": lambda path: model.save_weights(
            path, max_shard_size=4e-7
        ),
        "-objects": objects.write,
    }


def save(name: str, spec: Model) -> list[dict[str, Any]]:
    keras.backend.clear_session()
    model = spec.build()
    ids = model.built and len(model.input_shape) == 2
    x = (
        rng.randint(1, WORDS, (BATCH, STEPS))
        if ids
        else rng.uniform(-1, 1, (BATCH, *SEQUENCE))
    )
    x[MASKED] = 0
    given = (
        x.astype("float32").swapaxes(0, 1) if spec.time_major else x.astype("float32")
    )
    if not model.built:
        model(given)
    model.set_weights([rng.uniform(-1, 1, w.shape) for w in model.get_weights()])
    prediction = {}
    if spec.chain or not spec.refusal:
        y = predict(model, given)
        arrays = {
            "IDs" if ids else "X": x.ravel().tolist(),
            "Batch": BATCH,
            "Steps": STEPS,
        }
        prediction = {
            "Input": arrays,
            "Y": y.ravel().tolist(),
            "Shape": y.shape,
            "Tolerance": spec.tolerance,
        }
    ways = [(containers(model), {"Refusal": spec.refusal})]
    if spec.chain:
        ways.append((weight_containers(model), {"Chain": spec.chain}))
    entries = []
    for savers, outcome in ways:
        for ending in sorted(set(savers) - set(spec.never.split())):
            savers[ending](os.path.join(DIRECTORY, name + ending))
            entries.append({"File": name + ending, **outcome, **prediction})
    return entries


chosen = [name for name in ONLY or MODELS if FLAVOR in MODELS[name].flavors]
with open(os.path.join(DIRECTORY, "zoo.json"), "w") as file:
    json.dump([entry for name in chosen for entry in save(name, MODELS[name])], file)
