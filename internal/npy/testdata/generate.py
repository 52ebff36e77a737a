"""Write the NumPy files that the tests read. Run it in this directory."""

import numpy as np

values = np.arange(24).reshape(2, 3, 4)
arrays = {f"unsigned {t}": values.astype(t) for t in ("u1", "<u2", ">u4", "<u8")}
for t in (
    "<f2",
    "<f4",
    "<f8",
    ">f2",
    ">f4",
    ">f8",
    "i1",
    "<i2",
    "<i4",
    "<i8",
    ">i2",
    ">i4",
    ">i8",
):
    arrays[f"signed {t}"] = (values - 12).astype(t)
    arrays[f"signed {t} fortran"] = np.asfortranarray(values - 12).astype(t)
np.savez_compressed("types.npz", allow_pickle=False, **arrays)
np.save("float32.npy", (values - 12).astype("<f4"))
with open("version3.npy", "wb") as file:
    np.lib.format.write_array(file, (values - 12).astype("<f4"), version=(3, 0))
