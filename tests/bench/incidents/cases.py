"""The incidents. Each has a server, the trouble that befalls it, and the finding that is right."""

import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.incidents import servers
from bench.incidents.servers import FILES, Server
from bench.incidents.units import cpu_quota, memory_limit
from bench.incidents.users import users
from support import Cgroup, require_tool
from support.environment import CPUS
from support.loads import prose
from support.process import run


@dataclass
class Incident:
    name: str
    server: Callable[[Cgroup, Path], AbstractContextManager[Server]]
    trouble: Callable[[Server, Path], AbstractContextManager[object]]
    # Each of these keys of the first finding must start with its value.
    cause: dict[str, str]
    seconds_after: int = 50


def neighbour(server: Server, name: str) -> Cgroup:
    return Cgroup(server.unit.path.parent).child(name)


def visits(path: str, rate: float, count: int = 2):
    return lambda server, folder: users(server.port, [path], rate, count)


@contextmanager
def job(unit: Cgroup, command: list[object]) -> Iterator[None]:
    with unit.background(command):
        yield
        (unit.path / "cgroup.kill").write_text("1")


def backup(server: Server, folder: Path):
    return job(neighbour(server, "cron.service"), [FILES / "backup.sh", folder / "backup"])


def compress_logs(server: Server, folder: Path):
    (folder / "log").write_text(prose(1 << 20))
    loop = 'while true; do cat "$0"; done | "$@" >/dev/null'
    command = ["sh", "-c", loop, folder / "log", require_tool("xz"), "-1", f"-T{4 * CPUS}"]
    return job(neighbour(server, "logrotate.service"), command)


@contextmanager
def deploy(server: Server, folder: Path) -> Iterator[None]:
    server.service.command = [servers.pricing_build(130), *server.service.command[1:]]
    server.service.restart()
    yield


@contextmanager
def lose_config(server: Server, folder: Path) -> Iterator[None]:
    shutil.move(folder / "pricing.conf", folder / "pricing.old")
    server.service.restart()
    yield
    shutil.move(folder / "pricing.old", folder / "pricing.conf")


@contextmanager
def outgrow_memory(server: Server, folder: Path) -> Iterator[None]:
    with memory_limit(server.unit, 200 << 20), users(server.port, ["/first-visit"], 50, 4):
        yield


@contextmanager
def drop_index(server: Server, folder: Path) -> Iterator[None]:
    alter = "ALTER TABLE pgbench_accounts "
    run([*server.client("psql"), "-c", alter + "DROP CONSTRAINT pgbench_accounts_pkey"])
    yield
    run([*server.client("psql"), "-c", alter + "ADD PRIMARY KEY (aid)"])


@contextmanager
def silent_bank(server: Server, folder: Path) -> Iterator[None]:
    with (
        socket.create_server(("127.0.0.1", 0), backlog=1000) as bank,
        users(server.port, [f"/checkout?bank={bank.getsockname()[1]}"], 5, 4),
    ):
        yield


@contextmanager
def debug_log(server: Server, folder: Path) -> Iterator[None]:
    (folder / "debug.log").touch()
    yield
    (folder / "debug.log").rename(folder / "debug.old")


def cause(unit: str, **others: str) -> dict[str, str]:
    return {"unit": f"{unit}.service", **others}


# The method was worked out on these.
KNOWN = [
    Incident(
        "Python: a regex blows up",
        servers.python,
        visits(f"/signup?email={'a' * 21}", 5),
        cause("shop", event="cpu", function="validate_email"),
    ),
    Incident(
        "Java: a lock convoy",
        servers.java,
        visits("/ledger.jsp?action=audit", 5, 1),
        cause("ledger", event="lock", function="shop.Ledger.post"),
    ),
    Incident(
        "PostgreSQL: a cron job saturates the disk",
        servers.postgresql,
        backup,
        cause("cron", event="disk"),
    ),
    Incident(
        "Go: a deploy makes a function 30% slower",
        partial(servers.go, rate=80),
        deploy,
        cause("pricing", kind="deploy", function="main.applyDiscounts"),
        seconds_after=180,
    ),
    Incident(
        "Python: a native library leaks",
        servers.python,
        visits("/avatar?kind=webp", 60, 4),
        cause("shop", kind="growth", function="image_decode"),
    ),
    Incident(
        "Node: a CPU quota",
        servers.node,
        lambda server, folder: cpu_quota(server.unit, 0.03),
        cause("cart", kind="throttled"),
    ),
    Incident(
        "Node: an OOM kill",
        servers.node,
        outgrow_memory,
        cause("cart", kind="oom-kill", function="openSession"),
    ),
    Incident(
        "PostgreSQL: an index is dropped",
        servers.postgresql,
        drop_index,
        cause("postgresql", kind="rise", event="cpu"),
    ),
    Incident(
        "Go: a crash loop",
        servers.go,
        lose_config,
        cause("pricing", kind="crash-loop"),
    ),
    Incident(
        "Java: a neighbour takes every CPU",
        servers.java,
        compress_logs,
        cause("logrotate", kind="new", app="xz"),
    ),
]

# These were written once the method was fixed. docs/performance.md says what they changed in it.
UNSEEN = [
    Incident(
        "Java: a cache fills the heap",
        servers.java,
        visits("/ledger.jsp?action=report", 45, 4),
        cause("ledger", function="shop.Ledger.remember"),
    ),
    Incident(
        "Python: another service stops answering",
        servers.python,
        silent_bank,
        cause("shop", function="fetch_rates"),
    ),
    Incident(
        "Node: a debug log is switched on",
        servers.node,
        debug_log,
        cause("cart", function="logRequest"),
    ),
]
