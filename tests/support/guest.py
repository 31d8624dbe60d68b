"""Boots a guest for scenarios of tests/guest/scenarios, and judges what they leave."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support import arm64
from support.chance import assert_rare, assert_share
from support.environment import BUILD, ROOT, WORKLOADS, require_root, require_tool
from support.process import run
from support.workloads import compile_c, compile_java

GUEST = ROOT / "tests/guest"
SCENARIOS = GUEST / "scenarios"


def declared(scenario: Path, key: str) -> list[str]:
    found = re.search(rf"^# {key}: (.*)$", scenario.read_text(), re.MULTILINE)
    return found[1].split() if found else []


def add_workloads(folder: Path, scenarios: Sequence[Path], arch: str) -> None:
    folder.mkdir(parents=True)
    names = {"chain.c"}.union(*(declared(scenario, "workloads") for scenario in scenarios))
    java = sorted(name for name in names if name.endswith(".java"))
    if java:
        shutil.copytree(compile_java(*java), folder, dirs_exist_ok=True)
    for name in names.difference(java):
        if (WORKLOADS / name).is_dir():
            shutil.copytree(WORKLOADS / name, folder / name)
        elif not name.endswith((".c", ".go")):
            shutil.copy(WORKLOADS / name, folder)
        elif arch == "arm64":
            arm64.add_workload(name, folder)
        else:
            shutil.copy(compile_c(name), folder)


@dataclass
class Boots:
    """One boot runs all the selected scenarios that want the same machine."""

    session: pytest.Session
    folders: pytest.TempPathFactory
    arch: str = "amd64"
    fill_share: Callable[[Path], None] = lambda _: None
    done: dict[tuple[str, ...], tuple[Path, str]] = field(default_factory=dict)

    def machine(self, kernel: str, scenario: Path) -> tuple[str, ...]:
        """The options of `boot` that give a scenario its guest."""
        words = " ".join(declared(scenario, "append"))
        appended = ("--append", words) if words else ()
        options = declared(scenario, "options") if self.arch == "amd64" else []
        return ("--arch", self.arch, "--kernel", kernel, *appended, *options)

    def selected(self, options: tuple[str, ...], module: Path) -> list[Path]:
        cases = [
            item.callspec.params
            for item in self.session.items
            if isinstance(item, pytest.Function) and item.path == module
        ]
        return [
            Path(str(case["scenario"]))
            for case in cases
            if self.machine(str(case["kernel"]), Path(str(case["scenario"]))) == options
        ]

    def share_for(self, scenarios: Sequence[Path]) -> Path:
        share = self.folders.mktemp("share")
        self.fill_share(share)
        if not (share / "retroprof.deb").exists():
            build = arm64.BUILD if self.arch == "arm64" else BUILD
            run(["meson", "install", "-C", build, "--no-rebuild", "--destdir", share / "root"])
        add_workloads(share / "root/opt/workloads", scenarios, self.arch)
        for folder in "scenarios", "results":
            (share / folder).mkdir()
        for scenario in scenarios:
            shutil.copy(scenario, share / "scenarios")
        shutil.copy(GUEST / "inside", share)
        shutil.copy(GUEST / "functions.sh", share)
        return share

    def run(self, kernel: str, scenario: Path) -> tuple[Path, str]:
        """The results folder and the output of that boot."""
        require_root()
        is_arm64 = self.arch == "arm64"
        require_tool("qemu-system-aarch64" if is_arm64 else "qemu-system-x86_64")
        options = self.machine(kernel, scenario)
        if options not in self.done:
            module = GUEST / ("test_arm64.py" if is_arm64 else "test_scenarios.py")
            scenarios = self.selected(options, module)
            share = self.share_for(scenarios)
            limit = 600 + 660 * len(scenarios)  # Emulation on a busy host is ten times slower.
            boot = [GUEST / "boot", *options, "--share", share, "--timeout", limit, "--"]
            result = run([*boot, "./inside", *(s.stem for s in scenarios)], None, timeout=None)
            self.done[options] = share / "results", result.stdout + result.stderr
            print(self.done[options][1])
        return self.done[options]


def judge(scenario: Path, results: Path, output: str) -> None:
    status, log = results / f"{scenario.stem}.status", results / f"{scenario.stem}.log"
    text = log.read_text(errors="replace") if log.exists() else ""
    if not (status.exists() and status.read_text() == "0\n"):
        pytest.fail(output + text, False)
    for failures, samples, rate, within in map(str.split, re.findall(r"(?m)^rare: (.*)", text)):
        assert_rare(int(failures), int(samples), rate=float(rate), within=float(within), note=text)
    for hits, samples, share, within in map(str.split, re.findall(r"(?m)^share: (.*)", text)):
        assert_share(int(hits), int(samples), float(share), within=float(within))
