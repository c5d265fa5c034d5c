"""Usable judge replies, by a hash of the whole request."""

import asyncio
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..models.connections import Judge
from ..models.items import Score
from ..models.tables import judge_cache
from .recorder import Rows
from .site import Site

_KEYS_AT_ONCE = 500
_BY_KEY = judge_cache.select().where(judge_cache.c.key.in_(sa.bindparam("keys", expanding=True)))


class JudgeCache:
    """Look-ups that arrive while a query is under way share the next one."""

    def __init__(self, site: Site, unwritten: Rows) -> None:
        self._site = site
        self._unwritten = unwritten
        self._keys: list[str] = []
        self._next: asyncio.Task[dict[str, Any]] | None = None
        self._lock = asyncio.Lock()

    async def get(self, key: str, days: int) -> Score | None:
        self._keys.append(key)
        self._next = self._next or asyncio.create_task(self._look_up())
        row = (await asyncio.shield(self._next)).get(key)
        if row is None or self._site.now() - row.created_at > timedelta(days=days):
            return None
        return Score(row.value, row.reasoning)

    def put(self, key: str, score: Score) -> None:
        row = {"key": key, "value": score.value, "reasoning": score.reasoning, "created_at": self._site.now()}
        self._unwritten.append(row)

    async def _look_up(self) -> dict[str, Any]:
        async with self._lock:
            keys, self._keys, self._next = self._keys, [], None
            return await asyncio.to_thread(self._read, keys)

    def _read(self, keys: list[str]) -> dict[str, Any]:
        with self._site.reading() as connection:
            parts = (keys[start : start + _KEYS_AT_ONCE] for start in range(0, len(keys), _KEYS_AT_ONCE))
            return {row.key: row for part in parts for row in connection.execute(_BY_KEY, {"keys": part})}


def drop_expired(site: Site, connection: sa.Connection, judges: Iterable[Judge]) -> None:
    days = max((judge.cache_days for judge in judges), default=0)
    if days:
        connection.execute(judge_cache.delete().where(judge_cache.c.created_at < site.now() - timedelta(days=days)))
