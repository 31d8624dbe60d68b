"""`retroprof heap --paths` and `--root`, beside JOL and the JVM's own histogram."""

import gzip
import os
import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import RETROPROF, Profile, background, compile_java, retroprof, wait_for
from support.environment import require_root
from support.java import JOL, jdk_home, maven_jar
from support.process import ask, run

LAYOUTS = [
    (8, ""),
    (17, "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers -XX:ObjectAlignmentInBytes=16"),
    (25, "-XX:+UseCompactObjectHeaders"),
]
if os.environ.get("RETROPROF_JDKS") == "all":
    COLLECTORS = ["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"]
    LAYOUTS += [(release, gc) for release in (8, 11, 17, 21, 25) for gc in COLLECTORS]
    LAYOUTS += [(17, "-XX:+UseZGC"), (25, "-XX:+UseZGC"), (21, "-XX:+UseShenandoahGC")]


def holder_command(release=None, flags=""):
    classes = f"{compile_java('Holder.java')}:{maven_jar(*JOL)}"
    return [jdk_home(release) / "bin/java", *flags.split(), "-cp", classes, "Holder"]


@contextmanager
def holder(*requests, release=None, flags="", wrapper=()):
    with background([*wrapper, *holder_command(release, flags)], bufsize=1) as java:
        for request in ("pair 0", *requests):
            assert ask(java, request) == "done\n"
        yield java
        assert ask(java, "pair 0") == "done\n"
    assert not leftovers(java.pid)


def leftovers(pid):
    return [*Path("/var/tmp").glob(f".retroprof-heap-{pid}")]


def snapshot(source, path, *flags):
    retroprof("heap", source, "-o", path, *flags)
    return Profile(path)


def objects_by(profile, key):
    totals = Counter()
    for sample in profile.samples("-e", "heap"):
        totals[key(sample)] += sample["count"]
    return totals


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    path = tmp_path_factory.mktemp("dump") / "holder.hprof"
    with holder("order 5000", "link 100000", "sorted 3000", "rally 1000") as java:
        run([jdk_home() / "bin/jcmd", java.pid, "GC.heap_dump", path])
    return path


def test_a_second_pair_adds_what_jol_says(tmp_path):
    flags = "-Xmn256m"  # JOL goes by addresses, which a collection would change
    table = run([*holder_command(flags=flags), "jol"], input="").stdout
    found = re.findall(r"^ +[0-9a-f]+ +(\d+) (\S+) +(\.\S+)", table, re.MULTILINE)
    truth = {
        ("Holder.PAIRS" + path, kind.replace("[B", "byte[]"), int(size))
        for size, kind, path in found
    }
    assert len(truth) == 4

    with holder("pair 1") as java:
        base = snapshot(java.pid, tmp_path / "one", "--root", "Holder.PAIRS")
        ask(java, "pair 1")
        both = snapshot(java.pid, tmp_path / "two", "--root", "Holder.PAIRS")
    rows = both.json("diff", "-e", "heap", "--base-store", base.path)["rows"]
    assert {(row["path"], row["class"], row["change"]) for row in rows if row["change"]} == truth


@pytest.mark.parametrize(("release", "flags"), LAYOUTS)
def test_sizes_are_the_jvms_own(tmp_path, release, flags):
    with holder(
        "order 3000",
        "link 3000",
        "many 3000",
        f"parked {300 * (release >= 21)}",
        release=release,
        flags=flags,
    ) as java:
        truth = snapshot(java.pid, tmp_path / "classes")
        ours = snapshot(java.pid, tmp_path / "paths", "--paths")

    def sizes(profile):
        rows = profile.json("top", "-e", "heap", "--by", "class")["rows"]
        return {row["class"]: (row["self"], row["count"]) for row in rows}

    theirs, found = sizes(truth), sizes(ours)
    for name in ("Holder$Order", "Holder$Link", "java.lang.Long", "long[]"):
        assert found[name] == theirs[name]
    if release >= 21:
        stacks = "jdk.internal.vm.StackChunk"
        assert found.pop(stacks)[0] == pytest.approx(theirs[stacks][0], rel=0.03)
    plain = [name for name in theirs.keys() & found.keys() if not name.endswith("[]")]
    wrong = [
        name
        for name in plain
        if found[name][0] / found[name][1] != theirs[name][0] / theirs[name][1]
    ]
    assert (
        len(wrong) < len(plain) / 20
        and sum(found[name][0] for name in wrong if name != "java.lang.Class") < 20_000
    ), wrong


def test_a_leak_leads_the_diff_under_its_field(tmp_path):
    with holder() as java:
        before = snapshot(java.pid, tmp_path / "before", "--paths")
        ask(java, "order 50000")
        result = retroprof("heap", java.pid, "--paths", "-o", tmp_path / "after")
    assert "pauses" in result.stderr and "the pause took" in result.stderr
    after, base = Profile(tmp_path / "after"), ["-e", "heap", "--base-store", before.path]
    first = after.json("diff", *base)["rows"][0]
    assert (first["holder"], first["class"], first["count_change"]) == (
        "Holder.ORDERS",
        "byte[]",
        50000,
    )
    assert "Holder.ORDERS" in after.query("tree", "-e", "heap").stdout
    after.query("diff", *base, "-o", tmp_path / "grew.svg")
    assert "Holder.ORDERS" in (tmp_path / "grew.svg").read_text()


def test_paths_are_shortest_and_folded(dump, tmp_path):
    result = retroprof("heap", dump, "-o", tmp_path / "paths")
    paths = objects_by(Profile(tmp_path / "paths"), lambda sample: " ".join(sample["stack"]))
    assert paths["Holder.ORDERS .elementData [] Holder$Order"] == 5000
    assert paths["Holder.chain .next Holder$Link"] == 99_999
    in_tree = {
        path: count for path, count in paths.items() if re.match("Holder.SORTED.*Order$", path)
    }
    assert sum(in_tree.values()) == 3000 and len(in_tree) <= 5
    assert paths["Holder.FURTHER [] [] Holder$Order"] == paths["Holder.SOFT .referent long[]"] == 1
    assert sum(count for path, count in paths.items() if path.endswith("$Ping")) == 1000
    assert "show under [pruned]" in result.stderr
    assert (
        "secret"
        not in Profile(tmp_path / "paths").query("export", "-f", "jsonl", "-e", "heap").stdout
    )


def test_a_gzipped_dump_reads_alike(dump, tmp_path):
    (tmp_path / "dump.gz").write_bytes(gzip.compress(dump.read_bytes(), 1))
    plain = snapshot(dump, tmp_path / "plain", "--root", "Holder.ORDERS")
    packed = snapshot(tmp_path / "dump.gz", tmp_path / "packed", "--root", "Holder.ORDERS")
    assert plain.folded("-e", "heap") == packed.folded("-e", "heap")
    assert len(plain.folded("-e", "heap")) == 2 + 2 * 5000


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[: len(whole) * 3 // 4], "cut short at byte"),
        (lambda whole: whole[:-9], "cut short at byte"),
        (lambda whole: gzip.compress(whole, 1)[:-2000], "cut short at byte"),
        (lambda whole: whole[:-200_000] + b"\x77" * 2000 + whole[-198_000:], "corrupt at byte"),
        (lambda whole: b"hello\n", "no HPROF heap dump"),
    ],
)
def test_a_damaged_dump_is_refused(dump, tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage(dump.read_bytes()))
    assert message in retroprof("heap", tmp_path / "bad", "-o", tmp_path / "out", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_an_unknown_root_gets_near_names(dump, tmp_path):
    result = retroprof("heap", dump, "--root", "Holder.ODRERS", "-o", tmp_path / "out", status=1)
    assert "did you mean 'Holder.ORDERS'" in result.stderr


def test_no_dump_is_taken_without_room(tmp_path):
    require_root()
    small = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=1m none /mnt && exec "$@"',
        "sh",
    ]
    with holder(wrapper=small) as java:
        command = ["heap", java.pid, "--paths", "--dump-dir", "/mnt", "-o", tmp_path / "out"]
        message = retroprof(*command, status=1).stderr
    assert "1.0 MiB free, and a dump may need" in message and "pauses" not in message


def test_the_dump_is_private_and_goes_even_if_retroprof_is_killed(tmp_path):
    with holder("many 300000") as java:
        command = [RETROPROF, "heap", java.pid, "--paths", "-o", tmp_path / "out"]
        with background(command, stderr=subprocess.PIPE) as heap:
            assert "pauses" in heap.stderr.readline()
            heap.kill()
            assert all(folder.stat().st_mode & 0o77 == 0 for folder in leftovers(java.pid))
        wait_for(lambda: not leftovers(java.pid), "the dump to go")


def test_a_dump_opens_as_a_store(dump, tmp_path):
    retroprof("heap", dump, "-o", tmp_path / "heap.rprof")
    assert Profile(dump).folded() == Profile(tmp_path / "heap.rprof").folded() != {}
