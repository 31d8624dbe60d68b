"""PHP frames in the workers of PHP-FPM and of Apache, which are forked and run as another user."""

import http.client
import itertools
import re
from contextlib import closing

import pytest

from support import Daemon, cpu_at, wait_for
from support.chance import assert_rare
from support.matrix import one_by_default
from support.php import MODES, apache, fpm, php_frames
from support.runtimes import EVERY_VERSION
from support.stacks import is_whole, summary, under

PAGE = ["{main} (store.php)", "Acme\\Pipeline::through (Pipeline.php)", "Store::page (store.php)"]
JOB = re.compile(r"Job_(\d+)::run_(\d+) \(store\.php\(\d+\) : eval\(\)'d code\);witness_(\d)")
SETUPS = (
    list(itertools.product([fpm, apache], MODES))
    if EVERY_VERSION
    else [(fpm, "plain"), (apache, "tracing")]
)


def get(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        assert connection.getresponse().read().startswith(b"<table>")


@pytest.mark.parametrize(("server", "mode"), one_by_default(SETUPS))
def test_names_outlive_the_request_that_defined_them(tmp_path, cgroup, server, mode):
    jobs = itertools.count()

    def has_served_enough():
        for job in itertools.islice(jobs, 20):
            get(port, f"/store.php?job={job}")
            for _ in range(10):
                get(port, "/store.php")
        return len(under(daemon.stacks(), PAGE[-1])) >= 1000

    with Daemon(tmp_path / "store", cgroup, *cpu_at(1999)) as daemon:
        with server(cgroup, mode) as port:
            wait_for(has_served_enough, "samples of the page")
        daemon.stop()
    stacks = daemon.stacks()

    found = {match.groups() for stack in stacks if (match := JOB.search(";".join(stack)))}
    assert len(found) >= 10
    assert all(job == run and int(job) % 2 == int(witness) for job, run, witness in found), found

    pages = under(stacks, PAGE[-1])
    assert under(pages, "Store::row (store.php)") and under(pages, "Store::orders (store.php)")
    broken = [s for s in pages if not is_whole(s) or "[unknown]" in s or php_frames(s)[:3] != PAGE]
    assert_rare(len(broken), len(pages), rate=0.005, within=0.03, note=summary(broken))
