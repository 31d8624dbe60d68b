"""Runs the scripts in scenarios/ as root in a guest with systemd, one boot for each kernel.

A scenario finds retroprof installed and its service running, and must leave it so. It has the
functions of functions.sh, and passes by exiting 0. Comment lines tell what it needs:

    # workloads: chain.c Chain.java     built into /opt/workloads; a folder is copied
    # kernels: 6.1                      where it runs by default: all if absent, or `none`
    # arm64: 6.1                        where test_arm64.py runs it: nowhere if absent
    # append: WORD...                   for the kernel's command line, which takes another boot
    # options: WORD...                  for `boot`, likewise

With GUEST_ALL=1 every scenario runs on every kernel.
"""

import os

import pytest

from support.guest import SCENARIOS, Boots, declared, judge

KERNELS = ["5.10", "6.1", "6.12"]

CASES = [
    pytest.param(
        kernel, scenario, id=f"{kernel}-{scenario.stem}", marks=pytest.mark.xdist_group(kernel)
    )
    for kernel in KERNELS
    for scenario in sorted(SCENARIOS.glob("*.sh"))
    if os.environ.get("GUEST_ALL") or kernel in (declared(scenario, "kernels") or KERNELS)
]


@pytest.fixture(scope="session")
def boots(request, tmp_path_factory):
    return Boots(request.session, tmp_path_factory)


@pytest.mark.parametrize(("kernel", "scenario"), CASES)
def test_scenario(kernel, scenario, boots):
    judge(scenario, *boots.run(kernel, scenario))
