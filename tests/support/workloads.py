"""Builds the programs in tests/workloads, once for each content and set of flags."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from support.environment import CACHE, WORKLOADS, require_tool
from support.process import run

# For a workload that the caller ends.
FOR_GOOD_MILLISECONDS = 10**9
# A first build in each mode compiles Go's own library too.
GO_BUILD_SECONDS = 1200


def build_cached(sources: Sequence[Path], recipe: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled, now or earlier, for these sources and this recipe.

    Tests share the folder, so one that changes a file works on a copy.
    """
    digest = hashlib.sha256(repr(recipe).encode())
    for source in sources:
        # Tests of lines follow the path in a program, so another checkout's will not do.
        name = str(source) if source.parent.name == "lines" else source.name
        digest.update(name.encode() + source.read_bytes())
    folder = CACHE / "workloads" / digest.hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            build(draft)
            draft.rename(folder)
    return folder


def compile_c(name: str, *flags: str, compiler: str = "gcc") -> Path:
    """Compiles tests/workloads/NAME as distributions do: optimised, without frame pointers."""
    source = WORKLOADS / name
    arguments = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread", *flags]
    folder = build_cached(
        [source, *sorted(source.parent.glob("*.h"))],
        [compiler, arguments],
        lambda out: run([require_tool(compiler), source, *arguments, "-o", out / source.stem]),
    )
    return folder / source.stem


def compile_go(name: str, *flags: str) -> Path:
    source = WORKLOADS / name
    go = [require_tool("go"), "build", *flags]
    folder = build_cached(
        [source],
        go,
        lambda out: run([*go, "-o", out / source.stem, source], timeout=GO_BUILD_SECONDS),
    )
    return folder / source.stem


def compile_rust(name: str, *flags: str) -> Path:
    source = WORKLOADS / name
    rustc = [require_tool("rustc"), "--edition", "2021", "-O", *flags]
    folder = build_cached(
        [source], rustc, lambda out: run([*rustc, "-o", out / source.stem, source])
    )
    return folder / source.stem


def compile_java(
    *names: str, release: int = 8, javac: str = "javac", flags: Sequence[str] = ()
) -> Path:
    """Compiles tests/workloads/NAME for each name, and returns the class path."""
    sources = [WORKLOADS / name for name in names]
    return build_cached(
        sources,
        [release, *flags] if flags else release,
        lambda out: run([require_tool(javac), *flags, "--release", release, "-d", out, *sources]),
    )
