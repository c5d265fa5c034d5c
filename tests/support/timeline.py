"""A project whose clock the test moves, with the steps that `serve` would take."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

from qualgate.clients.otlp import read_json
from qualgate.deployments.duties import deliver_notices, match_traces, poll_triggers, watch_rollouts
from qualgate.deployments.loops import Jobs
from qualgate.models.triggers import Deploy, DeployEvent
from qualgate.services.alerts import list_alerts, read_alert
from qualgate.services.attempt import run_directly
from qualgate.services.deploying import receive_deploys
from qualgate.services.draining import Drain
from qualgate.services.history import read_run, report
from qualgate.services.intake import store_spans
from qualgate.services.listing import Paging
from qualgate.services.project import load_project
from qualgate.services.queueing import Request, queue_run
from qualgate.services.recovery import unfinished_runs
from qualgate.services.rollouts import awaits_rollout
from qualgate.services.score_statistics import Scope, list_scores
from qualgate.services.settings import apply_alone
from qualgate.services.skips import list_skips

from .spans import otlp_json, rag

MONDAY = datetime(2027, 1, 4, tzinfo=UTC)


class _StrictJobs(Jobs):
    """Lets a job's error fail the test."""

    def __init__(self):
        self.jobs = []

    def start(self, name, job, *arguments):
        self.jobs.append(job(*arguments))


class Timeline:
    """Twenty items, of which `wrong` are answered wrongly, scored by exact match against a floor of 0.8."""

    def __init__(self, project):
        self.project, self.services, self.policy, self.now = project, project.services, project.policy, MONDAY
        project.golden(range(20))
        del project.metrics["correct"]
        self.services.wrong = ()
        self.criterion = {"metric": "exact"}
        self.policy |= {"criteria": [self.criterion], "alerts": {"channels": ["ops"]}, "triggers": {}}
        project.config["channels"] = {"ops": {"webhook": f"{self.services.url}/hook"}}
        self.site = project.site
        self.site.now = lambda: self.now

    def wait(self, **span):
        self.now += timedelta(**span)

    def apply(self):
        self.project.save()
        apply_alone(self.site, load_project(self.site.config))

    def duty(self, duty):
        async def do():
            await duty(self.site, jobs := _StrictJobs())
            await asyncio.gather(*jobs.jobs)

        asyncio.run(do())

    def send(self):
        self.duty(deliver_notices)

    def poll(self):
        self.apply()
        self.duty(poll_triggers)
        self.send()

    def probe(self, times=3, apart=1):
        for _ in range(times):
            self.wait(seconds=apart)
            self.duty(watch_rollouts)

    def queue(self, **request):
        self.apply()
        return queue_run(self.site, Request("shop-core", **request)).run_id

    def work(self):
        """Carry out every run that is ready."""
        ready = [run for run in unfinished_runs(self.site) if not awaits_rollout(run)]
        for run in ready:
            asyncio.run(run_directly(self.site, run.id, run.attempt))
        self.send()
        return [self.report(run.id) for run in ready]

    def run(self, wrong=None, **request):
        if wrong is not None:
            self.services.wrong = range(wrong) if isinstance(wrong, int) else wrong
        self.wait(seconds=1)
        self.queue(**request)
        return self.work()[0]

    def deploy(self, revision, key=None, happened_at=None, **said):
        self.apply()
        return receive_deploys(
            self.site, [DeployEvent("shop", Deploy(revision=revision, **said), "api", key, happened_at)]
        )

    def spans(self, spans):
        store_spans(self.site, read_json(json.dumps(otlp_json(spans)).encode()))

    def trace(self, number, **how):
        self.spans(rag(number, **how))

    def score(self, after=2):
        """Match what is ready, and score what is due. Returns all scores, oldest first."""
        self.wait(seconds=after)
        asyncio.run(match_traces(self.site))
        drain = Drain(self.site)
        asyncio.run(drain.run(0, 60, drain.score))
        return sorted(
            list_scores(self.site, Scope(period="all"), Paging(page_size=1000))["items"], key=lambda each: each["id"]
        )

    def report(self, run_id):
        return report(read_run(self.site, run_id))

    def alert(self, alert_id=1):
        return read_alert(self.site, alert_id)

    @property
    def alerts(self):
        return [alert["state"] for alert in reversed(list_alerts(self.site, Paging())["items"])]

    @property
    def told(self):
        return [body["why"] for body in self.services.hooked]

    @property
    def skips(self):
        return [(skip["reason"], skip["count"]) for skip in list_skips(self.site, Paging(sort="first_at"))["items"]]
