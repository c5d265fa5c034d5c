"""What senders send, and what is stored of it."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from qualgate.clients.masking import Masker
from qualgate.clients.otlp import read_protobuf
from qualgate.decisions.assembling import assemble
from qualgate.decisions.trace_text import answer_in, question_in, tagged_truth
from support.api import api_around
from support.fakes import completion
from support.spans import otlp_json, rag, span


@pytest.mark.parametrize("sender", ["otel", "openinference", "langfuse"])
def test_real_sdks_are_scored_with_no_mapping(api, services, sender):
    services.handlers["model"] = lambda _: completion("환불은 7일 안에 됩니다.") | {"id": "c1", "model": "small"}
    token = api.token("app", role="ingest", workflow="shop").headers["authorization"].split()[1]
    command = [sys.executable, Path(__file__).with_name("senders.py"), sender, api.url, token, f"{services.url}/model"]
    subprocess.run(command, check=True, env=os.environ | {"no_proxy": "127.0.0.1"}, timeout=120)
    [score] = api.line.score()
    assert (score["inputs"]["question"], score["inputs"]["output"]) == (
        "환불은 언제 되나요?",
        "환불은 7일 안에 됩니다.",
    )
    assert (score["score"], score["model"]) == (1, "small")
    assert sender != "langfuse" or (score["inputs"]["contexts"], score["user_id"]) == (["환불 규정"], "mina")


def test_the_otlp_example_is_kept_and_listed_for_an_administrator(api, public_data):
    reply = api.admin.post("/v1/traces", content=(public_data / "otlp/trace.json").read_bytes())
    api.line.score(after=60)
    assert (reply.status_code, reply.json()) == (200, {})
    assert api.admin.get("/api/unknown-workflows").json()["items"][0]["workflow"] == "my.service"


def test_a_bad_span_costs_only_itself(api):
    spans = [*rag(1), span(2, 1) | {"traceId": "zz"}, 7, span(3, 1) | {"startTimeUnixNano": "soon"}]
    reply = api.admin.post(
        "/v1/traces", content=gzip.compress(json.dumps(otlp_json(spans)).encode()), headers={"content-encoding": "gzip"}
    )
    assert (reply.json()["partialSuccess"]["rejectedSpans"], len(api.line.score())) == ("3", 1)


def test_too_much_is_refused_or_put_off(api, monkeypatch):
    def post(body, **headers):
        return api.admin.post(
            "/v1/traces", content=body, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )

    refused = (
        post(gzip.compress(b" " * 65_000_000, 1), content_encoding="gzip"),
        post(b"x", content_encoding="gzip"),
        post(b"\xff", content_type="application/x-protobuf"),
    )
    assert [each.status_code for each in refused] == [413, 400, 400]
    api.load.batches.places = 0
    assert (post(b"{}").status_code, post(b"{}").headers["retry-after"]) == (503, "1")


def test_a_plain_trace_is_scored_once(api):
    trace = {
        "workflow": "shop",
        "id": "a",
        "question": "[1]",
        "answer": "It is a mistake.",
        "contexts": ["c"],
        "model": "m",
    }
    assert len({api.admin.post("/api/traces", json=trace).json()["trace_id"] for _ in range(2)}) == 1
    [score] = api.line.score()
    assert (score["score"], score["model"], score["inputs"]["question"], score["inputs"]["contexts"]) == (
        0,
        "m",
        "[1]",
        ["c"],
    )


def test_numbers_are_masked_before_anything_is_stored_or_judged(each_live):
    line = each_live
    line.project.workflow["traces"] = {"mask": ["고객번호 \\d+"]}
    line.apply()
    line.trace(1, question=json.dumps({"question": "카드4111-1111-1111-1111이고 900101-1234567, 고객번호 77 \0\ud800"}))
    assert line.score()[0]["inputs"]["question"] == "카드[masked]이고 [masked], [masked] \ufffd\ufffd"
    assert "4111" not in str(line.project.sql("SELECT body FROM spans")) + line.services.calls["judge"][0].prompt


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("4111111111111111", True),
        ("3782 822463 10005", True),
        ("a\\n4111 1111 1111 1111", True),
        ("9001011234568입니다", True),
        *((f"4111{gap}1111 1111{gap}1111", True) for gap in ("\xa0", "\n", "\\n", "/", ",", "")),
        *((f"900101{gap}1234567", True) for gap in ("ㅡ", ".", "_", " 뒷자리 ")),
        ("４１１１－１１１１－１１１１－１１１１", True),
        ("19900101-1234567", True),
        ("90.01.01-1234567", True),
        ("2021 2022 2023 2024", False),
        *((gap.join(("3000", "4000", "5000", "6001")), False) for gap in (", ", ",", "\n", "\n- ", "\\n")),
        ("4111, 1111, 1111, 1111", True),
        ("4111-1111-1111-1112", True),
        ("0.4111111111111111", False),
        ("1801011234567", False),
        ("4111111111111112", False),
        ("010-1234-5678", False),
        ("2027-01-04 12:00:00", False),
        ("1799041414698", False),
    ],
)
def test_what_is_masked(text, masked):
    assert ("[masked]" in Masker().text(text)) == masked


@pytest.mark.parametrize("before", ["010-1234-5678 ", "exp 12/2027 ", "order 1001 ", "card", "\\uD638"])
@pytest.mark.parametrize("number", ["4111-1111-1111-1111", "4111111111111111", "900101-1234568"])
def test_what_stands_before_a_number_does_not_hide_it(before, number):
    assert Masker().text(before + number).endswith("[masked]")


def test_json_is_masked_value_by_value_and_stays_json():
    masker = Masker([r"고객번호\s+\d+", r"\S+@\S+"], lambda value: f"alias of {len(value)}")
    given = {"note": "고객번호\n123", "mail": "a@b.kr", "card": 4111111111111111, "user_id": "a@b.kr", "n": 1}
    masked = dict.fromkeys(("note", "mail", "card"), "[masked]") | {"user_id": "alias of 6", "n": 1}
    assert json.loads(masker.value(json.dumps(given))) == masked
    assert masker.value({"traceloop.association.properties.user_id": "a@b.kr"}).popitem()[1] == "alias of 6"
    assert "1234567" not in Masker().value(json.dumps("900101 뒷자리 1234567"))


@pytest.mark.parametrize("pattern", ['"password": ?"[^"]*"', "password.*", '(?<="password": ")[^"]*'])
def test_a_pattern_can_find_a_value_by_its_key(pattern):
    assert "hunter2" not in Masker([pattern]).value('{"password": "hunter2", "note": "4111 1111 1111 1111"}')


def test_text_that_only_looks_like_a_pseudonym_is_masked():
    assert Masker([r"\d{10,}"]).text("masked-0123456789012345") == "masked-[masked]"


def test_reasoning_and_images_are_not_what_was_said():
    parts = [{"type": kind, "content": kind} for kind in ("reasoning", "text", "blob")]
    assert answer_in([{"role": "assistant", "parts": parts}]) == "text"


def test_a_long_table_of_numbers_is_left_as_it_is():
    assert Masker().text(text := "12 " * 300_000) == text


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('x [GT_META] {"answer": "a } b", "n": 1} tail', "a } b"),
        ('[GT_META] {"answer": [ANSWER] no', None),
        ("[ANSWER] a\nb\n\nc", "a\nb"),
        ("[ANSWER]a[SOURCE] s", "a"),
        ("[ANSWER]", None),
    ],
)
def test_tagged_ground_truth(text, answer):
    assert (tagged_truth(text) or {}).get("answer") == answer


def body(parent="", **attributes):
    return {
        "name": "n",
        "parent": parent,
        "flags": 0,
        "start": 0,
        "end": 1,
        "error": False,
        "resource": {},
        "attributes": attributes,
    }


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "traceloop.span.kind": "workflow",
            "traceloop.entity.input": '{"args": ["q"], "kwargs": {}}',
            "traceloop.entity.output": '"a"',
        },
        {
            "llm.request.type": "chat",
            "gen_ai.prompt.0.role": "system",
            "gen_ai.prompt.0.content": "s",
            "gen_ai.prompt.1.role": "user",
            "gen_ai.prompt.1.content": "q",
            "gen_ai.completion.0.content": "a",
        },
    ],
)
def test_openllmetry_under_a_silent_root(attributes):
    whole = assemble("1", {"r": body(), "c": body("r", **attributes)}).whole
    assert (question_in(whole.input), answer_in(whole.output)) == ("q", "a")


WORDS = st.sampled_from(
    [
        "role",
        "user",
        "content",
        "parts",
        "type",
        "documents",
        "kwargs",
        "LLM",
        "RETRIEVER",
        "[ANSWER] x",
        "sourceDocuments",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)
KEYS = st.sampled_from(
    [
        "input.value",
        "output.value",
        "metadata",
        "metadata.ground_truth",
        "metadata.uploaded_files",
        "tag.tags",
        "openinference.span.kind",
        "gen_ai.retrieval.documents",
        "llm.input_messages.0.message.role",
        "retrieval.documents.0.document.content",
    ]
)


@given(st.dictionaries(KEYS, VALUES))
def test_any_attributes_make_a_trace(attributes):
    whole = assemble("1", {"r": body(**attributes)}).whole
    assert isinstance(question_in(whole.input) + answer_in(whole.output), str)


def test_odd_text_neither_stops_matching_nor_breaks_reading(each_live):
    with api_around(each_live) as api:
        api.line.trace(1, question='{"question": "a \\ud800"}', langfuse__observation__level="\0")
        api.line.trace(2, question="[" * 400 + "]" * 400)
        assert [each["score"] for each in api.line.score()] == [1, 1]
        assert [api.admin.get(f"/api/workflows/shop/traces/{number:032x}").status_code for number in (1, 2)] == [
            200,
            200,
        ]


def test_a_full_batch_of_long_embeddings_is_within_the_limits():
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    vector = spans.add(trace_id=b"1" * 16, span_id=b"1" * 8).attributes.add(key="embedding.vector").value.array_value
    for number in range(4096):
        vector.values.add(double_value=number / 4096)
    spans.extend([spans[0]] * 511)
    assert len(read_protobuf(request.SerializeToString()).spans) == 512


@given(
    st.dictionaries(
        st.sampled_from(["a", "user.id", "4111111111111111"]),
        st.sampled_from(
            [
                "plain",
                7,
                4111111111111111,
                "4111 1111",
                "900101-1234567",
                json.dumps("900101 뒷자리 1234567"),
                ["900101-1234567"],
            ]
        ),
    )
)
def test_the_short_cut_masks_what_the_whole_walk_does(attributes):
    assert Masker().attributes(attributes) == Masker().value(attributes)
