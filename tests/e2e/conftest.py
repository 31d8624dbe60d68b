import os
import signal

import pytest

from support import Cgroup, Daemon, cpu_at
from support.index_workers import hurried_workers
from support.shop import import_samples, shop_samples


@pytest.fixture(scope="session", autouse=True)
def _index_cache(tmp_path_factory):
    """Indexes that an earlier build left in the user's cache would hide this one's faults."""
    own = tmp_path_factory.getbasetemp()
    of_all_workers = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["CACHE_DIRECTORY"] = str(of_all_workers / "indexes")


@pytest.fixture(scope="session", autouse=True)
def _index_workers():
    with hurried_workers():
        yield


@pytest.fixture(scope="session", autouse=True)
def _terminal_signals():
    """A shell starts background jobs with these ignored, which the commands would inherit."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture
def cgroup():
    with Cgroup() as group:
        yield group


@pytest.fixture
def daemon(tmp_path, cgroup):
    """A daemon that samples `cgroup` at 999 Hz. After stop(), its store holds everything."""
    with Daemon(tmp_path / "store", cgroup, "--frequency", 999) as running:
        yield running


@pytest.fixture
def fast_daemon(tmp_path, cgroup):
    """One for `cpu` alone at 4,999 Hz, for an assertion that needs many samples."""
    with Daemon(tmp_path / "store", cgroup, *cpu_at(4999)) as running:
        yield running


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A store of shop_samples(), which no test may change."""
    return import_samples(tmp_path_factory.mktemp("shop") / "store", shop_samples())
