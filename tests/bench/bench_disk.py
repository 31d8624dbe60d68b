"""Bytes a sample on disk, all in, beside the same samples as gzipped pprof files of 10 s each.

The mix is a JVM server, a compiler and a database, held to equal shares of CPU time. The store is
measured whole, after the daemon has stopped: names, totals, lives and counters included.
"""

import argparse
import gzip
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from support import Cgroup, Daemon, Profile
from support.loads import LOADS, Drive
from support.table import print_header, print_row

MIXES = {"mix": ["tomcat", "g++", "postgresql"], "javac": ["javac"]}
PPROF_SECONDS = 10
MAX_LEAD_SECONDS = 1


def drive_equally(drives: list[Drive], cgroups: list[Cgroup], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    before = [cgroup.cpu_seconds() for cgroup in cgroups]

    def keep_going(index: int) -> None:
        while time.monotonic() < deadline:
            used = [c.cpu_seconds() - start for c, start in zip(cgroups, before, strict=True)]
            if used[index] > min(used) + MAX_LEAD_SECONDS:
                time.sleep(0.1)
            else:
                drives[index](1)

    with ThreadPoolExecutor(len(drives)) as pool:
        list(pool.map(keep_going, range(len(drives))))


def record_loads(names: list[str], folder: Path, seconds: float, frequency: int) -> range:
    """Records into folder/store, and returns the seconds since the epoch that it spans."""
    with ExitStack() as stack:
        parent = stack.enter_context(Cgroup())
        cgroups = [parent.child(f"{name}.service") for name in names]
        drives = []
        for name, cgroup in zip(names, cgroups, strict=True):
            (folder / name).mkdir()
            drives.append(stack.enter_context(LOADS[name](cgroup, folder / name)))
        start = int(time.time())
        with Daemon(folder / "store", parent, "--frequency", frequency, "--events", "cpu"):
            drive_equally(drives, cgroups, seconds)
        return range(start, int(time.time()) + 1)


def pprof_size(profile: Profile, seconds: range, scratch: Path) -> int:
    size = 0
    for since in seconds[::PPROF_SECONDS]:
        window = ["--since", f"@{since}", "--until", f"@{since + PPROF_SECONDS}"]
        scratch.unlink(missing_ok=True)
        profile.query("export", "--format", "pprof", "-o", scratch, *window)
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
            size = sum(path.stat().st_size for path in profile.path.glob("*.rprof"))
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
