"""JDKs, jars from Maven Central, and the workloads in tests/workloads/java."""

import functools
import re
import tempfile
import zipfile
from pathlib import Path

from support.cgroup import Cgroup
from support.daemon import Daemon
from support.environment import CACHE, WORKLOADS, require, require_tool
from support.process import run
from support.programs import Sample, record
from support.workloads import compile_java

JOL = ("org.openjdk.jol", "jol-core", "0.17")
JMC_PARSER = [("org.openjdk.jmc", name, "9.1.2") for name in ("common", "flightrecorder")]
JMC_PARSER += [("org.lz4", "lz4-java", "1.8.0")]
JFR_CONVERTER = ("tools.profiler", "jfr-converter", "4.5")


def jdk_home(release: int | None = None) -> Path:
    """The distribution's JDK, or one that tests/setup fetched."""
    home = Path(require_tool("javac")).resolve().parents[1]
    if release is None or f'JAVA_VERSION="{release}.' in (home / "release").read_text():
        return home
    launcher = CACHE / f"jdk-{release}/bin/java"
    require(launcher.exists(), f"JDK {release} is not installed; tests/setup installs it")
    return launcher.resolve().parents[1]


@functools.cache
def indexed(launcher: Path) -> Path:
    """The launcher, once its libraries are in the cache of `record` and in the daemon's.

    On a loaded machine a short workload could end before libjvm has been indexed the first time.
    """
    with tempfile.TemporaryDirectory() as folder, Cgroup() as cgroup:
        with Daemon(Path(folder, "store"), cgroup, "--frequency", 999, "--events", "cpu"):
            cgroup.run([launcher, "-version"])
        record(Path(folder), [launcher, "-version"])
    return launcher


def workload_classes() -> Path:
    names = sorted(f"java/{source.name}" for source in WORKLOADS.glob("java/*.java"))
    return compile_java(*names)


def maven_jar(group: str, artifact: str, version: str, packaging: str = "jar") -> Path:
    jar = CACHE / f"jars/{artifact}-{version}.{packaging}"
    if not jar.exists():
        coordinates = f"{group}:{artifact}:{version}:{packaging}"
        wanted = [f"-Dartifact={coordinates}", f"-DoutputDirectory={jar.parent}"]
        run([require_tool("mvn"), "--quiet", "dependency:copy", *wanted], timeout=600)
    return jar


def fetch_peers() -> None:
    for jar in (JOL, *JMC_PARSER, JFR_CONVERTER):
        maven_jar(*jar)


def async_profiler_library(folder: Path) -> str:
    with zipfile.ZipFile(maven_jar("tools.profiler", "async-profiler", "4.1")) as jar:
        return jar.extract("linux-x64/libasyncProfiler.so", folder)


def serials_in_copies(samples: list[Sample]) -> list[tuple[set[str], str]]:
    """For each frame of one of Unloading.java's classes, its serial numbers and its thread's."""
    return [
        (set(re.findall(r"\d{7}", name)), sample["thread"].removeprefix("copy-"))
        for sample in samples
        for name in sample["stack"]
        if name.startswith("Unloading$Copy")
    ]


def as_nobody_in_a_container() -> list[str]:
    """The start of a command that runs the rest as another user, with its own pids and /tmp."""
    container = ["unshare", "--pid", "--net", "--mount-proc", "--kill-child", "sh", "-c"]
    own_tmp = ['mount -t tmpfs none /tmp && exec "$@"', "sh"]
    return [*container, *own_tmp, "setpriv", "--reuid=65534", "--regid=65533", "--clear-groups"]
