"""What the end-to-end tests, the guest tests and the benchmarks share."""

from support.cgroup import Cgroup
from support.daemon import Daemon, cpu_at
from support.environment import BUILD, CACHE, ROOT, WORKLOADS, require, require_tool, wait_for
from support.process import background
from support.programs import RETROPROF, RETROPROFD, Profile, Sample, record, retroprof
from support.workloads import build_cached, compile_c, compile_java

__all__ = [
    "BUILD",
    "CACHE",
    "RETROPROF",
    "RETROPROFD",
    "ROOT",
    "WORKLOADS",
    "Cgroup",
    "Daemon",
    "Profile",
    "Sample",
    "background",
    "build_cached",
    "compile_c",
    "compile_java",
    "cpu_at",
    "record",
    "require",
    "require_tool",
    "retroprof",
    "wait_for",
]
