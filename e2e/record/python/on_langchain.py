"""The shop's agent on LangChain, for each of its tracers."""
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

import shop


class PolicyRetriever(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(text) for text in shop.POLICIES]


def search_policy(query: str) -> str:
    """Searches the shop's policies."""
    return PolicyRetriever().invoke(query)[0].page_content


@wrap_tool_call
def tell_errors(request, run):
    try:
        return run(request)
    except LookupError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


def converse(versions, **more):
    agent = create_agent(ChatOpenAI(model="gpt-4o-mini", stream_usage=True), [shop.get_order, search_policy], name="shop",
                         system_prompt=shop.INSTRUCTIONS, middleware=[tell_errors], checkpointer=InMemorySaver())
    # docs
    config = {"configurable": {"thread_id": "shop-1"}, "metadata": {"user_id": "u-1"}}
    # end

    def ask(question):
        if question == shop.STREAMED:
            list(agent.stream({"messages": [("user", question)]}, config | more, stream_mode="messages"))
        else:
            agent.invoke({"messages": [("user", question)]}, config | more)

    shop.converse(ask, versions)
