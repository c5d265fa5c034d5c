"""Where an evaluator is used, and the versions that it has had."""

from collections import Counter
from typing import Any

from ..decisions.access import may
from ..metrics.evaluators import template_names
from ..models.config import Config
from ..models.trace_tables import evaluator_versions
from .editing import read_entry
from .listing import fields_of
from .settings import stored_config
from .site import Site


def evaluator_usage(site: Site, name: str) -> dict[str, Any]:
    """Its versions, newest first, and the rules that use it. Those that the actor may not see are counted."""
    config = stored_config(site)
    if name not in template_names() or name in config.evaluators:
        read_entry(site, "evaluators", name)
    users = {key: rule for key, rule in config.all_rules().items() if rule.evaluator == name}
    seen = [key for key, rule in users.items() if may(site.actor, "read", config.workflows[rule.workflow].group)]
    query = (
        evaluator_versions.select()
        .where(evaluator_versions.c.name == name)
        .order_by(evaluator_versions.c.number.desc())
    )
    with site.reading() as connection:
        versions = [fields_of(row) for row in connection.execute(query)]
    suites = [key for key, suite in config.suites.items() if name in suite.evaluators()]
    open_suites = [key for key in suites if may(site.actor, "read", config.suites[key].group)]
    hidden = {"hidden_rules": len(users) - len(seen), "hidden_suites": len(suites) - len(open_suites)}
    return {"versions": versions if name in config.evaluators else [], "rules": seen, "suites": open_suites, **hidden}


def evaluator_counts(config: Config) -> Counter[str]:
    """How many rules and suites use each."""
    rules = (rule.evaluator for rule in config.all_rules().values() if rule.evaluator)
    return Counter(rules) + Counter(name for suite in config.suites.values() for name in suite.evaluators())
