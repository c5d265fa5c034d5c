"""Metrics of the answer's form and timing."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from pydantic import ConfigDict, Field, JsonValue

from ..clients.patience import Patience
from ..models.errors import BadSetting, Unscorable
from ..models.items import Score
from ..models.results import Direction
from ..models.text import composed, excerpt
from .base import Bounded, Library, Metric, Sample
from .isolation import Isolated
from .threads import Threads

SEARCH_SECONDS = 1
SCHEMA_SECONDS = 5


class Regex(Bounded):
    """1 if the pattern is found in the answer; with `negate`, if it is not."""

    pattern: str = Field(min_length=1)
    ignore_case: bool = False
    negate: bool = False
    _compiled: Any
    _threads: Threads
    _patience: Patience

    def prepare(self, library: Library) -> None:
        import regex

        try:
            self._compiled = regex.compile(composed(self.pattern), regex.IGNORECASE if self.ignore_case else 0)
        except (regex.error, RecursionError, OverflowError) as error:
            raise BadSetting(f"is not a valid regular expression: {error}", "pattern") from None
        self._threads, self._patience = Threads(1), Patience()

    async def score(self, sample: Sample) -> Score:
        try:
            return await self._threads.run(lambda: self._patience.attempt(self._search, composed(sample.answer.text)))
        except TimeoutError:
            raise Unscorable(f"the pattern took over {SEARCH_SECONDS} s on this answer") from None

    def _search(self, text: str) -> Score:
        return Score(bool(self._compiled.search(text, concurrent=True, timeout=SEARCH_SECONDS)) != self.negate)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


class JsonSchema(Bounded):
    """1 if the answer is JSON that the schema accepts. With no schema, any JSON."""

    model_config = ConfigDict(serialize_by_alias=True)

    json_schema: dict[str, JsonValue] = Field(default_factory=dict, alias="schema")
    _isolated: Isolated[Score]

    def prepare(self, library: Library) -> None:
        import jsonschema.validators

        schema = json.loads(composed(json.dumps(self.json_schema, ensure_ascii=False)))
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise BadSetting(f"is not a valid JSON Schema: {excerpt(error.message)}", "schema", *error.path) from None
        self._isolated = Isolated("the schema", partial(_checker, schema), 1, SCHEMA_SECONDS)

    async def score(self, sample: Sample) -> Score:
        return await self._isolated.score(composed(sample.answer.text))


def _checker(schema: dict[str, Any]) -> Callable[[str], Score]:
    import jsonschema.validators
    from referencing import Registry

    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    validator = kind(schema, registry=Registry())  # An empty registry never fetches a $ref.

    def check(text: str) -> Score:
        try:
            value = json.loads(text, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            return Score(0, f"Not JSON: {error}")
        error = next(validator.iter_errors(value), None)
        return Score(1) if error is None else Score(0, excerpt(f"{error.json_path}: {error.message}"))

    return check


class Latency(Metric):
    """Seconds from sending the request to the end of the reply; the mean over an item's turns."""

    measures_time: ClassVar[bool] = True

    def direction(self) -> Direction:
        return "lower"

    async def score(self, sample: Sample) -> Score:
        if sample.answer.seconds is None:
            raise Unscorable("the answer was not timed at this suite's fixed concurrency")
        return Score(sample.answer.seconds)
