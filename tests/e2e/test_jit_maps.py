"""Real runtimes that describe their generated code in a perf map."""

import re
from pathlib import Path

from support import Daemon, compile_java, cpu_at, record, require_tool, wait_for
from support.java import indexed, jdk_home
from support.process import run
from support.stacks import assert_nearly_all, calls_through, under

JAVA_CHAIN = ["MappedChain.outer", "MappedChain.middle", "MappedChain.leaf"]

NODE_PROGRAM = """
function leaf(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
function middle(n) { return leaf(n) + 1; }
function outer(n) { return middle(n) + 1; }
require("fs").writeFileSync("pid", String(process.pid));
for (const end = process.cpuUsage().user + 600e3; process.cpuUsage().user < end; ) outer(100000);
"""


def java(milliseconds, *flags):
    return [
        indexed(jdk_home() / "bin/java"),
        "-XX:+PreserveFramePointer",
        "-Xbatch",
        "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=dontinline,MappedChain::*",
        *flags,
        *["-cp", compile_java("MappedChain.java"), "MappedChain", milliseconds],
    ]


def assert_mostly_chain(stacks, chain):
    """All but the samples from before a method was compiled, or from within its prologue."""
    inside = under(stacks, chain[-1])
    assert_nearly_all(inside, lambda stack: calls_through(stack, chain), rate=0.03, within=0.1)


def remove_map(pid):
    Path(f"/tmp/perf-{pid}.map").unlink()


def test_a_jvm_whose_map_jcmd_wrote(tmp_path, cgroup):
    with (
        Daemon(tmp_path, cgroup, "--jvm", "perf-map", *cpu_at(999)) as daemon,
        cgroup.background(java(600_000)) as jvm,
    ):
        jvm.stdout.readline()
        run([require_tool("jcmd"), jvm.pid, "Compiler.perfmap"])
        try:
            wait_for(lambda: len(under(daemon.stacks(), JAVA_CHAIN[-1])) >= 300, "Java names")
        finally:
            remove_map(jvm.pid)
    assert_mostly_chain(daemon.stacks(), JAVA_CHAIN)


def test_a_jvm_that_writes_its_map_at_exit(tmp_path):
    command = java(600, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
    profile = record(tmp_path, command, "--jvm", "perf-map")
    samples = profile.samples()
    remove_map(samples[-1]["pid"])

    assert_mostly_chain([sample["stack"] for sample in samples], JAVA_CHAIN)


def test_node_with_its_own_map(tmp_path):
    flags = ["--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack"]
    profile = record(tmp_path, [require_tool("node"), *flags, "-e", NODE_PROGRAM], cwd=tmp_path)
    remove_map((tmp_path / "pid").read_text())

    # Node writes names such as "JS:*leaf [eval]:2:14".
    stacks = [[re.sub(r"^\w+:\W?(\w+) .*", r"\1", name) for name in s] for s in profile.stacks()]
    assert_mostly_chain(stacks, ["outer", "middle", "leaf"])
    assert {stack[0] for stack in under(stacks, "leaf")} == {"_start"}
