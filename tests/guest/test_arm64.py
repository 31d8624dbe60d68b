"""Runs scenarios in an emulated arm64 guest, as test_scenarios.py does on x86-64.

A scenario runs on the kernels of its line `# arm64: KERNEL...`. Those in scenarios/arm64 run
nowhere else. The guest installs the Debian package that GUEST_PACKAGE names, or else what is in
build-arm64.
"""

import os
import shutil

import pytest

from support import ROOT, Profile
from support.guest import SCENARIOS, Boots, declared, judge

CASES = [
    pytest.param(
        kernel, scenario, id=f"{kernel}-{scenario.stem}", marks=pytest.mark.xdist_group(kernel)
    )
    for kernel in ["6.1", "6.12", "6.12-16k"]
    for scenario in sorted(SCENARIOS.rglob("*.sh"))
    if kernel in declared(scenario, "arm64")
]


def all_samples(store):
    return Profile(store).query("export", "--format", "jsonl", "--event", "*").stdout


def fill_share(share):
    if package := os.environ.get("GUEST_PACKAGE"):
        shutil.copy(package, share / "retroprof.deb")
    store = shutil.copytree(ROOT / "tests/fixtures/format-1/store", share / "released/store")
    (share / "released/store-on-host.jsonl").write_text(all_samples(store))


@pytest.fixture(scope="session")
def boots(request, tmp_path_factory):
    return Boots(request.session, tmp_path_factory, "arm64", fill_share)


@pytest.mark.parametrize(("kernel", "scenario"), CASES)
def test_scenario(kernel, scenario, boots):
    results, output = boots.run(kernel, scenario)
    judge(scenario, results, output)
    if scenario.stem == "stores":
        assert all_samples(results / "stores.rprof") == (results / "stores.jsonl").read_text()
