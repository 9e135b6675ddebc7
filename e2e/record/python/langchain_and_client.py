"""LangChain and OpenAI's client, both through OpenInference, which puts each call in two traces."""
import shop

versions = shop.needs("langchain", "openinference-instrumentation-langchain", "openinference-instrumentation-openai")
shop.start_tracing()
from openinference.instrumentation import using_session
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

LangChainInstrumentor().instrument()
OpenAIInstrumentor().instrument()
import on_langchain

with using_session("shop-1"):
    on_langchain.converse(versions)
