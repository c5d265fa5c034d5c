"""Spans, as OTLP JSON."""


def span(trace, number, parent=None, flags=0, **attributes):
    """A double underscore in a keyword stands for a dot."""
    pairs = [{"key": key.replace("__", "."), "value": {"stringValue": value}} for key, value in attributes.items()]
    ids = {"traceId": f"{trace:032x}", "spanId": f"{number:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
    times = {"startTimeUnixNano": str(number * 10**9), "endTimeUnixNano": str((number if parent else 9) * 10**9)}
    return {**ids, **times, "name": f"step {number}", "flags": flags, "attributes": pairs}


def rag(number, wrong=False, question=None, document="Items are numbered.", **more):
    """A root, a retriever and a model."""
    asked = {"input__value": question or f"What is item {number}?"}
    answered = asked | {"output__value": "It is a mistake." if wrong else f"It is {number}."}
    found = {"retrieval__documents__0__document__content": document} if document else {}
    return [
        span(number, 1, openinference__span__kind="CHAIN", user__id=f"u{number % 2}", **answered, **more),
        span(number, 2, 1, openinference__span__kind="RETRIEVER", **asked, **found),
        span(number, 3, 1, openinference__span__kind="LLM", llm__model_name="small", **answered),
    ]


def otlp_json(spans, service="shop"):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
