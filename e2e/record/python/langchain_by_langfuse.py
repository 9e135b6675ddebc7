"""LangChain through Langfuse."""
import shop

versions = shop.needs("langchain", "langfuse")
# docs
from langfuse.langchain import CallbackHandler

callbacks = [CallbackHandler()]  # goes in the config
# end
import on_langchain

on_langchain.converse(versions, callbacks=callbacks)
