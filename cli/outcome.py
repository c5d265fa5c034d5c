"""What a command does with a run that has ended: it prints it, writes its files, and exits with its code."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

from ..decisions.exit_codes import exit_code
from ..decisions.wording import Report
from ..models.results import Verdict
from .terminal import say_json
from .verdict import ReportFiles, show_report

if TYPE_CHECKING:
    from ..services.site import Site

WORST_SHOWN = 3


@dataclass(frozen=True)
class Output:
    as_json: bool = False
    files: ReportFiles = field(default_factory=ReportFiles.at)
    items: int = WORST_SHOWN
    of_every_metric: bool = False
    by: list[str] | None = None

    def give(self, report: Report, dossier: Callable[[int], Report], links: Sequence[str] = ()) -> None:
        """`dossier` takes how many items are needed, and is not called for JSON alone."""
        needed = self.files.paths or self.by or not self.as_json
        whole = dossier(max(self.items, self.files.items)) if needed else report
        self.files.write(whole)
        if self.as_json:
            say_json(whole if self.by else report)
        else:
            show_report(whole, self.items, self.of_every_metric, links)

    def give_stored(self, site: "Site", report: Report) -> None:
        from ..services.dossiers import Depth, dossier
        from ..services.history import console_link
        from ..services.leases import SERVE, live_lease

        with site.reading() as connection:
            served = live_lease(site, connection, SERVE)
        where = f"{served.info['ui_url']}/runs/flow-run/" if served else ""
        links = [f"Prefect flow run: {where}{report['flow_run_id']}"] if report["flow_run_id"] else []
        links += [f"In the console: {link}"] if served and (link := console_link(site, report["id"])) else []
        only_failed = not (self.of_every_metric or self.files.paths)
        self.give(report, lambda items: dossier(site, report["id"], Depth(items, self.by, only_failed)), links)


def exit_with(report: Report, allow_no_baseline: bool) -> NoReturn:
    wants_baseline = (check["wants_baseline"] for check in report["checks"])
    sys.exit(exit_code(Verdict(report["verdict"]), wants_baseline, allow_no_baseline))
