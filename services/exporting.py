"""Stored settings and runs, written back out."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from ruamel.yaml import YAML

from ..models.config import Config
from ..models.errors import NotFound, Refused
from ..models.text import as_text, to_json
from .golden_sets import stored_items, stored_shape
from .history import Result, Run, all_results, find_run, read_run, report
from .settings import Stored, stored_settings
from .site import Site

FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def _stored(site: Site) -> Stored:
    if not site.is_new:
        with site.reading() as connection:
            if (stored := stored_settings(connection)).config.written():
                return stored
    raise NotFound("No settings are stored yet. `qualgate apply` stores the file.")


def _yaml(sections: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump({kind: sections[kind] for kind in Config.model_fields if kind in sections}, text)
    return text.getvalue()


def export_settings(site: Site) -> str:
    return _yaml(_stored(site).config.written())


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
    folder.mkdir(parents=True, exist_ok=True)
    target.write_text(_yaml(sections), encoding="utf-8")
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


def export_run(site: Site, run_id: int, file: TextIO) -> None:
    """All that the verdict rests on, as one JSON object, written as it is read."""
    run = read_run(site, run_id, with_plan=True)
    with site.reading() as connection:
        file.write(f'{{"format":{FORMAT},')
        _write_run(file, run, all_results(connection, run))
        file.write(',\n"baseline_run":')
        if run.baseline_id:
            baseline = find_run(connection, run.baseline_id, with_plan=True)
            file.write("{")
            _write_run(file, baseline, all_results(connection, baseline))
            file.write("}}\n")
        else:
            file.write("null}\n")


def _write_run(file: TextIO, run: Run, results: Iterable[Result]) -> None:
    head = report(run) | {"definition_hash": run.definition_hash, "plan": run.plan}
    file.write(json.dumps(head, ensure_ascii=False)[1:-1] + ',\n"results":[')
    for index, result in enumerate(results):
        file.write(("," if index else "") + "\n" + to_json(result.as_json()))
    file.write("]")


def export_run_table(site: Site, run_id: int, file: TextIO) -> None:
    """One row for each score, as CSV for a spreadsheet."""
    import pandas as pd

    run = read_run(site, run_id, with_plan=True)
    with site.reading() as connection:
        rows: Iterator[dict[str, Any]] = map(_table_row, all_results(connection, run))
        file.write("\ufeff")  # Without it, Excel reads Korean in the wrong encoding.
        first = True
        while part := list(islice(rows, 2000)):
            pd.DataFrame(part, dtype=object).to_csv(file, header=first, index=False, lineterminator="\r\n")
            first = False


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
    return {name: f"'{v}" if isinstance(v, str) and v.startswith(_FORMULA_STARTS) else v for name, v in cells.items()}
