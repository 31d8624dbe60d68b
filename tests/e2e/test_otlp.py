"""OTLP profiles, exported and pushed, as OpenTelemetry's own classes decode them."""

import random
from collections import Counter
from datetime import datetime

import pytest
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service

from support import compile_c, record, retroprof
from support.otlp import CONTENT_TYPE, OtlpReceiver, decode, totals
from support.push import Host, expected, sample, several
from support.pyroscope import Answer, Receiver
from support.shop import import_samples

CONTAINER = "3f" * 32
POD_CGROUP = f"/kubepods.slice/kubepods-pod{'5e' * 16}.slice/cri-containerd-{CONTAINER}.scope"
SECRET = "hunter2-Zq9"


def nanoseconds(one):
    milliseconds = round(datetime.fromisoformat(one["time"]).timestamp() * 1000)
    return milliseconds * 10**6 + one.get("time_fraction", 0)


def export(profile, folder, *flags):
    profile.query("export", "-o", folder / "out.otlp", *flags)
    return decode((folder / "out.otlp").read_bytes())


def partial_success(rejected, message):
    answer = service.ExportProfilesServiceResponse()
    answer.partial_success.rejected_profiles = rejected
    answer.partial_success.error_message = message
    return Answer(200, answer.SerializeToString(), CONTENT_TYPE)


def failure(status, message):
    """With a google.rpc.Status: a code, and a message of under 128 bytes."""
    return Answer(status, b"\x08\x0d\x12" + bytes([len(message)]) + message.encode(), CONTENT_TYPE)


@pytest.fixture
def receiver():
    with OtlpReceiver() as server:
        yield server


@pytest.fixture
def host(tmp_path, receiver):
    return Host(tmp_path, receiver.url, "--protocol", "otlp")


def test_a_sample_has_opentelemetrys_names(tmp_path):
    frames = [
        {"kind": "native", "module": "libc.so.6", "build_id": "ab12"},
        {"kind": "python", "module": "cart.py", "file": "/a/cart.py", "line": 9, "start_line": 4},
        {"kind": "java-inlined", "module": "shop"},
        {"kind": "kernel", "module": "vmlinux"},
    ]
    who = {"host": "web-1", "pid": 7, "tid": 8, "user": "www", "app": "shop.jar"}
    pod = {"pod": "shop-7d9f8b6c5-x2x4z", "pod_namespace": "prod", "container_name": "web"}
    wait = {"event": "off-cpu", "value": 3_000_000, "duration": 3_000_000}
    one = sample(["start", "total", "Cart.add", "schedule"], frames=frames, **who, **pod, **wait)
    one |= {"cgroup": POD_CGROUP, "executable": "/opt/bin/java17", "labels": {"state": "sleeping"}}
    (found,) = export(import_samples(tmp_path / "store", [one]), tmp_path, "--event", "off-cpu")

    assert found.type == ("off_cpu", "nanoseconds")
    assert (found.time, found.value) == (nanoseconds(one), 3_000_000)
    assert found.resource == {
        "host.name": "web-1",
        "service.name": "shop",
        "container.id": CONTAINER,
        "k8s.namespace.name": "prod",
        "k8s.pod.name": "shop-7d9f8b6c5-x2x4z",
        "k8s.container.name": "web",
    }
    assert found.attributes == {
        "process.pid": 7,
        "process.executable.name": "java17",
        "process.executable.path": "/opt/bin/java17",
        "process.owner": "www",
        "process.linux.cgroup": POD_CGROUP,
        "thread.id": 8,
        "thread.name": "main",
        "cpu.logical_number": 0,
        "retroprof.app": "shop.jar",
        "retroprof.label.state": "sleeping",
    }
    assert found.stack == tuple(one["stack"])
    types = [frame.pop("profile.frame.type") for frame in found.frames]
    assert types == ["native", "cpython", "jvm", "kernel"]
    assert found.frames[:2] == [
        {"name": "start", "module": "libc.so.6", "process.executable.build_id.gnu": "ab12"},
        {"name": "total", "module": "cart.py", "file": "/a/cart.py", "line": 9, "start_line": 4},
    ]


@pytest.mark.parametrize("seed", range(3))
def test_random_samples_come_back_one_by_one(host, receiver, tmp_path, seed):
    """Enough names and numbers for indexes of two bytes, and numbers with zero bytes."""
    chance = random.Random(seed)
    numbers = [0, 1, 127, 128, 256, 2**14, 2**16, 2**21]
    samples = host.add(
        [
            sample(
                [f"é{chance.randrange(300)}" for _ in range(chance.randint(1, 6))],
                chance.uniform(60, 100),
                event=chance.choice(["cpu", "disk", "fault"]),
                value=chance.choice([*numbers[1:], 2**50]),
                pid=chance.choice(numbers[1:]),
                cpu=chance.choice(numbers[:5]),
                cgroup=f"/s{chance.randrange(3)}.service",
            )
            for _ in range(300)
        ]
    )
    truth = Counter(
        (s["event"], nanoseconds(s), s["value"], s["pid"], s["cpu"], s["cgroup"][1:], *s["stack"])
        for s in samples
    )

    def described(each):
        who = [each.attributes[key] for key in ["process.pid", "cpu.logical_number"]]
        return each.type[0], each.time, each.value, *who, each.resource["service.name"], *each.stack

    retroprof("export", "--store", host.store, "--event", "*", "-o", tmp_path / "all.otlp")
    assert Counter(map(described, decode((tmp_path / "all.otlp").read_bytes()))) == truth
    host.push()
    assert Counter(map(described, receiver.observations)) == truth


def test_a_recording_keeps_its_totals_and_times(tmp_path):
    profile = record(tmp_path, [compile_c("chain.c"), 300])
    found, samples = export(profile, tmp_path), profile.samples()
    assert any("chain_leaf" in each.stack for each in found)
    assert totals(found) == expected(samples)
    assert sorted(each.time for each in found) == sorted(map(nanoseconds, samples))
    assert {each.period for each in found} == {samples[0]["value"]}


def test_odd_samples_are_marked_and_not_dropped(host, receiver):
    host.add([sample([], value=1), sample(["a\nb"], value=2, host="x\ny=z", thread="\x1b[2J")])
    host.add([sample(["old"], value=60, merged=3)])
    assert "sent 5 samples" in host.push()
    bare, odd, merged = sorted(receiver.observations, key=lambda each: each.value)
    assert bare.stack == ("[unknown]",)
    assert (odd.stack, odd.resource["host.name"]) == ((r"a\x0ab",), r"x\x0ay=z")
    assert odd.attributes["thread.name"] == r"\x1b[2J"
    assert (merged.value, merged.attributes["retroprof.merged"]) == (60, 3)


def test_levels_are_refused_with_a_remedy(shop, tmp_path):
    flags = ["--store", shop.path, "--event", "*", "-o", tmp_path / "out.otlp"]
    assert "select events with stacks" in retroprof("export", *flags, status=1).stderr
    assert not (tmp_path / "out.otlp").exists()


def test_large_profiles_are_split(host, receiver):
    samples = host.add([sample([f"{i:04}" * 250], value=1) for i in range(2200)])
    host.push()
    assert len(receiver.kept) >= 3 and totals(receiver.observations) == expected(samples)


def test_partial_success_is_counted_and_not_repeated(host, receiver):
    host.add([*several(4), sample(["job0"], cgroup="/job0.service")])
    answers = {
        "job0.service": partial_success(1, "over the quota" + " and so on" * 500),
        "job1.service": partial_success(0, "this API is going away"),
        "job2.service": Answer(200, b"\xff" * 40, CONTENT_TYPE),
        "job3.service": Answer(200, b"\x0a\x00", CONTENT_TYPE),
    }
    receiver.answer = lambda number, push: answers[push.labels["service.name"]]
    log = host.push()
    assert "over the quota" in log and "this API is going away" in log
    assert (host.state["sent"], host.state["refused"], len(receiver.arrivals)) == (3, 2, 4)


def test_only_what_may_pass_is_sent_again_and_with_the_same_id(host, receiver):
    host.add([sample(["first"], 200), sample(["second"], 100)])
    answers = [failure(503, "busy"), Answer(500, "proxy"), Answer(), failure(500, "no such table")]
    ids = []

    def answer(number, push):
        ids.append(decode(push.profile)[0].profile_id)
        return answers[number - 1]

    receiver.answer = answer
    log = host.push()
    assert "HTTP 503: busy" in log and "HTTP 500: no such table" in log
    assert [each.stack for each in receiver.observations] == [("first",)]
    assert ids[0] == ids[1] == ids[2] != ids[3]
    assert (host.state["sent"], host.state["refused"], host.state["failures"]) == (1, 1, 2)


def test_a_server_without_profiles_is_named_and_loses_nothing(host, receiver):
    host.add(several(2))
    receiver.answer = lambda number, push: Answer(404, "404 page not found")
    assert "--feature-gates=service.profilesSupport" in host.push(status=1)
    assert "set the protocol to otlp" in host.push("--protocol", "pyroscope", status=1)
    receiver.answer = lambda number, push: Answer()
    assert "sent 2 samples" in host.push()


def test_a_server_that_repeats_the_secret_is_not_quoted(host, receiver):
    host.add(several(1))
    (token := host.folder / "token").write_text(SECRET)
    receiver.answer = lambda number, push: partial_success(1, f"no room for {SECRET}")
    log = host.push("--bearer-token-file", token, status=1)
    assert "refused" in log and SECRET not in log


def test_a_round_that_another_protocol_began_is_sent_whole(host, receiver):
    """Pyroscope gets a profile for each app, and OTLP one for their service."""
    samples = host.add([sample([f"f{i}"], 60, process=f"app{i}") for i in range(3)])
    with Receiver() as pyroscope:
        pyroscope.answer = lambda number, push: Answer(200 if number == 1 else 404)
        host.push("--protocol", "pyroscope", "--url", pyroscope.url, status=1)
    assert host.state["done"] == 1
    host.push()
    assert totals(receiver.observations) == expected(samples)


def test_the_config_file_gives_the_protocol_and_resource_attributes(tmp_path, receiver):
    host = Host(tmp_path, receiver.url)
    host.add(several(1))
    config = tmp_path / "push.conf"
    config.write_text("label = k8s.cluster.name=blue\nprotocol = otlp\n")
    assert "no dot" in host.push("--config", config, "--protocol", "pyroscope", status=2)
    assert "not yours" in host.push("--config", config, "--label", "host.name=a", status=2)
    assert "pyroscope or otlp" in host.push("--protocol", "grpc", status=2)
    host.push("--config", config)
    assert receiver.kept[0].labels["k8s.cluster.name"] == "blue"
    assert host.state["sent"] == 1
