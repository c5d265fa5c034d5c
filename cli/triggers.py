"""Commands that start runs from afar, or hold them back: `deploy`, `pause`, `resume` and `policies`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..decisions.wording import receipt_lines
from ..models.text import counted
from .options import AsJson, Config, PageNumber, PageSize, Search, checked, site_at
from .terminal import aside, local_time, say, say_json, say_page

if TYPE_CHECKING:
    from ..services.site import Site

policies_app = typer.Typer(help="List, disconnect and reconnect policies.", no_args_is_help=True)


def say_if_paused(site: "Site") -> None:
    from ..services.pausing import current_pause

    if pause := current_pause(site):
        reason = f": {pause['reason']}" if pause["reason"] else ""
        aside(f"The site is paused since {local_time(pause['since'])}, by {pause['by']}{reason}")


def deploy(
    workflow: str,
    revision: str,
    config: Config = None,
    as_json: AsJson = False,
    environment: Annotated[str | None, typer.Option(help="Where it was deployed.")] = None,
) -> None:
    """Report that a revision was deployed. `serve` then runs each of the workflow's policies."""
    from ..models.triggers import Deploy, DeployEvent
    from ..services.deploying import receive_deploys
    from ..services.figures import readiness

    site, said = site_at(config), checked(Deploy, {"revision": revision, "environment": environment})
    receipt = receive_deploys(site, [DeployEvent(workflow, said, "cli")])
    if as_json:
        say_json(receipt)
    else:
        say("\n".join(receipt_lines(receipt)))
    if receipt["runs"] and not readiness(site)["loops"]:
        aside("Note: `serve` is not up. Queued runs wait for it, or for `qualgate run`.")


def pause(config: Config = None, reason: Annotated[str | None, typer.Option(help="Shown to others.")] = None) -> None:
    """Stop all runs, and skip all triggers, until `resume`. Settings can still be saved."""
    from ..models.fields import Line
    from ..services import pausing

    stopped = pausing.pause(site_at(config), checked(Line, reason, "--reason") if reason else "")
    say("The site is paused." + (f" {counted(stopped, 'run')} will go on after `qualgate resume`." if stopped else ""))


def resume(config: Config = None) -> None:
    """End the pause."""
    from ..services import pausing

    say("The pause has ended." if pausing.resume(site_at(config)) else "The site was not paused.")


@policies_app.command("list")
def list_policies(
    config: Config = None, as_json: AsJson = False, search: Search = "", page: PageNumber = 1, page_size: PageSize = 50
) -> None:
    """Show the stored policies, with their latest verdict and next scheduled run."""
    from ..models.policies import Policy
    from ..services.editing import list_entries
    from ..services.listing import Paging
    from ..services.standing import with_standing

    def row(entry: Any) -> tuple[str, ...]:
        policy, last = Policy.model_validate(entry["settings"]), entry["last_run"]
        triggers = ", ".join(name for name in ("manual", "deploy", "change", "cron") if getattr(policy.triggers, name))
        verdict = f"{last['verdict']} (run {last['id']})" if last else "-"
        alerts = ", ".join(f"#{alert}" for alert in entry["open_alerts"]) or "-"
        return (
            entry["name"],
            triggers if policy.connected else "disconnected",
            verdict,
            alerts,
            local_time(entry["next_tick"]),
        )

    site = site_at(config)
    found = list_entries(site, "policies", Paging(page, page_size, search, "name"))
    found["items"] = with_standing(site, found["items"])
    headings = "Policy", "Triggers", "Latest", "Open alerts", "Next tick"
    say_page(found, as_json, headings, row, "No policy is stored. `qualgate apply` stores the file.")
    say_if_paused(site)


@policies_app.command()
def disconnect(policy: str, config: Config = None) -> None:
    """Start no more runs of a policy. It keeps its settings and history."""
    from ..services.editing import set_connected

    set_connected(site_at(config), policy, False)
    say(f"{policy} is disconnected. `qualgate policies connect {policy}` restores it.")


@policies_app.command()
def connect(policy: str, config: Config = None) -> None:
    """Reconnect a policy."""
    from ..services.editing import set_connected

    set_connected(site_at(config), policy, True)
    say(f"{policy} is connected.")
