"""Writes tensorflow1.zip: checkpoints from the middle of TensorFlow's runs, and from their end.

Run it in this directory with TensorFlow 1.14.
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

COUNT, TIME, FEATURES, CLASSES, BEFORE, AFTER = 3, 4, 2, 3, 6, 4
RNG = np.random.RandomState(1)
X = RNG.randn(COUNT, TIME, FEATURES).astype(np.float32)
IDS = RNG.randint(0, 5, (COUNT, TIME))
TARGETS = RNG.randn(COUNT, TIME, CLASSES).astype(np.float32)
LABELS = RNG.randint(0, CLASSES, (COUNT, TIME))
cells = tf.nn.rnn_cell

if TYPE_CHECKING:
    Built = tuple[tf.Tensor, tf.Operation, dict[str, Any]]  # the loss, the update, and what run.json starts from


def regression(cell: Any, minimize: Callable[[tf.Tensor], tf.Operation], transposed: bool = False) -> Built:
    h, _ = tf.nn.dynamic_rnn(cell, tf.constant(X), dtype=tf.float32)
    weight = tf.get_variable("w", [cell.output_size, CLASSES][:: -1 if transposed else 1])
    y = tf.matmul(tf.reshape(h, [-1, cell.output_size]), weight, transpose_b=transposed) + tf.get_variable("b", [CLASSES])
    loss = tf.reduce_mean(tf.square(y - TARGETS.reshape(-1, CLASSES)))
    data = {"X": X.ravel().tolist(), "Targets": TARGETS.ravel().tolist()}
    return loss, minimize(loss), {"chain": "lstm,dense:w+b", "recipe": {"loss": "mse"}, "data": data}


def language_model() -> Built:
    """A sparse update, a variable that is not trained, and an epsilon large enough for its place to show."""
    words = tf.nn.embedding_lookup(tf.get_variable("embedding", [5, FEATURES]), IDS)
    stack = cells.MultiRNNCell([cells.LSTMCell(4, use_peepholes=True, num_proj=3), cells.BasicLSTMCell(2)])
    h, _ = tf.nn.dynamic_rnn(stack, words, dtype=tf.float32)
    loss = tf.losses.sparse_softmax_cross_entropy(LABELS, tf.layers.dense(h, CLASSES))
    trained = [v for v in tf.trainable_variables() if v.op.name != "dense/bias"]
    step = tf.Variable(100, name="global_step", trainable=False)
    update = tf.train.AdamOptimizer(0.05, 0.8, 0.99, 1e-3).minimize(loss, step, trained)
    data = {"IDs": IDS.ravel().tolist(), "Classes": LABELS.ravel().tolist()}
    return loss, update, {"chain": "embedding:embedding,lstm,dense:dense", "recipe": {"loss": "cross-entropy"}, "data": data}


def renamed() -> Built:
    """Resource variables, a rate in a variable, an optimizer with a name of its own, no global step, and a transposed head."""
    tf.get_variable_scope().set_use_resource(True)
    optimizer = tf.train.AdamOptimizer(tf.Variable(0.03, trainable=False, name="rate", use_resource=True), name="fit")
    return regression(cells.BasicLSTMCell(4), optimizer.minimize, transposed=True)


def scoped() -> Built:
    """An optimizer in a scope, whose rate follows a schedule."""

    def minimize(loss: tf.Tensor) -> tf.Operation:
        step = tf.train.create_global_step()
        with tf.variable_scope("train"):
            return tf.train.AdamOptimizer(tf.train.exponential_decay(0.02, step, 1000, 0.5, True)).minimize(loss, step)

    return regression(cells.BasicLSTMCell(4), minimize)


def nadam() -> Built:
    """Its slots are named as Adam's are."""
    return regression(cells.BasicLSTMCell(4), tf.contrib.opt.NadamOptimizer().minimize)


def write(build: Callable[[], Built], directory: str) -> None:
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(1)
        loss, update, run = build()
        saver = tf.train.Saver()
        session.run(tf.global_variables_initializer())
        for _ in range(BEFORE):
            session.run(update)
        saver.save(session, directory + "/middle", write_state=False)
        run["losses"] = []
        for _ in range(AFTER):
            run["losses"].append(float(session.run(loss)))
            session.run(update)
        saver.save(session, directory + "/end", write_state=False, write_meta_graph=False)
    run["data"].update(Batch=COUNT, Steps=TIME)
    with open(directory + "/run.json", "w") as file:
        json.dump(run, file)


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        for build in (language_model, renamed, scoped, nadam):
            directory = os.path.join(root, build.__name__)
            os.mkdir(directory)
            write(build, directory)
        shutil.make_archive("tensorflow1", "zip", root)


if __name__ == "__main__":
    main()
