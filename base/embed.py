#!/usr/bin/env python3
"""Prints C that defines `const EmbeddedFile NAME[]`, as base/embedded.h describes it.

usage: embed.py NAME FILE...
"""

import sys
from pathlib import Path

BYTES_PER_LINE = 32


def c_string(content: bytes) -> str:
    lines = (content[at : at + BYTES_PER_LINE] for at in range(0, len(content) + 1, BYTES_PER_LINE))
    return "\n".join('"' + "".join(f"\\{byte:o}" for byte in line) + '"' for line in lines)


def main() -> None:
    name, paths = sys.argv[1], [Path(path) for path in sys.argv[2:]]
    print('#include "base/embedded.h"')
    for i, path in enumerate(paths):
        print(f"static _Alignas(8) const char file{i}[] = {c_string(path.read_bytes())};")
    print(f"const EmbeddedFile {name}[] = {{")
    for i, path in enumerate(paths):
        print(f'{{"{path.name}", file{i}, sizeof(file{i}) - 1}},')
    print("{0}};")


if __name__ == "__main__":
    main()
