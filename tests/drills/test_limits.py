"""Input past a limit is refused by a process that has 1.5 GB and little CPU time. `make drill` runs them."""

import gzip
import io
import json
import resource
import subprocess
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import openpyxl
import psutil
import pytest
from qualgate.web import load
from support.project import QUALGATE
from support.serving import Served, own_environment
from support.spans import otlp_json, span

pytestmark = pytest.mark.drill

EVIL = "a" * 60 + "!"
TRACE = {"workflow": "shop", "question": "Why?", "answer": "So."}
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


def text(make):
    return lambda path: path.write_text(make())


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def packed(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("xl/s.xml", "w") as sheet:
        for _ in range(1100):
            sheet.write(b" " * 2**20)


def sheet(rows):
    def write(path):
        book, small = openpyxl.Workbook(), io.BytesIO()
        book.active.append(["question"]), book.save(small)
        with zipfile.ZipFile(small) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
            for name in old.namelist():
                head, end, tail = old.read(name).partition(b"</sheetData>")
                new.writestr(name, head + (rows() + end + tail if end else b""))

    return write


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1500 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


CASES = {
    "settings, size": ("qualgate.yaml", sparse(3 * 2**20)),
    "settings, depth": ("qualgate.yaml", text(lambda: "a: " + "[" * 100_000)),
    "settings, aliases": ("qualgate.yaml", text(lambda: ALIASES)),
    "size": ("set.csv", sparse(5 * 2**30)),
    "items": ("set.csv", text(lambda: "question\n" + "why\n" * 40_000_000)),
    "JSON items": ("set.jsonl", text(lambda: '{"q":"a"}\n' * 15_000_000)),
    "JSON list": ("set.json", text(lambda: "[" + '{"q":"a"},' * 15_000_000 + "{}]")),
    "columns": ("set.csv", text(lambda: "question," + ",".join(f"c{n}" for n in range(100_000)) + "\nwhy\n")),
    "cell": ("set.csv", text(lambda: "question\n" + "x" * 50_000_000)),
    "turns": ("set.jsonl", text(lambda: '{"turns": [' + '"a",' * 100_000 + '"a"]}')),
    "depth": ("set.json", text(lambda: "[" * 1_000_000)),
    "cells": ("set.csv", text(lambda: "question,answer\nwhy" + "," * 190_000_000)),
    "JSON cells": ("set.jsonl", text(lambda: json.dumps(dict.fromkeys(["q", *range(400)])) + '{"q":1}' * 900_000)),
    "xlsx rows": ("set.xlsx", sheet(lambda: b"<row><c><v>1</v></c></row>" * 5_000_000)),
    "xlsx gap": ("set.xlsx", sheet(lambda: b'<row r="99999999999"><c><v>1</v></c></row>')),
    "xlsx tags": ("set.xlsx", sheet(lambda: b"<row>" + b"<c/>" * 60_000_000 + b"</row>")),
    "xlsx cells": ("set.xlsx", sheet(lambda: b'<row><c r="SF1"><v>1</v></c></row>' * 1_000_000)),
    "unpacked": ("set.xlsx", packed),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_under_a_cap(local, case):
    name, write = CASES[case]
    local.suite["golden"] = name
    local.save(), write(local.folder / name)
    ended = capped_command("apply")
    (local.folder / name).unlink()
    assert (ended.returncode, "limit" in ended.stderr or "nested too deeply" in ended.stderr) == (2, True), (
        ended.stderr[:300]
    )


def field(number, body):
    size, head = len(body), bytes([number << 3 | 2])
    while size > 127:
        head, size = head + bytes([size & 127 | 128]), size >> 7
    return head + bytes([size]) + body


PROTOBUF, GZIP = {"content-type": "application/x-protobuf"}, {"content-encoding": "gzip"}
REQUESTS = {
    "size": ("/api/workflows/shop/deployments", {}, lambda: b" " * 2_000_000),
    "depth": ("/api/workflows/shop/deployments", {}, lambda: b"[" * 900_000),
    "size of traces": ("/v1/traces", {}, lambda: b" " * 65_000_000),
    "unpacked": ("/v1/traces", GZIP, lambda: gzip.compress(b" " * 100_000_000) * 50),
    "depth of traces": ("/v1/traces", {}, lambda: b"[" * 5_000_000),
    "values": ("/v1/traces", {}, lambda: b"[" + b"[]," * 20_000_000 + b"[]]"),
    "spans": (
        "/v1/traces",
        {},
        lambda: b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s{}]}]}]}' % (b"{}," * 3_900_000),
    ),
    "parts": ("/v1/traces", PROTOBUF, lambda: field(1, field(2, b"\x12\0" * 31_000_000))),
    "spans in protobuf": ("/v1/traces", PROTOBUF, lambda: field(1, field(2, b"\x12\0" * 2_900_000))),
    "fewer of those": ("/v1/traces", PROTOBUF, lambda: field(1, field(2, b"\x12\0" * 1_490_000))),
    "upload": ("/api/golden-previews?file=a.csv", {}, lambda: b"question\n" + b"why\n" * 45_000_000),
}


@pytest.fixture
def client(local):
    """Of a `serve` under the cap, which must still store a trace afterwards."""
    local.workflow["traces"] = {"mask": ["(a|aa)+$"]}
    token = local.command("token", "create", "me", "--role", "admin").out.strip()
    (served := Served(local.folder, own_environment())).start()
    try:
        server = psutil.Process(served.process.pid)
        server.rlimit(psutil.RLIMIT_DATA, (1500 * 2**20,) * 2)
        server.rlimit(psutil.RLIMIT_CPU, (120, 120))
        headers, fresh = {"authorization": f"Bearer {token}"}, httpx.Limits(max_keepalive_connections=0)
        with httpx.Client(base_url=served.url, headers=headers, timeout=120, trust_env=False, limits=fresh) as client:
            yield client
            assert client.post("/api/traces", json=TRACE).status_code == 200
    finally:
        served.stop()


def at_once(send, times, threads):
    with ThreadPoolExecutor(threads) as pool:
        return [each.result() for each in [pool.submit(send) for _ in range(times)]]


def test_requests_past_a_limit_are_refused_under_a_cap_even_many_at_once(client):
    for case, (path, more, make) in REQUESTS.items():
        replies = at_once(partial(client.post, path, headers=more, content=make()), 12, 12)
        assert {reply.status_code for reply in replies} - {503} in ({400}, {413}), (case, replies[0].text)


def test_a_token_past_its_rate_is_refused_under_a_cap(client):
    statuses = Counter(reply.status_code for reply in at_once(partial(client.get, "/api/me"), 4000, 8))
    assert (set(statuses), statuses[200] >= load.BURST) == ({200, 429}, True)


def test_traces_past_the_queue_are_refused_under_a_cap_and_the_others_are_stored(client, local):
    bodies = [json.dumps(otlp_json([span(1000 * n + m, 1) for m in range(1, 1001)])) for n in range(100)]
    statuses = Counter(
        each.status_code for each in at_once(lambda: client.post("/v1/traces", content=bodies.pop()), 100, 100)
    )
    assert (set(statuses), local.stored("spans")) == ({200, 503}, 1000 * statuses[200])


def test_spans_past_a_limit_are_left_out_under_a_cap(client):
    nested = {"stringValue": "x"}
    for _ in range(60):
        nested = {"arrayValue": {"values": [nested]}}
    for spans, cause in (
        ([span(1, 1, note="x" * 5_000_000)], "over 4,000,000 characters"),
        ([span(1, 1) | {"attributes": [{"key": "deep", "value": nested}]}], "nested too deeply"),
        ([span(n, 1, note=EVIL) for n in range(1, 1001)], "took too long"),
    ):
        left_out = client.post("/v1/traces", json=otlp_json(spans)).json()["partialSuccess"]
        assert (int(left_out["rejectedSpans"]), cause in left_out["errorMessage"]) == (len(spans), True)


def capped_command(*arguments):
    return subprocess.run([*QUALGATE, *arguments], preexec_fn=capped, capture_output=True, text=True, timeout=120)


def test_metrics_that_hang_end_as_errors_under_a_cap(local, services):
    local.write("own.py", "def stuck(answer):\n    while True: pass\ndef greedy(answer):\n    return bytes(2**32)\n")
    services.handlers["app"] = lambda _: {"answer": f'"{EVIL}"', "contexts": []}
    local.metrics |= {
        "stuck": {"type": "python", "function": "own.py:stuck", "timeout": 1},
        "greedy": {"type": "python", "function": "own.py:greedy"},
        "schema": {"type": "json_schema", "schema": {"pattern": "^(a+)+$"}},
        "pattern": {"type": "regex", "pattern": '^"(a|aa)+$'},
    }
    local.save()
    found = json.loads(capped_command("run", "shop-core", "--json").stdout)["metrics"]
    assert [name for name, own in found.items() if own["metric_errors"] != own["items"]] == ["correct", "exact"]


@pytest.mark.parametrize("service", ["app", "judge"])
def test_a_reply_past_the_limit_is_an_error_under_a_cap(local, services, service):
    services.handlers[service], _ = lambda _: {"answer": "x" * 20_000_000}, local.golden(range(20))
    local.save()
    found = json.loads(capped_command("run", "shop-core", "--json").stdout)["metrics"]["correct"]
    assert (found["scored"], "16 MB" in str(found["causes"])) == (0, True)


@pytest.mark.parametrize(
    ("name", "write", "command"),
    [
        ("labels.csv", text(lambda: "score,label\n" + "1,good\n" * 5_000_000), ("calibrate", "--file")),
        ("run.json", sparse(5 * 2**30), ("run", "shop-core", "--baseline")),
    ],
)
def test_other_files_past_a_limit_are_refused_under_a_cap(local, name, write, command):
    local.save(), write(local.folder / name)
    ended = capped_command(*command, name)
    assert (ended.returncode, "limit" in ended.stderr) == (2, True), ended.stderr[:300]
