"""What nm, readelf, objdump and addr2line say of a file, as ground truth."""

import re
from collections.abc import Iterator
from pathlib import Path

from support.process import run


def symbols(path: Path, *flags: str) -> list[tuple[int, int, str]]:
    """Each function's address, size and symbol, by nm."""
    listing = run(["nm", "--defined-only", "-S", *flags, path]).stdout
    found = re.findall(r"^(\w+) (?:(\w{16}) )?[TtWi] (.+)$", listing, re.M)
    return [(int(address, 16), int(size or "0", 16), name) for address, size, name in found]


def address_of(path: Path, name: str) -> int:
    return next(address for address, _, symbol in symbols(path) if symbol == name)


def overwrite_constant(path: Path, name: str, content: bytes) -> None:
    """Of a dynamic symbol in .rodata."""
    symbol = re.findall(rf"(\w+) R {name}", run(["nm", "-D", path]).stdout)[0]
    sections = run(["objdump", "-h", path]).stdout
    start, offset = re.findall(r"\.rodata +\w+ +(\w+) +\w+ +(\w+)", sections)[0]
    with path.open("r+b") as file:
        file.seek(int(symbol, 16) - int(start, 16) + int(offset, 16))
        file.write(content)


def build_id(path: Path) -> str:
    return run(["readelf", "-n", path]).stdout.split("Build ID: ")[1].split()[0]


def instructions(path: Path) -> list[int]:
    """The address of each in .text, but for padding."""
    listing = run(["objdump", "-d", "--no-show-raw-insn", "-j", ".text", path]).stdout
    found = re.findall(r"^ +(\w+):\t(?!(?:data16 |cs )*nop|int3|xchg +%ax)", listing, re.M)
    return [int(address, 16) for address in found]


def addr2line(path: Path, addresses: list[int], tool: str) -> list[list[tuple[str, str, int]]]:
    """For each address its functions, files and lines, innermost first."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    # LLVM's demangler gives up on some of GCC's names.
    text = run(["c++filt"], input=run([tool, "-aifC", "-e", path], input=text).stdout).stdout
    answers = []
    for answer in re.split(r"^0x\w+\n", text, flags=re.M)[1:]:
        found = re.findall(r"^(.*)\n(.*):(\d+|\?).*$", answer, re.M)
        answers.append([(name, file, int(line.strip("?") or 0)) for name, file, line in found])
    return answers


def readelf_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The first and last address of each row, with its columns."""
    listing = run(["readelf", "-wN", "--debug-dump=frames-interp", path]).stdout
    listing = re.sub(r"r\d+ \((\w+)\)", r"\1", listing)
    initial = {}
    for entry in listing.split("\n\n"):
        title, *table = entry.strip().split("\n")
        rows = [dict(zip(table[0].split(), line.split(), strict=True)) for line in table[1:]]
        if " CIE " in title:
            initial[title.split()[0]] = rows[0] if rows else {}
        elif match := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", title):
            rows = rows or [initial[match[1]] | {"LOC": match[2]}]
            starts = [int(row["LOC"], 16) for row in rows] + [int(match[3], 16)]
            for row, start, end in zip(rows, starts, starts[1:], strict=False):
                if start < end:
                    yield start, row
                    yield end - 1, row
