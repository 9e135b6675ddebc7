"""LangChain through OpenInference."""
import shop

versions = shop.needs("langchain", "openinference-instrumentation-langchain")
shop.start_tracing()
# docs
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument()
# end
import on_langchain

on_langchain.converse(versions)
