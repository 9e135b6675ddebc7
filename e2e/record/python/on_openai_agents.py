"""The shop's agent on the OpenAI Agents SDK, for each of its tracers."""
import asyncio

from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool

import by_hand
import shop

agent = Agent("shop", instructions=shop.INSTRUCTIONS, model="gpt-4o-mini", tools=[function_tool(shop.get_order), function_tool(by_hand.search_policy)])
history, config = SQLiteSession("shop-1"), RunConfig(group_id="shop-1")


async def answer(question):
    if question != shop.STREAMED:
        return await Runner.run(agent, question, session=history, run_config=config)
    async for _ in Runner.run_streamed(agent, question, session=history, run_config=config).stream_events():
        pass


def converse(versions):
    with asyncio.Runner() as loop:
        shop.converse(lambda question: loop.run(answer(question)), versions)
