"""Anthropic's client through OpenInference."""
import shop

versions = shop.needs("anthropic", "openinference-instrumentation-anthropic")
shop.start_tracing()
# docs
from openinference.instrumentation.anthropic import AnthropicInstrumentor

AnthropicInstrumentor().instrument()
# end
import by_hand

shop.converse(by_hand.in_request(by_hand.on_anthropic()), versions)
