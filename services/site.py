"""Where one installation keeps its things, what time it is there, and who is acting on it."""

import getpass
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from ..models.access import Actor
from ..models.errors import BadInput
from .database import open_database, write_transaction

CONFIG = "qualgate.yaml"
SYSTEM = Actor("qualgate", admin=True)
PREFECT = Actor("prefect", admin=True)


def _operator() -> Actor:
    """Whoever can open the database may do anything."""
    try:
        return Actor(f"local:{getpass.getuser()}", admin=True)
    except (KeyError, OSError):  # A container's user may have no name.
        return Actor("local", admin=True)


@dataclass
class Site:
    config: Path
    home: Path
    database_url: str | None = None
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    actor: Actor = field(default_factory=_operator)

    @classmethod
    def at(cls, config: Path | None = None, environment: Mapping[str, str] = os.environ) -> Self:
        config = config or Path(environment.get("QUALGATE_CONFIG") or CONFIG)
        home = Path(environment.get("QUALGATE_HOME") or config.parent / ".qualgate").expanduser()
        return cls(config, home, environment.get("QUALGATE_DATABASE_URL") or None)

    def acting_as(self, actor: Actor) -> Self:
        """The same site, on the same connections. Services check and record what its actor does."""
        site = copy(self)
        site.actor, site.engine = actor, self.engine
        return site

    @property
    def folder(self) -> Path:
        """What relative paths in the settings start from."""
        return self.config.parent

    @property
    def is_local(self) -> bool:
        return not self.database_url or self.database_url.startswith("sqlite")

    @property
    def applies_its_file(self) -> bool:
        """A site that was set up in the console, or restored, has none. A file that was named must be there."""
        return self.is_local and (self.is_new or self.config.exists() or self.config.name != CONFIG)

    @property
    def is_new(self) -> bool:
        """Whether nothing has been stored here yet, so that a command which only reads can leave it that way."""
        return not self.database_url and not self._database_file.exists()

    @property
    def _database_file(self) -> Path:
        return self.home.absolute() / "qualgate.db"

    def environment(self) -> dict[str, str]:
        """What makes another process find this site."""
        return {
            "QUALGATE_CONFIG": str(self.config.absolute()),
            "QUALGATE_HOME": str(self.home.absolute()),
            "QUALGATE_DATABASE_URL": self.database_url or "",
        }

    def make_home(self) -> Path:
        """Private and out of git, since it holds conversations and a login."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(self.home.iterdir()):
                (self.home / ".gitignore").write_text("*\n")
        except OSError as error:
            raise BadInput(f"{self.home}: cannot be used for Qualgate's state: {error.strerror}") from None
        return self.home

    @cached_property
    def engine(self) -> sa.Engine:
        if self.database_url:
            return open_database(self.database_url)
        self.make_home()
        return open_database(sa.URL.create("sqlite", database=str(self._database_file)))

    def reading(self) -> sa.Connection:
        return self.engine.connect()

    def writing(self) -> AbstractContextManager[sa.Connection]:
        return write_transaction(self.engine)
