"""LiteLLM's otel callback, on Anthropic."""
import shop

versions = shop.needs("litellm")
shop.start_tracing()
# docs
import os

os.environ["USE_OTEL_LITELLM_REQUEST_SPAN"] = "true"
import litellm
from opentelemetry import trace

litellm.callbacks = ["otel"]


def completion(**request):  # a streamed call would lose its parent
    return litellm.completion(**request, metadata={"litellm_parent_otel_span": trace.get_current_span()})
# end


import time

import by_hand

answer = by_hand.on_chat_completions(completion, "anthropic/claude-haiku-4-5")
shop.converse(by_hand.in_request(answer), versions)
time.sleep(2)  # its callbacks run in threads that cannot be waited for
