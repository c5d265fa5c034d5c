"""Writes a run's results in batches, and renews its lease with each write."""

import asyncio
import time
from typing import Any

from sqlalchemy.exc import OperationalError

from ..models.tables import answers, judge_cache, scores
from .database import insert_new, upsert
from .leases import LEASE
from .ownership import update_run
from .site import Site

FLUSH_SECONDS = 0.1
HEARTBEAT_SECONDS = 1

Rows = list[dict[str, Any]]


class Recorder:
    def __init__(self, site: Site, run_id: int, attempt: int) -> None:
        self._site = site
        self._run_id = run_id
        self._attempt = attempt
        self._lock = asyncio.Lock()
        self._last_write = time.monotonic()
        self.answers: Rows = []
        self.scores: Rows = []
        self.cache: Rows = []
        self.stored: dict[str, int] = {}
        """`answers_done` and `scores_done`, once the run has started."""

    async def flush(self) -> None:
        """Returns when all that was added before the call is committed."""
        # Shielded: a write that is under way in its thread must finish here too, or its rows would be counted twice.
        await asyncio.shield(self._flush())

    async def tick(self) -> None:
        """Write what has gathered. A database that is away for less than the lease costs nothing."""
        await asyncio.sleep(FLUSH_SECONDS)
        try:
            await self.flush()
        except OperationalError:
            if time.monotonic() - self._last_write > LEASE.total_seconds():
                raise

    async def _flush(self) -> None:
        async with self._lock:
            taken = self.answers[:], self.scores[:], self.cache[:]
            if not any(taken) and time.monotonic() - self._last_write < HEARTBEAT_SECONDS:
                return
            added = {"answers_done": len(taken[0]), "scores_done": len(taken[1])}
            stored = {name: count + added[name] for name, count in self.stored.items()}
            await asyncio.to_thread(self._write, stored, *taken)
            self.stored |= stored
            self._last_write = time.monotonic()
            for rows, written in zip((self.answers, self.scores, self.cache), taken, strict=True):
                del rows[: len(written)]

    def _write(self, stored: dict[str, int], answer_rows: Rows, score_rows: Rows, cache_rows: Rows) -> None:
        with self._site.writing() as connection:
            now = self._site.now()
            active = {"active_at": now} if stored else {}
            update_run(connection, self._run_id, self._attempt, lease_until=now + LEASE, **active, **stored)
            insert_new(connection, answers, answer_rows)
            insert_new(connection, scores, score_rows)
            # In one order, so that two runs that write the same keys cannot deadlock.
            upsert(connection, judge_cache, sorted(cache_rows, key=lambda row: row["key"]))
