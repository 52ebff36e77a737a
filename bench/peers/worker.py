"""The Python side of worker.go."""

import sys
import time
from collections.abc import Callable


def take_orders(call: Callable[[], object]) -> None:
    for line in sys.stdin:
        calls = range(int(line))
        start = time.perf_counter_ns()
        for _ in calls:
            call()
        print(time.perf_counter_ns() - start, flush=True)
