"""Copies the group "go" to "h5py", doubled and stored another way: copy_group.py FILE.

Prints each dataset's name and shape.
"""

import sys

import h5py

with h5py.File(sys.argv[1], "a") as file:
    names: list[str] = []
    file["go"].visit(names.append)
    for name in names:
        dataset = file["go"][name]
        if isinstance(dataset, h5py.Dataset):
            assert dataset.dtype == "<f4"
            print(name, list(dataset.shape))
            file.create_dataset("h5py/" + name, data=(2 * dataset[()]).astype(">f8"), compression="gzip")
    file["notes"] = "kept"
