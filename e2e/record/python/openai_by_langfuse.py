"""OpenAI's client through Langfuse."""
import shop

versions = shop.needs("openai", "langfuse")
# docs
from langfuse import observe, propagate_attributes
from langfuse.openai import OpenAI


@observe()
def handle(question):
    with propagate_attributes(session_id="shop-1", user_id="u-1"):
        return answer(question)
# end


import by_hand

answer = by_hand.on_chat_completions(OpenAI().chat.completions.create)
shop.converse(handle, versions)
