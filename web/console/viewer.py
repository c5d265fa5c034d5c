"""How one person wants things shown: in which language, time zone and theme."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from fastapi import Request

from ...clients.translation import translated, worded
from ...models.errors import BadInput
from .words import WORDS


@dataclass(frozen=True)
class Viewer:
    language: str
    zone: ZoneInfo
    theme: str

    @classmethod
    def of(cls, request: Request) -> Self:
        """The page's script keeps all three in cookies."""
        chosen, zone = request.cookies, ZoneInfo("UTC")
        with suppress(KeyError, ValueError, OSError):
            zone = ZoneInfo(chosen["qualgate_zone"])
        language = chosen.get("qualgate_language") or request.headers.get("accept-language", "")[:2]
        theme = chosen.get("qualgate_theme", "")
        return cls("ko" if language == "ko" else "en", zone, theme if theme in ("light", "dark") else "system")

    def say(self, text: str, *values: object) -> str:
        return worded(text, self.language, *values)

    def count(self, number: int, one: str, many: str) -> str:
        return self.say(one if number == 1 else many, f"{number:,}")

    def word(self, code: str) -> str:
        return self.say(WORDS[code]) if code in WORDS else code

    def message(self, text: str | None) -> str:
        return translated(text or "", self.language)

    def time(self, stamp: str | None, form: str = "%Y-%m-%d %H:%M") -> str:
        return datetime.fromisoformat(stamp).astimezone(self.zone).strftime(form) if stamp else "–"

    def span(self, first: date | None, last: date | None) -> tuple[datetime | None, datetime | None]:
        """From the start of the first day to the end of the last."""
        if any(day and not 1970 < day.year < 9000 for day in (first, last)):
            raise BadInput("The year is out of range.")
        if first and last and first > last:
            raise BadInput("The first day is after the last.")
        days = first, last and last + timedelta(days=1)
        start, end = (day and datetime.combine(day, time(), self.zone).astimezone(UTC) for day in days)
        return start, end
