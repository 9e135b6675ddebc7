"""What every agent shares: the questions of ../script.go, the tools, and a tracer provider."""
import sys
from importlib.metadata import PackageNotFoundError, version

INSTRUCTIONS = "You are a shop assistant."
QUESTIONS = ["Who are you?", "Where are orders A-1 and B-2?", "And order X-0?", "Can I return a kettle?", "Tell me everything."]
STREAMED, REFUSED = QUESTIONS[1], QUESTIONS[-1]
POLICIES = [
    "Unused goods can be returned within thirty days of delivery, if they are in the box that they came in.",
    "Parcels to the islands go by the weekly ferry, and cannot be tracked until they have been unloaded.",
]
NOT_INSTALLED = 3


def needs(*packages):
    """Ends the agent unless its libraries are installed, and returns their versions."""
    try:
        return ", ".join(f"{name} {version(name)}" for name in packages)
    except PackageNotFoundError as missing:
        print(missing.name)
        sys.exit(NOT_INSTALLED)


def get_order(order_id: str) -> str:
    """Looks up an order."""
    orders = {"A-1": "A-1 left on Monday", "B-2": "B-2 is being packed"}
    if order_id not in orders:
        raise LookupError(f"no order {order_id}")
    return orders[order_id]


def start_tracing():
    # docs
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    # end
    return provider


def converse(ask, versions):
    """Asks each question. Only the last may fail, and it must."""
    for question in QUESTIONS[:-1]:
        ask(question)
    try:
        ask(REFUSED)
    except Exception as error:
        if "too long" not in str(error):
            raise
    else:
        sys.exit("the provider's refusal was not raised")
    print(f"Python with {versions}")
