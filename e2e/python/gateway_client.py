"""Runs a streamed tool loop with each official Python client, which finds the gateway through its usual
variables. Each line of output is one client's result for one model."""

import json
import sys

import anthropic
import openai

QUESTION = {"role": "user", "content": "What is the weather?"}
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def chat(model):
    client, history = openai.OpenAI(), [QUESTION]
    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": PARAMETERS}}]
    while True:
        with client.chat.completions.stream(model=model, messages=history, tools=tools) as stream:
            reply = stream.get_final_completion().choices[0].message
        if not reply.tool_calls:
            return reply.content
        history.append(reply)
        for call in reply.tool_calls:
            city = json.loads(call.function.arguments)["city"]
            history.append({"role": "tool", "tool_call_id": call.id, "content": f"sun in {city}"})


def messages(model):
    client, history = anthropic.Anthropic(), [QUESTION]
    tools = [{"name": "get_weather", "input_schema": PARAMETERS}]
    while True:
        with client.messages.stream(model=model, max_tokens=2000, messages=history, tools=tools) as stream:
            reply = stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return reply.content[-1].text
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": f"sun in {call.input['city']}"} for call in calls]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


for pair in sys.argv[1:]:
    name, model = pair.split("/")
    try:
        result = {"chat": chat, "messages": messages}[name](model)
    except (openai.OpenAIError, anthropic.AnthropicError) as error:
        result = f"failed: {error}"
    print(pair, result.replace("\n", " "))
