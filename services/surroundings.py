"""What every page shows around its own content, and the names that its forms offer."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..metrics.evaluators import template_names
from ..models.access import GroupRole
from ..models.config import Config
from ..models.tables import alerts
from .alerts import visible_alerts
from .score_queue import over_budget
from .settings import stored_settings
from .site import Site
from .site_values import PAUSE, site_value


@dataclass(frozen=True)
class Surroundings:
    _site: Site
    _config: Config
    pause: dict[str, Any] | None
    open_alerts: int
    _spent: list[str]

    @property
    def over_budget(self) -> list[str]:
        return [name for name in self._spent if name in self.names("workflows")]

    def hidden(self, kind: str) -> int:
        return len(getattr(self._config, kind)) - len(self.names(kind))

    def names(self, kind: str, role: GroupRole = "read") -> list[str]:
        """Of the entries that the actor has this role on."""
        config, actor = self._config, self._site.actor
        if kind == "groups":
            return sorted(name for name in config.group_names() if may(actor, role, name))
        own = [name for name in getattr(config, kind) if may(actor, role, config.owner(kind, name))]
        return list(dict.fromkeys((*own, *template_names()))) if kind == "evaluators" else own


def surroundings(site: Site) -> Surroundings:
    still_open = (
        sa.select(sa.func.count()).select_from(alerts).where(alerts.c.open_for.is_not(None), visible_alerts(site))
    )
    with site.reading() as connection:
        config = stored_settings(connection).config
        return Surroundings(
            site,
            config,
            site_value(connection, PAUSE),
            connection.scalar(still_open) or 0,
            over_budget(site, connection, config),
        )
