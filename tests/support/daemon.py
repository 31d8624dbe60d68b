"""retroprofd, confined to one cgroup."""

import os
import select
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path
from typing import Self

from support.cgroup import Cgroup
from support.environment import PATIENCE_SECONDS, wait_for
from support.process import assert_no_sanitizer_report, words
from support.programs import RETROPROFD, Profile
from support.segments import segment_flags


def own_index_cache() -> dict[str, str]:
    """An index serves only the program that made it, so the two would replace each other's."""
    shared = os.environ.get("CACHE_DIRECTORY")
    return {"CACHE_DIRECTORY": f"{shared}/daemon"} if shared else {}


def cpu_at(frequency: int) -> tuple[object, ...]:
    """Flags for a test of stacks alone. Each further event takes the kernel a while to verify."""
    return ("--frequency", frequency, "--events", "cpu")


class Daemon(Profile):
    """A context manager that returns once the daemon samples, and is the Profile of its store.

    `home` is a cgroup for the daemon itself, where its cost can be read.
    """

    def __init__(
        self,
        store: Path,
        cgroup: Cgroup,
        *flags: object,
        config: Path = Path(os.devnull),
        env: dict[str, str] | None = None,
        home: Cgroup | None = None,
    ) -> None:
        super().__init__(store)
        self._config = config
        address = f"retroprof-test-{uuid.uuid4()}"
        self._notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notifications.bind(f"\0{address}")
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115 (outlives the block)
        command = [RETROPROFD, "--config", config, "--store", store, "--cgroup", cgroup.path]
        self.process = subprocess.Popen(
            words(home.wrap([*command, *flags]) if home else [*command, *flags]),
            env=os.environ | own_index_cache() | {"NOTIFY_SOCKET": f"@{address}"} | (env or {}),
            stdin=subprocess.DEVNULL,
            stderr=self._log,
        )

    def __enter__(self) -> Self:
        try:
            self.await_notification("READY=1")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self.process.returncode is None:
                self.stop()
        finally:
            self.kill()

    @property
    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def await_notification(self, line: str) -> None:
        def received() -> bool:
            while select.select([self._notifications], [], [], 0)[0]:
                if line in self._notifications.recv(4096).decode().splitlines():
                    return True
            assert self.process.poll() is None, f"retroprofd ended early:\n{self.log}"
            return False

        wait_for(received, f"{line} from retroprofd")

    def await_walks_in_bpf(self) -> float:
        """Waits for a stretch of samples of which few are handed over, and returns a time in it."""
        taken = handed_over = 0
        since = time.time()

        def has_stretch() -> bool:
            nonlocal taken, handed_over, since
            tallies = Counter(self.json("status")["tallies"])
            if tallies["samples.taken"] - taken < 200:
                return False
            if (
                tallies["samples.handed_over"] - handed_over
                <= (tallies["samples.taken"] - taken) / 20
            ):
                return True
            taken, handed_over = tallies["samples.taken"], tallies["samples.handed_over"]
            since = time.time()
            return False

        wait_for(has_stretch, "BPF to finish its walks")
        return since

    def seal(self) -> Path:
        """Ends the journal as the hour would, by a new limit in `config`, and returns it sealed."""
        journal = wait_for(lambda: max(self.path.glob("*.rprof"), default=None), "a journal")
        self._config.write_text("max-age = 13d\n")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: segment_flags(journal), "the segment to be sealed")
        return journal

    def stop_listening(self) -> None:
        self._notifications.close()

    def stop(self) -> None:
        """Ends the daemon as systemd would, and checks that it went cleanly."""
        self.stop_listening()
        self.process.terminate()
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log
        assert_no_sanitizer_report(self.log)

    def kill(self) -> None:
        self.stop_listening()
        self.process.kill()
        self.process.wait()
