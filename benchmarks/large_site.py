"""Builds a site of a given size: two real runs and some real traces, and copies of their rows for the rest."""

import json
import random
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import sqlalchemy as sa
from golden_run import QUALGATE

_WORDS = "배송 환불 주문 결제 화분 물주기 구독 해지 영업일 고객센터 쿠폰 적립금 교환 포장 분갈이 햇빛".split()  # noqa: SIM905
_METRICS = ("exact_match", "contains", "token_f1")


@dataclass(frozen=True)
class Size:
    items: int
    metrics: int
    policies: int
    rules: int
    runs: int
    scores: int
    truths: int


SIZES = {"small": Size(100, 2, 10, 2, 20, 1000, 100), "large": Size(10_000, 20, 200, 50, 10_000, 1_000_000, 50_000)}


def _korean(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words))


def write_project(folder: Path, size: Size, url: str) -> None:
    chance = random.Random(1)
    rows = (f"{_korean(chance, 8)} item {n}?,Item {n} is value-{n}.,{_WORDS[n % 8]}\n" for n in range(size.items))
    (folder / "golden.csv").write_text("question,answer,topic\n" + "".join(rows), encoding="utf-8")
    truths = (f"{_korean(chance, 6)} {n}?,{_korean(chance, 20)}\n" for n in range(size.truths))
    (folder / "truth.csv").write_text("question,answer\n" + "".join(truths), encoding="utf-8")
    workflow = {"url": f"{url}/long", "request": {"question": "{{question}}"}, "answer": "$.answer"}
    metrics = {f"m{n}": {"type": _METRICS[n % 3]} for n in range(1, size.metrics)}
    settings = {
        "workflows": {f"w{n}": workflow for n in range(1, size.policies // 5)}
        | {"w0": workflow | {"ground_truth": "truth.csv"}},
        "judges": {"main": {"base_url": f"{url}/v1", "model": "stub", "default": True}},
        "suites": {
            "core": {"golden": "golden.csv", "metrics": {"m0": {"type": "judge", "evaluator": "correctness"}} | metrics}
        },
        "policies": {
            f"p{n}": {
                "workflow": f"w{n // 5}",
                "suite": "core",
                "criteria": [{"metric": "m0", "threshold": 0.95}],
                "baseline": "last_run",
            }
            for n in range(size.policies)
        },
        "rules": {f"r{n}": {"workflow": "w0", "evaluator": "helpfulness"} for n in range(size.rules)},
    }
    (folder / "qualgate.yaml").write_text(json.dumps(settings))


def make_runs(folder: Path, environment: dict[str, str]) -> None:
    for command in (["apply"], ["run", "p0"], ["run", "p0"]):
        subprocess.run([*QUALGATE, *command], cwd=folder, env=environment, stdout=subprocess.DEVNULL)


def send_traces(api: httpx.Client, count: int) -> None:
    chance = random.Random(2)
    for n in range(count):
        texts = {"question": _korean(chance, 10), "answer": _korean(chance, 100) + " is mistaken" * (n % 10 == 0)}
        api.post(
            "/api/traces", json=texts | {"workflow": "w0", "model": f"model-{n % 3}", "user_id": f"u{n}"}
        ).raise_for_status()


def copy_rows(engine: sa.Engine, size: Size) -> None:
    """Runs are spread over the policies, and traces over the last 30 days."""
    (tables := sa.MetaData()).reflect(engine)
    with engine.begin() as connection:

        def rows(name: str) -> list[dict[str, Any]]:
            return [dict(row) for row in connection.execute(tables.tables[name].select()).mappings()]

        def insert(name: str, made: list[dict[str, Any]]) -> None:
            connection.execute(tables.tables[name].insert(), made)

        run, means = rows("runs")[0], [row for row in rows("means") if row["run_id"] == 1]
        policies = {n: 1 + n % (size.policies - 1) for n in range(3, size.runs + 1)}
        insert("runs", [run | {"id": n, "policy": f"p{p}", "workflow": f"w{p // 5}"} for n, p in policies.items()])
        insert("means", [row | {"run_id": n, "policy": f"p{p}"} for n, p in policies.items() for row in means])
        real = {name: rows(name) for name in ("traces", "spans", "trace_scores", "score_texts")}
        copies, last = size.scores // len(real["trace_scores"]), max(row["id"] for row in real["trace_scores"])
        for copy in range(1, copies):
            at = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=30) * (1 - copy / copies)
            slot = int(at.replace(tzinfo=UTC).timestamp()) // 900
            moved = {
                "traces": {"received_at": at},
                "spans": {},
                "trace_scores": {"created_at": at, "completed_at": at, "slot": slot},
            }
            for name, times in moved.items():
                made = [row | times | {"trace_id": f"{copy:06x}{row['trace_id'][6:]}"} for row in real[name]]
                insert(
                    name, [row | {"id": row["id"] + copy * last} for row in made] if name == "trace_scores" else made
                )
            insert("score_texts", [row | {"score_id": row["score_id"] + copy * last} for row in real["score_texts"]])
        if engine.dialect.name == "postgresql":
            for name in ("runs", "trace_scores"):
                connection.exec_driver_sql(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
            connection.exec_driver_sql("ANALYZE")
