"""A YAML file as plain values that remember their lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ..models.errors import BadInput
from ..models.text import storable
from .files import MEGABYTE, read_text

MOST_BYTES = 2 * MEGABYTE
MOST_VALUES = 500_000
MOST_DEPTH = 50

_HINTS = {"\\t": "Indent with spaces, not tabs", "but got '{'": 'Inside braces, "${NAME}" needs quotes'}

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: Any
    lines: dict[Place, int]

    def at(self, place: Sequence[str | int]) -> str:
        """`file:line` of the value at `place`, or of the nearest one that holds it."""
        known = (self.lines.get(tuple(place[:length])) for length in range(len(place), 0, -1))
        return f"{self.path}:{next(filter(None, known), 1)}"


def read_yaml(path: Path) -> YamlFile:
    text = read_text(path, MOST_BYTES)
    reader = _Reader(path)
    try:
        root = reader.yaml.compose(text)
        return YamlFile(path, None if root is None else reader.value(root, ()), reader.lines)
    except MaxDepthExceededError as error:
        raise BadInput(f"{path}:{error.problem_mark.line + 1}: is nested past the limit of {MOST_DEPTH}") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        begun = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = next((f". {hint}" for sign, hint in _HINTS.items() if sign in str(error.problem)), "")
        raise BadInput(f"{path}:{mark.line + 1}: is not valid YAML: {error.problem}{begun}{hint}") from None
    except YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise BadInput(f"{path}:{line}: is not valid YAML: {str(error).splitlines()[0]}") from None


class _Reader:
    """Walks the nodes itself, to count what aliases expand to and to keep keys and dates as they were typed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.yaml = YAML(typ="safe", pure=True)
        self.yaml.max_depth = MOST_DEPTH
        self.lines: dict[Place, int] = {}
        self.count = 0

    def refuse(self, node: Node, message: str) -> BadInput:
        return BadInput(f"{self.path}:{node.start_mark.line + 1}: {message}")

    def value(self, node: Node, place: Place) -> Any:
        self.count += 1
        if self.count > MOST_VALUES or len(place) > MOST_DEPTH:
            raise self.refuse(node, f"is past the limit of {MOST_VALUES:,} values or {MOST_DEPTH} levels")
        if isinstance(node, MappingNode):
            return self.mapping(node, place)
        if isinstance(node, SequenceNode):
            self.lines |= {(*place, index): inner.start_mark.line + 1 for index, inner in enumerate(node.value)}
            return [self.value(inner, (*place, index)) for index, inner in enumerate(node.value)]
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind in ("str", "timestamp", "value"):
            return storable(node.value)
        try:
            if kind in ("null", "bool", "int", "float"):
                return self.yaml.constructor.construct_object(node)
        except (ValueError, LookupError):
            pass
        raise self.refuse(node, f"cannot read '{node.value}' as {kind}. Put it in quotes")

    def mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, inner in node.value:
            if not isinstance(key, ScalarNode):
                raise self.refuse(key, 'a value that starts with {{ needs quotes, as in "{{question}}"')
            if str(key.tag).endswith(":merge"):
                for source in inner.value if isinstance(inner, SequenceNode) else [inner]:
                    if not isinstance(source, MappingNode):
                        raise self.refuse(key, "<< takes a mapping, or a list of them")
                    merged = self.value(source, place) | merged
            elif key.value in own:
                raise self.refuse(key, f"the key '{key.value}' stands twice")
            else:
                self.lines[(*place, key.value)] = key.start_mark.line + 1
                own[key.value] = self.value(inner, (*place, key.value))
        return merged | own
