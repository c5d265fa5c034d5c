"""Follows the scores of a run that is to stop as soon as it has failed."""

import sqlalchemy as sa

from ..decisions.fail_fast import Prospects
from ..decisions.statistics import mean
from ..models.plan import Plan
from .baselines import baseline_of
from .history import Run
from .measuring import measured_in


class Watch:
    def __init__(self, connection: sa.Connection, run: Run, plan: Plan) -> None:
        baseline = baseline_of(connection, run, plan)
        self._plan = plan
        self._prospects = {name: Prospects(measured_in(connection, run, plan, name, baseline)) for name in plan.metrics}
        self._repeats: dict[tuple[str, str], list[float | None]] = {}

    def has_failed(self, metric: str, item: str, score: float | None) -> bool:
        """After one more result. None is an error."""
        (scores := self._repeats.setdefault((metric, item), [])).append(score)
        if len(scores) < self._plan.metrics[metric].repeats:
            return False
        del self._repeats[metric, item]
        values = [score for score in scores if score is not None]
        self._prospects[metric].add(item, mean(values) if len(values) == len(scores) else None)
        return bool(self._prospects[metric].lost())
