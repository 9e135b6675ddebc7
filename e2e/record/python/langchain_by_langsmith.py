"""LangChain through LangSmith."""
import shop

versions = shop.needs("langchain", "langsmith")
shop.start_tracing()
# docs
import os

os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_OTEL_ENABLED="true", LANGSMITH_OTEL_ONLY="true")
# end
from langchain_core.tracers.langchain import wait_for_all_tracers

import on_langchain

on_langchain.converse(versions)
wait_for_all_tracers()
