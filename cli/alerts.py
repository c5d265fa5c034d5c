"""`qualgate alerts`."""

import sys
from typing import Annotated, Any

import typer

from ..decisions.exit_codes import Exit
from .options import AsJson, Config, OfPolicy, PageNumber, PageSize, Search, checked, site_at
from .terminal import STYLES, local_time, say, say_json, say_page, say_table
from .triggers import say_if_paused

alerts_app = typer.Typer(help="List, show and close alerts, and try a channel.", no_args_is_help=True)

AlertId = Annotated[int, typer.Argument(metavar="ID")]


@alerts_app.command("list")
def list_alerts(
    config: Config = None,
    as_json: AsJson = False,
    policy: OfPolicy = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those that are open.")] = False,
    search: Search = "",
    page: PageNumber = 1,
    page_size: PageSize = 20,
) -> None:
    """Show alerts, newest first."""
    from ..services import alerts
    from ..services.listing import Paging

    def row(alert: Any) -> tuple[str, ...]:
        remarks = ["bar lowered"] * bool(alert["held"]) + [f"{alert['unsent']} unsent"] * bool(alert["unsent"])
        state = alert["state"] + (f" ({', '.join(remarks)})" if remarks else "")
        return str(alert["id"]), state, local_time(alert["opened_at"]), alert["message"]

    site = site_at(config)
    found = alerts.list_alerts(site, Paging(page, page_size, search), policy, "open" if only_open else None)
    say_page(found, as_json, ("Alert", "State", "Opened", "Message"), row, "No alerts.")
    say_if_paused(site)


@alerts_app.command()
def show(alert_id: AlertId, config: Config = None, as_json: AsJson = False) -> None:
    """Show one alert, with each notice and what became of it."""
    from ..services.alerts import read_alert

    alert = read_alert(site_at(config), alert_id)
    if as_json:
        say_json(alert)
    else:
        show_alert(alert)


def show_alert(alert: Any) -> None:
    def sending(each: Any) -> str:
        return f"{each['channel'] or 'inbox'}: {each['state']}" + (f" ({each['detail']})" if each["detail"] else "")

    say(f"Alert {alert['id']} on {alert['policy']}: {alert['state']}", f"bold {STYLES.get(alert['state'], '')}")
    for cause in alert["held"]:
        say(f"  It stays open because {cause}.", "yellow")
    say()
    rows = [
        (local_time(notice["created_at"]), notice["message"], "\n".join(map(sending, notice["deliveries"])))
        for notice in alert["notices"]
    ]
    say_table(("When", "Notice", "To"), rows)


@alerts_app.command()
def close(
    alert_id: AlertId, reason: Annotated[str, typer.Option(help="It is kept with the alert.")], config: Config = None
) -> None:
    """Close an alert by hand. It then reads closed, never resolved."""
    import asyncio

    from ..deployments.following import flush_outbox
    from ..models.fields import Line
    from ..services.alerts import close_alert

    site = site_at(config)
    close_alert(site, alert_id, checked(Line, reason, "--reason"))
    asyncio.run(flush_outbox(site))
    say(f"Alert {alert_id} is closed.")


@alerts_app.command("test")
def try_channel(channel: str, config: Config = None) -> None:
    """Send a test alert to a channel, as the file has it or else as it is stored. Exits 2 if it does not arrive."""
    import asyncio

    from ..services.outbox import send_test
    from ..services.project import load_project

    site = site_at(config)
    in_file = load_project(site.config).config.channels if site.config.exists() else {}
    result = asyncio.run(send_test(site, channel, in_file.get(channel)))
    say(f"Sent to {channel}." if result["sent"] else f"Not sent to {channel}: {result['error']}")
    if not result["sent"]:
        sys.exit(Exit.REFUSED)
