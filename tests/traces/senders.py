"""An application that sends one trace with a real SDK: senders.py SDK URL TOKEN MODEL_URL."""

import json
import sys

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

QUESTION, ANSWER = "환불은 언제 되나요?", "환불은 7일 안에 됩니다."
sdk, url, token, model_url = sys.argv[1:]
provider = TracerProvider()
provider.add_span_processor(
    SimpleSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces", headers={"authorization": f"Bearer {token}"}))
)

if sdk == "otel":
    tracer = provider.get_tracer("app")
    with tracer.start_as_current_span("POST /ask"), tracer.start_as_current_span("chat") as chat:
        chat.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"})
        for side, role, text in (("input", "user", QUESTION), ("output", "assistant", ANSWER)):
            chat.set_attribute(
                f"gen_ai.{side}.messages", json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
            )
elif sdk == "openinference":
    from openai import OpenAI
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=provider)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    OpenAI(base_url=model_url, api_key="none").chat.completions.create(model="small", messages=messages)
else:
    from langfuse import Langfuse, observe, propagate_attributes

    langfuse = Langfuse(public_key="any", secret_key=token, base_url=url)

    @observe()
    def ask(question):
        with langfuse.start_as_current_observation(
            name="search", as_type="retriever", input=question, output=["환불 규정"]
        ):
            pass
        with langfuse.start_as_current_observation(name="write", as_type="generation", model="small", output=ANSWER):
            return ANSWER

    with propagate_attributes(user_id="mina"):
        ask(QUESTION)
    langfuse.flush()
