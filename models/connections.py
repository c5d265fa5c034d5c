"""Settings of the services that Qualgate calls: workflows and judges."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, TypeAdapter, ValidationError, model_validator

from .errors import BadSetting
from .fields import (
    DEFAULT_GROUP,
    Concurrency,
    Count,
    Headers,
    JsonPath,
    Name,
    Positive,
    Secret,
    Settings,
    Unsigned,
    Url,
    Whole,
    require_references,
)
from .monitoring import AutoEval, Traces
from .suites import Golden

LIMITS = {"api_key", "concurrency", "rate", "timeout", "retries", "give_up_after"}


class Connection(Settings):
    api_key: Secret | None = None
    """A reference such as ${API_KEY}."""
    headers: Headers = Field(default_factory=dict)
    concurrency: Concurrency | None = None
    """A fixed ceiling on calls at once. Without it, the level is found by itself, up to 64."""
    rate: Positive | None = None
    """Calls a second, at most."""
    timeout: Positive = 120
    """Seconds for one call, to the end of its reply."""
    retries: Whole = 4
    """Further tries after an error that may pass."""
    give_up_after: Positive = 30
    """Seconds of nothing but failures that end the run."""


class Stream(Settings):
    """How to read a streamed reply. `contexts`, `sources` and `error` are looked for in each event."""

    text: JsonPath | None = None
    """Where an event holds the next piece of the answer. By default, the `answer` path."""
    event: str | None = None
    """Take pieces only from server-sent events of this name."""
    done: str = "[DONE]"
    """What ends the stream: an event's whole data, its name, or a JSONPath that is true in the last event."""

    @model_validator(mode="after")
    def _done_parses(self) -> Self:
        if self.done.startswith("$"):
            _check_as(JsonPath, self.done, "done")
        return self


class Probe(Settings):
    """Says what is really deployed."""

    url: Url | None = None
    file: str | None = None
    headers: Headers = Field(default_factory=dict)
    id: JsonPath | None = None
    ready: JsonPath | None = None
    definition: str | None = None
    """A JSONPath into the probe's reply, or a URL or a file of its own."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        definition = self.definition or ""
        inside = is_json_path(definition)
        if inside or is_url(definition):
            _check_as(JsonPath if inside else Url, definition, "definition")
        if self.url and self.file:
            raise BadSetting("give url or file, not both", "file")
        if not (self.id or definition):
            raise BadSetting("needs id (a JSONPath such as $.revision), definition, or both")
        if (self.id or self.ready or inside) and not (self.url or self.file):
            raise BadSetting("needs a url or a file to read")
        return self


def is_json_path(text: str) -> bool:
    return text.startswith("$") and not text.startswith("${")


def is_url(text: str) -> bool:
    return text.startswith(("http://", "https://", "${"))


def _check_as(kind: Any, value: str, key: str) -> None:
    try:
        TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise BadSetting(error.errors()[0]["msg"].removeprefix("Value error, "), key) from None


def _stream_switch(value: Any) -> Any:
    return {} if value is True else None if value is False else value


class GitHub(Settings):
    """Takes GitHub's deployment_status webhook."""

    secret: Annotated[Secret, Field(min_length=1)]
    repository: str | None = None
    """owner/name, where one webhook serves a whole organisation."""


class Workflow(Connection):
    """The deployed application under test."""

    group: Name = DEFAULT_GROUP
    url: Url | None = None
    method: Literal["POST", "GET", "PUT"] = "POST"
    preset: Literal["openai", "dify", "flowise", "genos"] | None = None
    """Fills in the request and the paths. What you set yourself wins."""
    model: str | None = None
    """The model that answers. The openai preset sends it."""
    request: Annotated[JsonValue, AfterValidator(require_references)] = None
    """The JSON body, with {{question}}, {{history}}, {{session_id}} or any golden set column."""
    answer: JsonPath | None = None
    contexts: JsonPath | None = None
    sources: JsonPath | None = None
    """The id of each retrieved document, where the contexts do not carry it."""
    error: JsonPath | None = "$.error"
    """A reply with something here is a workflow error, whatever its status."""
    conversation: JsonPath | None = None
    """Where a reply holds the id that the next turn sends as {{conversation_id}}."""
    stream: Annotated[Stream | None, BeforeValidator(_stream_switch, json_schema_input_type=bool | Stream)] = None
    revision: Probe | None = None
    environment: str | None = None
    """Deploy events that name another environment are skipped."""
    github: GitHub | None = None
    kind: Literal["chat", "rag", "agent"] | None = None
    """Decides which tasks are recommended. By default rag if it has contexts, and otherwise chat."""
    modules: list[Name] = Field(default_factory=list)
    """Its parts, such as retriever and generator. Tasks in the area `module` are grouped by them."""
    auto_eval: AutoEval | None = None
    ground_truth: Golden | None = None
    """Registered answers, looked up by a trace's question."""
    traces: Traces = Field(default_factory=Traces)

    @property
    def reports_rollouts(self) -> bool:
        return bool(self.revision and (self.revision.id or self.revision.ready))

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if self.url and not self.preset:
            if not (self.answer or (self.stream and self.stream.text)):
                raise BadSetting("needs answer (a JSONPath such as $.answer), or a preset")
            if self.request is None and self.method != "GET":
                raise BadSetting('needs request (such as {question: "{{question}}"}), or a preset')
        if self.method == "GET" and self.request is not None:
            raise BadSetting("a GET has no body: put {{question}} in the url", "request")
        return self


class Price(Settings):
    """Per million tokens, in your currency."""

    input: Unsigned
    output: Unsigned = 0


class Judge(Connection):
    """A connection to a model that scores."""

    base_url: Url
    model: str = Field(min_length=1)
    default: bool = False
    """Of several judges, the one that is used where none is named."""
    api: Literal["openai", "anthropic"] | None = None
    """By default anthropic at api.anthropic.com, and openai (chat completions) everywhere else."""
    revision: str | None = None
    """Your own label for the weights behind the model's name. Changing it makes a new metric version."""
    temperature: Unsigned | None = 0
    max_tokens: Count = 1024
    """Room for the reply. It grows by itself when a reply is cut."""
    params: Annotated[dict[str, JsonValue], AfterValidator(require_references)] = Field(default_factory=dict)
    """More fields for the request, such as reasoning_effort."""
    price: Price | None = None
    cache_days: Annotated[Whole, Field(le=3650)] = 30
    recheck: Annotated[Whole, Field(le=200)] = 8
    """How many scored answers each run asks about again, to notice that the model has changed."""
