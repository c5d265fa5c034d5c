"""A BM25 search over the help centre of a fictional houseplant shop: a real workflow to try Qualgate on."""

import argparse
import json
import math
import os
import re
import socket
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import ClientError, ClientSession, web

TRACING = web.AppKey("tracing", dict[str, str])

K1, B = 1.2, 0.75  # Lucene's defaults, as is the IDF formula below.
# In a small corpus these are rare enough for IDF to mistake them for keywords.
STOP_WORDS = re.compile(
    r"\b(a|an|the|and|or|but|if|so|as|at|by|for|from|in|of|on|to|with|am|is|are|was|were|be|do|does|did|has|have|had"
    r"|can|will|i|me|my|we|us|our|you|your|it|its|they|this|that|how|what|when|where|which|who|why)\b"
)


def tokenise(text: str) -> list[str]:
    text = STOP_WORDS.sub(" ", unicodedata.normalize("NFC", text).lower())
    # Korean attaches particles and endings to words, so whole words would rarely match.
    bigrams = [run[i : i + 2] for run in re.findall("[가-힣]+", text) for i in range(max(len(run) - 1, 1))]
    return re.findall(r"[^\W_가-힣]+", text) + bigrams


class Index:
    def __init__(self, articles: list[dict[str, str]], indexed_words: int | None) -> None:
        self.articles = articles
        self.indexed_words = indexed_words
        tokenised = [tokenise(" ".join(article["text"].split()[:indexed_words])) for article in articles]
        mean_length = sum(map(len, tokenised)) / max(len(tokenised), 1)
        self.postings: dict[str, dict[int, float]] = defaultdict(dict)
        for position, tokens in enumerate(tokenised):
            for token, count in Counter(tokens).items():
                damping = K1 * (1 - B + B * len(tokens) / mean_length)
                self.postings[token][position] = count / (count + damping)

    def idf(self, token: str) -> float:
        matches = len(self.postings.get(token, {}))
        return math.log(1 + (len(self.articles) - matches + 0.5) / (matches + 0.5))

    def search(self, question: str) -> list[dict[str, str]]:
        scores: dict[int, float] = defaultdict(float)
        for token in tokenise(question):
            idf = self.idf(token)
            for position, weight in self.postings.get(token, {}).items():
                scores[position] += idf * weight
        return [self.articles[position] for position in sorted(scores, key=lambda p: (-scores[p], p))[:3]]

    def best_sentence(self, question: str, text: str) -> str:
        asked = set(tokenise(question))
        sentences = re.split(r"(?<=[.!?])\s+", text)
        # Set order varies between processes; fsum keeps it from deciding ties.
        return max(sentences, key=lambda sentence: math.fsum(map(self.idf, asked.intersection(tokenise(sentence)))))


async def read_body(request: web.Request, text_field: str) -> dict[str, Any]:
    try:
        body = json.loads(await request.read())
    except ValueError:
        raise web.HTTPBadRequest(text="The body is not valid JSON.") from None
    if not isinstance(body, dict) or not isinstance(body.get(text_field), str):
        raise web.HTTPBadRequest(text=f'The body must be a JSON object with a string "{text_field}".')
    return body


async def send_trace(to: dict[str, str], question: str, answer: str, documents: list[Any]) -> None:
    """A real application would send it in the background, or use OpenTelemetry."""
    trace = {
        "workflow": "help-centre",
        "question": question,
        "answer": answer,
        "contexts": [each["text"] for each in documents],
    }
    async with ClientSession(headers={"authorization": f"Bearer {to['token']}"}) as session:
        with suppress(ClientError):
            await session.post(f"{to['url']}/api/traces", json=trace)


def create_app(
    articles: list[dict[str, str]], indexed_words: int | None = None, on_alert: Callable[[Any], None] = print
) -> web.Application:
    """It also stands in for the team's alert receiver."""
    revision, index = "v1", Index(articles, indexed_words)

    async def ask(request: web.Request) -> web.Response:
        question = (await read_body(request, "question"))["question"]
        documents = index.search(question)
        answer = index.best_sentence(question, documents[0]["text"]) if documents else ""
        if request.app[TRACING] and "x-qualgate-evaluation" not in request.headers:
            await send_trace(request.app[TRACING], question, answer, documents)
        return web.json_response({"answer": answer, "documents": documents})

    async def describe(_: web.Request) -> web.Response:
        definition = {"indexed_words": index.indexed_words}
        return web.json_response({"revision": revision, "ready": True, "definition": definition})

    async def deploy(request: web.Request) -> web.Response:
        nonlocal revision, index
        body = await read_body(request, "revision")
        words = body.get("indexed_words")
        if words is not None and (type(words) is not int or words < 1):  # isinstance would let true through.
            raise web.HTTPBadRequest(text='"indexed_words" must be a positive integer or null.')
        revision, index = body["revision"], Index(articles, words)
        return await describe(request)

    async def alert(request: web.Request) -> web.Response:
        on_alert(await read_body(request, "message"))
        return web.Response(text="ok")

    app = web.Application()
    app[TRACING] = (
        {"url": url, "token": os.environ["QUALGATE_TOKEN"]} if (url := os.environ.get("QUALGATE_URL")) else {}
    )
    app.router.add_post("/alerts", alert)
    app.add_routes([web.post("/ask", ask), web.get("/revision", describe), web.post("/deploy", deploy)])
    return app


def read_articles(path: Path) -> list[dict[str, str]]:
    rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    return [{"id": str(row["id"]), "text": str(row["text"])} for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8700, help="0 picks a free port (default: 8700)")
    default_articles = Path(__file__).with_name("articles.jsonl")
    parser.add_argument("--articles", type=Path, default=default_articles, metavar="FILE.jsonl", help="what to search")
    parser.add_argument("--indexed-words", type=int, metavar="N", help="index only the first N words of each article")
    args = parser.parse_args()
    if args.indexed_words is not None and args.indexed_words < 1:
        parser.error("--indexed-words must be at least 1")
    try:
        app = create_app(read_articles(args.articles), args.indexed_words)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f'cannot read {args.articles} as JSON lines with "id" and "text": {error}')
    try:
        listener = socket.create_server(("127.0.0.1", args.port))
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {args.port}, choose another with --port: {error}")
    banner = f"Help centre listening on http://127.0.0.1:{listener.getsockname()[1]}"
    # aiohttp calls `print` once it is serving and handling signals.
    web.run_app(app, sock=listener, access_log=None, print=lambda _: print(banner, flush=True))


if __name__ == "__main__":
    main()
