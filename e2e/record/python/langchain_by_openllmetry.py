"""LangChain through OpenLLMetry."""
import shop

versions = shop.needs("langchain", "opentelemetry-instrumentation-langchain")
shop.start_tracing()
# docs
from opentelemetry.instrumentation.langchain import LangchainInstrumentor

LangchainInstrumentor().instrument()
# end
import on_langchain

on_langchain.converse(versions)
