"""How long `top` takes on other profilers' files, at a usual size and at ten times that.

Nearly every sample has a stack of its own, and the functions grow with the samples, so that no
reader gains from repeats. It fails if a format takes over twice as long for each sample of the
larger file.
"""

import argparse
import random
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

from bench.bench_query import measure
from support import RETROPROF, Profile
from support.shop import import_samples, sample
from support.table import print_header, print_row

FORMATS = ["folded", "pprof", "jfr", "perf"]
MAX_GROWTH = 20
MAX_DEPTH = 40


def random_stacks(count: int) -> list[list[str]]:
    chance, stacks = random.Random(1), [["main"]]
    while len(stacks) < count:
        trunk = chance.choice(stacks)
        kept = trunk[: chance.randint(len(trunk) // 2 + 1, min(len(trunk), MAX_DEPTH))]
        stacks.append(kept + [f"part_{chance.randrange(count // 10)}" for _ in range(4)])
    return stacks


def write_files(folder: Path, count: int) -> None:
    folder.mkdir()
    stacks = random_stacks(count)
    store = import_samples(folder / "store", map(sample, range(count), stacks))
    for name in FORMATS[:-1]:
        store.query("export", "--exact", "--format", name, "-o", folder / name)
    with (folder / "perf").open("w") as text:
        for index, stack in enumerate(stacks):
            text.write(f"shop 10/10 [000] {index / 1000:.6f}: 1000000 cpu-clock:\n")
            text.writelines(f"\t11a9 {name}+0x19 (/usr/bin/shop)\n" for name in reversed(stack))
            text.write("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=300_000)
    larger = parser.parse_args().samples
    sizes, growths = [larger // 10, larger], []
    with tempfile.TemporaryDirectory() as temporary:
        # Apart, or this process's memory would count as that of the commands that it starts.
        for size in sizes:
            writer = Process(target=write_files, args=(Path(temporary, str(size)), size))
            writer.start()
            writer.join()
        print_header("Format", *(f"{size:,} samples" for size in sizes), "Growth")
        for name in FORMATS:
            files = [Path(temporary, str(size), name) for size in sizes]
            assert [Profile(file).json("top", "-n", 1)["samples"] for file in files] == sizes
            small, large = (measure([RETROPROF, "top", "--store", file]) for file in files)
            growths.append(large[0] / small[0])
            print_row(name, small[1], large[1], f"{growths[-1]:.1f}x")
    sys.exit("a reader's time is not linear" if max(growths) > MAX_GROWTH else 0)


if __name__ == "__main__":
    main()
