"""Stored settings and runs, written back out."""

import io
import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pydantic_core
from ruamel.yaml import YAML

from ..models.config import Config
from ..models.errors import NotFound, Refused
from ..models.text import as_text, to_json
from .access import require_admin
from .audit import audit_export
from .golden_sets import stored_items, stored_shape
from .history import Run, read_run, report
from .results import Result, all_results
from .settings import Stored, stored_settings
from .site import Site

FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def _stored(site: Site) -> Stored:
    require_admin(site)
    if not site.is_new:
        with site.reading() as connection:
            stored = stored_settings(connection)
        if stored.config.written():
            audit_export(site, "settings")
            return stored
    raise NotFound("No settings are stored yet. `qualgate apply` stores the file.")


def as_yaml(sections: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump({kind: sections[kind] for kind in Config.model_fields if kind in sections}, text)
    return text.getvalue()


def export_settings(site: Site) -> str:
    return as_yaml(_stored(site).config.written())


def export_project(site: Site, folder: Path) -> Path:
    """The settings with their stored golden sets, as JSON Lines: no spreadsheet takes a cell of that for a formula."""
    stored, target = _stored(site), folder / "qualgate.yaml"
    if target.exists():
        raise Refused(f"{target} already exists. Name another folder.")
    sections = stored.config.written()
    for name, versions in stored.golden_versions.items():
        suite = sections["suites"][name]
        for metric, version in versions.items():
            owner = suite["metrics"][metric] if suite["metrics"][metric].get("golden") else suite
            owner["golden"] = _export_golden(site, folder, version)
    for name, version in stored.truth_versions.items():
        sections["workflows"][name]["ground_truth"] = _export_golden(site, folder, version)
    folder.mkdir(parents=True, exist_ok=True)
    target.write_text(as_yaml(sections), encoding="utf-8")
    return target


def _export_golden(site: Site, folder: Path, version: str) -> dict[str, str]:
    path = folder / "golden" / f"{version}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with site.reading() as connection, path.open("w", encoding="utf-8") as file:
        shape = stored_shape(connection, version)
        blank = dict.fromkeys(shape.columns if shape else (), "")
        file.writelines(to_json(blank | item.row()) + "\n" for _, item in stored_items(connection, version))
    # Named, or a column that was passed over as a rival of `answer` would be one again.
    return {"path": f"golden/{path.name}"} | {role: role for role in ("question", "answer") if role in blank}


def export_run(site: Site, run_id: int, as_table: bool = False) -> Iterator[bytes]:
    """In pieces, as it is read. A refusal comes at once, before the first."""
    run = read_run(site, run_id, with_plan=True)
    baseline = read_run(site, run.baseline_id, with_plan=True) if run.baseline_id and not as_table else None
    audit_export(site, f"runs.{run_id}")
    return map(str.encode, _table(site, run)) if as_table else _document(site, run, baseline)


def _document(site: Site, run: Run, baseline: Run | None) -> Iterator[bytes]:
    """All that the verdict rests on, as one JSON object."""
    yield b'{"format":%d,' % FORMAT
    yield from _run_fields(site, run)
    yield b',\n"baseline_run":'
    yield from chain([b"{"], _run_fields(site, baseline), [b"}"]) if baseline else [b"null"]
    yield b"}\n"


def _run_fields(site: Site, run: Run) -> Iterator[bytes]:
    head = report(run) | {"definition_hash": run.definition_hash, "plan": run.plan}
    yield json.dumps(head, ensure_ascii=False)[1:-1].encode() + b',\n"results":['
    for index, part in enumerate(_parts(site, run)):
        yield b",\n" if index else b"\n"
        yield b",\n".join([pydantic_core.to_json(result.as_json()) for result in part])
    yield b"]"


def _table(site: Site, run: Run) -> Iterator[str]:
    """One row for each score, as CSV for a spreadsheet."""
    import pandas as pd

    yield "\ufeff"  # Without it, Excel reads Korean in the wrong encoding.
    for index, part in enumerate(_parts(site, run)):
        table = pd.DataFrame(map(_table_row, part), dtype=object)
        yield table.to_csv(header=not index, index=False, lineterminator="\r\n")


def _parts(site: Site, run: Run) -> Iterator[list[Result]]:
    with site.reading() as connection:
        results = all_results(connection, run)
        while part := list(islice(results, 200)):
            yield part


def _table_row(result: Result) -> dict[str, Any]:
    full = result.as_json()
    cells = {
        "metric": result.metric,
        "id": result.item.id,
        "question": result.item.question,
        "expected": result.item.answer,
        **{name: full[name] for name in ("answer", "repeat", "status", "score", "reasoning", "error")},
        "contexts": full["documents"] and as_text([document["text"] for document in full["documents"]]),
    }
    return {name: as_cell(value) for name, value in cells.items()}


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
