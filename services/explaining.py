"""What changed between a degraded run and its baseline."""

from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..decisions.definitions import difference, masked_text
from ..decisions.suspects import fallen_categories, stages
from ..models.tables import definitions
from .access import owner_of
from .history import Report, Run
from .site import Site

_CALLING = ("url", "method", "preset", "model", "request", "answer", "contexts", "sources", "stream")


def what_changed(site: Site, connection: sa.Connection, runs: tuple[Run, Run], dossier: Report) -> dict[str, Any]:
    found = {
        "stages": stages(dossier),
        "categories": fallen_categories(dossier),
        "definition_diff": [],
        "settings_diff": [],
    }
    if not all(may(site.actor, "read", owner_of(connection, "workflows", run.workflow)) for run in runs):
        return found | {"definition": "hidden"}
    hashes = [run.definition_hash for run in runs]
    texts = {
        row.hash: row.text for row in connection.execute(definitions.select().where(definitions.c.hash.in_(hashes)))
    }
    state = "same" if hashes[0] and hashes[0] == hashes[1] else "unknown"
    if len(texts) == 2:
        found["definition_diff"] = difference(*(texts[each] for each in hashes))
        state = "changed" if found["definition_diff"] else "masked"
    settings = (masked_text({key: run.plan["workflow"].get(key) for key in _CALLING}) for run in runs)
    return found | {"definition": state, "settings_diff": difference(*settings)}
