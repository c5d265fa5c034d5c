"""All of the console's routes."""

from . import (
    alerts,
    assets,
    evaluators,
    home,
    previews,
    requests,
    runs,
    scores,
    settings,
    sign_in,
    suites,
    trust,
    workflows,
)

CONSOLE = (
    *(
        each.pages
        for each in (home, workflows, requests, runs, suites, evaluators, scores, trust, alerts, settings, sign_in)
    ),
    *(sign_in.open_pages, sign_in.entering, sign_in.members, previews.members, previews.admin, assets.routes),
)
