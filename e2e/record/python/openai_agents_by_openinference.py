"""The OpenAI Agents SDK through OpenInference."""
import shop

versions = shop.needs("openai-agents", "openinference-instrumentation-openai-agents")
shop.start_tracing()
# docs
from agents import set_trace_processors
from openinference.instrumentation import using_session
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

set_trace_processors([])  # or the SDK sends its traces to OpenAI too
OpenAIAgentsInstrumentor().instrument()
# end
import asyncio

from agents import Agent, Runner, SQLiteSession, function_tool

import by_hand

agent = Agent("shop", instructions=shop.INSTRUCTIONS, model="gpt-4o-mini", tools=[function_tool(shop.get_order), function_tool(by_hand.search_policy)])
history = SQLiteSession("shop-1")


async def answer(question):
    if question != shop.STREAMED:
        return await Runner.run(agent, question, session=history)
    async for _ in Runner.run_streamed(agent, question, session=history).stream_events():
        pass


with using_session("shop-1"), asyncio.Runner() as loop:
    shop.converse(lambda question: loop.run(answer(question)), versions)
