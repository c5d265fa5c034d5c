import asyncio
import gzip
import json
import os
import re
from contextlib import aclosing

import pytest
from aiohttp import web
from qualgate.clients.probe import read_probe
from qualgate.clients.workflow import WorkflowClient
from qualgate.models.connections import Workflow
from qualgate.models.errors import CallFailed, Halt
from qualgate.models.items import Document, Item
from support.clock import run_in_virtual_time
from support.fakes import Services, error, in_turn, streamed

OWN = {"request": {"question": "{{question}}"}, "answer": "$.answer"}
QUESTION = Item("안녕?")
TURNS = Item("Third?", turns=["First?", "Second?", "Third?"])


def ask(reply, *items, path="/app", **settings):
    """The answer to the last item, and the calls that the workflow got."""

    async def main():
        async with Services().serving() as services:
            services.handlers["app"] = in_turn(reply)
            given = settings if "preset" in settings else OWN | settings
            client = WorkflowClient("shop", Workflow.model_validate({"url": services.url + path, **given}))
            async with aclosing(client.remote):
                return [await client.ask(item) for item in items or [QUESTION]][-1], services.calls["app"]

    return run_in_virtual_time(main())


def data(*values):
    return [
        f"data: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}\n\n" for value in values
    ]


def delta(text):
    return {"model": "m", "choices": [{"delta": {"content": text}}]}


DOCUMENT = {"pageContent": "Text.", "metadata": {"source": "a.pdf"}}
FOUND = [Document("Text.", ["a.pdf"])]
DIFY_FOUND = {"retriever_resources": [{"content": "Text.", "document_name": "a.pdf"}]}
TOKENS = [{"event": "start", "data": "네"}, {"event": "token", "data": "네"}, {"event": "token", "data": "!"}]
END = {"event": "end", "data": "[DONE]"}
SPLIT = "".join(data(delta("네"), delta("!"), {"choices": []}, "[DONE]")).encode()
REPLIES = {
    "own": ({"contexts": "$.docs"}, {"answer": "네!", "docs": [DOCUMENT], "error": None}, FOUND),
    "own sources": (
        {"contexts": "$.d[*].t", "sources": "$.d[*].s"},
        {"answer": "네!", "d": [{"t": "Text.", "s": "a.pdf"}]},
        FOUND,
    ),
    "nothing retrieved": ({"contexts": "$.docs[*].text"}, {"answer": "네!", "docs": []}, []),
    "plain text": ({"answer": "$"}, lambda _: web.Response(text="네!"), None),
    "EUC-KR": ({}, lambda _: web.Response(text='{"answer": "네!"}', charset="euc-kr"), None),
    "gzip": (
        {},
        lambda _: web.Response(body=gzip.compress('{"answer": "네!"}'.encode()), headers={"content-encoding": "gzip"}),
        None,
    ),
    "own stream": (
        {"stream": True, "contexts": "$.docs"},
        streamed(*data({"answer": "네"}, {"docs": [DOCUMENT]}, {"answer": "!"}, "[DONE]")),
        FOUND,
    ),
    "named events": (
        {"stream": {"text": "$", "event": "token", "done": "end"}},
        streamed("event: metadata\ndata: x\n\nevent: token\ndata:네\n\nevent: token\ndata:!\n\nevent: end\n\n"),
        None,
    ),
    "JSON Lines": (
        {"stream": {"done": "$.done"}},
        streamed('{"answer": "네"}\n{"answer"', ': "!", "done": true}', content_type="application/x-ndjson"),
        None,
    ),
    "openai": ({"preset": "openai"}, {"choices": [{"message": {"content": "네!"}}]}, None),
    "openai refusal": ({"preset": "openai"}, {"choices": [{"message": {"content": None, "refusal": "네!"}}]}, None),
    "openai stream, split in characters": (
        {"preset": "openai", "stream": True},
        streamed(*(SPLIT[n : n + 2] for n in range(0, len(SPLIT), 2))),
        None,
    ),
    "openai stream that stays open": ({"preset": "openai", "stream": True}, streamed(SPLIT, hold_open=True), None),
    "dify": ({"preset": "dify"}, {"answer": "네!", "metadata": DIFY_FOUND}, FOUND),
    "dify stream": (
        {"preset": "dify", "stream": True},
        streamed(
            "event: ping\n\n",
            *data({"event": "message", "answer": "rude"}, {"event": "message_replace", "answer": "네"}),
            *data({"event": "agent_message", "answer": "!"}, {"event": "message_end", "metadata": DIFY_FOUND}),
        ),
        FOUND,
    ),
    "flowise": ({"preset": "flowise"}, {"text": "네!", "sourceDocuments": [DOCUMENT]}, FOUND),
    "flowise agentflow": (
        {"preset": "flowise"},
        {"text": "네!", "agentFlowExecutedData": [{"data": {"output": {"sourceDocuments": [DOCUMENT]}}}]},
        FOUND,
    ),
    "flowise stream": (
        {"preset": "flowise", "stream": True},
        streamed(
            ":heartbeat\n\n",
            *(f"message:\n{e}" for e in data(*TOKENS, {"event": "sourceDocuments", "data": [DOCUMENT]}, END)),
        ),
        FOUND,
    ),
    "flowise that cannot stream": ({"preset": "flowise", "stream": True}, {"text": "네!"}, None),
    "genos": (
        {"preset": "genos"},
        {"code": 0, "data": {"text": "네!", "metadata": {"sourceDocuments": [DOCUMENT]}}},
        FOUND,
    ),
    "genos stream": (
        {"preset": "genos", "stream": True},
        streamed(
            *data(*TOKENS, {"event": "result", "data": {"text": "네!", "sourceDocuments": [DOCUMENT]}}, END),
            "result: {}",
            content_type="text/plain",
        ),
        FOUND,
    ),
    "genos token lines": (
        {"preset": "genos", "stream": True},
        streamed('token: 네\ntoken: "!"\nresult: {"code": 0}', content_type="text/plain"),
        None,
    ),
}


@pytest.mark.parametrize("case", REPLIES)
def test_replies(case):
    settings, reply, documents = REPLIES[case]
    answer, calls = ask(reply, **settings)
    assert (answer.text, answer.documents, len(calls)) == ("네!", documents, 1)


@pytest.mark.parametrize(
    ("value", "text"),
    [("", ""), (0, "0"), ({"도시": "서울"}, '{"도시": "서울"}'), ("a\0b\ud800", "a\ufffdb\ufffd")],
    ids=["empty", "zero", "object", "unstorable"],
)
def test_what_counts_as_an_answer(value, text):
    assert ask({"answer": value})[0].text == text


def test_an_emoji_split_between_events_is_joined():
    halves = streamed('data: {"answer": "\\ud83d"}\n\ndata: {"answer": "\\ude00"}\n\ndata: [DONE]\n\n')
    assert ask(halves, stream=True)[0].text == "😀"


STREAM = {"preset": "openai", "stream": True}
ERRORS = {
    "a path that matches nothing": ({}, {"reply": "x"}, r'answer path \$\.answer matches nothing.*"reply"'),
    "null": ({}, {"answer": None}, "matches nothing"),
    "no contexts": ({"contexts": "$.docs"}, {"answer": "x"}, r"contexts path \$\.docs"),
    "an error body": ({}, {"answer": "", "error": {"message": "Index down"}}, "reported an error: Index down"),
    "HTML": ({}, lambda _: web.Response(text="<h1>Login</h1>"), "not JSON: <h1>Login"),
    "a redirect": (
        {},
        lambda _: web.Response(status=307, headers={"location": "/app/"}),
        "HTTP 307: it points to /app/",
    ),
    "a 500": ({}, lambda _: error(500, "Boom"), "HTTP 500: Boom"),
    "too large": (
        {},
        lambda _: web.Response(body=gzip.compress(b" " * 17_000_000), headers={"content-encoding": "gzip"}),
        "limit of 16 MB",
    ),
    "no reply": ({"timeout": 5}, lambda _: asyncio.Event().wait(), "no complete reply within 5 s"),
    "no terminator": (STREAM, streamed(*data(delta("Half"))), "ended before its terminator"),
    "an empty stream": (STREAM, streamed(), "ended before its terminator"),
    "a cut connection": (STREAM, streamed(*data(delta("Half")), cut=True), "connection was cut"),
    "a cut event": (STREAM, streamed(*data(delta("Half")), 'data: {"choi'), "cut or broken event"),
    "an error after 200": (STREAM, streamed(*data(delta("Half"), {"error": {"message": "Boom"}}, "[DONE]")), "Boom"),
    "an error as the finish": (STREAM, streamed(*data({"choices": [{"finish_reason": "error"}]}, "[DONE]")), "error"),
    "an abort": ({"preset": "flowise", "stream": True}, streamed(*data(TOKENS[1], {"event": "abort"}, END)), "abort"),
    "an error event": ({"stream": True}, streamed("event: error\ndata: Boom\n\ndata: [DONE]\n\n"), "Boom"),
    "a stream that never matches": ({"stream": True}, streamed(*data({"text": "x"}, "[DONE]")), "matches nothing"),
    "dify": ({"preset": "dify", "stream": True}, streamed(*data({"event": "error", "message": "Boom"})), "Boom"),
    "flowise": (
        {"preset": "flowise", "stream": True},
        streamed(*data({"event": "error", "data": "Boom"}, END)),
        "Boom",
    ),
    "genos": ({"preset": "genos"}, {"code": 1, "errMsg": "Boom", "data": {"text": ""}}, "code 1, Boom"),
}


@pytest.mark.parametrize("case", ERRORS)
def test_workflow_errors(case):
    settings, reply, cause = ERRORS[case]
    with pytest.raises(CallFailed, match=cause):
        ask(reply, **settings)


def test_an_item_stays_text_in_the_body_the_url_and_the_headers():
    os.environ["TENANT"] = "{{question}}"
    nasty = '"{{tier}} ${TENANT}&x=1\r\nX-Evil: 한'
    request = {"question": "{{question}}", "note": "${TENANT}: {{tier}}"}
    item = Item(nasty, columns={"tier": "vip"})
    _, [call] = ask({"answer": ""}, item, path="/app?q={{question}}", request=request, headers={"X-Q": "{{question}}"})
    assert call.body == {"question": nasty, "note": "{{question}}: vip"}
    assert dict(call.request.query) == {"q": nasty}
    assert call.headers["x-q"].endswith("%0D%0AX-Evil: %ED%95%9C")


def test_calls_are_marked_and_share_no_cookie():
    def reply(_):
        return web.json_response({"answer": ""}, headers={"set-cookie": "session=1"})

    _, calls = ask(reply, QUESTION, QUESTION)
    assert all(call.headers["x-qualgate-evaluation"] == "true" and "cookie" not in call.headers for call in calls)
    traces = {call.headers["traceparent"] for call in calls}
    assert len(traces) == 2
    assert all(re.fullmatch("00-[0-9a-f]{32}-[0-9a-f]{16}-01", trace) for trace in traces)


def test_turns_are_sent_in_order_with_their_history():
    def echo(call):
        return {"choices": [{"message": {"content": call.body["messages"][-1]["content"].upper()}}]}

    answer, calls = ask(echo, TURNS, preset="openai", model="m", request={"temperature": 0})
    said = ["First?", "FIRST?", "Second?", "SECOND?", "Third?"]
    assert [message["content"] for message in calls[-1].body["messages"]] == said
    assert calls[0].body == {"model": "m", "messages": [{"role": "user", "content": "First?"}], "temperature": 0}
    assert (answer.text, [message["content"] for message in answer.history]) == ("THIRD?", said[:4])


def test_a_retry_starts_the_conversation_over_in_a_new_session():
    _, calls = ask(in_turn({"text": "a"}, lambda _: error(503), {"text": "b"}), TURNS, preset="flowise")
    assert [call.body["question"] for call in calls] == ["First?", "Second?", "First?", "Second?", "Third?"]
    sessions = [call.body["chatId"] for call in calls]
    assert sessions == [sessions[0]] * 2 + [sessions[2]] * 3
    assert sessions[0] != sessions[2]


def test_dify_gets_its_conversation_id_back():
    _, calls = ask({"answer": "a", "conversation_id": "c1"}, TURNS, preset="dify")
    assert [call.body["conversation_id"] for call in calls] == ["", "c1", "c1"]


def test_a_key_that_the_service_repeats_is_taken_out():
    os.environ["KEY"] = "sk-very-secret-key\n"
    answer, [call] = ask(lambda call: {"answer": call.headers["authorization"]}, api_key="${KEY}")
    assert (call.headers["authorization"], answer.text) == ("Bearer sk-very-secret-key", "Bearer [leaked ${KEY}]")
    with pytest.raises(Halt, match=r"refused the key: HTTP 401: Bad Bearer \$\{KEY\}$"):
        ask(lambda call: error(401, f"Bad {call.headers['authorization']}"), api_key="${KEY}")


def probe(folder, reply, revision, **settings):
    async def main():
        async with Services().serving() as services:
            services.handlers["revision"] = in_turn(reply)
            given = json.loads(json.dumps(revision).replace("URL", f"{services.url}/revision"))
            workflow = Workflow.model_validate({"url": services.url, **OWN, "revision": given, **settings})
            return await read_probe(workflow, folder), services.calls["revision"]

    return run_in_virtual_time(main())


def test_a_definition_is_the_same_in_any_key_order_and_from_any_place(tmp_path):
    (tmp_path / "d.yaml").write_text("b: 2\na: 1\n")
    inside, _ = probe(tmp_path, {"v": 7, "d": {"a": 1, "b": 2}}, {"url": "URL", "id": "$.v", "definition": "$.d"})
    from_url, _ = probe(tmp_path, {"b": 2, "a": 1}, {"definition": "URL"})
    from_file, _ = probe(tmp_path, {}, {"definition": "d.yaml"})
    other, _ = probe(tmp_path, {"b": 3, "a": 1}, {"definition": "URL"})
    assert inside.revision == "7"
    assert inside.definition_hash == from_url.definition_hash == from_file.definition_hash != other.definition_hash


@pytest.mark.parametrize(
    ("value", "ready"), [(True, True), ("Healthy", True), (2, True), (False, False), ("false", False), (0, False)]
)
def test_readiness(tmp_path, value, ready):
    assert probe(tmp_path, {"v": "r", "ok": value}, {"url": "URL", "id": "$.v", "ready": "$.ok"})[0].ready is ready


def test_a_probe_whose_path_matches_nothing_fails(tmp_path):
    with pytest.raises(CallFailed, match=r"\$\.v matches nothing in the probe's reply, whose keys are version"):
        probe(tmp_path, {"version": "r"}, {"url": "URL", "id": "$.v"})


def test_the_workflows_key_goes_only_to_a_probe_on_its_own_host(tmp_path):
    os.environ["KEY"] = "secret"
    revision = {"url": "URL", "id": "$.v"}
    assert probe(tmp_path, {"v": 1}, revision, api_key="${KEY}")[1][0].headers["authorization"] == "Bearer secret"
    assert (
        "authorization"
        not in probe(tmp_path, {"v": 1}, revision, api_key="${KEY}", url="http://127.0.0.1:1")[1][0].headers
    )


def test_a_stream_that_stops_with_no_content_is_an_empty_answer():
    assert ask(streamed(*data({"choices": [{"delta": {}, "finish_reason": "stop"}]}, "[DONE]")), **STREAM)[0].text == ""
