"""The symbolizer's ways to find debug files, and those that it must not trust."""

import itertools
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from support import (
    background,
    compile_c,
    require,
    require_tool,
    wait_for,
)
from support.binutils import address_of, build_id, readelf_rows
from support.indexes import QUERY_INDEX, ask, expected_rule, query
from support.process import run


class Split(NamedTuple):
    program: Path
    debug: Path
    build_id: str
    main: int

    def name_of_main(self, *flags):
        return query(self.program, [self.main], *flags)[0].name

    def move_debug(self, to):
        to.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.debug, to)

    def in_tree(self, folder):
        return folder / f".build-id/{self.build_id[:2]}/{self.build_id[2:]}.debug"

    def late_name(self, *flags):
        environment = os.environ | {"DEBUGINFOD_URLS": ""}
        return ask([self.main + 1], "-b", self.build_id, *flags, env=environment)[0]


def split(folder, *flags, compression="zlib"):
    """A stripped program in FOLDER/bin, whose debug file lies where nothing looks."""
    whole = compile_c("chain.c", *flags)
    program, debug = folder / "bin/chain", folder / "chain.debug"
    program.parent.mkdir(parents=True)
    run(["objcopy", "--only-keep-debug", f"--compress-debug-sections={compression}", whole, debug])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", whole, program])
    identity = "" if "-Wl,--build-id=none" in flags else build_id(whole)
    return Split(program, debug, identity, address_of(whole, "main"))


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
def test_debug_frame_in_a_debug_file(compression, tmp_path):
    files = split(tmp_path, "-fno-asynchronous-unwind-tables", compression=compression)
    rows = list(readelf_rows(compile_c("chain.c", "-fno-asynchronous-unwind-tables")))
    files.move_debug(tmp_path / "bin/chain.debug")
    # With the code wiped out, nothing can be inferred from it.
    run(["objcopy", "-O", "binary", "-j", ".text", files.program, tmp_path / "text"])
    text = (tmp_path / "text").read_bytes()
    files.program.write_bytes(files.program.read_bytes().replace(text, bytes(len(text))))
    answers = query(files.program, [address for address, _ in rows])
    assert "main" in {answer.name for answer in answers}
    for (_, row), answer in zip(rows, answers, strict=True):
        assert re.fullmatch(expected_rule(row), answer.rule)


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_file_must_match(identity, tmp_path):
    files = split(tmp_path, f"-Wl,--build-id={identity}")
    other = split(tmp_path / "other", f"-Wl,--build-id={identity}", "-O1")
    other.move_debug(tmp_path / "bin/chain.debug")
    assert files.name_of_main() == ""
    files.move_debug(tmp_path / "bin/.debug/chain.debug")
    assert files.name_of_main() == "main"


def test_cached_index_notices_a_new_debug_file(tmp_path):
    files = split(tmp_path)
    flags = ["-c", tmp_path / "cache", "-r", tmp_path]
    assert query(files.program, [files.main + 1], *flags)[0][:2] == (f"{files.main:x}", "")
    files.move_debug(files.in_tree(tmp_path / "usr/lib/debug"))
    assert files.name_of_main(*flags) == "main"


def test_debug_links_stay_in_the_root(tmp_path):
    files = split(tmp_path)
    link = files.in_tree(tmp_path / "root/usr/lib/debug")
    link.parent.mkdir(parents=True)
    link.symlink_to(files.debug)
    assert files.name_of_main("-r", tmp_path / "root") == ""
    assert files.name_of_main("-d", tmp_path / "root/usr/lib/debug") == "main"


def test_another_users_debug_file_is_ignored(tmp_path):
    require(os.geteuid() == 0, "giving a file away needs root")
    files = split(tmp_path)
    os.chown(files.debug, 12345, 12345)
    files.move_debug(tmp_path / "bin/chain.debug")
    assert files.name_of_main() == ""


@pytest.mark.parametrize("layout", ["tree", "plain"])
def test_late_names_from_a_folder(layout, tmp_path):
    files = split(tmp_path / "build")
    folder = tmp_path / "build/bin"
    assert files.late_name("-d", folder) == ""
    files.move_debug(files.in_tree(folder) if layout == "tree" else folder / "deep/any name")
    assert files.late_name("-d", folder) == "main"
    assert files.late_name() == ""


def test_late_names_from_debuginfod(tmp_path):
    require(os.geteuid() == 0, "a network namespace needs root")
    files = split(tmp_path)
    # debuginfod listens on every interface, so it gets a namespace that has only loopback.
    script = f'{require_tool("busybox")} ip link set lo up && echo up && exec "$@" 2>/dev/null'
    server = [require_tool("debuginfod"), "-p", 8002, "-d", tmp_path / "db", "-F", files.debug]
    caches = (tmp_path / f"cache-{attempt}" for attempt in itertools.count())
    with background(["unshare", "--net", "sh", "-c", script, "sh", *server], env={}) as process:
        assert process.stdout.readline() == "up\n"
        client = ["nsenter", f"--net=/proc/{process.pid}/ns/net", QUERY_INDEX, "-b", files.build_id]

        def fetch():
            url, cache = "http://127.0.0.1:8002", next(caches)
            command = ["env", f"DEBUGINFOD_URLS={url}", f"DEBUGINFOD_CACHE_PATH={cache}", *client]
            return run(command, input=f"{files.main:x}", env={}).stdout.strip()

        assert wait_for(fetch, "debuginfod to serve the file") == "main"
