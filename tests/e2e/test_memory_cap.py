"""The cap on the daemon's memory, against the kernel's own record of its peak."""

import pytest

from support import RETROPROFD, Daemon, compile_c, wait_for
from support.cost import MIB, peak_under_cap
from support.daemon import cpu_at
from support.ledger import read_tallies
from support.process import run
from support.stacks import is_whole

CAP = 38 * MIB


# A sanitizer's memory would drown the daemon's.
@pytest.mark.alone
def test_a_growing_tree_is_sealed_early_and_no_sample_is_lost(tmp_path, cgroup):
    maze = compile_c("maze.c")
    with (
        Daemon(tmp_path / "free", cgroup, *cpu_at(1999), "--max-memory", "1G") as free,
        Daemon(tmp_path / "capped", cgroup, *cpu_at(1999), "--max-memory", CAP) as capped,
    ):
        cgroup.run([maze, 7000])
        wait_for(lambda: len(list(free.path.glob("*.rprof"))) > 1, "a full segment")
        wait_for(lambda: read_tallies(capped).stored > 12_000, "the samples")
        assert peak_under_cap(capped.process.pid) <= CAP < peak_under_cap(free.process.pid)

    assert "to keep a max-memory of 38.0 MiB, the daemon sealed a segment early" in capped.log
    assert (
        "max-memory of 38.0 MiB was reached; the daemon sealed a" in capped.query("status").stdout
    )
    assert capped.json("status")["tallies"]["memory.gave_up.segment"] > 0
    assert "max-memory" not in free.log + free.query("status").stdout
    tallies = read_tallies(capped)
    assert tallies.taken == tallies.stored == sum(capped.folded().values())
    assert all(is_whole(stack[1:]) for stack in capped.folded() if "turn_right" in stack)


@pytest.mark.parametrize("size", ["31M", "lots", ""])
def test_a_wrong_cap_is_refused(size):
    command = [RETROPROFD, "--config", "/dev/null", "--check-config", "--max-memory", size]
    assert f"'{size}' is no size of 32.0 MiB or more" in run(command, status=2).stderr


def test_a_cap_that_the_maps_fill_is_refused_with_one_that_would_do(tmp_path, cgroup):
    command = [RETROPROFD, "--config", "/dev/null", "--store", tmp_path, "--cgroup", cgroup.path]
    refusal = run([*command, *cpu_at(20000), "--max-memory", "32M"], status=1).stderr
    assert "a max-memory of 32.0 MiB is too little" in refusal
    assert "MiB or more, or lower the frequency" in refusal
