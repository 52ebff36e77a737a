"""Write graphs that no exporter gives on demand, each with ONNX Runtime's result."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

SHAPES = {"W": (1, 12, 3), "R": (1, 12, 3), "B": (1, 24), "K": (3, 3), "b": (3,)}
SHAPES |= {"W2": (2, 12, 3), "R2": (2, 12, 3), "P2": (2, 9), "Wt": (1, 3, 12)}
TYPES = {"float": 1, "float16": 10, "double": 11}


def build(body: str, opset: int, kind: str) -> onnx.ModelProto:
    """In body, x and y are batch-major, and t is x time-major."""
    rng = np.random.default_rng(0)
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : {opset}]>
        g ({kind}[batch, steps, 3] x) => ({kind}[] y) {{
            t = Transpose<perm=[1, 0, 2]>(x)
            {body}
        }}""")
    for name in filter(re.findall(r"\w+", body).__contains__, SHAPES):
        values = rng.uniform(-1, 1, SHAPES[name]).astype(np.float16)
        tensor = onnx.helper.make_tensor(name, TYPES[kind], values.shape, values)
        model.graph.initializer.append(tensor)  # in the typed fields, not raw_data
    return model


def case(
    name: str, body: str, opset: int = 17, kind: str = "float", equal: str = ""
) -> None:
    """ONNX Runtime runs the graph in float32, or an equal one if it lacks a feature."""
    path = Path(__file__).parent / "graphs" / f"built-{name}"
    onnx.save(build(body, opset, kind), f"{path}.onnx")
    runnable = build(equal or body, opset, "float").SerializeToString()
    x = np.random.default_rng(1).normal(size=(4, 5, 3)).astype(np.float32)
    np.savez(path, x=x, y=onnxruntime.InferenceSession(runnable).run(None, {"x": x})[0])


PLAIN = "Y = LSTM<hidden_size=3>(t, W, R, B)  y = Transpose<perm=[2, 0, 1, 3]>(Y)"
case("float16", PLAIN, kind="float16")
case("float64", PLAIN, kind="double")
case("opset-7", PLAIN, opset=7)
TWO_WAY = 'Y, h = LSTM<hidden_size=3, direction="bidirectional"'
case(
    "layout",
    TWO_WAY + ", layout=1>(x, W2, R2)  y = Identity(Y)",
    equal=TWO_WAY + ">(t, W2, R2)  y = Transpose<perm=[2, 0, 1, 3]>(Y)",
)
case(
    "layout-final",
    TWO_WAY + ", layout=1>(x, W2, R2)  y = Flatten(h)",
    equal=TWO_WAY + ">(t, W2, R2)  y = Transpose<perm=[1, 0, 2]>(h)",
)
case(
    "transposed-weights",
    "V = Transpose<perm=[0, 2, 1]>(Wt)  Y, y = LSTM<hidden_size=3>(t, V, R)",
)
case("reverse-final", 'Y, y = LSTM<hidden_size=3, direction="reverse">(t, W, R, B)')
case(
    "mixed-activations",
    """Y = LSTM<hidden_size=3, direction="bidirectional", clip=0.9,
        activations=["HardSigmoid", "Affine", "Tanh", "Sigmoid", "Relu", "HardSigmoid"],
        activation_alpha=[0.3, 1.0, 0.6], activation_beta=[0.4, 0.0, 0.1]>(t, W2, R2, "", "", "", "", P2)
    y = Transpose<perm=[2, 0, 1, 3]>(Y)""",
)
case(
    "interleaved-directions",
    """Y = LSTM<hidden_size=3, direction="bidirectional">(t, W2, R2)
    y = Transpose<perm=[2, 0, 3, 1]>(Y)""",
)
case(
    "gemm",
    """Y, h = LSTM<hidden_size=3>(t, W, R)
    v = Flatten<axis=2>(h)  u = Transpose(v)
    z = Gemm<alpha=0.5, beta=2.0, transA=1, transB=1>(u, K, b)
    d = Sub(b, z)  y = Softmax(d)""",
    opset=11,
)
case(
    "if",
    """size = Shape<start=2>(x)  three = Constant<value_ints=[3]>()  fits = Equal(size, three)
    y = If<
        then_branch = a () => (float[] h) { Y, h = LSTM<hidden_size=3>(t, W, R, B) },
        else_branch = e () => (float[] z) { z = Erf(t) }>(fits)""",
)
