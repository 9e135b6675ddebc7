"""Pydantic AI's own instrumentation, on Anthropic."""
import shop

versions = shop.needs("pydantic-ai-slim", "anthropic", "griffe")
shop.start_tracing()
# docs
from pydantic_ai import Agent

Agent.instrument_all()
# end
from pydantic_ai import ModelRetry

import by_hand


def get_order(order_id: str) -> str:
    try:
        return shop.get_order(order_id)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


agent = Agent("anthropic:claude-haiku-4-5", name="shop", instructions=shop.INSTRUCTIONS, tools=[get_order, by_hand.search_policy])
history = []


async def read_stream(_, events):
    async for _ in events:
        pass


def answer(question):
    result = agent.run_sync(question, message_history=history, event_stream_handler=read_stream if question == shop.STREAMED else None)
    history.extend(result.new_messages())


shop.converse(by_hand.in_request(answer), versions)
