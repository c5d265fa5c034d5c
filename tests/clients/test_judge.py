import os
from contextlib import aclosing

import pytest
from aiohttp import web
from qualgate.clients.judge import JudgeClient
from qualgate.models.connections import Judge
from qualgate.models.errors import CallFailed, Halt
from qualgate.models.results import Usage
from support.clock import run_in_virtual_time
from support.fakes import Services, completion, error, in_turn, verdict


def grade(*replies, times=1, prompt="Score it.", path="/judge/v1", **settings):
    """The last score or what was raised, the calls that the judge got, and their usage."""

    async def main():
        async with Services().serving() as services:
            services.handlers["judge"] = in_turn(*replies)
            client, usage = JudgeClient("main", Judge(base_url=services.url + path, model="m", **settings)), Usage()
            async with aclosing(client.remote):
                try:
                    outcome = [(await client.grade(prompt, [], 0, usage)).value for _ in range(times)][-1]
                except (CallFailed, Halt) as failure:
                    outcome = failure
            return outcome, services.calls["judge"], usage

    return run_in_virtual_time(main())


def test_the_request_asks_for_reasoning_before_the_score_and_usage_is_priced():
    os.environ["KEY"] = "k"
    score, [call], usage = grade(verdict(0.5), api_key="${KEY}", price={"input": 2, "output": 10})
    schema = call.body["response_format"]["json_schema"]
    assert (call.path, call.headers["authorization"]) == ("/judge/v1/chat/completions", "Bearer k")
    assert (call.body["temperature"], call.body["max_tokens"], schema["strict"]) == (0, 1024, True)
    assert list(schema["schema"]["properties"]) == schema["schema"]["required"] == ["reasoning", "score"]
    assert (score, usage) == (0.5, Usage(calls=1, input_tokens=100, output_tokens=10, cost=0.0003))


def test_an_older_azure_address_keeps_its_query_and_gets_its_own_header():
    os.environ["KEY"] = "k"
    _, [call], _ = grade(verdict(1), path="/judge/deployments/d?api-version=1", api_key="${KEY}")
    assert (call.path, call.headers["api-key"]) == ("/judge/deployments/d/chat/completions?api-version=1", "k")


def message(text, stop="end_turn"):
    content = [{"type": "thinking", "thinking": '{"score": 0}'}, {"type": "text", "text": text}]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 7}
    return {"content": content, "stop_reason": stop, "usage": usage}


@pytest.mark.parametrize("path", ["/judge", "/judge/v1/", "/judge/v1/messages"])
def test_anthropic(path):
    os.environ["KEY"] = "k"
    score, [call], usage = grade(message('{"score": 1}'), api="anthropic", api_key="${KEY}", path=path)
    assert (call.path, call.headers["x-api-key"], call.headers["anthropic-version"]) == (
        "/judge/v1/messages",
        "k",
        "2023-06-01",
    )
    assert (call.body["output_config"]["format"]["type"], call.body["max_tokens"]) == ("json_schema", 1024)
    assert (score, usage.input_tokens, usage.output_tokens) == (1, 25, 7)


def test_anthropic_is_retried_when_overloaded_and_loses_a_temperature_that_it_rejects():
    rejected = "`temperature` is not supported for this model."
    replies = lambda _: error(529), lambda _: error(400, rejected), message("", "max_tokens"), message('{"score": 1}')
    score, calls, _ = grade(*replies, api="anthropic")
    assert (score, "temperature" in calls[-1].body, calls[-1].body["max_tokens"]) == (1, False, 4096)


def test_rejected_parameters_are_adapted_once_and_remembered():
    def picky(call):
        if "temperature" in call.body:
            return error(400, "Unsupported value.", param="temperature", code="unsupported_value")
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "response_format" in call.body:
            return web.json_response([{"error": {"message": "response_format is unavailable"}}], status=400)
        return verdict(1)

    score, calls, usage = grade(picky, times=5, retries=0)
    assert (score, len(calls), usage.calls) == (1, 4 + 5, 5)
    assert set(calls[-1].body) == {"model", "messages", "max_completion_tokens"}


def test_an_unreadable_reply_is_asked_again_twice_and_every_ask_is_counted():
    assert grade(completion("Hmm."), completion('{"score": 7}'), verdict(1))[0] == 1
    failure, calls, usage = grade(completion("Hmm."), lambda _: error(503), completion('{"score": 7}'))
    assert str(failure) == "the judge's reply was unreadable 3 times: its score is 7, not a number from 0 to 1"
    assert (len(calls), usage.calls, usage.input_tokens) == (4, 3, 300)
    assert calls[0].prompt != calls[1].prompt


def test_a_cut_reply_is_asked_again_with_more_room_which_later_items_keep():
    def thinker(call):
        enough = call.body["max_tokens"] > 2000
        return completion('{"score": 1}', tokens=(9, 2000)) if enough else completion(None, "length")

    score, calls, _ = grade(thinker, times=2)
    assert (score, [call.body["max_tokens"] for call in calls]) == (1, [1024, 4096, 4096])
    assert "cut at the limit of 16384 tokens" in str(grade(completion('{"score": 1}', "length"))[0])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: error(400, "Too long", code="context_length_exceeded"), "longer than the judge's window"),
        (
            lambda _: error(400, "The maximum context length is 4096. Lower max_tokens"),
            "longer than the judge's window",
        ),
        (lambda _: error(400, "Try increasing it", type="exceed_context_size_error"), "longer than the judge's window"),
        (lambda _: error(400, "prompt is too long: 300000 tokens"), "longer than the judge's window"),
        (completion('{"score": 1}', tokens=(2050, 5)), "longer than the judge's window: it read 2050 tokens"),
        ({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, "declined to score: content_filter"),
        ({"choices": [{"message": {"content": None, "refusal": "I can't."}}]}, "declined to score: I can't."),
        (lambda _: error(400, "Filtered", code="content_filter"), "HTTP 400: Filtered"),
        (lambda _: error(404, "No such model"), "HTTP 404: No such model"),
        (lambda _: error(500, "Never", {"x-should-retry": "false"}), "HTTP 500: Never"),
        ({"error": {"message": "Upstream"}}, "reported an error: Upstream"),
        ({"choices": []}, "not a chat completion"),
    ],
)
def test_what_asking_again_cannot_mend_is_a_metric_error_at_once(reply, cause):
    failure, calls, _ = grade(reply, prompt="긴 문서입니다. " * 1000)
    assert (type(failure), len(calls)) == (CallFailed, 1)
    assert cause in str(failure)


def test_a_long_prompt_that_was_read_whole_is_scored():
    assert grade(completion('{"score": 1}', tokens=(4096, 5)), prompt="word " * 3500)[0] == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: error(401, "Incorrect API key"), "refused the key"),
        (lambda _: error(400, "API key not valid. Please pass a valid API key."), "refused the key"),
        (lambda _: error(429, "You exceeded your quota", type="insufficient_quota"), "has no quota left"),
        (lambda _: error(429, "Limit", code="project_spend_limit_exceeded"), "has no quota left"),
        (lambda _: error(429, "Limit", details={"error_code": "enforced_spend_limit_reached"}), "has no quota left"),
        (lambda _: error(400, "Your credit balance is too low"), "has no quota left"),
        (lambda _: error(402, "Pay"), "has no quota left"),
        (lambda _: error(429, "Tomorrow", {"retry-after": "86400"}), "asks for a wait of 86,400 s"),
    ],
)
def test_a_wrong_key_or_a_spent_quota_ends_the_run_at_once(reply, cause):
    failure, calls, _ = grade(reply)
    assert (type(failure), len(calls)) == (Halt, 1)
    assert f"The judge 'main' {cause}" in str(failure)
