"""The name that a Java thread had at a sample, where it has another by the time that is read."""

import signal

from support import Daemon, cpu_at, wait_for
from support.java import jdk_home, workload_classes


def test_main_keeps_its_name_in_samples_from_before_it_returned(tmp_path, cgroup):
    command = [jdk_home(17) / "bin/java", "-Xint", "-cp", workload_classes(), "MainReturns"]
    with (
        Daemon(tmp_path / "store", cgroup, *cpu_at(499)) as daemon,
        cgroup.background(command) as jvm,
    ):
        wait_for(lambda: daemon.folded("--thread", "main"), "the thread's name")
        daemon.await_walks_in_bpf()
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            print(file=jvm.stdin, flush=True)
            assert jvm.stdout.readline() == "returned\n"
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        last = wait_for(lambda: daemon.samples("--match", "MainReturns.last"), "its last samples")
    assert {sample["thread"] for sample in last} == {"main"}
