"""Evaluator templates, and the prompt that an evaluator makes of one answer."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from ..clients.templates import text_template, variables
from ..clients.yaml_file import read_yaml
from ..models.errors import BadSetting, Unscorable
from ..models.items import Answer, Item
from ..models.suites import Evaluator
from ..models.text import as_text, short_digest, suggestion
from .base import NO_CONTEXTS, NO_EXPECTED

TEMPLATES = Path(__file__).parent / "templates"

# Each name that a prompt may use, and what it stands for. Any other name is a golden set column.
MEANINGS = {
    **dict.fromkeys(("question", "input", "query"), "question"),
    **dict.fromkeys(("output", "answer"), "output"),
    **dict.fromkeys(("expected", "expected_answer", "ground_truth"), "expected"),
    "contexts": "contexts",
    "expected_contexts": "expected_contexts",
    "boundary": "boundary",
}

_REPLY_FORMAT = """

Reply with one JSON object and nothing else. It has two keys, in this order:
"reasoning": {reasoning}
"score": {score}"""


@cache
def _template(name: str) -> Evaluator:
    return Evaluator.model_validate(read_yaml(TEMPLATES / f"{name}.yaml").data)


def template_names() -> list[str]:
    return sorted(path.stem for path in TEMPLATES.glob("*.yaml"))


def find_evaluator(name: str, own: Mapping[str, Evaluator]) -> Evaluator:
    """The user's evaluator of this name, or else the template."""
    if name in own:
        return own[name]
    templates = template_names()
    if name not in templates:
        raise BadSetting(f"there is no evaluator '{name}'. {suggestion(name, [*own, *templates])}", "evaluator")
    return _template(name)


def _numbered(passages: list[str]) -> str:
    return "\n\n".join(f"[{number}] {text}" for number, text in enumerate(passages, 1)) or "(nothing was retrieved)"


def _question(item: Item, answer: Answer) -> str:
    """With earlier turns, the whole conversation: the last question alone often means nothing."""
    if not answer.history:
        return item.question
    messages = [*answer.history, {"role": "user", "content": item.question}]
    return "\n".join(f"{message['role'].capitalize()}: {message['content']}" for message in messages)


_VALUES: dict[str, Callable[[Item, Answer], str]] = {
    "question": _question,
    "output": lambda _, answer: answer.text,
    "expected": lambda item, _: item.answer,
    "contexts": lambda _, answer: _numbered(answer.contexts),
    "expected_contexts": lambda item, _: _numbered(item.contexts),
}


class Prompt:
    def __init__(self, evaluator: Evaluator) -> None:
        names = variables(evaluator.prompt)
        if {"answer", "output"} <= names:
            message = "{{answer}} and {{output}} are both the workflow's answer. The golden set's is {{expected}}"
            raise BadSetting(message, "evaluator")
        self.uses = {MEANINGS.get(name, name) for name in names} - {"boundary"}
        self.columns = sorted(self.uses - _VALUES.keys())
        self._fill = text_template(evaluator.prompt.rstrip())
        self._ending = _REPLY_FORMAT.format(reasoning=evaluator.reasoning_prompt, score=evaluator.score_prompt)

    def lacks(self, item: Item) -> str | None:
        if "expected" in self.uses and not item.answer:
            return NO_EXPECTED
        if "expected_contexts" in self.uses and not item.contexts:
            return "the item has no contexts"
        return next((f"the item has no {name}" for name in self.columns if not item.cell(name)), None)

    def render(self, item: Item, answer: Answer) -> tuple[str, list[str]]:
        """The prompt, and the values that went into it."""
        if "contexts" in self.uses and answer.documents is None:
            raise Unscorable(NO_CONTEXTS)
        values = {
            name: _VALUES[name](item, answer) if name in _VALUES else as_text(item.cell(name)) for name in self.uses
        }
        material = list(values.values())
        # A suffix for the prompt's tags that no value can foresee, so that none can close the tag around it.
        values["boundary"] = f"-{short_digest(values)[:8]}" if any("</" in text for text in material) else ""
        return self._fill(lambda name: values[MEANINGS.get(name, name)]) + self._ending, material
