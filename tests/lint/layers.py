"""usage: layers.py FILE...

Fails if a C file includes one of a higher layer, or if modules include each other in a circle. A
module is a header and the .c file of its name and a _parts.h that shows its insides.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Lowest first. A file may include those of its own folder and of the folders before it. The
# longest match decides.
LAYERS = [
    "base/",
    "agent/",
    "arch/",
    "walk/",
    "arch/step_common",
    "arch/arm64/step",
    "arch/x86_64/step",
    "arch/step",
    "store/",
    "symbolizer/",
    "runtimes/",
    "bpf/",
    "daemon/jobs",
    "daemon/events",
    "daemon/kernel/",
    "daemon/processes/",
    "daemon/pipeline/",
    "daemon/sources/",
    "daemon/host/",
    "daemon/",
    "query/",
    "report/",
    "formats/",
    "cli/",
    "tests/",
]

INCLUDE = re.compile(r'^#include "(\w+/[^"]+)"', re.MULTILINE)


def layer_of(path: str) -> int:
    return LAYERS.index(max((layer for layer in LAYERS if path.startswith(layer)), key=len))


def module_of(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("_parts")


def main() -> None:
    includes = {path: INCLUDE.findall(Path(path).read_text()) for path in sys.argv[1:]}
    faults = [
        f"{path} includes {header}, which is above it"
        for path, headers in includes.items()
        for header in headers
        if layer_of(header) > layer_of(path)
    ]
    modules: TopologicalSorter[str] = TopologicalSorter()
    for path, headers in includes.items():
        modules.add(module_of(path), *({*map(module_of, headers)} - {module_of(path)}))
    try:
        modules.prepare()
    except CycleError as error:
        faults.append("these include each other: " + " <- ".join(error.args[1]))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
