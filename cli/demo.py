"""`qualgate demo`: a passing run, a bad change that is caught, and the fix."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..models.errors import Refused
from .serve import PREFECT_PORT, say_where, until_stopped
from .terminal import say

if TYPE_CHECKING:
    from ..services.site import Site

EXAMPLE = Path(__file__).parent.parent / "examples" / "help_centre"
EXAMPLE_PORT = 8700
POLICY = "help-centre"
_MARK = ".qualgate-demo"

# What is said, and what is deployed to the app before the run.
_ACTS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("Revision v1 is live. Its run becomes the baseline.", {"revision": "v1"}),
    ("Revision v2 saves memory by indexing only each article's first 8 words.", {"revision": "v2", "indexed_words": 8}),
    ("Revision v3 indexes whole articles again.", {"revision": "v3"}),
)


def demo(
    folder: Annotated[Path, typer.Option(help="Where the demo keeps its project.")] = Path("qualgate-demo"),
    stay: Annotated[
        bool | None, typer.Option("--stay/--exit", help="Keep the Prefect UI up afterwards.  [default: in a terminal]")
    ] = None,
) -> None:
    """See a bad change caught, on a small retrieval app. Needs no key and no network."""
    from ..services.site import Site

    if folder.exists() and not (folder / _MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise Refused(f"{folder} holds other things. Name another with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    # The demo must never write to a real database or Prefect server that the environment names.
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1"
    site = Site.at(folder / "qualgate.yaml", environment={})
    until_stopped(_tour(site, sys.stdin.isatty() and sys.stdout.isatty() if stay is None else stay))


async def _tour(site: "Site", stay: bool) -> None:
    import asyncio

    import httpx
    from aiohttp import web

    from ..deployments.following import follow
    from ..deployments.stack import free_port, running_stack
    from ..examples.help_centre.app import create_app, read_articles
    from ..services.history import report
    from ..services.project import load_project
    from ..services.queueing import Request, queue_run
    from .progress import progress_display
    from .verdict import show_report

    port = free_port(EXAMPLE_PORT)
    app = web.AppRunner(create_app(read_articles(EXAMPLE / "articles.jsonl"), None), access_log=None)
    await app.setup()
    await web.TCPSite(app, "127.0.0.1", port).start()
    say("A plant shop's help centre answers from 24 articles, in English and Korean. Qualgate asks it 48 questions.")
    say("Starting a Prefect server, which takes a moment the first time ...", "dim")
    try:
        async with running_stack(site, free_port(PREFECT_PORT)) as stack, httpx.AsyncClient() as client:
            _write_project(site, port)
            run_ids = []
            for number, (story, deploy) in enumerate(_ACTS, 1):
                say(f"\n{number}. {story}\n", "bold cyan")
                (await client.post(f"http://127.0.0.1:{port}/deploy", json=deploy)).raise_for_status()
                ticket = queue_run(site, Request(POLICY), load_project(site.config))
                with progress_display() as show:
                    run = await follow(site, ticket.run_id, show)
                run_ids.append(run.id)
                show_report(site, report(run), worst=2)
            say("\nWhere to look\n", "bold cyan")
            say(f"The project: {site.config}")
            say(f"The bad run's worst items: qualgate runs show {run_ids[1]} --config {site.config}")
            if stay:
                say_where(stack)
                say("Ctrl-C ends the demo.")
                await asyncio.Event().wait()
            say(f"The three flow runs in the Prefect UI: qualgate serve --config {site.config}")
    finally:
        await app.cleanup()


def _write_project(site: "Site", port: int) -> None:
    """Also ends any run that an interrupted demo left, which would otherwise be resumed in the middle of this one."""
    from ..services.recovery import cancel_run, unfinished_runs

    for run in unfinished_runs(site):
        cancel_run(site, run.id)
    shutil.copyfile(EXAMPLE / "golden.csv", site.folder / "golden.csv")
    settings = (EXAMPLE / "qualgate.yaml").read_text(encoding="utf-8")
    site.config.write_text(settings.replace(f":{EXAMPLE_PORT}", f":{port}"), encoding="utf-8")
