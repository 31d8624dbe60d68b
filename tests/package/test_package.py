"""What is committed, as it reaches users: the Debian package, and the source archive."""

import os
import shutil
from pathlib import Path

import pytest

from support import ROOT, compile_c, compile_java, require_tool
from support.environment import require_root
from support.packages import run_in_guest, slowly
from support.process import run

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def installed(clone, tmp_path_factory):
    """The root of what `meson install` makes of a `meson dist` archive, whose sources are gone."""
    work = tmp_path_factory.mktemp("dist")
    slowly("meson", "setup", work / "dist", clone)
    slowly("meson", "dist", "-C", work / "dist", "--no-tests")
    run(["tar", "-x", "-f", *work.glob("dist/meson-dist/*.tar.xz"), "-C", work])
    (source,) = work.glob("retroprof-*")
    slowly("meson", "setup", source / "build", source, env=os.environ | {"CCACHE_BASEDIR": source})
    slowly("meson", "install", "-C", source / "build", "--destdir", work / "root")
    shutil.rmtree(source)
    return work / "root"


def test_lintian_finds_nothing(package):
    assert slowly(require_tool("lintian"), "--fail-on", "error,warning", package) == ""


def test_an_archive_installs_a_program_that_records_and_reports(installed, tmp_path):
    require_root()
    retroprof = installed / "usr/local/bin/retroprof"
    run([retroprof, "record", "--", compile_c("chain.c"), 300], cwd=tmp_path)
    assert "chain_leaf" in run([retroprof, "top", "--store", tmp_path / "retroprof.rprof"]).stdout


def test_meson_installs_what_the_package_has(package, installed, tmp_path):
    def names(root):
        paths = [path for path in root.rglob("*") if not path.is_dir()]
        paths = [
            path for path in paths if not {"doc", "lintian"} & set(path.relative_to(root).parts)
        ]
        return sorted(path.name.removesuffix(".gz") for path in paths)

    run(["dpkg-deb", "--extract", package, tmp_path])
    assert names(tmp_path) == names(installed)


def test_the_life_of_the_package_in_a_guest(package, tmp_path, capsys):
    share = tmp_path / "share"
    shutil.copytree(compile_java("MappedChain.java", "SelfMappedChain.java"), share / "workloads")
    shutil.copy(compile_c("chain.c"), share / "workloads")
    shutil.copy(package, share / "retroprof.deb")
    shutil.copy(ROOT / "tests/guest/scenarios/hotplug.sh", share)
    for name in ["first_boot.sh", "second_boot.sh"]:
        run_in_guest(HERE / name, share, "--disk", tmp_path / "disk")
    with capsys.disabled():
        print("\n" + (share / "exposure.txt").read_text())
