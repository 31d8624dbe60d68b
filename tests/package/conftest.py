from pathlib import Path

import pytest

from support import ROOT
from support.packages import slowly
from support.process import run


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "retroprof"
    # Root's git trusts another user's repository only if that user ran sudo.
    run(["env", f"SUDO_UID={ROOT.stat().st_uid}", "git", "clone", "--quiet", ROOT, folder])
    return folder


@pytest.fixture(scope="session")
def package(clone):
    """The Debian package."""
    return Path(slowly(clone / "packaging/build-deb").strip())


@pytest.fixture(scope="session")
def rpm(clone):
    return Path(slowly(clone / "packaging/build-rpm").strip())


@pytest.fixture(scope="session")
def image(clone, package):
    return Path(slowly(clone / "packaging/build-image", package).strip())
