"""Every verb's output fits a terminal of 80 columns, and keeps what matters most."""

import re

import pytest

from support import retroprof
from support.shop import PERIOD, import_samples, sample, stamp
from support.terminal import on_terminal, width_of

METHOD = "com.example.orders.invoicing.InvoiceTotalsCalculator.computeGrandTotal"
MODULE = "libinvoicing-arithmetic-helpers.so.12"
LAUNCH = ["_start", "__libc_start_main", *(f"std::launch<{n}>" for n in range(15))]
SHARES = ["host.cpu.user", "host.cpu.steal", "cgroup.cpu.throttled", "jvm.gc.pause"]
SHARES += [f"host.pressure.{kind}" for kind in ("cpu", "io", "memory")]


def who(name, pid):
    long = f"{name}-of-the-northern-region"
    return {
        **dict.fromkeys(["app", "process", "thread", "user", "pod", "host"], long),
        "pid": 4_000_000 + pid,
        "tid": 4_000_000 + pid,
        "parent_pid": 3_999_999,
        "cgroup": f"/system.slice/{long}.service",
        "command_line": f"/opt/{long}/bin/{long} --verbose",
    }


def wide_samples():
    """Long names in every column, and forks that indent a tree by more than the screen has."""
    frames = [{}, {"module": MODULE, "file": f"/src/{MODULE}/" * 3 + "totals.c", "line": 1234}]
    stripped = [{}, {"module": MODULE, "build_id": "ab" * 20}]
    for second in range(40):
        time = second * 1000
        for pid in range(7):
            yield sample(time, ["main", METHOD], frames=frames, **who(f"worker{pid}", pid))
        one = who("worker0", 0)
        yield sample(time, [f"{METHOD}{n}" for n in range(second + 1)] + ["leaf"], **one)
        yield sample(time, ["main", f"{MODULE}+0x40"], frames=stripped, **one)
        labels = {"waker_app": METHOD, "waker_thread": METHOD, "state": "sleeping"}
        wait = {"value": 123_456_789, "duration": 123_456_789, "labels": labels}
        for event in "off-cpu", "wakeup":
            yield sample(time, [METHOD, "[woken by x]", METHOD], event=event, **wait, **one)
        share = {"value": 10**8, "duration": 10**9, "value_unit": "nanoseconds"}
        yield from (sample(time, [], event=name, **share, **one) for name in SHARES)
        yield sample(time, [], event="mark", value=1, labels={"kind": "oom-kill"}, **one)
    yield sample(30_000, ["main", METHOD], value=10**11, **who("worker1", 1))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return import_samples(tmp_path_factory.mktemp("widths") / "store", wide_samples())


def screen(*arguments, **options):
    """The lines on a terminal, without messages, which it wraps by itself."""
    output = on_terminal(*arguments, COLUMNS="80", NO_COLOR="1", PAGER="cat", **options)
    lines = re.sub(r"\r\x1b\[K|Reading .*?%\r", "", output).splitlines()
    return [line for line in lines if not line.startswith("retroprof: ")]


def too_wide(lines):
    return [line for line in lines if width_of(line) > 80]


HALF = f"--since {stamp(20_000)}"


@pytest.mark.parametrize(
    "command",
    [
        "top",
        "top --by line",
        "top --by host,unit,pod,user,app,thread,function",
        "top --by host,unit,pod,user,app,process,thread,pid",
        "tree --min 0",
        "tree --min 0 --callers --by unit",
        "calls main",
        f"source {METHOD}",
        "timeline",
        "timeline --by unit",
        "timeline --by unit,thread --since 2026-12-22 --until 2026-12-26",
        f"diff {HALF}",
        f"diff {HALF} --by unit,function",
        f"diff {HALF} --until +5s --base-until {stamp(20_000)} --by app,line",
        "waits",
        "waits -e wakeup",
        "ps",
        "status --since 2026-12-22",
        "events",
        "verify",
        "explain",
    ],
)
def test_a_report_fits(wide, command):
    lines = screen(*command.split(), "--store", wide.path)
    assert lines and too_wide(lines) == []


def test_the_help_fits():
    overview = retroprof("--help").stdout
    verbs = re.findall(r"(?m)^  ([a-z]+)  ", overview)
    text = overview + "".join(retroprof(verb, "--help").stdout for verb in verbs)
    assert too_wide(text.splitlines()) == []


def test_columns_that_are_left_out_are_named(wide):
    command = ["diff", *HALF.split(), "--by", "unit,function", "--store", wide.path]
    assert screen(*command)[-1].startswith("--full also shows: ")
    assert any("IN TOTAL" in line and "MODULE" in line for line in screen(*command, "--full"))


def test_diff_titles_every_column_and_keeps_a_short_unit_whole(tmp_path):
    cron = {"cgroup": "/system.slice/cron.service", "frames": [{"module": MODULE}]}
    samples = [sample(n * 100, [METHOD], value=PERIOD + n, **cron) for n in range(400)]
    store = import_samples(tmp_path / "store", samples)
    lines = screen("diff", *HALF.split(), "--by", "unit,function", "--store", store.path)
    titles, row = lines[-3:-1]
    assert titles.split()[:2] == ["CHANGE", "GROWTH"] and " cron.service " in row
    crowded = screen("diff", *HALF.split(), "--by", "unit,pod,app,function", "--store", store.path)
    assert " cron " in crowded[-2]


def test_timeline_shows_the_unit_that_spiked_though_it_is_the_smallest(tmp_path):
    steady = [sample(s * 1000, ["f"], **who(f"w{n}", n)) for s in range(40) for n in range(70)]
    spike = sample(9000, ["f"], value=10 * PERIOD, cgroup="/system.slice/backup.service")
    store = import_samples(tmp_path / "store", [*steady, spike])
    lines = screen("timeline", "--by", "unit", "--store", store.path)
    assert " backup " in lines[3] and "[other]" in lines[3] and too_wide(lines) == []
    piped = store.query("timeline", "--by", "unit").stdout.splitlines()
    assert piped[4].split()[1:8] == ["1.40s", *["20ms"] * 4, "0", "1.32s"]


def test_tree_folds_the_way_to_the_programs_own_code_only_on_a_terminal(tmp_path):
    stack = [*LAUNCH, "checkout", *(f"std::sort<{n}>" for n in range(4))]
    store = import_samples(tmp_path / "store", [sample(0, stack)])
    rows = screen("tree", "--store", store.path)[4:]
    assert rows[0].endswith("[17 frames from _start]")
    assert [row.split()[-1] for row in rows[1:]] == stack[17:]
    for whole in (
        screen("tree", "--store", store.path, "-l"),
        store.query("tree").stdout.splitlines(),
    ):
        assert [row.split()[-1] for row in whole[4:]] == stack
