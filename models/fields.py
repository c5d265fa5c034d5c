"""The base of all settings, and the field types that they share."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from .errors import BadSetting
from .text import suggestion

DEFAULT_GROUP = "default"
REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
PLACEHOLDER = re.compile(r"\{\{\s*([\w][\w .-]*?)\s*(\|\s*json\s*)?\}\}")
_SECRET_NAME = re.compile(
    r"^(proxy.?)?authorization$|^cookie$|^(key|sig)$|(api|access|subscription|functions).?key$|(secret|password|token)$",
    re.IGNORECASE,
)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    keys_beside: ClassVar[frozenset[str]] = frozenset()
    """Keys that another model takes from the same mapping, and that a wrong key may have meant."""

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            known = {field.alias or name for name, field in cls.model_fields.items()}
            for key in data:
                if key not in known:
                    raise BadSetting(f"unknown key '{key}'. {suggestion(str(key), known | cls.keys_beside)}", key)
        return data

    def written(self) -> dict[str, Any]:
        """The settings as the user gave them, without the defaults."""
        return self.model_dump(mode="json", exclude_unset=True, by_alias=True)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def require_reference(value: Any, *place: str | int) -> None:
    if isinstance(value, str) and value and not REFERENCE.search(value) and not PLACEHOLDER.search(value):
        message = "a secret must not stand in the file: put it in an environment variable and write ${ITS_NAME}"
        raise BadSetting(message, *place)


def require_references(value: Any, *place: str | int) -> Any:
    """Refuse a literal under any key that names a secret, because settings are stored and exported."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if is_secret_name(key):
                require_reference(inner, *place, key)
            require_references(inner, *place, key)
    return value


def _secret(value: str) -> str:
    require_reference(value)
    return value


def _url(value: str) -> str:
    if REFERENCE.match(value):
        return value
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL that starts with http:// or https://")
    if not REFERENCE.search(parts.netloc):
        _ = parts.port  # Raises on a port that is no number or out of range.
    for secret in (parts.password, *(given for name, given in parse_qsl(parts.query) if is_secret_name(name))):
        require_reference(secret)
    return value


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise BadSetting("is not a valid header name", name)
    return require_references(headers)


def _json_path(value: str) -> str:
    import jsonpath

    # Inside a filter, no time limit can interrupt these.
    if len(value) > 1000 or value.count("..") > 3 or ("?" in value and value.count("*") + value.count(",") > 12):
        raise ValueError("is past the limit of 1,000 characters and three .., or of twelve * and commas with a filter")
    try:
        jsonpath.compile(value, strict=True)
    except jsonpath.JSONPathError as error:
        cause = error.args[0] if value.startswith("$") else "it must start with $"
        raise ValueError(f"'{value}' is not a JSONPath such as $.answer: {cause}") from None
    return value


def _name(value: str) -> str:
    if value in (".", ".."):
        raise ValueError("cannot be part of a URL")
    if not value.isprintable() or value != value.strip() or "/" in value or not 0 < len(value) <= 64:
        raise ValueError("a name is one line of 1 to 64 characters, with no slash and no space at either end")
    return value


def _line(value: str) -> str:
    if not (value := value.strip()) or not value.isprintable():
        raise ValueError("must be one line of text")
    return value


def _not_fraction(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError("needs quotes: as a number, 1.10 would become 1.1")
    return value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def shorthand(expand: Callable[[str], Any], model: Any) -> BeforeValidator:
    """Let one string stand for a whole `model`."""
    return BeforeValidator(lambda v: expand(v) if isinstance(v, str) else v, json_schema_input_type=str | model)


Name = Annotated[str, AfterValidator(_name)]
Line = Annotated[str, Field(max_length=1024), AfterValidator(_line)]
Label = Annotated[str, Field(max_length=200), BeforeValidator(_not_fraction), AfterValidator(_line)]
Secret = Annotated[str, AfterValidator(_secret)]
Url = Annotated[str, AfterValidator(_url)]
Headers = Annotated[dict[str, str], AfterValidator(_headers)]
JsonPath = Annotated[str, AfterValidator(_json_path)]

_NUMBER = BeforeValidator(_not_boolean)
Finite = Annotated[float, Field(allow_inf_nan=False), _NUMBER]
Positive = Annotated[float, Field(gt=0, le=10**9, allow_inf_nan=False), _NUMBER]
Unsigned = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), _NUMBER]
Percent = Annotated[float, Field(ge=0, le=100, allow_inf_nan=False), _NUMBER]
Whole = Annotated[int, Field(ge=0, le=10**9), _NUMBER]
Count = Annotated[int, Field(ge=1, le=10**9), _NUMBER]
Concurrency = Annotated[int, Field(ge=1, le=1000), _NUMBER]
Repeats = Annotated[int, Field(ge=1, le=100), _NUMBER]
