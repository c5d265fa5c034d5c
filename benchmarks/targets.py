"""A workflow and a judge with known results, to time tools against. One answer in ten is wrong."""

import argparse
import asyncio
import json
import random
import time
from collections import Counter
from typing import Any

from aiohttp import web

CAPACITY = 64
LONG = " 주문하신 화분은 결제 후 영업일 기준 이틀 안에 안전하게 포장해 발송합니다." * 25


def create_app(milliseconds: float) -> web.Application:
    served: Counter[str] = Counter()
    busy: Counter[str] = Counter()
    deployed = {"revision": "r1", "ready": True}
    chance = random.Random(1)

    async def serve(name: str, body: dict[str, Any]) -> web.Response:
        if milliseconds:
            if busy[name] >= CAPACITY:
                return web.json_response({"error": {"message": "Slow down"}}, status=429, headers={"Retry-After": "1"})
            busy[name] += 1
            await asyncio.sleep(milliseconds / 1000 * chance.lognormvariate(-0.125, 0.5))
            busy[name] -= 1
        served[f"{name}_ok"] += 1
        served.setdefault(f"first_call_to_{deployed['revision']}", time.time_ns())
        return web.json_response(body)

    async def workflow(request: web.Request) -> web.Response:
        number = int("".join(filter(str.isdigit, (await request.json())["question"])))
        answer = f"Item {number} is {'mistaken' if number % 10 == 0 else f'value-{number}'}."
        return await serve("app", {"answer": answer + LONG * (request.path == "/long")})

    async def judge(request: web.Request) -> web.Response:
        right = "is mistaken" not in await request.text()
        content = json.dumps({"reasoning": "Checked.", "reason": "Checked.", "score": int(right), "pass": right})
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
        usage = {"prompt_tokens": 200, "completion_tokens": 10, "total_tokens": 210}
        return await serve("judge", {"choices": [choice], "usage": usage})

    async def stats(_: web.Request) -> web.Response:
        return web.json_response(served)

    async def revision(request: web.Request) -> web.Response:
        deployed.update(await request.json() if request.can_read_body else {})
        return web.json_response(deployed)

    app = web.Application()
    app.router.add_route("*", "/revision", revision)
    app.router.add_post("/long", workflow)
    app.add_routes([web.post("/app", workflow), web.post("/v1/chat/completions", judge), web.get("/stats", stats)])
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--ms", type=float, default=0, help="mean latency; with it, each takes 64 calls at once")
    options = parser.parse_args()
    web.run_app(create_app(options.ms), host="127.0.0.1", port=options.port, access_log=None, print=None, backlog=2048)
