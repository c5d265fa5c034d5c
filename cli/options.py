"""Options that many commands take."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..models.errors import BadInput

if TYPE_CHECKING:
    from ..services.site import Site

Config = Annotated[Path | None, typer.Option("--config", "-c", help="The settings file.  [default: qualgate.yaml]")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the judge cache.")]
AllowNoBaseline = Annotated[
    bool, typer.Option("--allow-no-baseline", help="Exit 0, not 4, when a check is undecided for want of a baseline.")
]
PageNumber = Annotated[int, typer.Option(min=1, max=10**6)]
PageSize = Annotated[int, typer.Option(min=1, max=1000)]
OfPolicy = Annotated[str | None, typer.Option(help="Only this policy's.")]
Search = Annotated[str, typer.Option(help="Only those that hold this text.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report for a pull request comment.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report with charts, in one file.")]
RunId = Annotated[int, typer.Argument(metavar="ID")]


def use_config(config: Path | None) -> None:
    """Lets --config stand before the command as well as after it."""
    if config:
        os.environ["QUALGATE_CONFIG"] = str(config)


def site_at(config: Path | None) -> "Site":
    from ..services.site import Site

    return Site.at(config)


def checked(kind: Any, value: Any, name: str = "") -> Any:
    """What was typed, through the checks that the API applies."""
    from pydantic import TypeAdapter, ValidationError

    from ..models.problems import explain

    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise BadInput(f"{name} {explain(error.errors())}".strip()) from None
