"""The OpenAI Agents SDK through Logfire."""
import shop

versions = shop.needs("openai-agents", "logfire")
# docs
import logfire
from agents import set_trace_processors

set_trace_processors([])
logfire.configure(send_to_logfire=False, console=False)
logfire.instrument_openai_agents()
# end
import on_openai_agents

on_openai_agents.converse(versions)
