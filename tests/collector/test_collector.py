"""OTLP against a real OpenTelemetry Collector on loopback, which writes what it gets to a file."""

import json
import socket
import urllib.request
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import background, build_cached, compile_c, record, require_tool, retroprof, wait_for
from support.environment import PATIENCE_SECONDS
from support.otlp import CONTENT_TYPE, OtlpReceiver, decode, totals
from support.process import run
from support.push import Host, expected, sample, several

BUILDER = "go.opentelemetry.io/collector/cmd/builder@v0.165.0"
MANIFEST = Path(__file__).with_name("builder.yaml")
GATE = "--feature-gates=service.profilesSupport"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Collector:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.port, self.grpc_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.files = []

    def write_config(self, signal):
        self.files.append(self.folder / f"received-{len(self.files)}")
        protocols = {
            "http": {"endpoint": f"127.0.0.1:{self.port}"},
            "grpc": {"endpoint": f"127.0.0.1:{self.grpc_port}"},
        }
        config = {
            "receivers": {"otlp": {"protocols": protocols}},
            "exporters": {"file": {"path": str(self.files[-1]), "format": "proto"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {signal: {"receivers": ["otlp"], "exporters": ["file"]}},
            },
        }
        (path := self.folder / "config.yaml").write_text(json.dumps(config))
        return path

    @contextmanager
    def running(self, signal="profiles", flags=(GATE,)):
        """Leaving the block stops it as a restart would, with its file written out."""
        command = [self.program, "--config", self.write_config(signal), *flags]
        log = self.folder / "log"
        with log.open("w") as stderr, background(command, stderr=stderr) as process:
            wait_for(lambda: "is ready" in log.read_text() or process.poll(), "the Collector")
            assert process.poll() is None, log.read_text()
            yield
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0

    def observations(self):
        """Each message in a file follows its size."""
        found = []
        for path in self.files:
            with path.open("rb") as file:
                while size := file.read(4):
                    found += decode(file.read(int.from_bytes(size)))
        return found


@pytest.fixture
def collector(tmp_path):
    build = [require_tool("go"), "run", BUILDER, "--config", MANIFEST]
    folder = build_cached([MANIFEST], BUILDER, lambda out: run(build, cwd=out, timeout=None))
    return Collector(folder / "collector", tmp_path)


@pytest.fixture
def host(tmp_path, collector):
    return Host(tmp_path, collector.url, "--protocol", "otlp")


def test_a_push_gives_the_same_totals_across_an_outage(host, collector):
    """It sends 2 MiB a second, so the outage comes in the middle of these 16 MiB."""
    samples = host.add(
        [
            sample([f"{i:05}" * 200], 900 - i / 100, cgroup=f"/s{i % 3}.service", value=i + 1)
            for i in range(16_000)
        ]
    )
    with background(host.command) as pusher:
        wait_for(lambda: host.state_path.exists() and host.state_path.read_text(), "an attempt")
        with collector.running():
            wait_for(lambda: host.state["sent"], "the first profiles")
        samples += host.add(several(20, "during"))
        failures = host.state["failures"]
        wait_for(lambda: host.state["failures"] > failures, "a vain attempt")
        assert 0 < host.state["sent"] < len(samples)
        with collector.running():
            wait_for(lambda: host.state["sent"] == len(samples), "the rest")
        pusher.terminate()
        assert pusher.wait(PATIENCE_SECONDS) == 0
    received = collector.observations()
    assert len(received) == len(samples) and totals(received) == expected(samples)
    assert (host.state["refused"], host.state["expired"]) == (0, 0)


def test_a_recording_arrives_as_it_is_exported(collector, tmp_path):
    def described(observations):
        return Counter(repr([o.type, o.time, o.value, o.frames]) + names(o) for o in observations)

    def names(observation):
        return repr(sorted((observation.resource | observation.attributes).items()))

    profile = record(tmp_path, [compile_c("chain.c"), 500])
    profile.query("export", "-o", tmp_path / "chain.otlp")
    message = (tmp_path / "chain.otlp").read_bytes()
    assert totals(decode(message)) == expected(profile.samples())

    flags = ["--protocol", "otlp", "--url", collector.url, "--state", tmp_path / "state"]
    with collector.running():
        retroprof("push", "--once", "--store", profile.path, *flags)
    assert described(collector.observations()) == described(decode(message))

    collector.files.clear()
    request = urllib.request.Request(collector.url + OtlpReceiver.path, message, CONTENT_TYPE)
    with collector.running():
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    assert described(collector.observations()) == described(decode(message))


def test_a_collector_without_its_gate_is_named_and_loses_nothing(host, collector):
    samples = host.add(several(3))
    # It does not start with a pipeline for profiles, so it has only others.
    refusal = run([collector.program, "--config", collector.write_config("profiles")], 1).stderr
    assert "service.profilesSupport" in refusal
    with collector.running("logs", []):
        assert GATE in host.push(status=1)
    collector.files.clear()
    with collector.running():
        assert "4318" in host.push("--url", f"http://127.0.0.1:{collector.grpc_port}", status=1)
        assert "otlp" in host.push("--protocol", "pyroscope", status=1)
        host.push()
    assert totals(collector.observations()) == expected(samples)
