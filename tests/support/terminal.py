"""Running retroprof on a pseudo-terminal."""

import os
import pty
import subprocess
import unicodedata
from contextlib import suppress

from support.programs import RETROPROF


def read_terminal(master: int) -> str:
    output = b""
    with suppress(OSError):
        while chunk := os.read(master, 65536):
            output += chunk
    os.close(master)
    return output.decode().replace("\r\n", "\n")


def on_terminal(*arguments: object, status: int = 0, **environment: str) -> str:
    """What retroprof writes to a terminal, of 60 columns unless COLUMNS is given."""
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "COLUMNS": "60"} | environment
    master, slave = pty.openpty()
    command = [str(RETROPROF), *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=slave, stdout=slave, stderr=slave, env=environment
    ) as child:
        os.close(slave)
        output = read_terminal(master)
    assert child.returncode == status, output
    return output


def width_of(line: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)
