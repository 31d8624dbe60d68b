"""The events wakeup and run, and the export that shows them thread by thread."""

from collections import Counter
from itertools import pairwise

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as perfetto

from support import Daemon, Profile, background, compile_c, retroprof, wait_for
from support.amounts import SKIPPED, printed_amounts, record_amounts, total
from support.chance import most_hits
from support.convoys import convoy_command
from support.process import ask


def halves(sample):
    """The waiter's stack, the marker, and the waker's stack."""
    stack = sample["stack"]
    at = next(i for i, name in enumerate(stack) if name.startswith("[woken by "))
    return stack[:at], stack[at], stack[at + 1 :]


@pytest.fixture(scope="module")
def pipe(tmp_path_factory):
    command = [compile_c("handover.c"), "pipe"]
    return record_amounts(tmp_path_factory.mktemp("pipe"), command, "-e", "wall,wakeup,run")


def test_the_writer_of_a_pipe_is_named_across_processes(pipe):
    profile, truth = pipe
    reads = [s for s in profile.samples("-e", "wakeup") if "consume" in halves(s)[0]]
    named = [s for s in reads if "produce" in halves(s)[2]]
    assert total(reads) == pytest.approx(truth["read"], rel=0.1)
    # The last read ends when the writer exits, and an exiting thread's stack is not read.
    assert len(named) >= len(reads) - 1 - most_hits(len(reads), SKIPPED)
    assert {halves(s)[1] for s in named} == {"[woken by producer]"}
    assert {s["labels"]["waker_thread"] for s in named} == {"producer"}
    assert all(halves(s)[2][0] == "_start" for s in named)


def test_a_timer_is_named(pipe):
    naps = pipe[0].samples("-e", "wakeup", "--match", "^usleep$")
    assert len(naps) >= 25 and {halves(s)[1] for s in naps} == {"[woken by timer]"}


def test_waits_names_the_waker(pipe):
    rows = pipe[0].json("waits", "--match", "^consume$", "--label", "state=sleeping")["rows"]
    wakers = Counter((row["function"], row["waker_thread"], row["waker_function"]) for row in rows)
    assert wakers.most_common(1)[0][0] == ("consume", "producer", "produce")


def test_the_holder_of_a_java_monitor_is_named(tmp_path, cgroup):
    """With two threads, the one that waits is also woken by a timer, again and again."""
    with (
        Daemon(tmp_path / "store", cgroup, "--events", "wakeup") as daemon,
        cgroup.background(convoy_command("java", 2000, 40_000, 2), bufsize=1) as java,
    ):
        waited = printed_amounts(ask(java, ""))["waited"]
        daemon.stop()
    waits = [s for s in daemon.samples("-e", "wakeup") if "Convoy.takeTurn" in halves(s)[0]]
    waits = [s for s in waits if "Convoy.holdLedger" not in halves(s)[0]]
    by_holder = [s for s in waits if "Convoy.takeTurn" in halves(s)[2]]
    assert total(by_holder) > 0.95 * total(waits)
    # The program's figure also has the time that a woken thread waited for a CPU.
    assert 0.6 * waited < total(waits) < 1.05 * waited


def test_nothing_is_recorded_of_a_waker_outside_the_scope(tmp_path, cgroup):
    with (
        Daemon(tmp_path / "store", cgroup, "--events", "wakeup") as daemon,
        cgroup.background([compile_c("handover.c"), "outside"]) as reader,
    ):
        writes = "for i in 1 2 3 4 5 6 7 8; do sleep 0.1; echo; done"
        with background(["sh", "-c", writes], stdout=reader.stdin) as writer:
            writer.wait()
        reader.communicate()
    reads = daemon.samples("-e", "wakeup", "--match", "^consume$")
    assert reads and {halves(s)[1:] == ("[woken by [outside the scope]]", []) for s in reads} == {
        True
    }
    assert {value for s in reads for value in s["labels"].values()} == {"[outside the scope]"}


def test_run_is_each_threads_own_cpu_clock_also_in_a_storm(tmp_path):
    command = [compile_c("handover.c"), "turns", 50_000]
    profile, truth = record_amounts(tmp_path, command, "-e", "run")
    rows = {row["thread"]: row for row in profile.json("top", "-e", "run")["rows"]}
    for thread in ("busy", "ping", "pong"):
        assert rows[thread]["total"] == pytest.approx(truth[thread], rel=0.01)
        assert rows[thread]["count"] == pytest.approx(truth[f"{thread}.switches"], rel=0.01, abs=8)
    status = profile.json("status")
    assert status["tallies"]["missed.single_runs"] > 0 and status["quality"]["lost_samples"] == 0
    assert all(sample["stack"] == [] for sample in profile.samples("-e", "run", "--thread", "busy"))


def test_run_shows_a_thread_that_never_leaves_its_cpu(tmp_path, cgroup):
    with (
        Daemon(tmp_path / "store", cgroup, "--events", "run") as daemon,
        cgroup.background([compile_c("chain.c"), 10**6]),
    ):
        wait_for(lambda: daemon.json("top", "-e", "run")["total"] > 2e8, "its CPU time")


def test_fine_times_survive_a_snapshot_and_an_import(tmp_path, pipe):
    samples = pipe[0].samples("-e", "run,wakeup")
    assert len({sample.get("time_fraction") for sample in samples}) > len(samples) / 2
    pipe[0].query("snapshot", "-o", tmp_path / "copy.rprof")
    pipe[0].query("export", "-e", "run,wakeup", "-o", tmp_path / "all.jsonl")
    retroprof("import", "--store", tmp_path / "imported", tmp_path / "all.jsonl")
    for copy in ("copy.rprof", "imported"):
        copied = Profile(tmp_path / copy).samples("-e", "run,wakeup")
        assert sorted(map(repr, copied)) == sorted(map(repr, samples))


def read_slices(path):
    """By thread: each slice's name, start, end and annotations."""
    trace = perfetto.Trace.FromString(path.read_bytes())
    names, texts, slices = {}, {}, {}
    for packet in trace.packet:
        texts |= {
            t.iid: t.str.decode() for t in packet.interned_data.debug_annotation_string_values
        }
        track, event = packet.track_descriptor, packet.track_event
        if packet.HasField("track_descriptor"):
            names[track.uuid] = track.thread.thread_name or names.get(track.parent_uuid)
        elif event.type == event.TYPE_SLICE_BEGIN:
            notes = {
                note.name: texts.get(note.string_value_iid) or note.string_value or note.uint_value
                for note in event.debug_annotations
            }
            begun = {"name": event.name, "since": packet.timestamp} | notes
            slices.setdefault(names[event.track_uuid], []).append(begun)
        elif event.type == event.TYPE_SLICE_END:
            slices[names[event.track_uuid]][-1]["until"] = packet.timestamp
    return slices


def test_the_perfetto_export_decodes_with_perfettos_own_protos(tmp_path, pipe):
    profile = pipe[0]
    profile.query("export", "-o", tmp_path / "pipe.pftrace")
    slices = read_slices(tmp_path / "pipe.pftrace")
    running = [s["nanoseconds"] for own in slices.values() for s in own if s["name"] == "running"]
    assert sum(running) == profile.json("top", "-e", "run")["total"]

    reader = slices["handover"]
    assert all(a["until"] <= b["since"] for a, b in pairwise(reader))
    woken = [s for s in reader if "\nproduce\n" in s.get("waker_stack", "")]
    assert len(woken) >= 25 and len({s["since"] % 10**6 for s in woken}) > 20
    assert all(s["name"] == "sleeping" and "\nconsume\n" in s["stack"] for s in woken)
