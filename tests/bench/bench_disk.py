"""Bytes a sample on disk, all in, beside the same samples as gzipped pprof files of 10 s each.

The mix is a JVM server, a compiler and a database, held to equal shares of CPU time. The store is
measured whole, after the daemon has stopped: names, totals, lives and counters included.
"""

import argparse
import gzip
import shutil
import tempfile
from pathlib import Path

from bench.recordings import MIXES, record_loads
from support import Profile
from support.programs import window
from support.segments import store_size
from support.table import print_header, print_row

PPROF_SECONDS = 10


def pprof_size(profile: Profile, seconds: range, scratch: Path) -> int:
    size = 0
    for since in seconds[::PPROF_SECONDS]:
        span = window(since, since + PPROF_SECONDS)
        scratch.unlink(missing_ok=True)
        profile.query("export", "--format", "pprof", "-o", scratch, *span)
        if scratch.exists():
            # The export compresses for speed; the peer gets gzip's default level.
            size += len(gzip.compress(gzip.decompress(scratch.read_bytes()), compresslevel=6))
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--frequency", type=int, default=49)
    parser.add_argument("--only", choices=MIXES)
    parser.add_argument("--keep", type=Path, help="copy each store into this folder")
    options = parser.parse_args()

    print_header("Load", "Samples", "Bytes a sample", "As pprof", "Ratio")
    for name in [options.only] if options.only else MIXES:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            seconds = record_loads(MIXES[name], folder, options.seconds, options.frequency)
            profile = Profile(folder / "store")
            if options.keep:
                shutil.copytree(profile.path, options.keep / name, dirs_exist_ok=True)
            samples = sum(profile.folded().values())
            size = store_size(profile.path)
            pprof = pprof_size(profile, seconds, folder / "window.pprof")
            print_row(
                name,
                samples,
                f"{size / samples:.2f}",
                f"{pprof / samples:.1f}",
                f"{size / pprof:.2f}",
            )


if __name__ == "__main__":
    main()
