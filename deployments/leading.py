"""Which `serve` runs the loops. The others answer requests, and take over when its lease runs out."""

import asyncio
import logging
import time

from ..services.leases import LEASE, SERVE, drop_lease, take_lease, this_process
from ..services.site import Site

log = logging.getLogger(__name__)


class Leadership:
    def __init__(self, site: Site, ui_url: str) -> None:
        self._site = site
        self._me = this_process()
        self._ui_url = ui_url
        self._until = 0.0
        self.prefect_answers = False

    def leads(self) -> bool:
        return time.monotonic() < self._until

    async def renew(self) -> bool:
        began, led = time.monotonic(), self.leads()
        info = {"ui_url": self._ui_url, "prefect": self.prefect_answers, "config": str(self._site.config.resolve())}
        taken = await asyncio.to_thread(take_lease, self._site, SERVE, self._me, info)
        self._until = began + LEASE.total_seconds() if taken else 0
        if taken != led:
            log.info("This process %s the loops", "runs" if taken else "no longer runs")
        return taken

    def step_down(self) -> None:
        drop_lease(self._site, SERVE, self._me)
