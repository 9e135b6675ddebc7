"""Anthropic's client through OpenLLMetry."""
import shop

versions = shop.needs("anthropic", "opentelemetry-instrumentation-anthropic")
shop.start_tracing()
# docs
from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor

AnthropicInstrumentor().instrument()
# end
import by_hand

shop.converse(by_hand.in_request(by_hand.on_anthropic()), versions)
