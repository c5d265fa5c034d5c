"""Scripts and styles: ours, and Plotly's from its package. Their addresses change with their content."""

import gzip
import re
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

from ...models.text import short_digest

FOLDER = Path(__file__).parent / "static"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

routes = APIRouter(include_in_schema=False)


@cache
def _files() -> dict[str, Path]:
    plotly = find_spec("plotly")  # Importing it would take a second.
    assert plotly
    chart_script = Path(str(plotly.origin)).parent / "package_data" / "plotly.min.js"
    return {path.name: path for path in (*sorted(FOLDER.iterdir()), chart_script)}


@cache
def _edition() -> str:
    return short_digest([version("plotly"), *(path.read_text("utf-8") for path in sorted(FOLDER.iterdir()))])[:8]


def asset(name: str) -> str:
    return f"/static/{_edition()}/{name}"


@cache
def map_style_id() -> str:
    """Plotly adds an inline style for maps, which our policy forbids, unless the page has an element of this id."""
    found = re.search(rb'getElementById\("([0-9a-f]{64})"\)', _files()["plotly.min.js"].read_bytes())
    return found[1].decode() if found else "maps"


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name].read_bytes(), 4)


@routes.get("/static/{edition}/{name}")
def read_asset(request: Request, edition: str, name: str) -> Response:
    if (path := _files().get(name)) is None:
        raise HTTPException(404)
    headers = {"vary": "accept-encoding"} | (
        {"cache-control": "max-age=31536000, immutable"} if edition == _edition() else {}
    )
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(name), 200, headers | {"content-encoding": "gzip"}, _TYPES[path.suffix])
    return Response(path.read_bytes(), 200, headers, _TYPES[path.suffix])
