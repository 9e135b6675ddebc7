"""A LlamaIndex agent through OpenInference."""
import shop

versions = shop.needs("llama-index-core", "openinference-instrumentation-llama-index")
shop.start_tracing()
# docs
from openinference.instrumentation import using_session
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

LlamaIndexInstrumentor().instrument()
# end
import asyncio
import json

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage, ChatResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_chat_callback
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import ToolSelection
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from openai import OpenAI

import by_hand


class Model(CustomLLM, FunctionCallingLLM):
    """Stands in for llama-index-llms-openai, which conda-forge lacks."""

    @property
    def metadata(self):
        return LLMMetadata(model_name="gpt-4o-mini", is_chat_model=True, is_function_calling_model=True)

    def _prepare_chat_with_tools(self, tools, chat_history=None, **_):
        return {"messages": chat_history}

    def get_tool_calls_from_response(self, response, **_):
        return [ToolSelection(tool_id=c["id"], tool_name=c["function"]["name"], tool_kwargs=json.loads(c["function"]["arguments"]))
                for c in response.message.additional_kwargs.get("tool_calls", [])]

    @llm_chat_callback()
    async def achat(self, messages, **_):
        raw = request(messages)
        message = raw.choices[0].message
        return reply(message.content, [call.model_dump() for call in message.tool_calls or []], raw)

    @llm_chat_callback()
    async def astream_chat(self, messages, **_):
        async def read():
            chunks = list(request(messages, stream=True, stream_options={"include_usage": True}))
            yield reply(*by_hand.joined(chunks), chunks[-1])
        return read()

    def complete(self, *_):
        raise NotImplementedError

    stream_complete = complete


def request(messages, **options):
    sent = [{"role": m.role.value, "content": m.content, **m.additional_kwargs} for m in messages]
    return OpenAI().chat.completions.create(model="gpt-4o-mini", messages=sent, **options)


def reply(text, calls, raw):
    return ChatResponse(message=ChatMessage(text, role="assistant", additional_kwargs={"tool_calls": calls} if calls else {}), raw=raw)


class PolicyRetriever(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text=text), score=0.5) for text in shop.POLICIES]


def search_policy(query: str) -> str:
    """Searches the shop's policies."""
    return PolicyRetriever().retrieve(query)[0].text


memory = ChatMemoryBuffer(token_limit=10_000, tokenizer_fn=str.split)


async def answer(question):
    agent = FunctionAgent(llm=Model(), system_prompt=shop.INSTRUCTIONS, tools=[shop.get_order, search_policy], streaming=question == shop.STREAMED)
    await agent.run(question, memory=memory)


with using_session("shop-1"):
    shop.converse(lambda question: asyncio.run(answer(question)), versions)
