import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = [
    "cli",
    "web",
    "examples",
    "deployments",
    "flows",
    "tasks",
    "services",
    "metrics",
    "clients",
    "decisions",
    "models",
]


def imports(folder):
    """Each import in a folder, as (file, level, dotted name)."""
    for path in (path for path in (ROOT / folder).rglob("*.py") if "migrations" not in path.parts):
        depth = len(path.relative_to(ROOT).parts) - 2
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield path.name, node.level and max(1, node.level - depth), node.module or ""
            elif isinstance(node, ast.Import):
                yield from ((path.name, 0, alias.name) for alias in node.names)


def test_a_folder_imports_only_those_after_it():
    wrong = [
        (folder, file, name)
        for index, folder in enumerate(ORDER)
        for file, level, name in imports(folder)
        if (level == 2 and name.split(".")[0] not in ORDER[index + 1 :]) or name.startswith("qualgate")
    ]
    assert wrong == []


def test_decisions_touch_nothing():
    outside = {name.split(".")[0] for _, level, name in imports("decisions") if not level}
    assert outside <= {
        "collections",
        "cronsim",
        "dataclasses",
        "datetime",
        "enum",
        "fractions",
        "itertools",
        "math",
        "operator",
        "re",
        *("difflib", "hashlib", "json", "functools", "html", "numpy", "pydantic", "scipy", "statistics", "xml"),
        "typing",
        "zoneinfo",
    }
    assert "models.tables" not in {name for _, _, name in imports("decisions")}


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = (path.parent.relative_to(ROOT) for folder in ORDER for path in (ROOT / folder).rglob("__init__.py"))
    assert sorted(listed) == sorted(".".join(("qualgate", *path.parts)) for path in found)
