"""Writes the HDF5 files that the reader is tested on: generate.py DIRECTORY."""

import sys
from pathlib import Path

import h5py
import numpy as np

# Quarters up to 26, which every float type holds exactly.
VALUES = np.arange(105, dtype="f4").reshape(3, 5, 7) / 4


def compact(group: h5py.Group, name: bytes) -> None:
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_layout(h5py.h5d.COMPACT)
    space = h5py.h5s.create_simple(VALUES.shape)
    h5py.h5d.create(group.id, name, h5py.h5t.IEEE_F32BE, space, settings)
    group[name][...] = VALUES


def floats(group: h5py.Group) -> None:
    for name, order in ("little", "<"), ("big", ">"):
        for size in 2, 4, 8:
            group[f"{name}{8 * size}"] = VALUES.astype(f"{order}f{size}")
    group["bfloat16"] = (VALUES.view("u4") >> 16).astype("u2").view("V2")
    group["bfloat16"].attrs["dtype"] = "bfloat16"
    compact(group, b"compact")
    group["named"] = np.dtype("f4")
    group.create_dataset("of named type", data=VALUES, dtype=group["named"])
    group.create_dataset("chunked", data=VALUES, chunks=(2, 2, 3))
    group.create_dataset("two levels", data=VALUES, chunks=(1, 1, 1))
    group.create_dataset("overhang", data=VALUES, chunks=(4, 6, 8), maxshape=(None,) * 3)
    group.create_dataset("checksum", data=VALUES, chunks=(3, 5, 4), fletcher32=True)
    group.create_dataset(
        "filtered", data=VALUES.astype(">f8"), chunks=(2, 3, 4), compression="gzip", shuffle=True, fletcher32=True
    )
    group["soft"] = h5py.SoftLink("/floats/little32")
    group["soft relative"] = h5py.SoftLink("soft")


def attributes(attrs: h5py.AttributeManager) -> None:
    attrs["text"] = "naïve"
    attrs["bytes"] = b"raw"
    attrs["fixed"] = np.bytes_("abc")
    attrs["blank"] = ""
    attrs["long"] = "x" * 5000
    attrs["clé"] = "v"
    attrs["fixed list"] = np.array([b"a", b"", b"longer"])
    attrs["list"] = np.array(["a", "", "longer"], dtype=h5py.string_dtype())
    attrs["empty"] = []
    attrs["null"] = h5py.Empty("f4")
    attrs["float"] = 1.5
    attrs["ints"] = np.array([-2, 300], dtype=">i2")
    attrs["unsigned"] = np.uint8(200)


def unreadable(file: h5py.File) -> None:
    group = file.create_group("refused")
    group.create_dataset("lzf", data=VALUES, compression="lzf")
    group.create_dataset("scaleoffset", data=VALUES, scaleoffset=2)
    group.create_dataset("unwritten", (1 << 40,), "f4")
    group.create_dataset("partly written", (8,), "f4", chunks=(4,))[0] = 1
    group.create_dataset("storage", (4,), "f4", external=[("elsewhere.bin", 0, 16)])
    group["compound"] = np.zeros(2, dtype="f4,i4")
    group["loop"] = h5py.SoftLink("loop")
    group["dangling"] = h5py.SoftLink("/nowhere")
    group["reference"] = np.array([file["floats/big32"].ref], dtype=h5py.ref_dtype)
    group.create_group("ordered", track_order=True)["x"] = VALUES
    layout = h5py.VirtualLayout(VALUES.shape, "f4")
    layout[...] = h5py.VirtualSource(".", "floats/little32", VALUES.shape)
    group.create_virtual_dataset("virtual", layout)
    dense = group.create_group("dense")
    for i in range(9):
        dense[f"é{i}"] = h5py.SoftLink("/floats")


def main(directory: Path) -> None:
    with h5py.File(directory / "features.h5", "w", userblock_size=512) as file:
        floats(file.create_group("floats"))
        attributes(file.attrs)
        unreadable(file)
        links = file.create_group("links")
        links.create_group("größe")["values"] = VALUES
        links["external"] = h5py.ExternalLink("other.h5", "/")
        links["soft"] = h5py.SoftLink("größe")
        links["up"] = file["/"]
    with (directory / "features.h5").open("r+b") as raw:
        raw.write(b"a user block")
    with h5py.File(directory / "small.h5", "w") as file:
        file.attrs["names"] = np.array(["a", "b"], dtype=h5py.string_dtype())
        file["a/plain"] = VALUES[0]
        file.create_dataset("a/packed", data=VALUES[0], chunks=(3, 4), compression="gzip", shuffle=True)
    with h5py.File(directory / "latest.h5", "w", libver="latest") as file:
        file["x"] = 1.0


main(Path(sys.argv[1]))
