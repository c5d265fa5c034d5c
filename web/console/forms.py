"""What a form starts from. Its script sends this back with only the changed fields replaced."""

import re
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import BaseModel

from ...models.policies import cron_expression

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@dataclass(frozen=True)
class Form:
    """A place is a field's keys joined by slashes, which no name holds."""

    model: type[BaseModel] | None = None
    base: Any = field(default_factory=dict)
    version: str | None = None
    """None for what does not exist yet."""
    readonly: bool = False

    def given(self, place: str) -> Any:
        value = self.base
        for key in place.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def default(self, place: str) -> Any:
        model, found = self.model, None
        for key in place.split("/"):
            found = model and next(
                (each for name, each in model.model_fields.items() if (each.alias or name) == key), None
            )
            model = found and _model_in(found.annotation)
        return None if not found or found.is_required() else found.get_default(call_default_factory=True)

    def value(self, place: str) -> Any:
        return self.default(place) if (given := self.given(place)) is None else given

    def row(self, place: str, base: Any) -> "Form":
        """One entry of the list or mapping at that place."""
        return Form(
            self.model and _model_in(self.model.model_fields[place].annotation), base, self.version, self.readonly
        )

    def path_of(self, place: str) -> str:
        """Where a file's name is, which may stand alone or beside the names of its columns."""
        return f"{place}/path" if isinstance(self.given(place), dict) else place


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def entry_form(model: type[BaseModel], entry: dict[str, Any], writable: bool) -> Form:
    return Form(model, entry["settings"] or {}, entry["version"], not writable)


def schedule_preset(cron: str | None) -> dict[str, str]:
    """The choices that would make this expression."""
    preset, expression = {"~preset": "custom", "~time": "02:00", "~day": "mon"}, cron_expression(cron or "")
    if found := re.fullmatch(rf"(\d\d?) (\d\d?) \* \* (\*|{'|'.join(DAYS)})", expression):
        preset["~time"] = f"{int(found[2]):02}:{int(found[1]):02}"
        return preset | ({"~preset": "daily"} if found[3] == "*" else {"~preset": "weekly", "~day": found[3]})
    return preset | {"~preset": {"": "off", "0 * * * *": "hourly"}.get(expression, "custom")}
