"""Each language's workload has one hot line, which one line of its caller leads to."""

import pytest

from support import WORKLOADS, Daemon, jruby, perl, php, python, record, ruby, v8, wait_for
from support.daemon import cpu_at
from support.java import indexed, jdk_home, workload_classes
from support.lines import FILES, lines_in, marked_line
from support.runtimes import EVERY_VERSION
from support.stacks import assert_nearly_all, under

FAST = ["--frequency", 1999]


def assert_hot_line(tmp_path, command, source, only_with_lines=False):
    samples = record(tmp_path, command, *FAST).samples()
    own = [lines_in(sample, source) for sample in samples]
    in_work = [lines for lines in own if any("work" in name for name, _ in lines)]
    stacks = [[str(line) for _, line in lines[-2:]] for lines in in_work]
    if only_with_lines:
        stacks = [stack for stack in stacks if "None" not in stack]
    expected = [str(marked_line(source, mark)) for mark in ["CALL", "HOT"]]
    # The function's other lines take a little time too.
    assert_nearly_all(stacks, lambda stack: stack == expected, rate=0.02, within=0.1)


@pytest.mark.parametrize("version", python.LIVE)
def test_python(tmp_path, version):
    assert_hot_line(tmp_path, [python.interpreter(version), FILES / "hot.py"], FILES / "hot.py")


@pytest.mark.parametrize("build", ruby.LIVE)
def test_ruby(tmp_path, build):
    assert_hot_line(tmp_path, [*ruby.command(build), FILES / "hot.rb", 1], FILES / "hot.rb")


@pytest.mark.parametrize("version", php.LIVE)
def test_php(tmp_path, version):
    assert_hot_line(tmp_path, php.php(version, "plain", FILES / "hot.php"), FILES / "hot.php")


@pytest.mark.parametrize("version", perl.LIVE)
def test_perl(tmp_path, version):
    assert_hot_line(tmp_path, [perl.interpreter(version), FILES / "hot.pl"], FILES / "hot.pl")


def test_interpreters_keep_their_names_without_lines(tmp_path, cgroup):
    commands = {
        "work (hot.py)": [python.interpreter(), FILES / "hot.py"],
        "work (hot.rb)": [*ruby.command(ruby.DEBIAN), FILES / "hot.rb", 1],
        "work (hot.php)": php.php(php.DEBIAN, "plain", FILES / "hot.php"),
        "main::work (hot.pl)": [perl.interpreter(), FILES / "hot.pl"],
    }
    with Daemon(tmp_path / "store", cgroup, *cpu_at(499), "--lines", "none") as daemon:

        def has_names():
            """A first run may be over before its interpreter is indexed."""
            for function in [name for name in commands if not under(daemon.stacks(), name)]:
                cgroup.run(commands[function])
            return all(under(daemon.stacks(), name) for name in commands)

        wait_for(has_names, "a named sample of each interpreter")
    assert not any("line" in frame for sample in daemon.samples() for frame in sample["frames"])


@pytest.mark.parametrize("version", v8.LIVE)
def test_node_once_it_has_optimised(tmp_path, version):
    # Node 24 keeps no positions for its middle compiler, which such a program would stay in.
    flags = ["--no-concurrent-recompilation", *["--no-maglev"] * (version == "24")]
    command = [v8.node(version), *flags, FILES / "hot.cjs"]
    assert_hot_line(tmp_path, command, FILES / "hot.cjs", only_with_lines=True)


@pytest.mark.alone
@pytest.mark.parametrize("mode", ["-Xint", "-XX:TieredStopAtLevel=1", "-Xmixed"])
@pytest.mark.parametrize("release", [8, 11, 17, 21, 25] if EVERY_VERSION else [17])
def test_java(tmp_path, release, mode):
    command = [
        indexed(jdk_home(release) / "bin/java"),
        mode,
        "-cp",
        workload_classes(),
        "HotLine",
        700,
    ]
    assert_hot_line(tmp_path, command, WORKLOADS / "java/HotLine.java")


@pytest.mark.alone
@pytest.mark.parametrize("version", jruby.LIVE)
def test_jruby_interpreted(tmp_path, version):
    command = [*jruby.launcher(version, *jruby.INTERPRETED), FILES / "hot.rb", 2]
    assert_hot_line(tmp_path, command, FILES / "hot.rb")
