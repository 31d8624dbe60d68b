"""The RPM. Its scripts run only in a guest."""

import shutil
from pathlib import Path

from support import ROOT, compile_c, require_tool
from support.packages import run_in_guest, slowly
from support.process import run

HERE = Path(__file__).parent


def query(rpm, *flags):
    database = ["--dbpath", rpm.parent / "rpm-database"]
    return run([require_tool("rpm"), *database, "--query", *flags, "--package", rpm]).stdout


def test_rpmlint_finds_nothing(rpm):
    settings = ROOT / "packaging/rpm/rpmlint.toml"
    report = slowly(require_tool("rpmlint"), "--strict", "--config", settings, rpm)
    assert " 0 errors, 0 warnings" in report


def test_it_has_the_files_and_modes_of_the_debian_package(rpm, package):
    """Debian has a few files of its own, and other places for units and zsh's files."""
    moved = {"/lib/systemd/": "/usr/lib/systemd/", "/vendor-completions/": "/site-functions/"}
    theirs = set()
    for line in run(["dpkg-deb", "--contents", package]).stdout.splitlines():
        mode, owner, _, _, _, path, *_ = line.split()
        path = path[1:]
        for old, new in moved.items():
            path = path if new in path else path.replace(old, new)
        if mode[0] != "d" and not {"changelog.gz", "copyright", "lintian"} & set(Path(path).parts):
            theirs.add((mode, owner, path))
    listing = "[%{FILEMODES:perms} %{FILEUSERNAME}/%{FILEGROUPNAME} %{FILENAMES}\n]"
    ours = {tuple(line.split()) for line in query(rpm, "--queryformat", listing).splitlines()}
    licences = query(rpm, "--licensefiles").split()
    assert {Path(path).name for path in licences} == {"LICENSE", "LICENSE.inih"}
    assert {entry for entry in ours if entry[0][0] != "d" and entry[2] not in licences} == theirs


def test_an_upgrade_keeps_edited_settings(rpm):
    flags = query(rpm, "--queryformat", "[%{FILEFLAGS:fflags} %{FILENAMES}\n]").splitlines()
    kept = {line.split()[1] for line in flags if line.startswith("cn ")}
    assert kept == {"/etc/retroprof/retroprof.conf", "/etc/retroprof/push.conf"}


def test_it_requires_only_what_other_distributions_have(rpm):
    """Debian gives inih another soname, and curl's symbols a version."""
    required = query(rpm, "--requires").splitlines()
    assert {"libbpf.so.1()(64bit)", "libcurl.so.4()(64bit)"} <= set(required)
    assert not [each for each in required if "inih" in each or "CURL_" in each]


def test_its_life_in_a_guest(rpm, tmp_path):
    (tmp_path / "workloads").mkdir()
    shutil.copy(compile_c("chain.c"), tmp_path / "workloads")
    shutil.copy(rpm, tmp_path / "retroprof.rpm")
    run_in_guest(HERE / "rpm_life.sh", tmp_path)
