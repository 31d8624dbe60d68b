"""Files of the host that the recorder reads for names, when they do not answer."""

import os
import signal
import sys
from dataclasses import dataclass

from support import Daemon, background, compile_c, record, require, wait_for
from support.environment import require_root
from support.workloads import FOR_GOOD_MILLISECONDS

POD_UID = "1a2b3c4d-0000-1111-2222-333344445555"


@dataclass
class MountNamespace:
    """Serves as a daemon's home, and puts it in the mount namespace of a process."""

    pid: int

    def wrap(self, command):
        return ["nsenter", "--mount", "--target", self.pid, *command]


def test_a_stalled_log_folder_costs_only_pod_names_and_only_meanwhile(tmp_path, cgroup):
    require_root()
    require(os.path.exists("/dev/fuse"), "the kernel offers no FUSE")
    filesystem = compile_c("stalled_mount.c", "-I/usr/include/fuse3", "-lfuse3")
    (tmp_path / f"logs/pods/shop_orders_{POD_UID}").mkdir(parents=True)
    (tmp_path / "logs/containers").mkdir()
    script = 'mount --bind "$0" /var/log && exec "$1" /dev/null /var/log/containers'
    container = cgroup.child(f"kubepods/pod{POD_UID}/{'a' * 64}")

    with background(["unshare", "-m", "sh", "-c", script, tmp_path / "logs", filesystem]) as server:
        assert server.stdout.readline() == "mounted\n"
        server.send_signal(signal.SIGSTOP)
        os.waitpid(server.pid, os.WUNTRACED)
        with (
            Daemon(tmp_path / "store", cgroup, home=MountNamespace(server.pid)) as daemon,
            container.background([compile_c("chain.c"), FOR_GOOD_MILLISECONDS]),
        ):
            try:
                wait_for(lambda: daemon.samples("--match", "chain_leaf"), "samples in the stall")
            finally:
                server.send_signal(signal.SIGCONT)
            wait_for(lambda: daemon.samples("--pod", "orders"), "the pod's name")

    assert "/var/log does not answer" in daemon.log


def test_a_stalled_passwd_costs_only_user_names(tmp_path, cgroup):
    require_root()
    os.mkfifo(tmp_path / "passwd")  # Opening it waits for a writer, and none comes.
    script = 'mount --bind "$0" /etc/passwd && echo && exec cat'
    with background(["unshare", "-m", "sh", "-c", script, tmp_path / "passwd"]) as holder:
        assert holder.stdout.readline()
        with Daemon(tmp_path / "store", cgroup, home=MountNamespace(holder.pid)) as daemon:
            cgroup.run([compile_c("chain.c"), 300])

    assert daemon.samples("--user", 0, "--match", "chain_leaf")
    assert daemon.log.count("/etc/passwd does not answer") == 1


def test_a_user_whom_only_the_name_service_knows_has_a_name(tmp_path):
    library = compile_c("name_service.c", "-shared", "-fPIC")
    env = os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    script = "import os; os.setuid(54321); sum(range(10**7))"
    profile = record(tmp_path, ["env", "-u", "LD_PRELOAD", sys.executable, "-c", script], env=env)
    assert {sample["uid"] for sample in profile.samples("--user", "directory-user")} == {54321}
