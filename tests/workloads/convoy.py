"""As convoy.c, with a threading.Lock."""

import queue
import sys
import threading
import time

ledger, jobs, waits = threading.Lock(), queue.Queue(), []


def hold_ledger():
    time.sleep(int(sys.argv[2]) / 1e6)


def take_turn():
    start = time.monotonic_ns()
    with ledger:
        waits.append(time.monotonic_ns() - start)
        hold_ledger()


def contend():
    while time.monotonic() < deadline:
        take_turn()
        time.sleep(0.0001)


def await_work():
    jobs.get()


for _ in range(20):
    threading.Thread(target=await_work, daemon=True).start()
sys.stdin.readline()
deadline = time.monotonic() + int(sys.argv[1]) / 1e3
threads = [threading.Thread(target=contend) for _ in range(6)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("waited", sum(waits), flush=True)
sys.stdin.read()
