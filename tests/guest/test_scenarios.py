"""Runs the scripts in scenarios/ as root in a guest with systemd, one boot for each kernel.

A scenario finds retroprof installed and its service running, and must leave it so. It has the
functions of functions.sh, and passes by exiting 0. Comment lines tell what it needs:

    # workloads: chain.c Chain.java     built into /opt/workloads
    # kernels: 6.1                      where it runs by default: all if absent, or `none`
    # append: WORD...                   for the kernel's command line, which takes another boot
    # options: WORD...                  for `boot`, likewise

With GUEST_ALL=1 every scenario runs on every kernel.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import BUILD, WORKLOADS, compile_c, compile_java, require_tool
from support.chance import assert_rare
from support.environment import require_root
from support.process import run

HERE = Path(__file__).parent
KERNELS = ["5.10", "6.1", "6.12"]


def declared(scenario, key):
    found = re.search(rf"^# {key}: (.*)$", scenario.read_text(), re.MULTILINE)
    return found[1].split() if found else []


def machine(kernel, scenario):
    """The options of `boot` that give a scenario its guest."""
    words = " ".join(declared(scenario, "append"))
    return (
        "--kernel",
        kernel,
        *(("--append", words) if words else ()),
        *declared(scenario, "options"),
    )


CASES = [
    pytest.param(
        kernel, scenario, id=f"{kernel}-{scenario.stem}", marks=pytest.mark.xdist_group(kernel)
    )
    for kernel in KERNELS
    for scenario in sorted(HERE.glob("scenarios/*.sh"))
    if os.environ.get("GUEST_ALL") or kernel in (declared(scenario, "kernels") or KERNELS)
]


def fill_share(share, scenarios):
    run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", share / "root"])
    workloads = share / "root/opt/workloads"
    workloads.mkdir(parents=True)
    names = {"chain.c"}.union(*(declared(scenario, "workloads") for scenario in scenarios))
    java = sorted(name for name in names if name.endswith(".java"))
    if java:
        shutil.copytree(compile_java(*java), workloads, dirs_exist_ok=True)
    for name in names.difference(java):
        shutil.copy(WORKLOADS / name if name.endswith(".py") else compile_c(name), workloads)
    shutil.copytree(HERE / "scenarios", share / "scenarios")
    shutil.copy(HERE / "inside", share)
    shutil.copy(HERE / "functions.sh", share)
    (share / "results").mkdir()


@pytest.fixture(scope="session")
def boots():
    return {}


@pytest.fixture
def boot(kernel, scenario, boots, request, tmp_path_factory):
    """The results folder and the output of the boot that ran all selected tests on this machine."""
    require_root()
    require_tool("qemu-system-x86_64")
    options = machine(kernel, scenario)
    if options not in boots:
        selected = [
            item.callspec.params for item in request.session.items if "boot" in item.fixturenames
        ]
        scenarios = [case["scenario"] for case in selected if machine(**case) == options]
        share = tmp_path_factory.mktemp("share")
        fill_share(share, scenarios)
        limit = 600 + 660 * len(scenarios)  # Emulation on a busy host is ten times slower.
        command = [HERE / "boot", *options, "--share", share, "--timeout", limit, "--"]
        result = run([*command, "./inside", *(s.stem for s in scenarios)], None, timeout=None)
        boots[options] = share / "results", result.stdout + result.stderr
        print(boots[options][1])
    return boots[options]


@pytest.mark.parametrize(("kernel", "scenario"), CASES)
def test_scenario(kernel, scenario, boot):
    results, output = boot
    status, log = results / f"{scenario.stem}.status", results / f"{scenario.stem}.log"
    if not (status.exists() and status.read_text() == "0\n"):
        pytest.fail(output + (log.read_text(errors="replace") if log.exists() else ""), False)
    text = log.read_text(errors="replace")
    for failures, samples, rate, within in map(str.split, re.findall(r"(?m)^rare: (.*)", text)):
        assert_rare(int(failures), int(samples), rate=float(rate), within=float(within), note=text)
