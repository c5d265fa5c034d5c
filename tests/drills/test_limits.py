"""Input past a limit is refused by a process that has 1.5 GB and little CPU time. `make drill` runs them."""

import gzip
import io
import json
import resource
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import openpyxl
import psutil
import pytest
from support.project import QUALGATE
from support.serving import Served, own_environment

pytestmark = pytest.mark.drill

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
    ended = subprocess.run([*QUALGATE, "apply"], preexec_fn=capped, capture_output=True, text=True, timeout=120)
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
    "upload": ("/api/golden-previews?file=a.csv", {}, lambda: b"question\n" + b"why\n" * 45_000_000),
}


def test_requests_past_a_limit_are_refused_under_a_cap_even_many_at_once(local):
    token = local.command("token", "create", "me", "--role", "admin").out.strip()
    (served := Served(local.folder, own_environment())).start()
    try:
        server = psutil.Process(served.process.pid)
        server.rlimit(psutil.RLIMIT_DATA, (1500 * 2**20,) * 2)
        server.rlimit(psutil.RLIMIT_CPU, (120, 120))
        headers, fresh = {"authorization": f"Bearer {token}"}, httpx.Limits(max_keepalive_connections=0)
        with httpx.Client(base_url=served.url, headers=headers, timeout=120, trust_env=False, limits=fresh) as client:
            for case, (path, more, make) in REQUESTS.items():
                send = partial(client.post, path, headers=more, content=make())
                with ThreadPoolExecutor(12) as pool:
                    statuses = {each.result().status_code for each in [pool.submit(send) for _ in range(12)]}
                assert statuses - {503} in ({400}, {413}), (case, statuses, served.log.read_text()[-2000:])
            trace = {"workflow": "shop", "question": "Why?", "answer": "So."}
            assert client.post("/api/traces", json=trace).status_code == 200
    finally:
        served.stop()
