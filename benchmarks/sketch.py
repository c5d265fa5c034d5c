"""Roughly the floor: two stages of 64 calls with a queue between them, and rows stored in batches. No retries."""

import asyncio
import csv
import json
import sys
from pathlib import Path

import sqlalchemy as sa
from httpx_aiohttp import HttpxAiohttpClient

AT_ONCE = 64


async def main(url: str) -> None:
    items = iter(csv.DictReader(Path("golden.csv").read_text().splitlines()))  # noqa: ASYNC240
    table = sa.Table("scores", sa.MetaData(), sa.Column("answer", sa.Text), sa.Column("score", sa.Double))
    table.create(engine := sa.create_engine("sqlite:///sketch.db"))
    answers: asyncio.Queue[tuple[str, str] | None] = asyncio.Queue()
    rows: list[dict[str, object]] = []

    def store() -> None:
        with engine.begin() as connection:
            connection.execute(table.insert(), rows)
        rows.clear()

    async def ask(client: HttpxAiohttpClient) -> None:
        for item in items:
            reply = await client.post("/app", json={"question": item["question"]})
            answers.put_nowait((reply.json()["answer"], item["answer"]))

    async def judge(client: HttpxAiohttpClient) -> None:
        while pair := await answers.get():
            if len(rows) >= 200:
                store()
            body = {"model": "stub", "messages": [{"role": "user", "content": "Does {} agree with {}".format(*pair)}]}
            said = (await client.post("/v1/chat/completions", json=body)).json()["choices"][0]["message"]["content"]
            rows.append({"answer": pair[0], "score": json.loads(said)["score"]})

    async with HttpxAiohttpClient(base_url=url) as app, HttpxAiohttpClient(base_url=url) as model:
        judging = asyncio.gather(*(judge(model) for _ in range(AT_ONCE)))
        await asyncio.gather(*(ask(app) for _ in range(AT_ONCE)))
        for _ in range(AT_ONCE):
            answers.put_nowait(None)
        await judging
    if rows:
        store()
    with engine.connect() as connection:
        print(connection.scalar(sa.select(sa.func.avg(table.c.score))))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
