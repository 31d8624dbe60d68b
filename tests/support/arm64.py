"""Builds workloads for arm64, and finds retroprof's own build for it."""

import os
import shutil
from pathlib import Path

from support.environment import ROOT, WORKLOADS, require_tool
from support.process import run
from support.workloads import GO_BUILD_SECONDS, build_cached, compile_c

BUILD = ROOT / "build-arm64"
COMPILER = "aarch64-linux-gnu-gcc"
WITHOUT_RULES = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def compile_signed(name: str, *flags: str) -> Path:
    """With signed return addresses, as newer distributions build everything."""
    return compile_c(name, "-mbranch-protection=standard", "-Wl,-z,lazy", *flags, compiler=COMPILER)


def compile_go(name: str) -> Path:
    source = WORKLOADS / name
    go = [require_tool("go"), "build", "-ldflags=-s"]
    settings = {"GOARCH": "arm64", "CGO_ENABLED": "1", "CC": require_tool(COMPILER)}

    def build(out: Path) -> None:
        command = [*go, "-o", out / source.stem, source]
        run(command, timeout=GO_BUILD_SECONDS, env=os.environ | settings)

    return build_cached([source], [go, settings], build) / source.stem


def add_workload(name: str, folder: Path) -> None:
    """NAME.c also gives NAME-bare, without unwind tables. NAME.go gives NAME-go."""
    stem = Path(name).stem
    if name.endswith(".go"):
        shutil.copy(compile_go(name), folder / f"{stem}-go")
    else:
        shutil.copy(compile_signed(name), folder)
        shutil.copy(compile_signed(name, *WITHOUT_RULES), folder / f"{stem}-bare")
