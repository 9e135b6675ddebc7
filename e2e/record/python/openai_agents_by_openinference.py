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
import on_openai_agents

with using_session("shop-1"):
    on_openai_agents.converse(versions)
