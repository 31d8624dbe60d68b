"""`retroprof serve` as an HTTP client sees it."""

import gzip
import json
import os
import random
import select
import socket
from collections import Counter
from contextlib import closing, contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest

from support import Profile, retroprof
from support.environment import PATIENCE_SECONDS
from support.shop import MARKUP, ODD_APP, PERIOD, START, import_samples, sample, stamp
from support.web import serve

ROUTES = [
    "store",
    "window",
    "timeline",
    "marks",
    "groups",
    "functions",
    "calls",
    "flame",
    "snapshot",
    "pprof",
]


@pytest.fixture(scope="module")
def server(shop):
    with serve("--store", shop.path, "--allow-host", "profiles.example") as running:
        yield running


def stacks_of(flame, column="self"):
    paths, totals = [], Counter()
    for node, (parent, frame) in enumerate(zip(flame["parent"], flame["frame"], strict=True)):
        paths.append((*paths[parent], flame["frames"][frame]["name"]) if node else ())
        totals[paths[node]] += flame[column][node] // PERIOD
    return +totals


def test_every_route_and_the_page_need_the_token(server):
    wrong = server.token[:-1] + ("0" if server.token[-1] != "0" else "1")
    for path in ["/", *(f"/api/v1/{route}" for route in ROUTES)]:
        for query in ["", "?token", "?token=", f"?token={wrong}", f"?token={server.token}0"]:
            assert server.request(path + query).status == 401, path + query
    for token, status in [(server.token, 200), (wrong, 401)]:
        headers = {"Authorization": f"Bearer {token}"}
        assert server.request("/api/v1/store", headers=headers).status == status


def test_each_start_has_its_own_token(shop, server):
    with serve("--store", shop.path) as other:
        assert len(other.token) == 32 and other.token != server.token


def test_the_host_header_must_name_this_server(server):
    def status(host):
        return server.request(server.path("store"), headers={"Host": host}).status

    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:80", "profiles.example:443"]:
        assert status(host) == 200, host
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "192.0.2.1", "[", ""]:
        assert status(host) == 403, host


def test_responses_confine_the_page(server):
    for path in [f"/?token={server.token}", "/", "/assets/main.js", server.path("store")]:
        headers = server.request(path).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize(
    ("route", "name", "value"),
    [
        ("flame", "since", "teatime"),
        ("flame", "pid", "ten"),
        ("flame", "match", "("),
        ("flame", "frames", "cobol"),
        ("flame", "inverted", "sideways"),
        ("flame", "normalize", "volume"),
        ("flame", "base-since", "teatime"),
        ("flame", "base-offset", "far"),
        ("flame", "colour", "red"),
        ("flame", "step", "1s"),
        ("flame", "event", "cpuu"),
        ("flame", "event", "cpu,disk"),
        ("timeline", "event", "*"),
        ("pprof", "event", "cpu,disk"),
        ("groups", "by", "theard"),
        ("flame", "app", "a\0b"),
        ("flame", "store", "elsewhere"),
        ("functions", "base-store", "elsewhere"),
        ("functions", "limit", "0"),
        ("timeline", "base-app", "shop"),
        ("timeline", "step", "1us"),
        ("timeline", "steps", "100001"),
        ("timeline", "by", "function"),
        ("groups", "by", "none"),
        ("calls", "function", ""),
        ("calls", "kernel", "perhaps"),
        ("window", "since", "teatime"),
        ("window", "view-since", "14:00"),
        ("store", "zone", "Europe/Berlin"),
    ],
)
def test_a_wrong_parameter_is_named(server, route, name, value):
    response = server.get(route, **{name: value})
    assert response.status == 400
    assert name in response.json()["error"]


def test_a_snapshot_may_mix_units(server):
    assert server.get("snapshot", event="cpu,disk").status == 200


@pytest.mark.parametrize("route", ["flame", "functions"])
def test_stacks_come_with_the_command_lines_warnings(server, shop, route):
    warnings = server.ask(route)["warnings"]
    assert warnings == shop.json("top")["warnings"]
    assert any("OOM killer" in warning for warning in warnings)


def test_oversized_and_unknown_requests_are_refused(server):
    assert server.get("timeline", step="1ms", since=stamp(0), until="+1h").status == 400
    assert server.get("flame", app="x" * 40_000).status in (414, 431)
    assert server.request(server.path("store"), headers={"Content-Length": "9999"}).status == 413
    assert server.request(server.path("store"), "POST").status == 405
    for path in [server.path("nothing"), "/assets/../index.html", "/assets/"]:
        assert server.request(path).status == 404


def test_store_lists_what_was_recorded(server):
    events = {event.pop("name"): event for event in server.ask("store")["events"]}
    assert events.keys() == {"cpu", "disk", "host.memory.used", "mark"}
    assert events["cpu"] == {
        "unit": "nanoseconds",
        "shape": "point",
        "stacks": True,
        "samples": 1050,
        "period": PERIOD,
    }
    assert list(events["host.memory.used"].values()) == ["bytes", "gauge", False, 4, None]
    (mark,) = server.ask("marks")["rows"]
    assert (mark["time"], mark["labels"]) == (stamp(12_000), {"kind": "oom-kill"})


def test_times_are_read_in_the_zone_that_is_given(server):
    typed = {"since": "2026-12-24 19:30:05", "until": "19:30:07", "zone": "0:19800:IST"}
    for route in ("window", "functions"):
        window = server.ask(route, **typed)["window"]
        found = [window[key] for key in ("since", "until", "time_zone")]
        assert found == [stamp(5000), stamp(7000), "IST"]


def test_timeline_sums_each_step(server):
    answer = server.ask("timeline", since=stamp(4_000), until="+3s", step="1s", by="unit")
    assert (answer["start"], answer["step"]) == (stamp(4_000), 10**9)
    assert {series["keys"][0]: series["values"] for series in answer["series"]} == {
        "shop.service": [10**9] * 3,
        "odd.service": [None, 10**9, None],
    }


def test_tables_give_the_known_totals(server):
    groups = server.ask("groups", by="process,pid")
    rows = [(row["keys"], row["samples"]) for row in groups["rows"]]
    assert rows == [(["shop", "10"], 1000), ([ODD_APP, "20"], 50)]

    functions = server.ask("functions", limit=2)
    rows = [(row["name"], row["self"], row["total"] // PERIOD) for row in functions["rows"]]
    assert (rows, functions["omitted"]) == ([("main", 0, 1050), ("handle", 0, 1000)], 3)

    calls = server.ask("calls", function="handle", until=stamp(15_000))
    assert calls["callers"]["rows"] == [{"name": "main", "value": 750 * PERIOD}]
    callees = [(row["name"], row["value"] // PERIOD) for row in calls["callees"]["rows"]]
    assert callees == [("parse", 500), ("render", 250)]


def test_flame_holds_the_stacks_either_way_up(server, shop):
    assert stacks_of(server.ask("flame", by="app")) == shop.folded()
    assert stacks_of(server.ask("flame", inverted="true", pid=20)) == {(MARKUP, "main"): 50}


def test_a_baseline_is_scaled_to_compare(server):
    spans = {"since": stamp(10_000), "until": "+2s", "base_since": stamp(0), "base_until": "+4s"}
    flame = server.ask("flame", **spans)
    assert stacks_of(flame) == {("main", "handle", "render"): 100}
    assert stacks_of(flame, "base_self") == {("main", "handle", "parse"): 100}
    rows = {row["name"]: row for row in server.ask("functions", **spans)["rows"]}
    assert (rows["parse"]["self"], rows["parse"]["base_self"]) == (0, 100 * PERIOD)


def test_downloads_hold_the_selection(server, shop, tmp_path):
    response = server.get("snapshot", unit="odd")
    assert response.headers["Content-Disposition"].endswith('.rprof"')
    (tmp_path / "odd.rprof").write_bytes(response.body)
    assert Profile(tmp_path / "odd.rprof").samples() == shop.samples("--unit", "odd")
    with serve("--store", tmp_path / "odd.rprof") as of_snapshot:
        assert of_snapshot.ask("functions")["samples"] == 50

    shop.query("export", "--format", "pprof", "--unit", "odd", "-o", tmp_path / "odd.pb.gz")
    exported = gzip.decompress((tmp_path / "odd.pb.gz").read_bytes())
    assert gzip.decompress(server.get("pprof", unit="odd").body) == exported


def test_a_huge_flame_graph_is_pruned_and_keeps_its_total(tmp_path):
    choose = random.Random(1).choices
    samples = (sample(at, [str(n) for n in choose(range(99), k=110)]) for at in range(2000))
    heavy = sample(0, ["main", "heavy"], value=5 * PERIOD)
    with serve("--store", import_samples(tmp_path / "store", [*samples, heavy]).path) as server:
        flame = server.ask("flame")
    assert len(flame["self"]) < 2000 * 100 and sum(flame["self"]) == 2005 * PERIOD
    stacks = stacks_of(flame)
    assert stacks.pop(("main", "heavy")) == 5 and {stack[-1] for stack in stacks} == {"[pruned]"}


@contextmanager
def stalled_query(shop, folder, *flags):
    """A server in which a query waits for a debug file from a debuginfod that has yet to answer.

    Yields the server, that query's connection, and a function that lets it go on.
    """
    frames = [{"module": "stripped", "build_id": "ab" * 20}]
    nameless = sample(60_000, ["stripped+0x10"], frames=frames)
    stores = ["--store", import_samples(folder / "store", [nameless]).path, "--store", shop.path]
    with socket.create_server(("127.0.0.1", 0)) as debuginfod:
        debuginfod.settimeout(PATIENCE_SECONDS)
        environment = os.environ | {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{debuginfod.getsockname()[1]}",
            "DEBUGINFOD_TIMEOUT": "3600",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
        }
        with serve(*stores, *flags, env=environment) as server, closing(server.connect()) as slow:
            slow.request("GET", server.path("flame"))
            with debuginfod.accept()[0] as download:

                def release():
                    download.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                    debuginfod.close()

                yield server, slow, release


def test_a_slow_query_blocks_no_other(shop, tmp_path):
    with stalled_query(shop, tmp_path) as (server, slow, release):
        assert server.ask("flame", until=stamp(20_000))["samples"] == 1050
        assert not select.select([slow.sock], [], [], 0)[0]
        release()
        assert json.load(slow.getresponse())["samples"] == 1051


def test_queries_beyond_the_limit_are_refused(shop, tmp_path):
    with stalled_query(shop, tmp_path, "--max-queries", 1) as (server, slow, release):
        response = server.get("store")
        assert response.status == 503 and "--max-queries" in response.json()["error"]
        release()
        assert slow.getresponse().status == server.get("store").status == 200


def test_a_query_ends_when_its_client_leaves(shop, tmp_path):
    with stalled_query(shop, tmp_path) as (_, slow, release):
        slow.sock.shutdown(socket.SHUT_WR)
        release()
        assert "cancel" in json.load(slow.getresponse())["error"]


def test_a_query_ends_when_its_time_is_up(shop):
    with serve("--store", shop.path, "--timeout", "1us") as server:
        response = server.get("flame")
    assert response.status == 504 and "--timeout" in response.json()["error"]


def test_the_command_line_selects_the_first_view(shop):
    selection = ["--since", stamp(1000), "--until", "+2s", "--unit", "shop", "--match", "a&b c"]
    with serve("--store", shop.path, *selection, "--event", "disk") as server:
        assert parse_qs(urlsplit(server.url).fragment) == {
            "range": [f"{START + 1000}-{START + 3000}"],
            "event": ["disk"],
            "filter": ["unit=shop", "match=a&b c"],
        }


def test_what_cannot_be_served_is_explained(shop, tmp_path):
    assert "'1:2:3'" in shop.query("serve", "--listen", "1:2:3", status=2).stderr
    assert "'cpu'?" in shop.query("serve", "--event", "cpuu", status=2).stderr
    assert "added up" in shop.query("serve", "--event", "cpu,disk", status=2).stderr
    assert "missing" in retroprof("serve", "--store", tmp_path / "missing", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in shop.query("serve", "--listen", address, status=1).stderr
