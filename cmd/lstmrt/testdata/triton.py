"""Drives a server with NVIDIA's tritonclient, and compares with the results of lstmrt run.

usage: triton.py HTTP_ADDRESS GRPC_ADDRESS TOKEN FOLDER MODEL...

FOLDER holds MODEL.in.npz, a batch with lengths, and MODEL.out.npz.
"""

import itertools
import queue
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from tritonclient import grpc, http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

Arrays = dict[str, Any]

http_address, grpc_address, token, folder, *models = sys.argv[1:]
headers = {"authorization": f"Bearer {token}"}
sequence_numbers = itertools.count(2**62)


class Client:
    """One way to send requests: http, json, grpc or stream."""

    def __init__(self, way: str) -> None:
        self.way = way
        self.api = http if way in ("http", "json") else grpc
        self.triton = self.api.InferenceServerClient(http_address if self.api is http else grpc_address)
        self.answers: queue.Queue[Any] = queue.Queue()
        if way == "stream":
            self.triton.start_stream(lambda result, error: self.answers.put(error or result), headers=headers)

    def send(self, model: str, arrays: Arrays, names: list[str], **options: Any) -> Callable[[], Any]:
        """Returns what fetches the answer. A stream does not wait for it."""
        form = {"binary_data": False} if self.way == "json" else {}
        inputs = []
        for name, array in arrays.items():
            inputs.append(self.api.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
            inputs[-1].set_data_from_numpy(array, **form)
        outputs = [self.api.InferRequestedOutput(name, **form) for name in names] or None
        if self.way == "stream":
            self.triton.async_stream_infer(model, inputs, outputs=outputs, **options)
            return self.answer
        result = self.triton.infer(model, inputs, outputs=outputs, headers=dict(headers), **options)
        return lambda: result

    def answer(self) -> Any:
        answer = self.answers.get(timeout=60)
        if isinstance(answer, Exception):
            raise answer
        return answer


def same(got: Any, want: Any) -> None:
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5, strict=True)


def refused(text: str, call: Callable[[], Any]) -> None:
    try:
        call()
    except InferenceServerException as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error with {text!r}")


def check_metadata(client: Client, model: str, want: Arrays) -> None:
    triton = client.triton
    assert triton.is_server_live() and triton.is_server_ready() and triton.is_model_ready(model, "1")
    assert not triton.is_model_ready("absent")
    options = {"as_json": True} if client.api is grpc else {}
    assert "sequence" in triton.get_server_metadata(headers=headers, **options)["extensions"]
    outputs = triton.get_model_metadata(model, headers=headers, **options)["outputs"]
    assert {o["name"]: len(o["shape"]) for o in outputs} == {name: array.ndim for name, array in want.items()}
    refused("token", lambda: triton.get_model_metadata(model))


def check_batch(client: Client, model: str, given: Arrays, want: Arrays) -> None:
    compression = {
        "http": {"request_compression_algorithm": "deflate", "response_compression_algorithm": "gzip"},
        "json": {"request_compression_algorithm": "gzip"},
        "grpc": {"compression_algorithm": "deflate"},
    }.get(client.way, {})
    for result in client.send(model, given, [])(), client.send(model, given, list(want), **compression)():
        for name, array in want.items():
            same(result.as_numpy(name), array)


def check_sequence(client: Client, model: str, x: Any, y: Any, sequence_id: int | str) -> None:
    last = len(x) - 1
    steps = [{"x": x[None, t : t + 1]} for t in range(len(x))]
    answers = [
        client.send(model, step, ["y"], sequence_id=sequence_id, sequence_start=t == 0, sequence_end=t == last)
        for t, step in enumerate(steps)
    ]
    held_by_server = [answer().as_numpy("y") for answer in answers]
    refused("is unknown", lambda: client.send(model, steps[0], ["y"], sequence_id=sequence_id)())

    state: Arrays = {}
    held_by_client = []
    for step in steps:
        result = client.send(model, step | state, [])()
        state = {name: result.as_numpy(name) for name in ("h_0", "c_0", "h_1", "c_1")}
        held_by_client.append(result.as_numpy("y"))
    for ys in held_by_server, held_by_client:
        same(np.concatenate(ys, axis=1)[0], y[: len(x)])


def main() -> None:
    for way, model in itertools.product(("http", "json", "grpc", "stream"), models):
        client = Client(way)
        given, want = dict(np.load(f"{folder}/{model}.in.npz")), dict(np.load(f"{folder}/{model}.out.npz"))
        check_metadata(client, model, want)
        check_batch(client, model, given, want)
        sequence_ids: list[int | str] = [next(sequence_numbers), f"séquence {way}"]
        for b, sequence_id in enumerate(sequence_ids):
            check_sequence(client, model, given["x"][b, : given["lengths"][b]], want["y"][b], sequence_id)
        client.triton.close()
        print(way, model)


main()
