"""Checks in h5py that a file still holds all that another does: compare.py OLD NEW CHANGED..."""

import sys

import h5py
import numpy as np

NO_VALUES = {"/refused/unwritten", "/refused/storage", "/refused/reference"}


def compare(old: h5py.Group, new: h5py.Group, changed: list[str]) -> None:
    assert {k: repr(v) for k, v in old.attrs.items()} == {k: repr(v) for k, v in new.attrs.items()}, old.name
    if isinstance(old, h5py.Dataset) and old.name not in NO_VALUES:
        assert old.dtype == new.dtype, old.name
        assert old[()].tobytes() == new[()].tobytes(), old.name
    if not isinstance(old, h5py.Group):
        return
    for name in old:
        link, kept = old.get(name, getlink=True), new.get(name, getlink=True)
        assert type(link) is type(kept), name
        if not isinstance(link, h5py.HardLink):
            assert link.path == kept.path, name
        elif name != "up" and old[name].name not in changed:
            compare(old[name], new[name], changed)


with h5py.File(sys.argv[1], "r") as before, h5py.File(sys.argv[2], "a") as after:
    compare(before, after, sys.argv[3:])
    assert after[after["refused/reference"][0]].name == "/floats/big32"
    for path in sys.argv[3:]:
        assert np.all(after[path][()] == 9), path
    for i in range(300):
        after[f"floats/more{i}"] = after[f"more{i}"] = after["floats/big32"]
