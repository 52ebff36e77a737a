"""Write one value in each pickle protocol from 2 to 5. Run it in this directory."""

import argparse
import pickle
import time
from pathlib import Path


class Sleeper:
    """Hangs whoever really unpickles it."""

    def __reduce__(self) -> tuple[object, ...]:
        return time.sleep, (3600,)


cycle: list[object] = []
cycle.append(cycle)
value = {
    "scalars": (None, True, False, 1.5, "é", "x" * 5000),
    "ints": (255, 65535, -1, -(2**40), 2**63 - 1, 2**64),
    "tuples": ((), ("a",), ("a", "b")),
    "others": [b"\xff", bytearray(b"\xff"), {1}, frozenset([1]), 1j, range(3)],
    "object": argparse.Namespace(rate=0.5),
    "call": Sleeper(),
    "cycle": cycle,
}
for protocol in range(2, 6):
    Path(f"protocol{protocol}.pkl").write_bytes(pickle.dumps(value, protocol))
