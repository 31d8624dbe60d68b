"""retroprof push, against a loopback receiver that enforces Pyroscope's limits."""

import base64
import json
import random
import socket
import subprocess
import threading
import time
from collections import Counter
from datetime import datetime

import pytest

from support import ROOT, background, compile_c, retroprof, wait_for
from support.environment import PATIENCE_SECONDS
from support.push import Host, expected, sample, several
from support.pyroscope import FLUSH_SECONDS, MAX_BYTES, Answer, Receiver, mutual_tls, stack_totals

CONTAINER = "3f" * 32
STATIC = f"/kubepods.slice/kubepods-pod{'5e' * 16}.slice"
SECRET = "hunter2-Zq9"


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def host(tmp_path, receiver):
    return Host(tmp_path, receiver.url)


def test_totals_and_times_arrive_once(host, receiver, tmp_path):
    first = host.add([sample(["main", f"f{i % 7}"], 300 - i, value=i + 1) for i in range(120)])
    host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(first)
    times = [push.time / 1e9 for push in receiver.kept]
    assert len(times) in (8, 9) and times == sorted(times)
    assert times[0] == pytest.approx(datetime.fromisoformat(first[0]["time"]).timestamp(), abs=1e-3)

    host.push()
    assert len(receiver.kept) == len(times)
    # What is stored later is sent, although it is older.
    late = host.add([sample(["late"], 900)])
    host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(first + late)
    assert host.state["sent"] == 121


def test_a_running_daemon_is_followed(daemon, cgroup, receiver, tmp_path):
    host = Host(tmp_path, receiver.url)
    cgroup.run([compile_c("chain.c"), 300])
    wait_for(daemon.samples, "samples in the store")
    with background(host.command) as pusher:
        wait_for(lambda: receiver.kept, "a profile")
        pusher.terminate()
        assert pusher.wait(PATIENCE_SECONDS) == 0
    cgroup.run([compile_c("chain.c"), 300])
    daemon.stop()
    host.push()
    cpu = [push for push in receiver.kept if push.labels["__name__"] == "process_cpu"]
    assert stack_totals(cpu, tmp_path) == expected(daemon.samples())
    defaults = {"process_cpu", "disk", "fault", "off_cpu", "lock", "growth"}
    assert {push.labels["__name__"] for push in receiver.kept} <= defaults


def test_each_event_is_a_profile_type(host, receiver, tmp_path):
    host.add(
        [
            sample(value=1),
            sample(
                event="off-cpu", value=2_000_000, duration=2_000_000, labels={"state": "sleeping"}
            ),
            sample(event="lock", value=3_000_000, duration=3_000_000),
            sample(
                event="disk", value=4096, count=1, labels={"operation": "read", "device": "sda"}
            ),
            sample(event="fault", value=5, labels={"file": "/srv/db"}),
            sample(event="alloc", value=64, count=2, labels={"class": "byte[]"}),
            sample(["byte[]"], event="heap", value=7),
        ]
    )
    host.push()
    pushes = {push.labels.pop("__name__"): push for push in receiver.kept}
    assert {name: stack_totals([push], tmp_path) for name, push in pushes.items()} == {
        "process_cpu": {("main", "work"): 1},
        "off_cpu": {("main", "work"): 2_000_000},
        "lock": {("main", "work"): 3_000_000},
        "disk": {("main", "work"): 4096},
        "fault": {("main", "work", "/srv/db"): 5},
        "alloc": {("main", "work", "byte[]"): 64},
    }
    service = {"service_name": "shop.service", "app": "java"}
    assert pushes["off_cpu"].labels == service | {"state": "sleeping"}
    assert pushes["disk"].labels == service | {"operation": "read", "device": "sda"}
    assert pushes["alloc"].labels == service


SERVICES = [
    ({"pod": "build-2024"}, "build-2024"),
    ({"cgroup": "/system.slice/shop.service/workers"}, "shop.service"),
    ({"cgroup": "/system.slice/system-sshd.slice/sshd@3-10.0.0.1:22.service"}, "sshd@.service"),
    ({"cgroup": "/system.slice/run-u12.service"}, "java"),
    ({"cgroup": "/system.slice/run-parts.service"}, "run-parts.service"),
    ({"cgroup": "/user.slice/user-0.slice/session-4.scope", "app": "backup.py"}, "backup.py"),
    ({"cgroup": f"/system.slice/docker-{CONTAINER}.scope", "app": "orders.jar"}, "orders.jar"),
    ({"cgroup": f"/docker/{CONTAINER}"}, "java"),
    ({"cgroup": f"/system.slice/containerd.service/k.slice:cri-containerd:{CONTAINER}"}, "java"),
    ({"cgroup": "/", "process": "a\x1b[31m\nb"}, r"a\x1b[31m\x0ab"),
    ({"pod": "shop-api-7d9f8b6c5-x2x4z"}, "shop-api"),
    ({"pod": "backup-29012345-x2x4z"}, "backup"),
    ({"pod": "node-agent-x2x4z"}, "node-agent"),
    ({"pod": "db-0"}, "db"),
    ({"pod": "redis-cache"}, "redis-cache"),
    ({"pod": "train-7-x2x4z"}, "train"),
    ({"pod": "shop-2-7d9f8b6c5-x2x4z"}, "shop-2"),
    ({"pod": "etcd-ip-10-0-1-23.ec2.internal", "host": "ip-10-0-1-23", "cgroup": STATIC}, "etcd"),
    ({"pod": "kube-apiserver-cp-1", "host": "CP-1.example", "cgroup": STATIC}, "kube-apiserver"),
    ({"pod": "redis-proxy", "host": "proxy"}, "redis-proxy"),
]


def service_names(receiver):
    return [push.labels["service_name"] for push in sorted(receiver.kept, key=lambda p: p.time)]


def test_service_names_outlast_a_restart(host, receiver):
    host.add([sample(age=1900 - 40 * i, pid=i + 9, **who) for i, (who, _) in enumerate(SERVICES)])
    host.push()
    assert service_names(receiver) == [name for _, name in SERVICES]
    assert not any(CONTAINER[:12] in str(push.labels) for push in receiver.kept)


def pods_of(name, chance):
    """For each kind of workload, pods named as its controller and the API server name them."""

    def generated(prefix):
        return prefix[:58] + "".join(chance.choices("bcdfghjklmnpqrstvwxz2456789", k=5))

    def indexed(job, index):
        return generated(job[: 58 - len(f"-{index}-")] + f"-{index}-")

    hashes = ["".join(chance.choices("456789bcdf", k=length)) for length in (8, 9, 10, 10)]
    indexes = [0, 5, 27, 310, 4096, 99999]
    runs = [f"{name}-{minute}" for minute in (29_456_789, 29_456_790, 30_001_234)]
    kinds = {
        "deployment": [generated(f"{name}-{each}-") for each in hashes],
        "daemonset": [generated(f"{name}-") for _ in range(3)],
        "indexedjob": [indexed(name, index) for index in indexes],
    }
    if len(name) <= 52:
        kinds["statefulset"] = [f"{name}-{index}" for index in indexes if index < 1000]
        kinds["cronjob"] = [generated(f"{job}-") for job in runs]
        kinds["indexedcronjob"] = [indexed(job, index) for job in runs for index in indexes]
    return kinds


def test_a_workload_has_one_service_name_whatever_its_length(host, receiver):
    longest = "payments-ledger-reconciliation-exporter-europe-internal-gateway"
    names = [longest[: length - 1] + "a" for length in [8, *range(40, 64)]]
    chance, one = random.Random(1), sample()
    pods = [
        (f"{kind} {name}", pod)
        for name in names
        for kind, pods in pods_of(name, chance).items()
        for pod in pods
    ]
    host.add([one | {"app": app, "pod": pod, "pid": 9 + i} for i, (app, pod) in enumerate(pods)])
    host.push()
    pairs = [(push.labels["app"], push.labels["service_name"]) for push in receiver.kept]
    assert Counter(app for app, _ in pairs) == Counter({app for app, _ in pods})
    for app, service in pairs:
        kind, name = app.split()
        assert service.rstrip("-") == name[: 51 if "indexed" in kind else 58].rstrip("-")


@pytest.mark.parametrize(("count", "name_length"), [(17_000, 1), (2_500, 900)])
def test_large_profiles_are_split(host, receiver, tmp_path, count, name_length):
    one = sample()
    samples = host.add([one | {"stack": ["main", f"{i:x>{name_length}}"]} for i in range(count)])
    host.push()
    assert len({push.time // 10**6 for push in receiver.kept}) == len(receiver.kept) > 1
    assert stack_totals(receiver.kept, tmp_path) == expected(samples)


def test_too_many_services_share_a_name(host, receiver, tmp_path):
    one = sample()
    host.add([one | {"cgroup": f"/s{i}.service"} for i in range(1030)])
    host.push()
    others = [push for push in receiver.kept if push.labels["service_name"] == "[other]"]
    assert len(receiver.kept) == 1001
    assert stack_totals(others, tmp_path).total() == 30 * one["value"]


def test_a_thousand_series_keep_up_with_a_server_that_holds_requests(host, receiver):
    """Each series gets up to two profiles for every 15 s, so one each may take half of that."""
    host.add(several(1000))
    receiver.holds = True
    flushes_allowed = 15 / 2 / FLUSH_SECONDS
    # The first seven flushes are for push's cautious start.
    receiver.answer = lambda number, push: Answer(200 if push.flush < 7 + flushes_allowed else 401)
    host.push()
    assert sorted(service_names(receiver)) == sorted(f"job{i}.service" for i in range(1000))


def test_a_slow_answer_does_not_let_more_be_sent_at_once(host, receiver):
    def answer(number, push):
        time.sleep(5 if number == 1 else 0)
        return Answer()

    host.add(several(3))
    receiver.holds, receiver.answer = True, answer
    host.push()
    assert [push.flush for push in receiver.kept] == [0, 1, 2]


def test_what_is_sent_at_once_fits_the_servers_burst(host, receiver):
    def large(service):
        who = sample(age=30, cgroup=f"/large{service}.service")
        return [who | {"stack": [f"{i:x>1000}"]} for i in range(400)]

    # The small profiles go first, and let push send many at once.
    host.add(several(7) + [each for service in range(6) for each in large(service)])
    receiver.holds = True
    host.push()
    sizes = Counter()
    for push in receiver.kept:
        sizes[push.flush] += push.size
    assert max(sizes.values()) <= MAX_BYTES < sizes.total()
    assert (host.state["sent"], host.state["failures"]) == (2407, 0)


def test_what_the_server_would_refuse_for_its_age_is_counted(host, receiver):
    host.add([sample(age=7200), sample(age=1200), sample(age=60)])
    assert "2 samples older than 10min" in host.push("--max-age", "10min")
    assert (len(receiver.kept), host.state["expired"]) == (1, 2)
    host.add([sample(age=3700)])
    host.push()
    assert (len(receiver.kept), host.state["expired"]) == (1, 3)


def test_failures_are_retried_and_refusals_counted(host, receiver, tmp_path):
    samples = host.add(several())
    answers = {
        "job0.service": Answer(503),
        "job1.service": Answer(0),
        "job2.service": Answer(429, "push rate limit (4.0 MiB) exceeded", {"Retry-After": "1"}),
        "job3.service": Answer(408),
        "job4.service": Answer(400, "the profile is malformed"),
    }
    limited_at = []

    def fail_once(number, push):
        if push.labels["service_name"] == "job2.service":
            limited_at.append(time.monotonic())
        return answers.pop(push.labels["service_name"], Answer())

    receiver.answer = fail_once
    log = host.push()
    assert "the profile is malformed" in log and "refused 1 samples" in log
    assert limited_at[1] - limited_at[0] >= 1
    assert len(receiver.kept) == 5 and len(receiver.arrivals) == 10
    assert stack_totals(receiver.kept, tmp_path) < expected(samples)
    assert (host.state["sent"], host.state["refused"]) == (5, 1)
    host.push()
    assert len(receiver.arrivals) == 10


@pytest.mark.parametrize(
    "reason",
    [
        "Maximum active series limit exceeded (5000/5000)",
        "limit of 1.0 GiB/hour reached for usage group batch",
    ],
)
def test_a_limit_on_one_series_holds_up_no_other(host, receiver, tmp_path, reason):
    samples = host.add(several())
    limited = Answer(429, json.dumps({"code": "resource_exhausted", "message": reason}))
    receiver.answer = lambda number, push: (
        limited if push.labels["service_name"] == "job0.service" else Answer()
    )
    assert reason in host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(samples[1:])
    assert host.state["refused"] == 1


def test_failures_among_many_requests_lose_and_repeat_nothing(host, receiver, tmp_path):
    samples = host.add(
        [each | {"time": sample(age=age)["time"]} for age in (90, 60) for each in several(200)]
    )
    chance = random.Random(2)
    failures = {number: Answer(chance.choice([0, 429, 503])) for number in range(100, 400, 7)}
    receiver.answer = lambda number, push: failures.get(number, Answer())
    host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(samples)
    assert len(receiver.arrivals) == 400 + len(failures) and host.state["sent"] == 400


def test_a_kill_repeats_only_the_request_in_flight(host, receiver, tmp_path):
    """The fourth to the seventh go out together, and all but the first of them are answered."""
    samples = host.add(
        [each | {"time": sample(age=90 - i)["time"]} for i, each in enumerate(several(9))]
    )
    killed = threading.Event()

    def hold_fourth(number, push):
        if push.labels["service_name"] == "job3.service":
            killed.wait()
        return Answer()

    receiver.answer = hold_fourth
    with background(host.command) as pusher:
        try:
            wait_for(lambda: len(receiver.kept) == 6 and host.state["sent"] == 6, "six answers")
        finally:
            pusher.kill()
            killed.set()
    wait_for(lambda: len(receiver.kept) == 7, "the request in flight")
    in_flight = receiver.kept.pop()
    samples += host.add(several(prefix="later"))
    host.push()
    assert receiver.kept[6].profile == in_flight.profile
    assert stack_totals(receiver.kept, tmp_path) == expected(samples)


def test_a_round_that_the_first_release_began_is_finished(host, receiver, tmp_path):
    samples = host.add(several())
    receiver.answer = lambda number, push: Answer(200 if number <= 3 else 401)
    host.push(status=1)
    state = host.state
    assert state.pop("done_ahead") == [0, 0, 0, 0] and state["done"] == 3
    host.state_path.write_text(json.dumps(state))
    receiver.answer = lambda number, push: Answer()
    host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(samples)


def test_a_stop_awaits_the_answer_and_repeats_nothing(host, receiver, tmp_path):
    samples = host.add(several())
    arrived, signalled = threading.Event(), threading.Event()

    def hold_second(number, push):
        if number == 2:
            arrived.set()
            signalled.wait()
        return Answer()

    receiver.answer = hold_second
    with background(host.command) as pusher:
        wait_for(arrived.is_set, "the second request")
        assert "another push" in host.push(status=1)
        pusher.terminate()
        signalled.set()
        assert pusher.wait(PATIENCE_SECONDS) == 0
    host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(samples)


def test_an_outage_leaves_no_gap(host, receiver, tmp_path):
    samples = host.add(several())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with background([*host.command, "--url", url], stderr=subprocess.PIPE) as pusher:
            assert any(f"cannot reach {url}" in line for line in pusher.stderr)
    host.push()
    assert stack_totals(receiver.kept, tmp_path) == expected(samples)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(401, f"bad token {SECRET}"), "credentials"),
        (Answer(404), "URL"),
        (Answer(400, "Client sent an HTTP request to an HTTPS server."), "https"),
        (Answer(400, "<html>", {"Content-Type": "text/html"}), "URL"),
        (Answer(302, headers={"Location": "/login"}), "URL"),
        (Answer(200, "<html>", {"Content-Type": "text/html"}), "URL"),
    ],
)
def test_a_wrong_url_or_credential_is_named_and_loses_nothing(host, receiver, answer, cause):
    host.add(several(2))
    (token := host.folder / "token").write_text(SECRET)
    receiver.answer = lambda number, push: answer
    log = host.push("--bearer-token-file", token, status=1)
    assert cause in log and SECRET not in log
    receiver.answer = lambda number, push: Answer()
    assert "sent 2 samples" in host.push()


def test_a_server_that_repeats_the_secret_is_not_quoted(host, receiver):
    host.add(several(1))
    (secret := host.folder / "secret").write_text(f"me:{SECRET}")
    receiver.answer = lambda number, push: Answer(400, push.headers["Authorization"])
    assert "HTTP 400\n" in host.push("--basic-auth-file", secret, status=1)


def test_the_config_file_gives_credentials_tenant_and_labels(host, receiver, tmp_path):
    host.add([sample(host="web-1")])
    (tmp_path / "secret").write_text(f"\ufeffme:{SECRET}\r\n\r\n")
    lines = [
        f"Basic_Auth_File = {tmp_path}/secret",
        "",
        "tenant = 'blue' # ours",
        "host-label = Yes",
    ]
    lines += ["label = env=test", "label = region=eu west#2  # Dublin"]
    (tmp_path / "push.conf").write_text("\ufeff" + "\r\n".join(lines))
    host.push("--label", "env=prod", "--config", tmp_path / "push.conf")
    (push,) = receiver.kept
    assert base64.b64decode(push.headers["Authorization"].split()[1]) == f"me:{SECRET}".encode()
    assert push.headers["X-Scope-OrgID"] == "blue"
    assert push.labels.items() >= {"host": "web-1", "env": "prod", "region": "eu west#2"}.items()


def test_every_key_of_the_shipped_config_is_a_flag():
    lines = (ROOT / "packaging/push.conf").read_text().splitlines()
    keys = [line[1:].split()[0] for line in lines if line[:2].strip("# ")]
    usage = retroprof("push", "--help").stdout
    assert keys and all(f"--{key} " in usage for key in keys)


def test_tls_with_certificates_on_both_sides(tmp_path):
    certificate, key, context = mutual_tls(tmp_path)
    with Receiver(context) as receiver:
        host = Host(tmp_path, receiver.url)
        host.add(several(1))
        assert "cannot verify" in host.push(status=1)
        assert "CA certificate" in host.push("--ca-file", key, status=1)
        trust = ["--ca-file", certificate]
        assert "client certificate" in host.push(*trust, "--cert-file", key, status=1)
        host.push(*trust, "--cert-file", certificate, "--key-file", key)
        assert len(receiver.kept) == 1


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("url", "127.0.0.1:1", "'127.0.0.1:1' is no HTTP URL"),
        ("url", f"http://me:{SECRET}@127.0.0.1:1", "no credentials"),
        ("tenant", "a b", "'a b' is no tenant"),
        ("label", "9=x", "expected KEY=VALUE"),
        ("label", "service_name=x", "'service_name'"),
        ("max-age", "soon", "'soon'"),
        ("tenent", "blue", "tenent"),
    ],
)
def test_wrong_settings_are_located(host, tmp_path, key, value, message):
    config = tmp_path / "push.conf"
    config.write_text(f"# settings\n{key} = {value}\n")
    by_flag = host.push(f"--{key}", value, status=2)
    by_file = host.push("--config", config, status=2)
    assert message in by_flag and message in by_file and f"{config}:2" in by_file
    assert SECRET not in by_flag + by_file


def test_a_stray_url_is_not_quoted(host):
    log = host.push(f"http://me:{SECRET}@127.0.0.1:1", status=2)
    assert "--url" in log and SECRET not in log


def test_wrong_files_are_named_and_left_alone(host, tmp_path):
    host.add(several(1))
    (other := tmp_path / "other").write_text(f"{SECRET}\n")
    assert "USER:PASSWORD" in host.push("--basic-auth-file", other, status=1)
    assert "/missing" in host.push("--bearer-token-file", tmp_path / "missing", status=1)
    assert "no state file" in host.push("--state", other, status=1)
    assert other.read_text() == f"{SECRET}\n"
    host.push()
    assert "another store" in host.push("--store", tmp_path, status=1)


def test_without_a_state_flag_progress_is_kept_for_each_destination(host, receiver, tmp_path):
    host.add(several(1))
    command = ["push", "--once", "--store", host.store, "--url", receiver.url]
    for tenant in ["blue", "blue", "green"]:
        retroprof(*command, "--tenant", tenant, env={"XDG_STATE_HOME": str(tmp_path)})
    assert [push.headers["X-Scope-OrgID"] for push in receiver.kept] == ["blue", "green"]


def test_status_tells_the_lag(host, receiver):
    def metrics():
        flags = ["--format", "prometheus", "--store", host.store, "--push-state", host.state_path]
        lines = retroprof("status", *flags).stdout.splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if "push" in line[:15]}

    host.add([sample(age=600), sample(age=300)])
    assert metrics() == {}
    receiver.answer = lambda number, push: Answer(401)
    host.push(status=1)
    assert metrics()["retroprof_push_lag_seconds"] == pytest.approx(300, abs=2)
    receiver.answer = lambda number, push: Answer()
    host.push()
    assert metrics()["retroprof_push_lag_seconds"] == 0
    assert metrics()["retroprof_push_sent_samples"] == 2
