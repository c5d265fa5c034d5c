"""`qualgate demo`: three deploys. The second is bad and raises an alert, which the third resolves."""

import json
import os
import shutil
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..models.errors import NotFound, Refused
from .serve import API_PORT, PREFECT_PORT, address_of, listen, say_where, until_stopped
from .terminal import say

if TYPE_CHECKING:
    from ..services.history import Report
    from ..services.site import Site

EXAMPLE = Path(__file__).parent.parent / "examples" / "help_centre"
EXAMPLE_PORT = 8700
WORKFLOW = "help-centre"
_MARK = ".qualgate-demo"

# What is said, and what is deployed to the app before the run.
_ACTS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("Revision v1 is deployed. Its run becomes the baseline.", {"revision": "v1"}),
    ("Revision v2 saves memory by indexing only each article's first 8 words.", {"revision": "v2", "indexed_words": 8}),
    ("Revision v3 indexes whole articles again.", {"revision": "v3"}),
)
_VISITORS = (
    "Can I send a plant back?",
    "When will my parcel come?",
    "물은 얼마나 자주 줘야 해요?",
    "구독 해지할래요",
    "xyzzy",
)


def demo(
    folder: Annotated[Path, typer.Option(help="Where the demo keeps its project.")] = Path("qualgate-demo"),
    stay: Annotated[
        bool | None, typer.Option("--stay/--exit", help="Open the console afterwards.  [default: in a terminal]")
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

    from aiohttp import web

    from ..deployments.stack import Stack, free_port, leading, running_stack
    from ..examples.help_centre import app as help_centre
    from ..web.app import create_app, serving

    port, received = free_port(EXAMPLE_PORT), asyncio.Queue()
    articles = help_centre.read_articles(EXAMPLE / "articles.jsonl")
    app = web.AppRunner(help_centre.create_app(articles, on_alert=received.put_nowait), access_log=None)
    stack = Stack.of(site, free_port(PREFECT_PORT))
    say("A plant shop's help centre answers from 24 articles, in English and Korean. Qualgate asks it 48 questions.")
    say("Starting a Prefect server, which takes a moment the first time ...", "dim")
    async with AsyncExitStack() as exits:
        await app.setup()
        exits.push_async_callback(app.cleanup)
        await web.TCPSite(app, "127.0.0.1", port).start()
        leadership = await exits.enter_async_context(leading(site, stack))
        listener = exits.enter_context(listen("127.0.0.1", free_port(API_PORT)))
        token = _write_project(site, port, api := address_of(listener))
        await exits.enter_async_context(serving(create_app(site, stack.ui_url), listener))
        await exits.enter_async_context(running_stack(site, stack, leadership))
        reports = []
        for number, (story, deploy) in enumerate(_ACTS, 1):
            say(f"\n{number}. {story}\n", "bold cyan")
            reports.append(await _deploy(site, f"http://127.0.0.1:{port}", api, token, deploy))
            if reports[-1]["alert"]:
                notice = await asyncio.wait_for(received.get(), 60)
                say(f"\nThe team's webhook gets `{notice['status']}`: {notice['message']}", "bold")
        app.app[help_centre.TRACING].update(url=api, token=token)
        await _visit(site, f"http://127.0.0.1:{port}")
        say("\nWhere to look\n", "bold cyan")
        say(f"The project: {site.config}")
        say(f"The bad run's worst items: qualgate runs show {reports[1]['id']} --config {site.config}")
        say(f"Its alert: qualgate alerts show {reports[1]['alert']['id']} --config {site.config}")
        say(f"The visitors' requests: qualgate traces list {WORKFLOW} --config {site.config}")
        if stay:
            _open_console(site)
            say_where(stack)
            say("Ctrl-C ends the demo.")
            await asyncio.Event().wait()
        say(f"The console and the Prefect UI: qualgate serve --config {site.config}")


def _open_console(site: "Site") -> None:
    import threading
    import webbrowser

    from ..models.access import User
    from ..services.passwords import make_link
    from ..services.users import save_user

    save_user(site, "demo", User(admin=True))
    link = make_link(site, "demo", sets_password=False)["link"]
    say(f"The console, signed in by this one-time link: {link}", "bold")
    # With no screen, Python would start a text browser in this terminal.
    if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


async def _deploy(site: "Site", app: str, api: str, token: str, deploy: dict[str, Any]) -> "Report":
    """What a team's pipeline does: it deploys, and tells Qualgate."""
    import httpx

    from ..deployments.following import follow
    from ..services.history import report
    from .outcome import Output
    from .progress import progress_display

    path, event = f"/api/workflows/{WORKFLOW}/deployments", {"revision": deploy["revision"]}
    async with httpx.AsyncClient(timeout=60) as client:
        (await client.post(f"{app}/deploy", json=deploy)).raise_for_status()
        say(f"The pipeline reports it: POST {path} {json.dumps(event)}\n", "dim")
        reply = await client.post(api + path, json=event, headers={"authorization": f"Bearer {token}"})
    with progress_display() as show:
        result = report(await follow(site, reply.raise_for_status().json()["runs"][0]["id"], show))
    Output(items=2).give_stored(site, result)
    return result


async def _visit(site: "Site", app: str) -> None:
    import asyncio

    import httpx

    from ..services.score_statistics import Scope, summarise_scores
    from .traces import show_summary

    say("\n4. Visitors ask their own questions. The app sends each trace, and a rule scores it.\n", "bold cyan")
    scope = Scope(workflow=WORKFLOW, since=site.now())
    async with httpx.AsyncClient(timeout=60) as client:
        for question in _VISITORS:
            (await client.post(f"{app}/ask", json={"question": question})).raise_for_status()
    async with asyncio.timeout(120):
        while (found := summarise_scores(site, scope))["total"] - found["pending"] < len(_VISITORS):  # noqa: ASYNC110
            await asyncio.sleep(0.3)
    show_summary(found)


def _write_project(site: "Site", port: int, api: str) -> str:
    """Returns the pipeline's token. It also undoes what an earlier demo, or trying things out, has left."""
    from ..models.access import NewToken
    from ..services.pausing import resume
    from ..services.project import load_project
    from ..services.recovery import cancel_run, unfinished_runs
    from ..services.settings import apply_alone
    from ..services.site_values import set_public_url
    from ..services.tokens import create_token, revoke_token

    for run in unfinished_runs(site):
        cancel_run(site, run.id)
    resume(site)
    shutil.copyfile(EXAMPLE / "golden.csv", site.folder / "golden.csv")
    settings = (EXAMPLE / "qualgate.yaml").read_text(encoding="utf-8")
    site.config.write_text(settings.replace(f":{EXAMPLE_PORT}", f":{port}"), encoding="utf-8")
    apply_alone(site, load_project(site.config), force=True)
    set_public_url(site, api, given=False)
    with suppress(NotFound):
        revoke_token(site, "pipeline")
    return create_token(site, NewToken(name="pipeline", role="ingest"))["token"]
