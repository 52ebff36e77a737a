"""Writes tensorflow-VERSION.zip: small checkpoints, each with what TensorFlow computes from it.

Run it in this folder with TensorFlow 1.14 and with 1.1, both on conda-forge.
Each case is a folder laid out like those in the repository's testdata/cases.
"""

# These releases run on Python 3.6, which lacks the newer type syntax.
# ruff: noqa: UP006, UP035, UP045

import json
import os
import shutil
import sys
import tempfile
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

Tensor = Any
Build = Callable[[Tensor, Tensor], Tensor]

rnn = tf.contrib.rnn
VERSION = ".".join(tf.__version__.split(".")[:2])
OLD = VERSION == "1.1"
BATCH, STEPS, FEATURES = 3, 4, 3
LENGTHS = [3, 4, 1]
ROOT = tempfile.mkdtemp()
ONLY_LSTM = ["--chain", "lstm"]
NO_META: Dict[str, Any] = {"meta": False, "flags": ["--forget-bias", "0.5"]}


def case(
    name: str,
    build: Build,
    flags: Sequence[str] = (),
    refused: str = "",
    lengths: bool = False,
    meta: bool = True,
    dtype: Any = tf.float32,
    rename: Optional[Dict[str, str]] = None,
    atol: float = 1e-5,
    saved_model: bool = False,
) -> None:
    """Saves the graph that build makes from x and the lengths; refused is a word of the error."""
    folder = os.path.join(ROOT, name)
    os.mkdir(folder)
    rng = np.random.RandomState(len(name))
    tf.reset_default_graph()
    x = tf.placeholder(dtype, [None, STEPS, FEATURES], name="x")
    n = tf.placeholder(tf.int32, [None], name="lengths")
    y = build(x, n if lengths else None)
    inputs: Dict[str, Any] = {
        "x": rng.normal(size=[BATCH, STEPS, FEATURES]).astype(np.float32)
    }
    if lengths:
        inputs["lengths"] = np.array(LENGTHS, np.int64)
    saved = None
    if rename:
        saved = {v.op.name: v for v in tf.global_variables()}
        for new, old in rename.items():
            saved = {key.replace(new, old): v for key, v in saved.items()}
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for v in tf.trainable_variables():
            v.load(rng.normal(scale=0.7, size=v.get_shape().as_list()), sess)
        prefix = os.path.join(folder, "model")
        if saved_model:
            builder = tf.saved_model.Builder(prefix)
            builder.add_meta_graph_and_variables(
                sess, ["serve"], strip_default_attrs=True
            )
            builder.save()
        else:
            tf.train.Saver(saved).save(
                sess, prefix, write_meta_graph=meta, write_state=False
            )
        if not refused:
            result = sess.run(y, {x: inputs["x"], n: LENGTHS})
            np.savez(os.path.join(folder, "input.npz"), **inputs)
            np.savez(os.path.join(folder, "expected.npz"), y=result.astype(np.float32))
    describe(folder, flags, refused, atol)


def describe(folder: str, flags: Sequence[str], refused: str, atol: float = 0) -> None:
    about = {"model": "model", "flags": list(flags), "atol": atol}
    about.update(expect="error" if refused else "ok", mentions=[refused])
    with open(os.path.join(folder, "case.json"), "w") as f:
        json.dump(about, f)


def lstm(size: int = 3, **options: Any) -> Any:
    return rnn.LSTMCell(size, forget_bias=0.5, **options)


def multi(*cells: Any) -> Any:
    return rnn.MultiRNNCell(list(cells))


def dynamic(cell: Callable[[], Any], scope: Optional[str] = None) -> Build:
    return lambda x, n: tf.nn.dynamic_rnn(cell(), x, n, dtype=x.dtype, scope=scope)[0]


def unrolled(run: Callable[[List[Tensor], Tensor], Any]) -> Build:
    return lambda x, n: tf.stack(run(tf.unstack(x, axis=1), n)[0], 1)


def static(cell: Callable[[], Any]) -> Build:
    return unrolled(
        lambda xs, n: rnn.static_rnn(cell(), xs, dtype=tf.float32, sequence_length=n)
    )


def bidirectional(cell: Callable[[], Any], scope: Optional[str] = None) -> Build:
    return lambda x, n: tf.concat(
        tf.nn.bidirectional_dynamic_rnn(
            cell(), cell(), x, n, dtype=tf.float32, scope=scope
        )[0],
        2,
    )


def static_bidirectional(cell: Callable[[], Any]) -> Build:
    return unrolled(
        lambda xs, n: rnn.static_bidirectional_rnn(
            cell(), cell(), xs, dtype=tf.float32, sequence_length=n
        )
    )


def then(*builds: Build) -> Build:
    def build(x: Tensor, n: Tensor) -> Tensor:
        for step in builds:
            x = step(x, n)
        return x

    return build


def scoped(name: str, build: Build, **options: Any) -> Build:
    def inside(x: Tensor, n: Tensor) -> Tensor:
        with tf.variable_scope(name, **options):
            return build(x, n)

    return inside


def shared(make: Callable[[], Any], use: Callable[[Callable[[], Any]], Build]) -> Build:
    """Hands one cell object to everything that asks for a cell."""

    def build(x: Tensor, n: Tensor) -> Tensor:
        cell = make()
        return use(lambda: cell)(x, n)

    return build


def trained(build: Build, *optimizers: Callable[[], Any]) -> Build:
    def with_training(x: Tensor, n: Tensor) -> Tensor:
        y = build(x, n)
        weights = tf.trainable_variables()
        loss = tf.reduce_mean(y * y) + sum(tf.nn.l2_loss(w) for w in weights)
        gradients = list(zip(tf.gradients(loss, weights), weights))
        for optimizer in optimizers:
            with tf.variable_scope("train"):
                optimizer().apply_gradients(gradients)
        tf.train.ExponentialMovingAverage(0.9).apply(weights)
        return y

    return with_training


def adam() -> Any:
    return tf.train.AdamOptimizer()


def dropped(cell: Any, keep: Any, **options: Any) -> Any:
    return rnn.DropoutWrapper(
        cell, input_keep_prob=keep, output_keep_prob=keep, **options
    )


def fed() -> Tensor:
    return tf.placeholder_with_default(1.0, [])


def towers(run: Callable[[Callable[[], Any]], Build]) -> Build:
    """A training copy under dropout, and a plain one that shares its variables."""

    def build(x: Tensor, n: Tensor) -> Tensor:
        train = run(lambda: multi(dropped(lstm(), 0.5), dropped(lstm(2), 0.5)))
        with tf.name_scope("Train"):
            trained(scoped("Model", train), adam)(x, n)
        with tf.name_scope("Test"):
            return scoped(
                "Model",
                run(lambda: multi(lstm(reuse=True), lstm(2, reuse=True))),
                reuse=True,
            )(x, n)

    return build


class Wrapper(rnn.RNNCell):  # type: ignore[misc,name-defined]
    """Changes a cell's (x, output, old state, new state) into (output, state)."""

    def __init__(self, cell: Any, change: Callable[..., Any], extra: int = 0) -> None:
        super().__init__()
        self.cell, self.change, self.extra = cell, change, extra

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        return self.cell.output_size + self.extra

    def __call__(self, x: Tensor, state: Any, scope: Any = None) -> Any:
        y, new = self.cell(x, state)
        return self.change(x, y, state, new)


def zoneout() -> Any:
    def mix(x: Tensor, y: Tensor, old: Any, new: Any) -> Any:
        return y, rnn.LSTMStateTuple(0.1 * old.c + 0.9 * new.c, new.h)

    return Wrapper(lstm(), mix)


def by_hand(gates: str, bias: float = 1.0) -> Build:
    """A cell of the user's own, whose columns are in the order of gates."""

    def build(x: Tensor, n: Tensor) -> Tensor:
        w, b = (
            tf.get_variable("own/W", [FEATURES + 2, 8]),
            tf.get_variable("own/b", [8]),
        )
        h = c = tf.zeros([BATCH, 2])
        ys = []
        for step in tf.unstack(x, axis=1):
            z = dict(
                zip(gates, tf.split(b + tf.matmul(tf.concat([step, h], 1), w), 4, 1))
            )
            c = tf.tanh(z["g"]) * tf.sigmoid(z["i"]) + tf.sigmoid(bias + z["f"]) * c
            h = tf.sigmoid(z["o"]) * tf.tanh(c)
            ys.append(h)
        return tf.stack(ys, 1)

    return build


def fused(scope: str, **options: Any) -> Build:
    def build(x: Tensor, n: Tensor) -> Tensor:
        cell = rnn.LSTMBlockFusedCell(3, **options)
        y, _ = cell(tf.transpose(x, [1, 0, 2]), dtype=tf.float32, sequence_length=n)
        return tf.transpose(y, [1, 0, 2])

    return scoped(scope, build)


def two() -> Any:
    return multi(lstm(), lstm(2))


def full() -> Any:
    return lstm(4, use_peepholes=True, num_proj=2, cell_clip=0.6, proj_clip=0.3)


def flat_state() -> Any:
    cells = [
        rnn.BasicLSTMCell(3, state_is_tuple=False),
        lstm(4, num_proj=2, state_is_tuple=False),
    ]
    return rnn.MultiRNNCell(cells, state_is_tuple=False)


def stacked(x: Tensor, n: Tensor) -> Tensor:
    return rnn.stack_bidirectional_dynamic_rnn(
        [lstm(), lstm(2)], [lstm(), lstm(2)], x, dtype=tf.float32, sequence_length=n
    )[0]


def static_stacked(xs: List[Tensor], n: Tensor) -> Any:
    return rnn.stack_bidirectional_rnn(
        [lstm(), lstm(2)], [lstm(), lstm(2)], xs, dtype=tf.float32, sequence_length=n
    )


def every_release() -> None:
    for name, run in [("dynamic", dynamic), ("static", static)]:
        case(name + "-lengths", run(two), lengths=True)
        case(name + "-full-cell", trained(run(full), adam))
        case(name + "-flat-state", run(flat_state), lengths=True)
        case(
            name + "-dropout",
            run(lambda: multi(dropped(lstm(), fed()), dropped(lstm(), fed()))),
        )
        case(name + "-towers", towers(run))
        case(
            name + "-block",
            run(
                lambda: multi(*[rnn.LSTMBlockCell(3, use_peephole=True) for _ in "ab"])
            ),
        )
        case(
            name + "-residual",
            run(lambda: rnn.ResidualWrapper(lstm())),
            refused="residual",
        )
        case(name + "-zoneout", run(zoneout), refused="zoneout")
    case("static-bidirectional", static_bidirectional(two))
    case("static-bidirectional-lengths", static_bidirectional(two), lengths=True)
    case("static-stack-bidirectional", unrolled(static_stacked))
    case("static-stack-bidirectional-lengths", unrolled(static_stacked), lengths=True)
    case("bidirectional-stacks", trained(bidirectional(two), adam), lengths=True)
    case("bidirectional-stacks-no-meta", bidirectional(two), lengths=True, **NO_META)
    case("stack-bidirectional", stacked, lengths=True)
    case("stack-bidirectional-no-meta", stacked, lengths=True, **NO_META)
    case(
        "full-cell-no-meta",
        dynamic(lambda: lstm(4, use_peepholes=True, num_proj=2)),
        **NO_META,
    )
    case("fused", fused("a", use_peephole=True, cell_clip=0.5), lengths=True)
    case("fused-no-meta", fused("a", forget_bias=0.5), **NO_META)
    case("relu", dynamic(lambda: lstm(activation=tf.nn.relu)))
    case(
        "softsign", dynamic(lambda: lstm(activation=tf.nn.softsign)), refused="softsign"
    )
    case(
        "partitioned",
        dynamic(lambda: lstm(20, num_proj=2, num_unit_shards=2, num_proj_shards=3)),
    )
    for meta in (True, False):
        for word, cell in [
            ("gru", lambda: rnn.GRUCell(4)),
            ("plain rnn", lambda: rnn.BasicRNNCell(4)),
            ("layer norm", lambda: rnn.LayerNormBasicLSTMCell(3)),
            ("coupled", lambda: rnn.CoupledInputForgetGateLSTMCell(4)),
            (
                "attention",
                lambda: rnn.AttentionCellWrapper(lstm(), 2, state_is_tuple=True),
            ),
            ("gru in a stack", lambda: multi(lstm(), rnn.GRUCell(3))),
        ]:
            name = word.replace(" ", "-") + ("" if meta else "-no-meta")
            case(
                name,
                dynamic(cell),
                ONLY_LSTM + ["--forget-bias", "0.5"],
                word,
                meta=meta,
            )


def latest_release() -> None:
    t = tf.train
    optimizers = [
        adam,
        lambda: t.AdamOptimizer(name="mine"),
        lambda: t.RMSPropOptimizer(0.1, centered=True),
        lambda: t.MomentumOptimizer(0.1, 0.9),
        lambda: t.AdagradOptimizer(0.1),
        lambda: t.AdadeltaOptimizer(),
        lambda: t.FtrlOptimizer(0.1),
        lambda: tf.contrib.opt.PowerSignOptimizer(),
    ]
    case("optimizers", trained(dynamic(lstm), *optimizers), **NO_META)
    case("resource", scoped("m", trained(dynamic(two), adam), use_resource=True))
    rows = tf.fixed_size_partitioner(2, axis=0)
    case(
        "partitioned-trained",
        scoped("m", trained(dynamic(full), adam), partitioner=rows),
    )

    def by_last_axis(shape: Any, dtype: Any) -> List[int]:
        return [1] * (len(shape) - 1) + [3]

    case(
        "partitioned-columns",
        scoped("m", dynamic(lambda: lstm(50)), partitioner=by_last_axis),
    )
    case("float16", dynamic(full), dtype=tf.float16, atol=5e-3)
    case("float64", dynamic(full), dtype=tf.float64)
    case("linear", dynamic(lambda: lstm(activation=tf.identity)))
    case("twelve-layers", dynamic(lambda: multi(*[lstm(2) for _ in range(12)])))
    case(
        "twelve-layers-no-meta",
        dynamic(lambda: multi(*[lstm(2) for _ in range(12)])),
        **NO_META,
    )
    case(
        "relu-no-meta",
        dynamic(lambda: lstm(activation=tf.nn.relu)),
        meta=False,
        flags=NO_META["flags"] + ["--activations", "sigmoid,relu"],
    )
    variational = {"variational_recurrent": True, "input_size": 3, "dtype": tf.float32}
    case(
        "variational-dropout",
        dynamic(
            lambda: multi(
                *[
                    dropped(lstm(), fed(), state_keep_prob=fed(), **variational)
                    for _ in "ab"
                ]
            )
        ),
    )
    case("bidirectional-no-lengths", bidirectional(two))

    def thrice(run: Callable[[Callable[[], Any]], Build]) -> Build:
        return shared(
            lstm, lambda cell: run(lambda: multi(*[dropped(cell(), fed())] * 3))
        )

    case("one-cell-three-layers", thrice(dynamic))
    case("one-cell-three-layers-static", thrice(static), lengths=True)
    case("one-cell-both-directions", shared(lstm, bidirectional), lengths=True)
    case("one-cell-both-directions-static", shared(lstm, static_bidirectional))
    case("one-cell-everywhere", thrice(bidirectional), lengths=True)
    case(
        "one-cell-both-directions-no-meta",
        shared(lstm, bidirectional),
        refused="other direction",
        **NO_META,
    )

    def named() -> Any:
        return multi(lstm(name="first"), lstm(2, name="second"))

    case("named-cells", dynamic(named, "my-net.v2"))
    case("named-cells-no-meta", dynamic(named, "my-net.v2"), **NO_META)
    case(
        "named-cell-no-meta", dynamic(lambda: lstm(name="memory"), "encoder"), **NO_META
    )
    case("renamed-by-saver", dynamic(two), rename={"rnn/multi": "export/multi"})
    case("saved-with-index", dynamic(two), rename={"kernel": "kernel:0"})

    def unlike(x: Tensor, n: Tensor) -> Tensor:
        dynamic(lambda: rnn.LSTMCell(3, forget_bias=3), "B")(x, n)
        return dynamic(lstm, "A")(x, n)

    swap = {"A/": "C/", "B/": "A/", "C/": "B/"}
    case("swapped-by-saver", unlike, ["--layer", "B"], rename=swap)
    case("saved-model", dynamic(full), saved_model=True)
    old_names = {
        "multi_rnn_cell/cell_": "MultiRNNCell/Cell",
        "lstm_cell": "LSTMCell",
        "bidirectional_rnn/fw": "BiRNN/FW",
        "bidirectional_rnn/bw": "BiRNN/BW",
        "projection/kernel": "W_P_0",
        "kernel": "W_0",
        "bias": "B",
        "w_i": "W_I",
        "w_f": "W_F",
        "w_o": "W_O",
    }
    peepholes = bidirectional(
        lambda: multi(lstm(4, use_peepholes=True, num_proj=2), lstm())
    )
    case("names-of-0.12", peepholes, rename=old_names, **NO_META)
    case("by-hand", by_hand("igfo", 0.25))
    case("by-hand-other-order", by_hand("ifgo"), refused="other equations")

    def head(x: Tensor, n: Tensor) -> Tensor:
        y = dynamic(lstm)(x, n)
        with tf.variable_scope("rnn"):
            tf.layers.dense(tf.concat([y, x], 2), 4, name="lstm_out")
        return y

    case("head-shaped-like-a-cell", head, ONLY_LSTM)

    def maybe_dropout(x: Tensor, n: Tensor) -> Tensor:
        return tf.layers.dropout(
            x, 0.5, training=tf.placeholder_with_default(False, [])
        )

    calls = then(
        dynamic(lstm, "net/z"),
        maybe_dropout,
        bidirectional(lstm, "net/y"),
        fused("net/x"),
        scoped("net/w", static(two)),
    )
    case("separate-calls", calls, ["--layer", "net"], lengths=True)
    case(
        "separate-calls-unasked",
        calls,
        refused="--chain lstm:net/z,lstm:net/y,lstm:net/x,lstm:net/w/rnn",
    )
    case(
        "separate-calls-chain",
        then(dynamic(lstm, "b"), dynamic(two, "a")),
        ["--chain", "lstm:b,lstm:a"],
    )
    for name, word, between in [
        ("relu", "relu", lambda x, n: tf.nn.relu(x)),
        ("residual", "residual", lambda x, n: x + tf.ones_like(x)),
        ("reversed", "another order", lambda x, n: tf.reverse(x, [1])),
        ("transposed", "between layers", lambda x, n: tf.transpose(x, [1, 0, 2])),
    ]:
        build = then(dynamic(lstm, "net/a"), between, dynamic(lstm, "net/b"))
        flags = (
            ["--layer", "net"]
            if name == "relu"
            else ["--chain", "lstm:net/a,lstm:net/b"]
        )
        case("separate-calls-" + name, build, flags, word)

    def bottom_layer(x: Tensor, n: Tensor) -> Tensor:
        cells = [lstm(), lstm(2)]
        dynamic(lambda: multi(*cells))(x, n)
        return dynamic(lambda: cells[0])(x, n)

    case("one-layer-of-a-stack", bottom_layer, ["--layer", "rnn/multi_rnn_cell/cell_0"])

    def changed(change: Callable[[Tensor, Tensor], Tensor], extra: int = 0) -> Any:
        return Wrapper(lstm(), lambda x, y, old, new: (change(x, y), new), extra)

    for name, run in [("dynamic", dynamic), ("static", static)]:
        for label, word, cell in [
            (
                "tanh-between",
                "tanh",
                lambda: multi(changed(lambda x, y: tf.tanh(y)), lstm()),
            ),
            (
                "skip",
                "skip connection",
                lambda: multi(changed(lambda x, y: tf.concat([x, y], 1), 3), lstm()),
            ),
            (
                "residual-below",
                "residual",
                lambda: multi(rnn.ResidualWrapper(lstm()), lstm()),
            ),
            (
                "residual-around",
                "residual",
                lambda: rnn.ResidualWrapper(multi(lstm(), lstm())),
            ),
            (
                "residual-dropout",
                "residual",
                lambda: rnn.ResidualWrapper(dropped(lstm(), 0.5)),
            ),
            ("highway", "highway", lambda: rnn.HighwayWrapper(lstm())),
            (
                "dense-between",
                "other ops",
                lambda: multi(rnn.OutputProjectionWrapper(lstm(), 3), lstm()),
            ),
            (
                "late-input",
                "step for step",
                lambda: multi(
                    Wrapper(lstm(), lambda x, y, old, new: (old.h, new)), lstm()
                ),
            ),
            (
                "state-as-input",
                "step for step",
                lambda: multi(
                    Wrapper(lstm(), lambda x, y, old, new: (new.c, new)), lstm()
                ),
            ),
            (
                "swapped-state",
                "time steps",
                lambda: Wrapper(
                    lstm(), lambda x, y, old, new: (y, rnn.LSTMStateTuple(new.h, new.c))
                ),
            ),
        ]:
            case(name + "-" + label, run(cell), ONLY_LSTM, word)
    case(
        "scaled-output",
        dynamic(lambda: changed(lambda x, y: 2 * y)),
        refused="changes its output",
    )
    case(
        "highway-no-meta",
        dynamic(lambda: multi(rnn.HighwayWrapper(lstm()), lstm())),
        ONLY_LSTM,
        "highway",
        meta=False,
    )
    case(
        "dense-between-no-meta",
        dynamic(lambda: multi(rnn.OutputProjectionWrapper(lstm(), 3), lstm())),
        ONLY_LSTM,
        "more weights",
        meta=False,
    )

    def unreversed(x: Tensor, n: Tensor) -> Tensor:
        return tf.concat(
            [dynamic(lstm, "net/fw")(x, n), dynamic(lstm, "net/bw")(x, n)], 2
        )

    def swapped(x: Tensor, n: Tensor) -> Tensor:
        fw, bw = tf.nn.bidirectional_dynamic_rnn(lstm(), lstm(), x, dtype=tf.float32)[0]
        return tf.concat([bw, fw], 2)

    case("backward-not-reversed", unreversed, refused="in reverse")
    case(
        "directions-swapped",
        then(scoped("s/cell_0", swapped), scoped("s/cell_1", swapped)),
        refused="concat",
    )

    def sampling(x: Tensor, n: Tensor) -> Tensor:
        """A training pass, and a decoder that feeds its own choice back through the same cells."""
        cell, seq2seq = two(), tf.contrib.seq2seq
        y = dynamic(lambda: cell)(x, n)
        helper = seq2seq.GreedyEmbeddingHelper(
            tf.eye(2, FEATURES), tf.zeros([1], tf.int32), 1
        )
        decoder = seq2seq.BasicDecoder(cell, helper, cell.zero_state(1, tf.float32))
        seq2seq.dynamic_decode(decoder, impute_finished=True, maximum_iterations=3)
        return y

    case("decoder", sampling)
    case("keras-layer", lambda x, n: tf.keras.layers.LSTM(2)(x), refused="keras")


def heads() -> None:
    """Dense layers in the ways that people write them, run by --chain."""
    cell = dynamic(lstm)

    def last(x: Tensor, n: Tensor) -> Tensor:
        return cell(x, n)[:, -1]

    def layers(x: Tensor, n: Tensor) -> Tensor:
        x = last(tf.layers.dense(x, 4, tf.nn.relu), n)
        x = tf.contrib.layers.fully_connected(x, 8, tf.tanh)
        return tf.layers.dense(x, 4, use_bias=False, name="out")

    def loose(x: Tensor, n: Tensor) -> Tensor:
        return last(x, n) @ tf.Variable(tf.ones([3, 4])) + tf.Variable(tf.ones([1, 4]))

    def square(product: Callable[[Tensor, Tensor], Tensor]) -> Build:
        def build(x: Tensor, n: Tensor) -> Tensor:
            y = product(last(x, n), tf.get_variable("head/softmax_w", [3, 3]))
            y += tf.get_variable("head/softmax_b", [3])
            tf.train.GradientDescentOptimizer(1).minimize(y)
            return y

        return build

    steps = "dense:dense,relu,lstm,last,dense:fully_connected,tanh,dense:out/kernel:0"
    case("head-layers", layers, ["--chain", steps])
    case("head-loose", loose, ["--chain", "lstm,final,dense:Variable+Variable_1"])
    head = ["--chain", "lstm,last,dense:head"]
    case("head-square", square(tf.matmul), head)
    case("head-flag", square(lambda h, w: tf.matmul(h, w, transpose_b=True)), head)
    case("head-transpose", square(lambda h, w: h @ tf.transpose(w)), head)
    case("head-left", square(lambda h, w: tf.transpose(w @ tf.transpose(h))), head)
    case("head-tensordot", square(lambda h, w: tf.tensordot(h, w, 1)), head)
    case("head-rows", square(lambda h, w: tf.tensordot(h, w, [[1], [1]])), head)
    case(
        "head-batched",
        square(lambda h, w: tf.matmul(h[None], w, transpose_b=True)[0]),
        head,
    )

    def one_number(x: Tensor, n: Tensor) -> Tensor:
        w, b = tf.get_variable("head/w", [3, 1]), tf.get_variable("head/b", [])
        return last(x, n) @ w + b

    case("head-scalar-bias", one_number, ["--chain", "lstm,last,dense:head/w+head/b"])
    case("head-scalar-bias-unasked", one_number, head, "head/b")


def cudnn(
    name: str, layer: Callable[[], Any], size: int, refused: str, meta: bool = True
) -> None:
    """Saves only the opaque buffer of a cuDNN layer, which takes no GPU."""
    folder = os.path.join(ROOT, name)
    os.mkdir(folder)
    prefix = os.path.join(folder, "model")
    tf.reset_default_graph()
    cell = layer()
    cell(tf.placeholder(tf.float32, [STEPS, None, FEATURES]))
    if meta:
        tf.train.Saver(tf.trainable_variables()).export_meta_graph(prefix + ".meta")
    key = cell.kernel.op.name
    tf.reset_default_graph()
    with tf.Session() as sess:
        sess.run(
            tf.raw_ops.SaveV2(
                prefix=prefix,
                tensor_names=[key],
                shape_and_slices=[""],
                tensors=[tf.ones([size])],
            )
        )
    describe(folder, [], refused)


def other_formats() -> None:
    layers = tf.contrib.cudnn_rnn
    cudnn("cudnn-gru", lambda: layers.CudnnGRU(1, 3, name="net"), 72, "gru")
    cudnn("cudnn-gru-no-meta", lambda: layers.CudnnGRU(1, 3), 72, "gru", meta=False)
    cudnn(
        "cudnn-skip-input",
        lambda: layers.CudnnLSTM(1, 3, input_mode="skip_input"),
        60,
        "skip_input",
    )
    cudnn("cudnn-wrong-size", lambda: layers.CudnnLSTM(1, 3), 60, "60 values")
    savers: List[Tuple[str, str, Callable[[Any, str], Any]]] = [
        (
            "v1-format",
            "v1",
            lambda s, p: tf.train.Saver(write_version=1).save(s, p, write_state=False),
        ),
        (
            "object-based",
            "object-based",
            lambda s, p: tf.train.Checkpoint(v=tf.global_variables()[0]).write(p, s),
        ),
    ]
    for name, word, save in savers:
        folder = os.path.join(ROOT, name)
        os.mkdir(folder)
        tf.reset_default_graph()
        tf.Variable([1.0, 2.0])
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            save(sess, os.path.join(folder, "model"))
        describe(folder, [], word)


if __name__ == "__main__":
    if VERSION not in ("1.1", "1.14"):
        sys.exit("run this with TensorFlow 1.1 or 1.14")
    every_release()
    if not OLD:
        latest_release()
        heads()
        other_formats()
    shutil.make_archive("tensorflow-" + VERSION, "zip", ROOT)
    shutil.rmtree(ROOT)
