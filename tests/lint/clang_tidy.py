"""usage: clang_tidy.py BUILD FILE...

Runs clang-tidy on C files in parallel. A clean result is remembered by the content of the file
and its headers, so that another run, from any checkout, looks only at what has changed.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("RETROPROF_TEST_CACHE", Path.home() / ".cache/retroprof")) / "tidy"


def output(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True)


def analysis_flags(command: str) -> list[str]:
    """The flags of a compiler command, less those that name its input and outputs."""
    words = iter(shlex.split(command))
    flags: list[str] = []
    for word in words:
        if word in ("-o", "-c", "-MF", "-MQ"):
            next(words)
        elif flags or word.startswith("-"):
            flags.append(word)
    return [flag for flag in flags if flag != "-MD" and not flag.startswith("-fdebug-prefix-map")]


def flags_by_file(build: Path) -> dict[Path, list[str]]:
    """Ninja's database, unlike meson's, also has the commands that compile for BPF.

    A file that is compiled for arm64 too gets the flags of its first command.
    """
    return {
        (build / entry["file"]).resolve(): analysis_flags(entry["command"])
        for entry in reversed(json.loads(output("ninja", "-t", "compdb", cwd=build)))
        if " -c " in entry["command"] and entry["file"].endswith(".c")
    }


def workload_flags() -> list[str]:
    """For programs that the tests compile themselves."""
    jni = Path(shutil.which("javac") or "/usr/bin/javac").resolve().parents[1] / "include"
    includes = [jni, jni / "linux", "/usr/include/fuse3"]
    return ["-D_GNU_SOURCE", "-I..", *(f"-isystem{folder}" for folder in includes)]


def is_clean(build: Path, file: Path, flags: list[str], settings: bytes) -> bool:
    source = os.path.relpath(file, build)
    digest = hashlib.sha256(settings + repr(flags).replace(str(ROOT), "").encode())
    rule = output("clang", *flags, "-w", "-MM", source, cwd=build)
    for dependency in rule.replace("\\\n", "").split()[1:]:
        digest.update((build / dependency).read_bytes())
    stamp = CACHE / digest.hexdigest()
    if stamp.exists():
        return True

    command = ["clang-tidy", "--quiet", source, "--", *flags]
    result = subprocess.run(command, cwd=build, capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    known, fallback = flags_by_file(build), workload_flags()
    configs = sorted(output("git", "ls-files", "*.clang-tidy").split())
    settings = b"".join((ROOT / config).read_bytes() for config in configs)
    settings += output("clang", "--version").encode()
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda f: is_clean(build, f, known.get(f, fallback), settings), files)
        sys.exit(not all(list(results)))


if __name__ == "__main__":
    main()
