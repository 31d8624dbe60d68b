"""The daemon's memory while it profiles very large programs: Node.js and Chromium."""

import os
import tempfile
from pathlib import Path

from support import Cgroup, Daemon, require_tool
from support.cost import measure, mib
from support.table import print_header, print_row

SCRIPT = """
const orders = Array.from({length: 20000}, (_, id) => ({id, customer: "c" + id * 7919 % 1000}));
for (const end = Date.now() + 10000; Date.now() < end; )
    JSON.parse(JSON.stringify(orders)).sort((a, b) => a.customer.localeCompare(b.customer));
"""


def node(folder):
    return [require_tool("node"), "-e", SCRIPT]


def chromium(folder):
    page = folder / "page.html"
    page.write_text(f"<script>{SCRIPT}</script>")
    return [
        *[require_tool("chromium"), "--headless", "--disable-gpu", "--no-first-run"],
        *["--disable-background-networking", "--disable-component-update", "--disable-sync"],
        *["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"],
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *["--dump-dom", page.as_uri()],
    ]


def report(title, commands, folder):
    cold_cache = {"CACHE_DIRECTORY": str(folder)}
    with (
        Cgroup() as target,
        Cgroup() as home,
        Daemon(folder / "store", target, home=home, env=cold_cache) as daemon,
        measure(home, daemon.process.pid) as cost,
    ):
        for command in commands:
            target.run(command(folder))
    stacks, together = daemon.stacks(), cost.resident + cost.bpf_maps
    print_row(
        title,
        len(stacks),
        f"{sum('[incomplete]' not in stack for stack in stacks) / len(stacks):.1%}",
        *map(mib, [cost.resident, cost.bpf_maps, together, cost.helpers_resident]),
    )


def main():
    print_header(
        "Load",
        "Samples",
        "Whole",
        "Resident, MiB",
        "BPF maps, MiB",
        "Together, MiB",
        "Helpers' peak, MiB",
    )
    for title, commands in [
        ("Node.js", [node]),
        ("Chromium", [chromium]),
        ("Both", [node, chromium]),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            report(title, commands, Path(folder))


if __name__ == "__main__":
    main()
