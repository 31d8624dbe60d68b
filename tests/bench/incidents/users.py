"""Visitors of a server on loopback. Unlike wrk they pause, so the server is mostly idle."""

import math
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException

# The load goes up and down by this share, once in so many seconds.
SWING, PERIOD = 0.2, 170


@contextmanager
def users(port: int, paths: Sequence[str], rate: float, count: int = 8) -> Iterator[None]:
    """Together they ask for about `rate` pages a second, for as long as the server keeps up."""
    done = threading.Event()

    def visit(seed: int) -> None:
        chance = random.Random(seed)
        while True:
            swing = 1 + SWING * math.sin(2 * math.pi * time.monotonic() / PERIOD + port)
            if done.wait(chance.expovariate(swing * rate / count)):
                return
            connection = HTTPConnection("127.0.0.1", port, timeout=10)
            with suppress(OSError, HTTPException):
                connection.request("GET", chance.choice(paths))
                connection.getresponse().read()
            connection.close()

    threads = [threading.Thread(target=visit, args=[seed]) for seed in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
