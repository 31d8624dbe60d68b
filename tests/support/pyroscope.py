"""A loopback stand-in for Pyroscope's push API, which enforces its default limits."""

import gzip
import re
import ssl
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from support.environment import require_tool
from support.process import run

PUSH_PATH = "/push.v1.PusherService/Push"
MAX_AGE_SECONDS = 3600
MAX_AHEAD_SECONDS = 600
MAX_STACKS = 16_000
MAX_BYTES = 2 * 2**20
MAX_LABELS = 30
MAX_LABEL_BYTES = 2048
MAX_SERIES = 5000
MAX_BYTES_PER_SECOND = 4 * 2**20
FLUSH_SECONDS = 0.5


@dataclass
class Answer:
    """Status 0 closes the connection instead."""

    status: int = 200
    body: str | bytes = ""
    headers: dict[str, str] = field(default_factory=dict)
    keep: bool = False  # whatever the status


@dataclass
class Push:
    labels: dict[str, str]
    profile: bytes
    time: int
    headers: dict[str, str]
    size: int  # as the rate limit counts it
    flush: int = 0  # how many came before the one that stored it


def fields(message: bytes) -> dict[int, list[Any]]:
    """The varints and byte strings of a protobuf message, by field number."""
    offset = 0

    def varint() -> int:
        nonlocal offset
        value = shift = 0
        while True:
            byte = message[offset]
            value, shift, offset = value | (byte & 127) << shift, shift + 7, offset + 1
            if byte < 128:
                return value

    found: dict[int, list[Any]] = defaultdict(list)
    while offset < len(message):
        tag, number = varint(), varint()
        size = {0: 0, 2: number}[tag & 7]
        found[tag >> 3].append(message[offset : offset + size] if tag & 7 else number)
        offset += size
    return found


def parse(body: bytes, headers: dict[str, str]) -> Push:
    """Raises on what Pyroscope would refuse, and on several series in one request.

    Pyroscope may store some of those and fail the request without saying which.
    """
    assert headers["Content-Type"] == "application/proto"
    (series,) = map(fields, fields(body)[1])
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= MAX_LABELS
    assert labels["service_name"] and re.fullmatch(r"[a-zA-Z_]\w*", labels["__name__"])
    assert all(len(value.encode()) <= MAX_LABEL_BYTES for value in labels.values())

    ((compressed,),) = (fields(sample)[1] for sample in series[2])
    plain = gzip.decompress(compressed)
    profile = fields(plain)
    strings = [text.decode() for text in profile[6]]
    assert len(plain) <= MAX_BYTES and len(profile[2]) <= MAX_STACKS
    assert not any("-" in strings[fields(kind)[1][0]] for kind in profile[1])
    assert not any(fields(sample)[3] for sample in profile[2]), "sample labels make more series"
    assert -MAX_AHEAD_SECONDS < time.time() - profile[9][0] / 1e9 < MAX_AGE_SECONDS
    size = len(plain) + sum(len(name + value) for name, value in pairs)
    return Push(labels, compressed, profile[9][0], headers, size)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Receiver"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.receive(self.path, body, dict(self.headers))
        if not answer.status:
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in (answer.headers | {"Content-Length": str(len(answer.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body.encode() if isinstance(answer.body, str) else answer.body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def mutual_tls(folder: Path) -> tuple[Path, Path, ssl.SSLContext]:
    """One certificate and key for both sides, and a server's context that demands them."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run([require_tool("openssl"), *request.split(), "-out", certificate, "-keyout", key])
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    return certificate, key, context


class Receiver(ThreadingHTTPServer):
    """A context manager. Set `answer` to make it fail: it gets the request's number and content.

    Set `holds` to make it answer as Pyroscope 2 does, only at its next flush. A flush comes 500 ms
    after the last request, so the number of flushes does not depend on this machine's speed.

    Leaving the block fails if any request broke a limit on its content.
    """

    request_queue_size = 1024
    path = PUSH_PATH
    parse = staticmethod(parse)

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answer: Callable[[int, Push], Answer] = lambda number, push: Answer()
        self.kept: list[Push] = []
        self.arrivals: list[float] = []
        self.violations: list[Exception] = []
        self.holds = False
        self.flushes = 0
        self._allowance = float(MAX_BYTES)
        self._changed = threading.Condition()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()
        if self.violations:
            raise self.violations[0]
        assert len({frozenset(push.labels.items()) for push in self.kept}) <= MAX_SERIES

    def receive(self, path: str, body: bytes, headers: dict[str, str]) -> Answer:
        if path != self.path:
            return Answer(404)
        try:
            push = self.parse(body, headers)
        except Exception as violation:
            self.violations.append(violation)
            return Answer(400, repr(violation))
        with self._changed:
            is_within_rate = self._admit(push)
            number = len(self.arrivals)
            if self.holds:
                self._await_flush(push)
        if not is_within_rate:
            return Answer(429, "push rate limit (4.0 MiB) exceeded")
        answer = self.answer(number, push)
        if answer.status == 200 or answer.keep:
            self.kept.append(push)
        return answer

    def _admit(self, push: Push) -> bool:
        now = time.monotonic()
        earned = (now - self.arrivals[-1]) * MAX_BYTES_PER_SECOND if self.arrivals else 0
        self.arrivals.append(now)
        self._allowance = min(self._allowance + earned, MAX_BYTES)
        if push.size > self._allowance:
            return False
        self._allowance -= push.size
        return True

    def _await_flush(self, push: Push) -> None:
        push.flush = self.flushes
        while self.flushes == push.flush:
            if (left := self.arrivals[-1] + FLUSH_SECONDS - time.monotonic()) > 0:
                self._changed.wait(left)
            else:
                self.flushes += 1
                self._changed.notify_all()


def stack_totals(pushes: list[Push], folder: Path) -> Counter[tuple[str, ...]]:
    """The last sample type's value for each stack, outermost first, as Google's pprof reads it."""
    paths = [folder / f"pushed-{index}.pprof" for index in range(len(pushes))]
    for path, push in zip(paths, pushes, strict=True):
        path.write_bytes(push.profile)
    text = run([require_tool("go"), "tool", "pprof", "-raw", "-symbolize=none", *paths]).stdout
    names = dict(re.findall(r"(?m)^ *(\d+): 0x\w+ M=\d+ (.*) \S*:\d+(?::\d+)? s=", text))
    totals: Counter[tuple[str, ...]] = Counter()
    for value, locations in re.findall(r"(?m)^[ \d]* (\d+): ([\d ]+)$", text):
        totals[tuple(names[location] for location in reversed(locations.split()))] += int(value)
    return totals
