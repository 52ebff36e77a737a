"""Checks the file of sampleTree in h5py, then adds to it and deletes from it: extend.py FILE."""

import sys

import h5py

with h5py.File(sys.argv[1], "a") as file:
    assert dict(file.attrs) == {"name": "naïve", "blank": "", "long": "x" * 5000}, dict(file.attrs)
    assert list(file["empty"]) == []
    assert file["größe/scalar"][()] == 7
    assert file["none"].shape == (0, 3)
    many = file["many"]
    assert list(many) == sorted(str(i) for i in range(600))
    for i in range(600):
        assert many[str(i)].dtype == "<f4"
        assert many[str(i)][()].tolist() == [[i, 1]]
        assert file["layers"][str(i)].attrs["name"] == f"layer {i}"
    for i in range(600):
        many[f"{i}+"] = [float(i)]
        if i % 3:
            del many[str(i)]
    file["empty/new"] = [2.0]
    file.attrs["name"] = "changed"
    many["0"].attrs["unit"] = "m"
