"""`qualgate suites`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import AsJson, Config, PageNumber, PageSize, checked, site_at
from .terminal import aside, say, say_json, say_page, say_table, utf8_stdout

if TYPE_CHECKING:
    from ..metrics.recommendations import Recommendation

suites_app = typer.Typer(help="Arrange stored suites and their release gates.", no_args_is_help=True)


class Area(StrEnum):
    GENERAL = "general"
    MODULE = "module"
    POLICY_UX = "policy_ux"
    SAFETY = "safety"


Tasks = Annotated[list[str] | None, typer.Option("--task", help="Only this one of the recommended tasks.")]
Judge = Annotated[str | None, typer.Option(help="For the judged tasks, where there are several.")]
Language = Annotated[str | None, typer.Option(help="en or ko.  [default: both]")]


def _show_tree(tree: Any) -> None:
    rows = []
    for area in tree["areas"]:
        rows.append((area["area"], "", "", f"{area['failure_rate']:g}%"))
        for subgroup in area["subgroups"]:
            rows += [(f"  {subgroup['name']}", "", "", "")] if subgroup["name"] else []
            for task in subgroup["tasks"]:
                rows.append((f"    {task['name']}", task["golden"], "", ""))
                for metric in task["metrics"]:
                    kind = metric["type"] + ("" if metric["enabled"] else " (disabled)")
                    rows.append(
                        (f"      {metric['name']}", kind, f"{metric['pass_score']:g}", f"{metric['failure_rate']:g}%")
                    )
    say_table((tree["name"], "", "Pass score", "May fail"), rows, right=(2, 3))
    if tree["outside"]:
        say(f"In no area: {', '.join(tree['outside'])}.", "dim")


def _tell_about(tasks: list["Recommendation"]) -> None:
    for task in (each.as_json() for each in tasks):
        if task["obstacle"]:
            aside(f"Left out {task['name']}: {task['obstacle']}.")
        elif task["to_replace"]:
            aside(f"{task['name']}: replace what is marked replace_me ({task['to_replace']}) with your own.")
    if tasks:
        aside("The starter items are model-written. Read them before you rely on them.")


def _name(name: str) -> str:
    from ..models.fields import Name

    return checked(Name, name)


def _rearrange(config: Path | None, name: str, edit: Callable[..., Any], area: Area, *arguments: Any) -> None:
    from ..services.suites import rearrange

    _show_tree(rearrange(site_at(config), name, lambda suite: edit(suite, area.value, *arguments)))


@suites_app.command("list")
def list_suites(config: Config = None, as_json: AsJson = False, page: PageNumber = 1, page_size: PageSize = 50) -> None:
    """Show the stored suites."""
    from ..services.editing import list_entries
    from ..services.listing import Paging

    def row(entry: Any) -> tuple[str, ...]:
        metrics = entry["settings"].get("metrics", {})
        areas = (area for area in Area if any(metric.get("area") == area for metric in metrics.values()))
        return entry["name"], entry["group"], str(len(metrics)), ", ".join(areas) or "-"

    found = list_entries(site_at(config), "suites", Paging(page, page_size, sort="name"))
    say_page(
        found,
        as_json,
        ("Suite", "Group", "Metrics", "Areas"),
        row,
        "No suite is stored. `qualgate apply` stores the file.",
    )


@suites_app.command()
def show(name: str, config: Config = None, as_json: AsJson = False) -> None:
    """Show a stored suite as a tree, with its gate values."""
    from ..services.suites import read_tree

    (say_json if as_json else _show_tree)(read_tree(site_at(config), name))


@suites_app.command()
def recommend(
    workflow: str, config: Config = None, task: Tasks = None, judge: Judge = None, language: Language = None
) -> None:
    """Print a suite of recommended tasks for qualgate.yaml, and write their golden sets to starter/."""
    from ..services.exporting import as_yaml
    from ..services.project import load_project
    from ..services.suites import Recommending, recommendations, write_starters

    site = site_at(config)
    wish = checked(Recommending, {"workflow": workflow, "tasks": task, "judge": judge, "language": language})
    tasks = recommendations(load_project(site.config).config, wish)
    for kept in (each.path for each in tasks if (site.folder / each.path).exists()):
        aside(f"Kept {kept} as it is.")
    utf8_stdout().write(
        as_yaml({"suites": {f"{workflow[:56]}-release": {"metrics": write_starters(site.folder, tasks)}}})
    )
    _tell_about(tasks)


@suites_app.command()
def create(
    name: str,
    config: Config = None,
    workflow: Annotated[str | None, typer.Option(help="Start from its recommended tasks.  [default: empty]")] = None,
    task: Tasks = None,
    judge: Judge = None,
    language: Language = None,
    group: str | None = None,
) -> None:
    """Store a new suite."""
    from ..services.suites import NewSuite, create_suite, read_tree

    given = {"name": name, "workflow": workflow, "tasks": task, "judge": judge, "language": language, "group": group}
    tasks = create_suite(site := site_at(config), checked(NewSuite, given))
    _show_tree(read_tree(site, name))
    _tell_about(tasks)


@suites_app.command()
def copy(name: str, new_name: str, config: Config = None, group: str | None = None) -> None:
    """Copy a suite with its gate and its golden sets."""
    from ..services.suites import copy_suite

    _show_tree(copy_suite(site_at(config), name, _name(new_name), group and _name(group)))


@suites_app.command()
def rename(name: str, new_name: str, config: Config = None) -> None:
    """Rename a suite. Its policies and runs follow."""
    from ..services.suites import rename_suite

    rename_suite(site_at(config), name, _name(new_name))
    say(f"{name} is now {new_name}.")


@suites_app.command()
def delete(name: str, config: Config = None) -> None:
    """Delete a suite that no policy uses. Its runs stay."""
    from ..services.editing import remove_entry

    remove_entry(site_at(config), "suites", name)
    say(f"The suite {name} is deleted.")


@suites_app.command()
def rate(name: str, area: Area, percent: float, config: Config = None) -> None:
    """Set the allowed failure rate of all metrics in an area."""
    from ..decisions.suite_tree import with_area_rate
    from ..models.suites import FailureRate

    _rearrange(config, name, with_area_rate, area, checked(FailureRate, percent, "The rate"))


@suites_app.command()
def upload(
    name: str,
    file: Path,
    config: Config = None,
    path: Annotated[str | None, typer.Option(help="Which of the suite's golden sets, where it has several.")] = None,
) -> None:
    """Store a file as the new version of a suite's golden set."""
    from ..clients.files import read_bytes
    from ..clients.golden import MOST_BYTES
    from ..models.text import counted
    from ..services.suite_items import upload_golden

    stored = upload_golden(site_at(config), name, path, read_bytes(file, MOST_BYTES), file.suffix)
    say("\n".join([f"Stored {counted(stored['items'], 'item')}, version {stored['version']}.", *stored["notes"]]))


@suites_app.command()
def add_tasks(
    name: str, workflow: str, config: Config = None, task: Tasks = None, judge: Judge = None, language: Language = None
) -> None:
    """Add tasks that are recommended for a workflow."""
    from ..services import suites

    wish = checked(suites.Recommending, {"workflow": workflow, "tasks": task, "judge": judge, "language": language})
    tasks = suites.add_tasks(site := site_at(config), name, wish)
    _show_tree(suites.read_tree(site, name))
    _tell_about(tasks)


@suites_app.command()
def delete_task(name: str, area: Area, task: str, config: Config = None, subgroup: str | None = None) -> None:
    """Delete a task with its metrics."""
    from ..decisions.suite_tree import without_task

    _rearrange(config, name, without_task, area, task, subgroup)


@suites_app.command()
def add_subgroup(name: str, area: Area, subgroup: str, config: Config = None) -> None:
    """Add an empty subgroup to an area."""
    from ..decisions.suite_tree import with_subgroup

    _rearrange(config, name, with_subgroup, area, _name(subgroup))


@suites_app.command()
def rename_subgroup(name: str, area: Area, subgroup: str, new_name: str, config: Config = None) -> None:
    """Rename a subgroup."""
    from ..decisions.suite_tree import with_subgroup_renamed

    _rearrange(config, name, with_subgroup_renamed, area, subgroup, _name(new_name))


@suites_app.command()
def delete_subgroup(name: str, area: Area, subgroup: str, config: Config = None) -> None:
    """Delete a subgroup with its tasks."""
    from ..decisions.suite_tree import without_subgroup

    _rearrange(config, name, without_subgroup, area, subgroup)
