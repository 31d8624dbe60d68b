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

# The samples in tests/replay/samples/arm64: the command of each, and frames that its stack has in
# this order. The first is the outermost, and the last is where it was stopped.
SAVED = {
    "native": ("chain 600000", "_start main chain_outer chain_middle chain_leaf"),
    "without-rules": ("chain-bare 600000", "_start main chain_outer chain_middle chain_leaf"),
    "signal": (
        "shapes signal_stack 600000",
        "_start main shape_signal_stack __kernel_rt_sigreturn handler leaf",
    ),
    "vdso": ("shapes vdso 600000", "_start main shape_vdso __kernel_clock_gettime"),
    "realigned": ("shapes realigned 600000", "_start main shape_realigned leaf"),
    "go": ("split-go", "runtime.goexit runtime.main main.main main.threeQuarters main.burn"),
    "go-across-stacks": (
        "crossing-go",
        "runtime.goexit main.main runtime.cgocallback main.called_back runtime.nanotime1",
    ),
}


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
