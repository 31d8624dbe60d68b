"""Real servers at a light, wandering load, each in a unit of its own below a cgroup."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.incidents.units import Service
from bench.incidents.users import users
from support import WORKLOADS, Cgroup, background, compile_c, compile_java, require_tool, wait_for
from support.loads import free_port, listening, postgresql_server, tomcat_server
from support.workloads import compile_go

FILES = WORKLOADS / "incidents"


@dataclass
class Server:
    unit: Cgroup
    port: int = 0
    service: Service | None = None
    # For PostgreSQL: the command of a client, by its name.
    client: Callable[[str], list[object]] | None = None


@contextmanager
def visited(server: Server, paths: list[str], rate: float) -> Iterator[Server]:
    wait_for(lambda: listening(server.port), f"a server on port {server.port}")
    with users(server.port, paths, rate):
        yield server


@contextmanager
def python(host: Cgroup, folder: Path) -> Iterator[Server]:
    server = Server(host.child("shop.service"), free_port())
    library = compile_c("incidents/image.c", "-shared", "-fPIC")
    command = [require_tool("/usr/bin/gunicorn"), "--log-level=error", "--workers=2"]
    command += [f"--bind=127.0.0.1:{server.port}", "--pythonpath", FILES, "shop:app"]
    environment = os.environ | {"IMAGE_LIBRARY": str(library), "PYTHONDONTWRITEBYTECODE": "1"}
    paths = ["/catalog", "/catalog", "/signup?email=ada@example.org", "/avatar?kind=png"]
    with server.unit.background(command, env=environment), visited(server, paths, 40):
        yield server


@contextmanager
def java(host: Cgroup, folder: Path) -> Iterator[Server]:
    unit, pages = host.child("ledger.service"), folder / "webapps/ROOT"
    shutil.copytree(compile_java("incidents/Ledger.java"), pages / "WEB-INF/classes")
    shutil.copy(FILES / "ledger.jsp", pages)
    with (
        tomcat_server(unit, folder, "-Xmx256m") as port,
        visited(Server(unit, port), ["/ledger.jsp?action=post"], 40) as server,
    ):
        yield server


@contextmanager
def node(host: Cgroup, folder: Path) -> Iterator[Server]:
    unit, port = host.child("cart.service"), free_port()
    with (
        Service(
            unit, [require_tool("node"), FILES / "cart.cjs", port, folder / "debug.log"]
        ) as service,
        visited(Server(unit, port, service), ["/cart"], 30) as server,
    ):
        yield server


def pricing_build(discount_rules: int) -> Path:
    return compile_go("incidents/pricing.go", f"-ldflags=-X main.discountRules={discount_rules}")


@contextmanager
def go(host: Cgroup, folder: Path, rate: float = 20) -> Iterator[Server]:
    unit, port = host.child("pricing.service"), free_port()
    (folder / "pricing.conf").touch()
    with (
        Service(unit, [pricing_build(100), port, folder / "pricing.conf"]) as service,
        visited(Server(unit, port, service), ["/price"], rate) as server,
    ):
        yield server


@contextmanager
def postgresql(host: Cgroup, folder: Path) -> Iterator[Server]:
    unit = host.child("postgresql.service")
    with postgresql_server(unit) as client:
        load = [*client("pgbench"), "--client=4", "--rate=60", "--latency-limit=1000"]
        with background([*load, "--time=100000"], stderr=subprocess.DEVNULL):
            yield Server(unit, client=client)
