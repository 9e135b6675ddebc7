"""An agent's loop on a provider's own client, with spans of its own for the request, the tools and the search."""
import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from opentelemetry import trace

import shop

tracer = trace.get_tracer("shop")
PARAMETERS = {"get_order": "order_id", "search_policy": "query"}


def schema(tool):
    return {"type": "object", "properties": {PARAMETERS[tool]: {"type": "string"}}}


def search_policy(query):
    documents = json.dumps([{"id": str(i), "content": text} for i, text in enumerate(shop.POLICIES)])
    attributes = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": query, "gen_ai.retrieval.documents": documents}
    with tracer.start_as_current_span("retrieval policies", attributes=attributes):
        return shop.POLICIES[0]


def run_tool(call_id, name, arguments):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id,
                  "gen_ai.tool.call.arguments": json.dumps(arguments)}
    try:
        with tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes) as span:
            result = {"get_order": shop.get_order, "search_policy": search_policy}[name](**arguments)
            span.set_attribute("gen_ai.tool.call.result", result)
            return result
    except LookupError as error:
        return str(error)


def run_tools(calls):
    with ThreadPoolExecutor() as pool:
        return [running.result() for running in [pool.submit(copy_context().run, run_tool, *call) for call in calls]]


def in_request(answer):
    def ask(question):
        with tracer.start_as_current_span("request", attributes={"session.id": "shop-1"}):
            answer(question)
    return ask


def joined(chunks):
    text, calls = "", {}
    for delta in (choice.delta for chunk in chunks for choice in chunk.choices):
        text += delta.content or ""
        for part in delta.tool_calls or []:
            call = calls.setdefault(part.index, {"id": part.id, "type": "function", "function": {"name": part.function.name, "arguments": ""}})
            call["function"]["arguments"] += part.function.arguments or ""
    return text, list(calls.values())


def on_chat_completions(create, model="gpt-4o-mini"):
    history = [{"role": "system", "content": shop.INSTRUCTIONS}]
    tools = [{"type": "function", "function": {"name": name, "parameters": schema(name)}} for name in PARAMETERS]

    def answer(question):
        history.append({"role": "user", "content": question})
        while True:
            request = {"model": model, "messages": list(history), "tools": tools}
            if question == shop.STREAMED:
                text, calls = joined(create(**request, stream=True, stream_options={"include_usage": True}))
            else:
                message = create(**request).choices[0].message
                text, calls = message.content, [call.model_dump() for call in message.tool_calls or []]
            if not calls:
                return history.append({"role": "assistant", "content": text})
            history.append({"role": "assistant", "content": None, "tool_calls": calls})
            results = run_tools([(c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls])
            history.extend({"role": "tool", "tool_call_id": c["id"], "content": result} for c, result in zip(calls, results))
    return answer


def on_anthropic():
    import anthropic

    client, history = anthropic.Anthropic(), []
    tools = [{"name": name, "input_schema": schema(name)} for name in PARAMETERS]

    def answer(question):
        history.append({"role": "user", "content": question})
        while True:
            request = {"model": "claude-haiku-4-5", "max_tokens": 500, "system": shop.INSTRUCTIONS, "messages": list(history), "tools": tools}
            if question == shop.STREAMED:
                with client.messages.stream(**request) as stream:
                    for _ in stream:
                        pass
                    reply = stream.get_final_message()
            else:
                reply = client.messages.create(**request)
            history.append({"role": "assistant", "content": [block.model_dump(exclude_none=True) for block in reply.content]})
            calls = [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"]
            if not calls:
                return
            results = [{"type": "tool_result", "tool_use_id": call[0], "content": result} for call, result in zip(calls, run_tools(calls))]
            history.append({"role": "user", "content": results})
    return answer
