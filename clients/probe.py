"""Asking what is really deployed."""

import json
from contextlib import aclosing
from pathlib import Path
from typing import Any

from ..models.connections import Connection, Probe, Workflow, is_json_path, is_url
from ..models.errors import BadInput, CallFailed, Halt
from ..models.results import Deployed
from ..models.text import as_text, digest, excerpt
from .files import read_text
from .http import MOST_REPLY_BYTES, header_value, parse_url
from .json_paths import path
from .references import resolve
from .remote import Remote
from .templates import text_template, variables
from .workflow_request import request_headers
from .yaml_file import read_yaml

PROBE_TIMEOUT = 10
_READY = ("true", "1", "yes", "ok", "up", "ready", "healthy", "running", "available")


async def read_probe(workflow: Workflow, folder: Path) -> Deployed:
    """Raises CallFailed when a probe is set and gives no answer."""
    if (probe := workflow.revision) is None:
        return Deployed()
    try:
        source = probe.url or probe.file
        document = await _read(source, workflow, probe, folder) if source else None
        definition = None
        if probe.definition:
            inside = is_json_path(probe.definition)
            definition = (
                _at(probe.definition, document) if inside else await _read(probe.definition, workflow, probe, folder)
            )
    except (BadInput, Halt) as error:
        raise CallFailed(str(error)) from None
    ready = True
    if probe.ready:
        value = _at(probe.ready, document)
        ready = as_text(value).strip().lower() in _READY or (isinstance(value, int) and value > 0)
    # While a rollout is under way there may be no revision yet.
    revision = None if not probe.id else _at(probe.id, document) if ready else path(probe.id).first(document)
    return Deployed(
        revision=None if revision is None else excerpt(as_text(revision)) or None,
        definition_hash=digest(definition) if probe.definition else None,
        ready=ready,
        definition=definition,
    )


def _at(text: str, document: Any) -> Any:
    found = path(text).find(document)
    if not found or found == [None]:
        keys = f", whose keys are {excerpt(', '.join(document))}" if isinstance(document, dict) else ""
        raise CallFailed(f"{text} matches nothing in the probe's reply{keys}")
    return found[0] if len(found) == 1 else found


async def _read(source: str, workflow: Workflow, probe: Probe, folder: Path) -> Any:
    if is_url(source):
        text = await _fetch(source, workflow, probe)
    elif source.lower().endswith((".yaml", ".yml")):
        return read_yaml(folder / source).data
    else:
        text = read_text(folder / source, MOST_REPLY_BYTES)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text.strip()
    return value if isinstance(value, dict | list | str) else text.strip()  # A revision 1.10 is not 1.1.


async def _fetch(source: str, workflow: Workflow, probe: Probe) -> str:
    url, own = parse_url(resolve(source)), parse_url(text_template(workflow.url or source, resolve)(lambda _: ""))
    # The workflow's key goes to the workflow's host alone.
    inherited = request_headers(workflow) if (url.scheme, url.netloc) == (own.scheme, own.netloc) else {}
    given = inherited | {name.lower(): value for name, value in probe.headers.items()}
    headers = {name: header_value(resolve(value)) for name, value in given.items() if not variables(value)}
    limits = {"timeout": min(workflow.timeout, PROBE_TIMEOUT), "retries": min(workflow.retries, 3)}
    # The source is among the headers only so that the references in it are redacted too.
    settings = Connection.model_construct(headers=given | {"url": source}, **limits)
    async with aclosing(Remote("revision probe", settings, url)) as remote:
        return (await remote.call(lambda: remote.send("GET", url, headers, None))).text("replace")
