"""A run's report as JUnit XML: a test case for each check, and one for the verdict."""

import re
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..models.text import excerpt
from . import wording
from .wording import Report

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {"fail": "failure", "degraded": "failure", "invalid": "error", "pending": "error"}


def _case(suite: Element, classname: str, name: str, result: str, message: str, lines: list[str]) -> None:
    case = SubElement(suite, "testcase", classname=classname, name=name)
    if result != "pass":
        SubElement(case, _TAGS.get(result, "skipped"), message=message).text = "\n".join(lines)


def report_junit(dossier: Report) -> str:
    """A case's name holds no figure, so that CI can follow it from run to run."""
    policy, root = dossier["policy"], Element("testsuites", name="qualgate")
    suite, times = SubElement(root, "testsuite", name=policy), (dossier["started_at"], dossier["finished_at"])
    properties = SubElement(suite, "properties")
    for name in ("id", "verdict", "revision", "baseline"):
        SubElement(properties, "property", name=name, value=str(dossier[name] or ""))
    lines = [*wording.reason_lines(dossier), *wording.cause_lines(dossier), *wording.note_lines(dossier)]
    lines[:0] = [
        f"{check['metric']} {check['mode']} failed" for check in dossier["checks"] if check["result"] == "fail"
    ]
    _case(
        suite,
        policy,
        "verdict",
        "undecided" if wording.lacks_baseline(dossier) else dossier["verdict"],
        wording.headline(dossier),
        lines,
    )
    for check in dossier["checks"]:
        message = "There is no baseline." if check["wants_baseline"] else wording.shortfall(check)
        worst = dossier["details"].get(check["metric"], {}).get("worst", ()) if check["result"] == "fail" else ()
        lines = [
            f"{wording.number(e['score'])}  {excerpt(e['item']['question'])}  →  {excerpt(e['answer'] or '')}"
            for e in worst
        ]
        group = (check["gate"]["area"] or "gate") if check["gate"] else "criteria"
        _case(suite, f"{policy}.{group}", f"{check['metric']} {check['mode']}", check["result"], message, lines)
    began, ended = map(datetime.fromisoformat, times if all(times) else (dossier["created_at"],) * 2)
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", f"{(ended - began).total_seconds():.3f}")
    indent(root)
    return _NOT_IN_XML.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n')
