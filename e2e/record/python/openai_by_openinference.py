"""OpenAI's client through OpenInference."""
import shop

versions = shop.needs("openai", "openinference-instrumentation-openai")
shop.start_tracing()
# docs
from openinference.instrumentation.openai import OpenAIInstrumentor

OpenAIInstrumentor().instrument()
# end
from openai import OpenAI

import by_hand

shop.converse(by_hand.in_request(by_hand.on_chat_completions(OpenAI().chat.completions.create)), versions)
