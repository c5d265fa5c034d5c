"""The JSON Schema of `qualgate.yaml`, for editors."""

from typing import Any

from ..metrics.registry import BUILT_IN, metric_class
from ..models.config import Config


def config_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    definitions = schema["$defs"]
    entry = definitions["MetricEntry"]
    entry["properties"]["type"] = {"anyOf": [{"enum": list(BUILT_IN)}, {"type": "string"}]}
    entry["allOf"] = []
    for name in BUILT_IN:
        own = metric_class(name).model_json_schema()
        definitions |= own.pop("$defs", {})
        own["properties"] = dict.fromkeys(entry["properties"], True) | own["properties"]
        entry["allOf"].append({"if": {"properties": {"type": {"const": name}}}, "then": own})
    evaluators = schema["properties"]["evaluators"]
    evaluators["additionalProperties"] = {"anyOf": [evaluators["additionalProperties"], {"type": "string"}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "qualgate.yaml"}
