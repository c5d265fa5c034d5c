"""Load and faults, against a server on loopback and on a clock that jumps."""

import asyncio
import os
import random
from contextlib import aclosing
from dataclasses import dataclass

import pytest
from qualgate.clients import http
from qualgate.clients.remote import Remote
from qualgate.models.connections import Connection
from qualgate.models.errors import CallFailed, Halt
from support.clock import now, run_in_virtual_time
from support.fakes import Services, error, in_turn, serve_in_thread
from support.tls import server_context


@dataclass
class Load:
    services: Services
    lost: int = 0
    halt: str = ""
    seconds: float = 0

    @property
    def calls(self):
        return self.services.count("app")


async def call_many(services, url, items, **settings):
    result, url = Load(services), http.parse_url(url)

    async def one(number):
        try:
            await remote.call(lambda: remote.send("POST", url, {}, f"item {number}"))
        except CallFailed:
            result.lost += 1

    async with aclosing(Remote("service", Connection(**settings), url)) as remote:
        try:
            async with asyncio.TaskGroup() as group:
                for number in range(items):
                    group.create_task(one(number))
        except* Halt as halts:
            result.halt = str(halts.exceptions[0])
    result.seconds = now()
    return result


def load(handler, items, **settings):
    async def main():
        async with Services().serving() as services:
            services.handlers["app"] = lambda call: handler(call, services)
            return await call_many(services, f"{services.url}/app", items, **settings)

    random.seed(0)
    return run_in_virtual_time(main())


async def answer_in(seconds):
    await asyncio.sleep(seconds)
    return {}


def test_it_reaches_64_at_once_and_no_more():
    result = load(lambda *_: answer_in(1), 600)
    assert (result.lost, result.calls, result.services.peak["app"]) == (0, 600, 64)
    assert result.seconds < 14


def test_concurrency_and_rate_are_ceilings():
    assert load(lambda *_: answer_in(1), 50, concurrency=7).services.peak["app"] == 7
    assert load(lambda *_: {}, 41, rate=2).seconds == pytest.approx(20, abs=1)


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("capacity", [1, 5, 11])
def test_a_service_with_few_slots_loses_no_item_and_gets_no_storm(capacity, status):
    def limited(_, services):
        return error(status, headers={"retry-after": "1"}) if services.busy["app"] > capacity else answer_in(1)

    result = load(limited, 300)
    assert (result.lost, result.halt) == (0, "")
    assert result.calls < 300 * 1.3
    assert result.seconds < 1.6 * 300 / capacity


def test_a_slow_server_that_queues_is_not_driven_into_timeouts():
    slots, chance = asyncio.Semaphore(4), random.Random(1)

    async def queueing(*_):
        async with slots:
            return await answer_in(20 * chance.lognormvariate(0, 0.4))

    result = load(queueing, 80)
    assert (result.lost, result.calls) == (0, 80)


def test_a_slow_service_with_room_still_gets_64_at_once():
    assert load(lambda *_: answer_in(20), 400).services.peak["app"] == 64


def test_flaky_errors_are_retried_without_slowing_down():
    chance = random.Random(1)
    result = load(lambda *_: error(503) if chance.random() < 0.05 else answer_in(1), 600)
    assert (result.lost, result.services.peak["app"]) == (0, 64)


def test_retries_are_bounded_and_obey_retry_after():
    assert load(lambda *_: error(500), 1).calls == 5
    assert load(lambda *_: error(500), 1, retries=0).calls == 1
    assert load(lambda *_: error(400), 1).calls == 1
    handler = in_turn(lambda _: error(429, headers={"retry-after": "20"}), {})
    assert 20 <= load(lambda call, _: handler(call), 1).seconds < 26


def test_a_retry_after_a_timeout_gives_one_result():
    handler = in_turn(lambda _: answer_in(10), {})
    result = load(lambda call, _: handler(call), 1, timeout=5)
    assert (result.lost, result.calls) == (0, 2)


@pytest.mark.parametrize("status", [500, 503, 429])
def test_thirty_seconds_of_nothing_but_failures_end_the_run(status):
    result = load(lambda *_: error(status, "Down"), 500)
    assert result.halt == f"The service has only failed for 30 s: HTTP {status}: Down"
    assert 30 <= result.seconds < 32
    assert result.calls < 100


@pytest.mark.parametrize("status", [502, 503])
def test_a_shorter_outage_loses_nothing(status):
    result = load(lambda *_: error(status) if 5 < now() < 25 else answer_in(1), 600)
    assert (result.lost, result.halt) == (0, "")
    assert result.seconds < 60


def test_a_quota_that_resets_each_minute_is_waited_for():
    def per_minute(_, services):
        wait = 60 - now()
        return error(429, headers={"retry-after": str(wait)}) if services.count("app") > 50 and wait > 0 else {}

    result = load(per_minute, 200)
    assert (result.lost, result.halt) == (0, "")


@pytest.mark.parametrize(
    "bad", [lambda: error(500), lambda: error(403), lambda: answer_in(1000)], ids=["500", "403", "hang"]
)
def test_a_few_items_that_always_fail_do_not_end_the_run(bad):
    result = load(lambda call, _: bad() if call.number % 25 == 0 else answer_in(1), 300, timeout=40)
    assert (result.lost, result.halt) == (12, "")


def test_a_service_that_forbids_everything_has_refused_the_key():
    result = load(lambda *_: error(403), 500)
    assert "refused the key" in result.halt
    assert result.calls < 30


def test_the_proxy_settings_are_obeyed(services):
    proxy = Services()
    proxy.handlers["app"] = services.handlers["app"] = lambda _: {}
    with serve_in_thread(proxy):
        os.environ["http_proxy"] = proxy.url
        asyncio.run(call_many(services, f"{services.url}/app", 1))
        assert (proxy.count("app"), services.count("app")) == (1, 0)
        os.environ["no_proxy"] = "127.0.0.1"
        asyncio.run(call_many(services, f"{services.url}/app", 1))
        assert (proxy.count("app"), services.count("app")) == (1, 1)


def test_a_private_certificate_is_refused_until_it_is_trusted(tmp_path):
    (tls, certificate), services = server_context(tmp_path), Services()
    with serve_in_thread(services, tls):
        assert "certificate is not trusted" in asyncio.run(call_many(services, f"{services.url}/app", 1)).halt
        os.environ["SSL_CERT_FILE"] = str(certificate)
        http._trust.cache_clear()
        result = asyncio.run(call_many(services, f"{services.url}/app", 1))
    http._trust.cache_clear()
    assert (result.halt, result.lost, result.calls) == ("", 0, 1)
